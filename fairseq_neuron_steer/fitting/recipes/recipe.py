"""What a recipe is given, and what it makes."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fairseq_neuron_steer.files.pairs import Pair

# The model's greedy translations. A line that was asked for before costs nothing.
Translate = Callable[[Sequence[str]], list[str]]


@dataclass(frozen=True)
class Material:
    """`pairs` are in random order, so any first part is a fair sample. The edit must leave `neutral` lines alone."""

    pairs: list[Pair]
    neutral: list[str]
    # How many sentences of the text gave a pair.
    usable: int


@dataclass(frozen=True)
class Recipe:
    """`material(sentences, attribute, chance)` works on English alone, and its pairs have no translation yet.

    Those with a paraphrase are to be translated as it is. Where English cannot show the attribute, they have
    none, and `rewrite(pairs, attribute, translate, target_lang)` gives each one's wanted translation, or None.
    """

    material: Callable[[Sequence[str], str, random.Random], Material]
    rewrite: Callable[[Sequence[Pair], str, Translate, str], list[str | None]] | None = None
