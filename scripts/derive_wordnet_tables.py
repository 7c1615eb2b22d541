"""Derive the paraphrase engine's two word tables from WordNet 3.0 (Debian's wordnet-base)."""

from __future__ import annotations

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fairseq_neuron_steer.files.output import text_output
from fairseq_neuron_steer.language.paraphrase import lexicon
from fairseq_neuron_steer.language.paraphrase.words import forms, inflect, wordset

NOTICE = "# Derived from WordNet 3.0, Copyright 2006 by Princeton University; see LICENSE.WordNet.\n"

# WordNet's lexicographer files, by number.
PERSON = 18
COUNTED_THINGS = {5, 6, 14}  # animal, artifact, group
ACTIONS = {4, 11, 22}  # act, event, process
ABSTRACTIONS = {7, 9, 10, 12, 19, 21, 26}  # attribute, cognition, communication, feeling, phenomenon, possession, state

ACTION_SUFFIX = re.compile(r"(ion|ment|ance|ence|al|ure|age|sis|ery|iry)$")
OTHER = re.compile(r"(er|or|ant|[^m]ent|ness|ity|ings|ive|ory)$")  # doers, qualities and results
# Common verbs whose usual noun WordNet does not link, or whose linked noun means something else ("ignorance").
_ONLY_GERUND = wordset(
    "air allow beg block bother break carry color cook cross draw drink ease exceed extinguish feel figure find fix "
    "grade hold ignore inform join keep kill lead make master mix obtain open please press proceed read say scale show "
    "sign sing stand suffer sustain take tell try urge watch wear"
)
CORRECTIONS = {
    "access": "access",
    "advise": "advice",
    "appreciate": "appreciation",
    "attend": "attendance",
    "behave": "behavior",
    "buy": "purchase",
    "choose": "choice",
    "defend": "defense",
    "enter": "entry",
    "export": "export",
    "fly": "flight",
    "leave": "departure",
    "lose": "loss",
    "meet": "meeting",
    "pray": "prayer",
    "prefer": "preference",
    "propose": "proposal",
    "prove": "proof",
    "receive": "receipt",
    "respond": "response",
    "sell": "sale",
    "succeed": "success",
    "transport": "transport",
} | {verb: inflect(verb, "VBG") for verb in _ONLY_GERUND}
GENDERED_NOUN = re.compile(r"(man|ess|ette|trix|boy|girl|wife|maid|master|lord|lady)$")
GENDERED_GLOSS = re.compile(
    r"\b(wom[ae]n|m[ae]n|female|male|girl|boy|wife|husband|son|daughter|mother|father|sister|brother|lady|"
    r"noble(wo)?man|clergyman|priest)\b"
)
# People, but "female" and "male" are odd before them.
TOO_GENERAL = {"person", "people", "baby", "child", "kid", "spouse", "queen", "folk", "mate"}
NOT_PEOPLE = {"nobody", "somebody", "someone", "tiger"}  # though their first sense is a person
DOER = re.compile(r"(er|or|ist|ian|ant)$")
NOUNS_A_VERB = 3


@dataclass(frozen=True)
class Synset:
    lexicographer_file: int
    words: list[str]
    derivations: list[tuple[int, str, int]]  # own word number, noun synset, its word number
    definition: str


def read_synsets(path: Path) -> dict[str, Synset]:
    synsets = {}
    for line in entries(path):
        data, _, gloss = line.partition(" | ")
        fields = data.split()
        words = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
        links = re.findall(r"\+ (\d{8}) n (\w\w)(\w\w)", data)
        derivations = [(int(own, 16) - 1, offset, int(other, 16) - 1) for offset, own, other in links]
        synsets[fields[0]] = Synset(int(fields[1]), words, derivations, gloss.partition(";")[0])
    return synsets


def read_senses(path: Path) -> dict[str, list[str]]:
    """Each word's synsets, the most frequent first."""
    rows = (line.split() for line in entries(path))
    return {row[0]: row[-int(row[2]) :] for row in rows if row[0].isalpha()}


def read_noun_counts(path: Path) -> Counter[tuple[str, int]]:
    """How often each sense of each noun was tagged in WordNet's corpus."""
    rows = (line.split() for line in entries(path))
    return Counter({(key.partition("%")[0], int(sense) - 1): int(count) for key, sense, count in rows if "%1" in key})


def entries(path: Path) -> list[str]:
    return [line for line in path.read_text(encoding="latin-1").splitlines() if not line.startswith(" ")]


def linked_nouns(verb: str, sense: Synset, nouns: dict[str, Synset]) -> Iterator[tuple[str, str, float]]:
    """Nouns for one sense of a verb, each with its synset and the strength of the link.

    A synonym of a linked noun counts for half if it is built on the verb, as "occurrence" is on "occur".
    """
    for own, offset, other in sense.derivations:
        for number, noun in enumerate(nouns[offset].words):
            if sense.words[own] == verb and number == other and noun[0] == verb[0]:
                yield noun, offset, 1
            elif len(verb) > 4 and noun.startswith(verb[:-1]) and ACTION_SUFFIX.search(noun):
                yield noun, offset, 0.5


def nominalisations(folder: Path, nouns: dict[str, Synset], noun_senses: dict[str, list[str]]) -> dict[str, str]:
    """For each verb, the linked nouns that name an action, those of its frequent senses first."""
    verbs = read_synsets(folder / "data.verb")
    counts = read_noun_counts(folder / "cntlist.rev")
    table = {}
    for verb, offsets in read_senses(folder / "index.verb").items():
        weights: dict[str, float] = defaultdict(float)
        for rank, offset in enumerate(offsets, start=1):
            for noun, target, strength in set(linked_nouns(verb, verbs[offset], nouns)):
                kind = nouns[target].lexicographer_file
                if noun in noun_senses and kind in ACTIONS | ABSTRACTIONS and (noun == verb or not OTHER.search(noun)):
                    seen = counts[noun, noun_senses[noun].index(target)]
                    typical = (3 if kind in ACTIONS else 1) * (2 if ACTION_SUFFIX.search(noun) and noun != verb else 1)
                    weights[noun] += strength * typical * (1 + seen) / rank
        ranked = sorted(weights, key=lambda noun: (noun == inflect(verb, "VBG"), -round(weights[noun], 6), noun))
        if ranked and forms(verb, "VBD"):
            table[verb] = " ".join(ranked[:NOUNS_A_VERB])
    return table | CORRECTIONS


def noun_kinds(folder: Path, nouns: dict[str, Synset], noun_senses: dict[str, list[str]]) -> dict[str, str]:
    """The kind of each common noun's most frequent sense."""
    counts = read_noun_counts(folder / "cntlist.rev")
    table = {}
    for noun, offsets in noun_senses.items():
        senses = [nouns[offset] for offset in offsets if noun in nouns[offset].words]
        if not senses or not forms(noun, "NNS") or noun in NOT_PEOPLE:
            continue
        sense = senses[0]
        # Senses that were never counted stand in no order: "taco" is a person before it is food.
        mostly_people = 2 * sum(each.lexicographer_file == PERSON for each in senses) > len(senses)
        is_person = sense.lexicographer_file == PERSON and (counts[noun, 0] or mostly_people or DOER.search(noun))
        if is_person or noun in TOO_GENERAL:
            gendered = GENDERED_NOUN.search(noun) and noun not in {"witness", "human", "eyewitness"}
            is_closed = gendered or noun in TOO_GENERAL or GENDERED_GLOSS.search(sense.definition)
            table[noun] = "man or woman" if is_closed else "person"
        elif sense.lexicographer_file in COUNTED_THINGS:
            table[noun] = "thing"
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"), help="WordNet's dict folder")
    parser.add_argument("--output", type=Path, default=lexicon.DATA)
    args = parser.parse_args()
    nouns, senses = read_synsets(args.wordnet / "data.noun"), read_senses(args.wordnet / "index.noun")
    tables = {
        lexicon.NOMINALISATIONS: nominalisations(args.wordnet, nouns, senses),
        lexicon.NOUN_KINDS: noun_kinds(args.wordnet, nouns, senses),
    }
    for name, table in tables.items():
        with text_output(args.output / name) as stream:
            stream.write(NOTICE)
            stream.writelines(f"{word}\t{value}\n" for word, value in sorted(table.items()))
        print(f"{name}: {len(table):,} words")


if __name__ == "__main__":
    main()
