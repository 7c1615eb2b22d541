"""What a sweep measured, as its tables, figures and page take it."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_METRIC_TITLES = {"bleu": "BLEU", "chrf": "chrF"}


@dataclass(frozen=True)
class Score:
    """With the bootstrap's 95% interval, and the p-value of the difference from the baseline."""

    value: float | None
    interval: tuple[float, float] | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Example:
    """A line that an edit changed, and the detectors' labels before and after."""

    index: int
    kind: str
    output: str
    label_before: str
    label_after: str


@dataclass(frozen=True, eq=False)
class Measured:
    """One translation. Scores are rates ("passive"), then "bleu_NAME" and "chrf_NAME" for each reference."""

    scores: Mapping[str, Score]
    counts: Mapping[str, int]
    examples: Sequence[Example]


@dataclass(frozen=True)
class Setting:
    """The points that differ only in their seed. Points that edit alike share one `Measured`."""

    grid: int
    labels: Mapping[str, str]
    runs: Sequence[Measured]

    @property
    def varies(self) -> bool:
        return len(set(self.runs)) > 1

    def values(self, name: str) -> list[float]:
        """A run whose lines all came out blank has no rate."""
        return [value for run in self.runs if (value := run.scores[name].value) is not None]

    def mean(self, name: str) -> float | None:
        return statistics.fmean(self.values(name)) if self.values(name) else None

    def deviation(self, name: str) -> float | None:
        """The sample standard deviation, which one run does not have."""
        return statistics.stdev(self.values(name)) if len(self.values(name)) > 1 else None

    def band(self, name: str) -> tuple[float, float] | None:
        """One standard deviation over seeds if they make a difference, or else the bootstrap's interval."""
        mean, deviation = self.mean(name), self.deviation(name)
        if self.varies and mean is not None and deviation is not None:
            return mean - deviation, mean + deviation
        return self.runs[0].scores[name].interval


def is_rate(name: str) -> bool:
    return name.partition("_")[0] not in _METRIC_TITLES


def shown(name: str, value: float | None) -> float:
    """Rates are shown as percentages."""
    return float("nan") if value is None else value * (100 if is_rate(name) else 1)


def score_title(name: str) -> str:
    metric, _, reference = name.partition("_")
    return f"{name} (% of lines)" if is_rate(name) else f"{_METRIC_TITLES[metric]} against {reference}"
