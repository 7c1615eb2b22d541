"""Elastic-net multinomial logistic regression, for many more words than classes.

It minimises  mean(-log P(label | x)) + l1 * |W|_1 + l2 * |W|_2^2,  with the bias unpenalised, by proximal SAGA
with momentum. Each weight's step grows with its size. That leaves the optimum where it is, but weight moves between
near-copies of a neuron (a residual stream is full of them) several times sooner than with one step for all.

The products are NumPy's: they are as fast on AMD as on Intel processors, and files can be probed without torch.
"""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fairseq_neuron_steer.files.errors import UserError

_BATCH = 256
_MOMENTUM = 0.9
_FIRST_STEP = 3.5
_SMALLEST_STEP = 1e-3
# The step of a zero weight, beside that of a weight of average size.
_STEP_FLOOR = 0.2
_BIAS_STEP = 10
_STEPS_BETWEEN_RESCALING = 10
# Progress is judged after each round: one pass over the samples, or several if they are few.
_FEWEST_STEPS_A_ROUND = 25
_FEWEST_ROUNDS = 3
_DIVERGED = 1.05
_LOWEST_LOGIT = -30  # any lower, and products meet subnormal numbers, which are slow


class Rows(Protocol):
    """Standardised inputs; a [samples, features] float32 array will do."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class SolverSettings:
    """Stops after about `steps` batches (three passes at least), or once a round gains less than `tolerance`."""

    l1: float = 6e-4
    l2: float = 1e-4
    steps: int = 900
    tolerance: float = 1e-5
    seed: int = 0

    def __post_init__(self) -> None:
        if not (0 <= self.l1 < math.inf and 0 <= self.l2 < math.inf):
            raise UserError("--l1 and --l2 weigh penalties; give finite numbers from 0, such as 0.001")


def solve(inputs: Rows, labels: np.ndarray, classes: int, settings: SolverSettings) -> tuple[np.ndarray, np.ndarray]:
    """The weights, [classes, features], and the bias, for labels numbered from 0."""
    random, batches = np.random.default_rng(settings.seed), math.ceil(len(labels) / _BATCH)
    passes = math.ceil(_FEWEST_STEPS_A_ROUND / batches)
    rounds = max(_FEWEST_ROUNDS, math.ceil(settings.steps / (passes * batches)))
    state, step = _State(inputs.shape[1], labels, classes), _FIRST_STEP
    # The state before the last good round: the end of that round may already hold the seeds of trouble.
    safe = copy.deepcopy(state)
    while state.rounds < rounds and step > _SMALLEST_STEP:
        before = copy.deepcopy(state)
        for _ in range(passes):
            state.run_pass(inputs, np.array_split(random.permutation(len(labels)), batches), step, settings)
        state.rounds += 1
        if not state.objective <= _DIVERGED * before.objective:
            state, step = copy.deepcopy(safe), step / 2
        elif abs(before.objective - state.objective) < settings.tolerance * state.objective:
            break
        else:
            safe = before
    return state.weights, state.bias


class _State:
    def __init__(self, features: int, labels: np.ndarray, classes: int) -> None:
        prior = (np.bincount(labels, minlength=classes).clip(min=0.5) / len(labels)).astype(np.float32)
        self.labels, self.rounds, self.has_memory = labels, 0, False
        self.objective = float(-prior @ np.log(prior))
        self.weights, self.velocity, self.gradient = np.zeros((3, classes, features), np.float32)
        self.bias = np.log(prior)
        self.bias_velocity, self.bias_gradient = np.zeros((2, classes), np.float32)
        # SAGA's memory: each sample's error when last seen. `gradient` is the mean gradient that they give.
        self.errors = np.zeros((len(labels), classes), np.float32)
        self.curvature = prior * (1 - prior)

    def run_pass(self, inputs: Rows, batches: list[np.ndarray], step: float, settings: SolverSettings) -> None:
        """Visit each sample once, and estimate the objective from each sample's loss as it was met."""
        loss = 0.0
        for number, rows in enumerate(batches):
            batch, truth = inputs[rows], (np.arange(len(rows)), self.labels[rows])
            logits = batch @ self.weights.T + self.bias
            logits -= logits.max(axis=1, keepdims=True)
            errors = np.exp(np.maximum(logits, _LOWEST_LOGIT))
            totals = errors.sum(axis=1, keepdims=True)
            loss += float(np.log(totals).sum() - logits[truth].sum())
            errors /= totals
            self.curvature += 0.05 * ((errors * (1 - errors)).mean(axis=0) - self.curvature)
            errors[truth] -= 1
            change = errors - self.errors[rows]
            self.errors[rows] = errors

            if number % _STEPS_BETWEEN_RESCALING == 0:
                steps, bias_steps = self._step_sizes(step)
                threshold, decay = steps * settings.l1, 1 / (1 + steps * (2 * settings.l2))
            self._descend(self.weights, self.velocity, self.gradient, change.T @ batch, len(rows), steps)
            self._descend(self.bias, self.bias_velocity, self.bias_gradient, change.sum(0), len(rows), bias_steps)
            self.weights -= np.minimum(np.maximum(self.weights, -threshold), threshold)
            self.weights *= decay
        penalty = settings.l1 * np.abs(self.weights).sum() + settings.l2 * np.square(self.weights).sum()
        self.objective, self.has_memory = loss / len(self.labels) + float(penalty), True

    def _descend(
        self,
        values: np.ndarray,
        velocity: np.ndarray,
        gradient: np.ndarray,
        change: np.ndarray,
        samples: int,
        steps: np.ndarray,
    ) -> None:
        velocity *= _MOMENTUM
        velocity += change * ((1 - _MOMENTUM) / samples)
        if self.has_memory:
            velocity += gradient * (1 - _MOMENTUM)
        gradient += change * (1 / len(self.labels))
        values -= steps * velocity

    def _step_sizes(self, step: float) -> tuple[np.ndarray, np.ndarray]:
        """Over standardised inputs, a class's curvature summed over its weights is features x p(1 - p)."""
        of_class = step / ((self.weights.shape[1] + _BIAS_STEP) * (self.curvature + self.curvature.mean() + 1e-4))
        sizes = np.abs(self.weights) + 1e-12
        shares = (sizes / sizes.mean(axis=1, keepdims=True) + _STEP_FLOOR) / (1 + _STEP_FLOOR)
        return shares * of_class[:, None], of_class * _BIAS_STEP
