from __future__ import annotations

import argparse

from fairseq_neuron_steer.checking.results import FAILED
from fairseq_neuron_steer.cli.corpus_options import add_corpus_options, process_corpus
from fairseq_neuron_steer.cli.options import positive_int
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.engine.requests import Search
from fairseq_neuron_steer.files.errors import UserError, notify
from fairseq_neuron_steer.files.lines import is_standard_stream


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
    group = parser.add_argument_group("Checking")
    group.add_argument(
        "--raw", action="store_true", help="the model and its edits alone: no splitting, checks or retries"
    )
    group.add_argument("--report", metavar="FILE", help="a JSON object for each line, with its status and the reasons")
    group.add_argument("--strict", action="store_true", help="exit with status 1 if any line failed")
    add_corpus_options(parser)
    RecordSettings.add_flags(parser, "Recording")


def run(args: argparse.Namespace) -> None:
    if args.raw and (args.report or args.strict):
        raise UserError("--raw checks nothing, so there is no verdict for --report or --strict; drop it, or drop them")
    if args.report == "-" and is_standard_stream(args.output):
        raise UserError("the translations and the report would both go to standard output; give one a file name")
    tally = process_corpus(args, Search(args.beam, args.batch_size, args.max_len_b), not args.raw, args.report)
    if not args.raw:
        notify(str(tally))
    if args.strict and tally.counts[FAILED]:
        raise SystemExit(1)
