"""Ways to put a function in the path of a value inside a model. They go on a shadow, so none is ever removed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

Visit = Callable[[Tensor], Tensor]


def after(module: nn.Module, visit: Visit) -> None:
    """Visit a module's output, or the first element where that is a tuple."""
    module.register_forward_hook(lambda _module, _inputs, output: _visited(output, visit))


def before(module: nn.Module, visit: Visit) -> None:
    """Visit a module's first input."""
    module.register_forward_pre_hook(lambda _module, inputs: (visit(inputs[0]), *inputs[1:]))


def sum_before(norm: nn.Module, visit: Visit) -> None:
    """In a pre-norm layer a residual sum is a local variable that the next norm reads: change it there, in place."""
    before(norm, lambda x: x.copy_(visit(x.clone())))


def before_method(module: Any, name: str, visit: Visit) -> None:
    """Visit the argument of a method that has only one."""
    method = getattr(module, name)
    setattr(module, name, lambda value: method(visit(value)))


def after_method(module: Any, name: str, visit: Visit) -> None:
    """Like `after`, for what a method returns."""
    method = getattr(module, name)
    setattr(module, name, lambda *args, **kwargs: _visited(method(*args, **kwargs), visit))


def _visited(output: Any, visit: Visit) -> Any:
    return (visit(output[0]), *output[1:]) if isinstance(output, tuple) else visit(output)
