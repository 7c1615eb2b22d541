from __future__ import annotations

import argparse

from fairseq_neuron_steer.analysis.folders import results_folder
from fairseq_neuron_steer.cli.model_options import add_model_options, load_model
from fairseq_neuron_steer.cli.options import add_encoding, positive_int
from fairseq_neuron_steer.edits.model_info import SITES, site_name
from fairseq_neuron_steer.files.errors import UserError, located, notify
from fairseq_neuron_steer.files.lines import input_name
from fairseq_neuron_steer.files.output import write_json
from fairseq_neuron_steer.files.pairs import read_pairs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--pairs", required=True, metavar="FILE", help="a table with a header row")
    parser.add_argument("--from", required=True, dest="source", metavar="COLUMN", help="the sentences to patch")
    parser.add_argument("--to", metavar="COLUMN", help="their donors; with none, neurons are zeroed instead")
    parser.add_argument("--target", metavar="COLUMN", help="the wanted translations (default: the donors' own)")
    parser.add_argument("--output", required=True, metavar="DIR", help="for ranking.json, results.json, report.html")
    parser.add_argument("--site", help=f"{', '.join(SITES)} (default: ffn, or layer in an LSTM)")
    parser.add_argument("--line", type=positive_int, metavar="N", help="map the pair on this line of the table")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="picks the held-back pairs (default: 0)")
    add_encoding(parser)


def run(args: argparse.Namespace) -> None:
    if args.to is None and args.target is None:
        raise UserError("nothing is wanted of the sentences; add --to COLUMN, --target COLUMN or both")
    if args.seed < 0:
        raise UserError(f"--seed: {args.seed} is not a seed; give a whole number from 0")
    with located("--site"):
        site = args.site and site_name(args.site)
    pairs = read_pairs(args.pairs, args.source, args.to, args.target, args.encoding)
    from fairseq_neuron_steer.analysis.tracing.study import trace
    from fairseq_neuron_steer.reports.drawings import write_trace_report

    with results_folder(args.output, [args.pairs]) as folder:
        found = trace(load_model(args), pairs, site, input_name(args.pairs), args.seed, args.line)
        found.ranking.save(folder / "ranking.json")
        write_json(folder / "results.json", {"model": args.model} | found.results())
        write_trace_report(found, folder / "report.html", f"{args.source} to {args.to or args.target} in {args.model}")
    print(found)
    if found.longer_donors:
        notify(
            f"in {found.longer_donors:,} of the {found.ranked:,} ranked pairs the donor has extra pieces, which only a "
            "map of whole layers takes in; to rank the neurons at those pieces, swap --from and --to"
        )
