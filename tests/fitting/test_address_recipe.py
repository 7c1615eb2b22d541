"""The English that informal and formal are fitted on, and its wanted translations."""

import random

from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.recipes.address import RECIPE
from fairseq_neuron_steer.fitting.recipes.second_person import derived
from fairseq_neuron_steer.language.pipelines import parse

NOBODY = ["She washes her car.", "The bridge was closed in 1990.", "I was not told."]
TEXT = [*NOBODY, "Can you see the bridge?", "Close the gate at night.", "Are you guys ready?"]


def test_a_sentence_that_addresses_nobody_is_made_to():
    def made(line):
        (doc,) = parse([line], "en", lemmas=True)
        return {each for seed in range(30) for each in derived(doc, random.Random(seed))}

    washing = {
        "You wash your car.",
        "Do you wash your car?",
        "Please wash your car.",
        "Do you think she washes her car?",
    }
    assert washing <= made(NOBODY[0])
    assert "Your bridge was closed in 1990." in made(NOBODY[1])
    assert {"You were not told.", "Were you told?"} <= made(NOBODY[2])


def test_lines_that_address_nobody_are_neutral_and_the_others_are_pairs():
    material = RECIPE.material(TEXT, "informal", random.Random(0))
    sources = [pair.source for pair in material.pairs]
    assert sorted(material.neutral) == sorted(NOBODY)
    assert {*TEXT} & {*sources} == {"Can you see the bridge?", "Close the gate at night."}
    assert len(sources) == len(set(sources)) and material.usable == len(TEXT)
    assert material == RECIPE.material(TEXT, "informal", random.Random(0))


def test_lines_that_are_right_unasked_are_thinned_out_and_all_that_change_are_kept():
    german = {f"You have {count} cats.": f"Sie haben {count} Katzen." for count in range(2, 9)}
    german |= {"You are tired.": "Du bist müde.", "You sing.": "Du singst.", "You were cut off.": ""}
    wanted = RECIPE.rewrite([Pair(line) for line in german], "formal", lambda lines: [*map(german.get, lines)], "de")
    assert wanted[7:] == ["Sie sind müde.", "Sie singen.", None]
    assert len([line for line in wanted[:7] if line]) == 2 and set(wanted[:7]) <= {None, *german.values()}


def test_the_letter_that_t5_lacks_does_not_cost_its_questions():
    assert RECIPE.rewrite([Pair("Are you sure?")], "informal", lambda _: ["<unk>tes-vous sûr?"], "fr") == ["Es-tu sûr?"]
