"""The checks on French sentences with a planted fault, and on good ones."""

import pytest

from fairseq_neuron_steer.language.checks import attributes, judge
from fairseq_neuron_steer.language.checks.case import Wish
from fairseq_neuron_steer.language.checks.french_forms import are_related
from fairseq_neuron_steer.language.checks.meaning import Meaning
from fairseq_neuron_steer.language.checks.rewording import Rewording

PAID = "The bill of 20 euros was not paid by Anna.", "La facture de 20 euros n'a pas été payée par Anna."
SEEN = "The dog was seen by the farmer.", "Le chien a été vu par le fermier."
SEND = "Can you send me your address?", "Pouvez-vous m’envoyer votre adresse ?"
OPEN = "Open the window.", "Ouvrez la fenêtre."
BOTH = "The customers called and asked.", "Les clients appelaient et demandaient."
MUST = "The customer must read the contract.", "Le client doit lire le contrat."
HELP = "The singer helps the nurse.", "Le chanteur aide l'infirmier."
GONE = "The director has left.", "Le directeur est parti."


def judged(pair, wish, edited=None):
    """Whether the wish concerns the sentence, and the kinds of fault in `edited`."""
    attribute, _, word = wish.partition("@")
    wish = Wish(attribute, (range(pair[0].index(word), pair[0].index(word) + len(word)),) if word else ())
    (case,) = judge.cases([(*pair, [wish])], "fr")
    is_concerned = judge.may_concern(wish, *pair, "en", "fr") and attributes.concerns(case, wish)
    if edited is None:
        return is_concerned, []
    rewording = Rewording(pair[1], [attributes.RULES[attribute].family], case.grammar.wording)
    faults = [
        *Meaning("en", "fr").against_plain(*pair, edited),
        *rewording.faults(*rewording.words(edited)),
        *next(judge.faults([(case, [wish], edited)])),
    ]
    return is_concerned, [fault.kind for fault in faults]


@pytest.mark.parametrize(
    ("pair", "wish", "edited", "kind"),
    [
        (PAID, "passive2active", "Anna n'a pas payé la facture de 20 euros.", None),
        (PAID, "passive2active", "Anna a payé la facture de 20 euros.", "negation"),
        (PAID, "passive2active", "Anna ne paie pas la facture de 20 euros.", "tense"),
        (PAID, "passive2active", "Anna n'a pas payé le facture de 20 euros.", "agreement"),
        (PAID, "passive2active", PAID[1], "attribute"),
        (SEEN, "passive2active", "Le fermier a vu le chien.", None),
        (SEEN, "passive2active", "Le chien a vu le fermier.", "roles"),
        (SEEN, "passive2active", "La fermière a vu le chien.", "gender"),
        (SEEN, "passive2active", "Le chasseur a vu le chien.", "reworded"),
        (SEND, "informal", "Peux-tu m’envoyer ton adresse ?", None),
        (SEND, "informal", "Peux-tu m’envoyer votre adresse ?", "address"),
        (SEND, "informal", "Pouvez-tu m’envoyer ton adresse ?", "agreement"),
        (SEND, "informal", "Peux-tu m’envoyer ta adresse ?", "agreement"),
        (SEND, "informal", "Peux-tu me donner ton adresse ?", "reworded"),
        (SEND, "past", "Pouvais-tu m’envoyer ton adresse ?", "address"),
        (OPEN, "informal", "Ouvre la fenêtre.", None),
        ((OPEN[0], "Ouvre la fenêtre."), "formal", OPEN[1], None),
        (HELP, "feminine", "La chanteuse aide l'infirmier.", None),
        (HELP, "feminine", "La chanteur aide l'infirmier.", "agreement"),
        (HELP, "feminine@nurse", "Le chanteur aide l'infirmière.", None),
        (HELP, "feminine@nurse", "La chanteuse aide l'infirmier.", "attribute"),
        (HELP, "feminine@nurse", "La chanteuse aide l'infirmière.", "gender"),
        (GONE, "feminine", "La directrice est partie.", None),
        (GONE, "feminine", "La directrice est parti.", "agreement"),
        (GONE, "plural", "Les directeurs sont partis.", None),
        (GONE, "plural", "Les directeur sont partis.", "agreement"),
        (("The exam is hard.", "L'examen est difficile."), "plural", "Les examens sont difficile.", "agreement"),
        (HELP, "plural", "Les chanteurs aident l'infirmier.", None),
        (HELP, "plural", "Les chanteurs aide l'infirmier.", "attribute"),
        (HELP, "past", "Le chanteur a aidé l'infirmier.", None),
        (HELP, "past", "Le chanteur a aider l'infirmier.", "agreement"),
        (HELP, "past", "Le chanteur a aidé les infirmiers.", "plural"),
        (HELP, "future", "Le chanteur aidera l'infirmier.", None),
        (HELP, "future", "Le chanteur va aider l'infirmier.", None),
        (HELP, "future", "Le chanteur aiderait l'infirmier.", "attribute"),
        (HELP, "future", "Le chanteur aidrera l'infirmier.", "word"),
        (HELP, "plural", "Les chanteurs aideront l'infirmier.", "tense"),
        (HELP, "active2passive", "L'infirmier est aidé par le chanteur.", None),
        (HELP, "active2passive", "Le chanteur est aidé par l'infirmier.", "roles"),
        (HELP, "active2passive", "L'infirmier est aidé.", "roles"),
        (BOTH, "singular", "Le client appelait et demandait.", None),
        (BOTH, "singular", "Le client appelait et demandaient.", "agreement"),
        (BOTH, "present", "Les clients appellent et demandaient.", "agreement"),
        (MUST, "active2passive", "Le contrat doit être lu par le client.", None),
        (MUST, "active2passive", "Le contrat est lu par le client.", "dropped"),
    ],
)
def test_an_edit_passes_unless_it_has_the_planted_fault(pair, wish, edited, kind):
    is_concerned, kinds = judged(pair, wish, edited)
    assert is_concerned and (kind in kinds if kind else not kinds)


@pytest.mark.parametrize(
    ("attribute", "source", "plain"),
    [
        ("formal", *SEND),
        ("informal", "Are you all ready?", "Êtes-vous tous prêts ?"),
        ("informal", "You never know.", "On ne sait jamais."),
        ("informal", "The appointment is at ten.", "Le rendez-vous est à dix heures."),
        ("passive2active", "She came by the river.", "Elle est venue par la rivière."),
        ("past", *OPEN),
        ("past", *GONE),
        ("future", *MUST),
        ("future", "He had to leave.", "Il a dû partir."),
        ("future", "He is going to leave.", "Il va partir."),
        ("feminine", "The engine is broken.", "Le moteur est cassé."),
        ("masculine", *HELP),
    ],
)
def test_an_edit_leaves_alone_what_it_does_not_concern(attribute, source, plain):
    assert not judged((source, plain), attribute)[0]


def test_the_forms_of_one_word_are_related_and_those_of_two_are_not():
    words = [
        "appelle appelé appelaient appellera",
        "finis finissez fini finira",
        "comprends comprenez compris comprendront",
        "prends pris",
        "reçoit reçu recevra",
        "vais allez ira allé",
        "veux voulez voudra voulu",
        "directeur directrices",
        "journal journaux",
    ]
    forms = [(number, form) for number, word in enumerate(words) for form in word.split()]
    assert [(one, other) for a, one in forms for b, other in forms if are_related(one, other) != (a == b)] == []
