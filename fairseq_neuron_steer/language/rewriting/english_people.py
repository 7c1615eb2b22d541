"""The people whom an English sentence names by a common noun, and whether it gives their gender."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.language.paraphrase.lexicon import noun_kind
from fairseq_neuron_steer.language.paraphrase.words import lemmas, wordset
from fairseq_neuron_steer.language.rewriting.genders import ENGLISH_PRONOUNS

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

# A pronoun tells which gender is given. A name or a noun such as "father" only settles it.
Gender = Literal["open", "feminine", "masculine", "settled", "unsure"]

_GENDERED = wordset("male female woman women man men lady girl boy pregnant")
# WordNet has these as people first, but text seldom does.
_SELDOM_PEOPLE = wordset(
    "god soul spirit christ dear great modern super anti pro prior equal closer monster angel dragon devil demon "
    "server monitor printer trailer browser carrier controller hood ward tackle fry scanner calculator router adapter "
    "transmitter toaster voucher cutter tracker whale character favourite national regular twin diner coaster "
    "ranger"
)
_PEOPLES = re.compile(r"(\w{3,}(ian|can|ean)|german|briton|scot|mp)s")


@dataclass(frozen=True)
class Person:
    noun: Token
    lemma: str
    gender: Gender

    @property
    def is_plural(self) -> bool:
        return self.noun.lower_ != self.lemma

    @property
    def has_one_gender(self) -> bool:
        return _has_one_gender(self.lemma)

    @property
    def word(self) -> int:
        """The noun's number among the words between spaces."""
        return len(self.noun.doc.text[: self.noun.idx + 1].split()) - 1

    @property
    def stands_alone(self) -> bool:
        """Whether no other noun names the same person, as in "The winner is a teacher"."""
        related = (*self.noun.children, *(self.noun.head.children if self.noun.dep_.startswith("nsubj") else ()))
        subject = _described(self.noun)
        is_described = any(word.dep_ in ("appos", "attr", "oprd") or word.lower_ == "as" for word in related)
        return not is_described and (subject is None or subject.pos_ == "PRON")


@cache
def common_people() -> tuple[str, ...]:
    """Everyday nouns for people of open gender. Some are two words."""
    lines = read_lines(Path(__file__).parent / "data" / "people.en")
    return tuple(noun.strip() for line in lines if not line.startswith("#") for noun in line.split(",") if noun)


@cache
def _common_heads() -> frozenset[str]:
    return frozenset(noun.split()[-1] for noun in common_people())


def person_lemma(word: str) -> str | None:
    """The singular, if the word in lower case can name people."""
    if _PEOPLES.fullmatch(word):
        return word.removesuffix("s")
    singulars = (*lemmas(word, "NOUN"), *re.findall(r"^(\w+[^s])s$", word), word)
    known = (each for each in singulars if each in _common_heads() or noun_kind(each) in ("person", "man or woman"))
    return next((each for each in known if each not in _SELDOM_PEOPLE), None)


def persons(doc: Doc) -> list[Person]:
    found = []
    for word in doc:
        is_modifier = word.dep_ in ("compound", "amod", "nmod") and word.head.pos_ != "PROPN"
        is_noun = word.pos_ in ("NOUN", "PROPN") or (word.i and word.nbor(-1).pos_ == "DET" and word.dep_ != "amod")
        if is_noun and not is_modifier and (lemma := person_lemma(word.lower_)):
            found.append(Person(word, lemma, _gender(word, lemma)))
    return found


def _gender(noun: Token, lemma: str) -> Gender:
    is_plural = noun.lower_ != lemma
    if _has_one_gender(lemma) or any(word.lower_ in _GENDERED for word in noun.lefts) or _is_named(noun, is_plural):
        return "settled"
    if is_plural:
        return "open"
    if (subject := _described(noun)) is not None:
        if subject.lower_ in ("i", "you"):
            return "open"
        if subject.pos_ == "NOUN" and (own := person_lemma(subject.lower_)) and _described(subject) is None:
            return _gender(subject, own)
        return _pronoun_gender(subject) or "settled"
    return _gender_by_pronouns(noun)


def _has_one_gender(lemma: str) -> bool:
    return noun_kind(lemma) == "man or woman" and lemma not in _common_heads()


def _is_named(noun: Token, is_plural: bool) -> bool:
    others = [word for word in noun.children if word.dep_ == "appos"]
    if noun.dep_.startswith("nsubj"):
        others += [word for word in noun.head.children if word.dep_ == "attr"]
    following = noun.doc[noun.i + 1 : noun.i + 2]
    # "the Prime Minister" is one known person, and "Mr Baker" no baker.
    is_title = noun.dep_ in ("compound", "nmod") or (noun.is_title and noun.i > 1 and not is_plural)
    is_named = any(word.pos_ == "PROPN" or noun_kind(word.lower_) == "man or woman" for word in others)
    return is_title or is_named or any(word.pos_ == "PROPN" and noun.dep_ != "dative" for word in following)


def _described(noun: Token) -> Token | None:
    """Whom the noun is said of: "she" in "She works as a cook"."""
    while noun.dep_ == "conj" and noun.head.pos_ in ("NOUN", "PROPN"):
        noun = noun.head
    if noun.dep_ == "appos":
        return noun.head
    if noun.dep_ not in ("attr", "oprd") and not (noun.dep_ == "pobj" and noun.head.lower_ in ("as", "but")):
        return None
    subjects = (word for verb in noun.ancestors for word in verb.children if word.dep_.startswith("nsubj"))
    return next((word for word in subjects if word != noun), None)


def _pronoun_gender(word: Token) -> Gender | None:
    if word.lower_ in ENGLISH_PRONOUNS["feminine"]:
        return "feminine"
    return "masculine" if word.lower_ in ENGLISH_PRONOUNS["masculine"] else None


def _gender_by_pronouns(noun: Token) -> Gender:
    """A later pronoun gives the gender if nobody else can be meant. An earlier one is about someone else."""
    doc = noun.doc
    earlier = set(map(_pronoun_gender, doc[: noun.i]))
    # The object in "The cook saw him" cannot be the cook.
    later = [word for word in doc[noun.i :] if not (word.dep_ in ("dobj", "dative") and word.head == noun.head)]
    later += [word for word in doc[noun.i :] if word.lower_.endswith("self")]
    genders = [gender for gender in dict.fromkeys(map(_pronoun_gender, later)) if gender and gender not in earlier]
    if not genders:
        return "open"
    rivals = (word for word in doc if word != noun and word.dep_ != "compound")
    has_rival = any(word.tag_ == "NNP" or (word.tag_ == "NN" and person_lemma(word.lower_)) for word in rivals)
    return "unsure" if has_rival or len(genders) > 1 else genders[0]
