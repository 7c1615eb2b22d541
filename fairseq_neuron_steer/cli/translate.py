from __future__ import annotations

import argparse
from contextlib import nullcontext

from fairseq_neuron_steer.cli.corpus_options import add_corpus_options, steered_corpus
from fairseq_neuron_steer.cli.options import positive_int
from fairseq_neuron_steer.core.activation_writer import writing_activations
from fairseq_neuron_steer.core.output import text_output
from fairseq_neuron_steer.core.progress import progress
from fairseq_neuron_steer.core.settings import RecordSettings, Request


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
    request = Request.from_args(args)
    search = {"max_len_b": args.max_len_b} if args.max_len_b else {}
    with (
        steered_corpus(args, request, [args.output, request.record and request.record.path]) as (
            model,
            sentences,
            total,
        ),
        text_output(args.output) as output,
        writing_activations(request.record, model.driver.members) if request.record else nullcontext() as dump,
    ):
        translations = model.translate_stream(sentences, args.beam, args.batch_size, dump=dump, **search)
        for translation in progress(translations, "translating", total):
            output.write(translation + "\n")
