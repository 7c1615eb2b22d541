"""The words in which two translations differ."""

from __future__ import annotations

import difflib
import re

Marked = list[tuple[str, bool]]


def mark_changes(before: str, after: str) -> tuple[Marked, Marked]:
    """Both lines in stretches, each with whether the other line lacks it."""
    old, new = (re.findall(r"\s*(?:\w+|\S)", line) for line in (before, after))
    matcher = difflib.SequenceMatcher(None, [word.strip() for word in old], [word.strip() for word in new], False)
    marked: tuple[Marked, Marked] = ([], [])
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for stretches, words in zip(marked, (old[old_start:old_end], new[new_start:new_end]), strict=True):
            text = "".join(words)
            space = text[: len(text) - len(text.lstrip())]
            stretches += [part for part in ((space, False), (text.lstrip(), operation != "equal")) if part[0]]
    return marked
