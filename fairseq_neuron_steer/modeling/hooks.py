"""Ways to put a function in the path of a value inside a model. They go on a shadow, so none is ever removed."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

Visit = Callable[[Tensor], Tensor]


def after(module: nn.Module, visit: Visit) -> None:
    """Visit a module's output, or the first element where that is a tuple."""

    def hook(_module: nn.Module, _inputs: Any, output: Any) -> Any:
        return (visit(output[0]), *output[1:]) if isinstance(output, tuple) else visit(output)

    module.register_forward_hook(hook)


def before(module: nn.Module, visit: Visit) -> None:
    """Visit a module's first input."""
    module.register_forward_pre_hook(lambda _module, inputs: (visit(inputs[0]), *inputs[1:]))


def first_residual(layer: Any, visit: Visit) -> None:
    """In a pre-norm layer the sum is a local variable: visit the first of the two calls that make one."""
    add, is_first = layer.residual_connection, itertools.cycle([True, False])
    layer.residual_connection = lambda x, residual: visit(add(x, residual)) if next(is_first) else add(x, residual)
