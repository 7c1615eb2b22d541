from __future__ import annotations

import argparse

from fairseq_neuron_steer.cli.corpus_options import add_corpus_options, process_corpus
from fairseq_neuron_steer.cli.options import positive_int
from fairseq_neuron_steer.edits.settings import RecordSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corpus_options(parser)
    group = parser.add_argument_group("Recording")
    group.add_argument(
        "--beam", dest="record_beam", type=positive_int, metavar="N", help="for the decoder's sites (default: 5)"
    )
    for flag, setting in RecordSettings.by_flag().items():
        short = "output" if setting.name == "path" else setting.name
        options = {"metavar": setting.metadata["metavar"], "help": setting.metadata["help"], "action": "append"}
        group.add_argument(
            f"--{short}", f"--{flag}", dest=flag.replace("-", "_"), required=short == "output", **options
        )


def run(args: argparse.Namespace) -> None:
    process_corpus(args)
