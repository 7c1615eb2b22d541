"""Each check on sentences with a planted fault, and on good ones."""

import pytest

from fairseq_neuron_steer import score
from fairseq_neuron_steer.checking.standins import MARK
from fairseq_neuron_steer.files.tables import read_columns
from fairseq_neuron_steer.language.checks import attributes, judge
from fairseq_neuron_steer.language.checks.case import Wish
from fairseq_neuron_steer.language.checks.german_conjugation import du_form
from fairseq_neuron_steer.language.checks.meaning import Meaning
from fairseq_neuron_steer.language.checks.readdressing import goes_the_same_way, readdressed
from fairseq_neuron_steer.language.checks.rewording import Rewording
from fairseq_neuron_steer.language.supported.german import GERMAN
from tests.support import public_data

MEANING = Meaning("en", "de")
PAID = "The bill of 20 euros was not paid by Anna.", "Die Rechnung über 20 Euro wurde von Anna nicht bezahlt."
SEEN = "The dog was seen by the farmer.", "Der Hund wurde vom Bauern gesehen."
HELD = "The suspect was arrested by the police on Monday.", "Der Verdächtige wurde am Montag von der Polizei verhaftet."
BIG = "The house is big.", "Das Haus ist groß."
SEND = "Can you send me your address?", "Können Sie mir Ihre Adresse senden?"
BOTH = "The customers called and asked.", "Die Kunden riefen an und fragten."
MUST = "Must the customer read the contract?", "Muss der Kunde den Vertrag lesen?"
LIKE = "With friends like you we can win.", "Mit Freunden wie Ihnen können wir gewinnen."
HELP = "The pilot helps the doctor.", "Der Pilot hilft dem Arzt."


def case_of(source, plain, wish):
    return judge.cases([(source, plain, [wish])], "de")[0]


def aimed(attribute, source, word):
    return Wish(attribute, (range(source.index(word), source.index(word) + len(word)),))


@pytest.mark.parametrize(
    ("pair", "wish", "edited", "kind"),
    [
        (PAID, "passive2active", "Anna hat die Rechnung über 20 Euro nicht bezahlt.", None),
        (PAID, "passive2active", "Anna hat die Rechnung über 20 Euro bezahlt.", "negation"),
        (PAID, "passive2active", "Anna hat die Rechnung über 30 Euro nicht bezahlt.", "number"),
        (PAID, "passive2active", "Sie hat die Rechnung über 20 Euro nicht bezahlt.", "name"),
        (PAID, "passive2active", "Anna bezahlt die Rechnung über 20 Euro nicht.", "tense"),
        (HELD, "passive2active", "Die Polizei hat den Verdächtigen am Montag verhaftet.", None),
        (BIG, "future", "Das Haus wird groß sein.", None),
        (PAID, "passive2active", PAID[1], "attribute"),
        (SEEN, "passive2active", "Der Bauer sah den Hund.", None),
        (SEEN, "passive2active", "Der Hund sah den Bauern.", "roles"),
        (SEEN, "passive2active", "Die Bäuerin sah den Hund.", "gender"),
        (SEEN, "passive2active", "Der Jäger sah den Hund.", "reworded"),
        (SEND, "informal", "Kannst du mir deine Adresse senden?", None),
        (SEND, "informal", "Könnt ihr mir deine Adresse senden?", "address"),
        (SEND, "informal", "Können du mir deine Adresse senden?", "agreement"),
        (LIKE, "informal", "Mit Freunden wie dir können wir gewinnen.", None),
        (LIKE, "informal", "Mit Freunden wie dir kannst wir gewinnen.", "agreement"),
        (SEND, "informal", "Kannst du mir dein Adresse senden?", "agreement"),
        (SEND, "informal", "Kannst du mir deine address senden?", "untranslated"),
        (SEND, "past", "Konntest du mir deine Adresse senden?", "address"),
        (SEND, "past", "Habet ihr mir Ihre Adresse gesendet?", "word"),
        (HELP, "feminine", "Die Pilotin hilft dem Arzt.", None),
        (HELP, "feminine", "Die Pilot hilft dem Arzt.", "agreement"),
        (HELP, "feminine", "Die Pilotin hilft der Mediziner.", "agreement"),
        (HELP, "feminine@doctor", "Der Pilot hilft der Ärztin.", None),
        (HELP, "feminine@doctor", "Der Pilot hilft der Arztin.", "word"),
        (HELP, "feminine@doctor", "Die Pilotin hilft dem Arzt.", "attribute"),
        (HELP, "feminine@doctor", "Die Pilotin hilft der Ärztin.", "gender"),
        (HELP, "past", "Der Pilot hat dem Arzt helfen.", "agreement"),
        (HELP, "plural", "Die Piloten helfen dem Arzt.", None),
        (HELP, "plural", "Der Pilot helfen dem Arzt.", "attribute"),
        (HELP, "past", "Der Pilot half dem Arzt.", None),
        (HELP, "past", "Der Pilot half den Ärzten.", "plural"),
        (HELP, "active2passive", "Dem Arzt wird vom Piloten geholfen.", None),
        (BOTH, "singular", "Der Kunde rief an und fragte.", None),
        (BOTH, "singular", "Der Kunde rief an und fragten.", "agreement"),
        (BOTH, "present", "Die Kunden rufen an und fragten.", "agreement"),
        (MUST, "active2passive", "Muss der Vertrag vom Kunden gelesen werden?", None),
        (MUST, "active2passive", "Wird der Vertrag vom Kunden gelesen?", "dropped"),
        (MUST, "active2passive", "Der Vertrag muss vom Kunden gelesen werden?", "question"),
        (HELP, "active2passive", "Dem Arzt wird geholfen.", "dropped"),
    ],
)
def test_an_edit_passes_unless_it_has_the_planted_fault(pair, wish, edited, kind):
    attribute, _, word = wish.partition("@")
    wish = aimed(attribute, pair[0], word) if word else Wish(attribute)
    case = case_of(*pair, wish)
    faults = [*MEANING.against_plain(*pair, edited), *next(judge.faults([(case, [wish], edited)]))]
    assert attributes.concerns(case, wish)
    assert kind in [fault.kind for fault in faults] if kind else not faults


@pytest.mark.parametrize(
    ("attribute", "source", "plain"),
    [
        ("informal", "They are tired.", "Sie sind müde."),
        ("formal", *SEND),
        ("passive2active", "The door was opened.", "Die Tür wurde geöffnet."),
        ("passive2active", "He sat by the river.", "Er saß am Fluss."),
        ("passive2active", "It must be paid by Friday.", "Es muss bis Freitag bezahlt werden."),
        ("active2passive", "She has a cat.", "Sie hat eine Katze."),
        ("past", "Close the door.", "Schließen Sie die Tür."),
        ("past", "The train will arrive at ten.", "Der Zug kommt um zehn an."),
        ("feminine", "The doctor said he was ill.", "Der Arzt sagte, er sei krank."),
        ("feminine", "The printer is broken.", "Das Gerät ist kaputt."),
        ("plural", "Berlin is large.", "Berlin ist groß."),
    ],
)
def test_an_edit_leaves_alone_what_it_does_not_concern(attribute, source, plain):
    assert not attributes.concerns(case_of(source, plain, Wish(attribute)), Wish(attribute))


@pytest.mark.parametrize(
    ("source", "text", "kind"),
    [
        ("It opens at 3 p.m. and costs $1,250.50.", "Es öffnet um 15 Uhr und kostet 1 250,50 Dollar.", None),
        ("It is 100 percent useless, isn't it?", "Es ist hundertprozentig nutzlos, oder?", None),
        ("The page is not available.", "Die Seite fehlt.", None),
        ("We met Anna Keller on 3 May.", "Wir trafen sie am 3. Mai.", "name"),
        ("We sold 45 bikes last week.", "Wir haben letzte Woche Räder verkauft.", "number"),
        ("The page is not available.", "Die Seite ist verfügbar.", "negation"),
        ("The room was dirty.", "The staff were very helpful.", "untranslated"),
        ("We stayed for a week; the view from the roof was great.", "Wir blieben dort.", "dropped"),
    ],
)
def test_a_translation_is_checked_against_its_source(source, text, kind):
    assert [fault.kind for fault in MEANING.against_source(source, text)] == [kind] * bool(kind)


def test_peoples_translations_pass():
    sources, references = read_columns(public_data("cocoa_mt/dev.tsv"), ["source", "formal"])
    assert len(score(references, "de", source=sources).failures) <= 0.04 * len(sources)


def test_a_needless_change_is_undone():
    rewording = Rewording("Der Lehrer öffnet heute das große Fenster.", ["tense"], GERMAN.grammar.wording)
    edited = "Der Lehrer hat heute das riesige Fenster geöffnet."
    assert rewording.words(edited) == (["große"], ["riesige"])
    assert rewording.undone(edited) == "Der Lehrer hat heute das große Fenster geöffnet."


@pytest.mark.parametrize(
    "forms",
    [
        "machen machst mach",
        "arbeiten arbeitest arbeite",
        "öffnen öffnest öffne",
        "reisen reist reise",
        "sammeln sammelst sammle",
        "übernehmen übernimmst übernimm",
        "halten hältst halte",
        "lesen liest lies",
        "beantragen beantragst beantrage",
        "vergessen vergisst vergiss",
    ],
)
def test_the_forms_of_a_verb_with_du(forms):
    verb, statement, command = forms.split()
    assert (du_form(verb), du_form(verb, is_command=True)) == (statement, command)


@pytest.mark.parametrize(
    ("lang", "source", "plain", "informal"),
    [
        (
            "de",
            "If you close it and restart the app, you lose.",
            "Wenn Sie es schließen und die App neu starten, verlieren Sie.",
            "Wenn du es schließt und die App neu startest, verlierst du.",
        ),
        ("de", "Please take your time.", "Bitte nehmen Sie sich [1]Zeit[2].", "Bitte nimm dir [1]Zeit[2]."),
        (
            "fr",
            "Can you send me your address?",
            "Pouvez-vous m’envoyer votre adresse ?",
            "Peux-tu m’envoyer ton adresse ?",
        ),
        ("fr", "You have your key.", "[1]Vous avez[2] votre [3]clé[4].", "[1]Tu as[2] ta [3]clé[4]."),
    ],
)
def test_readdressing_changes_pronouns_and_their_verbs_alone(lang, source, plain, informal):
    (case,) = judge.cases([(source, MARK.sub("", plain), [Wish("informal")])], lang)
    assert readdressed(case, plain, [Wish("informal")]) == informal


@pytest.mark.parametrize(
    ("plain", "informal", "begun", "not_begun"),
    [
        ("Ouvrez votre porte.", "Ouvre ta porte.", "Ouvrez ta portière.", "Je ferme la porte."),
        ("Ouvrez la porte.", "Ouvre la porte.", "Ferme la porte.", "Ouvrez la portière."),
    ],
)
def test_the_rules_only_finish_what_an_edit_began(plain, informal, begun, not_begun):
    (case,) = judge.cases([("Open the door.", plain, [])], "fr")
    assert goes_the_same_way(case, begun, plain, informal) and not goes_the_same_way(case, not_begun, plain, informal)
