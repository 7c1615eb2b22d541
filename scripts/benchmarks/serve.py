"""How fast `neuron-steer serve` answers, alone and under load, and whether load changes its answers or its memory.

    python scripts/benchmarks/serve.py --data DIR

The server is a process of its own. The clients are threads of this one, and share the machine with it.
"""

from __future__ import annotations

import argparse
import http.client
import itertools
import json
import re
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from fairseq_neuron_steer.engine.requests import Search
from fairseq_neuron_steer.experiments.model import ModelSource
from fairseq_neuron_steer.files.process import set_up_command

MODEL = "google-t5/t5-small"
EDITS = ("informal", "feminine", "passive2active", "past", None)
SHORT_WORDS, SHORT_SENTENCES = range(4, 9), 20
MEMORY_READINGS = 10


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
def server() -> Iterator[tuple[Client, psutil.Process]]:
    command = [sys.executable, "-c", "from fairseq_neuron_steer.cli.main import main; main()", "serve"]
    start = time.perf_counter()
    with psutil.Popen([*command, "--model", MODEL, "--device=cpu", "--port=0"], stdout=subprocess.PIPE) as process:
        try:
            port = int(re.findall(rb":(\d+)/", process.stdout.readline())[0])
            print(f"start-up: {time.perf_counter() - start:.1f} s")
            yield Client(port), process
        finally:
            process.terminate()


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def latency(client: Client, lines: Sequence[str]) -> None:
    for name, edit, raw in (
        ("no edit", None, False),
        ("informal, raw", "informal", True),
        ("informal", "informal", False),
    ):
        times = sorted(1000 * seconds(client.translate, line, edit, raw) for line in lines)
        print(f"a short sentence, {name}: median {statistics.median(times):.0f} ms, slowest {times[-1]:.0f} ms")


def file_rate(asked: Sequence[tuple[str, str | None]]) -> float:
    """The same lines and edits as one stream, as `translate` runs a file, once the model and the parsers are loaded."""
    model = ModelSource(MODEL, device="cpu").load()
    plans = {edit: model.steered(*filter(None, [edit])).plan for edit in EDITS}

    def run(own: Sequence[tuple[str, str | None]]) -> None:
        list(model.run(each for line, edit in own for each in model.checker.requests([line], plans[edit], Search())))

    run(asked[: 4 * len(EDITS)])
    return len(asked) / seconds(run, asked)


def load(client: Client, process: psutil.Process, asked: Sequence[tuple[str, str | None]], args: Any) -> float:
    """Requests a second."""
    alone = {each: client.translate(*each) for each in asked}
    sent = list(itertools.islice(itertools.cycle(asked), args.requests))
    different, memory, start = 0, [], time.perf_counter()
    with ThreadPoolExecutor(args.clients) as clients:
        for number, answer in enumerate(clients.map(lambda each: client.translate(*each), sent), start=1):
            different += answer != alone[sent[number - 1]]
            if number % max(1, len(sent) // MEMORY_READINGS) == 0:
                memory.append(f"{process.memory_info().rss / 1e6:.0f}")
    print(f"{different} of {len(sent):,} answers differ from those given alone")
    print(f"the server's resident memory along the way, in MB: {' '.join(memory)}")
    return len(sent) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="see docs/data.md")
    parser.add_argument("--lines", type=int, default=250, help="distinct ones, which are sent in turn")
    parser.add_argument("--requests", type=int, default=5000, help="0 measures only single sentences")
    parser.add_argument("--clients", type=int, default=32)
    args = parser.parse_args()
    set_up_command()
    treebank = re.findall(r"(?m)^# text = (.*)", (args.data / "ud/en_ewt-ud-test.conllu").read_text("utf-8"))
    sentences = [line for line in dict.fromkeys(treebank) if re.fullmatch(r"[A-Z].*[a-z][.?]", line)]
    short = [line for line in sentences if len(line.split()) in SHORT_WORDS and re.search(r"\byour?\b", line)]
    asked = list(zip([line for line in sentences if len(line.split()) <= 15][: args.lines], itertools.cycle(EDITS)))
    with server() as (client, process):
        latency(client, short[:SHORT_SENTENCES])
        rate = args.requests and load(client, process, asked, args)
    if rate:
        whole = file_rate(asked)
        print(f"{args.clients} clients: {rate:.1f} lines a second; as a file: {whole:.1f}; ratio {rate / whole:.0%}")


if __name__ == "__main__":
    main()
