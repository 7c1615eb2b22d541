"""A recipe's pairs, translated by the model, and kept where the translation is what was wanted."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.frozen_model import greedy, quantised
from fairseq_neuron_steer.fitting.recipes.recipe import Recipe
from fairseq_neuron_steer.language.checks import judge
from fairseq_neuron_steer.language.checks.attributes import RULES
from fairseq_neuron_steer.language.checks.case import Wish
from fairseq_neuron_steer.language.checks.fault import UNKNOWN
from fairseq_neuron_steer.language.checks.meaning import Meaning
from fairseq_neuron_steer.language.detectors import detect
from fairseq_neuron_steer.language.languages import short_code
from fairseq_neuron_steer.text.sentences import Overlong
from fairseq_neuron_steer.translator import Translator


class Teacher:
    """The model, under any edits that it has, as the source of wanted translations."""

    def __init__(self, model: Translator) -> None:
        self._model, self._lang = quantised(model), short_code(model.target_lang)
        self._translations: dict[str, str] = {}

    def translate(self, lines: Sequence[str]) -> list[str]:
        new = [line for line in dict.fromkeys(lines) if line not in self._translations]
        results = greedy(self._model, list(self._model.sentences(new, overlong=Overlong.SKIP)))
        self._translations |= {line: "" if each.cut_off else each.text for line, each in zip(new, results, strict=True)}
        return [self._translations[line] for line in lines]

    def taught(self, pairs: Sequence[Pair], attribute: str, recipe: Recipe) -> list[Pair]:
        """The pairs that have a sound translation with the attribute, each with that translation."""
        if recipe.rewrite:
            wanted = recipe.rewrite(pairs, attribute, self.translate, self._lang)
        else:
            wanted = list(self.translate([str(pair.paraphrase) for pair in pairs]))
        meaning = Meaning("en", self._lang)
        sound = [
            replace(pair, translation=text)
            for pair, text in zip(pairs, wanted, strict=True)
            if text and UNKNOWN not in text and not any(meaning.against_source(pair.paraphrase or pair.source, text))
        ]
        # A rule has put the attribute there; or else nothing can tell whether it is there.
        if recipe.rewrite or judge.why_unable([Wish(attribute)], "en", self._lang):
            return sound
        return self._with_attribute(sound, attribute)

    def _with_attribute(self, pairs: Sequence[Pair], attribute: str) -> list[Pair]:
        value = RULES[attribute].value
        labels = detect([str(pair.translation) for pair in pairs], self._lang, value)[value]
        return list(itertools.compress(pairs, labels))
