from __future__ import annotations

import argparse

from fairseq_neuron_steer.cli.model_options import add_model_options, load_model
from fairseq_neuron_steer.cli.options import add_encoding, positive_int
from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE, SITES
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import input_name, read_lines
from fairseq_neuron_steer.files.output import refuse_overwriting, replacing
from fairseq_neuron_steer.files.pairs import Pair, read_pairs
from fairseq_neuron_steer.files.tables import find_header
from fairseq_neuron_steer.fitting.settings import LEARNED_METHODS, MEAN_METHODS, FitSettings
from fairseq_neuron_steer.language.checks.attributes import RULES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--attribute", metavar="NAME", help=f"what the edit is for: {', '.join(RULES)}")
    parser.add_argument("--text", metavar="FILE", help="plain English, from which the attribute's pairs are made")
    parser.add_argument("--pairs", metavar="FILE", help="pairs of your own: a table with a header row")
    parser.add_argument("--from", dest="source", metavar="COLUMN", help="sentences as they come")
    wanted = parser.add_mutually_exclusive_group()
    wanted.add_argument("--to", metavar="COLUMN", help="the same sentences, rewritten to have the wanted property")
    wanted.add_argument("--target", metavar="COLUMN", help="their wanted translations")
    parser.add_argument("--output", required=True, metavar="FILE", help="the steering file")
    parser.add_argument("--test", metavar="FILE", help="sentences to report on, or a table like that of --pairs")
    parser.add_argument(
        "--beside", action="append", default=[], metavar="FILE", help="an edit that this one must combine with"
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
    settings.check_text(args.text is not None, bool(args.beside))
    _check_sources(args)
    if args.output == "-":
        raise UserError("a steering file is not text; give --output a file name, such as edit.pt")
    refuse_overwriting([args.output], [args.pairs, args.text, args.test, args.neutral, args.ranking, *args.beside])
    pairs = [] if args.pairs is None else read_pairs(args.pairs, args.source, args.to, args.target, args.encoding)
    neutral = [] if args.neutral is None else _filled_lines(args.neutral, "--neutral", args.encoding)
    test = None if args.test is None else _test(args)
    text = None if args.text is None else read_lines(args.text, args.encoding)
    from fairseq_neuron_steer.fitting.fitter import fit
    from fairseq_neuron_steer.fitting.summary import summary

    model = load_model(args)
    refuse_overwriting([args.output], [*model.folder.files(), *model.folder.data_files()] if model.folder else [])
    # Opened first, so that a path that cannot be written is found before the long work.
    with replacing(args.output) as scratch:
        sentences = model.sentences(neutral, input_name(args.neutral))
        given = {name: value for name, value in vars(settings).items() if name != "site" or args.site}
        given |= {"text": text, "text_name": input_name(args.text), "test": test, "test_name": input_name(args.test)}
        steering = fit(model, pairs, sentences, input_name(args.pairs), args.ranking, beside=args.beside, **given)
        steering.save(scratch)
    print(summary(steering))


def _check_sources(args: argparse.Namespace) -> None:
    has_wanted = args.to is not None or args.target is not None
    if args.pairs is None and args.text is None:
        raise UserError("there is nothing to fit on; give --attribute NAME --text english.txt, or --pairs FILE")
    if args.pairs is not None and (args.source is None or not has_wanted):
        raise UserError("--pairs needs its columns; give --from COLUMN, and --to COLUMN or --target COLUMN")
    if args.pairs is None and (args.source is not None or has_wanted):
        raise UserError("--from, --to and --target name columns of --pairs; add it, or drop them")


def _filled_lines(path: str, flag: str, encoding: str) -> list[str]:
    lines = list(read_lines(path, encoding))
    if not any(line.strip() for line in lines):
        raise UserError(f"{input_name(path)} has no sentences; add some, or drop {flag}")
    return lines


def _test(args: argparse.Namespace) -> list[str] | list[Pair]:
    """Pairs if it has the header of --pairs, and otherwise a sentence on each line."""
    lines = _filled_lines(args.test, "--test", args.encoding)
    if args.pairs is not None and any(find_header(line, [args.source]) for line in lines):
        return read_pairs(args.test, args.source, args.to, args.target, args.encoding)
    if all("\t" in line for line in lines if line.strip()):
        raise UserError(
            f"{input_name(args.test)} is a table, but not with the columns of --pairs; give a sentence on each line"
        )
    return lines
