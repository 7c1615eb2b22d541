"""Edits as they act on a batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.text.sentences import Aim, Sentence

Change = Callable[[int, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Edit:
    """An edit of your own, usable wherever a steering file is.

    `change(layer, hidden, editable)` gets float32 activations [batch, tokens, width] and the mask
    [batch, tokens] of words and EOS. It returns what to add, and leaves `hidden` as it is. Strength,
    layers, masks and words are applied to the result.
    """

    name: str
    change: Change
    site: str = DEFAULT_SITE


REGISTERED_EDITS: dict[str, Edit] = {}


def register_edit(edit: Edit) -> None:
    """Make `--steer-vector NAME` mean this edit."""
    REGISTERED_EDITS[edit.name] = edit


@dataclass(frozen=True)
class Addition:
    """An edit with its neurons [layers, width] chosen and its strength set."""

    edit: Edit
    neurons: Tensor
    strength: float


@dataclass(frozen=True)
class Assignment:
    """Neurons [layers, width] of one site that are held at `values`."""

    site: str
    neurons: Tensor
    values: Tensor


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

    def reach(self, words: Sequence[frozenset[int] | None]) -> Tensor:
        """The tokens [batch, tokens] that an edit aimed at these words of each sentence acts on."""
        mask = self.editable.clone()
        for row, (sentence, chosen) in enumerate(zip(self.sentences, words, strict=True)):
            if chosen is not None:
                pieces = zip(self.piece_positions[row], sentence.word_of_piece, strict=True)
                mask[row] = False
                mask.view(-1)[[position for position, word in pieces if word in chosen]] = True
        return mask


class BatchEditor:
    """Applies one model's edits to one batch."""

    def __init__(self, additions: Sequence[Addition], assignments: Sequence[Assignment], batch: Batch) -> None:
        self._editable = batch.editable
        gated = ((addition, _gate(addition, batch)) for addition in additions)
        self._additions = [(addition, gate) for addition, gate in gated if gate.any()]
        self._assignments = assignments
        self._assigned_tokens = batch.reach([sentence.only_words for sentence in batch.sentences])[..., None]
        self.sites = {addition.edit.site for addition, _ in self._additions} | {held.site for held in assignments}

    def __call__(self, site: str, layer: int, hidden: Tensor) -> Tensor:
        """Every addition reads the same activations, so their order does not matter. Assignments come last."""
        edited = original = hidden.float()
        for addition, gate in self._additions:
            neurons = addition.neurons[layer] if addition.edit.site == site else None
            if neurons is not None and neurons.any():
                change = addition.edit.change(layer, original, self._editable)
                _check_shape(addition.edit, change, hidden)
                edited = torch.addcmul(edited, gate, change if neurons.all() else change * neurons.to(original))
        for held in self._assignments:
            if held.site == site and held.neurons[layer].any():
                chosen = self._assigned_tokens & held.neurons[layer].to(hidden.device)
                edited = torch.where(chosen, held.values[layer].to(original), edited)
        return hidden if edited is original else edited.to(hidden.dtype)


def _check_shape(edit: Edit, change: object, hidden: Tensor) -> None:
    """Two dimensions are refused outright: [batch, width] would be added along the tokens whenever the sizes agree."""
    shape = list(change.shape) if isinstance(change, Tensor) else None
    sizes = zip(reversed(shape or []), reversed(hidden.shape), strict=False)
    if shape is None or len(shape) not in (0, 1, 3) or any(size not in (1, full) for size, full in sizes):
        raise UserError(
            f"the edit '{edit.name}' returned {type(change).__name__ if shape is None else shape} for activations of "
            f"shape {list(hidden.shape)}; return a tensor [batch, tokens, width], [batch, 1, width] or [width]"
        )


def _gate(addition: Addition, batch: Batch) -> Tensor:
    """The addition's strength at each token, [batch, tokens, 1]. A line's own settings replace the run's."""
    aims = [
        Aim(addition.strength) if sentence.own_aims is None else sentence.own_aims.get(addition.edit.name, Aim(0.0))
        for sentence in batch.sentences
    ]
    reach = batch.reach([_both(aim.words, s.only_words) for aim, s in zip(aims, batch.sentences, strict=True)])
    strengths = torch.tensor([aim.strength for aim in aims], device=reach.device)
    return (reach * strengths[:, None])[..., None]


def _both(first: frozenset[int] | None, second: frozenset[int] | None) -> frozenset[int] | None:
    if first is None or second is None:
        return second if first is None else first
    return first & second
