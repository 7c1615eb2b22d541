"""What a language needs for the gender recipe."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

OTHER = {"feminine": "masculine", "masculine": "feminine"}
ENGLISH_PRONOUNS = {"feminine": {"she", "her", "hers", "herself"}, "masculine": {"he", "him", "his", "himself"}}


@dataclass(frozen=True)
class GenderRules:
    # The nouns of a translation that can name a woman or a man.
    people: Callable[[Doc], list[Token]]
    # Given some of these, whether each is plural, a gender and the English source: the new text, or None if unsure.
    regender: Callable[[Doc, Mapping[Token, bool], str, str], str | None]


def has_pronoun(english: str, gender: str) -> bool:
    return not ENGLISH_PRONOUNS[gender].isdisjoint(re.findall(r"[a-z]+", english.lower()))
