from __future__ import annotations

import argparse

from fairseq_neuron_steer.cli.model_options import add_model_options, load_model
from fairseq_neuron_steer.cli.options import add_encoding
from fairseq_neuron_steer.core.output import refuse_overwriting
from fairseq_neuron_steer.core.tables import read_columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--pairs", required=True, metavar="FILE", help="a table with a header row")
    parser.add_argument("--from", required=True, dest="source", metavar="COLUMN", help="sentences as they come")
    parser.add_argument("--to", required=True, metavar="COLUMN", help="the same sentences with the wanted property")
    parser.add_argument("--output", required=True, metavar="FILE", help="the steering file")
    parser.add_argument("--method", choices=["mean-diff"], required=True)
    add_encoding(parser)


def run(args: argparse.Namespace) -> None:
    refuse_overwriting([args.output], [args.pairs])
    sources, paraphrases = read_columns(args.pairs, [args.source, args.to], args.encoding)
    from fairseq_neuron_steer.fitting.means import fit

    fit(load_model(args), sources, paraphrases).save(args.output)
