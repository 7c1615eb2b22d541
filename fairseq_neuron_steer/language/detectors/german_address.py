"""German address: "du" and "ihr" against "Sie"."""

from __future__ import annotations

import itertools
import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.detectors.german_clauses import children, feature, is_clause_break, is_finite
from fairseq_neuron_steer.language.detectors.german_verbs import (
    CONDITIONAL,
    HABEN,
    SEIN,
    has_plural_ending,
    is_preterite,
)

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

POLITE = re.compile(r"Sie|Ihnen|Ihr(e[mnrs]?)?")
FORMAL_CUE = re.compile(r"Sie|Ih[nr]")

_FAMILIAR = re.compile(r"du|dich|dir|dein(e[mnrs]?|s)?|euch|euer|eure[mnrs]?")
# Verb forms that go with nothing but "du" or "ihr".
_FAMILIAR_VERB = re.compile(
    r"bist|hast|kannst|willst|musst|weißt|wirst|(sollt|könnt|würd|hatt|hätt|möcht)es?t|"
    r"seid|habt|könnt|müsst|wollt|wisst|dürft|sollt|mögt|werdet|wärt|seht|nehmt|gebt|esst|lest|sprecht|helft|fahrt|lasst"
)
# The tagger has seen few imperatives, and takes most of them for nouns or names.
_IMPERATIVE = re.compile(
    r"(lass|schau|guck|sag|mach|geh|komm|hör|denk|bleib|pass|erzähl|genieß|probier|hol|bring|zeig|schreib|schick|"
    r"setz|stell|kauf|ruf|versuch)t?|vergiss|nimm|gib|sieh|lies|hilf|sprich|iss|wirf|tu"
)
# A line without this is not worth parsing for its address.
CUE = re.compile(
    rf"\b({POLITE.pattern}|(?i:{_FAMILIAR.pattern}|{_FAMILIAR_VERB.pattern}|{_IMPERATIVE.pattern}))\b"
    r"|^\W*(Bitte )?\w+e "
)
_ALSO_NOUNS = {"Versuch", "Kauf", "Pass", "Ruf", "Schau"}
_NOT_IMPERATIVES = {"bitte", "danke", "siehe", "habe", "werde", "finde", "hoffe", "liebe"}
_OBJECT_START = re.compile(r"den|die|das|eine?|einen|diesen?|dieses|mich|mir|uns|ihn|ihm")
_OPENERS = set("\"'„“”‚‘’«»‹›([–—-*•")
_SENTENCE_ENDS = set(".!?:…") | {"..."}


def address(doc: Doc) -> str:
    """One of "informal", "formal", "mixed" for a line with more than one of du, ihr and Sie, or "none"."""
    found = forms(doc)
    return "mixed" if len(found) > 1 else "formal" if "Sie" in found else "informal" if found else "none"


def forms(doc: Doc, opening_is_you: bool | None = None) -> set[str]:
    """Which of "du", "ihr" and "Sie" a line uses. Only its source can say for sure what an opening "Sie" means."""
    familiar = [token for token in doc if is_familiar(token)]
    found = {"ihr" if _is_plural_form(token) else "du" for token in familiar}
    polite = [token for token in doc if POLITE.fullmatch(token.text) and token not in familiar]
    if opening_is_you is None:
        opening_is_you = not found and any(map(_reads_as_polite, polite))
    return found | {"Sie" for token in polite if opening_is_you or not starts_sentence(token)}


def is_command(verb: Token) -> bool:
    """An imperative, in any form of address."""
    if _is_imperative(verb) or _is_imperative_in_e(verb):
        return True
    opens = starts_sentence(verb) or verb.nbor(-1).lower_ in ("bitte", ",")
    return opens and verb.doc[verb.i + 1 : verb.i + 2].text == "Sie" and "?" not in verb.sent.text


def _is_plural_form(word: Token) -> bool:
    return word.lower_.startswith(("ihr", "eu", "seid", "wisst", "esst", "lest", "lasst", "müsst")) or (
        word.lower_.endswith("t") and not word.lower_.endswith(("st", "ßt"))
    )


def starts_sentence(token: Token) -> bool:
    """Whether the word would have a capital in any case."""
    if token.i == 0:
        return True
    before = token.nbor(-1)
    if before.text in _OPENERS:
        is_opening_quote = not before.whitespace_ and before.text not in "(["
        return is_opening_quote or starts_sentence(before)
    return before.text in _SENTENCE_ENDS or (before.text.endswith(".") and bool(token.is_sent_start))


def is_familiar(token: Token) -> bool:
    word = token.lower_
    if word == "du":
        return not _is_inside_name(token) and token.doc[token.i + 1 : token.i + 3].text != "meine Güte"
    if word == "ihr":
        return _is_plural_you(token)
    if _FAMILIAR.fullmatch(word):
        return not token.is_upper or token.doc.text.isupper()
    if _FAMILIAR_VERB.fullmatch(word):
        return token.is_lower or token.tag_.startswith("V")
    return _is_imperative(token) or _is_imperative_in_e(token)


def _is_inside_name(du: Token) -> bool:
    """As in "Cirque du Soleil"."""
    following = du.doc[du.i + 1 : du.i + 2].text
    return (
        du.tag_ in ("NE", "FM")
        and following.istitle()
        and du.i > 0
        and du.nbor(-1).is_title
        and not du.nbor(-1).text.endswith("st")
    )


def _is_plural_you(ihr: Token) -> bool:
    """Whether "ihr" is a subject, and so not "her" or "their"."""
    if ihr.tag_ != "PPER" or (ihr.i and ihr.nbor(-1).tag_ == "APPR") or (ihr.is_title and not starts_sentence(ihr)):
        return False
    verb = next((word for word in ihr.ancestors if is_finite(word)), None)
    if verb is None or not verb.lower_.endswith("t") or verb.lower_ in ("ist", "hat", "gibt", "gefällt"):
        return False
    return all(subject == ihr for subject in children(verb, "sb", "ep"))


def _is_imperative(token: Token) -> bool:
    doc = token.doc
    if token.i + 1 == len(doc) or not (token.tag_ == "VVIMP" or _IMPERATIVE.fullmatch(token.lower_)):
        return False
    if token.lower_.endswith("n") or token.lower_ in _NOT_IMPERATIVES:
        return False
    if token.text in _ALSO_NOUNS and token.tag_ == "NN" and token.nbor().tag_ not in ("PPER", "PRF", "ADV", "PTKVZ"):
        return False
    opens_clause = starts_sentence(token) or token.nbor(-1).lower_ in ("bitte", "also")
    if token.lower_.endswith("t"):
        return opens_clause and token.nbor().lower_ in ("uns", "mal", "mich", "mir") and not children(token, "sb")
    opens_clause = opens_clause or (
        token.is_lower and (is_clause_break(token.nbor(-1)) or token.nbor(-1).tag_ == "KON")
    )
    return opens_clause and token.nbor().lower_ not in ("ich", "-")


def _is_imperative_in_e(token: Token) -> bool:
    """As in "Öffne das Fenster": a first word in -e with an object right behind it, and no other verb or "ich"."""
    if not token.lower_.endswith("e") or token.lower_ in _NOT_IMPERATIVES or CONDITIONAL.fullmatch(token.lower_):
        return False
    if not (starts_sentence(token) or token.nbor(-1).lower_ == "bitte") or is_preterite(token.lower_):
        return False
    rest = list(itertools.takewhile(lambda word: not is_clause_break(word), token.doc[token.i + 1 :]))
    if not rest or not _OBJECT_START.fullmatch(rest[0].text) or not token.tag_.startswith(("VV", "ADJ", "N")):
        return False
    return not any(is_finite(word) or word.lower_ == "ich" for word in rest)


def _reads_as_polite(token: Token) -> bool:
    """Decide for a "Sie" or "Ihr" whose capital tells nothing: "she", "they" or "you"?

    It is taken for "you" unless the verb is singular, the tense is the narrative past, or the line offers
    someone else whom it could mean.
    """
    doc = token.doc
    if any(_could_be_antecedent(word) for word in doc[: token.i]):
        return False
    before_next_noun = itertools.takewhile(lambda word: word.tag_ not in ("NN", "NE"), doc[token.i + 1 :])
    if any(POLITE.fullmatch(word.text.title()) and word.is_lower for word in before_next_noun):
        return False
    verb = next((word for word in doc[token.i + 1 :] if is_finite(word)), None)
    if verb is None:
        return True
    is_her = token.text == "Ihr" and verb.i == token.i + 1
    if is_her or (token.text == "Sie" and not has_plural_ending(verb.lower_)):
        return False
    is_auxiliary = verb.tag_ == "VMFIN" or HABEN.fullmatch(verb.lower_) or SEIN.fullmatch(verb.lower_)
    return not is_preterite(verb.lower_) or (token.text == "Sie" and bool(is_auxiliary))


def _could_be_antecedent(word: Token) -> bool:
    return word.tag_ in ("NN", "NE") and feature(word, "Number") == "Plur"
