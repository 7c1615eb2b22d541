"""German voice: the passive with "werden"."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.detectors.german_clauses import (
    WERDEN,
    children,
    closing_word,
    has_participle_shape,
    is_participle,
)

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

CUE = re.compile(rf"\b({WERDEN.pattern})", re.IGNORECASE)

# Shaped like participles, but after "werden" they mean "become ...".
_ADJECTIVES = re.compile(
    r"bekannt|beliebt|berühmt|bewu(ss|ß)t|verrückt|gerecht|ernst|erwachsen|betrunken|verlegen|gewohnt|bereit|"
    r"geschickt|kompliziert|vertraut|überfällig|geworden|gewesen|gestern|erneut|erst|beste[n]?"
)


def voice(doc: Doc) -> str:
    """The label is "passive" if any clause has a werden passive, else "active", or "none" without a verb."""
    if any(is_passive_auxiliary(token) for token in doc):
        return "passive"
    return "active" if any(token.tag_.startswith("V") for token in doc) else "none"


def is_paper_passive(doc: Doc) -> bool:
    """The rule of Patel, Choshen and Abend (footnote 7): a root "werden" whose clausal object is a participle."""
    return any(
        token.dep_ == "ROOT" and token.lemma_ == "werden" and any(map(is_participle, children(token, "oc")))
        for token in doc
    )


def is_passive_auxiliary(token: Token) -> bool:
    """Whether this is a form of "werden" that makes a passive, and neither a future nor "become"."""
    if not WERDEN.fullmatch(token.lower_) or token.tag_ in ("NN", "NE"):
        return False
    if token.lower_ == "worden":
        return True
    complements = children(token, "oc", "pd")
    if any(is_participle(word) and word.tag_ == "VVPP" and not _is_become(word) for word in complements):
        return True
    closing = closing_word(token)
    return any(_completes_passive(token, word) for word in [*complements, closing] if word is not None)


def _is_become(word: Token) -> bool:
    return word.lower_ in ("bekannt", "berühmt", "beliebt", "verrückt", "bewusst")


def _completes_passive(werden: Token, word: Token) -> bool:
    """Whether `word` is the auxiliary's participle, although the parser attached or tagged it otherwise."""
    if word.tag_ == "VVPP":
        return not _is_become(word)
    if not has_participle_shape(word) or _ADJECTIVES.fullmatch(word.lower_) or children(word, "pm"):
        return False
    if word.lower_.endswith("t"):
        return word.tag_ in ("ADJD", "VVFIN", "VVINF")
    # "vergessen" is also an infinitive, but "wurde" and the infinitive "werden" never make a future.
    makes_no_future = werden.lower_.startswith("wurde") or werden.tag_ == "VAINF"
    return word.tag_ in ("ADJD", "VVFIN", "VVINF") and (makes_no_future or bool(children(word, "sbp")))
