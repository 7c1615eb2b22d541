import itertools
import random
import re
from pathlib import Path

import pytest

from fairseq_neuron_steer import Steering, UserError
from fairseq_neuron_steer.cli.main import main
from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.evaluation import Outcome, counted
from fairseq_neuron_steer.fitting.fitter import fit
from fairseq_neuron_steer.fitting.packaged import packaged_lines
from fairseq_neuron_steer.fitting.recipes import text as sampling
from fairseq_neuron_steer.fitting.recipes.beside import pairs_beside
from fairseq_neuron_steer.fitting.recipes.catalogue import RECIPES
from fairseq_neuron_steer.fitting.recipes.teacher import Teacher
from fairseq_neuron_steer.fitting.recipes.variants import varied
from fairseq_neuron_steer.fitting.settings import FitSettings
from fairseq_neuron_steer.fitting.summary import summary
from fairseq_neuron_steer.language.checks.attributes import RULES

SUBJECTS = ("The judge", "My aunt", "A sailor", "The boy")
PREDICATES = ("buys", "hides", "paints", "sells")
OBJECTS = ("the boat", "a chair", "the door", "an old clock")
TEXT = [" ".join(words) + "." for words in itertools.product(SUBJECTS, PREDICATES, OBJECTS)]
UNSEEN = ["She runs a bakery.", "We miss the bus.", "He teaches music.", "The firm builds roads.", "They win the cup."]


def test_every_attribute_has_a_recipe_and_the_sparse_files_name_is_one():
    assert RECIPES.keys() == RULES.keys()
    settings = FitSettings(attribute="passive2active-sparse")
    assert (settings.attribute, settings.neurons) == ("passive2active", "1%")


def test_no_test_sentence_is_among_those_that_recipes_train_on():
    data = Path(sampling.__file__).parents[1] / "data"
    trained = {line for file in data.iterdir() if file.name != "test.en" for line in packaged_lines(file.name)}
    assert not trained & set(packaged_lines("test.en"))


def test_text_is_split_into_sentences_and_a_long_one_is_sampled_throughout(monkeypatch):
    lines = ["It rains.  We stay\tat home.", "", "It rains.", "word " * 80]
    assert sorted(sampling.sampled_sentences(lines, random.Random(0))) == ["It rains.", "We stay at home."]
    monkeypatch.setattr(sampling, "MOST_SENTENCES", 50)
    drawn = sampling.sampled_sentences((f"Line {number}" for number in range(1000)), random.Random(0))
    assert len(drawn) == 50 and {int(line.split()[1]) // 250 for line in drawn} == {0, 1, 2, 3}


def test_a_variant_changes_both_sides_of_a_pair_alike():
    pair = Pair("The film was seen by Maria.", "Maria saw the film.")
    other = Pair("The judge thanks Maria.", "The judge thanked Maria.")
    made = {
        (each.source, each.paraphrase) for seed in range(20) for each in varied([pair, other] * 4, random.Random(seed))
    }
    assert made >= {
        ("Was the film seen by Maria?", "Did Maria see the film?"),
        ("The film was not seen by Maria.", "Maria did not see the film."),
        ("The film wasn't seen by Maria.", "Maria didn't see the film."),
        ("The judge thanks [1].", "The judge thanked [1]."),
    }


def test_passives_with_no_agent_are_left_alone_and_those_with_one_are_not():
    lines = ["The hall was sold in May.", "The hall was sold by the town.", "The town sold the hall."]
    material = RECIPES["passive2active"].material(lines, "passive2active", random.Random(0))
    assert lines[0] in material.neutral and lines[1] not in material.neutral
    assert Pair(lines[1], lines[2]) in material.pairs and material.usable == 1


def test_only_pairs_that_the_model_translates_as_wanted_are_kept(t5):
    pairs = [Pair("The house is big.", "The house was big."), Pair("The house is big.", "The house is very big.")]
    (kept,) = Teacher(t5).taught(pairs, "past", RECIPES["past"])
    assert (kept.paraphrase, kept.translation) == ("The house was big.", "Das Haus war groß.")


def test_beside_plural_a_gender_edit_is_taught_several_women(t5):
    pairs = [Pair("The teacher opens the window.")]
    teachers = Teacher(t5), Teacher(t5.steered("plural"))
    (pair,) = pairs_beside(pairs, "feminine", "plural", teachers, 5, random.Random(0))
    assert (pair.source, pair.translation) == (pairs[0].source, "Die Lehrerinnen öffnen das Fenster.")


def test_beside_the_passive_the_future_is_taught_only_where_it_shows(t5):
    pairs = [Pair("Tom sells his car.", "Tom will sell his car."), Pair("Tom sells it.", "Tom sold it.")]
    teachers = Teacher(t5), Teacher(t5.steered("active2passive"))
    (pair,) = pairs_beside(pairs, "future", "active2passive", teachers, 5, random.Random(0))
    assert pair.translation.endswith("von Tom verkauft werden.")


def test_a_tense_edit_is_taught_to_leave_quotations_and_reported_clauses_alone():
    lines = ['"We are tired," she says.', "I can swim."]
    material = RECIPES["past"].material(lines, "past", random.Random(0))
    quoted = [[re.findall('["“](.*)["”]', side) for side in (p.source, p.paraphrase)] for p in material.pairs]
    assert sum(bool(given) for given, _ in quoted) > 5 and all(given == wanted for given, wanted in quoted)
    assert any(re.search(r"\bsaid\b.*\b(is|are)\b", line) for line in material.neutral)
    assert Pair("I can swim.", "I could swim.") in material.pairs


def test_an_address_edit_is_taught_every_sentence_of_a_turn(t5):
    turn = Pair("Oh wow. That is great. Can you send me your address?")
    (pair,) = Teacher(t5).translated([turn], "informal", RECIPES["informal"])
    assert pair.translation.startswith(" ".join(t5.translate(["Oh wow.", "That is great."], beam=1, raw=True)))
    assert "deine Adresse" in pair.translation


def test_one_command_fits_the_future_from_plain_text_and_reports_on_other_sentences(t5, tmp_path, capsys):
    (tmp_path / "text.en").write_text("\n".join(TEXT))
    (tmp_path / "test.en").write_text("\n".join([*UNSEEN, "It will rain."]))
    flags = f"--text {tmp_path}/text.en --test {tmp_path}/test.en --output {tmp_path}/future.pt --epochs 2"
    main(f"fit --model google-t5/t5-small --attribute future {flags}".split())
    test = Steering.load(tmp_path / "future.pt").notes["test"]
    assert (test["concerned"], test["unconcerned"]) == (5, 1) and test["reached"] >= 3
    assert "future, of those that it concerns" in capsys.readouterr().out
    assert "wird" in t5.steered(tmp_path / "future.pt").translate("The museum opens in May.", beam=1, raw=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:9] + ["Good evening!"] * 90, r"news\.en: \d of its 10 sentences can be used for past, and 50"),
        ([f"Das ist nicht der {number}. Fall, und sie wurde rot." for number in range(9)], "looks like 'de' text"),
    ],
)
def test_unusable_text_is_refused_with_the_count(t5, text, message):
    with pytest.raises(UserError, match=message):
        fit(t5, text=text, text_name="news.en", attribute="past")


def test_an_edit_is_not_fitted_beside_its_opposite(t5):
    with pytest.raises(UserError, match="--beside present: it sets the tense too"):
        fit(t5, text=TEXT, attribute="past", beside=["present"])


def test_a_weak_edit_is_called_weak(model, pairs):
    def report(reached):
        lines = [Outcome("a", "b", "c", set() if n < reached else {"attribute", "negation"}, True) for n in range(12)]
        steering = fit(model, pairs[:3], method="mean-diff")
        return summary(
            Steering(steering.method, steering.tensors, steering.ranking, {"pairs": 3, "test": counted(lines)})
        )

    assert "1 of 12 (8%)" in report(1) and "negation 11" in report(1) and "weak" in report(1)
    assert "weak" not in report(11)
