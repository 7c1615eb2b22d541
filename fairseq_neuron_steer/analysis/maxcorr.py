"""MaxCorr (Bau et al., 2019): a neuron matters if another model has learnt one like it.

MaxCorr(u) = the highest |Pearson's r|, over words, between u and any neuron of any other model.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_neuron_steer.analysis.pearson import FEWEST_SAMPLES, held_out_match, inverse_spread
from fairseq_neuron_steer.analysis.probes.spelling import spells
from fairseq_neuron_steer.analysis.words import WordSource
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.files.errors import UserError

_WORDS_A_CHUNK = 1024
_NEURONS_A_BLOCK = 256
_ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Matches:
    """For each neuron of one model, [layers, width]: its best match's signed r, model and neuron id.

    `held_out` is `held_out_match`, where the text is long enough to halve.
    """

    correlation: np.ndarray
    model: np.ndarray
    neuron: np.ndarray
    ranking: Ranking
    held_out: np.ndarray | None


class CrossCorrelation:
    """Sums over the words of each half of a text, whose size depends on the models alone."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.words = np.zeros(2, int)
        self._origins: list[np.ndarray] = []
        self._sums = [np.zeros((2, size)) for size in sizes]
        self._squares = [np.zeros((2, size)) for size in sizes]
        pairs = itertools.combinations(range(len(sizes)), 2)
        self._products = {(a, b): np.zeros((2, sizes[a], sizes[b]), np.float32) for a, b in pairs}

    def add(self, chunks: Sequence[np.ndarray], half: int = 0) -> None:
        """The same words in each model: [words, neurons]."""
        # Summing around a first guess at the mean keeps float32 accurate where the mean dwarfs the spread.
        self._origins = self._origins or [chunk.mean(axis=0, dtype=np.float64).astype(np.float32) for chunk in chunks]
        shifted = [chunk - origin for chunk, origin in zip(chunks, self._origins, strict=True)]
        self.words[half] += len(chunks[0])
        for model, values in enumerate(shifted):
            self._sums[model][half] += values.sum(axis=0, dtype=np.float64)
            self._squares[model][half] += np.square(values).sum(axis=0, dtype=np.float64)
        for (a, b), product in self._products.items():
            product[half] += shifted[a].T @ shifted[b]

    def between(self, a: int, b: int, halves: slice = _ALL, rows: slice = _ALL) -> np.ndarray:
        """Pearson's r, [`rows` of a's neurons, neurons of b]."""
        products = self._products[a, b] if a < b else self._products[b, a].transpose(0, 2, 1)
        (mean_a, scale_a), (mean_b, scale_b) = self._moments(a, halves), self._moments(b, halves)
        result = products[halves, rows].sum(axis=0) / int(self.words[halves].sum())
        result -= np.outer(mean_a[rows], mean_b)
        result *= scale_a[rows, None]
        result *= scale_b
        return result.clip(-1, 1, out=result)

    def _moments(self, model: int, halves: slice) -> tuple[np.ndarray, np.ndarray]:
        mean, square = (
            own[model][halves].sum(axis=0) / self.words[halves].sum() for own in (self._sums, self._squares)
        )
        scale = inverse_spread(mean + self._origins[model], square - mean**2)
        return mean.astype(np.float32), scale.astype(np.float32)


def max_correlation(sources: Sequence[WordSource]) -> tuple[list[Matches], int]:
    """Each model's matches, and the number of words. Every source must hold the same text."""
    if len(sources) < 2:
        raise UserError("--kind max compares two models or more; add --other-model, or another --activations file")
    sums = CrossCorrelation([source.size for source in sources])
    for chunks, half in _chunks(_in_step(sources)):
        sums.add(chunks, half)
    if (words := int(sums.words.sum())) < FEWEST_SAMPLES:
        raise UserError(f"{sources[0].name} has {words} words, too few to correlate; give more text")
    return [_matches(sums, sources, model) for model in range(len(sources))], words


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


def _chunks(sentences: Iterable[list[np.ndarray]]) -> Iterator[tuple[list[np.ndarray], int]]:
    """Each with its half of the text. The halves take the sentences in turn."""
    pending: tuple[list[list[np.ndarray]], ...] = ([], [])
    words = [0, 0]
    for number, sentence in enumerate(itertools.chain(sentences, [None, None])):
        half = number % 2
        if sentence is not None:
            pending[half].append(sentence)
            words[half] += len(sentence[0])
        if words[half] >= (1 if sentence is None else _WORDS_A_CHUNK):
            yield [np.concatenate(arrays, dtype=np.float32) for arrays in zip(*pending[half], strict=True)], half
            pending[half].clear()
            words[half] = 0


def _matches(sums: CrossCorrelation, sources: Sequence[WordSource], model: int) -> Matches:
    source, others = sources[model], [other for other in range(len(sources)) if other != model]

    def against_all(rows: slice, halves: slice = _ALL) -> np.ndarray:
        return np.concatenate([sums.between(model, other, halves, rows) for other in others], axis=1)

    columns, values, held_out = [], [], []
    for rows in (slice(start, start + _NEURONS_A_BLOCK) for start in range(0, source.size, _NEURONS_A_BLOCK)):
        correlations = against_all(rows)
        columns.append(np.abs(correlations).argmax(axis=1))
        values.append(correlations[np.arange(len(correlations)), columns[-1]].astype(np.float64))
        if sums.words.min() >= FEWEST_SAMPLES:
            held_out.append(held_out_match(against_all(rows, slice(0, 1)), against_all(rows, slice(1, 2))))
    column, value = (np.concatenate(blocks).reshape(source.shape) for blocks in (columns, values))
    sizes = [sources[other].size for other in others]
    return Matches(
        value,
        np.repeat(others, sizes)[column],
        np.concatenate([np.arange(size) for size in sizes])[column],
        Ranking.from_scores(np.abs(value), source.site, source.fingerprint, "maxcorr"),
        np.concatenate(held_out).reshape(source.shape) if held_out else None,
    )
