"""Which words a language has, by wordfreq's lists. A list is read when it is first needed."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache

from fairseq_neuron_steer.language.languages import languages

WORD = re.compile(r"[^\W\d_]+")
UMLAUTS = {"a": "ä", "o": "ö", "u": "ü"}
# Zipf values: 3 is once in a million words, and the lists end at 1.
_RARE, _PART_OF_A_COMPOUND = 3.0, 2.5


def wordset(text: str) -> frozenset[str]:
    return frozenset(text.split())


@cache
def _frequencies(lang: str) -> Mapping[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict(lang) if lang in wordfreq.available_languages() else {}


def has_list(lang: str) -> bool:
    return bool(_frequencies(lang))


def zipf(word: str, lang: str) -> float:
    """0 for a word that is not listed."""
    frequency = _frequencies(lang).get(word.casefold())
    return math.log10(frequency) + 9 if frequency else 0.0


@cache
def alphabet(lang: str) -> list[str]:
    """In lower case, the commonest first."""
    letters = Counter("".join(itertools.islice(_frequencies(lang), 20_000)))
    return [letter for letter, count in letters.most_common() if letter.isalpha() and count > 3]


def exists(word: str, lang: str) -> bool:
    """Common, or else a word by the language's own rules. With none: listed, or a compound of listed words."""
    word = word.casefold()
    has_word = languages()[lang].has_word if lang in languages() else None
    return zipf(word, lang) >= _RARE or (has_word(word) if has_word else is_made_of_listed(word, lang))


def is_made_of_listed(word: str, lang: str) -> bool:
    return zipf(word, lang) > 0 or _is_compound(word, lang)


def with_umlaut(word: str) -> Iterator[str]:
    """The word with each of its vowels in turn made an umlaut."""
    return (word[:at] + UMLAUTS[letter] + word[at + 1 :] for at, letter in enumerate(word) if letter in UMLAUTS)


def _is_compound(word: str, lang: str) -> bool:
    for cut in range(3, len(word) - 3):
        first, last = word[:cut], word[cut:]
        has_first = max(zipf(first, lang), zipf(first.removesuffix("s"), lang)) >= _PART_OF_A_COMPOUND
        if has_first and (zipf(last, lang) >= _PART_OF_A_COMPOUND or _is_compound(last, lang)):
            return True
    return False
