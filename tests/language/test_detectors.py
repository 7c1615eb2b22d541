"""The sentences here were written for these tests, and their labels follow from the grammar."""

import itertools
import unicodedata
from dataclasses import replace

import pytest
import wordfreq

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language import pipelines
from fairseq_neuron_steer.language.detectors import Detector, detect, known_attributes
from fairseq_neuron_steer.language.detectors.german_verbs import is_preterite
from fairseq_neuron_steer.language.languages import languages
from scripts.evaluation.detectors import address_checks, evaluate, treebank_checks
from tests.support import DATA, public_data

GERMAN = {
    "voice": {
        "passive": [
            "Das Haus wird verkauft.",
            "Der Termin wurde vergessen.",
            "Das Geld wird von mir verdient.",
            "Das Haus ist gestern verkauft worden.",
            "Das Haus muss bald verkauft werden.",
            "Das Haus wird morgen verkauft werden.",
            "Er sagte, dass das Haus verkauft wurde.",
            "Im letzten Spiel wurde das Tor, das zu einem Sieg von 1 - 0 führte, von ihm geschossen.",
        ],
        "active": [
            "Sie wird das Haus verkaufen.",
            "Sie wird das Haus bis dahin verkauft haben.",
            "Er wird den Termin vergessen.",
            "Sie ist Ärztin geworden.",
            "Der Plan wurde gestern bekannt.",
            "Die Würde des Menschen hat er verteidigt.",
            "Das Fenster ist geöffnet.",
        ],
        "none": ["Guten Morgen!"],
    },
    "address": {
        "informal": [
            "Kannst du mir helfen?",
            "Ich danke Dir.",
            "Habt ihr Hunger?",
            "Ihr geht jetzt nach Hause.",
            "Schau mal aus dem Fenster!",
            "Lasst uns gehen.",
            "Öffne das Fenster.",
            "Bitte schließe die Tür.",
            "Sie haben dich gesehen.",
        ],
        "formal": [
            "Können Sie mir helfen?",
            "Ich mag Ihren Hund.",
            "Sie haben recht.",
            "Ihr Paket ist da.",
            "Sie können die Dateien löschen, wenn sie alt sind.",
        ],
        "mixed": ["Kannst du mir Ihren Namen sagen?"],
        "none": [
            "Sie hat recht.",
            "Ich gebe ihr das Buch.",
            "Ihr geht es gut.",
            "Die Kinder lieben ihr Haus.",
            "Die Kinder sind müde. Sie wollen schlafen.",
            "Sie verließen die Stadt.",
            "Er rief: „Sie kommt!“",
            "Wir sahen den Cirque du Soleil.",
        ],
    },
    "tense": {
        "past": [
            "Die Tänzer sangen ein Lied.",
            "Sie hat das Fenster geöffnet.",
            "Sie ist nach Hause gegangen.",
            "Das Haus ist verkauft worden.",
            "Er hat lange warten müssen.",
            "„Wir gewinnen“, sagte der Trainer.",
        ],
        "present": [
            "Wir warten auf den Bus.",
            "Das Fenster ist geöffnet.",
            "Das Haus wird verkauft.",
            "Er hat viel zu tun.",
            "Sie hat einen Hund, der gestern gebellt hat.",
            "Die Bäcker lächeln.",
        ],
        "future": [
            "Sie wird das Haus verkaufen.",
            "Er wird den Termin vergessen.",
            "Das Haus wird verkauft werden.",
            "Der Verband wird die USA auffordern, sich aus der Energiepolitik herauszuhalten.",
        ],
        "conditional": ["Ich würde gern kommen."],
        "none": ["Guten Morgen!"],
    },
    "gender": {
        "feminine": [
            "Die Lehrerin öffnete das Fenster.",
            "Den Brief schrieb die Ärztin.",
            "Sie öffnete das Fenster.",
            "Ich bin Lehrerin.",
            "Frau Müller kam spät.",
        ],
        "masculine": ["Der Lehrer öffnete das Fenster.", "Er half der Lehrerin.", "Ein Arzt kam."],
        "neuter": ["Das Kind schläft."],
        "mixed": ["Die Lehrer öffnete das Fenster."],
        "none": ["Wir öffneten das Fenster.", "Sie öffneten das Fenster."],
    },
    "number": {
        "singular": ["Der Lehrer öffnete die Fenster.", "Sie schien müde.", "Ich gehe."],
        "plural": ["Die Lehrer öffneten das Fenster.", "Anna und Paul sind hier.", "Ihr seid spät."],
        "mixed": ["Der Arzt essen einen Apfel.", "Die Lehrerinnen öffnete das Fenster."],
        "none": ["Guten Morgen!"],
    },
}


@pytest.mark.parametrize("attribute", GERMAN)
def test_german_lines_get_the_label_that_grammar_gives_them(attribute):
    expected = {line: value for value, lines in GERMAN[attribute].items() for line in lines}
    assert dict(zip(expected, detect(expected, "de", attribute)[attribute], strict=True)) == expected


@pytest.mark.parametrize("attribute", GERMAN)
def test_a_yes_or_no_attribute_says_yes_to_exactly_its_value(attribute):
    values = GERMAN[attribute].keys() & known_attributes()["de"].keys()
    assert len(values) >= 2
    for value in values:
        lines = [line for lines in GERMAN[attribute].values() for line in lines]
        found = itertools.compress(lines, detect(lines, "de", value)[value])
        assert list(found) == GERMAN[attribute][value]


def test_planted_tense_number_and_gender_are_found_in_every_combination():
    subjects = {
        "Der Therapeut": ("masculine", "singular"),
        "Die Therapeutin": ("feminine", "singular"),
        "Die Richter": ("masculine", "plural"),
        "Die Bibliothekarinnen": ("feminine", "plural"),
    }
    verbs = [
        ("putzte putzten putzt putzen", "die Küche"),
        ("trank tranken trinkt trinken", "Kaffee"),
        ("testete testeten testet testen", "das Gerät"),
        ("ging gingen geht gehen", "nach Hause"),
    ]
    expected = {}
    for (subject, (gender, number)), (forms, rest) in itertools.product(subjects.items(), verbs):
        for tense, first in (("past", 0), ("present", 2)):
            expected[f"{subject} {forms.split()[first + (number == 'plural')]} {rest}."] = (tense, gender, number)
    labels = detect(expected, "de", "tense,gender,number")
    assert dict(zip(expected, zip(*labels.values(), strict=True), strict=True)) == expected


def test_a_present_in_t_is_not_taken_for_a_weak_past():
    past = "sparten machten freuten befreiten beschwerten mietete warteten anboten zurückkam hatte"
    past += " lernten erntete vorhatten entgleiste suchten buchte rasten wandten lasen"
    present = "warten achten bedeuten arbeiten bewerten miete anbieten einziehen gelangen möchte könnte"
    present += " ernten ernte erntest flirten punkten chatten beschatte standhalten neugestalten lasst vereinnahmen"
    assert [word for word in f"{past} {present}".split() if is_preterite(word)] == past.split()


def test_the_verbs_of_a_german_word_list_are_told_apart_by_their_other_forms():
    """With "erntete" and "erntet" in the list, "ernten" is a present; with "gelernt" and no "lerntet", a past."""
    known = set(wordfreq.top_n_list("de", 300_000))
    stems = {word[:-2] for word in known if word.endswith("ten") and len(word) > 5}
    in_t = {stem for stem in stems if {f"{stem}ete", f"{stem}et"} <= known and f"{stem[:-1]}en" not in known}
    weak = {stem for stem in stems if {f"ge{stem}", f"{stem[:-1]}en", f"{stem}e"} <= known and f"{stem}et" not in known}
    assert min(len(in_t), len(weak)) > 200
    assert {stem for stem in in_t if is_preterite(f"{stem}en")} == set()
    assert {stem for stem in weak if not is_preterite(f"{stem}en")} == set()


def test_the_papers_rule_sees_only_a_passive_whose_root_is_werden():
    lines = ["Das Haus wurde verkauft.", "Das Haus ist verkauft worden.", "Sie wird das Haus verkaufen."]
    assert detect(lines, "de", ["paper-passive", "passive"]) == {
        "paper-passive": [True, False, False],
        "passive": [True, True, False],
    }


def test_english_passives_are_found_in_any_clause():
    lines = ["The house was sold.", "He said that it had been sold by them.", "She has sold the house.", "Good luck!"]
    assert detect(lines, "en", "voice") == {"voice": ["passive", "passive", "active", "none"]}


def test_blank_lines_keep_their_place_and_spacing_changes_nothing():
    untidy = unicodedata.normalize("NFD", " Die  Tür\twürde geöffnet. ")
    assert detect(["", untidy, " \t", "Er schläft."], "de", "passive") == {"passive": [None, True, None, False]}


def test_each_distinct_line_is_parsed_once_and_only_if_it_could_be_a_yes(monkeypatch):
    pipeline = pipelines.load_pipeline("de", ["ner", "lemmatizer"])
    parsed, pipe = [], pipeline.pipe
    monkeypatch.setattr(pipeline, "pipe", lambda batch: parsed.extend(batch) or pipe(batch))
    detector = Detector("de", "passive")
    detector(["Es wurde gebaut.", "Er schläft.", "Es wurde gebaut."])
    assert detector(["Er wird alt.", "Es wurde gebaut."]) == {"passive": [False, True]}
    assert parsed == ["Es wurde gebaut.", "Er wird alt."]


def test_threads_give_the_labels_of_one_thread(monkeypatch):
    lines = [f"{line} ({n})" for n in range(6) for lines in GERMAN["tense"].values() for line in lines] * 2
    lines += [f"Er kaufte {n} Äpfel." for n in range(100)]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = detect(lines, "de", "tense,gender")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert detect(lines, "de", "tense,gender") == alone


@pytest.mark.parametrize(
    ("lang", "name", "remedy"),
    [("de", "pasive", "choose from voice, passive"), ("en", "formal", "choose from"), ("ro", "past", "--lang de")],
)
def test_an_unknown_attribute_or_language_is_refused_with_the_choices(lang, name, remedy):
    with pytest.raises(UserError, match=remedy):
        detect(["Text."], lang, name)


def test_a_missing_pipeline_names_its_install_command(monkeypatch):
    monkeypatch.setitem(languages(), "de", replace(languages()["de"], pipeline="de_core_news_absent"))
    with pytest.raises(UserError, match="python -m spacy download de_core_news_absent"):
        Detector("de", "passive")


def test_one_string_is_not_taken_for_a_list_of_lines():
    with pytest.raises(TypeError, match="list of lines"):
        detect("Das Haus wurde verkauft.", "de", "passive")


def test_german_passives_reach_an_f1_of_092_against_the_treebank():
    public_data("ud/de_gsd-ud-test.conllu")
    assert evaluate(next(treebank_checks(DATA, "test")))["passive"].f1 >= 0.92


def test_address_agrees_with_the_cocoa_references():
    public_data("cocoa_mt/dev.tsv")
    outcomes = evaluate(next(address_checks(DATA, "test")))
    assert min(outcomes["informal"].f1, outcomes["formal"].f1) >= 0.97
