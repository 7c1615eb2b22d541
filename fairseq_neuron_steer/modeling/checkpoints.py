"""Loading fairseq's checkpoints safely, and saying why one cannot be loaded."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from fairseq.logging import meters

from fairseq_neuron_steer.files import formats
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.fingerprint import FUSED_COPY

_METERS = (meters.AverageMeter, meters.TimeMeter, meters.StopwatchMeter)


def loader(load: Callable[..., Any]) -> Callable[..., Any]:
    # Checkpoints hold these plain records, which `weights_only` would refuse. Old ones use the meters' old module.
    old_names: list[Any] = [(meter, f"fairseq.meters.{meter.__name__}") for meter in _METERS]
    torch.serialization.add_safe_globals([argparse.Namespace, *_METERS, *old_names])

    @functools.wraps(load)
    def load_checkpoint_to_cpu(path: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        with formats.unpickling(path):
            try:
                state = load(path, *args, **kwargs)
                weights = state["model"]
            except (KeyError, TypeError, AttributeError) as error:
                raise UserError(f"{path} is not a fairseq checkpoint; give one that fairseq-train saved") from error
        for key in [key for key in weights if FUSED_COPY.fullmatch(key)]:
            del weights[key]
        return state

    return load_checkpoint_to_cpu


@contextmanager
def loading_explained(paths: Sequence[str], data: str | None) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "loading state_dict" not in str(error):
            raise
        cause = str(error).splitlines()[1].strip()[:200]
        raise UserError(
            f"{paths[0]} does not fit the model and dictionaries ({cause}); "
            "use the dict.*.txt files and languages that it was trained with"
        ) from error


def check_finite(models: Any, paths: list[str]) -> None:
    for model, path in zip(models, paths, strict=True):
        for name, weight in model.named_parameters():
            if not torch.isfinite(weight.detach().sum(dtype=torch.float32)):
                raise UserError(f"{path}: {name} holds NaN or infinite values; use an earlier checkpoint")
