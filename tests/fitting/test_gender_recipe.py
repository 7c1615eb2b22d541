"""A table of translations stands in for the model."""

import random

import pytest

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.recipes.gender import RECIPE
from scripts.ready_files.gender_trials import Trial, Verdict, trials, verdicts
from tests.support import public_data

TWO = "The baker thanked the customer."
GERMAN = {
    TWO: "Der Bäcker dankte dem Kunden.",
    "The doctor sleeps.": "Der Arzt schläft.",
    "The baker thanked President Lee.": "Der Bäcker dankte Präsident Lee.",
    "The publisher thanked the customer.": "Der Verlag dankte dem Kunden.",
    "The baker is here.": "Der Bäcker ist hier.",
    "The customer is here.": "Der Kunde ist hier.",
    "The doctor is here.": "Der Arzt ist hier.",
    "The president is here.": "Der Präsident ist hier.",
    "The publisher is here.": "Der Verleger ist hier.",
}


def rewrite(pairs, attribute="feminine", lang="de"):
    return RECIPE.rewrite(pairs, attribute, lambda lines: [GERMAN[line] for line in lines], lang)


def test_an_aimed_pair_changes_one_person_and_any_other_all_of_open_gender():
    pairs = [Pair(TWO, words=frozenset([1])), Pair(TWO, words=frozenset([4])), Pair(TWO)]
    assert rewrite([*pairs, Pair("The baker thanked President Lee.")]) == [
        "Die Bäckerin dankte dem Kunden.",
        "Der Bäcker dankte der Kundin.",
        "Die Bäckerin dankte der Kundin.",
        "Die Bäckerin dankte Präsident Lee.",
    ]


def test_a_lost_person_or_a_capital_that_the_model_never_wrote_gives_no_pair():
    assert rewrite([Pair("The publisher thanked the customer."), Pair("The doctor sleeps.")]) == [None, None]


def test_pairs_that_change_nothing_are_few():
    assert sorted(rewrite([Pair(TWO)] * 5, "masculine"), key=bool) == [None] * 4 + [GERMAN[TWO]]


def test_a_language_without_rules_is_refused():
    with pytest.raises(UserError, match="no rules for translations into 'ro', only for de and fr"):
        rewrite([Pair(TWO)], lang="ro")


def test_material_pairs_open_people_and_spares_the_rest():
    spared = ["The doctor lost his keys.", "The printers were sold.", "We met President Lincoln."]
    text = ["Officials closed the road.", "She opened the window.", *spared]
    made = RECIPE.material(text, "feminine", random.Random(0))
    assert made == RECIPE.material(text, "feminine", random.Random(0))
    sources = {pair.source for pair in made.pairs}
    assert text[0] in sources and any(line.endswith("opened the window.") and line != text[1] for line in sources)
    assert set(spared) <= set(made.neutral) and sources.isdisjoint(made.neutral)
    assert any(pair.words for pair in made.pairs)


@pytest.mark.parametrize(
    ("edited", "verdict"),
    [
        ("Der Bäcker dankte der Kundin.", Verdict(True, True)),
        ("Die Bäckerin dankte der Kundin.", Verdict(True, False)),
        ("Die Bäckerin dankte dem Kunden.", Verdict(False, False)),
        ("Der Bäcker dankte dem Kundin.", Verdict(False, True)),
        ("Der Bäcker dankte der Kundschaft.", Verdict(False, True)),
    ],
)
def test_the_judge_wants_a_sound_phrase_and_the_other_person_left_alone(edited, verdict):
    assert verdicts([Trial(TWO, 4, "feminine")], [GERMAN[TWO]], [edited]) == [verdict]


def test_the_halves_of_winomt_share_no_line():
    data = public_data("winomt").parent
    tuning, final = ({trial.line for trial in trials(data, "feminine", first)} for first in (True, False))
    assert tuning and final and tuning.isdisjoint(final)
