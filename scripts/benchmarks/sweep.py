"""Time a sweep of 20 distinct edits, with its scores and report, against plain `translate --no-fast-path` runs.

python scripts/benchmarks/sweep.py --data DIR [--lines 200] [--beam 1] [--plain-runs 3]
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fairseq_neuron_steer.files.tables import read_columns

COMMAND = [sys.executable, "-c", "from fairseq_neuron_steer.cli.main import main; main()"]
MODEL, VECTOR = "google-t5/t5-small", "passive2active"
STRENGTHS = [f"{step / 20:g}" for step in range(1, 21)]


def write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(line + "\n" for line in lines), "utf-8")


def seconds(folder: str, *words: str) -> float:
    """Start-up included."""
    start = time.perf_counter()
    subprocess.run([*COMMAND, *words], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="holds minimal_paraphrases")
    parser.add_argument("--lines", type=int, default=200)
    parser.add_argument("--beam", type=int, default=1)
    parser.add_argument("--plain-runs", type=int, default=3, help="their mean stands for all 20")
    args = parser.parse_args()
    table = args.data / "minimal_paraphrases" / "active_passive.train.tsv"
    passive, german = (column[: args.lines] for column in read_columns(table, ["paraphrase", "reference"]))
    with tempfile.TemporaryDirectory() as folder:
        write_lines(Path(folder, "input"), passive)
        write_lines(Path(folder, "human"), german)
        config = [f"model: {MODEL}", "input: input", "references: human", "detect: passive", f"beam: {args.beam}"]
        grid = f"grid: {{steer-vector: {VECTOR}, steer-strength: [{', '.join(STRENGTHS)}]}}"
        write_lines(Path(folder, "sweep.yaml"), [*config, grid])
        plain = (
            f"translate --model {MODEL} --input input --beam {args.beam} --raw --no-fast-path --steer-vector {VECTOR}"
        )
        timed = STRENGTHS[:: -(len(STRENGTHS) // args.plain_runs)][: args.plain_runs]
        one = statistics.mean(seconds(folder, *plain.split(), f"--steer-strength={value}") for value in timed)
        ours = seconds(folder, "sweep", "sweep.yaml", "--output=out")
    print(f"| {len(passive)} | {args.beam} | {one:.1f} s | {ours:.0f} s | {len(STRENGTHS) * one / ours:.1f}x |")


if __name__ == "__main__":
    main()
