"""What the checks need to know of a target language's grammar."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language.languages import languages

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

    from fairseq_neuron_steer.language.checks.case import Case
    from fairseq_neuron_steer.language.checks.fault import Fault
    from fairseq_neuron_steer.language.rewriting.english_address import Addressing
    from fairseq_neuron_steer.language.rewriting.revision import Revision


class Passive(NamedTuple):
    patient: Token | None
    # Any of these may be the agent: a parser cannot tell one "by" from another.
    agents: list[Token]


@dataclass(frozen=True, kw_only=True)
class Clauses:
    is_finite: Callable[[Token], bool]
    # The finite verb of the first main clause.
    main_verb: Callable[[Doc], Token | None]
    subject_of: Callable[[Token], Token | None]
    subject_number: Callable[[Doc], str]
    tense_of: Callable[[Token], str]
    is_command: Callable[[Token], bool]
    # The infinitive, if the word is a form of "can", "must" or the like.
    modal: Callable[[Token], str | None]
    is_passive_auxiliary: Callable[[Token], bool]
    passives: Callable[[Doc], list[Passive]]
    says_future_in_present: bool = False

    def subject(self, doc: Doc) -> Token | None:
        verb = self.main_verb(doc)
        return None if verb is None else self.subject_of(verb)

    def count_passives(self, doc: Doc) -> int:
        return sum(map(self.is_passive_auxiliary, doc))


@dataclass(frozen=True, kw_only=True)
class Nouns:
    # The same for a noun's cases, numbers and genders.
    stem: Callable[[str], str]
    # "feminine" or "masculine", for a noun for people that shows it.
    person_gender: Callable[[Token], str | None]
    is_plural: Callable[[Token], bool]

    def people(self, doc: Doc) -> list[Token]:
        return [token for token in doc if self.person_gender(token)]


@dataclass(frozen=True, kw_only=True)
class Address:
    """Each form goes by its pronoun."""

    formal: str
    informal: str
    informal_plural: str
    # A line without this addresses nobody.
    cue: re.Pattern[str]
    # Those in a translation of the case's sentence.
    forms: Callable[[Case, Doc], set[str]]
    # The module of `language.rewriting` that has its `readdress`. Those import spaCy, so they wait until needed.
    rewriter: str

    def rewrite(self, translation: Doc, source: Addressing, is_formal: bool) -> Revision:
        module = importlib.import_module(f"fairseq_neuron_steer.language.rewriting.{self.rewriter}")
        return module.readdress(translation, source, is_formal)


@dataclass(frozen=True, kw_only=True)
class Wording:
    """How to tell an inflected word from another one, without a parse."""

    # A pattern with no groups.
    word: str
    # For each family of attributes, the small words that it may bring into a sentence or take out.
    function_words: Mapping[str, str]
    articles: str
    address_words: Collection[str]
    second_person: re.Pattern[str]
    are_related: Callable[[str, str], bool]
    # Whether a change of address alone makes the first word the second, in the plain text that comes third.
    is_readdressed: Callable[[str, str, str], bool]


@dataclass(frozen=True)
class Grammar:
    """`faults` finds what an edit broke, and `mend` corrects the edited parse. Both are given the plain parse first."""

    clauses: Clauses
    nouns: Nouns
    address: Address
    wording: Wording
    faults: Callable[[Doc, Doc], Iterator[Fault]]
    mend: Callable[[Doc, Doc], None] = lambda *_: None


def grammar_of(lang: str) -> Grammar | None:
    return languages()[lang].grammar if lang in languages() else None


def require_grammar(lang: str) -> Grammar:
    if (grammar := grammar_of(lang)) is None:
        known = " or ".join(filter(grammar_of, languages()))
        raise UserError(f"there are no rules of grammar for the language '{lang}'; choose {known}")
    return grammar
