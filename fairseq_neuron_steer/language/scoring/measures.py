"""Corpus scores as functions of summed per-line statistics, which makes resampling a matrix product."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language.detectors import Attribute, Label

# A reference's n-grams take about 50 kB, so only a test set's worth of them is kept between systems.
_CACHED_REFERENCES = 2048


@dataclass(frozen=True)
class Measure:
    """One system's score. `formula` maps sums of the `[lines, k]` statistics, `[samples, k]`, to `[samples]`."""

    value: float | None
    statistics: np.ndarray
    formula: Callable[[np.ndarray], np.ndarray]


def rate_measures(attribute: Attribute, labels: Sequence[Label]) -> dict[str, Measure]:
    """The share of yes, or of each value, among the lines that are not blank."""
    counted: dict[str, Label] = {f"{attribute.name}={value}": value for value in attribute.values}
    measures = {}
    for name, value in (counted or {attribute.name: True}).items():
        statistics = np.array([(label == value, label is not None) for label in labels], dtype=np.int32)
        hits, total = statistics.sum(axis=0)
        measures[name] = Measure(float(hits / total) if total else None, statistics, _rate)
    return measures


class ReferenceMetric:
    """sacreBLEU's "bleu" or "chrf" against fixed references. Each distinct translation of a line is matched once.

    sacreBLEU has no public way to get a line's statistics; these are the methods that its own tests of
    significance call.
    """

    def __init__(self, name: str, references: Sequence[Sequence[str]], lang: str | None = None) -> None:
        from sacrebleu.metrics import BLEU, CHRF

        try:
            self._metric: Any = BLEU(trg_lang=lang or "") if name == "bleu" else CHRF()
        except RuntimeError as error:  # Japanese and Korean need a tokeniser of their own.
            raise UserError(f"BLEU for '{lang}': {' '.join(str(error).split())}") from None
        self._metric.num_refs = len(references)
        self._formula = _bleu if name == "bleu" else _chrf
        self._references = references
        self._ngrams = lru_cache(_CACHED_REFERENCES)(self._reference_ngrams)
        self._seen: dict[tuple[int, str], list[int]] = {}
        self.signature = str(self._metric.get_signature())

    def __call__(self, lines: Sequence[str]) -> Measure:
        statistics = np.array([self.line_statistics(*item) for item in enumerate(lines)], dtype=np.int32)
        value = self._metric._compute_score_from_stats(statistics.sum(axis=0).tolist()).score
        return Measure(float(value), statistics, self._formula)

    def line_statistics(self, index: int, line: str) -> list[int]:
        if (index, line) not in self._seen:
            segment = self._metric._preprocess_segment(line)
            self._seen[index, line] = self._metric._compute_segment_statistics(segment, self._ngrams(index))
        return self._seen[index, line]

    def _reference_ngrams(self, index: int) -> dict[str, Any]:
        segments = [self._metric._preprocess_segment(reference[index]) for reference in self._references]
        return self._metric._extract_reference_info(segments)


def _divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


def _rate(sums: np.ndarray) -> np.ndarray:
    return np.where(sums[:, 1] > 0, _divide(sums[:, 0], sums[:, 1]), np.nan)


def _bleu(sums: np.ndarray) -> np.ndarray:
    """Columns: output length, reference length, four counts of matches, four counts of n-grams."""
    length, reference_length, matches, totals = sums[:, 0], sums[:, 1], sums[:, 2:6], sums[:, 6:10]
    # sacreBLEU's "exp" smoothing: the k-th order without a match counts as 2^-k matches.
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=1))
    precision = _divide(smoothed, totals).prod(axis=1) ** 0.25
    brevity = np.exp(np.minimum(0, 1 - _divide(reference_length, length)))
    return 100 * brevity * precision * matches.any(axis=1)


def _chrf(sums: np.ndarray) -> np.ndarray:
    """Columns, for each order: output n-grams, reference n-grams, matches. Recall weighs twice as much."""
    output, reference, matches = sums[:, 0::3], sums[:, 1::3], sums[:, 2::3]
    orders = ((output > 0) & (reference > 0)).sum(axis=1)
    precision = _divide(_divide(matches, output).sum(axis=1), orders)
    recall = _divide(_divide(matches, reference).sum(axis=1), orders)
    return 100 * _divide(5 * precision * recall, 4 * precision + recall)
