"""Gender and number: which sentences an edit concerns, and whether an edited one has what was asked for."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.case import Case, Wish
from fairseq_neuron_steer.language.checks.twins import counterpart
from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors.parses import is_name, is_noun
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
    persons, theirs = list(filter(_is_person, nouns)), case.grammar.nouns.people(case.plain)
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


def _leading_person(case: Case, doc: Doc) -> list[Token]:
    """The subject if it is a person, and otherwise the first single person."""
    subject, persons = case.grammar.clauses.subject(doc), case.grammar.nouns.people(doc)
    single = [person for person in persons if not case.grammar.nouns.is_plural(person)]
    return [subject] if subject is not None and subject in persons else single[:1]


def gender_concern(case: Case, wish: Wish, value: str) -> bool:
    """Unless it is aimed, an edit leaves alone a person whose gender the source gives, by a pronoun or a name."""
    if wish.spans:
        genders = {case.grammar.nouns.person_gender(noun) for noun in aimed_nouns(case, wish)}
        is_person = value == "feminine" and any(map(_is_person, case.aimed(wish)))
        return bool(genders - {value} if is_person else genders - {value, None})
    unnamed = (word for word in case.source or () if word.pos_ == "NOUN" and word.dep_ != "compound")
    if not any(map(_is_person, unnamed)) or _SETTLED_GENDER[value].search(case.text):
        return False
    persons = (noun for noun in _leading_person(case, case.plain) if not any(map(is_name, noun.rights)))
    return any(case.grammar.nouns.person_gender(noun) != value for noun in persons)


def has_gender(case: Case, wish: Wish, value: str, edited: Doc) -> bool:
    nouns = [
        case.twin_of(noun, edited)
        for noun in (aimed_nouns(case, wish) if wish.spans else _leading_person(case, case.plain))
    ]
    if not wish.spans and case.grammar.clauses.count_passives(edited) != case.grammar.clauses.count_passives(
        case.plain
    ):
        # Another voice has another subject.
        nouns = [*_leading_person(case, edited)]
    return {None if noun is None else case.grammar.nouns.person_gender(noun) for noun in nouns} == {value}


def number_concern(case: Case, wish: Wish, value: str) -> bool:
    """Only what can be counted, and is not counted already."""
    if wish.spans:
        return any(case.grammar.nouns.is_plural(noun) != (value == "plural") for noun in aimed_nouns(case, wish))
    subjects = (word for word in case.source or () if word.dep_.startswith("nsubj") and word.head.dep_ == "ROOT")
    subject = next(subjects, None)
    if subject is None or subject.tag_ != ("NN" if value == "plural" else "NNS"):
        return False
    own = case.grammar.clauses.subject(case.plain)
    if own is None or is_name(own) or any(child.dep_ in ("nummod", "conj") for child in subject.children):
        return False
    is_countable = value == "singular" or noun_kind(subject.lower_) or _has_plural(subject.lower_)
    return bool(is_countable) and case.grammar.clauses.subject_number(case.plain) not in (value, "none")


def _has_plural(noun: str) -> bool:
    plural = max(zipf(each, "en") for each in (f"{noun}s", f"{noun}es", f"{noun[:-1]}ies"))
    return plural > zipf(noun, "en") - _RARER_PLURAL


def has_number(case: Case, wish: Wish, value: str, edited: Doc) -> bool:
    if not wish.spans:
        subject = case.grammar.clauses.subject(edited)
        phrase = "" if subject is None else edited[subject.left_edge.i : subject.i + 1].text
        is_same = re.search(rf"\b{re.escape(phrase)}\b", case.plain.text)
        return case.grammar.clauses.subject_number(edited) == value and not is_same
    twins = [case.twin_of(noun, edited) for noun in aimed_nouns(case, wish)]
    return {None if noun is None else case.grammar.nouns.is_plural(noun) for noun in twins} == {value == "plural"}
