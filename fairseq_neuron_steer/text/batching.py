"""Batches of like length from a stream of sentences, with only a window of them in memory."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def windows(items: Iterable[Item], first: int, largest: int) -> Iterator[list[Item]]:
    """Consecutive lists that double in length: the first results come soon, and later ones sort better."""
    iterator, size = iter(items), min(first, largest)
    while window := list(itertools.islice(iterator, size)):
        yield window
        size = min(2 * size, largest)


def batches(lengths: Sequence[int], max_sentences: int, max_tokens: int) -> Iterator[list[int]]:
    """Positions in `lengths`, longest first. `max_tokens` counts padding."""
    ordered = sorted(range(len(lengths)), key=lambda position: -lengths[position])
    start = 0
    while start < len(ordered):
        size = max(1, min(max_sentences, max_tokens // max(1, lengths[ordered[start]])))
        yield ordered[start : start + size]
        start += size
