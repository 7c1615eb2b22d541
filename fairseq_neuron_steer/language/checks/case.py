"""One sentence as the rules see it, and the rules for its address."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fairseq_neuron_steer.language.checks.german_forms import ADDRESS_WORDS
from fairseq_neuron_steer.language.checks.german_readdress import readdressed
from fairseq_neuron_steer.language.checks.vocabulary import WORD
from fairseq_neuron_steer.language.detectors import german_address

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token


_YOU = re.compile(r"\b(you|your|yours|yourself|yourselves|y['’]all|ya|u|ur)\b", re.IGNORECASE)
_SEVERAL = re.compile(
    r"\b(you (guys|all|both|two|folks|people)|(both|all) of you|yourselves|y['’]all)\b", re.IGNORECASE
)
_OTHERS = re.compile(r"\b(she|her|hers|they|them|their|it|its|these|those)\b", re.IGNORECASE)


class Wish(NamedTuple):
    """An attribute, and where in the source the words that it is aimed at stand: at none for the whole sentence."""

    attribute: str
    spans: tuple[range, ...] = ()


@dataclass(frozen=True)
class Case:
    """An English sentence and its plain German translation. `source` is parsed only for the rules that need it.

    Where the source is not known, `text` is empty.
    """

    text: str
    source: Doc | None
    plain: Doc

    def aimed(self, wish: Wish) -> list[Token]:
        return [word for word in self.source or () if word.is_alpha and any(word.idx in span for span in wish.spans)]

    def readdressed(self, text: str, attempt: str, wishes: Sequence[Wish]) -> str | None:
        """The plain `text` in the address that an attempt has reached, if that is all that is wished."""
        if list(wishes) not in ([Wish("formal")], [Wish("informal")]):
            return None
        is_formal = wishes[0].attribute == "formal"
        before, after = (Counter(WORD.findall(each)) for each in (text, attempt))
        gained = {word if is_formal else word.lower() for word in after - before} & ADDRESS_WORDS - {"sich"}
        is_bare_command = "Sie" not in after and any(map(german_address.is_command, self.plain)) and not is_formal
        if not is_bare_command and not any(word.istitle() == is_formal for word in gained):
            return None
        opening = next((word for word in self.plain if word.is_alpha), None)
        is_you = not _OTHERS.search(self.text) or opening is None or not attempt.lstrip('"„“ ').startswith(opening.text)
        return readdressed(self.plain, text, self.text, attempt, is_formal, is_you and bool(_YOU.search(self.text)))

    def address(self, doc: Doc) -> set[str]:
        """The forms of address in a translation of this sentence."""
        if not self.text:
            return german_address.forms(doc)
        if _YOU.search(self.text):
            return german_address.forms(doc, None if _OTHERS.search(self.text) else True)
        is_polite = not _OTHERS.search(self.text) and "Sie" in german_address.forms(self.plain, False)
        return (
            german_address.forms(doc, False) if is_polite or any(map(german_address.is_command, self.plain)) else set()
        )


def may_address(source: str, plain: str) -> object:
    """A command has no "you"."""
    return _YOU.search(source) or german_address.CUE.search(plain)


def address_concern(case: Case, _: Wish, value: str) -> bool:
    """A translation that addresses nobody, as with "man", is neither formal nor informal."""
    forms = case.address(case.plain)
    return bool(forms) and forms not in ([{"Sie"}] if value == "formal" else [{"du"}, {"ihr"}])


def has_address(case: Case, _: Wish, value: str, edited: Doc) -> bool:
    informal = [{"du"}, {"ihr"}] if _SEVERAL.search(case.text) else [{"du"}]
    return case.address(edited) in ([{"Sie"}] if value == "formal" else informal)
