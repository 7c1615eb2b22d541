"""A German translation with nothing changed but its address."""

from __future__ import annotations

import itertools
import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.case import YOU
from fairseq_neuron_steer.language.checks.german_conjugation import AUXILIARIES, du_form
from fairseq_neuron_steer.language.checks.vocabulary import exists
from fairseq_neuron_steer.language.detectors.german_address import POLITE, is_command, is_familiar, starts_sentence
from fairseq_neuron_steer.language.detectors.german_clauses import is_clause_break, is_finite, is_participle
from fairseq_neuron_steer.language.detectors.german_verbs import CONDITIONAL, is_preterite
from fairseq_neuron_steer.language.detectors.parses import neighbour
from fairseq_neuron_steer.language.paraphrase.words import wordset
from fairseq_neuron_steer.language.rewriting.english_address import Addressing
from fairseq_neuron_steer.language.rewriting.german_agreement import (
    ACCUSATIVE_PREPOSITIONS,
    JOINING,
    SUBJECTS,
    WITH_SIE,
    clause_around,
    clause_from,
    is_in_infinitive,
    is_verb,
    opens_clause,
    own_verbs,
    reflexive_case,
    reflexives,
    verb_of,
)
from fairseq_neuron_steer.language.rewriting.german_formal import is_du_command, to_formal
from fairseq_neuron_steer.language.rewriting.revision import Revision, is_asked

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_BEFORE_COMMANDS = wordset("bitte und oder aber also dann nun jetzt so")
_THIRD_PERSON = "she|her|they|them|their|its|these|those"


def readdress(translation: Doc, source: Addressing, is_formal: bool) -> Revision:
    """With "Sie" or with "du" throughout."""
    revision = Revision(translation)
    polite = [word for word in translation if POLITE.fullmatch(word.text) and _means_you(word, source, revision)]
    familiar = [word for word in translation if _is_familiar(word) and word not in polite]
    commands = [word for word in translation if is_du_command(word, source)]
    # A model may write the formal you in lower case.
    has_lower_case = any(word.text in ("sie", "ihnen") for word in translation)
    revision.doubt(has_lower_case and YOU.search(source.text) and not source.has(f"{_THIRD_PERSON}|it|one|ones"))
    formal = revision if is_formal else Revision(translation)
    to_formal(formal, familiar, commands, source, mends=is_formal)
    if not is_formal:
        # The way there shows whether the forms of "du" that stay are sound.
        revision.doubt(not formal.is_sure or any(re.match("ihr$|eu", word.lower_) for word in familiar))
        _to_informal(revision, polite, source)
    revision.addresses = bool(polite or familiar or commands or revision.words)
    return revision


def _means_you(word: Token, source: Addressing, revision: Revision) -> bool:
    """At a sentence's start, "she", "they", "her" and "their" have a capital too."""
    if not starts_sentence(word):
        revision.doubt(word.text != "Sie" and not YOU.search(source.text) and source.has(_THIRD_PERSON))
        return True
    verb = word.doc[min(word.i + 1, len(word.doc) - 1)]
    if word.text == "Ihr" and (is_familiar(word) or verb.lower_ in ("seid", "habt")):
        return False
    revision.doubt(
        word.text == "Sie"
        and verb.tag_[0] != "V"
        and not WITH_SIE.fullmatch(verb.lower_)
        and verb.lower_ not in JOINING
    )
    if word.text == "Sie" and is_finite(verb) and not WITH_SIE.fullmatch(verb.lower_):
        revision.doubt(not source.has("she|it|her|this|that"))
        return False
    yours, theirs = ("your|yours", "her|their|its") if "Ihr" in word.text else ("you|ya|u", "they|them|these|those")
    if not source.has(yours):
        return bool(YOU.search(source.text)) and not source.has(f"{_THIRD_PERSON}|it")
    first = re.search(rf"\b(?:({yours})|{theirs})\b", source.text, re.IGNORECASE)
    revision.doubt(source.has(theirs) and word.i > 1)
    return first is not None and first[1] is not None


def _is_familiar(word: Token) -> bool:
    """Pronouns, and verbs that have lost theirs."""
    return (is_familiar(word) and not is_command(word)) or (word.lower_ == "ihr" and _has_ihr_verb(word))


def _has_ihr_verb(ihr: Token) -> bool:
    return any(
        neighbour(ihr, side) in ("seid", "habt", "könnt", "wollt", "müsst", "werdet", "wisst") for side in (-1, 1)
    )


def _to_informal(revision: Revision, polite: list[Token], source: Addressing) -> None:
    verbs = {word: _subject_verb(word, source, revision) for word in polite if word.text == "Sie"}
    # Each "you" that is a subject in English needs one in German. The other verbs before "Sie" are commands.
    spare = source.subjects - sum(word.lower_ == "du" for word in revision.doc)
    spare -= sum(verb is not None and not _may_command(verb, sie) for sie, verb in verbs.items())
    for word in polite:
        if word.text != "Sie":
            new = "dir" if word.text == "Ihnen" else word.text.replace("Ihr", "dein")
            revision.change(word, new, starts_sentence(word))
        elif (verb := verbs[word]) is None:
            revision.change(word, _lone_pronoun(word, source, revision), starts_sentence(word))
        else:
            commands = _may_command(verb, word) and _is_command(verb, source, spare, revision)
            revision.change(word, "" if commands else "du", starts_sentence(word))
            revision.doubt(neighbour(word, 1) in ("alle", "beide"))
            own = own_verbs(verb, word, WITH_SIE, revision)
            # "Sie sind willkommen, haben Spaß" may end in a command.
            revision.doubt(len(own) > 1 and source.commands and not commands)
            for each in own:
                revision.change(each, du_form(each.lower_, commands))
                revision.doubt(
                    not exists(each.lower_, "de")
                    or (re.fullmatch(r"(ge\w+|\w+zu\w{3,})en", each.lower_) and each.tag_ in ("VVPP", "VVIZU"))
                )
            for sich in reflexives(word, own, "sich"):
                revision.change(sich, reflexive_case(sich))
    for sich in (each for each in revision.doc if each.text == "sich" and each not in revision.words):
        if is_in_infinitive(sich) and source.is_about_yourself:
            revision.change(sich, reflexive_case(sich))
        elif is_in_infinitive(sich):
            revision.doubt(source.objects)


def _subject_verb(sie: Token, source: Addressing, revision: Revision) -> Token | None:
    """None if "Sie" is an object, as in "wir bitten Sie" and "die Kinder lieben Sie"."""
    verb = verb_of(sie, WITH_SIE)
    if verb is None:
        return None
    clause = clause_around(sie)
    start = max((each.i for each in clause if each.lower_ in JOINING and each.i < min(verb.i, sie.i)), default=-1)
    rivals = [each for each in clause if start < each.i <= max(verb.i, sie.i + 1) and each != sie]
    if any(each.lower_ == "wir" or (each.i + 1 == verb.i < sie.i and each.lower_ == "sie") for each in rivals):
        return None
    if source.objects and not (source.subjects or source.commands):
        has_rival = any(each.tag_ in ("NN", "NE", "PIS", "PDS") and each.dep_ != "nk" for each in rivals)
        revision.doubt(has_rival and (verb.i > sie.i or sie.dep_ == "sb"))
        return None if has_rival and verb.i < sie.i else verb
    revision.doubt(source.objects and any(each.dep_ == "sb" and each.head == verb for each in rivals))
    return verb


def _lone_pronoun(sie: Token, source: Addressing, revision: Revision) -> str:
    """For a "Sie" that has no verb of its own."""
    clause = [each for each in clause_around(sie) if each != sie and each.is_alpha]
    if sie.i and (sie.nbor(-1).tag_ == "APPR" or neighbour(sie, -1) in ACCUSATIVE_PREPOSITIONS):
        revision.doubt(neighbour(sie, -1) in ("mit", "von", "zu", "bei"))
        return "du" if neighbour(sie, -1) in ("als", "wie") else "dich"
    if not clause_from(sie) and (
        neighbour(sie, -1) in ("als", "wie") or all(each.lower_ in JOINING for each in clause)
    ):
        return "du"
    if neighbour(sie, 1) in JOINING and (starts_sentence(sie) or neighbour(sie, -1) == ","):
        revision.doubt(neighbour(sie, 2) not in ("ich", "wir"))
        return "du"
    # A model leaves out many a verb that belongs at the clause's end. Then there is none to change.
    if sie.i and opens_clause(sie.nbor(-1)) and source.subjects and not source.objects:
        later = itertools.takewhile(lambda each: each.text not in ("Sie", ".", "!", "?"), sie.doc[sie.i + 1 :])
        revision.doubt(any(is_finite(each) for each in clause_from(sie)))
        revision.doubt(any(_may_be_plural_verb(each) for each in later))
        return "du"
    has_verb = any(each.tag_[0] == "V" for each in clause)
    is_other_subject = any(
        each.lower_ in SUBJECTS or each.text in ("sie", "zu") or each.tag_ == "VVIZU" for each in clause
    )
    is_singular = any(is_finite(each) and not WITH_SIE.fullmatch(each.lower_) for each in clause)
    is_object = has_verb and (is_other_subject or is_singular or not (source.subjects or source.commands))
    is_first = starts_sentence(sie) or neighbour(sie, -1) in (",", *JOINING) or opens_clause(sie.nbor(-1))
    revision.doubt(
        not is_object
        or (is_first and not source.objects)
        or {neighbour(sie, -1), neighbour(sie, 1)} & {"ist", "war", "wäre"}
    )
    # The English has no object for it, and needs it as a subject.
    is_needed = not source.objects and revision.doc.text.count("Sie") <= source.subjects
    revision.doubt(is_needed and not is_other_subject)
    return "du" if is_first and not is_object else "dich"


def _may_be_plural_verb(word: Token) -> bool:
    has_subject = neighbour(word, 1) in ("sie", "wir") or neighbour(word, -1) in ("sie", "wir")
    return word.tag_[0] == "V" and is_verb(word, WITH_SIE) and not is_participle(word) and not has_subject


def _may_command(verb: Token, sie: Token) -> bool:
    word = verb.lower_
    if verb.i != sie.i - 1 or is_preterite(word) or CONDITIONAL.fullmatch(word) or word == "möchten":
        return False
    if word in AUXILIARIES and word not in ("haben", "werden"):
        return False
    return starts_sentence(verb) or is_clause_break(verb.nbor(-1)) or neighbour(verb, -1) in _BEFORE_COMMANDS


def _is_command(verb: Token, source: Addressing, spare: int, revision: Revision) -> bool:
    """`spare` counts the English subjects that have no German one yet."""
    if verb.lower_ == "seien" or (
        verb.lower_ == "haben" and source.commands and not is_asked(verb) and source.has("have (a|an|fun)")
    ):
        return True
    if is_asked(verb) and (not source.commands or spare > 0 or verb.lower_ in ("haben", "werden")):
        return False
    if "bitte" in (neighbour(verb, -1), neighbour(verb, 2)):
        return True
    if spare <= 0:
        revision.doubt(not source.commands and (verb.lower_ in ("haben", "werden") or not starts_sentence(verb)))
        return True
    if source.commands:
        revision.doubt(not starts_sentence(verb))
        return starts_sentence(verb)
    # "You should ask" may have become a command.
    is_question = source.has(r"(do|did|have|are|will|would)(n't)? you|you (see|know)")
    follows_clause = any(map(opens_clause, verb.doc[: verb.i])) or neighbour(verb, -1) in ("dann", "jetzt", "nun", "so")
    revision.doubt(not is_question and (not follows_clause or source.has("should|must|need|have to|can")))
    return starts_sentence(verb) and not is_question
