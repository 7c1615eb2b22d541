"""neuron-steer paraphrase: minimal pairs from English text."""

from __future__ import annotations

import argparse

from fairseq_neuron_steer.cli.options import add_encoding
from fairseq_neuron_steer.files.errors import notify
from fairseq_neuron_steer.language.paraphrase import TARGETS, paraphrase_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        metavar="FILE",
        help="one English sentence on each line, or a table with a 'sentence' column (default: standard input)",
    )
    add_encoding(parser)
    parser.add_argument("--column", metavar="NAME", help="the input is a table, and this column holds the sentences")
    parser.add_argument("--to", required=True, choices=TARGETS, help="what the paraphrase is")
    parser.add_argument("--output", metavar="FILE", help="the table of pairs (default: standard output)")
    parser.add_argument("--skipped", metavar="FILE", help="also write a table of the skipped lines, with reasons")
    parser.add_argument(
        "--fluency",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="score each paraphrase with GPT-2, which takes most of the time (default: on)",
    )
    parser.add_argument("--amr", metavar="FILE", help="AMR's morph-verbalization list, preferred to all other nouns")
    parser.add_argument("--nomlex", metavar="FILE", help="the NOMLEX dictionary, preferred to WordNet's nouns")


def run(args: argparse.Namespace) -> None:
    summary = paraphrase_file(
        args.input,
        args.output,
        args.to,
        column=args.column,
        encoding=args.encoding,
        skipped=args.skipped,
        fluency=args.fluency,
        amr=args.amr,
        nomlex=args.nomlex,
    )
    notify(f"converted {summary.converted:,} of {summary.converted + summary.skipped.total():,} sentences")
    for reason, count in summary.skipped.most_common():
        notify(f"  skipped {count:,}: {reason}")
