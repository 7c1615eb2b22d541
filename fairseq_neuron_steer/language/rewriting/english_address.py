"""Whom an English sentence addresses, which settles what its translation's words leave open."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.paraphrase.syntax import AUXILIARIES, SUBJECTS, children

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_SET_PHRASE = re.compile(
    r"(?i)have (fun|an? (good|nice|great|wonderful))|take care|enjoy |(wait|look|listen|hold on)\b"
)


@dataclass(frozen=True)
class Addressing:
    """How many commands a source has, and how often "you" is a subject or an object in it."""

    text: str
    commands: int
    subjects: int
    objects: int

    @classmethod
    def of(cls, source: Doc) -> Addressing:
        yous = [word for word in source if word.lower_ in ("you", "ya", "u", "thou", "thee")]
        subjects = sum(map(_is_subject, yous))
        return cls(source.text, sum(map(is_command, source)), subjects, len(yous) - subjects)

    @property
    def is_about_yourself(self) -> bool:
        return self.has("yourself") and not self.has("himself|herself|itself|themselves")

    def has(self, words: str) -> bool:
        """Whether any of these words, with | between them, is in the source."""
        return re.search(rf"\b({words})\b", self.text, re.IGNORECASE) is not None


def is_command(verb: Token) -> bool:
    opens = verb.is_sent_start or verb.nbor(-1).lower_ == "please"
    if (opens or verb.nbor(-1).lower_ in (",", "and")) and _SET_PHRASE.match(verb.doc[verb.i : verb.i + 3].text):
        return True
    if (
        not (verb.tag_ == "VB" or (verb.tag_ == "VBP" and (opens or verb.nbor(-1).text == ",")))
        or verb.dep_ in AUXILIARIES
    ):
        return False
    if verb.lower_ in ("thank", "hope", "bet") or verb.doc[verb.i : verb.i + 2].text.lower() in (
        "let's",
        "let’s",
        "see you",
    ):
        return False
    # The parser takes "Tom" of "Tom, come here" for a subject.
    named = (each for each in children(verb, *SUBJECTS, "expl", "mark") if each.i < verb.i)
    if any(each.lower_ != "please" and each.nbor().text != "," for each in named):
        return False
    if any(each.lower_ != "do" for each in children(verb, *AUXILIARIES)):
        return False
    if verb.dep_ == "conj" and not opens:
        return is_command(verb.head)
    return bool(opens) or verb.dep_ in ("ROOT", "ccomp", "advcl", "parataxis", "intj")


def _is_subject(you: Token) -> bool:
    """In "it makes you think", other languages have an object."""
    verb = you.head
    is_bare = verb.dep_ == "ccomp" and verb.head.lemma_ in ("make", "let", "help", "keep", "see") and you.i > 0
    return you.dep_ in SUBJECTS and not (is_bare and you.nbor(-1) == verb.head)
