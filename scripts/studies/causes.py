"""How few of t5-small's neurons carry tense, number and gender, under each ranking that the package can make.

python scripts/studies/causes.py --data DIR --output DIR

Each attribute gets a table of pairs to rank on, and one of other sentences to test on. A test sentence's top neurons
take their values on its own pair, and the German detector says whether its greedy translation has the attribute.
"""

from __future__ import annotations

import argparse
import itertools
import json
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from fairseq_neuron_steer import Ranking, Translator, detect, fit, paraphrase, trace
from fairseq_neuron_steer.analysis import CorrelationSettings, CorrelationStudy, ProbeStudy, encoded, read_corpus
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.files.output import text_output, write_json
from fairseq_neuron_steer.files.tables import TableWriter, read_columns

Pairs = list[tuple[str, str]]

SITE = "ffn"
COUNTS = (3, 10, 30, 100, 300)
PAIRS = 200
LONGEST = 25
# The attribute that each study's second column has.
WANTED = {"short": "present", "tense": "present", "number": "plural", "gender": "feminine"}
# The treebank's feature, for the probe.
LABELS = {"short": "Tense", "tense": "Tense", "number": "Number", "gender": "Gender"}
METHODS = ("trace", "clamp", "vector", "probe", "correlate")
# Subjects, verbs in the past and the present, and objects. No noun or verb is in both parts.
WORDS = {
    "train": (
        "teacher farmer doctor child driver neighbour student woman",
        "opened:opens closed:closes bought:buys painted:paints cleaned:cleans found:finds took:takes sold:sells "
        "carried:carries wanted:wants made:makes used:uses",
        "door window box car house table bag book",
    ),
    "test": (
        "baker soldier nurse pilot lawyer girl king artist manager tourist",
        "washed:washes saw:sees repaired:repairs brought:brings needed:needs hid:hides checked:checks lost:loses "
        "built:builds visited:visits pushed:pushes chose:chooses showed:shows stole:steals loved:loves",
        "boat bicycle machine tower chair wagon ship lamp bridge cabin",
    ),
}


def short_sentences(part: str) -> Pairs:
    subjects, verbs, objects = (words.split() for words in WORDS[part])
    return [
        (f"The {subject} {past} the {thing}.", f"The {subject} {present} the {thing}.")
        for subject, (past, present), thing in itertools.product(subjects, (v.split(":") for v in verbs), objects)
    ]


def real_sentences(data: Path, part: str) -> list[str]:
    """Web text and the paper's sentences to rank on, and news to test on."""
    if part == "test":
        return list(read_lines(data / "wmt19/newstest2019-src.eng.txt"))
    treebank = (line for name in ("dev", "test") for line in read_lines(data / f"ud/en_ewt-ud-{name}.conllu"))
    web = [line.removeprefix("# text = ") for line in treebank if line.startswith("# text = ")]
    return web + read_columns(data / "minimal_paraphrases/active_passive.train.tsv", ["sentence"])[0]


def candidates(data: Path, name: str, part: str) -> Pairs:
    if name == "short":
        return short_sentences(part)
    if name == "gender":
        files = (data / f"mt_geneval/geneval-sentences-{gender}-dev.en_de.en" for gender in ("masculine", "feminine"))
        return list(zip(*map(read_lines, files), strict=True))[part == "test" :: 2]
    lines = [line for line in real_sentences(data, part) if 5 <= len(line.split()) <= LONGEST and line[-1] == "."]
    return [(each.sentence, each.paraphrase) for each in paraphrase(lines, WANTED[name]) if each.paraphrase]


def has(name: str, translations: Sequence[str]) -> np.ndarray:
    return np.array(detect(translations, "de", WANTED[name])[WANTED[name]], dtype=bool)


def table(model: Translator, data: Path, output: Path, name: str, part: str) -> Pairs:
    """Pairs whose second side, and not their first, is translated with the attribute. A table that is there is kept."""
    if not (path := output / f"{name}.{part}.tsv").exists():
        found = [pair for pair in dict.fromkeys(candidates(data, name, part)) if len(pair[0].split()) <= LONGEST]
        found = random.Random(0).sample(found, min(len(found), 2 * PAIRS))
        before, after = (has(name, greedy(model, side)) for side in zip(*found, strict=True))
        with text_output(path) as stream:
            writer = TableWriter(stream, ["source", "donor"], "\t")
            for pair in list(itertools.compress(found, after & ~before))[:PAIRS]:
                writer.write(pair)
    return list(zip(*read_columns(path, ["source", "donor"]), strict=True))


def greedy(model: Translator, lines: Sequence[str]) -> list[str]:
    return model.translate(lines, beam=1, raw=True)


def ranked(model: Translator, data: Path, name: str, pairs: Pairs, method: str) -> Mapping[str, Ranking]:
    if method == "trace":
        return trace(model, pairs, site=SITE).rankings
    if method == "probe":
        corpus = read_corpus(data / "ud/en_ewt-ud-dev.conllu", LABELS[name])
        return {method: ProbeStudy(corpus, corpus, *(encoded(model, corpus, SITE) for _ in range(2))).ranking}
    if method == "correlate":
        study = CorrelationStudy(model, *zip(*pairs, strict=True), settings=CorrelationSettings(site=SITE))
        return {method: study.correlate("para").ranking}
    return {method: fit(model, pairs, method=method, site=SITE).ranking}


def curve(model: Translator, name: str, pairs: Pairs, ranking: Ranking) -> list[float]:
    sources, donors = zip(*pairs, strict=True)
    patched = (model.steered(patch=ranking.top(count), patch_from=donors) for count in COUNTS)
    return [float(has(name, greedy(each, sources)).mean()) for each in patched]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=WANTED, default=WANTED)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="earlier curves are kept")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    model = Translator.load("google-t5/t5-small")
    for name in args.only:
        train, test = (table(model, args.data, args.output, name, part) for part in ("train", "test"))
        path = args.output / f"{name}.json"
        curves = json.loads(path.read_text()) if path.exists() else {}
        for method in args.methods:
            found = ranked(model, args.data, name, train, method)
            curves |= {label: curve(model, name, test, ranking) for label, ranking in found.items()}
            write_json(path, curves)
        print(f"\n{name}: ranked on {len(train)} pairs, tested on {len(test)}\n")
        print(f"| ranking | {' | '.join(map(str, COUNTS))} |\n{'| --- ' * (len(COUNTS) + 1)}|")
        for label, rates in curves.items():
            print(f"| {label} | {' | '.join(f'{rate:.0%}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main()
