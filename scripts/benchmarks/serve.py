"""How fast `neuron-steer serve` answers, alone and under load, and whether load changes its answers or its memory.

The server is a process of its own. The clients are threads of this one, and share the machine with it.
"""

from __future__ import annotations

import http.client
import itertools
import json
import re
import statistics
import subprocess
import threading
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
from measuring import NEURON_STEER, Row, timed

from fairseq_neuron_steer.engine.requests import Search
from fairseq_neuron_steer.experiments.model import ModelSource
from fairseq_neuron_steer.files.process import set_up_command

EDITS = ("informal", "feminine", "passive2active", "past", None)
SHORT_WORDS, SHORT_SENTENCES = range(4, 9), 20
DISTINCT_LINES, CLIENTS, MEMORY_READINGS = 250, 32, 10


class Client(threading.local):
    """Each thread keeps one connection."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port)

    def translate(self, line: str, edit: str | None, raw: bool = False) -> dict[str, Any]:
        body = json.dumps({"text": [line], "edits": {edit: 1} if edit else {}, "raw": raw})
        self._connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
        reply = self._connection.getresponse()
        if reply.status != 200:
            raise SystemExit(f"{reply.status}: {reply.read().decode()}")
        return json.load(reply)["results"][0]


@contextmanager
def server(model: str) -> Iterator[tuple[Client, psutil.Process]]:
    command = [NEURON_STEER, "serve", "--model", model, "--device=cpu", "--port=0"]
    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            port = int(re.findall(rb":(\d+)/", process.stdout.readline())[0])
            yield Client(port), process
        finally:
            process.terminate()


def latency(client: Client, lines: Sequence[str]) -> Iterator[Row]:
    for name, edit, raw in (
        ("no edit", None, False),
        ("informal, raw", "informal", True),
        ("informal", "informal", False),
    ):
        times = sorted(1000 * timed(client.translate, line, edit, raw)[0] for line in lines)
        yield (
            f"a short sentence, {name}",
            f"median {statistics.median(times):.0f} ms",
            "",
            f"slowest {times[-1]:.0f} ms",
        )


def file_rate(name: str, asked: Sequence[tuple[str, str | None]]) -> float:
    """The same lines and edits as one stream, as `translate` runs a file, once the model and the parsers are loaded."""
    model = ModelSource(name, device="cpu").load()
    plans = {edit: model.steered(*filter(None, [edit])).plan for edit in EDITS}

    def run(own: Sequence[tuple[str, str | None]]) -> None:
        list(model.run(each for line, edit in own for each in model.checker.requests([line], plans[edit], Search())))

    run(asked[: 4 * len(EDITS)])
    return len(asked) / timed(run, asked)[0]


def load(
    client: Client, process: psutil.Process, asked: Sequence[tuple[str, str | None]], requests: int
) -> tuple[float, str]:
    """Requests a second, and what the load did to the answers and the memory."""
    alone = {each: client.translate(*each) for each in asked}
    sent = list(itertools.islice(itertools.cycle(asked), requests))
    different, memory, start = 0, [], time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        for number, answer in enumerate(clients.map(lambda each: client.translate(*each), sent), start=1):
            different += answer != alone[sent[number - 1]]
            if number % max(1, len(sent) // MEMORY_READINGS) == 0:
                memory.append(f"{process.memory_info().rss / 1e6:.0f}")
    effects = (
        f"{different} of {len(sent):,} answers differ from those given alone; MB along the way: {' '.join(memory)}"
    )
    return len(sent) / (time.perf_counter() - start), effects


def rows(args: Namespace, _work: Path) -> Iterator[Row]:
    set_up_command()
    treebank = re.findall(r"(?m)^# text = (.*)", (args.data / "ud/en_ewt-ud-test.conllu").read_text("utf-8"))
    sentences = [line for line in dict.fromkeys(treebank) if re.fullmatch(r"[A-Z].*[a-z][.?]", line)]
    short = [line for line in sentences if len(line.split()) in SHORT_WORDS and re.search(r"\byour?\b", line)]
    asked = list(zip([line for line in sentences if len(line.split()) <= 15][:DISTINCT_LINES], itertools.cycle(EDITS)))
    with server(args.model) as (client, process):
        yield from latency(client, short[:SHORT_SENTENCES])
        rate, effects = load(client, process, asked, args.requests)
    whole = file_rate(args.model, asked)
    yield f"{CLIENTS} clients", f"{rate:.1f} lines/s", f"a file {whole:.1f} lines/s", f"{rate / whole:.0%}; {effects}"
