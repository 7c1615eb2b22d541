"""Completing a word that the model wrote with <unk> in it, as in "<unk>sterreich"."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from functools import cached_property

from fairseq_neuron_steer.language.checks import vocabulary
from fairseq_neuron_steer.language.checks.fault import UNKNOWN

_WORD_WITH_GAPS = re.compile(rf"[^\W\d_]*(?:{UNKNOWN}[^\W\d_]*)+")
_MOST_GAPS = 2


class Completer:
    def __init__(self, lang: str, can_write: Callable[[str], bool]) -> None:
        self._lang, self._can_write = lang, can_write

    @cached_property
    def _missing_letters(self) -> list[str]:
        letters = (each for letter in vocabulary.alphabet(self._lang) for each in (letter, letter.upper()))
        return [letter for letter in letters if len(letter) == 1 and not self._can_write(letter)]

    def __call__(self, text: str, source: str) -> str:
        if UNKNOWN not in text:
            return text
        words = [word for word in re.findall(r"\w+", source) if not self._can_write(word)]
        return _WORD_WITH_GAPS.sub(lambda found: self._completed(found[0], words, text.count(UNKNOWN)), text)

    def _completed(self, word: str, source_words: Sequence[str], gaps: int) -> str:
        known = word.split(UNKNOWN)
        if not any(known):
            # Nothing says which word is meant, unless there is only one.
            return source_words[0] if len(source_words) == gaps == 1 else word
        pattern = re.compile(r"\w+".join(map(re.escape, known)))
        return next(filter(pattern.fullmatch, source_words), None) or self._from_list(known) or word

    def _from_list(self, known: Sequence[str]) -> str | None:
        """A compound need not be listed, if the part with the gaps is."""
        if len(known) > _MOST_GAPS + 1:
            return None
        choices = itertools.product(self._missing_letters, repeat=len(known) - 1)
        filled = ["".join(itertools.chain(*zip(known, (*letters, ""), strict=True))) for letters in choices]
        words = [word for word in filled if word[1:] == word[1:].lower() or word.isupper()]
        shortest = max(2, len("_".join(known[:-1])) + 1)
        for length in range(len("_".join(known)), shortest - 1, -1):
            best = max(words, key=lambda word: vocabulary.zipf(word[:length], self._lang), default=None)
            if best and vocabulary.zipf(best[:length], self._lang) and self._has_ending(best[length:]):
                return best
        return None

    def _has_ending(self, rest: str) -> bool:
        return len(rest) < 3 or any(vocabulary.exists(each, self._lang) for each in (rest, rest.removeprefix("s")))
