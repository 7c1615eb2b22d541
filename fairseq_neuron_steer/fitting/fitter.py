"""From pairs, or from plain English, to a steering file by any method."""

from __future__ import annotations

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fairseq_neuron_steer.analysis.examples import examples_of
from fairseq_neuron_steer.edits.ranking import Amount, Ranking
from fairseq_neuron_steer.edits.steering import Steering, load_ranking
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.evaluation import counted, outcomes
from fairseq_neuron_steer.fitting.held_back import assess
from fairseq_neuron_steer.fitting.learning import learned
from fairseq_neuron_steer.fitting.means import fit_means
from fairseq_neuron_steer.fitting.packaged import packaged_lines, readable
from fairseq_neuron_steer.fitting.recipes.making import made_from_text
from fairseq_neuron_steer.fitting.settings import MEAN_METHODS, FitSettings
from fairseq_neuron_steer.language.languages import short_code
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Lines, Translator

Pairs = Iterable[Pair | tuple[str, str]]


def fit(
    model: Translator,
    pairs: Pairs = (),
    neutral: Lines = (),
    name: str = "the pairs",
    ranking: Ranking | PathLike | None = None,
    *,
    text: Iterable[str] | None = None,
    text_name: str = "the text",
    test: Lines | Pairs | None = None,
    test_name: str = "the test",
    beside: Sequence[Steering | PathLike] = (),
    **settings: Any,
) -> Steering:
    """An edit under which each pair's source is translated as the pair asks. The model is left as it was.

    A plain tuple is a source and its paraphrase. With an `attribute`, more pairs are made from the English `text`,
    and the edit also learns to work `beside` each of some others. `neutral` lines are ones that it must leave
    alone, and the `test` lines or pairs are only reported on. A `ranking`, such as a trace's, picks the site and the
    neurons of a clamp or a mean difference. Other keywords are the fields of `FitSettings`.
    """
    ranked = None if ranking is None else load_ranking(ranking, model.info)
    if ranked:
        settings.setdefault("site", ranked.site)
    chosen, model = FitSettings(**settings), model.with_plan(model.plan)
    given, spared = _as_pairs(pairs), _filled(model, neutral, "the neutral text")
    chosen.check_inputs(any(pair.translation is not None for pair in given), bool(spared), bool(ranked))
    chosen.check_text(text is not None, bool(beside))
    if ranked:
        _check_ranking(model, ranked, "the ranking" if ranking is ranked else str(ranking), chosen.site)
    layers, width = model.info.shape(chosen.site)
    with located("--neurons"):
        count = None if chosen.neurons is None else Amount.parse(chosen.neurons).of(layers * width)
    tested, test_pairs = _test_set(model, test, test_name)
    groups = {model: given}
    notes = dict[str, Any](seed=chosen.seed, source_lang=model.source_lang, target_lang=model.target_lang)
    if chosen.attribute:
        notes["attribute"] = chosen.attribute
    if text is not None:
        if given:
            examples_of(model, given, name)  # so that a bad pair is named before the long work
        others = [each if isinstance(each, Steering) else Steering.load(each, model.info) for each in beside]
        model.steered(*others)  # refuses another model's file
        made = made_from_text(model, text, text_name, str(chosen.attribute), given, others, random.Random(chosen.seed))
        groups, notes["text"], name = made.pairs, made.notes, f"the pairs made from {text_name}"
        spared += readable(model, made.neutral)
        tested = tested or readable(model, made.test)
    elif chosen.attribute and short_code(model.source_lang) == "en":
        tested = tested or readable(model, packaged_lines("test.en"))
    steering = _fitted(groups, spared, name, ranked, count, chosen, is_assessed=text is None)
    steering = replace(steering, notes={"pairs": sum(map(len, groups.values())), **notes, **steering.notes})
    reports = {"test_pairs": assess(model, steering, test_pairs)} if test_pairs else {}
    reports |= {"test": counted(outcomes(model, steering, tested))} if tested else {}
    return replace(steering, notes={**steering.notes, **reports})


def _fitted(
    groups: Mapping[Translator, Sequence[Pair]],
    neutral: Sequence[Sentence],
    name: str,
    ranking: Ranking | None,
    count: int | None,
    settings: FitSettings,
    is_assessed: bool,
) -> Steering:
    model = next(iter(groups))
    examples = {each: examples_of(each, pairs, name) for each, pairs in groups.items() if pairs or each is model}
    random.Random(settings.seed).shuffle(examples[model])
    if settings.method in MEAN_METHODS:
        sides = [(example.source, example.paraphrase) for example in examples[model] if example.paraphrase]
        return fit_means(model, sides, settings, ranking)
    steering, held = learned(examples, neutral, count, settings)
    if held and is_assessed:
        return replace(steering, notes={**steering.notes, "held_back": assess(model, steering, held)})
    return steering


def _as_pairs(pairs: Pairs) -> list[Pair]:
    return [pair if isinstance(pair, Pair) else Pair(*pair) for pair in pairs]


def _filled(model: Translator, lines: Lines, name: str) -> list[Sentence]:
    return [sentence for sentence in model.sentences(lines, name) if sentence.ids]


def _test_set(model: Translator, test: Any, name: str) -> tuple[list[Sentence], list[Any]]:
    """Its sentences, and its examples if it is made of pairs."""
    if test is None:
        return [], []
    items: list[Any] = [test] if isinstance(test, str) else list(test)
    if items and isinstance(items[0], Pair | tuple):
        examples = examples_of(model, _as_pairs(items), name)
        return [example.source for example in examples], examples
    if not (sentences := _filled(model, items, name)):
        raise UserError(f"{name} has no sentences; add some, or drop --test")
    return sentences, []


def _check_ranking(model: Translator, ranking: Ranking, label: str, site: str) -> None:
    if ranking.site != site:
        raise UserError(f"{label} ranks the site '{ranking.site}', not '{site}'; drop --site")
    model.info.check(label, ranking.site, ranking.shape, ranking.fingerprint)
