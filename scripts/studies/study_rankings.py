"""The edit that zeroes a ranking's neurons, and the ranking for feature selection."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from fairseq_neuron_steer import Edit, Ranking, Steering, Translator
from fairseq_neuron_steer.engine.gradients import Trainers, gradients_on
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.fitting.frozen_model import greedy_tokens
from fairseq_neuron_steer.text.batching import batches

_SENTENCES, _TOKENS = 16, 320


def zeroing(ranking: Ranking) -> Steering:
    """The same as --ablate-neurons, but a sweep can take its neurons in any order and average over seeds."""
    everywhere = torch.ones(ranking.shape, dtype=torch.bool)
    return Steering("clamp", {"values": torch.zeros(ranking.shape), "neurons": everywhere}, ranking)


def importance(model: Translator, lines: Sequence[str], sites: Sequence[str]) -> dict[str, Ranking]:
    """By the sum over tokens of |activation x gradient|, for the log probability of the model's own translation.

    That is the first-order estimate of what zeroing the unit on one token would change.
    """
    totals = {site: torch.zeros(model.info.shape(site), dtype=torch.float64) for site in sites}

    def listener(site: str) -> Edit:
        def change(layer: int, hidden: Tensor, editable: Tensor) -> Tensor:
            def add(gradient: Tensor) -> None:
                totals[site][layer] += (gradient * hidden.detach()).abs().sum(dim=(0, 1)).cpu()

            nothing = torch.zeros_like(hidden, requires_grad=True)
            nothing.register_hook(add)
            return nothing

        return Edit(site, change, site)

    sentences = list(model.sentences(lines))
    targets, forcing = greedy_tokens(model, sentences), Trainers(model.engine).forcing
    requests = list(model.steered(*map(listener, sites)).requests(sentences))
    for rows in progress(list(batches(list(map(len, targets)), _SENTENCES, _TOKENS)), "ranking", unit="batch"):
        with gradients_on():
            forcing.scores([requests[row] for row in rows], [targets[row] for row in rows]).sum().backward()
    method = "activation x gradient"
    return {site: Ranking.from_scores(totals[site], site, model.info.fingerprint, method) for site in sites}
