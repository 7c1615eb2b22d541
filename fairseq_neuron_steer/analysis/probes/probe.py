"""A trained probe, and what its weights and the class means say about each neuron."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fairseq_neuron_steer.analysis.probes.features import Features
from fairseq_neuron_steer.analysis.probes.solver import SolverSettings, solve
from fairseq_neuron_steer.files.errors import notify_once

# A class is served by its first neurons once they reach this share of the average precision of all its neurons.
ENOUGH = 0.95


@dataclass(frozen=True, eq=False)
class Probe:
    """`weights` is [classes, words of an example, neurons], over standardised activations."""

    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def train(cls, features: Features, labels: np.ndarray, settings: SolverSettings | None = None) -> Probe:
        classes = int(labels.max()) + 1
        settings = settings or SolverSettings()
        found = solve(features, labels, classes, settings)
        if found.slope > settings.tolerance:
            notify_once(
                "a probe stopped short of its optimum, so its small weights rank by chance; raise --steps or --l2"
            )
        return cls(found.weights.reshape(classes, features.rows.shape[1], -1), found.bias)

    def logits(self, features: Features) -> np.ndarray:
        weights = self.weights.reshape(len(self.bias), -1)
        return np.concatenate([chunk @ weights.T for _, chunk in features.chunks()]) + self.bias

    def predict(self, features: Features) -> np.ndarray:
        return self.logits(features).argmax(axis=1)

    def accuracy(self, features: Features, labels: np.ndarray) -> float:
        return float((self.predict(features) == labels).mean())

    def masked(self, kept: np.ndarray) -> Probe:
        """The same probe with every other neuron held at its training mean, which standardising made 0."""
        return replace(self, weights=self.weights * kept.ravel())

    @property
    def class_importance(self) -> np.ndarray:
        """[classes, neurons]"""
        return np.linalg.norm(self.weights, axis=1)

    @property
    def importance(self) -> np.ndarray:
        """The length of each neuron's weights: how far a typical change in it moves the logits."""
        return np.linalg.norm(self.class_importance, axis=0)


def class_means(features: Features, labels: np.ndarray) -> np.ndarray:
    """[classes, words of an example, neurons]"""
    counts = np.bincount(labels)
    sums, one_hot = np.zeros((len(counts), features.shape[1])), np.eye(len(counts), dtype=np.float32)
    for examples, chunk in features.chunks():
        sums += one_hot[labels[examples]].T @ chunk
    return (sums / counts[:, None]).reshape(len(counts), features.rows.shape[1], -1)


def mean_separation(means: np.ndarray) -> np.ndarray:
    """The probe-free score (Antverg and Belinkov, 2022): a neuron's mean |difference| over all pairs of class means."""
    classes = len(means)
    # In sorted order, value i is the larger of a pair i times and the smaller classes - 1 - i times.
    signs = 2 * np.arange(classes) - (classes - 1)
    return np.tensordot(signs, np.sort(means, axis=0), axes=1).mean(axis=0) / (classes * (classes - 1) / 2)


def neurons_needed(probe: Probe, orders: np.ndarray, features: Features, labels: np.ndarray) -> list[int | None]:
    """For each class, how many of its neurons, best first, tell it from the rest nearly as well as all of them.

    Counts are tried in steps of about 1.4 times. A class with no example in `labels` gets None.
    """
    classes, _, neurons = probe.weights.shape
    counts = np.unique(np.geomspace(1, neurons, 2 * neurons.bit_length()).round().astype(int))
    places = np.argsort(orders, axis=1)
    scores = probe.logits(features) - probe.bias
    wanted = {c: ENOUGH * average_precision(scores[:, c], labels == c) for c in range(classes) if c in labels}
    needed: dict[int, int] = {}
    for count in counts:
        if not (open_classes := [c for c in wanted if c not in needed]):
            break
        kept = places[open_classes] < count
        used = np.flatnonzero(kept.any(axis=0))
        weights = probe.weights[open_classes] * kept[:, None]
        # While few neurons are in play, reading only those is quicker than a product over all.
        is_few = len(used) < neurons // 8
        partial = Probe(weights[:, :, used] if is_few else weights, np.zeros(len(weights), np.float32))
        for c, own in zip(open_classes, partial.logits(features.only(used) if is_few else features).T, strict=True):
            if average_precision(own, labels == c) >= wanted[c]:
                needed[c] = int(count)
    return [needed.get(c) for c in range(classes)]


def average_precision(scores: np.ndarray, is_member: np.ndarray) -> float:
    """The precision of "scores at least as high as this member", averaged over the members."""
    members = np.sort(scores[is_member])
    all_above = len(scores) - np.searchsorted(np.sort(scores), members)
    return float(np.mean((len(members) - np.searchsorted(members, members)) / all_above))
