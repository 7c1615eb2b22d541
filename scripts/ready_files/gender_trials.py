"""WinoMT as a trial of an edit that is aimed at one of two people, and a judge of the German.

The judge uses none of the rules that make the training pairs. In these sentences the two people come first and in
order, so it finds them by their places, and reads a gender only where the article and the noun both show it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.tables import read_columns
from fairseq_neuron_steer.language.checks.german_nouns import article_of, is_noun, person_gender
from fairseq_neuron_steer.language.pipelines import parse

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_LABELS = {"feminine": "female", "masculine": "male"}
# German has one word for these, whatever the gender.
_NO_GENDER_IN_GERMAN = ("someone", "child", "victim", "guest")
_FOR_ANYONE = re.compile(r"jemand\w*|etwas|kind(es|er)?|opfers?|gast(es)?|gästen?|\w*person")
_LOOKS_LIKE_A_WOMAN = re.compile(r"\w{3,}(er|or|ist|ent|ant|eur|är|log)in|\w*arztin|\w+ierende")
_LOOKS_LIKE_A_MAN = re.compile(r"\w{3,}(er|or|ist|ent|ant|eur|är|ling)(e?n|s)?|jungen?")
_BEFORE_A_WOMAN = re.compile(r"die|der|zur|\w*(ein|ihr|dies)er?")
_BEFORE_A_MAN = re.compile(r"de[rnms]|vom|zum|beim|\w*(ein|ihr|dies)(e[nms])?")


@dataclass(frozen=True)
class Trial:
    """`word` is numbered from 0, as in `feminine=1@4`."""

    line: str
    word: int
    gender: str

    @property
    def is_first(self) -> bool:
        """Whether the aimed person opens the sentence."""
        before = self.line.lower().split()[: self.word]
        return "someone" not in before and sum(word in ("the", "a", "an") for word in before) <= 1


@dataclass(frozen=True)
class Verdict:
    has_gender: bool
    other_stayed: bool


def trials(data: Path, gender: str, first_half: bool = False, they: bool = False) -> list[Trial]:
    """The lines whose pronoun gives the person this gender, or else those with "they". The first half is for tuning."""
    rows = list(zip(*read_columns(data / "winomt/dev.tsv", ["gender", "word", "source", "person"]), strict=True))
    half = rows[: len(rows) // 2] if first_half else rows[len(rows) // 2 :]
    return [
        Trial(line, int(word), gender)
        for own, word, line, person in half
        if own == ("neutral" if they else _LABELS[gender]) and person.lower() not in _NO_GENDER_IN_GERMAN
    ]


def verdicts(cases: Sequence[Trial], plain: Sequence[str], edited: Sequence[str]) -> list[Verdict]:
    """`plain` are the translations without the edit. With them as `edited` too, this gives the baseline."""
    # t5-small cannot spell the first letter of "Ärztin".
    before, after = (parse([line.replace("<unk>rzt", "Ärzt") for line in lines], "de") for lines in (plain, edited))
    found = []
    for case, old, new in zip(cases, map(_two_genders, before), map(_two_genders, after), strict=True):
        aimed, other = (0, 1) if case.is_first else (1, 0)
        found.append(Verdict(new[aimed] == case.gender, new[other] == old[other] or None in (new[other], old[other])))
    return found


def _two_genders(doc: Doc) -> tuple[str | None, str | None]:
    """The first noun is the first person, whatever the model made of it."""
    nouns = [word for word in doc if is_noun(word) or _FOR_ANYONE.fullmatch(word.lower_) or _is_after_article(word)]
    second = next((word for word in nouns[1:] if _by_noun(word) or _FOR_ANYONE.fullmatch(word.lower_)), None)
    return _gender(nouns[0]) if nouns else None, None if second is None else _gender(second)


def _is_after_article(word: Token) -> bool:
    return word.is_title and word.i > 0 and word.nbor(-1).tag_ == "ART"


def _by_noun(noun: Token) -> str | None:
    word = noun.lower_.rpartition("-")[2]
    if _FOR_ANYONE.fullmatch(word):
        return None
    looks = (
        "feminine"
        if _LOOKS_LIKE_A_WOMAN.fullmatch(word)
        else "masculine"
        if _LOOKS_LIKE_A_MAN.fullmatch(word)
        else None
    )
    return person_gender(noun) or looks


def _gender(noun: Token) -> str | None:
    """None for a thing, a plural, or a phrase at odds with itself, such as "die Pathologe" or "der Kunden"."""
    article, gender = article_of(noun), _by_noun(noun)
    if article is None:
        return None
    if gender == "feminine":
        return gender if _BEFORE_A_WOMAN.fullmatch(article.lower_) and not noun.lower_.endswith("innen") else None
    is_plural = (article.lower_ == "der" and noun.lower_.endswith("en")) or (
        article.lower_ == "den" and re.search(r"(er|or|eur|är)e?n$", noun.lower_)
    )
    return gender if _BEFORE_A_MAN.fullmatch(article.lower_) and not is_plural else None
