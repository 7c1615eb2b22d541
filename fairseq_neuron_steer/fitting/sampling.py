"""Taking a part of a collection."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import TypeVar

Item = TypeVar("Item")


def some(items: Iterable[Item], most: int, chance: random.Random) -> list[Item]:
    """Up to `most` distinct items, in random order."""
    distinct = list(dict.fromkeys(items))
    return chance.sample(distinct, min(most, len(distinct)))


def first_within(items: Sequence[Item], size: Callable[[Item], int], most: int) -> list[Item]:
    """The first items, as far as their sizes add up to `most`."""
    return [item for item, total in zip(items, accumulate(map(size, items)), strict=True) if total <= most]
