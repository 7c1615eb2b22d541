"""Correlation between neurons. A neuron that never varies correlates 0 with everything."""

from __future__ import annotations

import numpy as np

# A spread this small beside the mean is rounding error in float32 activations, not variation.
_ROUNDING = 1e-6
# Any two points lie on a line.
FEWEST_SAMPLES = 3


def neuron_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's r of each neuron with itself: two [samples, ...] arrays give [...]."""
    return (unit_columns(first) * unit_columns(second)).sum(axis=0).clip(-1, 1)


def correlation_map(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's r of every neuron with every other: [samples, m] and [samples, n] give [m, n]."""
    product = unit_columns(first).astype(np.float32).T @ unit_columns(second).astype(np.float32)
    return product.clip(-1, 1, out=product)


def held_out_match(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each row's r with its best column, chosen on one half of the samples and measured on the other, both ways.

    The highest of many correlations is high by chance. This is 0 on average where nothing is related.
    """
    rows, total = np.arange(len(one)), np.zeros(len(one), np.float32)
    for choosing, measuring in ((one, other), (other, one)):
        best = np.abs(choosing).argmax(axis=1)
        total += np.sign(choosing[rows, best]) * measuring[rows, best]
    return total / 2


def unit_columns(values: np.ndarray) -> np.ndarray:
    """Each neuron centred and scaled to length 1, so that dot products are correlations."""
    mean = values.mean(axis=0, dtype=np.float64)
    centred = values - mean
    return centred * (inverse_spread(mean, np.square(centred).mean(axis=0)) / np.sqrt(len(values)))


def inverse_spread(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """One over the standard deviation, and 0 for a constant neuron."""
    spread = np.sqrt(variance.clip(min=0))
    return np.divide(1, spread, out=np.zeros_like(spread), where=spread > _ROUNDING * np.abs(mean))
