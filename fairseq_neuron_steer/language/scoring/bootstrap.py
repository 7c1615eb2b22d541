"""The paired bootstrap (Koehn, 2004): every system is scored on the same resampled lines."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fairseq_neuron_steer.language.scoring.measures import Measure
from fairseq_neuron_steer.language.scoring.report import Interval

_DRAWS_AT_ONCE = 1 << 20


def resample(measures: Sequence[Measure], resamples: int, seed: int) -> list[np.ndarray]:
    """Each measure's `[resamples]` scores. The draws depend only on the seed and the number of lines."""
    if not measures or not resamples:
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


def p_value(differences: np.ndarray, observed: float) -> float | None:
    """How often the resampled differences, moved to a mean of zero, are as far from zero as the observed one."""
    differences = differences[~np.isnan(differences)]
    if not len(differences):
        return None
    as_extreme = np.abs(differences - differences.mean()) >= abs(observed) - 1e-9
    return float((as_extreme.sum() + 1) / (len(differences) + 1))
