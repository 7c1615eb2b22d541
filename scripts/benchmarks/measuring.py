"""What the parts of speed.py share. Nothing heavy is imported here, since a child inherits its parent's peak memory."""

from __future__ import annotations

import multiprocessing
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_neuron_steer.files.lines import read_lines

# The work, this project's figure, a peer's, and the result.
Row = tuple[str, str, str, str]
NEWS, NEWS_REFERENCE = "wmt19/newstest2019-src.eng.txt", "wmt19/newstest2019-ende-ref.de"
NEURON_STEER = Path(sys.executable).with_name("neuron-steer")


class Cost(NamedTuple):
    seconds: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_mib:,.0f} MiB"


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def process_cost(words: Sequence[str | Path], folder: Path, **variables: str) -> Cost:
    """Start-up is included."""
    start = time.perf_counter()
    process = subprocess.Popen(words, cwd=folder, stdout=sys.stderr, env=os.environ | variables)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{shlex.join(map(str, words))} failed")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def command_cost(command: str, folder: Path, **variables: str) -> Cost:
    return process_cost([NEURON_STEER, *shlex.split(command)], folder, **variables)


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def last_lines(path: Path, count: int) -> list[str]:
    return list(read_lines(path))[-count:]


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
