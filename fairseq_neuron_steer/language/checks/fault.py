from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from fairseq_neuron_steer.text.placeholders import miscounted


class Fault(NamedTuple):
    """`kind` is one word to count by, and `detail` is for people."""

    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


UNKNOWN = "<unk>"
UNSPELT = Fault("unknown", "the model cannot spell a word of the translation")


def role_fault(word: str) -> Fault:
    """Without a word, no agent is left to have a role."""
    return Fault("roles", f"who does what to whom changed at '{word}'" if word else "the agent is lost")


def placeholder_faults(values: Iterable[str], source: str, translation: str) -> list[Fault]:
    return [Fault("placeholder", f"{value} is lost or doubled") for value in miscounted(values, source, translation)]
