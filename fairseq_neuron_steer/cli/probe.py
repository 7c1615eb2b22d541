from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairseq_neuron_steer.analysis.folders import model_folder, results_folder
from fairseq_neuron_steer.analysis.probes.controls import misspelt
from fairseq_neuron_steer.analysis.probes.corpus import Corpus, read_corpus
from fairseq_neuron_steer.analysis.probes.features import encoded
from fairseq_neuron_steer.analysis.probes.files import save_comparison, save_study
from fairseq_neuron_steer.analysis.probes.solver import SolverSettings
from fairseq_neuron_steer.analysis.probes.study import AMOUNTS, ProbeStudy, check_classes
from fairseq_neuron_steer.analysis.texts import read_text
from fairseq_neuron_steer.analysis.words import WordSource
from fairseq_neuron_steer.cli.analysis_options import add_analysis_options, refuse_unused
from fairseq_neuron_steer.cli.model_options import load_model
from fairseq_neuron_steer.cli.options import positive_int
from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE
from fairseq_neuron_steer.edits.ranking import Amount
from fairseq_neuron_steer.files.errors import UserError, located, notify
from fairseq_neuron_steer.records.activations import Activations
from fairseq_neuron_steer.reports.optional import can_draw

_SETS = ("train", "test")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name in _SETS:
        parser.add_argument(f"--{name}", required=True, metavar="FILE", help="CoNLL-U, SDP, columns, or plain words")
        parser.add_argument(f"--{name}-labels", metavar="FILE", help="for plain words: a label for each, as in NeuroX")
        parser.add_argument(
            f"--{name}-source", metavar="FILE", help="for a decoder's site: each sentence's source line"
        )
        parser.add_argument(f"--{name}-activations", metavar="FILE", help="in place of --model; NeuroX's are read too")
    parser.add_argument(
        "--label", help="a column (upos, xpos, deprel, semtag), a feature (Tense), position, or relation (word pairs)"
    )
    parser.add_argument("--keep-unlabelled", action="store_true", help="words without the label form a class, _")
    parser.add_argument("--commonest", type=positive_int, metavar="N", help="only words with the N commonest labels")
    add_analysis_options(parser, ("last", "first", "mean"))
    parser.add_argument("--misspell", type=float, metavar="SHARE", help="test again with this share of words misspelt")
    parser.add_argument("--keep", nargs="+", default=AMOUNTS, metavar="N%", help="top and bottom neurons to test alone")
    parser.add_argument("--quick", action="store_true", help="one probe: no layers, control task or retraining")
    defaults = SolverSettings()
    parser.add_argument("--l1", type=float, default=defaults.l1, help="the lasso penalty (default %(default)s)")
    parser.add_argument("--l2", type=float, default=defaults.l2, help="the ridge penalty (default %(default)s)")
    parser.add_argument(
        "--steps", type=positive_int, default=defaults.steps, help="batches of training (default %(default)s)"
    )


def run(args: argparse.Namespace) -> None:
    _check_options(args)
    settings = SolverSettings(args.l1, args.l2, args.steps, seed=args.seed)
    corpora = _corpora(args)
    inputs = [getattr(args, name + suffix) for name in _SETS for suffix in ("", "_labels", "_source", "_activations")]
    with results_folder(args.output, inputs) as folder:
        results = [
            _study(args, corpora, sources, settings, model_folder(folder, number))
            for number, sources in enumerate(_sources(args, corpora))
        ]
        if is_comparison := len(results) > 1 or args.misspell is not None:
            save_comparison(results, folder)
        if not args.no_pictures and can_draw():
            from fairseq_neuron_steer.reports.probe_plots import draw_comparison, draw_probe

            for number, result in enumerate(results):
                draw_probe(result, model_folder(folder, number))
            if is_comparison:
                draw_comparison(results, folder)
    for result in results:
        print(f"{result['label']} in {result['model']}, on {result['test_examples']:,} examples")
        for name, value in result.items():
            if name.endswith("accuracy"):
                print(f"  {name:<24}{value:7.1%}")
    if unseen := results[0]["test_examples_of_unseen_labels"]:
        notify(f"{unseen:,} test examples have a label that {args.train} lacks; they count as errors")


def _check_options(args: argparse.Namespace) -> None:
    for kind in ("labels", "source", "activations"):
        if bool(getattr(args, f"train_{kind}")) != bool(getattr(args, f"test_{kind}")):
            raise UserError(f"--train-{kind} and --test-{kind} go together; give both")
    if args.train_activations:
        refuse_unused(args, ["model", "other_model", "misspell", "subword", "train_source"], "activation files")
    elif not args.model:
        raise UserError("nothing to probe; add --model, or --train-activations and --test-activations")


def _corpora(args: argparse.Namespace) -> list[Corpus]:
    """Train, test, and the misspelt test if it is wanted."""
    train, test = (
        read_corpus(path, args.label, labels, args.encoding, args.keep_unlabelled)
        for path, labels in ((args.train, args.train_labels), (args.test, args.test_labels))
    )
    if args.commonest:
        labels = train.commonest(args.commonest)
        train, test = train.only(labels), test.only(labels)
    check_classes(train, test)
    return [train, test] if args.misspell is None else [train, test, misspelt(test, args.misspell, args.seed)]


def _sources(args: argparse.Namespace, corpora: list[Corpus]) -> Iterator[list[WordSource]]:
    """For each model, a source for each corpus. All models are loaded and checked before the first is run."""
    if args.train_activations:
        with (
            Activations.open(args.train_activations, args.site) as train,
            Activations.open(args.test_activations, args.site) as test,
        ):
            yield [WordSource.from_file(train), WordSource.from_file(test)]
        return
    names, site, subword = [args.model, *args.other_model], args.site or DEFAULT_SITE, args.subword or "last"
    models = [load_model(args), *(load_model(args, name) for name in args.other_model)]
    paths = [args.train_source, args.test_source, args.test_source]
    yield from [
        [
            encoded(model, corpus, site, subword, name, path and read_text(path, args.encoding))
            for corpus, path in zip(corpora, paths, strict=False)
        ]
        for model, name in zip(models, names, strict=True)
    ]


def _study(
    args: argparse.Namespace, corpora: list[Corpus], sources: list[WordSource], settings: SolverSettings, folder: Path
) -> dict[str, Any]:
    with located("--keep"):
        if not all(Amount.parse(amount).of(sources[0].size) for amount in args.keep):
            raise UserError("a probe needs at least one neuron; keep more than 0")
    study = ProbeStudy(corpora[0], corpora[1], sources[0], sources[1], settings)
    results = {"label": args.label or Path(args.train_labels).name} | study.results(args.keep, args.quick)
    if args.misspell is not None:
        results |= {"misspelt_share": args.misspell, "misspelt_accuracy": study.accuracy_on(corpora[2], sources[2])}
    save_study(study, results, folder)
    return results
