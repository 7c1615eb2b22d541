"""Correlation between neurons. A neuron that never varies correlates 0 with everything."""

from __future__ import annotations

import numpy as np

# A spread this small beside the mean is rounding error in float32 activations, not variation.
_ROUNDING = 1e-6


def neuron_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's r of each neuron with itself: two [samples, ...] arrays give [...]."""
    return (unit_columns(first) * unit_columns(second)).sum(axis=0).clip(-1, 1)


def correlation_map(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's r of every neuron with every other: [samples, m] and [samples, n] give [m, n]."""
    product = unit_columns(first).astype(np.float32).T @ unit_columns(second).astype(np.float32)
    return product.clip(-1, 1, out=product)


def unit_columns(values: np.ndarray) -> np.ndarray:
    """Each neuron centred and scaled to length 1, so that dot products are correlations."""
    mean = values.mean(axis=0, dtype=np.float64)
    centred = values - mean
    return centred * (inverse_spread(mean, np.square(centred).mean(axis=0)) / np.sqrt(len(values)))


def inverse_spread(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """One over the standard deviation, and 0 for a constant neuron."""
    spread = np.sqrt(variance.clip(min=0))
    return np.divide(1, spread, out=np.zeros_like(spread), where=spread > _ROUNDING * np.abs(mean))
