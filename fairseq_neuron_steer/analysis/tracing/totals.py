"""Attribution summed over many pairs, a few at a time."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import torch

from fairseq_neuron_steer.analysis.tracing.attribution import Attribution, attribute
from fairseq_neuron_steer.analysis.tracing.contrasts import Contrast
from fairseq_neuron_steer.analysis.tracing.patches import Patcher
from fairseq_neuron_steer.edits.patching import Patch
from fairseq_neuron_steer.engine.gradients import Trainers, gradients_on
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.text.batching import batches, windows

_PAIRS, _TOKENS = 16, 320
_BATCHES_A_CORE = 2


class Totals:
    """Mean gains in the margin, in nats. Each pair's are first scaled to the mean length, so that none dominates."""

    def __init__(
        self, patcher: Patcher, trainers: Trainers, site: str, contrasts: Sequence[Contrast], points: int
    ) -> None:
        self._patcher, self._site = patcher, site
        self._neurons, self._differences = torch.zeros(2, *patcher.info.shape(site), dtype=torch.float64)
        self._words: dict[str, float] = {}
        self._scale = 0.0
        self._count = len(contrasts)
        parts = [[contrasts[row] for row in rows] for rows in batches([c.size for c in contrasts], _PAIRS, _TOKENS)]

        def work(part: tuple[Sequence[Contrast], Sequence[Patch]]) -> list[Attribution]:
            return attribute(patcher, site, *part, points, patcher.margins)

        most = _BATCHES_A_CORE * trainers.count
        with gradients_on(), progress(None, f"attributing {site}", len(contrasts), "pair") as bar:
            for window in windows(parts, most, most):
                ready = [(part, patcher.patches(site, part)) for part in window]
                for (part, patches), found in zip(ready, trainers.map(work, ready), strict=True):
                    self._add(part, patches, found)
                    bar.update(len(part))

    def _add(self, contrasts: Sequence[Contrast], patches: Sequence[Patch], found: Sequence[Attribution]) -> None:
        states = self._patcher.states(self._site, [c.request for c in contrasts], [c.target for c in contrasts])
        for contrast, patch, own, before in zip(contrasts, patches, found, states, strict=True):
            assert patch.values is not None and patch.reach is not None
            after = torch.stack(list(patch.values.values()), dim=1)
            self._differences += ((after - before) * patch.reach[:, None]).mean(dim=0)
            weight = 1 / max(own.neurons.norm().item(), 1e-9)
            self._scale += 1 / (weight * self._count**2)
            self._neurons += weight * own.neurons
            words = self._patcher.words_at(self._site, contrast)[0].words
            for word, share in zip(map(_bare, words), own.words.tolist(), strict=True):
                self._words[word] = self._words.get(word, 0.0) + weight * share

    @property
    def neurons(self) -> np.ndarray:
        """[layers, width]"""
        return self._neurons.numpy() * self._scale

    @property
    def words(self) -> dict[str, float]:
        """Largest first."""
        return {word: self._words[word] * self._scale for word in sorted(self._words, key=lambda w: -self._words[w])}

    @property
    def mean_differences(self) -> np.ndarray:
        """How far apart each neuron's means on the two sides are, times the number of pairs."""
        return self._differences.abs().numpy()


def _bare(word: str) -> str:
    return re.sub(r"^[^\w<]+|\W+$", "", word).casefold() or word
