"""A linear layer in 8-bit integers, for inputs as uneven as GPT-2's."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

# Without VNNI, pairs of products are summed in 16 bits, which only 7-bit weights cannot overflow.
_LARGEST_WEIGHT = 63


class Int8Linear:
    """Its first input must be typical. It stays in float32 where torch has no such product, or a wrong one."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._weight, self._exact = weight, partial(F.linear, weight=weight, bias=bias)
        self._apply: Callable[[Tensor], Tensor] = self._calibrate

    def __call__(self, x: Tensor) -> Tensor:
        return self._apply(x)

    def _calibrate(self, first: Tensor) -> Tensor:
        """The mean input and the mean row of weights stay in float32. The rest share each column's size evenly."""
        x, exact, self._apply = first[1:], self._exact(first), self._exact  # GPT-2's first position is like no other
        self._mean, variance = x.mean(0), x.var(0)
        mean_row = self._weight.mean(0)
        weight = self._weight - mean_row
        self._columns = (weight[::8].square().mean(0) / (variance + variance.median())) ** 0.25
        weight /= self._columns
        self._mean_row = mean_row[:, None]
        self._scales = torch.maximum(weight.amax(1), -weight.amin(1)) / _LARGEST_WEIGHT
        weight.div_(self._scales[:, None]).round_()
        self._offsets = torch.stack([weight.sum(1) * self._scales, self._exact(self._mean), torch.ones(len(weight))])
        with suppress(AttributeError, RuntimeError):  # these operators are torch's private ones
            self._packed = torch.ops.onednn.qlinear_prepack(weight.to(torch.int8).contiguous(), None)
            if (self._product(x[-2:]) - exact[-2:]).norm() < 0.2 * exact[-2:].norm():
                self._apply = self._product
        return exact

    def _product(self, x: Tensor) -> Tensor:
        """Each row has its own range, so that a large one does not blur the others."""
        x = x - self._mean
        common = x @ self._mean_row
        x *= self._columns
        low = x.amin(1, keepdim=True)
        step = (x.amax(1, keepdim=True) - low) / 255
        zero = (low / step).round_()
        levels = torch.addcdiv(0.5 - zero, x, step, out=x).clamp_(0, 255).to(torch.uint8)
        weights = self._packed, self._scales, torch.zeros(len(self._scales), dtype=torch.long), None
        y = torch.ops.onednn.qlinear_pointwise(levels, 1.0, 0, *weights, 1.0, 0, torch.float32, "none", [], "")
        return y.mul_(step).addmm_(torch.cat([zero * step, torch.ones_like(step), common], 1), self._offsets)
