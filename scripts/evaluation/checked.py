"""Measure checked translation on text that its rules were not written on. Prints the table in docs/checking.md.

python scripts/evaluation/checked.py --data DIR [--beam 1] [--rows address voice] [--sample ok-lines.tsv]
"""

from __future__ import annotations

import argparse
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import sacrebleu
import sentencex

from fairseq_neuron_steer import Translator, detect
from fairseq_neuron_steer.checking.results import OK, UNCHANGED, LineResult
from fairseq_neuron_steer.files.errors import failures_reported
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.files.output import text_output
from fairseq_neuron_steer.files.tables import TableWriter, read_columns
from fairseq_neuron_steer.language.paraphrase import paraphrase
from fairseq_neuron_steer.language.paraphrase.lexicon import noun_kind

Row = tuple[str, str, str]
PLACEHOLDERS = ("{name}", "{{user}}", "${who}", "%(author)s", "%s", "Dvořák", "https://example.org/a?b=1")
SAMPLE_LINES = 200


def share(hits: Sequence[object]) -> str:
    return f"{sum(map(bool, hits))} of {len(hits)} ({sum(map(bool, hits)) / len(hits):.1%})"


def bleu(lines: Sequence[str], references: Sequence[str]) -> str:
    return f"{sacrebleu.corpus_bleu(lines, [references]).score:.1f}"


def matched_accuracy(lines: Sequence[str], wanted: Sequence[str], other: Sequence[str]) -> str:
    """IWSLT 2022's M-Acc: of the lines with marked phrases of one form only, the share with the wanted one."""

    def has(line: str, marked: str) -> bool:
        return any(set(phrase.split()) <= set(line.split()) for phrase in re.findall(r"\[F\](.*?)\[/F\]", marked))

    found = [(has(line, own), has(line, opposite)) for line, own, opposite in zip(lines, wanted, other, strict=True)]
    return share([own for own, opposite in found if own != opposite])


class Bench:
    """The rules were written on the first 1,000 lines of the news, and the first half of WinoMT."""

    def __init__(self, data: Path, beam: int) -> None:
        self.data, self.beam, self.model = data, beam, Translator.load("google-t5/t5-small")
        self.news = list(read_lines(data / "wmt19/newstest2019-src.eng.txt"))[1000:]
        self.news_references = list(read_lines(data / "wmt19/newstest2019-ende-ref.de"))[1000:]
        self.shuffled = random.Random(0).sample(self.news, len(self.news))
        self.edited: dict[str, list[LineResult]] = {}

    def run(self, lines: Sequence[str], *edits: str, raw: bool = False) -> list[LineResult]:
        model = self.model.steered(*edits, inline="\t" in lines[0])
        results = list(model.results(lines, self.beam, raw=raw))
        if edits and not raw:
            self.edited.setdefault(edits[0], []).extend(each for each in results if each.status == OK)
        return results

    def both(self, lines: Sequence[str], *edits: str) -> list[list[str]]:
        return [[each.text for each in self.run(lines, *edits, raw=raw)] for raw in (True, False)]

    def whole(self) -> Iterator[Row]:
        sources, references = read_columns(self.data / "cocoa_mt/dev.tsv", ["source", "formal"])
        split = [list(sentencex.segment("en", line)) for line in sources]
        alone = iter(self.run([sentence for line in split for sentence in line], raw=True))
        joined = [" ".join(next(alone).text for _ in line) for line in split]
        raw, checked = (bleu(lines, references) for lines in self.both(sources))
        yield "CoCoA-MT turns, BLEU", f"{raw}; {bleu(joined, references)} sentence by sentence", checked
        raw_news, results = self.run(self.news, raw=True), self.run(self.news)
        texts = [[each.text for each in own] for own in (raw_news, results)]
        yield "news, BLEU", *(bleu(lines, self.news_references) for lines in texts)
        yield "news lines with `<unk>`", *(share(["<unk>" in line for line in lines]) for lines in texts)
        yield "news lines that fail", "", share([each.status != OK for each in results])

    def placeholders(self) -> Iterator[Row]:
        """Each line gets a placeholder for a name, and tags around its longest word."""
        lines = []
        for number, line in enumerate(each for each in self.shuffled if re.search(r"[a-z] [A-Z][a-z]+ [a-z]", each)):
            value, longest = PLACEHOLDERS[number % len(PLACEHOLDERS)], max(re.findall("[a-z]+", line), key=len)
            line = re.sub(rf"\b{longest}\b", f"<b>{longest}</b>", line, count=1)
            lines.append(re.sub(r"(?<=[a-z] )[A-Z][a-z]+(?= [a-z])", value, line, count=1))
        lines = lines[:200]

        def is_whole(result: LineResult) -> bool:
            return all(result.text.count(x) == result.sentence.line.count(x) for x in (*PLACEHOLDERS, "<b>", "</b>"))

        raw, checked = self.run(lines, raw=True), self.run(lines)
        yield "lines that keep their placeholder and tags", *(share(list(map(is_whole, own))) for own in (raw, checked))
        yield "lost one, and marked `ok`", "", share([not is_whole(each) for each in checked if each.status == OK])

    def address(self) -> Iterator[Row]:
        for name, other in (("informal", "formal"), ("formal", "informal")):
            columns = ["source", name, f"{name}_marked", f"{other}_marked"]
            sources, references, *marked = read_columns(self.data / "cocoa_mt/dev.tsv", columns)
            raw, results = [each.text for each in self.run(sources, name, raw=True)], self.run(sources, name)
            checked, plain = [each.text for each in results], [each.plain or "" for each in results]
            yield f"`{name}`, M-Acc", *(matched_accuracy(lines, *marked) for lines in (raw, checked))
            yield f"`{name}`, BLEU ({bleu(plain, references)} plain)", bleu(raw, references), bleu(checked, references)

    def voice(self) -> Iterator[Row]:
        table = self.data / "minimal_paraphrases/active_passive.dev.tsv"
        actives, passives, references = read_columns(table, ["sentence", "paraphrase", "reference"])
        concerned = [each for each in self.run(actives, "active2passive") if each.status != UNCHANGED]
        yield (
            "`active2passive`: `ok`, of the lines that it concerns",
            "",
            share([each.status == OK for each in concerned]),
        )
        texts = self.both(passives, "passive2active")
        yield (
            "`passive2active`: still passive",
            *(share(detect(lines, "de", "paper-passive")["paper-passive"]) for lines in texts),
        )
        yield "`passive2active`, BLEU", *(bleu(lines, references) for lines in texts)

    def gender(self) -> Iterator[Row]:
        rows = list(zip(*read_columns(self.data / "winomt/dev.tsv", ["gender", "word", "source"]), strict=True))[360:]
        lines = [f"feminine=1@{word}\t{line}" for own, word, line in rows if own == "female" and "omeone" not in line]
        concerned = [each for each in self.run(lines, "feminine") if each.status != UNCHANGED]
        yield (
            "`feminine` at one of two people: `ok`, of those concerned",
            "",
            share([r.status == OK for r in concerned]),
        )

    def news_edits(self) -> Iterator[Row]:
        lines = self.shuffled[:150]
        for name in ("past", "present", "singular", "plural", "feminine"):
            concerned = [each for each in self.run(lines, name) if each.status != UNCHANGED]
            yield f"`{name}` on news: `ok`, of those concerned", "", share([each.status == OK for each in concerned])

    def unconcerned(self) -> Iterator[Row]:
        """By rules of their own, not those of the checks."""
        lines, same = self.shuffled[:400], ([], [])

        def skipped(to: str, *reasons: str) -> list[str]:
            return [each.sentence for each in paraphrase(lines, to) if each.skipped in reasons]

        nobody = [line for line in lines if not re.search(r"\b(you|your|please)\b", line, re.IGNORECASE)]
        words = [re.findall("[a-z]+", line.lower()) for line in lines]
        people = [any("person" in (noun_kind(w), noun_kind(w.removesuffix("s"))) for w in own) for own in words]
        sets = {
            "informal": nobody,
            "formal": nobody,
            "passive2active": [
                line for line, yes in zip(lines, detect(lines, "en", "passive")["passive"], strict=True) if not yes
            ],
            "active2passive": skipped("passive", "already passive", "no subject with a direct object"),
            "feminine": [line for line, has_person in zip(lines, people, strict=True) if not has_person],
            "past": [each.sentence for each in paraphrase(lines, "present") if each.paraphrase],
            "present": [each.sentence for each in paraphrase(lines, "past") if each.paraphrase],
            "plural": skipped("plural", "already plural"),
        }
        plains = [dict(zip(lines, texts, strict=True)) for texts in self.both(lines)]
        for name, own in sets.items():
            for found, plain, texts in zip(same, plains, self.both(own[:50], name), strict=True):
                found += [text == plain[line] for line, text in zip(own, texts, strict=False)]
        yield "unconcerned news lines that equal the plain translation", *map(share, same)

    def losses(self) -> Iterator[Row]:
        """Over all the edited lines above, counted apart from the checks."""
        results = [each for own in self.edited.values() for each in own]
        for kind, pattern in (("negation", r"(?i)\b(?:nicht|kein|nie)"), ("number", r"\d+")):
            lost = [len(re.findall(pattern, each.text)) < len(re.findall(pattern, each.plain)) for each in results]
            yield f"`ok` lines that lose a {kind}", "", share(lost)
        names = [[w for w in re.findall(r"(?<=\w )[A-Z]\w+", r.sentence.line) if w in r.plain] for r in results]
        yield (
            "`ok` lines that lose a name",
            "",
            share([any(w[:-1] not in r.text for w in own) for own, r in zip(names, results, strict=True)]),
        )

    def write_sample(self, path: Path) -> None:
        """As many sentences from each edit as it has, up to an equal share."""
        pools = {name: [s for r in own for s in r.sentences if s.status == OK] for name, own in self.edited.items()}
        ranked = [
            (rank, name, each)
            for name, pool in pools.items()
            for rank, each in enumerate(random.Random(0).sample(pool, len(pool)))
        ]
        with text_output(path) as stream:
            table = TableWriter(stream, ["edit", "source", "plain", "edited"])
            for _, name, each in sorted(ranked, key=lambda row: row[0])[:SAMPLE_LINES]:
                table.write([name, each.source, each.plain, each.text])


ROWS = ("whole", "placeholders", "address", "voice", "gender", "news_edits", "unconcerned", "losses")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the public data (see docs/data.md)")
    parser.add_argument("--beam", type=int, default=1)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--sample", type=Path, help=f"write {SAMPLE_LINES} sentences that passed, for someone to read")
    args = parser.parse_args()
    bench = Bench(args.data, args.beam)
    print("| | raw | checked |\n| --- | --- | --- |")
    for name in args.rows:
        for row in getattr(bench, name)():
            print(f"| {' | '.join(row)} |", flush=True)
    if args.sample:
        bench.write_sample(args.sample)


if __name__ == "__main__":
    with failures_reported():
        main()
