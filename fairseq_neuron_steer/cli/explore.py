from __future__ import annotations

import argparse

from fairseq_neuron_steer.cli.options import positive_int
from fairseq_neuron_steer.files.errors import located, notify
from fairseq_neuron_steer.files.output import refuse_overwriting
from fairseq_neuron_steer.records.activations import Activations
from fairseq_neuron_steer.reports.neuron_views import load_rankings

_SENTENCES = 5000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("activations", metavar="FILE", help="from neuron-steer record, or NeuroX")
    parser.add_argument("--output", required=True, metavar="FILE.html", help="one page that works offline")
    parser.add_argument("--ranking", action="append", default=[], metavar="FILE", help="to step through; repeatable")
    parser.add_argument("--neurons", metavar="NEURONS", help="show these on every sentence, however large the text")
    parser.add_argument("--site", help="any that the file holds (default: layer, or the first recorded)")
    parser.add_argument("--member", type=int, default=0, metavar="N", help="of an ensemble, counted from 0")
    parser.add_argument(
        "--sentences", type=positive_int, default=_SENTENCES, metavar="N", help="the first N (default %(default)s)"
    )


def run(args: argparse.Namespace) -> None:
    from fairseq_neuron_steer.reports.explorer import model_of, write_explorer

    refuse_overwriting([args.output], [args.activations, *args.ranking, args.neurons])
    with Activations.open(args.activations, args.site, args.member) as recorded:
        rankings = load_rankings(args.ranking, model_of(recorded))
        neurons = _neurons(args.neurons, recorded) if args.neurons else []
        profiles = write_explorer(recorded, args.output, rankings, neurons, args.sentences)
    if not profiles.is_whole:
        notify(f"the page shows the first {args.sentences:,} sentences; --sentences raises the limit")


def _neurons(spec: str, recorded: Activations) -> list[int]:
    from fairseq_neuron_steer.edits.neurons import parse_neurons
    from fairseq_neuron_steer.reports.explorer import model_of

    with located("--neurons"):
        return parse_neurons(spec, model_of(recorded), recorded.site)[recorded.site].flatten().nonzero()[:, 0].tolist()
