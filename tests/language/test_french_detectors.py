"""The sentences here were written for these tests, and their labels follow from the grammar."""

import itertools
import random

import pytest
import wordfreq

from fairseq_neuron_steer.language.detectors import detect
from fairseq_neuron_steer.language.detectors.french_verbs import tense_by_form
from fairseq_neuron_steer.language.french_tokens import tokenise
from fairseq_neuron_steer.language.pipelines import load_pipeline
from fairseq_neuron_steer.language.scoring import score
from scripts.evaluation.detectors import evaluate, french_checks
from tests.support import DATA, public_data

FRENCH = {
    "voice": {
        "passive": [
            "La maison est vendue par son propriétaire.",
            "La maison a-t-elle été vendue ?",
            "Il dit que le colis doit être retourné.",
            "Elle n’est en revanche jamais utilisée.",
        ],
        "active": [
            "Elle est allée à Paris.",
            "Ils sont passés par Lyon.",
            "Nous nous sommes levés tôt.",
            "La maison s'est bien vendue.",
            "Je suis fatigué.",
            "Elle a été malade.",
        ],
        "none": ["Bonne journée !"],
    },
    "address": {
        "informal": ["Peux-tu m’aider ?", "Je t'ai vu.", "Ouvre la fenêtre.", "N'oublie pas le pain.", "Dis-moi tout."],
        "formal": [
            "Pouvez-vous m'aider?",
            "Votre colis est là.",
            "Ouvrez la fenêtre.",
            "Vous êtes tous là.",
            "<unk>tes-vous prêt?",
        ],
        "mixed": ["Peux-tu me donner votre adresse ?"],
        "none": [
            "Le rendez-vous est chez M. Sanchez.",
            "Le ton monte.",
            "Lopez a promis un vote.",
            "Il s'est tu.",
            "Y a-t-il assez de pain ?",
            "Il ouvre la fenêtre.",
        ],
    },
    "tense": {
        "past": [
            "Elle n'a pas encore ouvert la porte.",
            "Elle est partie hier.",
            "Ils se sont levés.",
            "Vous étiez mon ami.",
            "Le roi entra dans la salle.",
            "Est-ce que tu as fini ?",
        ],
        "present": [
            "La porte est ouverte par le gardien.",
            "Elle a un chien qui a aboyé hier.",
            "Nous allons à la plage.",
            "Mon frère construit un bateau.",
            "Nous étudions le dossier.",
            "S'il pleuvait hier, il fait beau aujourd'hui.",
        ],
        "future": ["Le roi entrera dans la salle.", "Elle va nous aider.", "Ne vas-tu pas partir ?"],
        "conditional": ["J'aimerais venir."],
        "none": ["Bonne journée !"],
    },
    "gender": {
        "feminine": ["L’infirmière aide le médecin.", "La ministre parle.", "Je suis enseignante.", "Est-elle là ?"],
        "masculine": ["L' infirmier aide la directrice.", "Le ministère répond.", "Ils chantent."],
        "mixed": ["Le directrice parle."],
        "none": ["Nous chantons."],
    },
    "number": {
        "singular": ["Le chef des pompiers vient.", "Tu chantes."],
        "plural": ["Anne et Paul sont là.", "Nous y sommes allés.", "Où sont les clés ?"],
        "mixed": ["Les chanteurs aide le chef.", "Le chanteur aident le chef."],
        "none": ["Bonne journée !"],
    },
}


@pytest.mark.parametrize("attribute", FRENCH)
def test_french_lines_get_the_label_that_grammar_gives_them(attribute):
    expected = {line: value for value, lines in FRENCH[attribute].items() for line in lines}
    assert dict(zip(expected, detect(expected, "fr", attribute)[attribute], strict=True)) == expected


def test_planted_tense_number_and_gender_are_found_in_every_combination():
    subjects = {
        "Le serveur": ("masculine", "singular"),
        "L'avocate": ("feminine", "singular"),
        "Les étudiants": ("masculine", "plural"),
        "Les directrices": ("feminine", "plural"),
    }
    forms = {
        "present": ["{}e", "{}ent"],
        "past": ["a {}é", "ont {}é", "{}ait", "{}aient"],
        "future": ["{}era", "{}eront", "va {}er", "vont {}er"],
    }
    expected = {
        f"{subject} {form.format(stem)} la porte.": (tense, gender, number)
        for (subject, (gender, number)), stem, tense in itertools.product(subjects.items(), ["ferm", "montr"], forms)
        for form in forms[tense][number == "plural" :: 2]
    }
    labels = detect(expected, "fr", "tense,gender,number")
    assert dict(zip(expected, zip(*labels.values(), strict=True), strict=True)) == expected


def test_an_r_of_the_stem_is_not_taken_for_the_futures():
    known = set(wordfreq.top_n_list("fr", 40_000))
    stems = {word[:-2] for word in known if word.endswith("rer") and {f"{word[:-2]}é", f"{word[:-2]}ait"} <= known}
    stems.remove("par")  # "parait" is also a spelling of "paraît".
    tenses = {"a": "past", "ait": "past", "ez": "present", "era": "future", "erait": "conditional"}
    assert len(stems) > 30
    assert [stem + end for stem in stems for end, tense in tenses.items() if tense_by_form(stem + end) != tense] == []


def test_words_are_cut_at_clitics_and_no_text_is_lost():
    vocab = load_pipeline("fr", ["ner", "lemmatizer"]).vocab
    words = [word.norm_ for word in tokenise(vocab, "Qu’a-t-il à Bar-le-Duc aujourd’hui ? Donne-le-moi.")]
    assert words == ["qu'", "a", "-t-il", "à", "bar-le-duc", "aujourd'hui", "?", "donne", "-le", "-moi", "."]
    chance, pieces = random.Random(0), ["l'", "t", "-", "tu", "’", " ", "  ", "\xa0", "M.", "3,5", "qu", "é", "\n", "…"]
    for text in ("".join(chance.choices(pieces, k=8)) for _ in range(300)):
        assert tokenise(vocab, text).text == text


def test_french_passives_reach_an_f1_of_09_against_the_treebank():
    public_data("ud/fr_gsd-ud-test.conllu")
    assert evaluate(next(french_checks(DATA, "test")))["passive"].f1 >= 0.9


def test_score_checks_french_edits_and_parses_each_line_once(monkeypatch):
    pipeline = load_pipeline("fr", ["ner", "lemmatizer"])
    parsed, pipe = [], pipeline.pipe
    monkeypatch.setattr(pipeline, "pipe", lambda batch: parsed.extend(batch) or pipe(batch))
    plain = ["Le chef aide le client.", "La porte est grande.", "Il pleut."]
    edited = ["Le chef aidait le client.", "Les portes étaient grandes.", "Il pleut."]
    report = score(edited, "fr", ["past"], baseline=plain)
    assert report.counts == {"past": 2} and [failure.line for failure in report.failures] == [2]
    assert sorted(parsed) == sorted({*plain, *edited})
