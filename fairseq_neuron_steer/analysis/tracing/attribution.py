"""Integrated gradients (Sundararajan et al., 2017) along a patch of every neuron of a site at once.

A gate says how far a neuron goes from its own value to its donor's. As all gates open together, the mean gradient
of each is its share of the change in the objective, and the shares add up to the whole change.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fairseq_neuron_steer.analysis.tracing.contrasts import Contrast
from fairseq_neuron_steer.analysis.tracing.patches import Objective, Patcher, patched
from fairseq_neuron_steer.edits.patching import Patch, word_tokens
from fairseq_neuron_steer.engine.gradients import gradients_on
from fairseq_neuron_steer.files.errors import UserError


@dataclass(frozen=True, eq=False)
class Attribution:
    """One contrast's: by `neurons` [layers, width], and by `words`. EOS and a task prefix have the rest."""

    neurons: Tensor
    words: Tensor


def attribute(
    patcher: Patcher,
    site: str,
    contrasts: Sequence[Contrast],
    patches: Sequence[Patch],
    points: int,
    objective: Objective,
) -> list[Attribution]:
    """One batch. The way is read at the middle of each of `points` equal stretches."""
    at, count = patcher.at(site), len(contrasts)
    reaches = [patch.reach.clone().requires_grad_() for patch in patches if patch.reach is not None]
    neurons, tokens = torch.zeros(count, *at.neurons.shape), [torch.zeros(len(reach)) for reach in reaches]
    for point in range(points):
        way = (point + 0.5) / points
        gates = [torch.full(at.neurons.shape, way, requires_grad=True) for _ in contrasts]
        requests = [
            patched(contrast, at, replace(patch, reach=reach, gates=own))
            for contrast, patch, reach, own in zip(contrasts, patches, reaches, gates, strict=True)
        ]
        with gradients_on():
            found = torch.autograd.grad(torch.cat(list(objective(contrasts, requests))).sum(), [*gates, *reaches])
        neurons += torch.stack(found[:count]) / points
        for own, gradient, reach in zip(tokens, found[count:], reaches, strict=True):
            own += (gradient * reach.detach())[:, 0] / (way * points)
    if not neurons.isfinite().all():
        raise UserError(
            f"{contrasts[0].source.place}: the gradients are not finite; use a float32 model, or weaker edits"
        )
    by_word = []
    for contrast, own in zip(contrasts, tokens, strict=True):
        sentence, prefix = patcher.words_at(site, contrast)
        by_word.append(torch.tensor([own[prefix:][places].sum() for places in word_tokens(sentence)]))
    return list(map(Attribution, neurons, by_word))
