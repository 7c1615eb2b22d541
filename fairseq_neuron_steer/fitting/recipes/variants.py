"""Kinds of sentence that running text has few of, and that an edit gets wrong unless it has seen them."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Sequence

from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.sampling import some
from fairseq_neuron_steer.language.paraphrase.engine import paraphrase_of
from fairseq_neuron_steer.language.paraphrase.words import lemmas
from fairseq_neuron_steer.language.pipelines import parse

_LONGEST = 20
_CONTRACTED = re.compile(r"\b(is|are|was|were|do|does|did|has|have|had|would|could|should) not\b")
_NAME_OR_NUMBER = re.compile(r"(?<=\w )(?:[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*|\d[\d,.]*\d)\b|^(?:Tom|Mary)\b")
# How often each is made, of the pairs that are short enough.
_SHARES = {"negative": 0.16, "question": 0.16}
_STAND_IN_SHARE = 0.1


def varied(pairs: Sequence[Pair], chance: random.Random) -> list[Pair]:
    """More pairs: some of these negated, asked, or with a stand-in."""
    short = [pair for pair in pairs if len(pair.source.split()) <= _LONGEST]
    made = []
    for to, share in _SHARES.items():
        for pair in paraphrased(some(short, round(share * len(short)), chance), to):
            is_contracted = chance.random() < 0.5
            made.append(_pair([_CONTRACTED.sub(r"\1n't", side) for side in _sides(pair)]) if is_contracted else pair)
    for pair in short:
        if chance.random() < _STAND_IN_SHARE and (names := _NAME_OR_NUMBER.findall(pair.source)):
            name = re.compile(rf"\b{re.escape(chance.choice(names))}\b")
            if all(len(name.findall(side)) == 1 for side in _sides(pair)):
                made.append(_pair([name.sub("[1]", side) for side in _sides(pair)]))
    return made


def paraphrased(pairs: Sequence[Pair], to: str) -> list[Pair]:
    """Those of which the rule can change every side. An aim would be lost."""
    sides = [_sides(pair) for pair in pairs if pair.words is None]
    found = paraphrases([side for both in sides for side in both], to)
    made = ([next(found) for _ in both] for both in sides)
    return [_pair(both) for both in made if all(both)]


def paraphrases(lines: Sequence[str], to: str) -> Iterator[str]:
    """Empty where the rule does not apply."""
    return (paraphrase_of(doc, to).paraphrase or "" for doc in parse(lines, "en", lemmas=True))


def in_lower_case(line: str) -> str:
    """The first letter, unless it opens "I" or a name."""
    from spacy.lang.en.stop_words import STOP_WORDS

    first = re.split(r"\W", line.lower())[0]
    is_common = first != "i" and (first in STOP_WORDS or lemmas(first))
    return line[0].lower() + line[1:] if is_common else line


def _pair(sides: Sequence[str]) -> Pair:
    return Pair(sides[0], sides[1] if len(sides) > 1 else None)


def _sides(pair: Pair) -> list[str]:
    return [pair.source, pair.paraphrase] if pair.paraphrase else [pair.source]
