"""Reading a fairseq checkpoint as plain data, whatever the environment or fairseq would allow."""

from __future__ import annotations

import argparse
import ast
import pickle
import re
import threading
import zipfile
from typing import Any

import numpy as np
import torch
from fairseq.logging import meters

from fairseq_neuron_steer.files import formats
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike

_METERS = (meters.AverageMeter, meters.TimeMeter, meters.StopwatchMeter, meters.SumMeter)
# torch keeps one list of allowed names for the whole process.
_ONE_AT_A_TIME = threading.Lock()
_PATH_SETTING = re.compile(r"data|.*(dir|path|file|dict|model|codes|pref|project|name)s?")


def allow_plain_records() -> None:
    """Let `weights_only` pass the records that checkpoints hold, under their old modules' names too."""
    allowed: list[Any] = [argparse.Namespace, *_METERS, *((m, f"fairseq.meters.{m.__name__}") for m in _METERS)]
    allowed += [np.ndarray, np.dtype, *{type(np.dtype(code)) for code in "?" + np.typecodes["AllInteger"] + "efd"}]
    for value in (np.zeros(1), np.float64(0)):
        build: Any = value.__reduce__()[0]
        allowed += [(build, f"numpy.{core}.multiarray.{build.__name__}") for core in ("core", "_core")]
    torch.serialization.add_safe_globals(allowed)


class _StandIn:
    """Takes the place of an omegaconf class, or of a type that one names. It only keeps what it is given."""

    name = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def read_checkpoint(path: PathLike, mmap: bool = False) -> dict[str, Any]:
    """`mmap` spares a copy, for a caller that is done with the tensors before the file can change."""
    with formats.unpickling(path), _ONE_AT_A_TIME:
        state = _load(path, mmap and zipfile.is_zipfile(path))
    if not isinstance(state, dict) or not isinstance(state.get("model"), dict) or not state.keys() & {"args", "cfg"}:
        raise UserError(f"{path} is not a fairseq checkpoint; give one that fairseq-train saved")
    _refuse_calls({key: state.get(key) for key in ("args", "cfg")}, "", path)
    return state


def _load(path: PathLike, mmap: bool) -> Any:
    """omegaconf's containers name an open-ended set of types, so each gets a stand-in when torch meets it."""
    stand_ins: dict[str, type] = {}
    while True:
        try:
            with torch.serialization.safe_globals([(kind, name) for name, kind in stand_ins.items()]):
                state = torch.load(str(path), map_location="cpu", weights_only=True, mmap=mmap)
            return _plain(state, path) if stand_ins else state
        except pickle.UnpicklingError as error:
            name = formats.refused_name(error)
            if name is None or name in stand_ins or not (stand_ins or name.startswith("omegaconf.")):
                raise
            stand_ins[name] = type("StandIn", (_StandIn,), {"name": name})


def _plain(value: Any, path: PathLike) -> Any:
    """With omegaconf's containers as dicts and lists. Any other stand-in is refused."""
    if isinstance(value, _StandIn) and value.name.startswith("omegaconf.") and isinstance(value.state, dict):
        content: Any = value.state.get("_content", value.state.get("_val"))
        is_enum = value.name.endswith("EnumNode") and isinstance(content, _StandIn)
        return _plain(content.arguments[-1] if is_enum else content, path)
    if isinstance(value, _StandIn) or (isinstance(value, type) and issubclass(value, _StandIn)):
        raise formats.refusal(path, f"the Python object {value.name}")
    items = vars(value) if isinstance(value, argparse.Namespace) else value
    if isinstance(items, dict):
        for key, item in items.items():
            items[key] = _plain(item, path)
    return type(value)(_plain(item, path) for item in value) if type(value) in (list, tuple) else value


def _refuse_calls(value: Any, key: str, path: PathLike) -> None:
    """fairseq passes some settings to eval(), and none of them needs a call."""
    if isinstance(value, argparse.Namespace | dict):
        for name, item in (value if isinstance(value, dict) else vars(value)).items():
            _refuse_calls(item, str(name), path)
    elif isinstance(value, list | tuple):
        for item in value:
            _refuse_calls(item, key, path)
    elif isinstance(value, str) and "(" in value and not _PATH_SETTING.fullmatch(key):
        try:
            parts = list(ast.walk(ast.parse(value.strip(), mode="eval")))
        except (SyntaxError, ValueError):
            return
        if any(isinstance(part, ast.Call) for part in parts):
            raise formats.refusal(path, f"{value!r} in its setting {key}")
