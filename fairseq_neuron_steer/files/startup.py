"""torch and fairseq make many lasting objects, and scanning them for garbage is a large part of start-up."""

from __future__ import annotations

import atexit
import functools
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing_quickly() -> Iterator[None]:
    """Pause the garbage collector, and then count what was made as old without scanning it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()
            gc.enable()


@functools.cache
def exit_quickly() -> None:
    """Spare a command the collections that Python runs as it shuts down."""
    atexit.register(gc.freeze)
