"""What an edit broke or lost, from its parse beside the plain translation's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.case import Case
from fairseq_neuron_steer.language.checks.fault import Fault
from fairseq_neuron_steer.language.checks.meaning import lost_names
from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors.parses import is_name, is_noun

if TYPE_CHECKING:
    from spacy.tokens import Doc

# In Zipf values. The tagger takes many a rarer noun for a name.
_COMMON = 3.5


def damage(case: Case, edited: Doc) -> Iterator[Fault]:
    plain, clauses, nouns = case.plain, case.grammar.clauses, case.grammar.nouns
    names = [word.text for word in plain if is_name(word) and zipf(word.text, case.lang) > _COMMON]
    yield from (Fault("name", f"{name} is lost") for name in lost_names(names, edited.text))
    yield from case.grammar.faults(plain, edited)
    if clauses.subject_number(edited) == "mixed" != clauses.subject_number(plain):
        yield Fault("agreement", "subject and verb disagree")
    before, after = (set(filter(None, map(clauses.modal, doc))) for doc in (plain, edited))
    yield from (Fault("dropped", f"'{modal}' is lost") for modal in sorted(before - after))
    before, after = (replace(case, text="").address(doc) for doc in (plain, edited))
    if len(after) > 1 and after != before:
        yield Fault("address", f"{' and '.join(sorted(after, key=str.lower))} are mixed")
    lost, new = _only_in(plain, edited, nouns.stem), _only_in(edited, plain, nouns.stem)
    if len(lost) > len(new):
        yield Fault("dropped", f"'{lost[0]}' is lost")
    if len(clauses.passives(plain)) != len(clauses.passives(edited)):
        # Another word for a thing is mostly harmless. Another word for a person is mostly another person.
        known = " ".join(nouns.stem(word.text) for word in plain) + plain.text.casefold()
        others = (word for word in nouns.people(edited) if nouns.stem(word.text) not in known)
        yield from (Fault("reworded", f"'{word}' is someone new") for word in others)


def _only_in(one: Doc, other: Doc, stem: Callable[[str], str]) -> list[str]:
    """The nouns of one line that the other lacks, even as part of a compound."""
    theirs = [stem(word.text) for word in other if word.is_alpha or "-" in word.text]
    text = " ".join(theirs) + " " + other.text.casefold()
    long = [each for each in theirs if len(each) > 4]
    return [
        word.text
        for word in one
        if is_noun(word) and stem(word.text) not in text and not any(each in stem(word.text) for each in long)
    ]
