"""Edits with parameters to train, in units that suit any model."""

from __future__ import annotations

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.methods import normalised

_GATES_A_LAYER = 32


class Learner(ABC):
    """`states` [layers, tokens, width] are a sample of unedited activations. Steps are in each neuron's `spread`."""

    def __init__(self, states: Tensor) -> None:
        # Of tokens brought to the usual length: in some models, a few are a hundred times as long as the rest.
        usual = states.square().mean(dim=2).sqrt().median(dim=1, keepdim=True).values
        spread = normalised(states).std(dim=1, correction=0) * usual
        # A neuron that is silent in the sample may still be worth writing to.
        self.spread = spread.maximum(0.1 * spread.mean(dim=1, keepdim=True)).clamp(min=1e-6)

    @abstractmethod
    def parameters(self) -> list[tuple[Tensor, float]]:
        """Each with its learning rate."""

    @abstractmethod
    def tensors(self, gain: Tensor) -> dict[str, Tensor]:
        """As a steering file holds them, with what each neuron receives multiplied by `gain` [layers, width]."""


class VectorLearner(Learner):
    def __init__(self, states: Tensor) -> None:
        super().__init__(states)
        self._vector = torch.zeros_like(self.spread, requires_grad=True)

    def parameters(self) -> list[tuple[Tensor, float]]:
        return [(self._vector, 0.02)]

    def tensors(self, gain: Tensor) -> dict[str, Tensor]:
        return {"vector": self._vector * self.spread * gain}


class GatedLearner(Learner):
    """The gates learn on whitened activations: a few huge neurons would otherwise drown the rest."""

    def __init__(self, states: Tensor, generator: torch.Generator) -> None:
        super().__init__(states)
        layers, tokens, width = states.shape
        inputs = normalised(states)
        self._mean = inputs.mean(dim=1, keepdim=True)
        centred = inputs - self._mean
        variances, axes = torch.linalg.eigh(centred.mT @ centred / tokens)
        # Directions that hardly vary in the sample are not blown up.
        floor = variances.median(dim=1, keepdim=True).values + 0.01 * variances.mean(dim=1, keepdim=True)
        self._whitening = (axes * (variances.clamp(min=0) + floor + 1e-8).rsqrt()[:, None]) @ axes.mT
        start = torch.randn(layers, width, _GATES_A_LAYER, generator=generator) * 0.5 / width**0.5
        self._down = start.to(states.device).requires_grad_()
        self._bias = states.new_zeros(layers, _GATES_A_LAYER, requires_grad=True)
        self._up = states.new_zeros(layers, _GATES_A_LAYER, width, requires_grad=True)

    def parameters(self) -> list[tuple[Tensor, float]]:
        narrowness = (512 / self._down.shape[1]) ** 0.5
        return [(self._down, 0.004 * narrowness), (self._bias, 0.03), (self._up, 0.016)]

    def tensors(self, gain: Tensor) -> dict[str, Tensor]:
        down = self._whitening @ self._down
        return {
            "down": down,
            "gate_bias": self._bias - (self._mean @ down)[:, 0],
            "up": self._up * (self.spread * gain)[:, None],
        }
