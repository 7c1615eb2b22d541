"""Time decoding and recording beside their peers, and print each result as a row of a Markdown table.

    python scripts/benchmarks/speed.py --data DIR [--rows generate ctranslate2] [--model google-t5/t5-base]

DIR holds the public data (see docs/data.md). Run it on an idle machine. Each contender has a process of its own.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import contenders
import sacrebleu
import scale

from fairseq_neuron_steer.files.lines import read_lines

PLUGIN = Path(__file__).resolve().parents[2] / "fairseq_neuron_steer"
Row = tuple[str, str, str, str]


class Bench:
    def __init__(self, args: argparse.Namespace, work: Path) -> None:
        self.model, self.data, self.beams, self.work = args.model, args.data, args.beams, work
        self.source = list(read_lines(args.data / "wmt19" / "newstest2019-src.eng.txt"))
        self.reference = list(read_lines(args.data / "wmt19" / "newstest2019-ende-ref.de"))
        self.lines = self.source[: args.lines]

    def job(self, name: str, lines: list[str], **options: Any) -> Any:
        request = json.dumps({"model": self.model, "work": str(self.work), "lines": lines, **options})
        command = [sys.executable, contenders.__file__, name]
        return json.loads(subprocess.run(command, input=request, stdout=subprocess.PIPE, text=True, check=True).stdout)

    def fairseq(self, command: str, flags: list[str], steered: bool) -> tuple[float, float]:
        """Seconds of decoding by fairseq's own clock, and seconds in all."""
        folder = self.work / "base"
        if not folder.exists():
            self.job("transformer_base", [])
        words = [sys.executable, "-m", f"fairseq_cli.{command}", str(folder), f"--path={folder}/model.pt", *flags]
        # Random weights never end a sentence, so every hypothesis is made 25 tokens long.
        words += ["-s", "en", "-t", "de", "--min-len=24", "--max-len-b=24", "--cpu"]
        words += [f"--user-dir={PLUGIN}", f"--steer-vector={folder}/vector.pt"] if steered else []
        start = time.perf_counter()
        done = subprocess.run(words, capture_output=True, text=True, check=True)
        wall, log = time.perf_counter() - start, done.stdout + done.stderr
        if found := re.search(r"Translated (\d+) sentences .*\(([\d.]+) sentences/s", log):
            return int(found[1]) / float(found[2]), wall
        return float(re.findall(r"translation time: ([\d.]+)", log)[0]), wall

    def against_stock(self, title: str, command: str, flags: list[str]) -> Iterator[Row]:
        for beam in self.beams:
            ours, stock = (self.fairseq(command, [*flags, f"--beam={beam}"], steered) for steered in (True, False))
            ratio = f"{stock[0] / ours[0]:.2f}x ({stock[1] / ours[1]:.2f}x with start-up)"
            yield f"{title}, beam {beam}", f"{ours[0]:.2f} s", f"stock fairseq {stock[0]:.2f} s", ratio

    def generate(self) -> Iterator[Row]:
        flags = ["--dataset-impl=raw", "--batch-size=32"]
        return self.against_stock("steered `fairseq-generate`, transformer-base", "generate", flags)

    def interactive(self) -> Iterator[Row]:
        flags = [f"--input={self.work}/base/few.en"]
        return self.against_stock("steered `fairseq-interactive`, one sentence at a time", "interactive", flags)

    def ctranslate2(self) -> Iterator[Row]:
        for beam in self.beams:
            for precision, peer in (("fp32", "float32"), ("int8", "int8"), ("bf16", "int8")):
                ours = self.job("translate", self.lines, beam=beam, precision=precision, steered=True)
                if ours is None:
                    yield f"steered, {precision}, beam {beam}", "not on this processor", "", ""
                    continue
                theirs = self.job("ctranslate2", self.lines, beam=beam, precision=peer)
                speeds = [f"{len(self.lines) / run['seconds']:.1f} lines/s" for run in (ours, theirs)]
                ratio = f"{theirs['seconds'] / ours['seconds']:.2f}x"
                yield f"steered, {precision}, beam {beam}", speeds[0], f"CTranslate2 {peer} {speeds[1]}", ratio

    def overheads(self) -> Iterator[Row]:
        for beam in self.beams:
            spent = self.job("overheads", self.lines, beam=beam)
            for part in ("steering", "dumping every layer"):
                share = f"{spent[part] / spent['decoding']:+.1%}"
                yield (
                    f"cost of {part}, beam {beam}",
                    f"{spent[part]:.3f} s",
                    f"decoding {spent['decoding']:.1f} s",
                    share,
                )

    def record(self) -> Iterator[Row]:
        lines = self.source[: 4 * len(self.lines)]
        theirs = self.job("extract_one_by_one", lines)
        for precision in ("fp32", "int8"):
            ours = self.job("record", lines, precision=precision)
            speeds = f"{len(lines) / ours:.0f} lines/s", f"transformers, one by one {len(lines) / theirs:.0f} lines/s"
            yield f"`record`, {precision}", *speeds, f"{theirs / ours:.2f}x"

    def scale(self) -> Iterator[Row]:
        return scale.rows(self.model, self.data, self.work)

    def agreement(self) -> Iterator[Row]:
        """On the whole test set, which takes long."""
        for beam in self.beams:
            tuned = self.job("translate", self.source, beam=beam)["translations"]
            for title, options in (
                ("`--no-fast-path`", {"fast_path": False}),
                ("int8", {"precision": "int8"}),
                ("bf16", {"precision": "bf16"}),
            ):
                if (run := self.job("translate", self.source, beam=beam, **options)) is not None:
                    other = run["translations"]
                    bleu = [
                        f"BLEU {sacrebleu.corpus_bleu(lines, [self.reference]).score:.2f}" for lines in (other, tuned)
                    ]
                    differing = sum(one != two for one, two in zip(tuned, other, strict=True))
                    yield (
                        f"{title}, beam {beam}",
                        bleu[0],
                        f"tuned fp32 {bleu[1]}",
                        f"{differing} of {len(tuned)} differ",
                    )


ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    row.__name__: row
    for row in (
        Bench.generate,
        Bench.interactive,
        Bench.ctranslate2,
        Bench.overheads,
        Bench.record,
        Bench.scale,
        Bench.agreement,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--beams", nargs="+", type=int, default=[5, 1])
    parser.add_argument("--lines", type=int, default=128, help="of newstest2019, for the timings")
    args = parser.parse_args()
    print("| work | this project | peer | result |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(args, Path(work))
        for name in args.rows:
            for row in ROWS[name](bench):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
