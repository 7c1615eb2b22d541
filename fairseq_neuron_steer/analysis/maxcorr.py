"""MaxCorr (Bau et al., 2019): a neuron matters if another model has learnt one like it.

MaxCorr(u) = the highest |Pearson's r|, over words, between u and any neuron of any other model.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_neuron_steer.analysis.pearson import inverse_spread
from fairseq_neuron_steer.analysis.probes.spelling import spells
from fairseq_neuron_steer.analysis.words import WordSource
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.files.errors import UserError

_WORDS_A_CHUNK = 1024


@dataclass(frozen=True, eq=False)
class Matches:
    """For each neuron of one model, [layers, width]: its best match's signed r, model and neuron id."""

    correlation: np.ndarray
    model: np.ndarray
    neuron: np.ndarray
    ranking: Ranking


class CrossCorrelation:
    """Sums over words, whose size depends on the models alone."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.words = 0
        self._origins: list[np.ndarray] = []
        self._sums = [np.zeros(size) for size in sizes]
        self._squares = [np.zeros(size) for size in sizes]
        pairs = itertools.combinations(range(len(sizes)), 2)
        self._products = {(a, b): np.zeros((sizes[a], sizes[b]), np.float32) for a, b in pairs}

    def add(self, chunks: Sequence[np.ndarray]) -> None:
        """The same words in each model: [words, neurons]."""
        # Summing around a first guess at the mean keeps float32 accurate where the mean dwarfs the spread.
        self._origins = self._origins or [chunk.mean(axis=0, dtype=np.float64).astype(np.float32) for chunk in chunks]
        shifted = [chunk - origin for chunk, origin in zip(chunks, self._origins, strict=True)]
        self.words += len(chunks[0])
        for model, values in enumerate(shifted):
            self._sums[model] += values.sum(axis=0, dtype=np.float64)
            self._squares[model] += np.square(values).sum(axis=0, dtype=np.float64)
        for (a, b), product in self._products.items():
            product += shifted[a].T @ shifted[b]

    def between(self, a: int, b: int) -> np.ndarray:
        """Pearson's r, [neurons of a, neurons of b]."""
        if a > b:
            return self.between(b, a).T
        (mean_a, scale_a), (mean_b, scale_b) = self._moments(a), self._moments(b)
        result = self._products[a, b] / self.words
        result -= np.outer(mean_a, mean_b)
        result *= scale_a[:, None]
        result *= scale_b
        return result.clip(-1, 1, out=result)

    def _moments(self, model: int) -> tuple[np.ndarray, np.ndarray]:
        mean = self._sums[model] / self.words
        scale = inverse_spread(mean + self._origins[model], self._squares[model] / self.words - mean**2)
        return mean.astype(np.float32), scale.astype(np.float32)


def max_correlation(sources: Sequence[WordSource]) -> tuple[list[Matches], int]:
    """Each model's matches, and the number of words. Every source must hold the same text."""
    if len(sources) < 2:
        raise UserError("--kind max compares two models or more; add --other-model, or another --activations file")
    sums = CrossCorrelation([source.size for source in sources])
    for chunks in _chunks(_in_step(sources)):
        sums.add(chunks)
    if sums.words < 3:
        raise UserError(f"{sources[0].name} has {sums.words} words, too few to correlate; give more text")
    return [_matches(sums, sources, model) for model in range(len(sources))], sums.words


def _are_spelt_alike(one: Sequence[str] | None, other: Sequence[str] | None) -> bool:
    """NeuroX's files hold each tokeniser's own pieces."""
    if one is None or other is None or len(one) != len(other):
        return False
    return all(spells(a, b) or spells(b, a) for a, b in zip(one, other, strict=True))


def _in_step(sources: Sequence[WordSource]) -> Iterator[list[np.ndarray]]:
    for number, sentences in enumerate(itertools.zip_longest(*(source.sentences for source in sources)), start=1):
        words = [sentence and list(sentence[0]) for sentence in sentences]
        for source, own in zip(sources, words, strict=True):
            if own != words[0] and not _are_spelt_alike(own, words[0]):
                raise UserError(
                    f"{sources[0].name} and {source.name} differ at sentence {number}; record the same text with each"
                )
        yield [values for _, values in sentences]


def _chunks(sentences: Iterable[list[np.ndarray]]) -> Iterator[list[np.ndarray]]:
    pending, words = [], 0
    for sentence in itertools.chain(sentences, [None]):
        if sentence is not None:
            pending.append(sentence)
            words += len(sentence[0])
        if words >= (1 if sentence is None else _WORDS_A_CHUNK):
            yield [np.concatenate(arrays, dtype=np.float32) for arrays in zip(*pending, strict=True)]
            pending, words = [], 0


def _matches(sums: CrossCorrelation, sources: Sequence[WordSource], model: int) -> Matches:
    source, own = sources[model], np.arange(sources[model].size)
    others = [other for other in range(len(sources)) if other != model]
    neurons, values = np.zeros((len(others), len(own)), int), np.zeros((len(others), len(own)))
    for row, other in enumerate(others):
        correlations = sums.between(model, other)
        neurons[row] = np.abs(correlations).argmax(axis=1)
        values[row] = correlations[own, neurons[row]]
    best = np.abs(values).argmax(axis=0)
    value, other_model, neuron = (
        found.reshape(source.shape) for found in (values[best, own], np.array(others)[best], neurons[best, own])
    )
    ranking = Ranking.from_scores(np.abs(value), source.site, source.fingerprint, "maxcorr")
    return Matches(value, other_model, neuron, ranking)
