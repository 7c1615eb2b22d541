from __future__ import annotations

from typing import NamedTuple


class Fault(NamedTuple):
    """`kind` is one word to count by, and `detail` is for people."""

    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


UNKNOWN = "<unk>"
UNSPELT = Fault("unknown", "the model cannot spell a word of the translation")
