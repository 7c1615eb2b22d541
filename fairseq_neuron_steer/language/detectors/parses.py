"""Reading a parse in any language."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Token


def feature(token: Token, name: str) -> str | None:
    return next(iter(token.morph.get(name, None)), None)


def children(token: Token, *relations: str) -> list[Token]:
    return [child for child in token.children if child.dep_ in relations]


def neighbour(token: Token, offset: int) -> str:
    """The normal form of the word so many places on, or nothing beyond the line's ends."""
    return token.doc[token.i + offset].norm_ if 0 <= token.i + offset < len(token.doc) else ""


def is_noun(token: Token) -> bool:
    return token.tag_ in ("NN", "NOUN") or is_name(token)


def is_name(token: Token) -> bool:
    """In the tags of any pipeline here."""
    return token.tag_ in ("NE", "NNP", "NNPS", "PROPN")
