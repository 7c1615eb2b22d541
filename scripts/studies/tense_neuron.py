"""Clamp a Tense probe's top neurons on the verb alone, and measure the tense of the German that comes out.

python scripts/studies/tense_neuron.py --data DIR --probe DIR

--probe is the output of `neuron-steer probe --label Tense` for t5-small on EWT dev. The sentences, which come from
EWT test, and their verbs' numbers are written there as past.en and verbs.txt.
"""

from __future__ import annotations

import argparse
import json
import re
from pathlib import Path

import numpy as np

from fairseq_neuron_steer import Translator
from fairseq_neuron_steer.analysis.probes.corpus import read_corpus
from fairseq_neuron_steer.language.scoring import Scorer

# (neurons, how many times the gap between the past mean and the present mean)
CLAMPS = [(1, 1), (1, 10), (1, 30), (10, 1), (10, 5), (10, 10)]
CONTROL = (10, 10)


def untokenised(tokens: list[str]) -> str:
    """t5-small translates tokenised text much worse, so punctuation and clitics rejoin their words."""
    return re.sub(r" (?=[.,]|n't\b|'[a-z]+\b)", "", " ".join(tokens))


def past_sentences(data: Path) -> list[tuple[str, int]]:
    """Plain statements of up to 20 tokens whose only finite verb is in the past tense, and that verb's number."""
    corpus, finite, found = read_corpus(data / "ud" / "en_ewt-ud-test.conllu", "feats"), {}, []
    for example in corpus.examples:
        if "VerbForm=Fin" in example.label:
            finite.setdefault(example.sentence, []).append(example)
    for index, (verb, *others) in finite.items():
        tokens = corpus.sentences[index]
        is_plain = len(tokens) <= 20 and re.fullmatch(r"[A-Z][\w ,']+\.", untokenised(tokens))
        if is_plain and not others and "Tense=Past" in verb.label:
            found.append((untokenised(tokens), len(untokenised(tokens[: verb.words[0] + 1]).split()) - 1))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--probe", type=Path, required=True)
    args = parser.parse_args()
    lines, verbs = zip(*past_sentences(args.data), strict=True)
    for name, column in (("past.en", lines), ("verbs.txt", verbs)):
        (args.probe / name).write_text("".join(f"{entry}\n" for entry in column), "utf-8")
    top = json.loads((args.probe / "results.json").read_text())["classes"]["Pres"]["top_neurons"]
    model = Translator.load("google-t5/t5-small")
    unedited = model.translate(lines, beam=1, raw=True)
    scorer = Scorer("de", ["tense"], [unedited])

    def report(name: str, slug: str, values: dict[str, float]) -> None:
        with model.steer(set=values, words=[[verb] for verb in verbs] if values else None):
            output = model.translate(lines, beam=1, raw=True) if values else unedited
        (args.probe / f"{slug}.de").write_text("".join(line + "\n" for line in output), "utf-8")
        found, changed = scorer(output), np.mean(np.array(output) != np.array(unedited))
        rates = " | ".join(f"{found.rates[f'tense={tense}']:.0%}" for tense in ("present", "past"))
        print(f"| {name} | {rates} | {changed:.0%} | {found.chrf:.0f} |", flush=True)

    def clamps(count: int, times: float) -> dict[str, float]:
        return {n["neuron"]: n["mean_elsewhere"] + times * (n["mean"] - n["mean_elsewhere"]) for n in top[:count]}

    print(f"{len(lines)} sentences\n\n| clamp | present | past | lines changed | chrF against no edit |")
    print("| --- " * 5 + "|")
    report("none", "unedited", {})
    for count, times in CLAMPS:
        report(f"top {count}, {times} x the gap", f"top{count}x{times}", clamps(count, times))
    # The same layers and values, on other units.
    units = np.random.default_rng(0).choice(model.info.shape()[1], CONTROL[0], replace=False)
    moved = zip(clamps(*CONTROL).items(), units, strict=True)
    values = {f"{neuron.partition(':')[0]}:{unit}": value for (neuron, value), unit in moved}
    report(f"random {CONTROL[0]}, the values of {CONTROL[1]} x", "random", values)


if __name__ == "__main__":
    main()
