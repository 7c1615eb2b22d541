"""Two ways to extend an object that fairseq made: a mixin for good, or a shadow for one call."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar

from torch import nn

Module = TypeVar("Module", bound=nn.Module)


def mix_in(instance: Any, mixin: type) -> Any:
    """Make `instance` one of a class that has the mixin in front of its own. Its attributes stay as they are."""
    if not isinstance(instance, mixin):
        instance.__class__ = _mixed(mixin, instance.__class__)
    return instance


@functools.cache
def _mixed(mixin: type, base: type) -> type:
    return type(base.__name__, (mixin, base), {"__module__": base.__module__})


def shadow(module: Module, memo: dict[nn.Module, Any] | None = None) -> Module:
    """A copy of a tree of modules on the same weights, to hook and change for one call while others use the original.

    `memo` gets the copy of each module.
    """
    memo = {} if memo is None else memo
    if module not in memo:
        memo[module] = copy = object.__new__(type(module))
        own = vars(copy)
        own.update(vars(module))
        own["_modules"] = {name: None if part is None else shadow(part, memo) for name, part in own["_modules"].items()}
        for kind in ("_forward_hooks", "_forward_pre_hooks"):
            own[kind] = OrderedDict((key, _as_original(hook, module)) for key, hook in own[kind].items())
    return memo[module]


def _as_original(hook: Callable[..., Any], module: nn.Module) -> Callable[..., Any]:
    """A user's hook still gets the module that it was put on."""
    return lambda _copy, *values: hook(module, *values)
