import pytest

from fairseq_neuron_steer import Steering, Translator
from fairseq_neuron_steer.edits.ready import ready_files

PASSIVE = "The window was opened by the teacher."

# A sentence, words that only its edited translation has, and a sentence that the edit does not concern.
CASES = {
    "passive2active": (PASSIVE, "Der Lehrer", "The train arrived at noon."),
    "passive2active-sparse": (PASSIVE, "Der Lehrer", "The train arrived at noon."),
    "active2passive": ("The teacher sold the house.", "wurde", "The train arrived at noon."),
    "informal": ("Have you seen my keys?", "Hast du", "They sold the house."),
    "formal": ("You're terrible.", "Sie sind", "They sold the house."),
    "feminine": ("The teacher opened the window.", "Die Lehrerin", "The train arrived at noon."),
    "masculine": ("The nurse opened the window.", "Der Krankenpfleger", "The woman opened the window."),
    "past": ("The house is big.", "war", "The house was big."),
    "present": ("The house was big.", "ist", "The house is big."),
    "future": ("The house is big.", "wird", "The house will be big."),
    "singular": ("The dogs are hungry.", "Der Hund ist", "The dog is hungry."),
    "plural": ("The dog is hungry.", "Die Hunde sind", "The dogs are hungry."),
}


def test_every_ready_file_is_small_and_the_sparse_one_writes_to_one_percent():
    assert ready_files().keys() == CASES.keys()
    assert all(file.stat().st_size < 1_000_000 for file in ready_files().values())
    assert Steering.load("passive2active-sparse").tensors["neurons"].sum() == 31


@pytest.mark.parametrize("name", CASES)
def test_a_ready_file_changes_its_attribute_and_leaves_other_sentences_alone(t5, name):
    concerned, wanted, unconcerned = CASES[name]
    before = t5.translate([concerned, unconcerned], beam=1)
    with t5.steer(name):
        after = t5.translate([concerned, unconcerned], beam=1, raw=True)
        checked = [(result.text, result.status) for result in t5.results([concerned, unconcerned], beam=1)]
    assert wanted not in before[0] and wanted in after[0] and after[1] == before[1]
    assert wanted in checked[0][0] and checked[0][1] == "ok" and checked[1] == (before[1], "unchanged")


def test_informal_and_active_combine(t5):
    with t5.steer("passive2active", "informal"):
        assert t5.translate("The letter was written by you.", beam=1).startswith("Du hast")


def test_feminine_can_be_aimed_at_either_person(t5):
    lines = [f"feminine=1@{word}\tThe teacher thanked the singer." for word in (1, 4)]
    with t5.steer("feminine", inline=True):
        first, second = t5.translate(lines, beam=1)
    assert "Lehrerin" in first and "Sängerin" not in first
    assert "Sängerin" in second and "Lehrerin" not in second


@pytest.mark.parametrize(("name", "wanted"), [("informal", "As-tu"), ("formal", "Avez-vous")])
def test_a_name_finds_the_french_file_for_a_run_into_french(french, name, wanted):
    assert french.steered(name).translate("Have you seen my keys?", beam=1, raw=True).startswith(wanted)


@pytest.fixture(scope="module")
def french():
    return Translator.load("google-t5/t5-small", target_lang="fr")
