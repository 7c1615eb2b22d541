"""English voice: a passive with "be" or "get", in any clause."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Doc


def voice(doc: Doc) -> str:
    if any(token.dep_ == "auxpass" and token.head.tag_ in ("VBN", "VBD") for token in doc):
        return "passive"
    return "active" if any(token.pos_ in ("VERB", "AUX") for token in doc) else "none"
