"""The error that users can mend, and how every command reports a failure."""

from __future__ import annotations

import errno
import functools
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

PROGRAM = "neuron-steer"

_EXTRA_OF_MODULE = {
    "transformers": "language",
    "matplotlib": "reports",
    "jinja2": "reports",
    "fastapi": "serve",
    "uvicorn": "serve",
    "dask": "cluster",
    "distributed": "cluster",
}


class UserError(ValueError):
    """Bad input or settings. The message is one line: where, what is wrong, and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(_shortened(message))


def _shortened(message: str) -> str:
    """Messages quote users' words, and one word may fill a line. Paths are seldom this long."""
    return re.sub(r"\S{400,}", lambda word: f"{word[0][:60]}…{word[0][-20:]}", message)


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put a file and line, or a flag, in front of any UserError raised inside the block."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def notify(message: str) -> None:
    """Tell the user something on standard error, which never mixes with results."""
    print(f"{PROGRAM}: {_shortened(message)}", file=sys.stderr, flush=True)


notify_once = functools.cache(notify)


@contextmanager
def failures_reported() -> Iterator[None]:
    """Turn every failure that is not a bug into one line and a non-zero exit.

    SIGTERM and SIGHUP unwind like an exception, so half-written files are removed on the way out.
    """
    if hasattr(sys.stdout, "reconfigure"):
        # Results are UTF-8 whatever the locale, and each finished line is out before any failure.
        sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
    owns_signals = threading.current_thread() is threading.main_thread()
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if owns_signals and hasattr(signal, name)]
    # One that is ignored, as SIGHUP is under nohup, stays so.
    previous = {n: signal.signal(n, _raise_interrupt) for n in endings if signal.getsignal(n) is not signal.SIG_IGN}
    try:
        yield
        sys.stdout.flush()
    except UserError as error:
        _exit(str(error))
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module not in _EXTRA_OF_MODULE:
            raise
        extra = _EXTRA_OF_MODULE[module]
        _exit(f"this needs {module}, from the '{extra}' extra: run pip install '.[{extra}]' in the project's folder")
    except KeyboardInterrupt as interrupt:
        number = interrupt.args[0] if interrupt.args else signal.SIGINT
        _exit(
            f"stopped by {signal.Signals(number).name} before the end; earlier result files are unchanged", 128 + number
        )
    except BrokenPipeError:
        _exit("the program reading the output closed the pipe before the end", 128 + 13)
    except OSError as error:
        _exit(_describe(error))
    finally:
        for ending, handler in previous.items():
            signal.signal(ending, handler)


def _raise_interrupt(number: int, _frame: object) -> NoReturn:
    raise KeyboardInterrupt(number)


def _describe(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{place}no room left to write; free some space or choose another output, and run again"
    if error.filename:
        return f"{place}{error.strerror}; check the path"
    return str(error)


def _exit(message: str, status: int = 1) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:
        # Python flushes again at exit, and would report the dead output a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    notify("error: " + " ".join(message.splitlines()))
    raise SystemExit(status)
