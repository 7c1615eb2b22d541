"""The plugin's flags on fairseq-generate and fairseq-interactive."""

from __future__ import annotations

import functools
import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from types import ModuleType
from typing import Any

from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

from fairseq_neuron_steer.edits.settings import RecordSettings, Request, RunSettings, SteeringSettings
from fairseq_neuron_steer.files.errors import failures_reported
from fairseq_neuron_steer.files.startup import exit_quickly
from fairseq_neuron_steer.plugin.runs import GenerateRun, InteractiveRun

_RUNS = {"fairseq_cli.generate": GenerateRun, "fairseq_cli.interactive": InteractiveRun}
_GROUPS: dict[str, Any] = {"Steering": SteeringSettings, "Recording": RecordSettings, "Speed": RunSettings}


def install() -> None:
    """fairseq imports the user dir before it looks these functions up, so the flags need no --task."""
    add_generation_args, parse_args_and_arch = options.add_generation_args, options.parse_args_and_arch

    @functools.wraps(add_generation_args)
    def add_args(parser: ArgumentParser) -> Any:
        for title, settings in _GROUPS.items():
            settings.add_flags(parser, title)
        parser.add_argument("--encoding", default="utf-8", help="of text input with no byte-order mark")
        return add_generation_args(parser)

    @functools.wraps(parse_args_and_arch)
    def parse(*args: Any, **kwargs: Any) -> Any:
        parsed = parse_args_and_arch(*args, **kwargs)
        namespace = parsed[0] if isinstance(parsed, tuple) else parsed
        if hasattr(namespace, "steer_vector"):
            with failures_reported():
                _take_over_commands(Request.from_args(namespace))
            # The values leave the namespace: hydra would read paths such as ${x} as its own grammar.
            for flag in ("encoding", *(flag for settings in _GROUPS.values() for flag in settings.by_flag())):
                delattr(namespace, flag.replace("-", "_"))
        return parsed

    options.add_generation_args, options.parse_args_and_arch = add_args, parse


def _take_over_commands(request: Request) -> None:
    """Wrap the `main` that is about to be called: only there can the end of a run, or its failure, be seen."""
    for name in (*_RUNS, "__main__"):
        module = sys.modules.get(name)
        command = getattr(getattr(module, "__spec__", None), "name", None)
        if module is not None and command in _RUNS:
            stock = getattr(module.main, "__wrapped__", module.main)
            module.main = _running(stock, module, _RUNS[command], request)  # type: ignore[attr-defined]


def _running(main: Callable[[Any], Any], module: ModuleType, run: type, request: Request) -> Callable[[Any], Any]:
    @functools.wraps(main)
    def wrapped(cfg: Any) -> Any:
        exit_quickly()
        with failures_reported():
            _set_up_logging(module.__spec__.name)  # type: ignore[union-attr]
            cfg = convert_namespace_to_omegaconf(cfg) if isinstance(cfg, Namespace) else cfg
            return run(module, cfg, request).run(main)

    return wrapped


def _set_up_logging(command: str) -> None:
    """Keep fairseq's progress lines, on standard error, without its dump of the whole configuration."""
    level = os.environ.get("LOGLEVEL", "INFO").upper()
    logging.basicConfig(format="%(asctime)s | %(levelname)s | %(name)s | %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger().setLevel(level)
    if level != "DEBUG":
        logging.getLogger(command).addFilter(lambda record: isinstance(record.msg, str))
        logging.getLogger("fairseq.tasks.fairseq_task").setLevel(logging.WARNING)
