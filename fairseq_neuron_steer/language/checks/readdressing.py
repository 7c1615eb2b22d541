"""The plain translation with nothing changed but its address, for when an edit has also reworded the sentence."""

from __future__ import annotations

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


def goes_the_same_way(attempt: str, plain: str, readdressed: str) -> bool:
    """Whether the edit itself has made one of the changes: the rules only finish what it began."""
    before, after, wanted = (Counter(WORD.findall(text)) for text in (plain, attempt, readdressed))
    return bool((after - before) & (wanted - before) or before - wanted <= before - after)


def _with_same_changes(text: str, before: str, after: str) -> str | None:
    """`text` is `before` but for some stretches. None if a change touches one of those."""
    if text == before:
        return after
    shared = SequenceMatcher(None, before, text, False).get_matching_blocks()
    for kind, start, end, new_start, new_end in reversed(SequenceMatcher(None, before, after, False).get_opcodes()):
        if kind == "equal":
            continue
        shift = next((b - a for a, b, size in shared if a <= start and end <= a + size), None)
        if shift is None:
            return None
        text = text[: start + shift] + after[new_start:new_end] + text[end + shift :]
    return text
