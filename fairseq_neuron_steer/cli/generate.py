from __future__ import annotations

import argparse

from fairseq_neuron_steer.cli.fairseq_commands import add_arguments, run_fairseq

__all__ = ["add_arguments", "run"]


def run(args: argparse.Namespace) -> None:
    run_fairseq("generate", args)
