"""The attributes that a steering file may name, and the check that no other one moved."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.case import Case, Wish, address_concern, has_address, may_address
from fairseq_neuron_steer.language.checks.fault import Fault
from fairseq_neuron_steer.language.checks.german_nouns import (
    is_noun,
    is_plural,
    people,
    person_gender,
    stem,
    twin_of,
)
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
    werden_passives,
)
from fairseq_neuron_steer.language.detectors import german_address, german_subject
from fairseq_neuron_steer.language.detectors.german_clauses import main_verb
from fairseq_neuron_steer.language.detectors.german_tense import tense

if TYPE_CHECKING:
    from spacy.tokens import Doc


@dataclass(frozen=True)
class Rule:
    """Rules of one `family` contradict each other. `may_concern` sees the source and its translation, unparsed."""

    family: str
    value: str
    concern: Callable[[Case, Wish, str], bool]
    holds: Callable[[Case, Wish, str, Doc], bool]
    may_concern: Callable[[str, str], object] = lambda *_: True
    parses_source: bool = True


RULES = {
    "passive2active": Rule("voice", "active", active_concern, is_active, lambda source, _: BY.search(source)),
    "active2passive": Rule("voice", "passive", passive_concern, is_passive),
    **{
        name: Rule("address", name, address_concern, has_address, may_address, False) for name in ("informal", "formal")
    },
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
    # German may say the future in the present.
    tenses = {tense(doc).replace("future", "present") for doc in (plain, edited)} - {"none"}
    if "tense" not in asked and len(tenses) > 1 and not _is_command(plain):
        yield Fault("tense", f"it changed from {tense(plain)} to {tense(edited)}")
    if "voice" not in asked and werden_passives(plain) != werden_passives(edited):
        yield Fault("voice", "a passive is lost or added")
    for noun in people(plain):
        twin = twin_of(noun, edited)
        gender = None if twin is None else person_gender(twin)
        is_asked = any(w.attribute == gender and (not w.spans or noun in aimed_nouns(case, w)) for w in wishes)
        if twin is not None and gender not in (None, person_gender(noun)) and not is_asked:
            yield Fault("gender", f"'{noun.text}' became '{twin.text}'")
    numbers = {german_subject.number(doc) for doc in (plain, edited)}
    if asked == {"tense"} and numbers == {"singular", "plural"}:
        yield Fault("plural", "the verb's number changed")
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
