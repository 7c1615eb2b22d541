"""French from "tu" to "vous"."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.case import YOU
from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors.parses import feature, neighbour
from fairseq_neuron_steer.language.paraphrase.words import wordset
from fairseq_neuron_steer.language.rewriting.english_address import Addressing
from fairseq_neuron_steer.language.rewriting.french_conjugation import has_vous_ending, vous_form
from fairseq_neuron_steer.language.rewriting.french_words import (
    JOINING,
    SUBJECTS,
    after_clitics,
    clitics_before,
    is_tied,
    opens_clause,
    wants_subjunctive,
)
from fairseq_neuron_steer.language.rewriting.revision import Revision

if TYPE_CHECKING:
    from spacy.tokens import Token

_WITH_VOUS = {"tu": "vous", "te": "vous", "t'": "vous", "toi": "vous", "ton": "votre", "ta": "votre", "tes": "vos"}
_WITH_VOUS |= {"tien": "vôtre", "tienne": "vôtre", "tiens": "vôtres", "tiennes": "vôtres"}
_ARTICLES = wordset("le la un du au ce son mon même les aux des")
_NO_COMMANDS = wordset("contre bien juste cause grâce face suite puis plus sous suis genre chance")
_TIED_OBJECTS = wordset("moi toi le la les lui leur y en nous")
_COMMON = 2.5


def to_formal(revision: Revision, source: Addressing) -> None:
    for word in filter(_is_familiar, revision.doc):
        revision.change(word, _WITH_VOUS[word.norm_])
        if word.norm_ == "tu":
            _change_verbs(word, revision)
        # In "t'es" it is the subject, and "va-t'en" is turned around.
        revision.doubt(word.norm_ == "t'" and (is_tied(word) or neighbour(word, 1) in ("es", "as", "étais")))
    for word in (each for each in revision.doc if each not in revision.words and _is_command(each, source)):
        has_linking_s = neighbour(word, 2) in ("en", "y") and word.norm_.endswith(("es", "as"))
        revision.change(word, vous_form(word.norm_[:-1] if has_linking_s else word.norm_, True))
    revision.doubt(revision.words and not (source.commands or YOU.search(source.text)) and source.has("he|she|it"))


def _is_familiar(word: Token) -> bool:
    """ "le ton" is a tone, "tiens" with no article a verb, and "s'est tu" a participle."""
    has_article = neighbour(word, -1) in _ARTICLES and not is_tied(word.nbor(-1))
    if word.norm_ == "ton":
        return not has_article
    if word.norm_.startswith("tien"):
        return word.norm_ in _WITH_VOUS and has_article and neighbour(word, -2) not in ("je", "tu", "ne")
    if word.norm_ == "tu":
        return neighbour(word, -1) != "est" or neighbour(word, -2) != "s'"
    return word.norm_ in _WITH_VOUS and (word.norm_ == "t'" or not word.is_upper)


def _change_verbs(tu: Token, revision: Revision) -> None:
    verb = tu.nbor(-2) if is_tied(tu) else after_clitics(tu)
    if verb is None:
        revision.doubt()
        return
    revision.change(verb, form := vous_form(verb.lower_))
    # "que tu parles" is "parlez" or "parliez".
    revision.doubt(form and wants_subjunctive(tu) and verb.lower_.endswith("es") and not form.endswith(("iez", "yez")))
    for word in tu.doc[max(verb.i, tu.i) + 1 :]:
        if word.text in ".!?;:" or word.norm_ in (*SUBJECTS, "tu"):
            return
        if not word.norm_.endswith(("s", "x")) or not opens_clause(word) or neighbour(word, 1) == "-":
            continue
        is_tagged = word.pos_ in ("VERB", "AUX") and feature(word, "VerbForm") != "Part"
        if is_tagged or (word.i == verb.i + 2 and word.norm_ not in _NO_COMMANDS and vous_form(word.lower_)):
            revision.change(word, vous_form(word.lower_))


def _is_command(word: Token, source: Addressing) -> bool:
    verb = word.norm_
    if not word.is_alpha or not opens_clause(word) or has_vous_ending(verb):
        return False
    if verb in ("sache", "aie") or (verb == "sois" and neighbour(word, -2) != "je"):
        return True
    if neighbour(word, 1) == "-" and neighbour(word, 2) in _TIED_OBJECTS:
        return not verb.endswith(("ons", "mes"))
    clitics = [each.norm_ for each in clitics_before(word)]
    if not source.commands or (clitics and clitics[0] not in ("ne", "n'")) or (len(verb) < 3 and verb != "va"):
        return False
    is_other_word = verb in _NO_COMMANDS or (word.pos_ == "ADP" and verb != "entre")
    if is_other_word or zipf(vous_form(verb, True) or "", "fr") < _COMMON:
        return False
    # The tagger has seen few commands. What else opens a clause like one has its verb still to come.
    rest = word.doc[word.i + 1 :]
    clause = itertools.takewhile(lambda each: each.is_alpha and each.pos_ not in ("SCONJ", "PRON", "CCONJ"), rest)
    if any(each.pos_ == "AUX" and feature(each, "VerbForm") == "Fin" for each in clause):
        return False
    return neighbour(word, -1 - len(clitics)) not in JOINING or (word.pos_ == "VERB" and not source.has("i|he|she|it"))
