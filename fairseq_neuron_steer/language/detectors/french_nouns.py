"""French nouns: their gender and number, by their determiner and their form."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.vocabulary import wordset, zipf
from fairseq_neuron_steer.language.detectors.parses import feature, is_noun, neighbour
from fairseq_neuron_steer.language.rewriting.french_words import is_feminine

if TYPE_CHECKING:
    from spacy.tokens import Token

_MASCULINE = {"le", "un", "ce", "cet", "du", "au", "aucun", "quel"}
_FEMININE = {"la", "une", "cette", "ma", "ta", "sa", "aucune", "quelle"}
# Before a vowel these go with either gender: "son amie".
_POSSESSIVES = {"mon", "ton", "son"}
_SINGULAR = _MASCULINE | _FEMININE | _POSSESSIVES | {"l'", "notre", "votre", "leur", "chaque"}
_PLURAL = wordset("les des ces aux mes tes ses nos vos leurs plusieurs quelques certains certaines")
DETERMINERS = _SINGULAR | _PLURAL

_WOMAN = re.compile(r"femme|dame|madame|mme|fille|mère|s(œ|oe)ur|tante|reine|nièce|épouse|hôtesse|copine|cheffe")
_MAN = re.compile(r"homme|monsieur|garçon|père|frère|oncle|roi|neveu|mari|époux|hôte|copain|fils|m\.")
# How a man's noun ends, and how the woman's does. After any other ending, only these nouns are for people.
_ENDINGS = [
    pair.split("/") for pair in wordset("eur/rice eur/euse eur/eure ier/ière ger/gère cher/chère ien/ienne éen/éenne")
]
_TAKES_E = re.compile(
    r"(enseign|étudi|assist|consult|représent|commerç|dirige|particip|habit|gagn|milit|manifest|surveill|command|"
    r"lieuten|gér|fabric|combatt|pass|surviv|migr|immigr|début|remplaç|intend|soign|correspond|sav|serv|am)ant|"
    r"(présid|cli|pati|ag|adolesc|résid|concurr|serg|adhér)ent|(avoc|candid|sold|magistr|lauré)at|"
    r"(employ|déput|invit|délégu|associ|salari|retrait|réfugi|accus|abonn|fianc|attach|diplôm)é|"
    r"ami|ennemi|apprenti|voisin|cousin|expert|suspect|marchand|adjoint|élu|détenu|villageois|artisan|principal"
)
_TAKES_NE = re.compile(r"patron|champion|espion|vigneron|forgeron|bûcheron|maçon|piéton|citoyen|doyen|paysan")
# Only their determiner shows the gender of these.
_EITHER = re.compile(
    r"\w{3,}(iste|logue|iatre|naute|peute)|(photo|géo|choré|bio)graphe|"
    r"(secrét|bibliothéc|propriét|fonctionn|locat|vétérin|stagi|parten|commiss|not|libr|gestionn|volont|milit)aire|"
    r"maire|médecin|chef|élève|pilote|juge|ministre|collègue|architecte|guide|interprète|comptable|responsable|"
    r"concierge|athlète|capitaine|détective|scientifique|enfant|témoin|peintre|poète|garde|camarade|diplomate|bénévole"
)
_THING = re.compile(
    r"(mot|sect|tract|réact|ordinat|génér\w+|val|coul|chal|erre|doul|intéri|extéri|longu|larg|haut|profond)(eur|rice)|"
    r"(dossi|pani|quarti|cahi|papi|chanti|calendri|premi|derni|fronti|lumi|mati|mani|barri|carri|rivi|cuill|cimeti|derri)(er|ère)"
)
_LISTED = 1.0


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


def _singular(word: str) -> str:
    return word if word.endswith(("ois", "fils")) else word.removesuffix("s")


@lru_cache(4096)
def gender_by_form(word: str) -> str | None:
    """For a noun for people, in lower case, that has a form for each gender."""
    word = _singular(word)
    if _WOMAN.fullmatch(word) or _MAN.fullmatch(word):
        return "feminine" if _WOMAN.fullmatch(word) else "masculine"
    for nouns, ending in ((_TAKES_E, "e"), (_TAKES_NE, "ne")):
        if nouns.fullmatch(word.removesuffix(ending)):
            return "feminine" if word.endswith(ending) else "masculine"
    for his, hers in [] if _THING.fullmatch(word) else _ENDINGS:
        for own, name in ((hers, "feminine"), (his, "masculine")):
            base = word.removesuffix(own)
            if base != word and len(base) > 2 and min(zipf(base + hers, "fr"), zipf(f"{base}{his}s", "fr")) > _LISTED:
                return name
    return None


def person_gender(noun: Token) -> str | None:
    """ "feminine" or "masculine" for a noun for people, where its form or its determiner shows that."""
    word, determiner = _singular(noun.norm_), determiner_of(noun)
    is_said_of_subject = noun.pos_ == "ADJ" and any(child.dep_ == "cop" for child in noun.children)
    if not (is_noun(noun) or is_said_of_subject or determiner is not None) or word in ("mme", "m."):
        return None
    if (noun.pos_ == "PROPN" and determiner is None) or _is_in_apposition(noun):
        return None
    if _EITHER.fullmatch(word) or word in ("professeur", "ingénieur", "auteur", "docteur"):
        return determiner_gender(noun) or gender_by_form(word)
    return gender_by_form(word)


def _is_in_apposition(noun: Token) -> bool:
    """ "Une femme médecin" is one person."""
    return neighbour(noun, -1) in ("femme", "femmes")


def stem(word: str) -> str:
    """The same for a noun's numbers and genders: directeur, directrices."""
    bare = re.sub("(?<=..)(aux|als?)$", "al", word.casefold())
    return re.sub("(?<=...)(rice|euse|eure?|[èe]re?|(?<=n)ne|(?<=f)fe|e)?[sx]?$", "", bare, count=1)


def noun_gender(noun: Token) -> str | None:
    tagged = {"Fem": "feminine", "Masc": "masculine"}.get(feature(noun, "Gender") or "")
    if known := determiner_gender(noun) or (noun.pos_ != "PROPN" and gender_by_form(noun.norm_)):
        return known
    determiner = determiner_of(noun)
    by_ending = None if determiner is None or determiner.norm_ in _PLURAL else is_feminine(determiner)
    return tagged if by_ending is None else "feminine" if by_ending else "masculine"


def is_plural(noun: Token) -> bool:
    by_determiner = determiner_number(noun)
    return by_determiner == "plural" if by_determiner else noun.norm_[-1] in "sx" and feature(noun, "Number") == "Plur"
