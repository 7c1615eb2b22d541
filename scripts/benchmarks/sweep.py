"""A sweep of 20 distinct edits, with its scores and report, against plain `translate --no-fast-path` runs."""

from __future__ import annotations

import statistics
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from measuring import Row, command_cost, write_lines

from fairseq_neuron_steer.files.tables import read_columns

VECTOR, LINES = "passive2active", 200
STRENGTHS = [f"{step / 20:g}" for step in range(1, 21)]
# The mean of their plain runs stands for all 20.
TIMED_STRENGTHS = ("1", "0.5")


def rows(args: Namespace, work: Path) -> Iterator[Row]:
    table = args.data / "minimal_paraphrases" / "active_passive.train.tsv"
    passive, german = (column[:LINES] for column in read_columns(table, ["paraphrase", "reference"]))
    write_lines(work / "input", passive)
    write_lines(work / "human", german)
    config = [f"model: {args.model}", "input: input", "references: human", "detect: passive", "beam: 1"]
    grid = f"grid: {{steer-vector: {VECTOR}, steer-strength: [{', '.join(STRENGTHS)}]}}"
    write_lines(work / "sweep.yaml", [*config, grid])
    plain = f"translate --model {args.model} --input input --output out.de --beam 1 --raw --no-fast-path"
    plain += f" --steer-vector {VECTOR} --steer-strength"
    one = statistics.mean(command_cost(f"{plain} {value}", work).seconds for value in TIMED_STRENGTHS)
    ours, points = command_cost("sweep sweep.yaml --output out", work).seconds, len(STRENGTHS)
    title = f"a sweep of {points} points on {len(passive)} lines, beam 1"
    yield title, f"{ours:.0f} s", f"`--no-fast-path` {points} × {one:.1f} s", f"{points * one / ours:.1f}x"
