"""What scoring returns. The fields are the keys of `score --json`."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from fairseq_neuron_steer.language.detectors import Label
from fairseq_neuron_steer.language.scoring.measures import Measure

Interval = tuple[float, float]


@dataclass(frozen=True)
class Difference:
    """Output minus baseline, with the paired bootstrap's 95% interval and the randomisation test's p-value."""

    difference: float
    interval: Interval | None
    p_value: float | None


@dataclass(frozen=True)
class Loss:
    """Numbers and names that the baseline has in a line, and the output lacks. Lines count from 1."""

    line: int
    numbers: list[str]
    names: list[str]


@dataclass(frozen=True)
class WorstLine:
    line: int
    baseline: str
    output: str
    chrf_drop: float


@dataclass(frozen=True)
class Failure:
    """A line that fails a check of meaning or grammar."""

    line: int
    reasons: list[str]
    output: str
    baseline: str | None


@dataclass(frozen=True)
class Comparison:
    # The baseline's own scores.
    rates: dict[str, float | None]
    bleu: float | None
    chrf: float | None
    # By rate, "bleu" and "chrf".
    differences: dict[str, Difference]
    # BLEU and chrF of the output, with the baseline as its reference.
    similarity: dict[str, float]
    # Counts of lines.
    changed: int
    flipped: int | None
    changed_without_flip: int | None
    emptied: int
    numbers_lost: int
    names_lost: int | None
    # By attribute and then by move, such as "1->0" or "past->present".
    flips: dict[str, dict[str, int]]
    losses: list[Loss]
    worst_lines: list[WorstLine]


@dataclass(frozen=True)
class Report:
    lines: int
    blank_lines: int
    # Shares of the lines that are not blank, by yes/no attribute ("passive") or by value ("tense=past").
    rates: dict[str, float | None]
    counts: dict[str, int]
    bleu: float | None
    chrf: float | None
    # 95% intervals, by rate, "bleu" and "chrf".
    intervals: dict[str, Interval]
    signatures: dict[str, str]
    baseline: Comparison | None
    labels: dict[str, list[Label]] = field(repr=False)
    # Each line's statistics: by rate, "bleu" and "chrf", and with a baseline "bleu_baseline" and "chrf_baseline".
    measures: dict[str, Measure] = field(repr=False, compare=False)
    # None where there was nothing to check against.
    failures: list[Failure] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Everything but the labels and statistics of each line, ready for JSON."""
        content = asdict(replace(self, labels={}, measures={}))
        del content["labels"], content["measures"]
        return content


def format_label(label: Label) -> str:
    """1 or 0 for yes or no, the word itself, or nothing for a blank line."""
    return str(int(label)) if isinstance(label, bool) else label or ""
