"""One sentence as the rules see it, and the rules for its address."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fairseq_neuron_steer.language.checks.grammar import Grammar, require_grammar
from fairseq_neuron_steer.language.checks.twins import twin_of

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token


YOU = re.compile(r"\b(you|your|yours|yourself|yourselves|y['’]all|ya|u|ur|thou|thee|thy)\b", re.IGNORECASE)
SEVERAL = re.compile(r"\b(you (guys|all|both|two|folks|people)|(both|all) of you|yourselves|y['’]all)\b", re.IGNORECASE)


class Wish(NamedTuple):
    """An attribute, and where in the source the words that it is aimed at stand: at none for the whole sentence."""

    attribute: str
    spans: tuple[range, ...] = ()


@dataclass(frozen=True)
class Case:
    """An English sentence and its plain translation. `source` is parsed only for the rules that need it.

    Where the source is not known, `text` is empty.
    """

    text: str
    source: Doc | None
    plain: Doc

    @property
    def lang(self) -> str:
        return self.plain.lang_

    @property
    def grammar(self) -> Grammar:
        return require_grammar(self.lang)

    def aimed(self, wish: Wish) -> list[Token]:
        return [word for word in self.source or () if word.is_alpha and any(word.idx in span for span in wish.spans)]

    def address(self, doc: Doc) -> set[str]:
        """The forms of address in a translation of this sentence."""
        return self.grammar.address.forms(self, doc)

    def twin_of(self, noun: Token, other: Doc) -> Token | None:
        return twin_of(noun, other, self.grammar.nouns.stem)


def may_address(source: str, plain: str, grammar: Grammar) -> object:
    """A command has no "you"."""
    return YOU.search(source) or grammar.address.cue.search(plain)


def _wanted_forms(case: Case, value: str, may_be_several: object) -> list[set[str]]:
    address = case.grammar.address
    informal = [{address.informal}, {address.informal_plural}] if may_be_several else [{address.informal}]
    return [{address.formal}] if value == "formal" else informal


def address_concern(case: Case, _: Wish, value: str) -> bool:
    """A translation that addresses nobody, as with "man" or "on", is neither formal nor informal."""
    forms, address = case.address(case.plain), case.grammar.address
    # Where the polite form is also the plural, only the source tells them apart.
    may_be_several = address.informal_plural != address.formal or SEVERAL.search(case.text)
    return bool(forms) and forms not in _wanted_forms(case, value, may_be_several)


def has_address(case: Case, _: Wish, value: str, edited: Doc) -> bool:
    return case.address(edited) in _wanted_forms(case, value, SEVERAL.search(case.text))
