"""French nouns: their gender and number, by their determiner and their form."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors.parses import feature
from fairseq_neuron_steer.language.paraphrase.words import wordset

if TYPE_CHECKING:
    from spacy.tokens import Token

_MASCULINE = {"le", "un", "ce", "cet", "du", "au", "aucun", "quel"}
_FEMININE = {"la", "une", "cette", "ma", "ta", "sa", "aucune", "quelle"}
# Before a vowel these go with either gender: "son amie".
_POSSESSIVES = {"mon", "ton", "son"}
_SINGULAR = _MASCULINE | _FEMININE | _POSSESSIVES | {"l'", "notre", "votre", "leur", "chaque"}
_PLURAL = wordset("les des ces aux mes tes ses nos vos leurs plusieurs quelques certains certaines")
DETERMINERS = _SINGULAR | _PLURAL

_WOMAN = re.compile(r"(femme|dame|madame|mme|fille|mère|s(œ|oe)ur|tante|reine|nièce|épouse|hôtesse|copine)s?")
_MAN = re.compile(r"(homme|monsieur|garçon|père|frère|oncle|roi|neveu|mari|copain|médecin|chef|pompier)s?|fils|m\.")
# How a man's noun ends, and how the woman's does.
ENDINGS = [
    pair.split("/")
    for pair in [
        "teur/trice",
        "deur/drice",
        "eur/euse",
        "eur/eure",
        "er/ère",
        "en/enne",
        "on/onne",
        "el/elle",
        "if/ive",
        "eux/euse",
        "ant/ante",
        "ent/ente",
        "at/ate",
        "é/ée",
        "in/ine",
        "ais/aise",
        "ois/oise",
        "and/ande",
        "ert/erte",
        "ect/ecte",
        "mi/mie",
        "ti/tie",
        "lu/lue",
        "oint/ointe",
    ]
]
_LISTED = 1.5


def determiner_of(noun: Token) -> Token | None:
    """By word order, since the parser stumbles over just the phrases that are wrong."""
    for word in reversed(noun.doc[max(0, noun.i - 3) : noun.i]):
        if word.norm_ in DETERMINERS:
            return word
        if word.pos_ not in ("ADJ", "NUM"):
            return None
    return None


def determiner_gender(noun: Token) -> str | None:
    if (word := determiner_of(noun)) is None:
        return None
    is_masculine = word.norm_ in _MASCULINE or (word.norm_ in _POSSESSIVES and word.nbor().norm_[0] not in "aâeéêiîouh")
    return "masculine" if is_masculine else "feminine" if word.norm_ in _FEMININE else None


def determiner_number(noun: Token) -> str | None:
    word = determiner_of(noun)
    return None if word is None else "plural" if word.norm_ in _PLURAL else "singular"


@lru_cache(4096)
def gender_by_form(word: str) -> str | None:
    """For a noun that has a form for each gender, as those for people do."""
    if _WOMAN.fullmatch(word) or _MAN.fullmatch(word):
        return "feminine" if _WOMAN.fullmatch(word) else "masculine"
    singular = word if word.endswith(("ais", "ois")) else word.removesuffix("s")
    for his, hers in ENDINGS:
        for own, other, name in ((hers, his, "feminine"), (his, hers, "masculine")):
            if singular.endswith(own) and zipf(singular.removesuffix(own) + other, "fr") > _LISTED:
                return name
    return None


def noun_gender(noun: Token) -> str | None:
    tagged = {"Fem": "feminine", "Masc": "masculine"}.get(feature(noun, "Gender") or "")
    return determiner_gender(noun) or (noun.pos_ != "PROPN" and gender_by_form(noun.norm_)) or tagged


def is_plural(noun: Token) -> bool:
    by_determiner = determiner_number(noun)
    return by_determiner == "plural" if by_determiner else noun.norm_[-1] in "sx" and feature(noun, "Number") == "Plur"
