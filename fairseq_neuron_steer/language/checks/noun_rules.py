"""Gender and number: which sentences an edit concerns, and whether an edited one has what was asked for."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.case import Case, Wish
from fairseq_neuron_steer.language.checks.german_nouns import (
    counterpart,
    is_noun,
    is_plural,
    people,
    person_gender,
    twin_of,
)
from fairseq_neuron_steer.language.checks.verb_rules import (
    werden_passives,
)
from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors import german_subject
from fairseq_neuron_steer.language.detectors.german_clauses import main_verb, subject_of
from fairseq_neuron_steer.language.paraphrase.lexicon import noun_kind

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_SETTLED_GENDER = {
    "feminine": re.compile(r"\b(he|his|himself|mr)\b", re.IGNORECASE),
    "masculine": re.compile(r"\b(she|her(?= \w)|herself|mrs|ms)\b", re.IGNORECASE),
}
# In Zipf values. "Informations" is written too, but far more seldom than this.
_RARER_PLURAL = 1.3


def _is_person(word: Token) -> bool:
    return word.pos_ in ("NOUN", "PROPN") and "person" in map(noun_kind, (word.lower_, word.lower_.removesuffix("s")))


def aimed_nouns(case: Case, wish: Wish) -> list[Token]:
    """In the plain translation."""
    nouns = [word for word in case.source or () if word.pos_ in ("NOUN", "PROPN") and word.dep_ != "compound"]
    persons, theirs = list(filter(_is_person, nouns)), people(case.plain)
    found = []
    for word in case.aimed(wish):
        word = word.head if word.dep_ in ("compound", "det", "amod") else word
        if word not in nouns:
            continue
        if word in persons and len(persons) == len(theirs):
            found.append(counterpart(word, persons, theirs))
        else:
            found.append(counterpart(word, nouns, list(filter(is_noun, case.plain))))
    return [noun for noun in dict.fromkeys(found) if noun is not None]


def _subject(doc: Doc) -> Token | None:
    verb = main_verb(doc)
    return None if verb is None else subject_of(verb)


def _leading_person(doc: Doc) -> list[Token]:
    """The subject if it is a person, and otherwise the first single person."""
    subject, persons = _subject(doc), people(doc)
    return [subject] if subject is not None and subject in persons else [p for p in persons if not is_plural(p)][:1]


def gender_concern(case: Case, wish: Wish, value: str) -> bool:
    """Unless it is aimed, an edit leaves alone a person whose gender the source gives, by a pronoun or a name."""
    if wish.spans:
        genders = {person_gender(noun) for noun in aimed_nouns(case, wish)}
        is_person = value == "feminine" and any(map(_is_person, case.aimed(wish)))
        return bool(genders - {value} if is_person else genders - {value, None})
    unnamed = (word for word in case.source or () if word.pos_ == "NOUN" and word.dep_ != "compound")
    if not any(map(_is_person, unnamed)) or _SETTLED_GENDER[value].search(case.text):
        return False
    persons = (noun for noun in _leading_person(case.plain) if not any(word.tag_ == "NE" for word in noun.rights))
    return any(person_gender(noun) != value for noun in persons)


def has_gender(case: Case, wish: Wish, value: str, edited: Doc) -> bool:
    nouns = [twin_of(noun, edited) for noun in (aimed_nouns(case, wish) if wish.spans else _leading_person(case.plain))]
    if not wish.spans and werden_passives(edited) != werden_passives(case.plain):
        # Another voice has another subject.
        nouns = [*_leading_person(edited)]
    return {None if noun is None else person_gender(noun) for noun in nouns} == {value}


def number_concern(case: Case, wish: Wish, value: str) -> bool:
    """Only what can be counted, and is not counted already."""
    if wish.spans:
        return any(is_plural(noun) != (value == "plural") for noun in aimed_nouns(case, wish))
    subjects = (word for word in case.source or () if word.dep_.startswith("nsubj") and word.head.dep_ == "ROOT")
    subject = next(subjects, None)
    if subject is None or subject.tag_ != ("NN" if value == "plural" else "NNS"):
        return False
    own = _subject(case.plain)
    if own is None or own.tag_ == "NE" or any(child.dep_ in ("nummod", "conj") for child in subject.children):
        return False
    is_countable = value == "singular" or noun_kind(subject.lower_) or _has_plural(subject.lower_)
    return bool(is_countable) and german_subject.number(case.plain) not in (value, "none")


def _has_plural(noun: str) -> bool:
    plural = max(zipf(each, "en") for each in (f"{noun}s", f"{noun}es", f"{noun[:-1]}ies"))
    return plural > zipf(noun, "en") - _RARER_PLURAL


def has_number(case: Case, wish: Wish, value: str, edited: Doc) -> bool:
    if not wish.spans:
        subject = _subject(edited)
        phrase = "" if subject is None else edited[subject.left_edge.i : subject.i + 1].text
        is_same = re.search(rf"\b{re.escape(phrase)}\b", case.plain.text)
        return german_subject.number(edited) == value and not is_same
    twins = [twin_of(noun, edited) for noun in aimed_nouns(case, wish)]
    return {None if noun is None else is_plural(noun) for noun in twins} == {value == "plural"}
