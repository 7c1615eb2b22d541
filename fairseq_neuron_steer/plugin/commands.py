"""The plugin's flags on fairseq-generate, fairseq-interactive, and copies of their scripts."""

from __future__ import annotations

import argparse
import functools
import inspect
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from fairseq import tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from omegaconf import OmegaConf

from fairseq_neuron_steer.edits.settings import Flags, RecordSettings, RunSettings, SteeringSettings
from fairseq_neuron_steer.files.errors import UserError, failures_reported
from fairseq_neuron_steer.files.process import set_up_command
from fairseq_neuron_steer.modeling.checkpoints import loading_explained
from fairseq_neuron_steer.modeling.wrapping import mix_in
from fairseq_neuron_steer.plugin.runs import GenerateTask, InteractiveTask, Run

_GROUPS: dict[str, Any] = {"Steering": SteeringSettings, "Recording": RecordSettings, "Speed": RunSettings}
_PARSING_MODULES = ("argparse", "fairseq.options", __name__)
_NOT_A_COMMAND = (
    "this script does not decode as fairseq-generate and fairseq-interactive do (parse the flags, call main, and "
    "there call task.inference_step), so the plugin's flags cannot act; use one of those, or the Python API"
)


class _Parser(argparse.ArgumentParser):
    def parse_known_args(self, *args: Any, **kwargs: Any) -> Any:
        namespace, rest = super().parse_known_args(*args, **kwargs)
        own = ["encoding", *(flag.replace("-", "_") for settings in _GROUPS.values() for flag in settings.by_flag())]
        with failures_reported():
            is_asked = any(getattr(namespace, name) != self.get_default(name) for name in own)
            _take_over_script(Flags.from_args(namespace), hasattr(namespace, "buffer_size"), is_asked)
        # The values leave the namespace: hydra would read paths such as ${x} as its own grammar.
        for name in own:
            delattr(namespace, name)
        return namespace, rest


def with_flags(add_generation_args: Callable[[argparse.ArgumentParser], Any]) -> Callable[..., Any]:
    @functools.wraps(add_generation_args)
    def add_args(parser: argparse.ArgumentParser) -> Any:
        for title, settings in _GROUPS.items():
            settings.add_flags(parser, title)
        parser.add_argument("--encoding", default="utf-8", help="of text input with no byte-order mark")
        return add_generation_args(mix_in(parser, _Parser))

    return add_args


def _take_over_script(flags: Flags, is_interactive: bool, is_asked: bool) -> None:
    """Wrap the `main` that the parsing script is about to call: only there can a run's end, or failure, be seen."""
    frame = inspect.currentframe()
    while frame and frame.f_back and frame.f_globals["__name__"] in _PARSING_MODULES:
        frame = frame.f_back
    assert frame is not None
    script, needed = frame.f_globals, ["main", "buffered_read"][: 1 + is_interactive]
    calls_main = "main" in frame.f_code.co_names and frame.f_code.co_name != "main"
    # With none of the plugin's flags, a script is left alone unless it is fairseq's own or a copy.
    is_ours = is_asked or "get_symbols_to_strip_from_output" in script
    if calls_main and is_ours and all(callable(script.get(name)) for name in needed):
        set_up_command()
        _set_up_logging()
        main = getattr(script["main"], "stock", script["main"])
        script["main"] = functools.partial(_main, main, script, flags, is_interactive, is_asked)
        script["main"].stock = main
    elif is_asked:
        raise UserError(_NOT_A_COMMAND)


def _main(
    main: Any, script: dict[str, Any], flags: Flags, is_interactive: bool, is_asked: bool, cfg: Any = None, *args: Any
) -> Any:
    setup_task, mixin = tasks.setup_task, InteractiveTask if is_interactive else GenerateTask

    def setup_own_task(*args: Any, **kwargs: Any) -> Any:
        """The command's own task is the first. Later ones, such as that of --lm-path, are left alone."""
        tasks.setup_task = setup_task
        task = mix_in(setup_task(*args, **kwargs), mixin)
        task.join(run)
        if is_interactive:
            undo.callback(script.update, buffered_read=script["buffered_read"])
            script["buffered_read"] = task.buffered_read
        return task

    with failures_reported(), ExitStack() as undo, ExitStack() as outputs:
        undo.callback(script.update, main=main)
        undo.callback(setattr, tasks, "setup_task", setup_task)
        cfg = convert_namespace_to_omegaconf(cfg) if isinstance(cfg, argparse.Namespace) else cfg
        if not OmegaConf.is_config(cfg):
            raise UserError(_NOT_A_COMMAND)
        run = Run(cfg, flags, outputs)
        mixin.before(run)
        tasks.setup_task = setup_own_task
        try:
            with loading_explained(run.paths):
                result = main(cfg, *args)
        except Exception as error:
            # fairseq checks its own flags with assertions and bare exceptions.
            if type(error) in (AssertionError, Exception) and error.args and not run.has_decoded:
                raise UserError(f"fairseq refuses these settings: {error}") from error
            raise
        if is_asked and not run.has_decoded and run.lines != 0 and cfg.dataset.num_shards == 1:
            raise UserError(_NOT_A_COMMAND)
        return result


def _set_up_logging() -> None:
    """Keep fairseq's progress lines, on standard error, without its debug lines or its dump of the configuration."""
    level, handler = os.environ.get("LOGLEVEL", "INFO").upper(), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s | %(levelname)s | %(name)s | %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.root.handlers[:] = [*(h for h in logging.root.handlers if type(h) is not logging.StreamHandler), handler]
    logging.root.setLevel(level)
    if level != "DEBUG":
        handler.addFilter(lambda record: isinstance(record.msg, str))
        logging.getLogger("fairseq.tasks.fairseq_task").setLevel(logging.WARNING)
