"""Edits made from the two classes' mean activations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from fairseq_neuron_steer.core.ranking import Ranking
from fairseq_neuron_steer.core.steering import Steering
from fairseq_neuron_steer.translator import Translator


def fit(model: Translator, sources: Sequence[str], paraphrases: Sequence[str], site: str = "layer") -> Steering:
    x, y = (
        np.stack([rows[:, 0] for rows in model.activations(lines, site, "sentence")]).astype(np.float64)
        for lines in (sources, paraphrases)
    )
    mean_from, mean_to = (torch.from_numpy(side.mean(axis=0)).float() for side in (x, y))
    covariance = ((x - x.mean(axis=0)) * (y - y.mean(axis=0))).mean(axis=0)
    ranking = Ranking.from_scores(
        covariance / np.maximum(x.std(axis=0) * y.std(axis=0), 1e-30), site, model.info.fingerprint, "paracorr"
    )
    return Steering("mean-diff", {"vector": mean_to - mean_from, "mean_from": mean_from, "mean_to": mean_to}, ranking)
