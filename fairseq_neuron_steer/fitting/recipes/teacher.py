"""A recipe's pairs, translated by the model, and kept where the translation is what was wanted."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from fairseq_neuron_steer.engine.requests import Search
from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.files.progress import progress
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

_RETRY_BEAM = 5


class Teacher:
    """The model, under any edits that it has, as the source of wanted translations."""

    def __init__(self, model: Translator) -> None:
        self._model, self._lang = model, short_code(model.target_lang)
        self._translations: dict[str, str] = {}

    def translate(self, lines: Sequence[str]) -> list[str]:
        new = [line for line in dict.fromkeys(lines) if line not in self._translations]
        self._translations |= {line: texts[0] for line, texts in zip(new, self._hypotheses(new, 1), strict=True)}
        return [self._translations[line] for line in lines]

    def translated(self, pairs: Sequence[Pair], attribute: str, recipe: Recipe) -> list[Pair]:
        """The pairs whose wanted translation is sound, each with that translation."""
        if recipe.rewrite:
            return self._sound(zip(pairs, recipe.rewrite(pairs, attribute, self.translate, self._lang), strict=True))
        return self._sound(zip(pairs, self.translate([str(pair.paraphrase) for pair in pairs]), strict=True))

    def taught(self, pairs: Sequence[Pair], attribute: str, recipe: Recipe) -> list[Pair]:
        """Those of `translated` that have the attribute, where a rule has not put it there and a detector can tell."""
        sound = self.translated(pairs, attribute, recipe)
        if recipe.rewrite or judge.why_unable([Wish(attribute)], "en", self._lang):
            return sound
        kept = {replace(pair, translation=None): pair for pair in self._with_attribute(sound, attribute)}
        # An edit fails on the kinds of sentence that were filtered out, so these get a wider search.
        failed = [pair for pair in pairs if pair not in kept]
        found = zip(failed, self._hypotheses([str(pair.paraphrase) for pair in failed], _RETRY_BEAM), strict=True)
        for pair in self._with_attribute(self._sound((p, text) for p, texts in found for text in texts), attribute):
            kept.setdefault(replace(pair, translation=None), pair)
        return list(kept.values())

    def _hypotheses(self, lines: Sequence[str], beam: int) -> list[list[str]]:
        """Best first. A line that is too long, or whose translation never ends, has only an empty one."""
        requests = self._model.requests(self._model.sentences(lines, overlong=Overlong.SKIP), search=Search(beam))
        return [
            [""] if result.cut_off else [self._model.decode(each["tokens"]) for each in result.hypotheses]
            for result in progress(self._model.engine.run(requests), "translating", len(lines))
        ]

    def _sound(self, translated: Iterable[tuple[Pair, str | None]]) -> list[Pair]:
        meaning = Meaning("en", self._lang)
        return [
            replace(pair, translation=text)
            for pair, text in translated
            if text and UNKNOWN not in text and not any(meaning.against_source(pair.paraphrase or pair.source, text))
        ]

    def _with_attribute(self, pairs: Sequence[Pair], attribute: str) -> list[Pair]:
        value = RULES[attribute].value
        labels = detect([str(pair.translation) for pair in pairs], self._lang, value)[value]
        return list(itertools.compress(pairs, labels))
