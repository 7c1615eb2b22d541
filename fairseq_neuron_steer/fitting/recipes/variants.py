"""Kinds of sentence that running text has few of, and that an edit gets wrong unless it has seen them."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence

from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.language.paraphrase.engine import paraphrase_of
from fairseq_neuron_steer.language.pipelines import parse

_LONGEST = 20
_CONTRACTED = re.compile(r"\b(is|are|was|were|do|does|did|has|have|had|would|could|should) not\b")
_NAME_OR_NUMBER = re.compile(r"(?<=\w )(?:[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*|\d[\d,.]*\d)\b|^(?:Tom|Mary)\b")
# How often each is made, of the pairs that are short enough.
_SHARES = {"negative": 0.16, "question": 0.16}
_STAND_IN_SHARE = 0.1


def varied(pairs: Sequence[Pair], chance: random.Random, **shares: float) -> list[Pair]:
    """More pairs: some of these negated, asked, or with a stand-in. `shares` add other paraphrases of both sides."""
    short = [pair for pair in pairs if len(pair.source.split()) <= _LONGEST and pair.words is None]
    asked = [(pair, to) for pair in short for to, share in (_SHARES | shares).items() if chance.random() < share]
    texts = list(dict.fromkeys(side for pair, _ in asked for side in _sides(pair)))
    docs = dict(zip(texts, parse(texts, "en", lemmas=True), strict=True))
    made = []
    for pair, to in asked:
        sides = [paraphrase_of(docs[side], to).paraphrase or "" for side in _sides(pair)]
        if all(sides):
            is_contracted = chance.random() < 0.5
            made.append([_CONTRACTED.sub(r"\1n't", side) if is_contracted else side for side in sides])
    for pair in short:
        if chance.random() < _STAND_IN_SHARE and (names := _NAME_OR_NUMBER.findall(pair.source)):
            name = re.compile(rf"\b{re.escape(chance.choice(names))}\b")
            if all(len(name.findall(side)) == 1 for side in _sides(pair)):
                made.append([name.sub("[1]", side) for side in _sides(pair)])
    return [Pair(sides[0], *sides[1:2]) for sides in made]  # type: ignore[arg-type]


def _sides(pair: Pair) -> list[str]:
    return [pair.source, pair.paraphrase] if pair.paraphrase else [pair.source]
