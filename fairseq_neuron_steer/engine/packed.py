"""The models' linear layers on weights packed once for this processor, for fairseq's modules to run on."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_neuron_steer.files.errors import notify

# Gets [..., inputs] in float32, and whether to apply a ReLU to the result.
Product = Callable[[Tensor, bool], Tensor]

_TYPICAL_ROWS = 160
# Without AVX-512, torch's own product overtakes the packed one at about this many rows.
_ROWS_FOR_STOCK = 512 if torch.backends.cpu.get_cpu_capability() == "AVX2" else math.inf


def _plain(weight: Tensor, bias: Tensor | None) -> Product:
    return lambda x, relu: F.linear(x, weight, bias).relu_() if relu else F.linear(x, weight, bias)


def _float32(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)
    product = torch.ops.mkldnn._linear_pointwise.default
    return lambda x, relu: product(x, packed, bias, "relu" if relu else "none", [], "")


def _int8(weight: Tensor, bias: Tensor | None) -> Product:
    """Each row of the input has its own scale, so a sentence does not depend on its batch."""
    # Without VNNI, pairs of products are summed in 16 bits, where only 7-bit weights cannot overflow.
    top = 127 if torch.cpu._is_vnni_supported() else 63
    # Moving each column's size from the weights to the input evens out both, and halves the error on T5.
    columns = weight.square().mean(dim=0).sqrt().clamp(min=1e-12)
    weight = (weight / columns).contiguous()
    scales = weight.abs().amax(dim=1).clamp(min=1e-12) / top
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="torch.quantize_per_tensor")
        quantised = torch.quantize_per_channel(
            weight, scales, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8
        )
    packed = torch.ops.quantized.linear_prepack(quantised, None)
    product = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default

    def multiply(x: Tensor, relu: bool) -> Tensor:
        x = x * columns
        row_scales = torch.maximum(x.amax(dim=-1, keepdim=True), -x.amin(dim=-1, keepdim=True)).clamp_(min=1e-12)
        result = product(x.div_(row_scales), 1 / 127, 128, packed)
        result = result.mul_(row_scales) if bias is None else torch.addcmul(bias, result, row_scales, out=result)
        return result.relu_() if relu else result

    return multiply


_PACKERS = {"fp32": _float32, "bf16": _float32, "int8": _int8}


@functools.cache
def _packer(precision: str) -> Callable[[Tensor, Tensor | None], Product]:
    """These are torch's private operators, so each is tried once on a known product before it is trusted."""
    weight, x = torch.linspace(-1, 1, 32 * 64).view(32, 64), torch.linspace(-1, 1, 3 * 64).view(3, 64)
    try:
        result = _PACKERS[precision](weight, x[0, :32])(x, True)
        if torch.allclose(result, F.linear(x, weight, x[0, :32]).relu(), rtol=0.05, atol=0.2):
            return _PACKERS[precision]
    except (AttributeError, RuntimeError, TypeError):
        pass
    if precision != "int8":
        return _plain
    notify(f"this processor or torch has no fast {precision} arithmetic, so fp32 is used")
    return _packer("fp32")


def is_plain_linear(module: nn.Module) -> bool:
    return type(module).forward is nn.Linear.forward


def can_be_packed(models: Sequence[Any]) -> bool:
    return all(weight.is_cpu and weight.dtype == torch.float32 for model in models for weight in model.parameters())


class PackedLinear:
    """A frozen linear layer. It packs a copy of the weights on first use, and never touches the originals."""

    def __init__(self, weight: Tensor, bias: Tensor | None, precision: str) -> None:
        self._weight = weight.detach()
        self._bias = None if bias is None else bias.detach()
        self._precision = precision

    @functools.cached_property
    def product(self) -> Product:
        return _packer(self._precision)(self._weight, self._bias)

    @functools.cached_property
    def transposed(self) -> Product:
        return _packer(self._precision)(self._weight.t(), None)

    def __call__(self, x: Tensor) -> Tensor:
        if self._precision != "int8" and x.numel() >= _ROWS_FOR_STOCK * x.shape[-1]:
            return F.linear(x, self._weight, self._bias)
        if x.requires_grad and torch.is_grad_enabled():
            return _FrozenProduct.apply(x, self)
        return self.product(x, False)


class _FrozenProduct(torch.autograd.Function):
    """Gradients reach the input, for fitting an edit, but not the weights."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, linear: PackedLinear) -> Tensor:
        ctx.linear = linear
        # detach: the operator returns a view, and autograd would forbid an in-place ReLU on that.
        return linear.product(x, False).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.linear.transposed(gradient, False), None
