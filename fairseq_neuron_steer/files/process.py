"""Settings of the whole process. Only a command's entry point makes them: a library must not."""

from __future__ import annotations

import atexit
import functools
import gc
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@functools.cache
def set_up_command() -> None:
    # torch and fairseq make many lasting objects, and scanning them for garbage is a large part of start-up and exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # oneDNN and torch each keep a kernel of over half a megabyte for every shape, by default up to 1,024.
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")
    ignore_fairseqs_warnings()


def ignore_fairseqs_warnings() -> None:
    """These are about how fairseq calls hydra and torch. A library call does this inside `catch_warnings`."""
    warnings.filterwarnings(
        "ignore", message=r"(?s).*(hydra\.cc/docs|version_base|'pin_memory' argument|torch\.jit\.script)"
    )
    for category in (UserWarning, FutureWarning):
        warnings.filterwarnings("ignore", module=r"(hydra|omegaconf|fairseq)(\.|$)", category=category)


@contextmanager
def keep_torch_out_of_spacy() -> Iterator[None]:
    """For a command that needs no torch: spaCy imports it if it can, which takes seconds and serves no pipeline here.

    Inside the block torch looks uninstalled, unless it is already loaded.
    """
    is_hidden = sys.modules.setdefault("torch", None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if is_hidden:
            sys.modules.pop("torch", None)
