"""The user's English, as the sentences that a recipe can use."""

from __future__ import annotations

import heapq
import random
from collections.abc import Iterable, Iterator

from fairseq_neuron_steer.checking.splitting import sentence_bounds
from fairseq_neuron_steer.language.detectors.detector import tidy_lines

_FEWEST_WORDS, _MOST_WORDS = 2, 50
MOST_SENTENCES = 10_000


def sampled_sentences(lines: Iterable[str], chance: random.Random) -> list[str]:
    """Distinct, and in random order. A file of any size takes the same memory."""
    drawn = heapq.nsmallest(MOST_SENTENCES, ((chance.random(), each) for each in _sentences(lines)))
    return list(dict.fromkeys(sentence for _, sentence in drawn))


def _sentences(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        (text,) = tidy_lines([line])
        found = (text[start:end] for start, end in sentence_bounds(text, (), "en"))
        yield from (sentence for sentence in found if _FEWEST_WORDS <= len(sentence.split()) <= _MOST_WORDS)
