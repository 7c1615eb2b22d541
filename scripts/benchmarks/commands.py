"""The time and peak memory of whole commands, start-up included."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from measuring import NEWS, NEWS_REFERENCE, Row, command_cost, write_lines

from fairseq_neuron_steer.files.lines import read_lines

FITTED_LINES, TRACED_PAIRS = 1000, 200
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
        ("news.en", NEWS, b"\n", share),
        ("news.de", NEWS_REFERENCE, b"\n", share),
        ("pairs.tsv", "minimal_paraphrases/active_passive.train.tsv", b"\n", share),
        ("words.conllu", "ud/en_ewt-ud-dev.conllu", b"\n\n", share),
        ("few.conllu", "ud/en_ewt-ud-test.conllu", b"\n\n", share / 10),
    ):
        records = (data / source).read_bytes().rstrip().split(end)
        (folder / name).write_bytes(end.join(records[: round(part * len(records))]) + end)


def scale(args: Namespace, work: Path) -> Iterator[Row]:
    """Each command on an input, and on a tenth of it."""
    folders = {work / "whole": 1.0, work / "tenth": 0.1}
    for folder, share in folders.items():
        write_inputs(args.data, folder, share)
    for title, command in COMMANDS.items():
        whole, tenth = (command_cost(command.format(model=args.model), folder) for folder in folders)
        growth = f"{whole.seconds / tenth.seconds:.1f}x the time, {whole.peak_mib / tenth.peak_mib - 1:+.0%} memory"
        yield f"`{title}`", str(whole), f"a tenth: {tenth}", growth


def import_model(args: Namespace, work: Path) -> Iterator[Row]:
    cost = command_cost(f"import-model {args.model} --output model", work)
    yield "`import-model`", str(cost), "", f"{(work / 'model/model.pt').stat().st_size / 2**20:,.0f} MiB of weights"


def start_up(args: Namespace, work: Path) -> Iterator[Row]:
    """The cache starts empty, so the first run compiles the kernels."""
    command_cost(f"import-model {args.model} --output model", work)
    write_lines(work / "line.en", ["The window is open."])
    for title in ("on first use", "after that"):
        cost = command_cost("translate --model model --input line.en", work, XDG_CACHE_HOME=str(work / "cache"))
        yield f"`translate` of one line, {title}", str(cost), "", ""


def fit(args: Namespace, work: Path) -> Iterator[Row]:
    write_lines(work / "news.en", list(read_lines(args.data / NEWS))[:FITTED_LINES])
    cost = command_cost(f"fit --model {args.model} --attribute passive2active --text news.en --output edit.pt", work)
    yield f"`fit --attribute passive2active`, {FITTED_LINES:,} lines", str(cost), "", ""


def trace(args: Namespace, work: Path) -> Iterator[Row]:
    """News in the past and in the present."""
    write_lines(work / "news.en", read_lines(args.data / NEWS))
    command_cost("paraphrase --input news.en --to present --no-fluency --output made.tsv", work)
    header, *pairs = list(read_lines(work / "made.tsv"))[: 1 + TRACED_PAIRS]
    for copies in (1, 4):
        write_lines(work / "pairs.tsv", [header, *pairs * copies])
        flags = f"--model {args.model} --pairs pairs.tsv --from sentence --to paraphrase --output traced"
        yield f"`trace`, {len(pairs) * copies} pairs", str(command_cost(f"trace {flags}", work)), "", ""
