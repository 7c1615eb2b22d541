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
from fairseq_neuron_steer.files.tables import read_columns

PLUGIN = Path(__file__).resolve().parents[2] / "fairseq_neuron_steer"
Row = tuple[str, str, str, str]


class Bench:
    def __init__(self, args: argparse.Namespace, work: Path) -> None:
        self.model, self.data, self.beams, self.work = args.model, args.data, args.beams, work
        self.source = list(read_lines(args.data / "wmt19" / "newstest2019-src.eng.txt"))
        self.reference = list(read_lines(args.data / "wmt19" / "newstest2019-ende-ref.de"))
        self.lines, self.layouts = self.source[-args.lines :], args.layouts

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
            for precision, peer in (("fp32", "float32"), ("int8", "int8")):
                ours = self.job("translate", self.lines, beam=beam, precision=precision)
                theirs = self.job("ctranslate2", self.lines, beam=beam, precision=peer, layouts=self.layouts)
                speeds = [f"{len(self.lines) / run['seconds']:.1f} lines/s" for run in (ours, theirs)]
                peer_speed = f"CTranslate2 {speeds[1]} ({theirs['layout']})"
                yield (
                    f"steered, {precision}, beam {beam}",
                    speeds[0],
                    peer_speed,
                    f"{theirs['seconds'] / ours['seconds']:.2f}x",
                )

    def record(self) -> Iterator[Row]:
        lines = self.source[-4 * len(self.lines) :]
        theirs = self.job("extract_one_by_one", lines)
        for precision in ("fp32", "int8"):
            ours = self.job("record", lines, precision=precision)
            speeds = f"{len(lines) / ours:.0f} lines/s", f"transformers, one by one {len(lines) / theirs:.0f} lines/s"
            yield f"`record`, {precision}", *speeds, f"{theirs / ours:.2f}x"

    def checked(self) -> Iterator[Row]:
        """Each edit runs on text that it concerns throughout, which is its slowest case."""
        (turns,) = read_columns(self.data / "cocoa_mt" / "dev.tsv", ["source"])
        pairs = read_columns(self.data / "minimal_paraphrases" / "active_passive.dev.tsv", ["sentence", "paraphrase"])
        texts = {None: self.lines, "informal": turns, "passive2active": pairs[1], "active2passive": pairs[0]}
        for beam in self.beams:
            for edit, lines in texts.items():
                raw, checked = self.job("checked", lines[: len(self.lines)], beam=beam, edit=edit)
                title = f"checked, {f'`{edit}`' if edit else 'no edit'}, beam {beam}"
                yield title, f"{checked:.1f} s", f"`--raw` {raw:.1f} s", f"{checked / raw:.2f}x the time"

    def scale(self) -> Iterator[Row]:
        return scale.rows(self.model, self.data, self.work)

    def agreement(self) -> Iterator[Row]:
        """The fast path against fairseq's modules, under a ready edit."""
        references = [self.reference[-len(self.lines) :]]
        for beam in self.beams:
            plain = self.job("translate", self.lines, beam=beam, edit="passive2active", fast_path=False)
            for precision in ("fp32", "bf16", "int8"):
                fast = self.job("translate", self.lines, beam=beam, edit="passive2active", precision=precision)
                bleu = [f"BLEU {sacrebleu.corpus_bleu(r['translations'], references).score:.2f}" for r in (fast, plain)]
                rows = zip(fast["translations"], plain["translations"], fast["scores"], plain["scores"], strict=True)
                gaps = [abs(one - other) for text, same, one, other in rows if text == same]
                result = f"{len(gaps)} of {len(self.lines)} lines equal, their scores within {max(gaps):.4f}"
                yield f"{precision}, beam {beam}", bleu[0], f"`--no-fast-path` {bleu[1]}", result


ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    row.__name__: row
    for row in (
        Bench.generate,
        Bench.interactive,
        Bench.ctranslate2,
        Bench.record,
        Bench.checked,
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
    parser.add_argument("--lines", type=int, default=192, help="the last of newstest2019, which has 1997")
    parser.add_argument("--layouts", type=int, default=3, help="of CTranslate2 to try, up to 3")
    args = parser.parse_args()
    print("| work | this project | peer | result |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(args, Path(work))
        for name in args.rows:
            for row in ROWS[name](bench):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
