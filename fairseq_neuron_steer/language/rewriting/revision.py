"""Changes to the words of a parsed translation."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token


class Revision:
    """`words` has the new text of each changed word. A rule that has to guess clears `is_sure`."""

    def __init__(self, doc: Doc) -> None:
        self.doc, self.is_sure = doc, True
        # Whether the sentence addresses anyone, in either form.
        self.addresses = False
        self.words: dict[Token, str] = {}

    def change(self, word: Token, new: str | None, keeps_capital: bool = True) -> None:
        """None stands for a form that is not known, and "" takes the word out."""
        if new is None:
            self.is_sure = False
        else:
            self.words[word] = new[:1].upper() + new[1:] if keeps_capital and word.text[0].isupper() else new

    def doubt(self, has_cause: object = True) -> None:
        self.is_sure = self.is_sure and not has_cause

    def text(self) -> str:
        text = ""
        for word in self.doc:
            new, space = self.words.get(word, word.text), word.whitespace_
            if (is_elided := new.endswith(("'", "’"))) != word.text.endswith(("'", "’")):
                space = "" if is_elided else " "
            text = (text if new else text.removesuffix(" ")) + new + space
        return text


def is_asked(word: Token) -> bool:
    """Whether the word's sentence ends in a question mark."""
    return next((each.text for each in word.doc[word.i :] if each.text[0] in ".!?"), "").startswith("?")
