"""Pairs that teach an edit to work while another edit is on."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace

from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.recipes.catalogue import RECIPES
from fairseq_neuron_steer.fitting.recipes.teacher import Teacher
from fairseq_neuron_steer.fitting.recipes.variants import paraphrased, paraphrases
from fairseq_neuron_steer.fitting.sampling import some
from fairseq_neuron_steer.language.checks.attributes import RULES

_LONGEST, _MOST_PARAPHRASED = 16, 1200


def pairs_beside(
    taught: Sequence[Pair],
    attribute: str,
    other: str | None,
    teachers: tuple[Teacher, Teacher],
    most: int,
    chance: random.Random,
) -> list[Pair]:
    """Up to `most` of the pairs, translated anew. `teachers` are the plain model, and the model under `other`."""
    (plain, steered), recipe = teachers, RECIPES[attribute]
    families = RULES[attribute].family, RULES[other].family if other in RULES else None
    pairs = _short([replace(pair, translation=None) for pair in taught], chance)
    if families == ("gender", "number"):
        # The rules take a person's number from the English, so they must read it with the other number.
        lines = [pair.source for pair in pairs if pair.words is None][:_MOST_PARAPHRASED]
        sources = {made: line for line, made in zip(lines, paraphrases(lines, str(other)), strict=True) if made}
        found = plain.translated([Pair(made) for made in sources][:most], attribute, recipe)
        return [Pair(sources[pair.source], pair.source, pair.translation) for pair in found]
    if other == "passive2active":
        # Enough sentences concern most edits by chance, but hardly any has a passive with an agent.
        passives = _short(paraphrased(pairs[:_MOST_PARAPHRASED], "passive"), chance) if recipe.rewrite else pairs
        pairs = [pair for pair in passives if " by " in pair.source]
    # Another voice has another subject, whose number tells nothing.
    teach = steered.translated if families == ("number", "voice") else steered.taught
    return teach(pairs[:most], attribute, recipe)


def _short(pairs: Sequence[Pair], chance: random.Random) -> list[Pair]:
    return some((pair for pair in pairs if len(pair.source.split()) <= _LONGEST), len(pairs), chance)
