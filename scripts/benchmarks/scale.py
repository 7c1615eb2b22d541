"""The `scale` rows of speed.py: each command, start-up included, on an input and on a tenth of it."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

COMMANDS = {
    "translate": "translate --model {model} --input news.en --output out.de --beam 1",
    "record": "record --model {model} --input news.en --output run.hdf5",
    "export": "export run.hdf5 --output neurox.hdf5",
    "explore": "explore run.hdf5 --output page.html",
    "score": "score --input out.de --reference news.de --lang de --detect passive",
    "paraphrase --no-fluency": "paraphrase --input news.en --to passive --no-fluency --output made.tsv",
    "correlate": "correlate --model {model} --pairs pairs.tsv --output correlations",
    "probe --quick": "probe --model {model} --train words.conllu --test few.conllu --label upos --quick --output probe",
    "fit --method mean-diff": "fit --model {model} --pairs pairs.tsv --from paraphrase --to sentence "
    "--method mean-diff --output edit.pt",
}


def write_inputs(data: Path, folder: Path, share: float) -> None:
    folder.mkdir()
    for name, source, end, part in (
        ("news.en", "wmt19/newstest2019-src.eng.txt", b"\n", share),
        ("news.de", "wmt19/newstest2019-ende-ref.de", b"\n", share),
        ("pairs.tsv", "minimal_paraphrases/active_passive.train.tsv", b"\n", share),
        ("words.conllu", "ud/en_ewt-ud-dev.conllu", b"\n\n", share),
        ("few.conllu", "ud/en_ewt-ud-test.conllu", b"\n\n", share / 10),
    ):
        records = (data / source).read_bytes().rstrip().split(end)
        (folder / name).write_bytes(end.join(records[: round(part * len(records))]) + end)


def measured(command: str, folder: Path) -> tuple[float, float]:
    """Seconds, and peak memory in MiB."""
    words = [Path(sys.executable).with_name("neuron-steer"), *shlex.split(command)]
    start = time.perf_counter()
    process = subprocess.Popen(words, cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"neuron-steer {command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def rows(model: str, data: Path, work: Path) -> Iterator[tuple[str, str, str, str]]:
    folders = {work / "whole": 1.0, work / "tenth": 0.1}
    for folder, share in folders.items():
        write_inputs(data, folder, share)
    for title, command in COMMANDS.items():
        whole, tenth = (measured(command.format(model=model), folder) for folder in folders)
        figures = [f"{seconds:.1f} s, {memory:,.0f} MiB" for seconds, memory in (whole, tenth)]
        growth = f"{whole[0] / tenth[0]:.1f}x the time, {whole[1] / tenth[1] - 1:+.0%} memory"
        yield f"`{title}`", figures[0], f"a tenth: {figures[1]}", growth
