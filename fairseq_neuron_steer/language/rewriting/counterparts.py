"""Which noun of a translation names each person of its English source."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.rewriting.english_people import Person

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

    from fairseq_neuron_steer.language.checks.grammar import Grammar

_ENDING = re.compile(r"(?<=....)(innen|in|rices?|euses?|eurs?|e[nrs]?|n?nes?|[ns])$")
_SHORTEST = 4


def question_about(person: Person) -> str:
    """A sentence whose translation shows the model's word for the person."""
    return f"The {person.noun.lower_} {'are' if person.is_plural else 'is'} here."


def counterparts(
    people: Sequence[Person], answers: Sequence[str], translation: Doc, candidates: Sequence[Token], grammar: Grammar
) -> dict[Person, Token]:
    """`answers` translate the question about each person, and `candidates` are the translation's nouns for people.

    A noun that is like neither the answer nor the English is matched by order, if as many are left on both sides.
    """
    nouns = [word for word in translation if word in candidates or word.pos_ in ("NOUN", "PROPN")]
    found: dict[Person, Token] = {}
    for person, answer in zip(people, answers, strict=True):
        known = [_stem(word) for word in (person.lemma, *re.findall(r"\w+", answer)[1:-2])]
        alike = [word for word in nouns if word not in found.values() and any(_alike(word, each) for each in known)]
        if alike:
            found[person] = next((word for word in alike if word in candidates), alike[0])
    # "Man" and "mother" have no noun among the candidates.
    left = [person for person in people if person not in found and not person.has_one_gender]
    free = [word for word in candidates if word not in found.values() and grammar.nouns.person_gender(word)]
    if len(left) == len(free):
        found |= zip(left, free, strict=True)
    # A model often has one word for two people, and then a likeness may have led to the wrong one.
    places = [found[person].i for person in people if person in found]
    return found if places == sorted(places) else {}


def _stem(word: str) -> str:
    return _ENDING.sub("", unicodedata.normalize("NFD", word.lower()).encode("ascii", "ignore").decode())


def _alike(word: Token, stem: str) -> bool:
    own = _stem(word.text)
    return own == stem or (min(len(own), len(stem)) >= _SHORTEST and (own.endswith(stem) or stem.endswith(own)))
