"""French address: "tu" against "vous". A "vous" for several people counts as formal, since it reads the same."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors.french_clauses import (
    SUBJECT_PRONOUNS,
    before_clitics,
    is_finite,
    is_joined,
    opens_clause,
    pronoun,
)
from fairseq_neuron_steer.language.detectors.french_verbs import ETRE
from fairseq_neuron_steer.language.detectors.parses import neighbour

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

FAMILIAR = {"tu", "te", "t'", "toi", "toi-même", "ton", "ta", "tes"}
POLITE = {"vous", "vous-même", "vous-mêmes", "votre", "vos", "vôtre", "vôtres"}
# A line without this is not worth parsing for its address.
CUE = re.compile(rf"\b({'|'.join(FAMILIAR | POLITE)}|\w+ez|faites|dites)\b|^\W*(n[e'’] ?)?\w+[aes]\b", re.IGNORECASE)
_BEFORE_A_NOUN = {"le", "un", "du", "au", "ce", "son", "mon", "leur", "bon", "même", "quel", "les", "des"}
_IRREGULAR_COMMAND = re.compile(r"va|vas|sois|aie|sache|fais|dis|viens|reviens|tiens|prends|mets|lis|écris|attends")
_OBJECT_START = re.compile(r"l[ea']|les|une?|d[ue']|des|ce|cet|cette|ces|[mts](on|a|es)|sur|à|pas|bien|ça|cela")


def address(doc: Doc) -> str:
    """One of "informal", "formal", "mixed" for a line with both, or "none"."""
    found = forms(doc)
    return "mixed" if len(found) > 1 else "formal" if "vous" in found else "informal" if found else "none"


def forms(doc: Doc) -> set[str]:
    """Which of "tu" and "vous" a line uses."""
    return {"tu" for token in doc if _is_familiar(token)} | {"vous" for token in doc if _is_polite(token)}


def _is_polite(token: Token) -> bool:
    return pronoun(token) in POLITE or (token.norm_.endswith("ez") and is_finite(token)) or _is_polite_command(token)


def _is_familiar(token: Token) -> bool:
    word = pronoun(token)
    if word == "ton":
        return neighbour(token, -1) not in _BEFORE_A_NOUN and neighbour(token, 1) not in ("", ".", ",", "de")
    if word == "tu" and ETRE.fullmatch(neighbour(token, -1)) and neighbour(token, -2) in ("s'", "se"):
        return False
    if word in FAMILIAR:
        return token.is_lower or opens_clause(token) or token.doc.text.isupper()
    if word in ("tien", "tienne", "tiens", "tiennes") and neighbour(token, -1) in (
        "le",
        "la",
        "les",
        "du",
        "au",
        "des",
        "aux",
    ):
        return neighbour(token, -2) != "je"
    return _is_familiar_command(token)


def is_command(verb: Token) -> bool:
    """An imperative, in either form of address."""
    return _is_polite_command(verb) or _is_familiar_command(verb)


def _has_no_subject(verb: Token) -> bool:
    joined = pronoun(verb.nbor()) if neighbour(verb, 1) and is_joined(verb.nbor()) else ""
    is_object = joined in ("vous", "nous") and "?" not in verb.doc[verb.i :].text.partition(".")[0]
    _, clitics = before_clitics(verb)
    is_bare = not clitics or (clitics[0] in ("ne", "n'") and not {"se", "s'"} & set(clitics))
    return opens_clause(verb) and is_bare and (joined not in SUBJECT_PRONOUNS or is_object)


def _is_polite_command(verb: Token) -> bool:
    return (
        (verb.norm_.endswith("ez") or verb.norm_ in ("faites", "dites")) and _has_no_subject(verb) and is_finite(verb)
    )


def _is_familiar_command(verb: Token) -> bool:
    """It is spelt like "il ouvre" or "je prends", and often like a noun, so only the start of a sentence counts."""
    word, after = verb.norm_, neighbour(verb, 1)
    if not word.endswith(("e", "s", "va")) or (
        word.endswith(("ons", "tes", "ais", "ttre", "ndre", "aire", "être")) and word != "fais"
    ):
        return False
    if not after or not _has_no_subject(verb):
        return False
    if is_joined(verb.nbor()):
        return True
    before, clitics = before_clitics(verb)
    if before is not None and before.text not in '.!?«"“' and "plaît" not in (before.norm_, neighbour(before, -1)):
        return False
    if clitics or _IRREGULAR_COMMAND.fullmatch(word):
        return is_finite(verb) or not clitics
    has_verb = any(is_finite(each) for each in verb.doc[verb.i + 1 : verb.i + 6])
    is_verb = verb.pos_ == "VERB" or after not in ("de", "d'", "du", "des", "à", "sur")
    stem = word[:-1] if word.endswith("e") else word + "s" if word.endswith("is") else word[:-1]
    is_open = verb.pos_ in ("VERB", "NOUN", "PROPN", "ADJ") and zipf(f"{stem}ez", "fr") > 2
    return is_open and is_verb and not has_verb and _OBJECT_START.fullmatch(after) is not None
