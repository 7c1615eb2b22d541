"""What correlate and probe share."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence

from fairseq_neuron_steer.cli.model_options import add_model_options
from fairseq_neuron_steer.cli.options import add_encoding
from fairseq_neuron_steer.edits.model_info import SITES
from fairseq_neuron_steer.files.errors import UserError


def add_analysis_options(parser: argparse.ArgumentParser, subwords: Sequence[str]) -> None:
    parser.add_argument("--output", required=True, metavar="DIR", help="the folder for rankings, results and pictures")
    add_model_options(parser, required=False)
    parser.add_argument(
        "--other-model",
        action="append",
        default=[],
        metavar="MODEL",
        help="a folder, checkpoint file or name to compare with; repeat for more",
    )
    parser.add_argument("--site", choices=SITES, help="default: layer, each encoder layer's output")
    parser.add_argument("--subword", choices=subwords, help="which of a word's sub-words count (default last)")
    parser.add_argument("--seed", type=_seed, default=0, metavar="N", help="default: 0")
    parser.add_argument("--no-pictures", action="store_true", help="write the data files only")
    add_encoding(parser)


def refuse_unused(args: argparse.Namespace, options: Iterable[str], context: str) -> None:
    for option in options:
        if getattr(args, option):
            raise UserError(f"--{option.replace('_', '-')} has no meaning beside {context}; drop it")


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0")
    return int(text)
