"""Elastic-net multinomial logistic regression, for many more words than classes.

It minimises  mean(-log P(label | x)) + l1 * |W|_1 + l2 * |W|_2^2,  with the bias unpenalised, by proximal SVRG with
momentum (Xiao and Zhang, 2014). Each round takes the exact gradient, which shows how far off the optimum is, and then
steps on batches that correct it. These are drawn from the samples that the probe is unsure of, since only their errors
change: that allows steps about ten times as long as even draws do.

The products are NumPy's: they are as fast on AMD as on Intel processors, and files can be probed without torch.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fairseq_neuron_steer.files.errors import UserError

_BATCH = 256
_CHUNK = 128  # stays in the processor's cache between its two products
_MOMENTUM = 0.9
_FIRST_STEP, _SMALLEST_STEP = 3.5, 1e-4
# After a round that gains, the step grows: quickly until one has failed, and slowly from then on.
_QUICK_GROWTH, _SLOW_GROWTH = 1.5, 1.05
# The step of a zero weight, beside that of a weight of average size.
_STEP_FLOOR = 0.5
_BIAS_STEP = 10
_STEPS_BETWEEN_RESCALING = 10
_FEWEST_STEPS_A_ROUND, _MOST_STEPS_A_ROUND = 50, 250
# Every sample keeps this much of the mean chance to be drawn.
_CHANCE_FLOOR = 0.1
_ROUNDING = 1e-6  # of an objective summed from float32 logits
_LOWEST_LOGIT = -30  # any lower, and products meet subnormal numbers, which are slow


class Rows(Protocol):
    """Standardised inputs; a [samples, features] float32 array will do."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: np.ndarray | slice, /) -> np.ndarray: ...


@dataclass(frozen=True)
class SolverSettings:
    """Stops once no weight's slope is above `tolerance`, or else after about `steps` batches."""

    l1: float = 6e-4
    l2: float = 1e-4
    steps: int = 50_000
    tolerance: float = 1e-4
    seed: int = 0

    def __post_init__(self) -> None:
        if not (0 <= self.l1 < math.inf and 0 <= self.l2 < math.inf):
            raise UserError("--l1 and --l2 weigh penalties; give finite numbers from 0, such as 0.001")


@dataclass(frozen=True, eq=False)
class Solution:
    """`weights` [classes, features] and `bias`, with all that one pass over the samples shows of them.

    `errors` [samples, classes] are the probabilities less the truth. `slope` is the steepest way down that any one
    weight or bias has, which is 0 at the optimum and nowhere else.
    """

    weights: np.ndarray
    bias: np.ndarray
    errors: np.ndarray
    gradient: np.ndarray
    objective: float
    slope: float


def solve(inputs: Rows, labels: np.ndarray, classes: int, settings: SolverSettings) -> Solution:
    """For labels numbered from 0."""
    problem = _Problem(inputs, labels, classes, settings)
    prior = np.bincount(labels, minlength=classes).clip(min=0.5) / len(labels)
    best = problem.at(np.zeros((classes, inputs.shape[1]), np.float32), np.log(prior).astype(np.float32))
    count = min(max(_FEWEST_STEPS_A_ROUND, len(labels) // _BATCH), _MOST_STEPS_A_ROUND, max(settings.steps, 1))
    step, growth = _FIRST_STEP, _QUICK_GROWTH
    for _ in range(math.ceil(settings.steps / count)):
        if best.slope <= settings.tolerance or step < _SMALLEST_STEP:
            break
        with np.errstate(over="ignore", invalid="ignore"):
            found = problem.at(*problem.descended(best, step, count))
        if found.objective <= best.objective * (1 + _ROUNDING):
            best, step = found, step * growth
        else:
            step, growth = step / 2, _SLOW_GROWTH
    return best


class _Problem:
    def __init__(self, inputs: Rows, labels: np.ndarray, classes: int, settings: SolverSettings) -> None:
        self._inputs, self._settings, self._random = inputs, settings, np.random.default_rng(settings.seed)
        self._truth = labels[:, None] == np.arange(classes)
        self._chunks = [slice(start, start + _CHUNK) for start in range(0, len(labels), _CHUNK)]
        chunks = map(inputs.__getitem__, self._chunks)
        self._squared_lengths = np.concatenate([np.einsum("ij,ij->i", x, x) for x in chunks]) + _BIAS_STEP

    def at(self, weights: np.ndarray, bias: np.ndarray) -> Solution:
        errors, gradient, loss = np.empty(self._truth.shape, np.float32), np.zeros_like(weights), 0.0
        for rows in self._chunks:
            chunk, truth = self._inputs[rows], self._truth[rows]
            logits = chunk @ weights.T + bias
            probabilities, normalisers = _softmax(logits)
            loss += float((normalisers - logits[truth]).sum(dtype=np.float64))
            errors[rows] = probabilities - truth
            gradient += errors[rows].T @ chunk
        gradient /= len(errors)
        l1, l2 = self._settings.l1, self._settings.l2
        penalty = l1 * np.abs(weights).sum(dtype=np.float64) + l2 * np.square(weights).sum(dtype=np.float64)
        smooth = gradient + 2 * l2 * weights
        slopes = np.where(weights == 0, np.abs(smooth) - l1, np.abs(smooth + l1 * np.sign(weights)))
        slope = max(slopes.max(initial=0), np.abs(errors.mean(axis=0, dtype=np.float64)).max())
        return Solution(weights, bias, errors, gradient, loss / len(errors) + float(penalty), float(slope))

    def descended(self, start: Solution, step: float, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The weights and the bias after `count` batches."""
        weights, bias = start.weights.copy(), start.bias.copy()
        before = start.errors + self._truth
        curvatures = before * (1 - before)
        # Over standardised inputs, a class's curvature summed over its weights is features x p(1 - p).
        of_class = curvatures.mean(axis=0)
        of_class = step / ((weights.shape[1] + _BIAS_STEP) * (of_class + of_class.mean() + 1e-4))
        chances = (curvatures @ of_class).astype(np.float64) * self._squared_lengths + 1e-30
        chances = (chances / chances.mean() + _CHANCE_FLOOR) / (1 + _CHANCE_FLOOR)
        shares = ((1 - _MOMENTUM) / (_BATCH * chances)).astype(np.float32)[:, None]
        # From rest, the penalty would act for some steps with nothing against it.
        velocity, bias_velocity = start.gradient.copy(), start.errors.mean(axis=0)
        if not weights.any():
            # The first errors soon say nothing of later ones, so plain batches are the better guide.
            before, velocity, bias_velocity = self._truth, 0 * velocity, 0 * bias_velocity
        pull, bias_pull = (1 - _MOMENTUM) * velocity, (1 - _MOMENTUM) * bias_velocity
        for number, rows in enumerate(self._random.choice(len(chances), (count, _BATCH), p=chances / chances.sum())):
            if number % _STEPS_BETWEEN_RESCALING == 0:
                steps = of_class[:, None] * _by_size(weights)
                threshold, decay = steps * self._settings.l1, steps * (2 * self._settings.l2)
                decay /= 1 + decay
            batch = self._inputs[rows]
            change = (_softmax(batch @ weights.T + bias)[0] - before[rows]) * shares[rows]
            velocity *= _MOMENTUM
            velocity += change.T @ batch
            velocity += pull
            bias_velocity = _MOMENTUM * bias_velocity + change.sum(axis=0) + bias_pull
            bias -= _BIAS_STEP * of_class * bias_velocity
            weights -= steps * velocity
            weights -= np.minimum(np.maximum(weights, -threshold), threshold)
            weights -= decay * weights
        return weights, bias


def _by_size(weights: np.ndarray) -> np.ndarray:
    """A larger weight takes longer steps, so weight moves sooner between near-copies of a neuron."""
    sizes = np.abs(weights) + 1e-12
    return (sizes / sizes.mean(axis=1, keepdims=True) + _STEP_FLOOR) / (1 + _STEP_FLOOR)


def _softmax(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities, and each row's log normaliser."""
    highest = logits.max(axis=1, keepdims=True)
    scaled = np.exp(np.maximum(logits - highest, _LOWEST_LOGIT))
    totals = scaled.sum(axis=1, keepdims=True)
    return scaled / totals, (highest + np.log(totals))[:, 0]
