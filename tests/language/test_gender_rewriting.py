"""The sentences here were written for these tests, and the wanted ones follow from the grammar."""

import re

import pytest

from fairseq_neuron_steer.language.languages import languages
from fairseq_neuron_steer.language.pipelines import parse
from fairseq_neuron_steer.language.rewriting.english_people import persons
from fairseq_neuron_steer.language.rewriting.french_people import forms_of
from fairseq_neuron_steer.language.rewriting.german_people import noun_of
from tests.support import public_data

# About a man and about a woman. * marks the noun of one person, and + that of several.
BOTH_WAYS = {
    "de": [
        ("Der neue *Lehrer fragt den Bäcker.", "Die neue *Lehrerin fragt den Bäcker."),
        ("Der Bäcker fragt einen jungen *Kunden.", "Der Bäcker fragt eine junge *Kundin."),
        ("Ich gehe zum *Zahnarzt.", "Ich gehe zur *Zahnärztin."),
        ("Der Brief kommt vom *Präsidenten.", "Der Brief kommt von der *Präsidentin."),
        ("Das ist das Büro unseres *Anwalts.", "Das ist das Büro unserer *Anwältin."),
        ("Der *Fotograf, der hier wohnt, schläft.", "Die *Fotografin, die hier wohnt, schläft."),
        ("Ich habe einen *Freund besucht, mit dem ich singe.", "Ich habe eine *Freundin besucht, mit der ich singe."),
        ("Ein *Angestellter hat angerufen.", "Eine *Angestellte hat angerufen."),
        ("Ein *Beamter hat angerufen.", "Eine *Beamtin hat angerufen."),
        ("Wir sprechen mit dem *Krankenpfleger.", "Wir sprechen mit der *Krankenschwester."),
        ("Ich arbeite als freier *Journalist.", "Ich arbeite als freie *Journalistin."),
        ("Wir sprechen mit den +Ingenieuren.", "Wir sprechen mit den +Ingenieurinnen."),
        ("Die +Autoren warten.", "Die +Autorinnen warten."),
    ],
    "fr": [
        ("Le nouveau *directeur est parti.", "La nouvelle *directrice est partie."),
        ("Je parle au *chanteur italien.", "Je parle à la *chanteuse italienne."),
        ("Voici le livre du *journaliste.", "Voici le livre de la *journaliste."),
        ("Cet *étudiant est heureux.", "Cette *étudiante est heureuse."),
        ("Un *ingénieur travaille.", "Une *ingénieure travaille."),
        ("Mon *ami a mangé.", "Mon *amie a mangé."),
        ("Tous les +clients ont été informés.", "Toutes les +clientes ont été informées."),
        ("Le *boulanger est-il là ?", "La *boulangère est-elle là ?"),
    ],
}


def regendered(marked, lang, gender, source="of"):
    (doc,) = parse([re.sub("[*+]", "", marked)], lang)
    mark = re.search("[*+]", marked)
    (noun,) = (word for word in doc if word.idx == mark.start())
    rules = languages()[lang].gender_rules
    assert noun in rules.people(doc)
    return rules.regender(doc, {noun: mark[0] == "+"}, gender, source)


@pytest.mark.parametrize(("lang", "man", "woman"), [(lang, *both) for lang in BOTH_WAYS for both in BOTH_WAYS[lang]])
def test_each_gender_becomes_the_other_and_stays_itself(lang, man, woman):
    for given in (man, woman):
        assert regendered(given, lang, "feminine") == re.sub("[*+]", "", woman)
        assert regendered(given, lang, "masculine") == re.sub("[*+]", "", man)


def test_a_noun_at_odds_with_its_article_is_mended():
    assert regendered("Wir sprechen mit der *Kunden.", "de", "feminine") == "Wir sprechen mit der Kundin."


@pytest.mark.parametrize(
    ("lang", "line"),
    [
        ("de", "Der *Lehrer sagte, dass er müde sei."),
        ("de", "Die *Lehrer schlafen."),
        ("de", "Einer der +Lehrer schläft."),
        ("fr", "Le *client a dit qu'il était fatigué."),
        ("fr", "Les *clients dorment."),
    ],
)
def test_a_loose_pronoun_or_another_number_gives_nothing(lang, line):
    assert regendered(line, lang, "feminine", "They were tired.") is None


def test_a_pronoun_that_the_english_has_stays():
    line = regendered("Er fragt den *Lehrer.", "de", "feminine", "He asks the teacher.")
    assert line == "Er fragt die Lehrerin."


@pytest.mark.parametrize("word", ["Termin", "Computer", "Mitglied", "Gast", "Flugzeug", "Vater", "Medizin", "Fenster"])
def test_german_nouns_without_two_forms_are_not_people(word):
    assert noun_of(word) is None


def test_french_adjectives_have_the_treebanks_forms():
    rows = [line.split("\t") for line in public_data("ud/fr_gsd-ud-test.conllu").read_text("utf-8").splitlines()]
    rows = [row for row in rows if len(row) > 5 and row[3] == "ADJ" and "Gender=Fem" in row[5] and row[1].islower()]
    made = [(forms_of(row[2], False) or {}).get(("feminine", "Plur" in row[5])) == row[1] for row in rows]
    assert sum(made) > 0.93 * len(made) > 100


@pytest.mark.parametrize(
    ("line", "genders"),
    [
        ("Officials thanked the driver.", ["open", "open"]),
        ("I am a teacher.", ["open"]),
        ("He called the doctor.", ["open"]),
        ("The doctor lost his keys.", ["masculine"]),
        ("She works as a cook.", ["feminine"]),
        ("The lawyer told the baker that she was late.", ["unsure", "unsure"]),
        ("My father met President Lincoln.", ["settled", "settled"]),
        ("Peter is a painter.", ["settled"]),
        ("The computer is in the teacher training centre.", []),
    ],
)
def test_whose_gender_the_english_gives(line, genders):
    assert [person.gender for person in persons(*parse([line], "en"))] == genders
