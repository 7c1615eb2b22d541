"""Measure the detectors against public labels, from raw text. Prints the figures of docs/scoring.md.

python scripts/evaluation/detectors.py --data DIR [--split dev] [--lang fr] [--size sm] [--errors passive]
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import conllu
from conllu import Token, TokenList

from fairseq_neuron_steer.files.errors import failures_reported
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.files.process import keep_torch_out_of_spacy
from fairseq_neuron_steer.files.tables import read_columns
from fairseq_neuron_steer.language.detectors import Detector
from fairseq_neuron_steer.language.languages import languages


@dataclass(frozen=True)
class Check:
    """Lines with the value that each truly has. Each attribute is scored as "the value is this one"."""

    source: str
    lang: str
    attributes: tuple[str, ...]
    gold: list[tuple[str, str]]
    # The value that an attribute stands for, where it is not its own name.
    value: str | None = None


def read_treebank(path: Path) -> list[TokenList]:
    return conllu.parse("\n".join(read_lines(path)))


def gold_german_voice(tree: TokenList) -> str:
    return "passive" if tree.filter(deprel="aux:pass", lemma="werden") else "other"


def gold_voice(tree: TokenList) -> str:
    return "passive" if tree.filter(deprel="aux:pass") else "other"


def _main_clause(tree: TokenList, *relations: str) -> tuple[Token, list[Token]]:
    root = tree.filter(head=0)[0]
    return root, [word for word in tree.filter(head=root["id"]) if word["deprel"] in relations]


def _feature(word: Token | None, name: str) -> str | None:
    return (word["feats"] or {}).get(name) if word else None


def gold_tense(tree: TokenList) -> str | None:
    """From the root's finite verb and auxiliaries; None where that verb is not an indicative with a tense."""
    root, helpers = _main_clause(tree, "aux", "aux:pass", "cop")
    finite = next((word for word in [*helpers, root] if _feature(word, "VerbForm") == "Fin"), None)
    if finite is None or _feature(finite, "Mood") != "Ind" or not _feature(finite, "Tense"):
        return None
    is_auxiliary = finite["deprel"] == "aux"
    if _feature(finite, "Tense") == "Past" or (is_auxiliary and finite["lemma"] in ("haben", "sein")):
        return "past"
    return "future" if is_auxiliary and finite["lemma"] == "werden" else "present"


def gold_french_tense(tree: TokenList) -> str | None:
    """As `gold_tense`. A present of "aller" before an infinitive is a future."""
    root, helpers = _main_clause(tree, "aux:tense", "aux:pass", "aux:caus", "cop")
    finite = next((word for word in [*helpers, root] if _feature(word, "VerbForm") == "Fin"), None)
    if finite is None or _feature(finite, "Mood") != "Ind" or not (tense := _feature(finite, "Tense")):
        return None
    if tense == "Pres" and finite["lemma"] == "aller" and _main_clause(tree, "xcomp")[1]:
        return "future"
    return "future" if tense == "Fut" else "past" if tense != "Pres" or finite["deprel"] == "aux:tense" else "present"


def _subject(tree: TokenList) -> Token | None:
    return next(iter(_main_clause(tree, "nsubj", "nsubj:pass")[1]), None)


def gold_gender(tree: TokenList) -> str | None:
    """Only where the subject is a singular common noun or pronoun with one gender."""
    subject = _subject(tree)
    if subject is None or subject["upos"] not in ("NOUN", "PRON") or _feature(subject, "Number") != "Sing":
        return None
    return {"Fem": "feminine", "Masc": "masculine", "Neut": "neuter"}.get(_feature(subject, "Gender") or "")


def gold_number(tree: TokenList) -> str | None:
    subject = _subject(tree)
    if subject is None or not _feature(subject, "Number"):
        return None
    is_coordinated = tree.filter(head=subject["id"], deprel="conj")
    return "plural" if is_coordinated or _feature(subject, "Number") == "Plur" else "singular"


def gold_french_address(tree: TokenList) -> str:
    """From the words in the second person, and the possessives whose owner is."""
    numbers = {
        _feature(word, f"Number{owner}")
        for word in tree
        for owner in ("", "[psor]")
        if _feature(word, f"Person{owner}") == "2"
    }
    return (
        "mixed" if {"Sing", "Plur"} <= numbers else "informal" if "Sing" in numbers else "formal" if numbers else "none"
    )


def labelled(treebank: list[TokenList], rule: Callable[[TokenList], str | None]) -> list[tuple[str, str]]:
    return [(tree.metadata["text"], value) for tree in treebank if (value := rule(tree))]


def treebank_checks(data: Path, split: str) -> Iterator[Check]:
    german = read_treebank(data / "ud" / f"de_gsd-ud-{split}.conllu")
    yield Check("UD German GSD", "de", ("passive", "paper-passive"), labelled(german, gold_german_voice), "passive")
    yield Check("UD German GSD", "de", ("past", "present", "future"), labelled(german, gold_tense))
    yield Check("UD German GSD", "de", ("feminine", "masculine"), labelled(german, gold_gender))
    yield Check("UD German GSD", "de", ("singular", "plural"), labelled(german, gold_number))
    english = read_treebank(data / "ud" / f"en_ewt-ud-{split}.conllu")
    yield Check("UD English EWT", "en", ("passive",), labelled(english, gold_voice))


def french_checks(data: Path, split: str) -> Iterator[Check]:
    french = read_treebank(data / "ud" / f"fr_gsd-ud-{split}.conllu")
    yield Check("UD French GSD", "fr", ("passive",), labelled(french, gold_voice))
    yield Check("UD French GSD", "fr", ("past", "present", "future"), labelled(french, gold_french_tense))
    yield Check("UD French GSD", "fr", ("feminine", "masculine"), labelled(french, gold_gender))
    yield Check("UD French GSD", "fr", ("singular", "plural"), labelled(french, gold_number))
    yield Check("UD French GSD", "fr", ("formal",), labelled(french, gold_french_address))


def _half(english: Path, german: Path, split: str) -> list[tuple[str, str]]:
    """The first half of a parallel text is for development, and the second for testing."""
    pairs = list(zip(read_lines(english), read_lines(german), strict=True))
    return pairs[: len(pairs) // 2] if split == "dev" else pairs[len(pairs) // 2 :]


def address_checks(data: Path, split: str) -> Iterator[Check]:
    table = data / "cocoa_mt" / ("train.tsv" if split == "dev" else "dev.tsv")
    gold = []
    for value in ("informal", "formal"):
        lines, marked = read_columns(table, [value, f"{value}_marked"])
        gold += [(line, value if "[F]" in marks else "none") for line, marks in zip(lines, marked, strict=True)]
    yield Check("CoCoA-MT references", "de", ("informal", "formal"), gold)
    table = table.with_name(f"french.{table.name}")
    gold = []
    # The dev file has only the columns with marks.
    columns = read_columns(table, [value + "_marked" * (split == "test") for value in ("formal", "informal")])
    for row in zip(*columns, strict=True):
        formal, informal = (re.sub(r"\[/?F\]", "", line) for line in row)
        gold += [(formal, "none")] if formal == informal else [(formal, "formal"), (informal, "informal")]
    yield Check("CoCoA-MT French references", "fr", ("informal", "formal"), gold)
    news = _half(data / "wmt19/newstest2019-src.eng.txt", data / "wmt19/newstest2019-ende-ref.de", split)
    unaddressed = [(german, "none") for english, german in news if not re.search(r"(?i)\byou", english)]
    yield Check('newstest2019 without "you"', "de", ("informal", "formal"), unaddressed)


def gender_checks(data: Path, split: str) -> Iterator[Check]:
    """Lines whose English shows the subject's gender: a pronoun, or a noun that differs between the two versions."""
    stem = str(data / "mt_geneval" / "geneval-sentences-{}-dev.en_de.{}")
    feminine, masculine = (
        _half(Path(stem.format(value, "en")), Path(stem.format(value, "de")), split)
        for value in ("feminine", "masculine")
    )
    pronouns, nouns = [], []
    for (english, hers), (_, his) in zip(feminine, masculine, strict=True):
        pair = [(hers, "feminine"), (his, "masculine")]
        if english.startswith("She "):
            pronouns += pair
        elif re.match(r"(Die|Eine) ", hers) and re.match(r"(Der|Ein) ", his):
            nouns += pair
    yield Check('MT-GenEval, from "She" or "He"', "de", ("feminine", "masculine"), pronouns)
    yield Check('MT-GenEval, "Die …" against "Der …"', "de", ("feminine", "masculine"), nouns)


@dataclass(frozen=True)
class Outcome:
    hits: int
    false_alarms: list[str]
    misses: list[str]

    @property
    def f1(self) -> float:
        return 2 * self.hits / (2 * self.hits + len(self.false_alarms) + len(self.misses))

    def cells(self) -> list[str]:
        true = self.hits + len(self.misses)
        if not self.hits:
            return [str(true), f"{len(self.false_alarms)} false alarms", "", ""]
        shares = (self.hits / (self.hits + len(self.false_alarms)), self.hits / true, self.f1)
        return [str(true), *(f"{share:.3f}" for share in shares)]


def evaluate(check: Check) -> dict[str, Outcome]:
    outcomes = {}
    for name, labels in Detector(check.lang, check.attributes)(line for line, _ in check.gold).items():
        rows = [
            (line, value == (check.value or name), label)
            for (line, value), label in zip(check.gold, labels, strict=True)
        ]
        outcomes[name] = Outcome(
            hits=sum(bool(true and found) for _, true, found in rows),
            false_alarms=[line for line, true, found in rows if found and not true],
            misses=[line for line, true, found in rows if true and not found],
        )
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="holds ud, cocoa_mt, mt_geneval and wmt19")
    parser.add_argument("--split", choices=["dev", "test"], default="test", help="the rules were written on dev")
    parser.add_argument("--size", choices=["sm", "md", "lg"], help="try spaCy's pipelines of another size")
    parser.add_argument("--errors", nargs="+", default=[], metavar="NAME", help="print these attributes' wrong lines")
    parser.add_argument("--lang", help="only this language")
    args = parser.parse_args()
    for code, language in languages().items() if args.size else ():
        languages()[code] = replace(language, pipeline=f"{language.pipeline.rpartition('_')[0]}_{args.size}")
    print("| attribute | labels | lines | true | precision | recall | F1 |\n|" + " --- |" * 7)
    for make_checks in (treebank_checks, french_checks, address_checks, gender_checks):
        for check in make_checks(args.data, args.split):
            for name, outcome in (evaluate(check) if args.lang in (None, check.lang) else {}).items():
                print("|", " | ".join([f"`{name}`", check.source, str(len(check.gold)), *outcome.cells()]), "|")
                if name in args.errors:
                    print(*(f"    false alarm: {line}\n" for line in outcome.false_alarms), sep="", end="")
                    print(*(f"    miss: {line}\n" for line in outcome.misses), sep="", end="")


if __name__ == "__main__":
    with failures_reported(), keep_torch_out_of_spacy():
        main()
