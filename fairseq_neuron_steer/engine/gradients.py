"""Backward passes through a frozen model, on every core."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.engine.core import Engine
from fairseq_neuron_steer.engine.cpu.program import use_one_thread
from fairseq_neuron_steer.engine.cpu.training import TrainingLinear
from fairseq_neuron_steer.engine.packed import PackedLinear, can_be_packed
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing

# Narrower models spend their time elsewhere than in matrix products.
_NARROWEST_FOR_KERNELS = 256


def is_worth_kernels(engine: Engine) -> bool:
    is_wide = engine.describe()[0].shape()[1] >= _NARROWEST_FOR_KERNELS
    return is_wide and engine.settings == RunSettings() and engine.fast_path() is not None


class Trainers:
    """Runs the parts of a batch: side by side on the kernels, one for each core; or else whole, on torch's threads."""

    def __init__(self, engine: Engine) -> None:
        fast = engine.fast_path() if is_worth_kernels(engine) else None
        self.forcing = TeacherForcing(engine, linears=fast.training_linears() if fast else None)
        self.count = torch.get_num_threads() if fast else 1
        self._pool = ThreadPoolExecutor(self.count, initializer=use_one_thread) if fast else None
        run = engine.settings
        self._packs = (
            partial(PackedLinear, precision=run.precision) if run.fast_path and can_be_packed(engine.models) else None
        )

    def map(self, work: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
        return list((self._pool.map if self._pool else map)(work, parts))

    def linear(self, weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
        if self._pool:
            return TrainingLinear(weight, bias)
        return (
            self._packs(weight, bias) if self._packs else partial(torch.nn.functional.linear, weight=weight, bias=bias)
        )


@contextmanager
def gradients_on() -> Iterator[None]:
    # cuDNN has no backward pass for an LSTM in evaluation mode.
    with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
        yield
