"""Edits as they act on a batch."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.aiming import Aim
from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.text.sentences import Sentence

Change = Callable[[int, Tensor, Tensor], Tensor]
OVERFLOW = "the edits make the activations overflow; lower their strength or value"


@dataclass(frozen=True)
class Edit:
    """An edit of your own, usable wherever a steering file is.

    `change(layer, hidden, editable)` gets float32 activations [batch, tokens, width] and the mask
    [batch, tokens] of words and EOS. It returns what to add, and leaves `hidden` as it is. Strength,
    layers, masks and words are applied to the result.

    `is_pure` promises that `change` keeps no state, so that several threads may call it in any order.
    """

    name: str
    change: Change
    site: str = DEFAULT_SITE
    is_pure: bool = False


REGISTERED_EDITS: dict[str, Edit] = {}


def register_edit(edit: Edit) -> None:
    """Make `--steer-vector NAME` mean this edit."""
    REGISTERED_EDITS[edit.name] = edit


@dataclass(frozen=True, eq=False)
class Intervention:
    """One member's `neurons` [layers, width] get `amount` times `edit`. With no edit, they are held at `amount`."""

    member: int
    site: str
    neurons: Tensor
    amount: float
    edit: Edit | None = None

    @cached_property
    def masks(self) -> dict[int, Tensor | None]:
        """For each layer that it acts on, its neurons, or None for all of them."""
        return {layer: None if row.all() else row for layer, row in enumerate(self.neurons) if row.any()}


# What one sentence gets.
Aims = Mapping[Intervention, Aim]


@dataclass(frozen=True)
class Batch:
    """Sentences as rows of tokens. `is_piece` marks each row's pieces, in order; `editable` adds EOS."""

    sentences: Sequence[Sentence]
    is_piece: Tensor
    editable: Tensor

    @cached_property
    def piece_positions(self) -> list[list[int]]:
        """Where each sentence's pieces are among the batch's flattened tokens."""
        positions = self.is_piece.flatten().nonzero().flatten().cpu()
        return [row.tolist() for row in positions.split([len(sentence.ids) for sentence in self.sentences])]

    def strengths(self, aims: Sequence[Aim]) -> Tensor:
        """Each sentence's strength at the tokens that it aims at, and zero elsewhere: [batch, tokens, 1]."""
        reach = self.editable.clone()
        for row, (sentence, aim) in enumerate(zip(self.sentences, aims, strict=True)):
            if aim.words is not None:
                pieces = zip(self.piece_positions[row], sentence.word_of_piece, strict=True)
                reach[row] = False
                reach.view(-1)[[position for position, word in pieces if word in aim.words]] = True
        return (reach * torch.tensor([aim.strength for aim in aims], device=reach.device)[:, None])[..., None]


class Recorder(Protocol):
    def sites(self, member: int) -> Collection[str]: ...

    def capture(self, member: int, site: str, layer: int, hidden: Tensor) -> None: ...


class Interventions:
    """All that happens at one encoder's `sites` on one batch. This is what the wrapped encoder's `forward` takes.

    An overflow is an error, unless a set `overflowed` is given to collect the rows that had one.
    """

    def __init__(
        self,
        batch: Batch,
        aims: Sequence[Aims],
        member: int = 0,
        recorder: Recorder | None = None,
        overflowed: set[int] | None = None,
        positions: bool = True,
    ) -> None:
        self._editable, self._member, self._recorder, self._overflowed = batch.editable, member, recorder, overflowed
        self.positions = positions
        own = dict.fromkeys(each for row in aims for each in row if each.member == member)
        # Held neurons are set last.
        ordered = sorted(own, key=lambda each: each.edit is None)
        self._strengths = {each: batch.strengths([row.get(each, Aim(0.0)) for row in aims]) for each in ordered}
        self.sites = {each.site for each in own} | ({"final"} if own else set())
        self.sites.update(recorder.sites(member) if recorder else ())

    def __call__(self, site: str, layer: int, hidden: Tensor) -> Tensor:
        """Gets the activations [batch, tokens, width], and returns what the model goes on with."""
        hidden = self._edited(site, layer, hidden)
        if site == "final" and self._strengths:
            hidden = self._finite(hidden)
        if self._recorder is not None:
            self._recorder.capture(self._member, site, layer, hidden)
        return hidden

    def _edited(self, site: str, layer: int, hidden: Tensor) -> Tensor:
        """Every edit reads the same activations, so their order does not matter."""
        edited = original = hidden.float()
        for each, strengths in self._strengths.items():
            if each.site != site or layer not in each.masks:
                continue
            mask = each.masks[layer]
            reach = strengths if mask is None else strengths * mask.to(hidden.device)
            if each.edit is None:
                edited = edited.masked_fill(reach != 0, each.amount)
            else:
                change = each.edit.change(layer, original, self._editable)
                _check_shape(each.edit, change, hidden)
                edited = torch.addcmul(edited, reach, change)
        return hidden if edited is original else edited.to(hidden.dtype)

    def _finite(self, hidden: Tensor) -> Tensor:
        is_finite = hidden.detach().sum(dim=(1, 2), dtype=torch.float32).isfinite()
        if is_finite.all():
            return hidden
        if self._overflowed is None:
            raise UserError(OVERFLOW)
        self._overflowed.update((~is_finite).nonzero().flatten().tolist())
        # The other sentences of the batch go on.
        return hidden.masked_fill(~is_finite[:, None, None], 0)


def _check_shape(edit: Edit, change: object, hidden: Tensor) -> None:
    """Two dimensions are refused outright: [batch, width] would be added along the tokens whenever the sizes agree."""
    shape = list(change.shape) if isinstance(change, Tensor) else None
    sizes = zip(reversed(shape or []), reversed(hidden.shape), strict=False)
    if shape is None or len(shape) not in (0, 1, 3) or any(size not in (1, full) for size, full in sizes):
        raise UserError(
            f"the edit '{edit.name}' returned {type(change).__name__ if shape is None else shape} for activations of "
            f"shape {list(hidden.shape)}; return a tensor [batch, tokens, width], [batch, 1, width] or [width]"
        )
