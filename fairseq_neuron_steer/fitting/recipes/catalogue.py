"""The recipe of each attribute."""

from __future__ import annotations

from fairseq_neuron_steer.fitting.recipes import address, gender, grammar
from fairseq_neuron_steer.fitting.recipes.recipe import Recipe

RECIPES: dict[str, Recipe] = {
    **dict.fromkeys(("passive2active", "active2passive"), grammar.VOICE),
    **dict.fromkeys(("past", "present", "future", "singular", "plural"), grammar.FORM),
    **dict.fromkeys(("informal", "formal"), address.RECIPE),
    **dict.fromkeys(("feminine", "masculine"), gender.RECIPE),
}
