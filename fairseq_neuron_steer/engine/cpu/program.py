"""Lists of kernel calls, which a team of threads runs without the GIL."""

from __future__ import annotations

import math
import queue
import struct
import threading
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import torch

from fairseq_neuron_steer.engine.cpu.layout import INSTRUCTION, KERNELS
from fairseq_neuron_steer.engine.cpu.library import entry_point

# Beyond this many threads on one batch, waiting for each other costs more than they add.
LARGEST_TEAM = 8
_NUMBER_OF = {name: number for number, name in enumerate(KERNELS)}
_CACHE_LINE = 64
_SETTING_THREADS = threading.Lock()

# Gets a site, a layer and its activations [rows, width], which it may change in place.
# In a program of several members, they come in turn.
Visit = Callable[[str, int, np.ndarray], None]


def zeros(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    """Starts on a cache line, and takes no memory until it is written to."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def stride(array: np.ndarray) -> int:
    return array.strides[0] // array.itemsize


class Team:
    """The calling thread, and `size` - 1 helpers that start when first needed and end with the block."""

    def __init__(self, size: int = 1) -> None:
        self.size = size
        self._run: Any = entry_point()
        self._inboxes: list[queue.SimpleQueue[tuple[int, ...] | None]] = []
        self._done: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._arrivals = zeros(8, dtype=np.int64)

    def __enter__(self) -> Team:
        return self

    def __exit__(self, *_: object) -> None:
        for inbox in self._inboxes:
            inbox.put(None)

    def run(self, instructions: np.ndarray, rows: np.ndarray) -> None:
        size, self._arrivals[0] = min(self.size, LARGEST_TEAM), 0
        while len(self._inboxes) < size - 1:
            inbox: queue.SimpleQueue[tuple[int, ...] | None] = queue.SimpleQueue()
            threading.Thread(target=self._help, args=(inbox,), name="neuron-steer helper", daemon=True).start()
            self._inboxes.append(inbox)
        work = instructions.ctypes.data, len(instructions), rows.ctypes.data, self._arrivals.ctypes.data
        for rank in range(1, size):
            self._inboxes[rank - 1].put((*work, rank, size))
        self._run(*work, 0, size)
        for _ in range(1, size):
            self._done.get()

    def _help(self, inbox: queue.SimpleQueue[tuple[int, ...] | None]) -> None:
        while (work := inbox.get()) is not None:
            self._run(*work)
            self._done.put(None)


class Program:
    """A tap is only a place where the program can stop, so it costs nothing until its site is wanted."""

    def __init__(self) -> None:
        # Every kernel reads its number of rows here.
        self.rows = zeros(1, dtype=np.int64)
        self._calls: list[list[int]] = []
        self._instructions = np.zeros((0, INSTRUCTION), np.int64)
        self._taps: list[tuple[int, str, int, np.ndarray]] = []
        self._arrays: list[np.ndarray] = []

    def call(self, kernel: str, *arguments: np.ndarray | float | None) -> None:
        """The arguments after the kernel's `rows`. An array goes as its address, and None as a null pointer."""
        words = [_NUMBER_OF[kernel], *self.words(*arguments)]
        self._calls.append(words + [0] * (INSTRUCTION - len(words)))

    def words(self, *arguments: np.ndarray | float | None) -> list[int]:
        """As kernels read them. The program keeps the arrays alive."""
        self._arrays += [argument for argument in arguments if isinstance(argument, np.ndarray)]
        return list(map(_word, arguments))

    def tap(self, site: str, layer: int, values: np.ndarray) -> None:
        self._taps.append((len(self._calls), site, layer, values))

    def run(self, team: Team, sites: Collection[str] = (), visit: Visit | None = None) -> None:
        if len(self._instructions) != len(self._calls):
            self._instructions = np.array(self._calls, np.int64)
        if sites and (missing := set(sites) - {site for _, site, _, _ in self._taps}):
            raise NotImplementedError(f"the fast path has no tap for the site '{min(missing)}'")
        done = 0
        for place, site, layer, values in self._taps if sites else ():
            if site in sites and visit is not None:
                if place > done:
                    team.run(self._instructions[done:place], self.rows)
                visit(site, layer, values[: self.rows[0]])
                done = place
        if done < len(self._instructions):
            team.run(self._instructions[done:], self.rows)


def run_once(team: Team, kernel: str, rows: int, *arguments: np.ndarray | float | None) -> None:
    program = Program()
    program.rows[0] = rows
    program.call(kernel, *arguments)
    program.run(team)


def use_one_thread() -> None:
    """For torch's operators in this thread. torch also makes the number that of new threads, so that is set back."""
    with _SETTING_THREADS:
        usual = torch.get_num_threads()
        torch.set_num_threads(1)
        restorer = threading.Thread(target=torch.set_num_threads, args=(usual,))
        restorer.start()
        restorer.join()


def _word(argument: np.ndarray | float | None) -> int:
    if isinstance(argument, np.ndarray):
        return argument.ctypes.data
    return struct.unpack("q", struct.pack("d", argument))[0] if isinstance(argument, float) else int(argument or 0)
