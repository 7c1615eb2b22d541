from __future__ import annotations

import argparse

from fairseq_neuron_steer.cli.corpus_options import add_corpus_options, process_corpus
from fairseq_neuron_steer.cli.options import positive_int
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.engine.requests import Search


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", metavar="FILE", help="one line for each input line (default: standard output)")
    parser.add_argument("--beam", type=positive_int, default=5, help="1 is greedy decoding (default: 5)")
    parser.add_argument("--batch-size", type=positive_int, metavar="N", help="sentences at once (default: by the beam)")
    parser.add_argument(
        "--max-len-b",
        type=positive_int,
        metavar="N",
        help="tokens allowed beyond 3 for each source token (default: 10)",
    )
    add_corpus_options(parser)
    RecordSettings.add_flags(parser, "Recording")


def run(args: argparse.Namespace) -> None:
    process_corpus(args, Search(args.beam, args.batch_size, args.max_len_b))
