"""Resampling lines: intervals by the paired bootstrap (Koehn, 2004), and p-values by paired randomisation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fairseq_neuron_steer.language.scoring.measures import Measure
from fairseq_neuron_steer.language.scoring.report import Interval

_DRAWS_AT_ONCE = 1 << 20
# Resamples of fewer lines vary so little that an interval would mislead.
_FEWEST_LINES = 10
_Z = 1.959964


def resample(measures: Sequence[Measure], resamples: int, seed: int) -> list[np.ndarray]:
    """Each measure's `[resamples]` scores. The draws depend only on the seed and the number of lines."""
    if not measures or not resamples or len(measures[0].statistics) < _FEWEST_LINES:
        return [np.empty(0) for _ in measures]
    statistics = np.hstack([measure.statistics for measure in measures], dtype=np.float64)
    lines = len(statistics)
    generator = np.random.default_rng(seed)
    step = max(1, _DRAWS_AT_ONCE // lines)
    sums = []
    for start in range(0, resamples, step):
        rows = min(step, resamples - start)
        draws = generator.integers(lines, size=(rows, lines)) + lines * np.arange(rows)[:, None]
        times_drawn = np.bincount(draws.ravel(), minlength=rows * lines).reshape(rows, lines)
        sums.append(times_drawn @ statistics)
    ends = np.cumsum([measure.statistics.shape[1] for measure in measures])
    parts = np.hsplit(np.vstack(sums), ends[:-1])
    return [measure.formula(part) for measure, part in zip(measures, parts, strict=True)]


def interval(samples: np.ndarray) -> Interval | None:
    """The central 95%. A resample of nothing but blank lines has no rate, and is left out."""
    samples = samples[~np.isnan(samples)]
    if not len(samples):
        return None
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(low), float(high)


def rate_interval(rate: Measure) -> Interval | None:
    """Wilson's 95%. Resampling would give a rate of 0 or 1 no width at all."""
    hits, lines = map(float, rate.statistics.sum(axis=0))
    if not lines:
        return None
    centre, reach = hits + _Z**2 / 2, _Z * (hits * (lines - hits) / lines + _Z**2 / 4) ** 0.5
    return max(0.0, (centre - reach) / (lines + _Z**2)), min(1.0, (centre + reach) / (lines + _Z**2))


def with_unseen(found: Interval | None, value: float, lines: int, least: float) -> Interval | None:
    """For a mean of rates (`least` is 0) or a difference of two (-1): at least wide enough for the share of lines
    that may go the other way although none in the sample did, which resampling cannot show."""
    if found is None:
        return None
    share = _Z**2 / (lines + _Z**2)
    return min(found[0], value - share * (value - least)), max(found[1], value + share * (1 - value))


def p_value(system: Measure, baseline: Measure, trials: int, seed: int) -> float | None:
    """How often the two differ as much once a random half of the lines have changed sides.

    The bootstrap's own p-value is far too small on few lines, whose resamples hardly vary.
    """
    sums = [measure.statistics.sum(axis=0, keepdims=True, dtype=np.float64) for measure in (system, baseline)]
    gaps, generator, smaller = system.statistics - baseline.statistics, np.random.default_rng(seed), 0
    observed = abs(system.formula(sums[0]) - system.formula(sums[1]))
    # NumPy draws 32 booleans at a time, so steps that are multiples of 32 give sacreBLEU's single draw.
    step = 32 * max(1, _DRAWS_AT_ONCE // (32 * len(gaps)))
    for start in range(0, trials, step):
        moved = generator.integers(2, size=(min(step, trials - start), len(gaps)), dtype=bool) @ gaps.astype(np.float64)
        smaller += (abs(system.formula(sums[0] - moved) - system.formula(sums[1] + moved)) < observed - 1e-9).sum()
    return float((trials - smaller + 1) / (trials + 1)) if trials else None
