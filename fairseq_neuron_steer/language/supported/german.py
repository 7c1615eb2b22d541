import re

from fairseq_neuron_steer.language.checks import (
    german_addressing,
    german_grammar,
    german_nouns,
    german_roles,
    german_spelling,
)
from fairseq_neuron_steer.language.checks.german_forms import ADDRESS_WORDS, ARTICLES, FUNCTION_WORDS, are_related
from fairseq_neuron_steer.language.checks.grammar import Address, Clauses, Grammar, Nouns, Wording
from fairseq_neuron_steer.language.detectors import (
    german_address,
    german_clauses,
    german_subject,
    german_tense,
    german_voice,
)
from fairseq_neuron_steer.language.detectors.attributes import Attribute, family
from fairseq_neuron_steer.language.languages import Language, any_word
from fairseq_neuron_steer.language.rewriting import german_gender
from fairseq_neuron_steer.language.rewriting.genders import GenderRules

GERMAN = Language(
    name="German",
    negation=any_word(r"nichts? kein\w* nie niemals niemand\w* nirgend\w+ weder"),
    soft_negation=any_word(
        r"nein ohne kaum erst nur egal außer nicht\w+ un(?!d\b|s\b|ser|ter|ion|ivers|gefähr)\w+ \w+(?:los|frei)\w* "
        r"fehl\w+ mangel\w* verbot\w+ \w*weiger\w+ wenig\w* ausgeschlossen"
    ),
    telltales=any_word("der das und ist von zu nicht sie ein wurde"),
    number_words="null ein|erst zwei|beide|doppel drei|dritt vier fünf sechs sieben|siebt acht neun zehn elf zwölf "
    "dreizehn vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn zwanzig",
    length=1.15,
    capitalises_nouns=True,
    has_word=german_spelling.has_word,
    pipeline="de_core_news_md",
    detectors=[
        *family("voice", german_voice.voice, cues={"passive": german_voice.CUE}),
        Attribute("paper-passive", german_voice.is_paper_passive, needs_lemmas=True),
        *family("address", german_address.address, "mixed", cues={"formal": german_address.FORMAL_CUE}),
        *family("tense", german_tense.tense, "conditional"),
        *family("gender", german_subject.gender, "neuter", "mixed"),
        *family("number", german_subject.number, "mixed"),
    ],
    gender_rules=GenderRules(german_gender.people, german_gender.regender),
    grammar=Grammar(
        Clauses(
            is_finite=german_clauses.is_finite,
            main_verb=german_clauses.main_verb,
            subject_of=german_clauses.subject_of,
            subject_number=german_subject.number,
            tense_of=german_tense.tense_of,
            is_command=german_address.is_command,
            modal=german_grammar.modal,
            is_passive_auxiliary=german_voice.is_passive_auxiliary,
            passives=german_roles.passives,
            says_future_in_present=True,
        ),
        Nouns(stem=german_nouns.stem, person_gender=german_nouns.person_gender, is_plural=german_nouns.is_plural),
        Address(
            formal="Sie",
            informal="du",
            informal_plural="ihr",
            cue=german_address.CUE,
            forms=german_addressing.forms,
            rewriter="german_address",
        ),
        Wording(
            word=r"\w+(?:[-'’]\w+)*",
            function_words=FUNCTION_WORDS,
            articles=ARTICLES,
            address_words=ADDRESS_WORDS,
            second_person=re.compile(r"[a-zäöüß]+[sßz]t"),
            are_related=are_related,
            is_readdressed=german_addressing.is_readdressed,
        ),
        faults=german_grammar.faults,
        mend=german_grammar.mend_commands,
    ),
)
