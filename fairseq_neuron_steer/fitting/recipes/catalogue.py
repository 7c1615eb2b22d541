"""The recipe of each attribute."""

from __future__ import annotations

from fairseq_neuron_steer.fitting.recipes.address import RECIPE as ADDRESS
from fairseq_neuron_steer.fitting.recipes.gender import RECIPE as GENDER
from fairseq_neuron_steer.fitting.recipes.grammar import FORM, VOICE
from fairseq_neuron_steer.fitting.recipes.recipe import Recipe

RECIPES: dict[str, Recipe] = {
    **dict.fromkeys(("passive2active", "active2passive"), VOICE),
    **dict.fromkeys(("past", "present", "future", "singular", "plural"), FORM),
    **dict.fromkeys(("informal", "formal"), ADDRESS),
    **dict.fromkeys(("feminine", "masculine"), GENDER),
}
