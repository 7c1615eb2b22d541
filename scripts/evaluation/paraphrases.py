"""Measure the paraphrase engine: agreement with the paper's pairs, coverage of raw text, and fluency scores."""

from __future__ import annotations

import argparse
import random
from pathlib import Path

import numpy as np
from conllu.parser import parse_comment_line
from scipy import stats

from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.files.tables import read_columns
from fairseq_neuron_steer.language.paraphrase import TARGETS, paraphrase

NEWS = "wmt19/newstest2019-src.eng.txt"
# Each corpus, and the key of the comments that hold its sentences.
CORPORA = {
    "news": (NEWS, ""),
    "EWT test": ("ud/en_ewt-ud-test.conllu", "text"),
    "PMB dev": ("pmb_semtags/en.gold.dev.conll", "raw sent"),
}


def squeezed(text: str | None) -> str:
    return "".join((text or "").lower().split())


def sentences_of(data: Path, corpus: str) -> list[str]:
    name, key = CORPORA[corpus]
    lines = list(read_lines(data / name))
    comments = (pair for line in lines if line.startswith("#") for pair in parse_comment_line(line))
    return [text for found, text in comments if found == key and text] if key else lines


def compare(args: argparse.Namespace, name: str, to: str, parts: dict[str, slice]) -> None:
    sentences, theirs = read_columns(args.data / "minimal_paraphrases" / name, ["sentence", "paraphrase"])
    lists = {}
    if to == "noun-phrase" and args.named_lists:
        folder = args.data / "nominalisation"
        lists = {"amr": folder / "morph-verbalization-v1.01.txt", "nomlex": folder / "NOMLEX-2001.txt"}
    pairs = list(zip(paraphrase(sentences, to, **lists), theirs, strict=True))
    for part, rows in parts.items():
        covered = sum(ours.paraphrase is not None for ours, _ in pairs[rows])
        equal = sum(squeezed(ours.paraphrase) == squeezed(wanted) for ours, wanted in pairs[rows])
        total = len(pairs[rows])
        print(f"{name}, {part}: {total} pairs, covered {covered / total:.1%}, equal {equal / total:.1%}")
    for ours, wanted in pairs if args.differences else []:
        if squeezed(ours.paraphrase) != squeezed(wanted):
            print(f"\n  ours:    {ours.paraphrase or f'(skipped: {ours.skipped})'}\n  authors: {wanted}")


def passive(args: argparse.Namespace) -> None:
    """Agreement with the authors' passives."""
    compare(args, f"active_passive.{args.split}.tsv", "passive", {"all": slice(None)})


def noun_phrase(args: argparse.Namespace) -> None:
    """Agreement with the authors' noun phrases. The rules were tuned on rows 1, 3, 5 and so on."""
    halves = {"tuning half": slice(0, None, 2), "other half": slice(1, None, 2), "all": slice(None)}
    compare(args, "clause_noun.tsv", "noun-phrase", halves)


def coverage(args: argparse.Namespace) -> None:
    """The share of raw sentences that each target converts, and a seeded sample to read."""
    for to in args.to:
        made = {}
        for corpus in CORPORA:
            sentences = random.Random(0).sample(sentences_of(args.data, corpus), args.lines)
            made[corpus] = [result for result in paraphrase(sentences, to) if result.paraphrase]
        print(f"{to}:", ", ".join(f"{corpus} {len(pairs) / args.lines:.1%}" for corpus, pairs in made.items()))
        pool = [pair for pairs in made.values() for pair in pairs]
        for pair in random.Random(0).sample(pool, min(args.sample, len(pool))):
            print(f"  {pair.sentence}\n    {pair.paraphrase}")


def fluency(args: argparse.Namespace) -> None:
    """How far the fluency columns, which use 8-bit products, are from float32's, on the passives of newstest2019."""
    from fairseq_neuron_steer.language.paraphrase.gpt2 import load_gpt2

    pairs = [each for each in paraphrase(sentences_of(args.data, "news"), fluency=True) if each.paraphrase]
    gpt2 = load_gpt2(exact=True)
    tokens = gpt2.tokens([each.paraphrase or "" for each in pairs])
    exact, found = np.divide(gpt2.log_probabilities(tokens), list(map(len, tokens))), [each.gpt2 for each in pairs]
    errors = abs(found - exact)
    print(f"{len(pairs)} pairs, standard deviation {exact.std():.2f}; error {errors.mean():.3f} on average,", end=" ")
    print(f"at most {errors.max():.3f}; Spearman {stats.spearmanr(found, exact)[0]:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data (see docs/data.md)")
    commands = parser.add_subparsers(required=True)
    sub = {}
    for measure in (passive, noun_phrase, coverage, fluency):
        sub[measure] = commands.add_parser(measure.__name__.replace("_", "-"), help=measure.__doc__)
        sub[measure].set_defaults(measure=measure)
    for measure in (passive, noun_phrase):
        sub[measure].add_argument("--differences", action="store_true", help="print every pair that differs")
    sub[passive].add_argument("--split", choices=["train", "dev"], default="dev")
    sub[noun_phrase].add_argument("--named-lists", action="store_true", help="prefer AMR's and NOMLEX's nouns")
    sub[coverage].add_argument(
        "--to", nargs="+", choices=TARGETS, default=[to for to in TARGETS if to != "noun-phrase"]
    )
    sub[coverage].add_argument("--lines", type=int, default=500, help="from each corpus")
    sub[coverage].add_argument("--sample", type=int, default=0, help="pairs to print for each target")
    args = parser.parse_args()
    args.measure(args)


if __name__ == "__main__":
    main()
