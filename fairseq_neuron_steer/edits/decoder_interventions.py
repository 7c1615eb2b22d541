"""Edits as they act on a decoder, whose rows come and go during a search."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.aiming import Aim
from fairseq_neuron_steer.edits.interventions import Aims, Intervention, Recorder, StackInterventions


class DecoderInterventions(StackInterventions):
    """What the wrapped decoder takes. It gets each target's tokens in order, all at once or a step at a time.

    `editable` [batch, tokens] marks the tokens of given targets. In a search, every step is edited.
    """

    def __init__(
        self,
        aims: Sequence[Aims],
        member: int = 0,
        recorder: Recorder | None = None,
        overflowed: set[int] | None = None,
        editable: Tensor | None = None,
    ) -> None:
        super().__init__(aims, member, recorder, overflowed, "decoder-final")
        self._editable, self._steps = editable, Counter[tuple[str, int]]()
        self._strengths = {each: _strengths(each, aims) for each in self._edits}
        self._sentence_of_row: Tensor | None = None
        # For a patch that has no values: what its donors' decoder has just computed, for each layer.
        self.donated: dict[Intervention, dict[int, deque[Tensor]]] = {}

    def reorder(self, order: Tensor) -> None:
        """Follow a search, which gives a sentence a row for each beam, and drops those that are done."""
        before = self._sentence_of_row
        self._sentence_of_row = order if before is None else before[order]
        self._strengths = {each: own.to(order.device)[order] for each, own in self._strengths.items()}

    def __call__(self, site: str, layer: int, hidden: Tensor) -> Tensor:
        step, (rows, tokens, _) = self._steps[site, layer], hidden.shape
        self._steps[site, layer] += tokens
        for each, patches in self.patches.items():
            if each.acts_at(site, layer):
                hidden = self._with_donors(each, layer, hidden, patches, step)
        if self._strengths:
            every = hidden.new_ones(rows, tokens, dtype=torch.bool)
            editable = every if self._editable is None else self._editable[:, step : step + tokens]
            strengths = {each: own.to(hidden.device) for each, own in self._strengths.items()}
            hidden = self._edited(site, layer, hidden, editable, strengths)
        return self._finished(site, layer, hidden, self._sentence_of_row)

    def _with_donors(self, each: Intervention, layer: int, hidden: Tensor, patches: list[Any], step: int) -> Tensor:
        if self._sentence_of_row is not None:
            patches = [patches[sentence] for sentence in self._sentence_of_row.tolist()]
        if each not in self.donated:
            return self._patched(each, layer, hidden, patches, [-step] * len(patches))
        chosen = torch.tensor([patch is not None for patch in patches])[:, None, None] & each.neurons[layer]
        return torch.where(chosen.to(hidden.device), self.donated[each][layer].popleft(), hidden)


def _strengths(each: Intervention, aims: Sequence[Aims]) -> Tensor:
    return torch.tensor([row.get(each, Aim(0.0)).strength for row in aims])[:, None, None]
