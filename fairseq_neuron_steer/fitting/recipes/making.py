"""From plain English to all that an edit is trained and tested on."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.packaged import packaged_lines
from fairseq_neuron_steer.fitting.recipes.catalogue import RECIPES
from fairseq_neuron_steer.fitting.recipes.teacher import Teacher
from fairseq_neuron_steer.fitting.recipes.text import sampled_sentences
from fairseq_neuron_steer.language.checks.grammar import grammar_of
from fairseq_neuron_steer.language.languages import languages, short_code
from fairseq_neuron_steer.language.pipelines import refuse_other_language, require_pipeline
from fairseq_neuron_steer.translator import Translator

FEWEST_USABLE = 50
_FEWEST_KEPT = 50
_TEST_SHARE, _MOST_TESTED = 0.1, 150
# Training costs by the word.
_MOST_WORDS = 50_000
_SHARE_BESIDE = 0.4


@dataclass(frozen=True)
class Made:
    """`pairs` holds those of the plain model first, and then those of the model under each other edit."""

    pairs: dict[Translator, list[Pair]]
    neutral: list[str]
    test: list[str]
    notes: dict[str, int]


def made_from_text(
    model: Translator,
    lines: Iterable[str],
    name: str,
    attribute: str,
    given: Sequence[Pair],
    beside: Sequence[Translator],
    chance: random.Random,
) -> Made:
    """The user's own pairs are filtered too, unless they come with a translation."""
    recipe = RECIPES[attribute]
    _refuse_unfit(model, attribute)
    sentences = sampled_sentences(lines, chance)
    refuse_other_language(sentences, "en", name, "give English text")
    tested = min(_MOST_TESTED, int(_TEST_SHARE * len(sentences)))
    material = recipe.material(sentences[tested:], attribute, chance)
    if material.usable + len(given) < FEWEST_USABLE:
        raise UserError(
            f"{name}: {material.usable} of its {len(sentences)} sentences can be used for {attribute}, and "
            f"{FEWEST_USABLE} are needed; give more text (a thousand lines do well), or add --pairs"
        )
    own = [pair for pair in given if pair.translation is None and not recipe.rewrite]
    candidates = list(dict.fromkeys([*own, *_within(material.pairs, _MOST_WORDS)]))
    groups: dict[Translator, list[Pair]] = {each: [] for each in (model, *beside)}
    for pair in candidates:
        groups[chance.choice(beside) if beside and chance.random() < _SHARE_BESIDE else model].append(pair)
    kept = {each: Teacher(each).taught(pairs, attribute, recipe) for each, pairs in groups.items()}
    kept[model] += [pair for pair in given if pair.translation is not None or recipe.rewrite]
    if (count := sum(map(len, kept.values()))) < _FEWEST_KEPT:
        raise UserError(
            f"the model translates only {count} of {len(candidates)} pairs soundly and as {attribute} asks, and "
            f"{_FEWEST_KEPT} are needed; give more text, or wanted translations with --pairs and --target"
        )
    notes = {"sentences": len(sentences), "usable": material.usable, "made": len(candidates)}
    return Made(kept, material.neutral, [*packaged_lines("test.en"), *sentences[:tested]], notes)


def _refuse_unfit(model: Translator, attribute: str) -> None:
    source, target = short_code(model.source_lang), short_code(model.target_lang)
    if source != "en":
        raise UserError(f"--text needs a model that reads English ('en'), and this one reads '{source}'; give --pairs")
    require_pipeline("en")
    if RECIPES[attribute].rewrite:
        if grammar_of(target) is None:
            known = " and ".join(filter(grammar_of, languages()))
            raise UserError(
                f"English does not show {attribute}, and there are rules for it only in {known}, not in '{target}'; "
                "give wanted translations with --pairs and --target, without --text"
            )
        require_pipeline(target)


def _within(pairs: Sequence[Pair], words: int) -> list[Pair]:
    totals = itertools.accumulate(len(pair.source.split()) for pair in pairs)
    return [pair for pair, total in zip(pairs, totals, strict=True) if total <= words]
