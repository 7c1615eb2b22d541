import re

from fairseq_neuron_steer.language import french_tokens
from fairseq_neuron_steer.language.checks import french_forms, french_grammar, french_roles
from fairseq_neuron_steer.language.checks.grammar import Address, Clauses, Grammar, Nouns, Wording
from fairseq_neuron_steer.language.detectors import (
    french_address,
    french_clauses,
    french_nouns,
    french_subject,
    french_tense,
    french_verbs,
    french_voice,
)
from fairseq_neuron_steer.language.detectors.attributes import family
from fairseq_neuron_steer.language.languages import Language, any_word
from fairseq_neuron_steer.language.rewriting import french_gender
from fairseq_neuron_steer.language.rewriting.genders import GenderRules

FRENCH = Language(
    name="French",
    negation=any_word(r"pas jamais rien aucun\w* nul\w* ni guère"),
    soft_negation=any_word(r"non ne n(?=['’]) sans personne seul\w* i[mn]\w+bles? manqu\w+ interdit\w* refus\w* peu"),
    telltales=any_word("le les et est une dans pour vous qui avec"),
    number_words="zéro un|premi deux|second trois quatre|quatri cinq six sept huit neuf|neuvi dix onze douze treize "
    "quatorze quinze seize dix-sept dix-huit dix-neuf vingt",
    length=1.15,
    has_word=french_forms.has_word,
    pipeline="fr_core_news_md",
    tokenise=french_tokens.tokenise,
    detectors=[
        *family("voice", french_voice.voice),
        *family("address", french_address.address, "mixed"),
        *family("tense", french_tense.tense, "conditional"),
        *family("gender", french_subject.gender, "mixed"),
        *family("number", french_subject.number, "mixed"),
    ],
    gender_rules=GenderRules(french_gender.people, french_gender.regender),
    grammar=Grammar(
        Clauses(
            is_finite=french_clauses.is_finite,
            main_verb=french_clauses.main_verb,
            subject_of=french_clauses.subject_of,
            subject_number=french_subject.number,
            tense_of=french_tense.tense_of,
            is_command=french_address.is_command,
            modal=lambda word: french_verbs.modal(word.norm_),
            is_passive_auxiliary=french_voice.is_passive_auxiliary,
            passives=french_roles.passives,
        ),
        Nouns(stem=french_nouns.stem, person_gender=french_nouns.person_gender, is_plural=french_nouns.is_plural),
        Address(
            formal="vous",
            informal="tu",
            informal_plural="vous",
            cue=french_address.CUE,
            forms=lambda _, doc: french_address.forms(doc),
            rewriter="french_address",
        ),
        Wording(
            word=french_tokens.WORD,
            function_words=french_forms.FUNCTION_WORDS,
            articles=french_forms.ARTICLES,
            address_words=french_address.FAMILIAR | french_address.POLITE,
            second_person=re.compile(r"\w+ez|êtes|faites|dites"),
            are_related=french_forms.are_related,
            is_readdressed=french_forms.is_readdressed,
        ),
        faults=french_grammar.faults,
    ),
)
