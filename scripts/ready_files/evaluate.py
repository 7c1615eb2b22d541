"""Measure steering files, raw and greedy, on text that they were not fitted on. Prints docs/ready-files.md's table.

python scripts/ready_files/evaluate.py --data DIR [--model M] [-t LANG] [--files DIR] [--outputs DIR] [NAME ...]
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import combinations
import gender_trials
from corpora import news
from sacrebleu.metrics import BLEU

from fairseq_neuron_steer.checking.splitting import sentence_bounds
from fairseq_neuron_steer.edits.ready import ready_files
from fairseq_neuron_steer.files.errors import failures_reported
from fairseq_neuron_steer.files.output import text_output
from fairseq_neuron_steer.files.tables import TableWriter, read_columns
from fairseq_neuron_steer.fitting.recipes.gender import names_open_person
from fairseq_neuron_steer.language.checks.attributes import RULES
from fairseq_neuron_steer.language.checks.meaning import Meaning
from fairseq_neuron_steer.language.detectors import detect, english_voice
from fairseq_neuron_steer.language.languages import languages
from fairseq_neuron_steer.language.paraphrase.engine import paraphrase_of
from fairseq_neuron_steer.language.pipelines import parse
from fairseq_neuron_steer.translator import Translator

sys.path.append(str(Path(__file__).parents[1] / "evaluation"))
from checked import matched_accuracy

_LINES = 200
_YOU = re.compile(r"\b(you|your|yours|yourself|yourselves|please)\b", re.IGNORECASE)


class Bench:
    """Each trial gives a cell of the table, as `plain → edited`."""

    def __init__(self, data: Path, model: Translator) -> None:
        self._data, self._model, self._lang = data, model, model.target_lang
        self._plain: dict[str, str] = {}
        self._news = list(parse([line.strip() for line in news(data, for_fitting=False)], "en", lemmas=True))
        # The source, the plain and the edited translation of each line since the last row.
        self.seen: dict[str, tuple[str, str]] = {}

    def row(self, name: str, file: Path) -> str:
        attribute, self._steered, self.seen = name.partition("-")[0], self._model.steered(file, inline=True), {}
        trials = {"voice": self._voice, "address": self._address, "gender": self._gender}
        found = "; ".join(trials.get(RULES[attribute].family, self._form)(attribute))
        negated = self._negations(attribute)
        plain, edited = self._both(self._unconcerned(attribute)[:_LINES])
        return f"| `{name}` | {found} | {negated} | {_bleu(edited, plain):.1f} |"

    def plain(self, lines: Sequence[str]) -> list[str]:
        new = [line for line in dict.fromkeys(lines) if line not in self._plain]
        self._plain |= zip(new, self._model.translate(new, beam=1, raw=True), strict=True)
        return [self._plain[line] for line in lines]

    def _both(self, lines: Sequence[str], aims: Sequence[str] = ()) -> tuple[list[str], list[str]]:
        asked = [f"{aim}\t{line}" for aim, line in zip(aims, lines, strict=True)] if aims else lines
        plain, edited = self.plain(lines), self._steered.translate(asked, beam=1, raw=True)
        self.seen |= zip(asked, zip(plain, edited, strict=True), strict=True)
        return plain, edited

    def _rates(self, label: str, both: Sequence[Sequence[str]]) -> str:
        return _change([sum(map(bool, detect(lines, self._lang, label)[label])) / len(lines) for lines in both])

    def _converted(self, to: str) -> list[str]:
        return [doc.text for doc in self._news if paraphrase_of(doc, to).paraphrase][:_LINES]

    @cached_property
    def _pairs(self) -> list[list[str]]:
        table = self._data / "minimal_paraphrases/active_passive.dev.tsv"
        return read_columns(table, ["sentence", "paraphrase", "reference"])

    def _voice(self, attribute: str) -> Iterator[str]:
        actives, passives, references = self._pairs
        both = self._both(actives if attribute == "active2passive" else passives)
        if attribute == "passive2active":
            yield f"main clause passive {self._rates('paper-passive', both)}"
            yield "BLEU {:.1f} → {:.1f}".format(*(_bleu(lines, references) for lines in both))
        yield f"any clause passive {self._rates('passive', both)}"

    def _address(self, attribute: str) -> Iterator[str]:
        table = self._data / f"cocoa_mt/{'french.' * (self._lang == 'fr')}dev.tsv"
        other = "formal" if attribute == "informal" else "informal"
        lines, *marked = read_columns(table, ["source", f"{attribute}_marked", f"{other}_marked"])
        references = [re.sub(r"\[/?F\]", "", line) for line in marked[0]]
        yield "M-Acc {} → {}".format(*(matched_accuracy(each, *marked) for each in self._both(lines)))
        # A raw model drops sentences, and an edit that drops fewer would seem to translate better.
        split = [[line[start:end] for start, end in sentence_bounds(line, (), "en")] for line in lines]
        both = map(iter, self._both([sentence for sentences in split for sentence in sentences]))
        joined = ([" ".join(next(each) for _ in sentences) for sentences in split] for each in both)
        yield "BLEU {:.1f} → {:.1f}".format(*(_bleu(each, references) for each in joined))

    def _gender(self, attribute: str) -> Iterator[str]:
        trials = gender_trials.trials(self._data, attribute)
        both = self._both([trial.line for trial in trials], [f"{attribute}=1@{trial.word}" for trial in trials])
        before, after = (gender_trials.verdicts(trials, both[0], lines) for lines in both)
        yield f"aimed {_change([sum(each.has_gender for each in own) / len(trials) for own in (before, after)])}"
        yield f"the other person kept {sum(each.other_stayed for each in after) / len(trials):.0%} ({len(trials)})"
        yield from self._form(attribute)

    def _form(self, attribute: str) -> Iterator[str]:
        lines = self._converted(attribute)
        yield f"news {self._rates(attribute, self._both(lines))} ({len(lines)})"

    def _negations(self, attribute: str) -> str:
        """Of the lines so far, and of the same negated by rule."""
        lines = [line for line in self.seen if "\t" not in line]
        made = (paraphrase_of(doc, "negative").paraphrase for doc in parse(lines, "en", lemmas=True))
        self._both([line for line in made if line][: _LINES // 2])
        return negations_lost(self.seen, self._lang)

    def _unconcerned(self, attribute: str) -> list[str]:
        family = RULES[attribute].family
        if family == "address":
            return [doc.text for doc in self._news if not _YOU.search(doc.text)]
        if family == "gender":
            return [doc.text for doc in self._news if not names_open_person(doc)]
        if attribute == "passive2active":
            return [doc.text for doc in self._news if english_voice.voice(doc) != "passive"]
        to = "passive" if family == "voice" else attribute
        reasons = (f"already {to}", "no subject with a direct object")
        return [doc.text for doc in self._news if paraphrase_of(doc, to).skipped in reasons]


def negations_lost(translations: Mapping[str, tuple[str, str]], lang: str) -> str:
    """Of the single sentences with a negation that the plain translation has too."""
    english, own = (languages()[code].negation for code in ("en", lang))
    negated = [
        (line, plain, edited)
        for line, (plain, edited) in translations.items()
        if english.search(line) and own.search(plain) and len(list(sentence_bounds(line, (), "en"))) == 1
    ]
    faults = (
        [fault for fault in Meaning("en", lang).against_plain(*each) if fault.kind == "negation"] for each in negated
    )
    return f"{sum(any('lost' in fault.detail for fault in found) for found in faults)} of {len(negated)}"


def _bleu(lines: Sequence[str], references: Sequence[str]) -> float:
    return BLEU().corpus_score(lines, [references]).score


def _change(shares: Sequence[float]) -> str:
    return "{:.1f} → {:.1f}%".format(*(100 * share for share in shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the public data, laid out as in docs/data.md")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("-t", "--target-lang", default="de", choices=["de", "fr"])
    parser.add_argument("--files", type=Path, help="a folder of steering files (default: the ready ones)")
    parser.add_argument("--outputs", type=Path, help="a folder for the translations, to read them")
    parser.add_argument("--combined", action="store_true", help="measure each two edits together instead")
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every file")
    args = parser.parse_args()
    model = Translator.load(args.model, target_lang=args.target_lang)
    files = {file.stem: file for file in sorted(args.files.glob("*.pt"))} if args.files else ready_files(model.info)
    files = {name: files[name] for name in args.names or files}
    if args.combined:
        for name, other, alone, together in combinations.rates(model, files):
            print(f"{name:15} beside {other:15} {_change([alone, together])}", flush=True)
        return
    bench = Bench(args.data, model)
    for name, file in files.items():
        print(bench.row(name, file), flush=True)
        if args.outputs:
            with text_output(args.outputs / f"{name}.tsv") as stream:
                table = TableWriter(stream, ["source", "plain", "edited"])
                for line, both in bench.seen.items():
                    table.write([line, *both])


if __name__ == "__main__":
    with failures_reported():
        main()
