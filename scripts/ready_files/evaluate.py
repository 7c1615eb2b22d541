"""Measure steering files on text that they were not fitted on. Prints the tables in docs/ready-files.md.

python scripts/ready_files/evaluate.py --data DIR [--files DIR] [--model M] [--outputs DIR] [NAME ...]
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ready_pairs import OPPOSITE, SECOND_PERSON, commented, converted, labelled, names_a_person, skipped, some
from sacrebleu.metrics import BLEU

from fairseq_neuron_steer.edits.ready import ready_files
from fairseq_neuron_steer.files.errors import failures_reported
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.files.output import text_output
from fairseq_neuron_steer.files.tables import TableWriter, read_columns
from fairseq_neuron_steer.translator import Translator

# None of these nouns is among those that the gender files were fitted on.
OCCUPATIONS = (
    "plumber waiter banker carpenter physicist economist biologist composer hunter landlord lecturer publisher "
    "technician veterinarian sculptor trader investor diplomat detective instructor nanny florist dietitian typist"
)
FRAMES = ("The {} opened the window.", "My {} is waiting outside.", "Yesterday a {} found the keys under the table.")


@dataclass(frozen=True)
class Trial:
    """`references` are people's translations, or else the model's own of the rewritten sentences."""

    title: str
    lines: Sequence[str]
    attribute: str | None
    references: Sequence[str] | None = None


class Bench:
    def __init__(self, data: Path, model: Translator, size: int, dev_size: int | None = None) -> None:
        self._data, self._model, self._size = data, model, size
        self._dev_size = dev_size
        self._plain: dict[str, str] = {}
        self._news = list(read_lines(data / "wmt19/newstest2019-src.eng.txt"))
        self._simple = commented(data / "pmb_semtags/en.gold.dev.conll", "# raw sent =")

    def plain(self, lines: Sequence[str]) -> list[str]:
        new = [line for line in lines if line not in self._plain]
        self._plain |= zip(new, self._model.translate(new, beam=1, raw=True), strict=True)
        return [self._plain[line] for line in lines]

    def trials(self, name: str) -> Iterator[Trial]:
        """A file's name settles its trials: passive2active-sparse has those of passive2active."""
        kind = name.partition("-")[0]
        kinds: dict[str, Callable[[str], Iterator[Trial]]] = {
            **dict.fromkeys(("passive2active", "active2passive"), self._voice),
            **dict.fromkeys(("informal", "formal"), self._address),
            **dict.fromkeys(("feminine", "masculine"), self._gender),
            **dict.fromkeys(OPPOSITE, self._form),
        }
        return kinds[kind](kind)

    @cached_property
    def _shuffled_news(self) -> list[str]:
        return some(self._news, len(self._news))

    def _unconcerned(self, lines: Sequence[str]) -> Trial:
        return Trial("news that it does not concern", lines[: self._size], None, self.plain(lines[: self._size]))

    def _voice(self, name: str) -> Iterator[Trial]:
        table = self._data / "minimal_paraphrases/active_passive.dev.tsv"
        columns = read_columns(table, ["sentence", "paraphrase", "reference"])
        actives, passives, references = (column[: self._dev_size] for column in columns)
        simple = some(converted(self._simple, "passive"), self._size)
        simple_actives, simple_passives = ([pair[side] for pair in simple] for side in (0, 1))
        if name == "passive2active":
            yield Trial("dev pairs", passives, "passive", references)
            yield Trial("simple", simple_passives, "passive", self.plain(simple_actives))
            yield self._unconcerned(labelled(self._shuffled_news[: 3 * self._size], "en", "passive", False))
        else:
            yield Trial("dev pairs", actives, "passive", self.plain(passives))
            yield Trial("simple", simple_actives, "passive", self.plain(simple_passives))
            reasons = ("already passive", "no subject with a direct object")
            yield self._unconcerned(skipped(self._shuffled_news[: 5 * self._size], "passive", *reasons))

    def _address(self, name: str) -> Iterator[Trial]:
        sources, references = read_columns(self._data / "cocoa_mt/dev.tsv", ["source", name])
        yield Trial("CoCoA-MT dev", sources, name, references)
        yield Trial("simple", some(filter(re.compile(r"\b[Yy]our?\b").search, self._simple), self._size), name)
        yield self._unconcerned([line for line in self._shuffled_news if not SECOND_PERSON.search(line)])

    def _gender(self, name: str) -> Iterator[Trial]:
        lines = [frame.format(noun) for noun in OCCUPATIONS.split() for frame in FRAMES]
        yield Trial("unseen occupations", [re.sub(r" a (?=[aeio])", " an ", line) for line in lines], name)
        yield Trial("news", [own for own, _ in some(converted(self._news, name), self._size)], name)
        yield self._unconcerned([line for line in self._shuffled_news if not names_a_person(line)])

    def _form(self, name: str) -> Iterator[Trial]:
        for title, lines in (("simple", self._simple), ("news", self._news)):
            sides = some(converted(lines, name), self._size)
            yield Trial(title, [own for own, _ in sides], name, self.plain([made for _, made in sides]))
        settled = {own for own, _ in converted(self._news, OPPOSITE[name])}
        settled.update(skipped(self._news, name, f"already {name}") if name in ("singular", "plural") else ())
        yield self._unconcerned([line for line in self._shuffled_news if line in settled])


def row(name: str, trial: Trial, plain: Sequence[str], edited: Sequence[str]) -> str:
    def rates(attribute: str) -> str:
        shares = (len(labelled(lines, "de", attribute)) / len(lines) for lines in (plain, edited))
        return "{} {:.1%} → {:.1%}".format(attribute, *shares)

    def bleu(lines: Sequence[str]) -> str:
        return f"{BLEU().corpus_score(lines, [trial.references]).score:.1f}"

    attributes = [trial.attribute, "paper-passive"] if trial.attribute == "passive" else [trial.attribute]
    bleus = f"{bleu(plain)} → {bleu(edited)}" if trial.references else ""
    return f"| `{name}` | {trial.title} | {len(plain)} | {'; '.join(map(rates, filter(None, attributes)))} | {bleus} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the public data, laid out as in docs/ready-files.md")
    parser.add_argument("--files", type=Path, help="a folder of steering files (default: the ready ones)")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--lines", type=int, default=100, help="of each sample")
    parser.add_argument("--dev-pairs", type=int, help="use only the first of the active and passive dev pairs")
    parser.add_argument("--only", metavar="TEXT", default="", help="run the trials whose title has this in it")
    parser.add_argument("--topk", help="as --steer-topk")
    parser.add_argument("--alpha", help="as --steer-alpha")
    parser.add_argument("--outputs", type=Path, help="a folder for the translations, to read them")
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every file")
    args = parser.parse_args()
    files = {file.stem: file for file in sorted(args.files.glob("*.pt"))} if args.files else ready_files()
    model = Translator.load(args.model)
    bench = Bench(args.data, model, args.lines, args.dev_pairs)
    print("| file | text | lines | plain → edited | BLEU, plain → edited |\n| --- | --- | --- | --- | --- |")
    for name in args.names or files:
        for trial in (trial for trial in bench.trials(name) if args.only in trial.title):
            plain = bench.plain(trial.lines)
            with model.steer(files[name], topk=args.topk, alpha=args.alpha):
                edited = model.translate(trial.lines, beam=1, raw=True)
            print(row(name, trial, plain, edited), flush=True)
            if args.outputs:
                with text_output(args.outputs / f"{name}, {trial.title}.tsv") as stream:
                    table = TableWriter(stream, ["source", "plain", "edited"])
                    for cells in zip(trial.lines, plain, edited, strict=True):
                        table.write(cells)


if __name__ == "__main__":
    with failures_reported():
        main()
