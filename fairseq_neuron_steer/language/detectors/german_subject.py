"""The grammatical gender and number of the subject of a German line's first main clause."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.detectors.german_clauses import children, feature, main_verb, subject_of
from fairseq_neuron_steer.language.detectors.german_persons import gender_by_form
from fairseq_neuron_steer.language.detectors.german_verbs import has_plural_ending

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_GENDERS = {"Fem": "feminine", "Masc": "masculine", "Neut": "neuter"}
_SINGULAR_PRONOUNS = {"ich", "du", "er", "man", "jemand", "niemand"}
_SPEAKERS = {"ich", "du", "wir", "ihr"}
_SINGULAR_DETERMINERS = re.compile(r"das|der|eine?|jede[rs]?|diese[rs]|[mdsk]ein|ihr|unser|euer")
_FEMININE_DETERMINERS = re.compile(r"die|([mdsk]?ein|jed|jen|dies|ihr|unser|eur|welch)e")
_MASCULINE_DETERMINERS = re.compile(r"der|(jed|jen|dies|welch)er")
_OTHER_DETERMINERS = re.compile(r"[mdsk]?ein|ihr|unser|euer")

_FEMININE_PLURAL = re.compile(r".*(innen|frauen|schwestern|töchter|mütter|damen|hebammen)")


def gender(doc: Doc) -> str:
    """One of "feminine", "masculine", "neuter", "mixed" where article and noun disagree, or "none"."""
    verb = main_verb(doc)
    if verb is None or (subject := subject_of(verb)) is None:
        return "none"
    is_plural = has_plural_ending(verb.lower_)
    word = subject.lower_
    if word == "er":
        return "masculine"
    if word == "sie" and not is_plural:
        return "feminine"
    if word in _SPEAKERS or word == "sie":
        return _predicate_gender(verb)
    if subject.tag_ == "NE":
        return _name_gender(subject, verb, is_plural)
    if subject.tag_ == "NN":
        return _noun_gender(subject, is_plural)
    return _GENDERS.get(feature(subject, "Gender") or "", "none")


def number(doc: Doc) -> str:
    """One of "singular", "plural", "mixed" where subject and verb disagree, or "none"."""
    verb = main_verb(doc)
    if verb is None or (subject := subject_of(verb)) is None:
        return "none"
    if subject.lower_ == "ihr":
        return "plural"
    if has_plural_ending(verb.lower_):
        return "mixed" if _is_surely_singular(subject) and not children(verb, "pd") else "plural"
    return "mixed" if _is_surely_plural(subject) else "singular"


def _determiner(noun: Token) -> str:
    words = (child for child in noun.lefts if child.tag_ in ("ART", "PPOSAT", "PDAT", "PIAT", "PWAT"))
    return next((word.lower_ for word in words), "")


def _noun_gender(noun: Token, is_plural: bool) -> str:
    by_form = gender_by_form(noun.text)
    guess = by_form or _GENDERS.get(feature(noun, "Gender") or "", "none")
    determiner = "" if is_plural else _determiner(noun)
    if _FEMININE_DETERMINERS.fullmatch(determiner):
        return "mixed" if by_form == "masculine" else "feminine"
    if _MASCULINE_DETERMINERS.fullmatch(determiner):
        return "mixed" if by_form == "feminine" else "masculine"
    if determiner in ("das", "dieses", "jedes"):
        return "neuter"
    if _OTHER_DETERMINERS.fullmatch(determiner) and guess == "feminine":
        return "mixed" if by_form else "none"
    return guess


def _name_gender(name: Token, verb: Token, is_plural: bool) -> str:
    """A name has the gender of its title, article or predicate. The parser's guess from the name alone comes last."""
    for noun in children(name, "nk", "pnc", "app"):
        if noun.tag_ == "NN":
            return _noun_gender(noun, is_plural)
    predicate = _predicate_gender(verb)
    return predicate if predicate != "none" and not _determiner(name) else _noun_gender(name, is_plural)


def _predicate_gender(verb: Token) -> str:
    """The gender that "Ich bin Lehrerin" gives to its subject."""
    predicates = children(verb, "pd")
    return next(filter(None, (gender_by_form(noun.text) for noun in predicates if noun.tag_ == "NN")), "none")


def _number_of_women(noun: Token) -> str | None:
    if noun.tag_ != "NN" or gender_by_form(noun.text) != "feminine":
        return None
    return "plural" if _FEMININE_PLURAL.fullmatch(noun.lower_) else "singular"


def _is_surely_singular(subject: Token) -> bool:
    if any(word.dep_ in ("cd", "cj") for word in subject.subtree):
        return False
    if subject.lower_ in _SINGULAR_PRONOUNS or _number_of_women(subject) == "singular":
        return True
    # "Eine Reihe von Leuten kamen" is common, so a noun with an attribute behind it is let pass.
    return subject.n_rights == 0 and _SINGULAR_DETERMINERS.fullmatch(_determiner(subject)) is not None


def _is_surely_plural(subject: Token) -> bool:
    if subject.lower_ == "wir" or _number_of_women(subject) == "plural":
        return True
    return _determiner(subject) == "die" and subject.tag_ == "NN" and gender_by_form(subject.text) == "masculine"
