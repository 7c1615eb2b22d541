"""From plain English to all that an edit is trained and tested on."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fairseq_neuron_steer.edits.steering import Steering
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.frozen_model import quantised
from fairseq_neuron_steer.fitting.packaged import packaged_lines
from fairseq_neuron_steer.fitting.recipes.beside import pairs_beside
from fairseq_neuron_steer.fitting.recipes.catalogue import RECIPES
from fairseq_neuron_steer.fitting.recipes.teacher import Teacher
from fairseq_neuron_steer.fitting.recipes.text import sampled_sentences
from fairseq_neuron_steer.fitting.sampling import first_within
from fairseq_neuron_steer.language.checks.attributes import RULES
from fairseq_neuron_steer.language.checks.grammar import grammar_of
from fairseq_neuron_steer.language.languages import languages, short_code
from fairseq_neuron_steer.language.pipelines import refuse_other_language, require_pipeline
from fairseq_neuron_steer.text.sentences import Overlong
from fairseq_neuron_steer.translator import Translator

_FEWEST_USABLE, _FEWEST_KEPT = 50, 50
_TEST_SHARE, _MOST_TESTED = 0.1, 150
# Training costs by the word. A larger model learns from fewer, so the words times its neurons are limited too.
_FEWEST_WORDS, _MOST_WORDS, _MOST_WORK = 15_000, 50_000, 150_000_000
_SHARE_BESIDE = 0.5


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
    beside: Sequence[Steering],
    chance: random.Random,
) -> Made:
    """The user's own pairs are filtered too, unless they come with a translation."""
    recipe = RECIPES[attribute]
    _refuse_unfit(model, attribute, beside)
    sentences = sampled_sentences(lines, chance)
    refuse_other_language(sentences, "en", name, "give English text")
    tested = min(_MOST_TESTED, int(_TEST_SHARE * len(sentences)))
    material = recipe.material(sentences[tested:], attribute, chance)
    if material.usable + len(given) < _FEWEST_USABLE:
        raise UserError(
            f"{name}: {material.usable} of its {len(sentences)} sentences can be used for {attribute}, and "
            f"{_FEWEST_USABLE} are needed; give more text (a thousand lines do well), or add --pairs"
        )
    own = [pair for pair in given if pair.translation is None and not recipe.rewrite]
    words = min(max(_FEWEST_WORDS, _MOST_WORK // math.prod(model.info.shape())), _MOST_WORDS)
    made = first_within(material.pairs, lambda pair: len(pair.source.split()), words)
    sources = model.sentences([pair.source for pair in made], overlong=Overlong.SKIP)
    candidates = list(dict.fromkeys([*own, *(pair for pair, source in zip(made, sources, strict=True) if source.ids)]))
    quick = quantised(model)
    teacher = Teacher(quick)
    taught = teacher.taught(candidates, attribute, recipe)
    kept = {model: taught}
    for other in beside:
        steered, most = model.steered(other), int(_SHARE_BESIDE * len(taught) / max(3, len(beside)))
        teachers = teacher, Teacher(quick.with_plan(steered.plan))
        kept[steered] = pairs_beside(taught, attribute, other.attribute, teachers, most, chance)
    kept[model] += [pair for pair in given if pair.translation is not None or recipe.rewrite]
    if (count := sum(map(len, kept.values()))) < _FEWEST_KEPT:
        raise UserError(
            f"the model translates only {count} of {len(candidates)} pairs soundly and as {attribute} asks, and "
            f"{_FEWEST_KEPT} are needed; give more text, or wanted translations with --pairs and --target"
        )
    notes = {"sentences": len(sentences), "usable": material.usable, "made": len(candidates)}
    seen = {side for pair in (*given, *candidates) for side in (pair.source, pair.paraphrase)}
    test = [line for line in (*packaged_lines("test.en"), *sentences[:tested]) if line not in seen]
    return Made(kept, material.neutral, test, notes)


def _refuse_unfit(model: Translator, attribute: str, beside: Sequence[Steering]) -> None:
    source, target = short_code(model.source_lang), short_code(model.target_lang)
    if source != "en":
        raise UserError(f"--text needs a model that reads English ('en'), and this one reads '{source}'; give --pairs")
    for other in beside:
        if other.attribute in RULES and RULES[other.attribute].family == RULES[attribute].family:
            raise UserError(f"--beside {other.name}: it sets the {RULES[attribute].family} too; drop it")
    require_pipeline("en")
    if grammar_of(target):
        require_pipeline(target)
    elif RECIPES[attribute].rewrite:
        known = " and ".join(filter(grammar_of, languages()))
        raise UserError(
            f"English does not show {attribute}, and there are rules for it only in {known}, not in '{target}'; "
            "give wanted translations with --pairs and --target, without --text"
        )
