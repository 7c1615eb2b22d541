"""neuron-steer sweep: a grid of steering settings, its results and a report."""

from __future__ import annotations

import argparse
from pathlib import Path

from fairseq_neuron_steer.cli.corpus_options import add_cluster
from fairseq_neuron_steer.cli.options import add_encoding
from fairseq_neuron_steer.experiments.config import SweepConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG.yaml", help="the model, the texts and the grid")
    parser.add_argument("--output", required=True, metavar="DIR", help="an unfinished sweep in there is resumed")
    parser.add_argument("--cache", metavar="DIR", help="a folder of translations that several sweeps share")
    add_cluster(parser)
    add_encoding(parser)


def run(args: argparse.Namespace) -> None:
    config = SweepConfig.load(args.config, args.encoding)
    from fairseq_neuron_steer.experiments.sweep import sweep  # a bad config does not wait for matplotlib

    result = sweep(config, args.output, args.cluster, args.cache)
    print(
        f"{len(config.points) - 1} points and the baseline are {result.distinct} distinct edits: "
        f"{result.translated} translated, {result.distinct - result.translated} kept from before"
    )
    print(*(Path(args.output, name) for name in ("results.csv", "summary.csv", "report.html")), sep="\n")
