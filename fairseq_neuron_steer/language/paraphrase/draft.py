"""A sentence under revision, and the signal that it cannot be revised."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_CLITIC = re.compile(r"n['’]t$|['’](s|re|m|ve|ll|d)$", re.IGNORECASE)
_OPENING = frozenset("([{“‘$£€#")
_CLOSING = frozenset(",.;:!?)]}”…")


class Skip(Exception):
    """Raised by a rule that does not apply. Its message is the reason, one of a few fixed phrases."""


class Draft:
    """Word-level changes to a parsed sentence. Text that they do not touch keeps its spacing."""

    def __init__(self, doc: Doc) -> None:
        self._doc = doc
        self._words = [token.text for token in doc]

    def __getitem__(self, token: Token) -> str:
        return self._words[token.i]

    def __setitem__(self, token: Token, text: str) -> None:
        self._words[token.i] = text

    def respell(self, token: Token, word: str) -> None:
        """Replace a word, keeping its capitals."""
        if token.text.isupper() and len(token) > 1:
            word = word.upper()
        elif token.text[0].isupper() and (token.text != "I" or opens_sentence(token)):
            word = capitalised(word)
        self[token] = word

    def remove(self, tokens: Iterable[Token]) -> None:
        for token in tokens:
            self[token] = ""

    def replace(self, start: int, end: int, text: str) -> None:
        self._words[start:end] = [text] + [""] * (end - start - 1)

    def text(self, start: int = 0, end: int | None = None) -> str:
        parts: list[str] = []
        last = start
        for index, word in enumerate(self._words[start:end], start):
            if word:
                parts.append(" " + word if parts and self._spaced(last, index) else word)
                last = index
        return "".join(parts)

    def _spaced(self, left: int, right: int) -> bool:
        doc, word = self._doc, self._words[right]
        if word == doc[right].text and _CLITIC.match(word):
            return bool(doc[right - 1].whitespace_)
        if word[0].isalnum() and self._words[left][-1].isalnum() and not _CLITIC.match(word):
            untouched = right == left + 1 and word == doc[right].text and self._words[left] == doc[left].text
            return bool(doc[left].whitespace_) or not untouched
        if right == left + 1:
            return bool(doc[left].whitespace_) and not (word[0] == "," and word != doc[right].text)
        if word[0] in _CLOSING or self._words[left] in _OPENING:
            return False
        opens_quote = self._words[left] == doc[left].text and doc[left].is_quote and not doc[left].whitespace_
        return bool(doc[right - 1].whitespace_) and not opens_quote


def joined(*parts: str) -> str:
    """Phrases with one space between them, none before a comma, and no comma twice."""
    text = ""
    for part in filter(None, parts):
        if part.startswith(","):
            text = text.removesuffix(",") + part
        else:
            text += " " + part if text else part
    return text


def capitalised(text: str) -> str:
    """With a capital on the first word, unless it has one elsewhere ("iPhone") or is a number."""
    first = re.search(r"\w+", text)
    if first is None or not first.group().islower():
        return text
    return text[: first.start()] + text[first.start()].upper() + text[first.start() + 1 :]


def opens_sentence(token: Token) -> bool:
    """Whether a capital here may be the sentence's own: at its start, or after a colon or an opening quote."""
    doc = token.doc
    index = token.i
    while index and _is_opening_mark(doc[index - 1]):
        index -= 1
    if index == 0 or doc[max(index - 2, 0) : index].text.rstrip("\"'”’").endswith((".", "!", "?", "…")):
        return True
    after_break = index < token.i or doc[index - 1].text in {":", "-", "–", "—", "--"}
    return after_break and token.text[0].isupper() and token.tag_ not in {"NNP", "NNPS"}


def _is_opening_mark(token: Token) -> bool:
    return (token.is_quote or token.is_left_punct) and (not token.whitespace_ or token.i == 0 or token.text in "“‘(")
