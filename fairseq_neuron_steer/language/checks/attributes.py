"""The attributes that a steering file may name, and the check that no other one moved."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.case import Case, Wish, address_concern, has_address, may_address
from fairseq_neuron_steer.language.checks.fault import Fault
from fairseq_neuron_steer.language.checks.grammar import Grammar
from fairseq_neuron_steer.language.checks.noun_rules import (
    aimed_nouns,
    gender_concern,
    has_gender,
    has_number,
    number_concern,
)
from fairseq_neuron_steer.language.checks.verb_rules import (
    BY,
    active_concern,
    has_tense,
    is_active,
    is_passive,
    passive_concern,
    tense_concern,
)
from fairseq_neuron_steer.language.detectors.parses import is_noun

if TYPE_CHECKING:
    from spacy.tokens import Doc


@dataclass(frozen=True)
class Rule:
    """Rules of one `family` contradict each other. `may_concern` sees the source and its translation, unparsed."""

    family: str
    value: str
    concern: Callable[[Case, Wish, str], bool]
    holds: Callable[[Case, Wish, str, Doc], bool]
    may_concern: Callable[[str, str, Grammar], object] = lambda *_: True
    parses_source: bool = True


RULES = {
    "passive2active": Rule("voice", "active", active_concern, is_active, lambda source, *_: BY.search(source)),
    "active2passive": Rule("voice", "passive", passive_concern, is_passive),
    **{name: Rule("address", name, address_concern, has_address, may_address) for name in ("informal", "formal")},
    **{
        name: Rule("tense", name, tense_concern, has_tense, parses_source=False)
        for name in ("past", "present", "future")
    },
    **{name: Rule("gender", name, gender_concern, has_gender) for name in ("feminine", "masculine")},
    **{name: Rule("number", name, number_concern, has_number) for name in ("singular", "plural")},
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
    clauses, nouns = case.grammar.clauses, case.grammar.nouns
    if "tense" not in asked:
        yield from _moved_tense(case, edited)
    if "voice" not in asked and clauses.count_passives(plain) != clauses.count_passives(edited):
        yield Fault("voice", "a passive is lost or added")
    for noun in nouns.people(plain):
        twin = case.twin_of(noun, edited)
        gender = None if twin is None else nouns.person_gender(twin)
        is_asked = any(w.attribute == gender and (not w.spans or noun in aimed_nouns(case, w)) for w in wishes)
        if twin is not None and gender not in (None, nouns.person_gender(noun)) and not is_asked:
            yield Fault("gender", f"'{noun.text}' became '{twin.text}'")
    if asked == {"tense"} and {clauses.subject_number(doc) for doc in (plain, edited)} == {"singular", "plural"}:
        yield Fault("plural", "the verb's number changed")
    if "number" not in asked:
        yield from _moved_numbers(case, edited)


def _moved_tense(case: Case, edited: Doc) -> Iterator[Fault]:
    clauses = case.grammar.clauses
    verb, other = clauses.main_verb(case.plain), clauses.main_verb(edited)
    if verb is None or other is None or clauses.is_command(verb):
        return
    before, after = clauses.tense_of(verb), clauses.tense_of(other)
    if before != after and not (clauses.says_future_in_present and {before, after} == {"present", "future"}):
        yield Fault("tense", f"it changed from {before} to {after}")


def _moved_numbers(case: Case, edited: Doc) -> Iterator[Fault]:
    nouns = case.grammar.nouns
    for noun in filter(is_noun, case.plain):
        twin = case.twin_of(noun, edited)
        if twin is None or twin.text == noun.text or nouns.stem(twin.text) != nouns.stem(noun.text):
            continue
        genders = {nouns.person_gender(twin), nouns.person_gender(noun)} - {None}
        if nouns.is_plural(twin) != nouns.is_plural(noun) and len(genders) < 2:
            yield Fault("plural", f"'{noun.text}' became '{twin.text}'")
