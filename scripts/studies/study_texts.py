"""The sentences that run_studies.py fits and tests on, chosen from the public data."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.files.output import text_output
from fairseq_neuron_steer.files.tables import TableWriter, read_columns
from fairseq_neuron_steer.language.paraphrase import paraphrase

COLUMNS = ("sentence", "paraphrase", "reference")
DATA_FILES = {
    "voice-fit": "minimal_paraphrases/active_passive.train.tsv",
    "voice-test": "minimal_paraphrases/active_passive.dev.tsv",
    "clause": "minimal_paraphrases/clause_noun.tsv",
    "news": "wmt19/newstest2019-src.eng.txt",
    "news-german": "wmt19/newstest2019-ende-ref.de",
    "treebank-fit": "ud/en_ewt-ud-dev.conllu",
    "treebank-test": "ud/en_ewt-ud-test.conllu",
}
# What a rule makes of a sentence, and what the sentence was before.
RULES = {"past": "present", "plural": "singular", "feminine": "masculine"}

Row = tuple[str, ...]


@dataclass(frozen=True)
class Sample:
    """Upper limits; None is no limit. Decoding is the cost, so only the test sentences have to be short."""

    fitted: int | None = None
    tested: int | None = None
    tested_clauses: int | None = None
    words: int | None = None
    treebank: int | None = None


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with text_output(path) as stream:
        stream.writelines(line + "\n" for line in lines)


def read_rows(path: Path) -> list[Row]:
    return list(zip(*read_columns(path, COLUMNS), strict=True))


def write_texts(data: Path, folder: Path, sample: Sample) -> None:
    """NAME-fit.tsv and NAME-test.tsv for each kind of pair, news-test.tsv, and the treebank's two parts."""
    files = {name: data / file for name, file in DATA_FILES.items()}

    def short(rows: Iterable[Row]) -> list[Row]:
        return [
            row for row in rows if sample.words is None or max(len(text.split()) for text in row[:2]) <= sample.words
        ]

    voice, clauses = read_rows(files["voice-fit"]), read_rows(files["clause"])
    news = short(
        (line, "", german) for line, german in zip(*map(read_lines, (files["news"], files["news-german"])), strict=True)
    )
    tables = {
        "voice-fit": voice[: sample.fitted],
        "voice-test": short(read_rows(files["voice-test"]))[: sample.tested],
        # As in the paper, these few pairs serve for both.
        "clause-fit": clauses,
        "clause-test": sorted(clauses, key=lambda row: len(row[0].split()))[: sample.tested_clauses],
        "news-test": _rewritten(news, "passive", sample.tested),
    }
    for rule in RULES:
        tables[f"{rule}-fit"] = _rewritten(voice, rule, sample.fitted)
        tables[f"{rule}-test"] = _rewritten(news, rule, sample.tested)
    for name, rows in tables.items():
        with text_output(folder / f"{name}.tsv") as stream:
            table = TableWriter(stream, COLUMNS)
            for row in rows:
                table.write(row)
    for name in ("treebank-fit", "treebank-test"):
        blocks = [[*lines, ""] for is_text, lines in itertools.groupby(read_lines(files[name]), bool) if is_text]
        # Evenly through the file, which is ordered by genre.
        step = max(1, len(blocks) // (sample.treebank or len(blocks)))
        write_lines(folder / f"{name}.conllu", itertools.chain(*blocks[::step]))


def _rewritten(rows: list[Row], to: str, most: int | None) -> list[Row]:
    """The first rows that the rule applies to, each with the rule's paraphrase."""
    results = zip(rows, paraphrase((row[0] for row in rows), to), strict=True)
    found = ((row[0], result.paraphrase, row[2]) for row, result in results if result.paraphrase)
    return list(itertools.islice(found, most))
