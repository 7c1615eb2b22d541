"""What a rule may ask of a language model.

A rule that needs one is a generator: it yields a question and is sent the index of the best option. The
engine gathers the questions of many sentences into one batch.
"""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass

from fairseq_neuron_steer.language.paraphrase.draft import Skip

GAP = "\ue000"


@dataclass(frozen=True)
class WordInsertion:
    """Which of `options` does BERT put at the one GAP in `sentence`?"""

    sentence: str
    options: tuple[str, ...]


@dataclass(frozen=True)
class Likeliest:
    """Which of these sentences does GPT-2 find most probable, once each has paid its handicap (in nats)?"""

    options: tuple[str, ...]
    handicaps: tuple[float, ...]


Question = WordInsertion | Likeliest
Asking = Generator[Question, int, str]


def best_word(sentence: str, options: tuple[str, ...]) -> Asking:
    if sentence.count(GAP) != 1:  # the parse put the word's place inside a phrase that the rule removed
        raise Skip("unusual word order")
    return options[(yield WordInsertion(sentence, options))]


def likeliest(handicaps: dict[str, float]) -> Asking:
    options = tuple(handicaps)
    return options[(yield Likeliest(options, tuple(handicaps.values()))) if len(options) > 1 else 0]
