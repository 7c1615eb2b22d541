"""P-values for many tests at once, by Holm's (1979) correction."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from fairseq_neuron_steer.language.scoring import bootstrap
from fairseq_neuron_steer.language.scoring.measures import Measure
from fairseq_neuron_steer.language.scoring.report import Difference
from fairseq_neuron_steer.language.scoring.scorer import RESAMPLES, SEED

Key = TypeVar("Key")

SIGNIFICANT = 0.05
# A randomisation's p is at least 1 / trials, and the correction multiplies it by up to the number of tests.
_TRIALS_A_TEST = 50


def p_value(first: Measure, second: Measure, tests: int = 1) -> float | None:
    """Uncorrected, but from enough trials to stay significant once it is corrected as one of `tests`."""
    return refined(bootstrap.p_value(first, second, RESAMPLES, SEED), first, second, tests)


def refined(rough: float | None, first: Measure, second: Measure, tests: int) -> float | None:
    """The same, from a scorer's p-value of these two."""
    trials = _TRIALS_A_TEST * tests
    if rough is not None and rough < SIGNIFICANT and trials > RESAMPLES:
        return bootstrap.p_value(first, second, trials, SEED)
    return rough


def holm(p_values: Mapping[Key, float | None], tests: int = 0) -> dict[Key, float]:
    """Those that are not None, corrected. Any of the `tests` that are not given count as p = 1."""
    given = {key: value for key, value in p_values.items() if value is not None}
    keys = sorted(given, key=given.__getitem__)
    scaled = [given[key] * (max(tests, len(keys)) - rank) for rank, key in enumerate(keys)]
    return dict(zip(keys, np.minimum(1, np.maximum.accumulate(scaled)).tolist(), strict=True))


def is_significant(change: Difference) -> bool:
    """The p-value varies only the lines, so the interval, which varies the seeds too, has to agree."""
    if change.p_value is None or change.interval is None:
        return False
    return change.p_value < SIGNIFICANT and change.interval[0] * change.interval[1] > 0
