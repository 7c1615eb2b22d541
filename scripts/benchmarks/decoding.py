"""Decoding and recording beside their peers. Each contender has a process of its own."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import contenders
import sacrebleu
from measuring import NEWS, NEWS_REFERENCE, Row, last_lines

from fairseq_neuron_steer.files.tables import read_columns

PLUGIN = Path(__file__).resolve().parents[2] / "fairseq_neuron_steer"


def job(args: Namespace, work: Path, name: str, lines: list[str], **options: Any) -> Any:
    request = json.dumps({"model": args.model, "work": str(work), "lines": lines, **options})
    command = [sys.executable, contenders.__file__, name]
    return json.loads(subprocess.run(command, input=request, stdout=subprocess.PIPE, text=True, check=True).stdout)


def fairseq(args: Namespace, work: Path, command: str, flags: list[str], steered: bool) -> tuple[float, float]:
    """Seconds of decoding by fairseq's own clock, and seconds in all."""
    folder = work / "base"
    if not folder.exists():
        job(args, work, "transformer_base", [])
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


def against_stock(args: Namespace, work: Path, title: str, command: str, flags: list[str]) -> Iterator[Row]:
    for beam in args.beams:
        ours, stock = (fairseq(args, work, command, [*flags, f"--beam={beam}"], steered) for steered in (True, False))
        ratio = f"{stock[0] / ours[0]:.2f}x ({stock[1] / ours[1]:.2f}x with start-up)"
        yield f"{title}, beam {beam}", f"{ours[0]:.2f} s", f"stock fairseq {stock[0]:.2f} s", ratio


def generate(args: Namespace, work: Path) -> Iterator[Row]:
    flags = ["--dataset-impl=raw", "--batch-size=32"]
    return against_stock(args, work, "steered `fairseq-generate`, transformer-base", "generate", flags)


def interactive(args: Namespace, work: Path) -> Iterator[Row]:
    flags = [f"--input={work}/base/few.en"]
    return against_stock(args, work, "steered `fairseq-interactive`, one sentence at a time", "interactive", flags)


def ctranslate2(args: Namespace, work: Path) -> Iterator[Row]:
    news = last_lines(args.data / NEWS, args.lines)
    for beam in args.beams:
        for precision, peer in (("fp32", "float32"), ("int8", "int8")):
            ours = job(args, work, "translate", news, beam=beam, precision=precision)
            theirs = job(args, work, "ctranslate2", news, beam=beam, precision=peer, layouts=args.layouts)
            speeds = [f"{len(news) / run['seconds']:.1f} lines/s" for run in (ours, theirs)]
            peer_speed = f"CTranslate2 {speeds[1]} ({theirs['layout']})"
            yield (
                f"steered, {precision}, beam {beam}",
                speeds[0],
                peer_speed,
                f"{theirs['seconds'] / ours['seconds']:.2f}x",
            )


def record(args: Namespace, work: Path) -> Iterator[Row]:
    lines = last_lines(args.data / NEWS, 4 * args.lines)
    theirs = job(args, work, "extract_one_by_one", lines)
    for precision in ("fp32", "int8"):
        ours = job(args, work, "record", lines, precision=precision)
        speeds = f"{len(lines) / ours:.0f} lines/s", f"transformers, one by one {len(lines) / theirs:.0f} lines/s"
        yield f"`record`, {precision}", *speeds, f"{theirs / ours:.2f}x"


def checked(args: Namespace, work: Path) -> Iterator[Row]:
    """Each edit runs on text that it concerns throughout, which is its slowest case."""
    news = last_lines(args.data / NEWS, args.lines)
    (turns,) = read_columns(args.data / "cocoa_mt" / "dev.tsv", ["source"])
    pairs = read_columns(args.data / "minimal_paraphrases" / "active_passive.dev.tsv", ["sentence", "paraphrase"])
    texts = {None: news, "informal": turns, "passive2active": pairs[1], "active2passive": pairs[0]}
    for beam in args.beams:
        for edit, lines in texts.items():
            raw, checked = job(args, work, "checked", lines[: len(news)], beam=beam, edit=edit)
            title = f"checked, {f'`{edit}`' if edit else 'no edit'}, beam {beam}"
            yield title, f"{checked:.1f} s", f"`--raw` {raw:.1f} s", f"{checked / raw:.2f}x the time"


def agreement(args: Namespace, work: Path) -> Iterator[Row]:
    """The fast path against fairseq's modules, under a ready edit."""
    news = last_lines(args.data / NEWS, args.lines)
    references = [last_lines(args.data / NEWS_REFERENCE, args.lines)]
    for beam in args.beams:
        plain = job(args, work, "translate", news, beam=beam, edit="passive2active", fast_path=False)
        for precision in ("fp32", "bf16", "int8"):
            fast = job(args, work, "translate", news, beam=beam, edit="passive2active", precision=precision)
            bleu = [f"BLEU {sacrebleu.corpus_bleu(r['translations'], references).score:.2f}" for r in (fast, plain)]
            rows = zip(fast["translations"], plain["translations"], fast["scores"], plain["scores"], strict=True)
            gaps = [abs(one - other) for text, same, one, other in rows if text == same]
            result = f"{len(gaps)} of {len(news)} lines equal, their scores within {max(gaps):.4f}"
            yield f"{precision}, beam {beam}", bleu[0], f"`--no-fast-path` {bleu[1]}", result
