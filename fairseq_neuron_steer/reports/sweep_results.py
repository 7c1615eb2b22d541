"""What a sweep measured, as its tables, figures and page take it."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fairseq_neuron_steer.language.scoring import bootstrap
from fairseq_neuron_steer.language.scoring.measures import Measure
from fairseq_neuron_steer.language.scoring.report import Difference, Interval
from fairseq_neuron_steer.language.scoring.scorer import RESAMPLES, SEED
from fairseq_neuron_steer.reports import significance

_METRIC_TITLES = {"bleu": "BLEU", "chrf": "chrF"}


@dataclass(frozen=True)
class Score:
    """With the bootstrap's 95% interval, and the p-value of the difference from the baseline, corrected and not."""

    value: float | None
    interval: Interval | None = None
    p_value: float | None = None
    p_uncorrected: float | None = None
    # Each line's statistics, for resampling seeds together and for testing one setting against another.
    measure: Measure | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.measure is not None:
            # A sweep keeps thousands of these, and most counts fit a byte.
            counts = self.measure.statistics.astype(np.min_scalar_type(self.measure.statistics.max()))
            object.__setattr__(self, "measure", replace(self.measure, statistics=counts))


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
    # How many were edited, and how many their sites have.
    neurons: tuple[int, int] | None = None


@dataclass(frozen=True)
class Setting:
    """The points that differ only in their seed. Points that edit alike share one `Measured`."""

    grid: int
    labels: Mapping[str, str]
    runs: Sequence[Measured]
    _resampled: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False, compare=False)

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

    @property
    def neurons(self) -> float | None:
        """How many were edited, on average."""
        counts = [run.neurons[0] for run in self.runs if run.neurons]
        return statistics.fmean(counts) if counts else None

    def interval(self, name: str) -> Interval | None:
        """The mean's 95% bootstrap interval, over lines and seeds."""
        if not self.varies and self.runs[0].scores[name].interval:
            return self.runs[0].scores[name].interval
        mean = self.mean(name)
        return None if mean is None or not self._measures(name) else self._interval(name, self._samples(name), mean, 0)

    def minus(self, other: Setting, name: str, tests: int = 1) -> Difference | None:
        """The interval resamples lines and seeds. The p-value randomises lines, each averaged over its seeds.

        It is uncorrected, and fine enough to be corrected as one of `tests`.
        """
        ours, theirs = self.mean(name), other.mean(name)
        if ours is None or theirs is None or not self._measures(name) or not other._measures(name):
            return None
        interval = self._interval(name, self._samples(name) - other._samples(name), ours - theirs, -1)
        p_value = significance.p_value(self._pooled(name), other._pooled(name), tests)
        return Difference(ours - theirs, interval, p_value)

    def _interval(self, name: str, samples: np.ndarray, value: float, least: float) -> Interval | None:
        found, lines = bootstrap.interval(samples), len(self._measures(name)[0].statistics)
        return bootstrap.with_unseen(found, value, lines, least) if is_rate(name) else found

    def _measures(self, name: str) -> list[Measure]:
        scores = (run.scores[name] for run in (self.runs if self.varies else self.runs[:1]))
        return [score.measure for score in scores if score.measure and score.value is not None]

    def _pooled(self, name: str) -> Measure:
        measures = self._measures(name)
        return replace(measures[0], statistics=np.mean([measure.statistics for measure in measures], axis=0))

    def _samples(self, name: str) -> np.ndarray:
        """Each resample draws lines, alike for every run and setting, and then runs."""
        if name not in self._resampled:
            by_run = np.array(bootstrap.resample(self._measures(name), RESAMPLES, SEED))
            drawn = np.random.default_rng(SEED + 1).integers(len(by_run), size=by_run.shape)
            self._resampled[name] = np.take_along_axis(by_run, drawn, axis=0).mean(axis=0)
        return self._resampled[name]


def is_rate(name: str) -> bool:
    return name.partition("_")[0] not in _METRIC_TITLES


def shown(name: str, value: float | None) -> float:
    """Rates are shown as percentages."""
    return float("nan") if value is None else value * (100 if is_rate(name) else 1)


def score_title(name: str) -> str:
    metric, _, reference = name.partition("_")
    return f"{name} (% of lines)" if is_rate(name) else f"{_METRIC_TITLES[metric]} against {reference}"
