"""Edits as they act on a batch."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.aiming import Aim
from fairseq_neuron_steer.edits.model_info import DECODER_SITES, DEFAULT_SITE
from fairseq_neuron_steer.edits.patching import Patch, piece_tokens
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
    """One member's `neurons` [layers, width] get `amount` times `edit`. With no edit, they are held at `amount`.

    A patch has no edit either. Its values differ from sentence to sentence, so each one's aim is a `Patch`.
    """

    member: int
    site: str
    neurons: Tensor
    amount: float
    edit: Edit | None = None
    is_patch: bool = False
    # A patch that takes in a whole layer of the stream, in every member.
    is_whole_layer: bool = False

    @property
    def in_decoder(self) -> bool:
        return self.site in DECODER_SITES

    def acts_at(self, site: str, layer: int) -> bool:
        return site == self.site and layer in self.masks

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

    @cached_property
    def padding(self) -> list[int]:
        """How many columns come before each sentence's tokens."""
        firsts = self.is_piece.int().argmax(dim=1).tolist()
        return [
            first - piece_tokens(each)[0] if each.ids else 0 for first, each in zip(firsts, self.sentences, strict=True)
        ]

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


class StackInterventions:
    """All that happens at the `sites` of one member's encoder or decoder, on one batch.

    An overflow is an error, unless a set `overflowed` is given to collect the sentences that had one.
    """

    def __init__(
        self, aims: Sequence[Aims], member: int, recorder: Recorder | None, overflowed: set[int] | None, last: str
    ) -> None:
        self._member, self._recorder, self._overflowed = member, recorder, overflowed
        side = last in DECODER_SITES
        own = dict.fromkeys(each for row in aims for each in row if (each.member, each.in_decoder) == (member, side))
        # Held neurons are set last.
        self._edits = sorted((each for each in own if not each.is_patch), key=lambda each: each.edit is None)
        self.patches: dict[Intervention, list[Any]] = {
            each: [row.get(each) for row in aims] for each in own if each.is_patch
        }
        self._checked = last if own else None
        self.sites = {each.site for each in own} | ({last} if own else set())
        self.sites.update(recorder.sites(member) if recorder else ())

    @staticmethod
    def _patched(
        each: Intervention, layer: int, hidden: Tensor, patches: Iterable[Patch | None], starts: Iterable[int]
    ) -> Tensor:
        rows = zip(hidden.float(), patches, starts, strict=True)
        found = [row if patch is None else patch.applied(row, layer, each.masks[layer], at) for row, patch, at in rows]
        return torch.stack(found).to(hidden.dtype)

    @staticmethod
    def _edited(
        site: str, layer: int, hidden: Tensor, editable: Tensor, strengths: Mapping[Intervention, Tensor]
    ) -> Tensor:
        """Every edit reads the same activations, so their order does not matter."""
        edited = original = hidden.float()
        for each, strength in strengths.items():
            if not each.acts_at(site, layer):
                continue
            mask = each.masks[layer]
            reach = strength if mask is None else strength * mask.to(hidden.device)
            if each.edit is None:
                edited = edited.masked_fill(reach != 0, each.amount)
            else:
                change = each.edit.change(layer, original, editable)
                _check_shape(each.edit, change, hidden)
                edited = torch.addcmul(edited, reach, change)
        return hidden if edited is original else edited.to(hidden.dtype)

    def _finished(self, site: str, layer: int, hidden: Tensor, sentence_of_row: Tensor | None = None) -> Tensor:
        if site == self._checked and not (is_finite := _is_finite(hidden)).all():
            if self._overflowed is None:
                raise UserError(OVERFLOW)
            rows = (~is_finite).nonzero().flatten()
            self._overflowed.update((rows if sentence_of_row is None else sentence_of_row[rows]).tolist())
            # The other sentences of the batch go on.
            hidden = hidden.masked_fill(~is_finite[:, None, None], 0)
        if self._recorder is not None:
            self._recorder.capture(self._member, site, layer, hidden)
        return hidden


class Interventions(StackInterventions):
    """What the wrapped encoder's `forward` takes."""

    def __init__(
        self,
        batch: Batch,
        aims: Sequence[Aims],
        member: int = 0,
        recorder: Recorder | None = None,
        overflowed: set[int] | None = None,
        positions: bool = True,
    ) -> None:
        super().__init__(aims, member, recorder, overflowed, "final")
        self._batch, self.positions = batch, positions
        self._strengths = {each: batch.strengths([row.get(each, Aim(0.0)) for row in aims]) for each in self._edits}

    def __call__(self, site: str, layer: int, hidden: Tensor) -> Tensor:
        """Gets the activations [batch, tokens, width], and returns what the model goes on with."""
        for each, patches in self.patches.items():
            if each.acts_at(site, layer):
                hidden = self._patched(each, layer, hidden, patches, self._batch.padding)
        # Columns that the encoder put in front, such as T5's task prefix, are not for edits to see.
        added = hidden.shape[1] - self._batch.editable.shape[1]
        own = hidden[:, added:]
        if (edited := self._edited(site, layer, own, self._batch.editable, self._strengths)) is not own:
            hidden = torch.cat([hidden[:, :added], edited], dim=1) if added else edited
        return self._finished(site, layer, hidden)


def _is_finite(hidden: Tensor) -> Tensor:
    return hidden.detach().sum(dim=(1, 2), dtype=torch.float32).isfinite()


def _check_shape(edit: Edit, change: object, hidden: Tensor) -> None:
    """Two dimensions are refused outright: [batch, width] would be added along the tokens whenever the sizes agree."""
    shape = list(change.shape) if isinstance(change, Tensor) else None
    sizes = zip(reversed(shape or []), reversed(hidden.shape), strict=False)
    if shape is None or len(shape) not in (0, 1, 3) or any(size not in (1, full) for size, full in sizes):
        raise UserError(
            f"the edit '{edit.name}' returned {type(change).__name__ if shape is None else shape} for activations of "
            f"shape {list(hidden.shape)}; return a tensor [batch, tokens, width], [batch, 1, width] or [width]"
        )
