"""What each neuron responds to: its range, histogram, top words and values, small enough to put in a page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairseq_neuron_steer.analysis.words import by_word
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.records.activations import Activations

LEVELS = 256
_BINS = 32
_WORDS_LISTED = 10
_SENTENCES_AT_EACH_END = 5
_COMMONEST_WORDS = 4000
# A word seen once says more about its sentence than about the word. In a small text, such words are all there is.
_ENOUGH_REPEATED_WORDS = 100


@dataclass(frozen=True, eq=False)
class Profile:
    """One neuron. `levels` holds the words of `sentences`, from 0 at `low` to 255 at `high`."""

    low: float
    high: float
    mean: float
    spread: float
    histogram: list[int]
    highest_words: list[tuple[int, float]]  # (number in the vocabulary, mean activation)
    lowest_words: list[tuple[int, float]]
    sentences: list[int] | None  # None is all of them
    levels: np.ndarray


class Profiles:
    """Reads the file twice, and keeps one byte for each word and neuron."""

    def __init__(self, run: Activations, limit: int | None = None) -> None:
        self.run = run
        lines = (index for index in range(len(run)) if run.words(index))
        self.lines = [index for index, _ in zip(lines, range(limit or len(run)), strict=False)]
        if not self.lines:
            raise UserError(f"{run.path} holds no words; record some text")
        self.is_whole = not any(run.words(index) for index in range(self.lines[-1] + 1, len(run)))
        texts = map(run.words, self.lines)
        self.sentences = [[" ".join(words)] if run.unit == "sentence" else words for words in texts]
        self._starts = np.cumsum([0, *map(len, self.sentences)])
        self.words = int(self._starts[-1])
        counts = Counter(word for sentence in self.sentences for word in sentence).most_common(_COMMONEST_WORDS)
        repeated = [entry for entry in counts if entry[1] > 1]
        self.vocabulary = repeated if len(repeated) >= _ENOUGH_REPEATED_WORDS else counts
        self._measure()
        self._quantise()

    def profile(self, neuron: int, whole: bool) -> Profile:
        """With every sentence, or only those in which the neuron is highest and lowest."""
        levels, means, sentences = self._levels[neuron], self._word_means[:, neuron], None
        histogram = np.bincount(levels // (LEVELS // _BINS), minlength=_BINS).tolist()
        if not whole:
            peaks, troughs = (pick.reduceat(levels, self._starts[:-1]) for pick in (np.maximum, np.minimum))
            ends = [np.argsort(end, kind="stable")[:_SENTENCES_AT_EACH_END] for end in (~peaks, troughs)]
            sentences = np.union1d(*ends).tolist()
            levels = np.concatenate([levels[self._starts[at] : self._starts[at + 1]] for at in sentences])
        order = np.argsort(means)
        highest, lowest = ([(int(w), float(means[w])) for w in end[:_WORDS_LISTED]] for end in (order[::-1], order))
        low, high, mean, spread = (float(each[neuron]) for each in (self._low, self._high, self._mean, self.spread))
        return Profile(low, high, mean, spread, histogram, highest, lowest, sentences, levels)

    def widest(self) -> np.ndarray:
        """Neuron ids by their spread beside that of their layer, since some models' activations grow with depth."""
        spread = self.spread.reshape(self.run.shape)
        return np.argsort(-(spread / (spread.mean(axis=1, keepdims=True) + 1e-30)).ravel(), kind="stable")

    def _values(self, task: str) -> Iterator[np.ndarray]:
        for line, words in zip(progress(self.lines, task), self.sentences, strict=True):
            values = by_word(self.run[line]).astype(np.float32, copy=False)
            if len(values) != len(words):
                raise UserError(f"{self.run.path}: sentence {line} lacks one vector for each word; record it again")
            yield values

    def _measure(self) -> None:
        size = self.run.shape[0] * self.run.shape[1]
        number_of = {word: number for number, (word, _) in enumerate(self.vocabulary)}
        self._low, self._high = np.full(size, np.inf, np.float32), np.full(size, -np.inf, np.float32)
        self._word_means, total = np.zeros((len(number_of), size), np.float32), np.zeros(size)
        for values, words in zip(self._values("measuring"), self.sentences, strict=True):
            self._low, self._high = np.minimum(self._low, values.min(0)), np.maximum(self._high, values.max(0))
            total += values.sum(axis=0, dtype=np.float64)
            for word, row in zip(words, values, strict=True):
                if word in number_of:
                    self._word_means[number_of[word]] += row
        self._word_means /= np.array([count for _, count in self.vocabulary], np.float32)[:, None]
        self._mean = (total / self.words).astype(np.float32)

    def _quantise(self) -> None:
        span = self._high - self._low
        scale = np.divide(LEVELS - 1, span, out=np.zeros_like(span), where=span > 1e-30)
        self._levels, squares = np.empty((len(span), self.words), np.uint8), np.zeros(len(span))
        for values, start in zip(self._values("packing"), self._starts, strict=False):
            self._levels[:, start : start + len(values)] = ((values - self._low) * scale + 0.5).astype(np.uint8).T
            squares += np.square(values - self._mean).sum(axis=0)
        self.spread = np.sqrt(squares / self.words)
