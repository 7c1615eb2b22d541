"""Lists of numbers such as "0,3-5", as typed for layers, units and words."""

from __future__ import annotations

import re

from fairseq_neuron_steer.files.errors import UserError

_RANGE = re.compile(r"([0-9]{1,9})(?:[-–]([0-9]{1,9}))?")


def split_entries(text: str) -> list[str]:
    """Entries separated by commas, semicolons or spaces. Spaces around : / and - separate nothing."""
    return [entry for entry in re.split(r"[\s,;]+", re.sub(r"\s*([:/–]|-(?=\s))\s*", r"\1", text)) if entry]


def parse_range(text: str, what: str, size: int) -> range:
    """One number or an inclusive range, all below `size`; "*" is all of them."""
    if text == "*":
        return range(size)
    match = _RANGE.fullmatch(text)
    if match is None or int(match[2] or match[1]) < int(match[1]):
        raise UserError(f"'{text}' is not a {what} number or a rising range such as 3-5")
    last = int(match[2] or match[1])
    if last >= size:
        there = f"{what}s count from 0 to {size - 1}" if size else f"there are no {what}s"
        raise UserError(f"there is no {what} {last}; {there}")
    return range(int(match[1]), last + 1)


def parse_numbers(text: str, what: str, size: int) -> frozenset[int]:
    return frozenset(number for entry in split_entries(text) for number in parse_range(entry, what, size))
