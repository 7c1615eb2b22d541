"""Linear layers, packed for the kernels. Each adds its own product to a program."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_neuron_steer.engine.cpu.layout import BLOCK, GROUPS, INT8_PANEL, INT8_SUMS, LANES, TILE_ROWS, padded
from fairseq_neuron_steer.engine.cpu.program import LARGEST_TEAM, Program, Team, run_once, stride, zeros

_NEVER = -1e30


def array(tensor: Tensor) -> np.ndarray:
    """The tensor's own memory, where it is contiguous."""
    return tensor.detach().contiguous().numpy()


def checksums(weights: Iterable[Tensor], team: Team) -> list[int]:
    arrays, program = list(map(array, weights)), Program()
    sums = zeros(len(arrays), dtype=np.int64)
    for place, values in enumerate(arrays):
        program.call("checksum", values, values.size, sums[place:])
    program.run(team)
    return sums.tolist()


def rows_of(count: int, width: int) -> np.ndarray:
    """A buffer [count, width] with the room that products need. Its odd stride keeps rows out of one cache set."""
    return zeros(count + TILE_ROWS, padded(width) + 16)[:, :width]


@dataclass(frozen=True)
class Scratch:
    """What products write between their input and their output."""

    words: np.ndarray
    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def for_rows(cls, count: int, widest: int) -> Scratch:
        size = (count + TILE_ROWS) * (padded(widest) + 16)
        return cls(zeros(size, dtype=np.int32), zeros(size), zeros(count, dtype=np.int32))


def _padded_vector(values: Tensor | None, size: int, fill: float = 0.0) -> np.ndarray:
    vector = zeros(size)
    if values is not None:
        vector[: len(values)], vector[len(values) :] = array(values), fill
    return vector


class FloatMatrix:
    """Weights in "float32" or "bfloat16". The arithmetic is float32 in both."""

    def __init__(self, weight: Tensor, bias: Tensor | None, kind: str, team: Team) -> None:
        self._kind, self._inputs, self._outputs = kind, weight.shape[1], padded(len(weight))
        self._packed = zeros(self._outputs * self._inputs, dtype=np.float32 if kind == "float32" else np.uint16)
        self._bias = _padded_vector(bias, self._outputs)
        run_once(team, f"pack_{kind}", len(weight), array(weight), self._inputs, self._packed)

    def multiply(self, program: Program, x: np.ndarray, out: np.ndarray, _scratch: Scratch) -> None:
        program.call(f"product_{self._kind}", *self._operands(x, out))

    def _operands(self, x: np.ndarray, out: np.ndarray) -> tuple[np.ndarray | int, ...]:
        return x, stride(x), self._inputs, self._packed, self._outputs, self._bias, out, stride(out)


class SparseInputMatrix(FloatMatrix):
    """Passes over the zeros of its input."""

    def multiply(self, program: Program, x: np.ndarray, out: np.ndarray, scratch: Scratch) -> None:
        listed = scratch.words, scratch.values, scratch.counts
        program.call("list_nonzero", x, stride(x), self._inputs, *listed)
        program.call(f"sparse_{self._kind}", *self._operands(x, out), *listed)


class Int8Matrix:
    """Each row of the input has its own scales, so a sentence does not depend on its batch."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, team: Team, is_vocabulary: bool = False, is_balanced: bool = True
    ) -> None:
        weight = F.pad(weight.detach(), (0, -weight.shape[1] % LANES)) if weight.shape[1] % LANES else weight.detach()
        outputs, inputs = weight.shape
        self._outputs, self._blocks = padded(outputs, GROUPS if is_vocabulary else BLOCK), padded(inputs) // BLOCK
        self.weight, self.bias = (
            array(weight),
            _padded_vector(weight.new_zeros(outputs) if bias is None else bias, self._outputs, _NEVER * is_vocabulary),
        )
        sample = weight[:: max(1, outputs // 512)]
        # What all tokens share cancels in the softmax, and would only use up the few bits.
        mean = sample.mean(dim=0) if is_vocabulary else weight.new_zeros(inputs)
        # Moving each column's size from the weights to the input evens out both, and halves the error on T5.
        sizes = (sample - mean).square().mean(dim=0).sqrt()
        sizes = sizes.clamp(min=0.01 * sizes.mean().item() + 1e-12) if is_balanced else torch.ones_like(sizes)
        self.mean, self._stretch = array(mean), _padded_vector(sizes, padded(inputs))
        self._packed = zeros(self._outputs * padded(inputs), dtype=np.int8)
        self._offsets = zeros(self._outputs * self._blocks, dtype=INT8_SUMS)
        self._scales = zeros(self._outputs // INT8_PANEL, self._blocks, INT8_PANEL)
        operands = (
            self.mean,
            array(1 / sizes),
            zeros(2 * LARGEST_TEAM, BLOCK),
            self._packed,
            self._offsets,
            self._scales,
        )
        run_once(team, "pack_int8", outputs, self.weight, inputs, *operands)

    def multiply(self, program: Program, x: np.ndarray, out: np.ndarray, scratch: Scratch) -> None:
        quantised = scratch.words, scratch.values
        program.call("quantise", x, stride(x), self._blocks, self._stretch, *quantised)
        weights = self._blocks, self._packed, self._offsets, self._scales, self._outputs, self.bias
        program.call("product_int8", *quantised, *weights, out, stride(out))


class ScreenedReluMatrix(Int8Matrix):
    """A float32 layer with its ReLU. int8 only finds the few units that can be positive."""

    @cached_property
    def _largest_scales(self) -> np.ndarray:
        return self._scales.max(axis=1).ravel()

    def multiply(self, program: Program, x: np.ndarray, out: np.ndarray, scratch: Scratch) -> None:
        super().multiply(program, x, out, scratch)
        exact = self.weight, self.bias, self._largest_scales, self._outputs
        program.call("refine_relu", x, stride(x), self.weight.shape[1], scratch.values, *exact, out, stride(out))


Matrix = FloatMatrix | Int8Matrix


def packed(linears: Iterable[torch.nn.Linear], precision: str, team: Team, float_kind: type = FloatMatrix) -> Matrix:
    """Several layers that read one input become one."""
    weights, biases = zip(*((linear.weight.detach(), linear.bias) for linear in linears), strict=True)
    weight = weights[0] if len(weights) == 1 else torch.cat(weights)
    bias = torch.cat([w.new_zeros(len(w)) if b is None else b.detach() for w, b in zip(weights, biases, strict=True)])
    if precision == "int8":
        return Int8Matrix(weight, bias, team)
    return float_kind(weight, bias, {"fp32": "float32", "bf16": "bfloat16"}[precision], team)
