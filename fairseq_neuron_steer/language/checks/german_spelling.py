"""Which rare German words exist."""

from __future__ import annotations

import re
from collections.abc import Iterator

from fairseq_neuron_steer.language.checks.german_conjugation import du_form
from fairseq_neuron_steer.language.checks.vocabulary import is_made_of_listed, with_umlaut, zipf

# In Zipf values.
_FAR_MORE_OFTEN, _KNOWN_VERB = 1.5, 2.5


def has_word(word: str) -> bool:
    """Not a slip of a far commoner word."""
    if any(zipf(other, "de") > zipf(word, "de") + _FAR_MORE_OFTEN > _FAR_MORE_OFTEN for other in _mended(word)):
        return False
    return (word.endswith("st") and _is_du_form(word)) or is_made_of_listed(word, "de")


def _is_du_form(word: str) -> bool:
    """Written text seldom has them, so the lists lack those of rarer verbs."""
    verbs = (re.sub(rf"{cut}$", ending, word) for cut in ("e?st", "t") for ending in ("en", "n"))
    return any(zipf(verb, "de") >= _KNOWN_VERB and du_form(verb) == word for verb in verbs)


def _mended(word: str) -> Iterator[str]:
    """The lists hold common misspellings too: "arztin" for "ärztin", and the archaic "habet" for "habt"."""
    yield from with_umlaut(word)
    if re.search(r"[^td]es?t$", word):
        yield re.sub(r"e(s?t)$", r"\1", word)
