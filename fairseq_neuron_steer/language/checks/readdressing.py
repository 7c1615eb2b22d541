"""The plain translation with nothing changed but its address, for when an edit has also reworded the sentence."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

from fairseq_neuron_steer.language.checks.case import Case, Wish
from fairseq_neuron_steer.language.checks.vocabulary import WORD


def readdressed(case: Case, text: str, wishes: Sequence[Wish]) -> str | None:
    """`text` is the plain translation with its stand-ins. None if more is wished. A guess is left to the checks."""
    if list(wishes) not in ([Wish("formal")], [Wish("informal")]) or case.source is None:
        return None
    # Imported here because it imports spaCy, which takes seconds.
    from fairseq_neuron_steer.language.rewriting.english_address import Addressing

    revision = case.grammar.address.rewrite(case.plain, Addressing.of(case.source), wishes[0].attribute == "formal")
    return _with_same_changes(text, case.plain.text, revision.text()) if revision.words else None


def goes_the_same_way(case: Case, attempt: str, plain: str, readdressed: str) -> bool:
    """Whether the edit itself has made one of the changes: the rules only finish what it began."""
    before, after, wanted = (Counter(WORD.findall(text)) for text in (plain, attempt, readdressed))
    # A command shows its address in no word but its verb, and the edit may have chosen another.
    is_bare = not any(
        word in case.grammar.wording.address_words for each in wanted - before for word in (each, each.lower())
    )
    return bool((after - before) & (wanted - before)) or (is_bare and before - wanted <= before - after)


def _with_same_changes(text: str, before: str, after: str) -> str | None:
    """`text` is `before` but for some stretches. None if a change touches one of those."""
    if text == before:
        return after
    own, old, new = (re.findall(r"\[\d+\]|\w+|\W", each) for each in (text, before, after))
    shared = SequenceMatcher(None, old, own, False).get_matching_blocks()
    changes = SequenceMatcher(None, old, new, False).get_opcodes()
    if len(old) == len(new):
        changes = [("replace", at, at + 1, at, at + 1) for at in range(len(old)) if old[at] != new[at]]
    for kind, start, end, new_start, new_end in reversed(changes):
        shift = next((b - a for a, b, size in shared if a <= start and end <= a + size), None)
        if kind != "equal":
            if shift is None:
                return None
            own[start + shift : end + shift] = new[new_start:new_end]
    return "".join(own)
