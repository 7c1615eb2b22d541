"""Clamp a Tense probe's top neurons on the verb alone, and measure the tense of the German that comes out.

python scripts/tense_neuron.py --data DIR --probe DIR

--probe is the output of `neuron-steer probe --label Tense` for t5-small on EWT dev. The sentences, which come from
EWT test, and their verbs' numbers are written there as past.en and verbs.txt.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import numpy as np

from fairseq_neuron_steer import Translator
from fairseq_neuron_steer.analysis.probes.corpus import read_corpus
from fairseq_neuron_steer.language.scoring import Scorer

SENTENCES = 80
# (neurons, how many times the gap between the past mean and the present mean)
CLAMPS = [(1, 1), (1, 10), (1, 30), (10, 1), (10, 3), (10, 6), (10, 10)]
CONTROL = (10, 6)


def past_sentences(data: Path) -> list[tuple[str, int]]:
    """Sentences of 5 to 15 words whose only finite verb is in the past tense, and that verb's number."""
    corpus, finite = read_corpus(data / "ud" / "en_ewt-ud-test.conllu", "feats"), {}
    for example in corpus.examples:
        if "VerbForm=Fin" in example.label:
            finite.setdefault(example.sentence, []).append(example)
    return [
        (" ".join(corpus.sentences[index]), verbs[0].words[0])
        for index, verbs in finite.items()
        if len(verbs) == 1 and "Tense=Past" in verbs[0].label and 5 <= len(corpus.sentences[index]) <= 15
    ][:SENTENCES]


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
    unedited = model.translate(lines, beam=1)
    scorer = Scorer("de", ["tense"], [unedited])

    def report(name: str, slug: str, values: dict[str, float]) -> None:
        with model.steer(set=values, words=[[verb] for verb in verbs] if values else None):
            output = model.translate(lines, beam=1) if values else unedited
        (args.probe / f"{slug}.de").write_text("".join(line + "\n" for line in output), "utf-8")
        found, changed = scorer(output), np.mean(np.array(output) != np.array(unedited))
        rates = " | ".join(f"{found.rates[f'tense={tense}']:.0%}" for tense in ("present", "past", "none"))
        print(f"| {name} | {rates} | {changed:.0%} | {found.chrf:.0f} |", flush=True)

    def clamps(count: int, times: float) -> dict[str, float]:
        return {n["neuron"]: n["mean_elsewhere"] + times * (n["mean"] - n["mean_elsewhere"]) for n in top[:count]}

    print(f"{len(lines)} sentences\n\n| clamp | present | past | no verb | lines changed | chrF against no edit |")
    print("| --- " * 6 + "|")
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
