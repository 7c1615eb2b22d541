"""The sentences that run.py fits and tests on, chosen from the public data."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.files.output import text_output
from fairseq_neuron_steer.files.tables import TableWriter, read_table
from fairseq_neuron_steer.language.detectors import detect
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
# The first lines of newstest2019 served to develop the detectors and the paraphrase rules.
_FIRST_NEWS_LINE = 1000

Row = tuple[str, ...]


@dataclass(frozen=True)
class Sample:
    """Upper limits; None is no limit. Decoding is the cost, so only the test sentences have to be short."""

    fitted: int | None = None
    traced: int | None = None
    pairs: int | None = None
    news: int | None = None
    words: int | None = None
    treebank: int | None = None


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with text_output(path) as stream:
        stream.writelines(line + "\n" for line in lines)


def read_rows(path: Path) -> list[Row]:
    """News has no paraphrase, and web text no reference."""
    return [tuple(row[column] for column in COLUMNS) for row in read_table(path, COLUMNS).rows]


def write_texts(data: Path, folder: Path, sample: Sample) -> None:
    """NAME-fit.tsv and NAME-test.tsv for each kind of pair, two tests of news, and the treebank's two parts."""
    files = {name: data / file for name, file in DATA_FILES.items()}

    def short(rows: Iterable[Row]) -> list[Row]:
        return [
            row for row in rows if sample.words is None or max(len(text.split()) for text in row[:2]) <= sample.words
        ]

    voice, clauses = read_rows(files["voice-fit"]), read_rows(files["clause"])
    both = list(zip(*map(read_lines, (files["news"], files["news-german"])), strict=True))
    news = short((line, "", german) for line, german in both[_FIRST_NEWS_LINE:])
    is_passive = detect([row[0] for row in news], "en", "passive")["passive"]
    texts = (line.partition("# text = ")[2] for line in read_lines(files["treebank-test"]))
    web = short((text, "", "") for text in dict.fromkeys(texts) if text.endswith("."))
    tables = {
        "voice-fit": voice[: sample.fitted],
        "voice-test": short(read_rows(files["voice-test"]))[: sample.pairs],
        # As in the paper, these few pairs serve for both.
        "clause-fit": clauses,
        "clause-test": sorted(clauses, key=lambda row: len(row[0].split()))[: sample.pairs],
        "news-test": news[: sample.news],
        "active-news-test": [row for row, passive in zip(news, is_passive, strict=True) if not passive][: sample.news],
    }
    for rule in RULES:
        tables[f"{rule}-fit"] = _paired(voice, rule)[: sample.fitted]
        # Few news lines have a subject whose number or gender a rule can change, so web text follows them.
        tables[f"{rule}-test"] = _paired(news + web, rule)[: sample.news]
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


def _paired(rows: list[Row], rule: str) -> list[Row]:
    """Each sentence that a rule can change either way: without the attribute, then with it."""
    lines = [row[0] for row in rows]
    pairs = []
    for row, there, back in zip(rows, paraphrase(lines, rule), paraphrase(lines, RULES[rule]), strict=True):
        if there.paraphrase or back.paraphrase:
            pairs.append((row[0], there.paraphrase, row[2]) if there.paraphrase else (back.paraphrase, row[0], row[2]))
    return pairs
