from __future__ import annotations

import argparse

from fairseq_neuron_steer.edits.model_info import SITES
from fairseq_neuron_steer.files.output import refuse_overwriting
from fairseq_neuron_steer.records.activations import Activations
from fairseq_neuron_steer.records.export import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("activations", metavar="FILE.hdf5")
    parser.add_argument("--format", choices=("neurox", "numpy"), default="neurox", help="default: neurox")
    parser.add_argument("--output", required=True, help="for NeuroX .hdf5 or .json; for NumPy .npz or .npy")
    parser.add_argument("--site", choices=SITES, help="default: layer, or else the first that was recorded")
    parser.add_argument("--member", type=int, default=0, help="of an ensemble, from 0")


def run(args: argparse.Namespace) -> None:
    refuse_overwriting([args.output], [args.activations])
    with Activations.open(args.activations, args.site, args.member) as activations:
        export(activations, args.output, args.format)
