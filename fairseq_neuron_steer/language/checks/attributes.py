"""The attributes that a steering file may name: which sentences each concerns, and whether an edited one has it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fairseq_neuron_steer.language.checks import german_roles
from fairseq_neuron_steer.language.checks.fault import Fault
from fairseq_neuron_steer.language.checks.german_forms import ADDRESS_WORDS
from fairseq_neuron_steer.language.checks.german_nouns import (
    counterpart,
    is_noun,
    is_plural,
    people,
    person_gender,
    stem,
    twin_of,
)
from fairseq_neuron_steer.language.checks.german_readdress import readdressed
from fairseq_neuron_steer.language.checks.vocabulary import WORD
from fairseq_neuron_steer.language.detectors import german_address, german_subject
from fairseq_neuron_steer.language.detectors.german_clauses import is_finite, main_verb, subject_of
from fairseq_neuron_steer.language.detectors.german_tense import tense, tense_of
from fairseq_neuron_steer.language.detectors.german_voice import is_passive_auxiliary
from fairseq_neuron_steer.language.paraphrase.lexicon import noun_kind

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_YOU = re.compile(r"\b(you|your|yours|yourself|yourselves|y['’]all|ya|u|ur)\b", re.IGNORECASE)
_SEVERAL = re.compile(
    r"\b(you (guys|all|both|two|folks|people)|(both|all) of you|yourselves|y['’]all)\b", re.IGNORECASE
)
_OTHERS = re.compile(r"\b(she|her|hers|they|them|their|it|its|these|those)\b", re.IGNORECASE)
_SETTLED_GENDER = {
    "feminine": re.compile(r"\b(he|his|himself|mr)\b", re.IGNORECASE),
    "masculine": re.compile(r"\b(she|her(?= \w)|herself|mrs|ms)\b", re.IGNORECASE),
}
_FUTURE = re.compile(r"^[^,;:\"]*(\b(will|shall|won['’]t)|['’]ll)\b", re.IGNORECASE)
# Not a deadline, an amount or a means.
_BY = re.compile(
    r"\bby\b(?! (\d+(?!\d|,\d| [a-z]+s\b)|\w+day\b|(the )?end\b|noon|midnight|tomorrow|then\b|now\b|next\b|default|mistake|"
    r"accident|hand\b|e?-?mail|post\b|phone|fax|\w+ing\b(?= (the|a|an|your) )))",
    re.IGNORECASE,
)
_NO_PASSIVE = re.compile(r"ha(ve|s|d|ving)|'ve|costs?|lack(s|ed)?|resemble[sd]?|last(s|ed)?|weigh(s|ed)?|got|gets?")


class Wish(NamedTuple):
    """An attribute, and where in the source the words that it is aimed at stand: at none for the whole sentence."""

    attribute: str
    spans: tuple[range, ...] = ()


@dataclass(frozen=True)
class Case:
    """An English sentence and its plain German translation. `source` is parsed only for the rules that need it.

    Where the source is not known, `text` is empty.
    """

    text: str
    source: Doc | None
    plain: Doc

    def aimed(self, wish: Wish) -> list[Token]:
        return [word for word in self.source or () if word.is_alpha and any(word.idx in span for span in wish.spans)]

    def readdressed(self, text: str, attempt: str, wishes: Sequence[Wish]) -> str | None:
        """The plain `text` in the address that an attempt has reached, if that is all that is wished."""
        if [RULES[wish.attribute].family for wish in wishes] != ["address"] or wishes[0].spans:
            return None
        is_formal = wishes[0].attribute == "formal"
        before, after = (Counter(WORD.findall(each)) for each in (text, attempt))
        if not any(word in ADDRESS_WORDS for word in (after - before if is_formal else before - after)):
            return None
        opening = next((word for word in self.plain if word.is_alpha), None)
        is_you = not _OTHERS.search(self.text) or opening is None or not attempt.lstrip('"„“ ').startswith(opening.text)
        return readdressed(self.plain, text, self.text, attempt, is_formal, is_you and bool(_YOU.search(self.text)))

    def address(self, doc: Doc) -> set[str]:
        """The forms of address in a translation of this sentence."""
        if not self.text:
            return german_address.forms(doc)
        if _YOU.search(self.text):
            return german_address.forms(doc, None if _OTHERS.search(self.text) else True)
        return german_address.forms(doc, False) if any(map(german_address.is_command, self.plain)) else set()


@dataclass(frozen=True)
class Rule:
    """Rules of one `family` contradict each other. `may_concern` sees the source and its translation, unparsed."""

    family: str
    value: str
    concern: Callable[[Case, Wish, str], bool]
    holds: Callable[[Case, Wish, str, Doc], bool]
    may_concern: Callable[[str, str], object] = lambda *_: True
    parses_source: bool = True


def _may_address(source: str, plain: str) -> object:
    """A command has no "you"."""
    return _YOU.search(source) or german_address.CUE.search(plain)


def _address_concern(case: Case, _: Wish, value: str) -> bool:
    """A translation that addresses nobody, as with "man", is neither formal nor informal."""
    forms = case.address(case.plain)
    return bool(forms) and forms not in ([{"Sie"}] if value == "formal" else [{"du"}, {"ihr"}])


def _has_address(case: Case, _: Wish, value: str, edited: Doc) -> bool:
    informal = [{"du"}, {"ihr"}] if _SEVERAL.search(case.text) else [{"du"}]
    return case.address(edited) in ([{"Sie"}] if value == "formal" else informal)


def _werden_passives(doc: Doc) -> int:
    return sum(map(is_passive_auxiliary, doc))


def _agent_passives(case: Case, wish: Wish) -> list[Token]:
    """A passive with no agent has no active."""
    marks = [word for word in case.source or () if _BY.match(case.text, word.idx)]
    verbs = [
        verb
        for mark in marks
        for verb in list(mark.ancestors)[:1]
        if _is_english_passive(verb) or (mark.dep_ == "agent" and verb.dep_ not in ("acl", "amod"))
    ]
    return [verb for verb in verbs if not wish.spans or any(verb in (w, *w.ancestors) for w in case.aimed(wish))]


def _is_english_passive(verb: Token) -> bool:
    return any(child.dep_ == "auxpass" for child in verb.children)


def _active_concern(case: Case, wish: Wish, _: str) -> bool:
    """Unless the model has made that clause active by itself."""
    clauses, count = german_roles.passives(case.plain), sum(map(_is_english_passive, case.source or ()))
    return bool(_agent_passives(case, wish)) and (any(each.agents for each in clauses) or len(clauses) >= max(1, count))


def _is_active(case: Case, wish: Wish, _: str, edited: Doc) -> bool:
    before, after = german_roles.passives(case.plain), german_roles.passives(edited)
    wanted = min(len(_agent_passives(case, wish)), sum(bool(each.agents) for each in before))
    return len(after) <= len(before) - max(1, wanted)


def _passive_concern(case: Case, wish: Wish, _: str) -> bool:
    source = case.source or ()
    verbs = [word.head for word in source if word.dep_ == "dobj" and not word.lower_.endswith(("self", "selves"))]
    verbs = [verb for verb in verbs if any(child.dep_ == "nsubj" for child in verb.children)]
    verbs = [verb for verb in verbs if not _NO_PASSIVE.fullmatch(verb.lower_)]
    if wish.spans:
        return any(set(verbs) & {word, *word.ancestors} for word in case.aimed(wish))
    main = main_verb(case.plain)
    return any(verb.dep_ == "ROOT" for verb in verbs) and (main is None or not is_passive_auxiliary(main))


def _is_passive(case: Case, _: Wish, __: str, edited: Doc) -> bool:
    return _werden_passives(edited) > _werden_passives(case.plain)


def _aimed_verbs(case: Case, wish: Wish, doc: Doc) -> list[Token]:
    if not wish.spans:
        return [verb for verb in [main_verb(doc)] if verb is not None]
    clauses = [word for word in case.source or () if any(child.dep_.startswith("nsubj") for child in word.children)]
    heads = (next((each for each in (w, *w.ancestors) if each in clauses), w) for w in case.aimed(wish))
    found = (counterpart(head, clauses, list(filter(is_finite, doc))) for head in heads)
    return [verb for verb in found if verb is not None]


def _tense_concern(case: Case, wish: Wish, value: str) -> bool:
    """Commands, futures and conditionals are left alone."""
    verbs = [verb for verb in _aimed_verbs(case, wish, case.plain) if not german_address.is_command(verb)]
    other = "present" if value == "past" else "past"
    return any(tense_of(verb) == other for verb in verbs) and not (value == "past" and _FUTURE.search(case.text))


def _has_tense(case: Case, wish: Wish, value: str, edited: Doc) -> bool:
    return {tense_of(verb) for verb in _aimed_verbs(case, wish, edited)} == {value}


def _is_person(word: Token) -> bool:
    return word.pos_ in ("NOUN", "PROPN") and "person" in map(noun_kind, (word.lower_, word.lower_.removesuffix("s")))


def _aimed_nouns(case: Case, wish: Wish) -> list[Token]:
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


def _gender_concern(case: Case, wish: Wish, value: str) -> bool:
    """Unless it is aimed, an edit leaves alone a person whose gender the source gives, by a pronoun or a name."""
    if wish.spans:
        genders = {person_gender(noun) for noun in _aimed_nouns(case, wish)}
        is_person = value == "feminine" and any(map(_is_person, case.aimed(wish)))
        return bool(genders - {value} if is_person else genders - {value, None})
    unnamed = (word for word in case.source or () if word.pos_ == "NOUN" and word.dep_ != "compound")
    if not any(map(_is_person, unnamed)) or _SETTLED_GENDER[value].search(case.text):
        return False
    persons = (noun for noun in _leading_person(case.plain) if not any(word.tag_ == "NE" for word in noun.rights))
    return any(person_gender(noun) != value for noun in persons)


def _has_gender(case: Case, wish: Wish, value: str, edited: Doc) -> bool:
    nouns = [
        twin_of(noun, edited) for noun in (_aimed_nouns(case, wish) if wish.spans else _leading_person(case.plain))
    ]
    if not wish.spans and _werden_passives(edited) != _werden_passives(case.plain):
        # Another voice has another subject.
        nouns = [*_leading_person(edited)]
    return {None if noun is None else person_gender(noun) for noun in nouns} == {value}


def _number_concern(case: Case, wish: Wish, value: str) -> bool:
    """Only what can be counted, and is not counted already."""
    if wish.spans:
        return any(is_plural(noun) != (value == "plural") for noun in _aimed_nouns(case, wish))
    subjects = (word for word in case.source or () if word.dep_.startswith("nsubj") and word.head.dep_ == "ROOT")
    subject = next(subjects, None)
    if subject is None or subject.tag_ != ("NN" if value == "plural" else "NNS"):
        return False
    own = _subject(case.plain)
    if own is None or own.tag_ == "NE" or any(child.dep_ in ("nummod", "conj") for child in subject.children):
        return False
    is_countable = (
        value == "singular" or noun_kind(subject.lower_) or any(c.lower_ in ("a", "an") for c in subject.lefts)
    )
    return bool(is_countable) and german_subject.number(case.plain) not in (value, "none")


def _has_number(case: Case, wish: Wish, value: str, edited: Doc) -> bool:
    if not wish.spans:
        subject = _subject(edited)
        phrase = "" if subject is None else edited[subject.left_edge.i : subject.i + 1].text
        is_same = re.match(rf"{re.escape(phrase)}\b", case.plain.text)
        return german_subject.number(edited) == value and not is_same
    twins = [twin_of(noun, edited) for noun in _aimed_nouns(case, wish)]
    return {None if noun is None else is_plural(noun) for noun in twins} == {value == "plural"}


RULES = {
    "passive2active": Rule("voice", "active", _active_concern, _is_active, lambda source, _: _BY.search(source)),
    "active2passive": Rule("voice", "passive", _passive_concern, _is_passive),
    **{
        name: Rule("address", name, _address_concern, _has_address, _may_address, False)
        for name in ("informal", "formal")
    },
    **{name: Rule("tense", name, _tense_concern, _has_tense, parses_source=False) for name in ("past", "present")},
    **{name: Rule("gender", name, _gender_concern, _has_gender) for name in ("feminine", "masculine")},
    **{name: Rule("number", name, _number_concern, _has_number) for name in ("singular", "plural")},
}


def concerns(case: Case, wish: Wish) -> bool:
    rule = RULES[wish.attribute]
    return rule.concern(case, wish, rule.value)


def holds(case: Case, wish: Wish, edited: Doc) -> bool:
    rule = RULES[wish.attribute]
    return rule.holds(case, wish, rule.value, edited)


def moved(case: Case, wishes: Sequence[Wish], edited: Doc) -> Iterator[Fault]:
    """The attributes that changed unasked."""
    plain, asked = case.plain, {RULES[wish.attribute].family for wish in wishes}
    before, after = case.address(plain), case.address(edited)
    if "address" not in asked and before and after != before:
        yield Fault("address", f"it changed from {'/'.join(sorted(before))} to {'/'.join(sorted(after)) or 'none'}")
    # German may say the future in the present.
    tenses = {tense(doc).replace("future", "present") for doc in (plain, edited)} - {"none"}
    if "tense" not in asked and len(tenses) > 1 and not _is_command(plain):
        yield Fault("tense", f"it changed from {tense(plain)} to {tense(edited)}")
    if "voice" not in asked and _werden_passives(plain) != _werden_passives(edited):
        yield Fault("voice", "a passive is lost or added")
    for noun in people(plain):
        twin = twin_of(noun, edited)
        gender = None if twin is None else person_gender(twin)
        is_asked = any(w.attribute == gender and (not w.spans or noun in _aimed_nouns(case, w)) for w in wishes)
        if twin is not None and gender not in (None, person_gender(noun)) and not is_asked:
            yield Fault("gender", f"'{noun.text}' became '{twin.text}'")
    if "number" not in asked:
        for noun in filter(is_noun, plain):
            twin = twin_of(noun, edited)
            is_same_word = twin is not None and stem(twin.text) == stem(noun.text) and twin.text != noun.text
            if (
                twin is not None
                and is_same_word
                and is_plural(twin) != is_plural(noun)
                and person_gender(twin) == person_gender(noun)
            ):
                yield Fault("plural", f"'{noun.text}' became '{twin.text}'")


def _is_command(doc: Doc) -> bool:
    verb = main_verb(doc)
    return verb is not None and german_address.is_command(verb)
