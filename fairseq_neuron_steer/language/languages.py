"""One record for each language that the checks know. Any other language gets fewer checks."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from fairseq_neuron_steer.text.language_codes import two_letter_code

if TYPE_CHECKING:
    from spacy.tokens import Doc
    from spacy.vocab import Vocab

    from fairseq_neuron_steer.language.checks.grammar import Grammar
    from fairseq_neuron_steer.language.detectors import Attribute
    from fairseq_neuron_steer.language.rewriting.genders import GenderRules


@dataclass(frozen=True, kw_only=True)
class Language:
    name: str
    # Words that negate a clause.
    negation: re.Pattern[str]
    # Other ways to say no, which a translation may use in their place.
    soft_negation: re.Pattern[str]
    # Frequent words that the other languages here lack.
    telltales: re.Pattern[str]
    # For 0, 1, 2 and so on, how the words for that number begin, with spaces between.
    number_words: str
    # Characters for each one of the English.
    length: float = 1.0
    capitalises_nouns: bool = False
    # Whether a word in lower case exists, where wordfreq's list alone does not tell.
    has_word: Callable[[str], bool] | None = None
    # The name of its spaCy pipeline, and a tokeniser to use in place of that pipeline's.
    pipeline: str
    tokenise: Callable[[Vocab, str], Doc] | None = None
    detectors: Sequence[Attribute]
    # With one, edits can be checked in translations into this language.
    grammar: Grammar | None = None
    # With these, `feminine` and `masculine` can be fitted from English text alone.
    gender_rules: GenderRules | None = None


@cache
def languages() -> dict[str, Language]:
    """By two-letter code. The records hold rules that look languages up, so they are imported late."""
    from fairseq_neuron_steer.language.supported import english, french, german

    return {"de": german.GERMAN, "en": english.ENGLISH, "fr": french.FRENCH}


def any_word(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(alternatives.split())})(?!\w)", re.IGNORECASE)


def short_code(lang: str | None) -> str:
    """As the tables here have it: "de" for mBART's "de_DE" and NLLB's "deu_Latn"."""
    return two_letter_code(lang) or lang if lang else ""
