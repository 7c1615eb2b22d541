"""The kinds of edit that a steering file can hold: the tensors of each, and what it adds to a layer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

_RMS_EPSILON = 1e-6


@dataclass(frozen=True)
class Method:
    """`shapes` spells each tensor's dimensions: L is layers, W is width, other letters only have to agree.

    `change` takes one layer's slice of each tensor, the activations [batch, tokens, W] and the mask
    [batch, tokens] of words and EOS. It returns what to add, which broadcasts to the activations.
    """

    shapes: Mapping[str, str]
    change: Callable[[Mapping[str, Tensor], Tensor, Tensor], Tensor]


def _shift(tensors: Mapping[str, Tensor], hidden: Tensor, editable: Tensor) -> Tensor:
    return tensors["vector"]


def _clamp(tensors: Mapping[str, Tensor], hidden: Tensor, editable: Tensor) -> Tensor:
    return tensors["values"] - hidden


def normalised(hidden: Tensor) -> Tensor:
    return F.rms_norm(hidden, hidden.shape[-1:], eps=_RMS_EPSILON)


def gates(hidden: Tensor, down: Tensor, bias: Tensor) -> Tensor:
    """relu(rms_norm(h) down + bias). A shut gate is exactly zero, so the token passes untouched."""
    return F.relu(normalised(hidden) @ down + bias)


def _gated(tensors: Mapping[str, Tensor], hidden: Tensor, editable: Tensor) -> Tensor:
    return gates(hidden, tensors["down"], tensors["gate_bias"]) @ tensors["up"]


METHODS = {
    "gated": Method({"down": "LWR", "gate_bias": "LR", "up": "LRW"}, _gated),
    "vector": Method({"vector": "LW"}, _shift),
    "mean-diff": Method({"vector": "LW"}, _shift),
    "clamp": Method({"values": "LW", "neurons": "LW"}, _clamp),
}

# Any method may also hold the mask of the only neurons it writes to, and the two class means.
OPTIONAL_SHAPES = {"neurons": "LW", "mean_from": "LW", "mean_to": "LW"}
