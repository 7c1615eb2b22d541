from __future__ import annotations

import argparse

from fairseq_neuron_steer.cli.model_options import add_model_options, load_model
from fairseq_neuron_steer.cli.options import add_encoding, positive_int
from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE, SITES
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import input_name, read_lines
from fairseq_neuron_steer.files.output import refuse_overwriting, replacing
from fairseq_neuron_steer.files.pairs import read_pairs
from fairseq_neuron_steer.fitting.settings import LEARNED_METHODS, MEAN_METHODS, FitSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--pairs", required=True, metavar="FILE", help="a table with a header row")
    parser.add_argument("--from", required=True, dest="source", metavar="COLUMN", help="sentences as they come")
    wanted = parser.add_mutually_exclusive_group(required=True)
    wanted.add_argument("--to", metavar="COLUMN", help="the same sentences, rewritten to have the wanted property")
    wanted.add_argument("--target", metavar="COLUMN", help="their wanted translations")
    parser.add_argument("--output", required=True, metavar="FILE", help="the steering file")
    parser.add_argument(
        "--attribute", metavar="NAME", help="what the edit is for, such as informal, so that it is checked"
    )
    parser.add_argument("--method", choices=[*LEARNED_METHODS, *MEAN_METHODS], default="gated", help="default: gated")
    parser.add_argument("--neurons", metavar="AMOUNT", help="write to only this share or count of neurons, as in 1%%")
    parser.add_argument("--neutral", metavar="FILE", help="sentences that the edit must leave alone, one on each line")
    parser.add_argument("--site", help=f"{', '.join(SITES)} (default: {DEFAULT_SITE})")
    parser.add_argument("--ranking", metavar="FILE", help="for clamp or mean-diff: take the site and neurons from this")
    parser.add_argument(
        "--epochs",
        type=positive_int,
        metavar="N",
        help="passes over the pairs (default: 1 to 12, more for fewer pairs)",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    add_encoding(parser)


def run(args: argparse.Namespace) -> None:
    settings = FitSettings(args.method, args.neurons, args.site or DEFAULT_SITE, args.epochs, args.seed, args.attribute)
    settings.check_inputs(args.target is not None, args.neutral is not None, args.ranking is not None)
    if args.output == "-":
        raise UserError("a steering file is not text; give --output a file name, such as edit.pt")
    refuse_overwriting([args.output], [args.pairs, args.neutral, args.ranking])
    pairs = read_pairs(args.pairs, args.source, args.to, args.target, args.encoding)
    neutral = [] if args.neutral is None else list(read_lines(args.neutral, args.encoding))
    if args.neutral is not None and not any(line.strip() for line in neutral):
        raise UserError(f"{input_name(args.neutral)} has no sentences; add some, or drop --neutral")
    from fairseq_neuron_steer.fitting.fitter import fit
    from fairseq_neuron_steer.fitting.held_back import summary

    model = load_model(args)
    refuse_overwriting([args.output], [*model.folder.files(), *model.folder.data_files()] if model.folder else [])
    # Opened first, so that a path that cannot be written is found before the long work.
    with replacing(args.output) as scratch:
        sentences = model.sentences(neutral, input_name(args.neutral))
        given = {name: value for name, value in vars(settings).items() if name != "site" or args.site}
        steering = fit(model, pairs, sentences, input_name(args.pairs), args.ranking, **given)
        steering.save(scratch)
    print(summary(steering))
