"""The grammatical gender and number of the subject of a French line's first main clause."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.detectors.french_clauses import following, main_verb, pronoun, subject_of
from fairseq_neuron_steer.language.detectors.french_nouns import (
    determiner_gender,
    determiner_number,
    gender_by_form,
    noun_gender,
)
from fairseq_neuron_steer.language.detectors.french_verbs import ETRE, has_plural_ending

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_GENDERS = {
    "feminine": re.compile(r"elles?|celles?(-\w+)?|chacune|aucune|une"),
    "masculine": re.compile(r"ils?|(celui|ceux)(-\w+)?|chacun|aucun|un|ce|c'|ça|cela|ceci"),
}
_SPEAKERS = {"je", "j'", "tu", "nous", "vous", "on"}
_SINGULAR_PRONOUNS = {"je", "j'", "tu", "il", "elle", "on"}


def gender(doc: Doc) -> str:
    """One of "feminine", "masculine", "mixed" where article and noun disagree, or "none"."""
    verb = main_verb(doc)
    if verb is None or (subject := subject_of(verb)) is None:
        return "none"
    word = pronoun(subject)
    if word in _SPEAKERS:
        default = "masculine" if word == "on" else "none"
        said = next((each for each in following(verb) if each.pos_ != "DET"), None)
        return (said is not None and ETRE.fullmatch(verb.norm_) and gender_by_form(said.norm_)) or default
    if own := next((name for name, forms in _GENDERS.items() if forms.fullmatch(word)), None):
        return own
    if gender_by_form(word) == "feminine" and determiner_gender(subject) == "masculine":
        return "mixed"
    return noun_gender(subject) or "none"


def number(doc: Doc) -> str:
    """One of "singular", "plural", "mixed" where subject and verb disagree, or "none"."""
    verb = main_verb(doc)
    if verb is None or (subject := subject_of(verb)) is None:
        return "none"
    if has_plural_ending(verb.norm_):
        return "mixed" if _is_surely_singular(subject, verb) else "plural"
    is_plural = pronoun(subject) in ("ils", "elles") or determiner_number(subject) == "plural"
    return "mixed" if is_plural else "singular"


def _is_surely_singular(subject: Token, verb: Token) -> bool:
    """ "La plupart des gens" and "le chat et le chien" take a plural, so a noun with more behind it is let pass."""
    if pronoun(subject) in _SINGULAR_PRONOUNS:
        return True
    return determiner_number(subject) == "singular" and 0 < verb.i - subject.i <= 2 and subject.norm_ != "plupart"
