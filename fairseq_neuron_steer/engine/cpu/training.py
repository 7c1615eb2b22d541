"""Frozen linear layers on the kernels, for training an edit. Each call uses only its own thread."""

from __future__ import annotations

import threading
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_neuron_steer.engine.cpu.layout import TILE_ROWS, padded
from fairseq_neuron_steer.engine.cpu.matrices import (
    FloatMatrix,
    Int8Matrix,
    Matrix,
    Scratch,
    ScreenedReluMatrix,
    SparseInputMatrix,
)
from fairseq_neuron_steer.engine.cpu.program import Program, Team

_THREAD = threading.local()


class TrainingLinear:
    """The forward product is float32. The gradient's is int8, whose noise is far below that of a batch.

    `role` is "fc1" or "fc2" in a feed-forward layer where few ReLU units fire. "fc1" then applies the ReLU too.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, role: str = "") -> None:
        self.weight, self._bias, self._role = weight.detach(), bias, role

    @cached_property
    def forward(self) -> Matrix:
        if self._role == "fc1":
            return ScreenedReluMatrix(self.weight, self._bias, Team())
        return (SparseInputMatrix if self._role == "fc2" else FloatMatrix)(self.weight, self._bias, "float32", Team())

    @cached_property
    def backward(self) -> Matrix:
        if self._role == "fc1":
            return SparseInputMatrix(self.weight.t(), None, "float32", Team())
        return Int8Matrix(self.weight.t().contiguous(), None, Team(), is_balanced=False)

    def __call__(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, linear: TrainingLinear) -> Tensor:
        ctx.linear = linear
        # detach: autograd would forbid an in-place ReLU on a view.
        return _multiply(linear.forward, x, linear.weight.shape[0]).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _multiply(ctx.linear.backward, gradient, ctx.linear.weight.shape[1]), None


def _multiply(matrix: Matrix, x: Tensor, outputs: int) -> Tensor:
    rows, program = x.detach().reshape(-1, x.shape[-1]), Program()
    count, inputs = rows.shape
    rows = rows.contiguous() if inputs == padded(inputs) else F.pad(rows, (0, padded(inputs) - inputs))
    out = torch.empty(count + TILE_ROWS, padded(outputs))
    # Fresh memory costs a fault for every page, so each thread keeps its scratch for the largest product so far.
    most = getattr(_THREAD, "most", (0, 0))
    if count > most[0] or inputs > most[1]:
        _THREAD.most = max(count, most[0]), max(inputs, most[1])
        _THREAD.scratch, _THREAD.team = Scratch.for_rows(*_THREAD.most), Team()
    program.rows[0] = count
    matrix.multiply(program, rows.numpy(), out.numpy(), _THREAD.scratch)
    program.run(_THREAD.team)
    return out[:count, :outputs].unflatten(0, x.shape[:-1])
