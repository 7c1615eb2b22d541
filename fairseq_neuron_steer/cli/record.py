from __future__ import annotations

import argparse
from dataclasses import asdict

from fairseq_neuron_steer.cli.corpus_options import add_corpus_options, steered_corpus
from fairseq_neuron_steer.core.progress import progress
from fairseq_neuron_steer.core.settings import RecordSettings, Request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corpus_options(parser)
    group = parser.add_argument_group("Recording")
    for flag, setting in RecordSettings.by_flag().items():
        short = "output" if setting.name == "path" else setting.name
        options = {"metavar": setting.metadata["metavar"], "help": setting.metadata["help"], "action": "append"}
        group.add_argument(
            f"--{short}", f"--{flag}", dest=flag.replace("-", "_"), required=short == "output", **options
        )


def run(args: argparse.Namespace) -> None:
    request = Request.from_args(args)
    assert request.record is not None
    with steered_corpus(args, request, [request.record.path]) as (model, sentences, total):
        model.record(progress(sentences, "recording", total), **asdict(request.record))
