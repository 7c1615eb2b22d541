"""What the explorer and the playground show alike. templates/neurons.js is the browser's half."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE, ModelInfo, Shape
from fairseq_neuron_steer.edits.ranking import Ranking

RESPONDERS = 8
BY_SPREAD = "widest spread"


def bare(word: str) -> str:
    """Without the punctuation at its ends, unless that is all there is."""
    return word.strip("".join(mark for mark in word if unicodedata.category(mark).startswith("P"))) or word


def z_scores(values: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """A neuron that never varies responds to nothing. Its spread is then only the rounding of its mean."""
    return (values - mean) / np.where(spread > 1e-6 * abs(mean), spread, np.inf)


def strongest(z: np.ndarray) -> np.ndarray:
    """For each word of [words, neurons], the columns that are furthest from zero, furthest first."""
    count = min(RESPONDERS, z.shape[1])
    best = np.argpartition(-abs(z), count - 1, axis=1)[:, :count]
    return np.take_along_axis(best, np.argsort(-abs(np.take_along_axis(z, best, 1)), axis=1), 1)


def site_view(site: str, shape: Shape) -> dict[str, Any]:
    """What a page needs to turn a neuron's id into its name, and back."""
    return {"name": site, "prefix": "" if site == DEFAULT_SITE else f"{site}/", "shape": list(map(int, shape))}


def load_rankings(paths: Sequence[str], model: ModelInfo) -> dict[str, Ranking]:
    """Named by their files and methods. A page is passed on, so the names leave out its author's folders."""
    rankings: dict[str, Ranking] = {}
    for path in dict.fromkeys(paths):
        ranking = _load(path, model)
        name = stem = Path(path).stem if Path(path).stem != "ranking" else ranking.method or "ranking"
        number = 1
        while name in rankings:
            name = f"{stem} ({(number := number + 1)})"
        rankings[name] = ranking
    return rankings


def _load(path: str, model: ModelInfo) -> Ranking:
    if path.lower().endswith(".json"):
        return Ranking.load(path)
    # Only a steering file's ranking is worth the wait for torch.
    from fairseq_neuron_steer.edits.steering import load_ranking

    return load_ranking(path, model)
