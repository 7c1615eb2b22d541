"""Progress bars, all alike: on standard error, only at a terminal, and only once work takes a while."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, description: str, total: int | None = None, unit: str = "line") -> tqdm:
    return tqdm(items, desc=description, total=total, unit=unit, disable=None, delay=1, leave=False)
