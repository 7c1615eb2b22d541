from __future__ import annotations

import argparse
import itertools
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_neuron_steer.analysis.correlation import (
    CHOICES,
    KINDS,
    CorrelationSettings,
    CorrelationStudy,
    ranking_overlap,
)
from fairseq_neuron_steer.analysis.correlation_files import save_correlation, save_matches
from fairseq_neuron_steer.analysis.folders import results_folder
from fairseq_neuron_steer.analysis.maxcorr import max_correlation
from fairseq_neuron_steer.analysis.texts import Text, read_text
from fairseq_neuron_steer.analysis.words import WordSource
from fairseq_neuron_steer.cli.analysis_options import add_analysis_options, refuse_unused
from fairseq_neuron_steer.cli.model_options import load_model
from fairseq_neuron_steer.cli.options import positive_int
from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE
from fairseq_neuron_steer.files.errors import UserError, notify
from fairseq_neuron_steer.files.lines import input_name
from fairseq_neuron_steer.files.output import write_json
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.files.tables import read_filled_rows
from fairseq_neuron_steer.records.activations import Activations
from fairseq_neuron_steer.reports.optional import can_draw

_CONFOUNDS = ("pos", "token")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = "; ".join(f"{kind}: {meaning}" for kind, meaning in KINDS.items())
    parser.add_argument(
        "--kind",
        nargs="+",
        action="extend",
        choices=[*KINDS, "all", "max"],
        metavar="KIND",
        help=f"what the sentences are compared with (default para). {kinds}; all: each of these; "
        "max: the same words in every other model",
    )
    text = parser.add_mutually_exclusive_group(required=True)
    text.add_argument("--pairs", metavar="FILE", help="a table of sentences and their paraphrases")
    text.add_argument("--input", metavar="FILE", help="plain sentences, for the kinds that need no paraphrases")
    text.add_argument("--activations", nargs="+", action="extend", metavar="FILE", help="for max, in place of models")
    parser.add_argument("--from", dest="source", default="sentence", metavar="COLUMN", help="default: sentence")
    parser.add_argument("--to", default="paraphrase", metavar="COLUMN", help="default: paraphrase")
    add_analysis_options(parser, CHOICES["subword"])
    parser.add_argument("--pooling", choices=CHOICES["pooling"], help="over a sentence's words (default mean)")
    parser.add_argument("--measure", choices=CHOICES["measure"], help="default: pearson")
    parser.add_argument("--splits", type=positive_int, default=100, metavar="N", help="for unpaired (default 100)")
    parser.add_argument("--full-map", action="store_true", help="also write every neuron against every other")


def run(args: argparse.Namespace) -> None:
    kinds = list(dict.fromkeys(args.kind or ["max" if args.activations else "para"]))
    if len(kinds) > 1 and {"max", "all"} & set(kinds):
        raise UserError("--kind max and --kind all each stand alone; run the others apart")
    if args.activations and kinds != ["max"]:
        raise UserError("--activations serves --kind max alone; the other kinds need --model and text")
    if not (args.activations or args.model):
        raise UserError("no model is named; add --model")
    if kinds == ["max"]:
        _across_models(args)
    else:
        _across_conditions(args, kinds)


def _texts(args: argparse.Namespace, paired: bool) -> list[Text]:
    if args.pairs:
        columns = [args.source, args.to][: 1 + paired]
        rows = read_filled_rows(args.pairs, columns, args.encoding)
        return [Text(input_name(args.pairs), [(row.line, row[column]) for row in rows]) for column in columns]
    return [read_text(args.input, args.encoding)]


def _across_conditions(args: argparse.Namespace, kinds: list[str]) -> None:
    if len(args.other_model) > (1 if "model" in kinds or "all" in kinds else 0):
        raise UserError("--kind model takes one --other-model, --kind max any number, and the other kinds none")
    given = {name: value for name in ("site", "seed", *CHOICES) if (value := getattr(args, name)) is not None}
    texts = _texts(args, paired=bool({"para", "unpaired", "all"} & set(kinds)))
    model = load_model(args)
    other = load_model(args, args.other_model[0]) if args.other_model else None
    sentences, *paraphrases = (text.sentences(model) for text in texts)
    study = CorrelationStudy(model, sentences, next(iter(paraphrases), None), other, CorrelationSettings(**given))
    kinds = study.possible_kinds() if kinds == ["all"] else kinds
    for kind in kinds:
        study.check(kind)
    with results_folder(args.output, [args.pairs, args.input]) as folder:
        correlations = {kind: study.correlate(kind) for kind in kinds}
        folders = {kind: folder / kind if len(kinds) > 1 else folder for kind in kinds}
        results = [save_correlation(study, correlations[k], folders[k], args.splits, args.full_map) for k in kinds]
        confounds = {kind: correlations[kind].ranking for kind in _CONFOUNDS if kind in kinds and "para" in kinds}
        if overlap := confounds and ranking_overlap(correlations["para"].ranking, confounds):
            write_json(folder / "overlap.json", overlap, indent=None)
        if not args.no_pictures and can_draw():
            from fairseq_neuron_steer.reports import heat_maps

            for kind in kinds:
                heat_maps.draw_correlation(correlations[kind], folders[kind])
            if len(kinds) > 1:
                heat_maps.draw_kinds(list(correlations.values()), folder)
            if overlap:
                heat_maps.draw_overlap("para", overlap, folder)
    for result in results:
        own = result["diagonal"]
        itself = own and "with itself {mean:.3f} ({min:.2f} to {max:.2f}), ".format(**own)
        print(f"{result['kind']}: mean r {itself or ''}with its best match {_mean_match(result)}")
        if result["kind"] == "model":
            _warn_of_chance(result)
        if own is None:
            notify("the models differ in shape, so there is no diagonal.npy; best.npy has each neuron's best match")


def _across_models(args: argparse.Namespace) -> None:
    refuse_unused(args, ["pooling", "full_map"], "--kind max, which compares words")
    if args.measure == "spearman" or args.subword == "all":
        raise UserError("--kind max streams Pearson's r over whole words; drop --measure spearman and --subword all")
    with ExitStack() as stack:
        if args.activations:
            refuse_unused(args, ["model", "other_model", "subword"], "--activations")
            runs = [stack.enter_context(Activations.open(path, args.site)) for path in args.activations]
            sources = [WordSource.from_file(run) for run in runs]
        else:
            (text,) = _texts(args, paired=False)
            models = [load_model(args), *(load_model(args, name) for name in args.other_model)]
            copies = itertools.tee(progress(text.lines, "correlating"), len(models))
            site, subword = args.site or DEFAULT_SITE, args.subword or "last"
            sources = [
                WordSource.from_model(model, Text(text.name, lines).sentences(model), site, subword, name)
                for model, lines, name in zip(models, copies, [args.model, *args.other_model], strict=True)
            ]
        folder: Path = stack.enter_context(
            results_folder(args.output, [args.pairs, args.input, *(args.activations or [])])
        )
        matches, words = max_correlation(sources)
        results = save_matches(sources, matches, words, folder)
        if not args.no_pictures and can_draw():
            from fairseq_neuron_steer.reports.heat_maps import draw_best_matches

            names = (f"{number}: {source.name}" for number, source in enumerate(sources, start=1))
            draw_best_matches({name: np.abs(m.correlation) for name, m in zip(names, matches, strict=True)}, folder)
    for model in results["models"]:
        highest = model["best_match"]["max"]
        print(f"{model['model']}: mean MaxCorr {_mean_match(model)}, highest {highest:.3f}, over {words:,} words")
    _warn_of_chance(*results["models"])


def _mean_match(result: dict[str, Any]) -> str:
    held_out = result["held_out_match"]
    beside = f"{held_out['mean']:.3f} on held-out sentences" if held_out else "too little text to rule out chance"
    return f"{result['best_match']['mean']:.3f} ({beside})"


def _warn_of_chance(*results: dict[str, Any]) -> None:
    """For rankings that rest on the best matches."""
    if any(
        not each["held_out_match"] or 2 * each["held_out_match"]["mean"] < each["best_match"]["mean"]
        for each in results
    ):
        notify("the best matches, and so the ranking, are mostly chance on this text; give more of it")
