"""Loading fairseq's checkpoints and dictionaries, and naming the true cause when one cannot be loaded."""

from __future__ import annotations

import functools
import re
import traceback
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.file_io import PathManager
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.tasks import TASK_REGISTRY

from fairseq_neuron_steer.files import formats
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.fingerprint import FUSED_COPY
from fairseq_neuron_steer.modeling.unpickling import read_checkpoint

_ENTRY = re.compile(r"(?P<symbol>.+?) [-+]?\d+(?P<overwrite> #fairseq:overwrite)?")


def loader(stock: Any) -> Callable[..., Any]:
    """In place of fairseq's `load_checkpoint_to_cpu`, which is left only to bring the settings up to date."""

    @functools.wraps(stock)
    def load_checkpoint_to_cpu(path: str, *args: Any, mmap: bool = False, **kwargs: Any) -> dict[str, Any]:
        state = read_checkpoint(PathManager.get_local_path(path), mmap)
        for key in [key for key in state["model"] if FUSED_COPY.fullmatch(key)]:
            del state["model"][key]
        # The same code, with a torch.load of its own that hands over what was just read.
        reader = types.SimpleNamespace(**vars(torch) | {"load": lambda *_, **__: state})
        upgrade = types.FunctionType(stock.__code__, stock.__globals__ | {"torch": reader}, argdefs=stock.__defaults__)
        try:
            return upgrade(path, *args, **kwargs)
        except Exception as error:
            for kind, name, known in (("architecture", "arch", ARCH_MODEL_REGISTRY), ("task", "task", TASK_REGISTRY)):
                if (value := getattr(state.get("args"), name, None)) not in (None, *known):
                    raise _unregistered(path, kind, value) from error
            cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
            raise UserError(
                f"{path} is whole, but this fairseq cannot read its settings ({cause}); "
                "change that setting in the file, or use the fairseq that saved it"
            ) from error

    return load_checkpoint_to_cpu


@contextmanager
def loading_explained(paths: Sequence[str]) -> Iterator[None]:
    """Around setting up a task and building its models."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        # fairseq's own messages name neither the file nor the cause, but its stack does.
        for frame, _ in traceback.walk_tb(error.__traceback__):
            place, values = (frame.f_globals["__name__"], frame.f_code.co_name), frame.f_locals
            if place == ("fairseq.data.dictionary", "add_from_file") and isinstance(values["f"], str):
                _check_dictionary(values["f"])
            if place == ("fairseq.models", "build_model") and values["model"] is None:
                raise _unregistered(paths[0], "architecture", values["model_type"]) from error
            if place == ("fairseq.tasks", "setup_task") and values["task"] is None:
                raise _unregistered(paths[0], "task", values["task_name"]) from error
        text = str(error)
        if "loading state_dict" in text:
            raise UserError(
                f"{paths[0]} does not fit the model and dictionaries ({text.splitlines()[1].strip()[:200]}); "
                "use the dict.*.txt files and languages that it was trained with"
            ) from error
        raise


def _unregistered(path: str, kind: str, name: object) -> UserError:
    return UserError(f"{path} needs the {kind} '{name}', which fairseq does not know; give the --user-dir that has it")


def _check_dictionary(path: str) -> None:
    formats.refuse_lfs_pointer(path)
    remedy = "copy the dictionary that the model was trained with again"
    seen = dict.fromkeys(Dictionary().symbols, "fairseq's own special tokens")
    for number, line in enumerate(
        Path(path).read_text("utf-8", "surrogateescape").removesuffix("\n").split("\n"), start=1
    ):
        entry, place = _ENTRY.fullmatch(line.rstrip()), f"{path}, line {number}"
        if re.search("[\udc80-\udcff]", line):
            raise UserError(f"{place}: not UTF-8 text; {remedy}")
        if entry is None:
            raise UserError(f"{place}: {line!r} is not a symbol, a space and a count; {remedy}, or add a count of 1")
        if entry["symbol"] in seen and not entry["overwrite"]:
            raise UserError(
                f"{place}: {entry['symbol']!r} is a duplicate of {seen[entry['symbol']]}; {remedy}, "
                "or end the line with #fairseq:overwrite"
            )
        seen[entry["symbol"]] = f"line {number}"


def check_finite(models: Any, paths: list[str]) -> None:
    for model, path in zip(models, paths, strict=True):
        for name, weight in model.named_parameters():
            if not torch.isfinite(weight.detach().sum(dtype=torch.float32)):
                raise UserError(f"{path}: {name} holds NaN or infinite values; use an earlier checkpoint")
