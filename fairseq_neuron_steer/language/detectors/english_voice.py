"""English voice: a passive with "be" or "get", in any clause."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token


def voice(doc: Doc) -> str:
    if any(map(_is_passive_auxiliary, doc)):
        return "passive"
    return "active" if any(token.pos_ in ("VERB", "AUX") for token in doc) else "none"


def _is_passive_auxiliary(token: Token) -> bool:
    # The parser reads the "has" of "it's been" as a passive "is".
    return token.dep_ == "auxpass" and token.head.tag_ in ("VBN", "VBD") and token.head.lower_ != "been"
