"""What an edit broke in a German sentence, from its parse beside the plain translation's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks import german_nouns, german_roles
from fairseq_neuron_steer.language.checks.fault import Fault
from fairseq_neuron_steer.language.checks.german_nouns import is_noun, stem
from fairseq_neuron_steer.language.checks.meaning import lost_names
from fairseq_neuron_steer.language.detectors import german_address, german_subject
from fairseq_neuron_steer.language.detectors.german_clauses import is_finite

if TYPE_CHECKING:
    from spacy.tokens import Doc

# The endings of a verb with each of these subjects.
_ENDINGS = {"du": r"(st|[ßzx]t)", "ihr": r"[td]", "ich": r"(?<!st)(?<!en)", "wir": r"(n|sind)"}


def faults(plain: Doc, edited: Doc) -> Iterator[Fault]:
    names = [word.text for word in plain if word.tag_ == "NE"]
    yield from (Fault("name", f"{name} is lost") for name in lost_names(names, edited.text))
    yield from (Fault("agreement", f"'{phrase}' does not agree") for phrase in _disagreements(plain, edited))
    if len(forms := german_address.forms(edited)) > 1 and forms != german_address.forms(plain):
        yield Fault("address", f"{' and '.join(sorted(forms, key=str.lower))} are mixed")
    changed = list(german_roles.swapped(plain, edited))
    before, after = german_roles.passives(plain), german_roles.passives(edited)
    if len(before) != len(after):
        changed += german_roles.unmatched(*((plain, edited) if len(before) > len(after) else (edited, plain)))
    if changed:
        yield Fault("roles", f"who does what to whom changed, at '{changed[0]}'")
    yield from _content(plain, edited)


def _disagreements(plain: Doc, edited: Doc) -> Iterator[str]:
    yield from german_nouns.disagreements(plain, edited)
    yield from sorted(set(_wrong_persons(edited)) - set(_wrong_persons(plain)))
    if german_subject.number(edited) == "mixed" != german_subject.number(plain):
        yield "the subject with its verb"


def _wrong_persons(doc: Doc) -> Iterator[str]:
    for word in doc:
        is_subject = word.lower_ in _ENDINGS and word.tag_ == "PPER" and (word.dep_ == "sb" or word.lower_ != "ihr")
        verb = next(filter(is_finite, word.ancestors), None) if is_subject else None
        if verb is not None and not word.conjuncts and not re.search(f"{_ENDINGS[word.lower_]}$", verb.lower_):
            yield f"{word.lower_} {verb.lower_}"


def _content(plain: Doc, edited: Doc) -> Iterator[Fault]:
    lost, new = _only_in(plain, edited), _only_in(edited, plain)
    if len(lost) > len(new):
        yield Fault("dropped", f"'{lost[0]}' is lost")
    if any(map(is_finite, plain)) and not any(word.tag_.startswith("V") for word in edited):
        yield Fault("dropped", "the verb is lost")


def _only_in(one: Doc, other: Doc) -> list[str]:
    """The nouns of one line that the other lacks, even as part of a compound."""
    theirs = [stem(word.text) for word in other if word.is_alpha or "-" in word.text]
    text = " ".join(theirs) + " " + other.text.casefold()
    long = [each for each in theirs if len(each) > 4]
    return [
        word.text
        for word in one
        if is_noun(word) and stem(word.text) not in text and not any(each in stem(word.text) for each in long)
    ]
