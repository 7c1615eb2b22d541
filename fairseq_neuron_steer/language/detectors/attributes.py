"""The table of everything that `--detect` can name."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language.detectors import (
    english_voice,
    french_address,
    french_subject,
    french_tense,
    french_voice,
    german_address,
    german_subject,
    german_tense,
    german_voice,
)

if TYPE_CHECKING:
    from spacy.tokens import Doc

# True or False for a yes/no attribute, a word for the others, and None for a blank line.
Label = bool | str | None


@dataclass(frozen=True)
class Attribute:
    name: str
    rule: Callable[[Doc], bool | str]
    # The words that the rule can return; none for a yes/no attribute.
    values: tuple[str, ...] = ()
    # A line in which this is not found gets a no without being parsed.
    cue: re.Pattern[str] | None = None
    needs_lemmas: bool = False


def _family(
    name: str, rule: Callable[[Doc], str], asked: dict[str, re.Pattern[str] | None], others: tuple[str, ...] = ()
) -> list[Attribute]:
    """An attribute with several values, and a yes/no attribute for each value in `asked`."""

    def has(value: str) -> Callable[[Doc], bool]:
        return lambda doc: rule(doc) == value

    yes_or_no = [Attribute(value, has(value), cue=cue) for value, cue in asked.items()]
    return [Attribute(name, rule, (*asked, *others, "none")), *yes_or_no]


_GERMAN = [
    *_family("voice", german_voice.voice, {"passive": german_voice.CUE, "active": None}),
    Attribute("paper-passive", german_voice.is_paper_passive, needs_lemmas=True),
    *_family("address", german_address.address, {"informal": None, "formal": german_address.FORMAL_CUE}, ("mixed",)),
    *_family("tense", german_tense.tense, {"past": None, "present": None, "future": None}, ("conditional",)),
    *_family("gender", german_subject.gender, {"feminine": None, "masculine": None}, ("neuter", "mixed")),
    *_family("number", german_subject.number, {"singular": None, "plural": None}, ("mixed",)),
]
_FRENCH = [
    *_family("voice", french_voice.voice, {"passive": None, "active": None}),
    *_family("address", french_address.address, {"informal": None, "formal": None}, ("mixed",)),
    *_family("tense", french_tense.tense, {"past": None, "present": None, "future": None}, ("conditional",)),
    *_family("gender", french_subject.gender, {"feminine": None, "masculine": None}, ("mixed",)),
    *_family("number", french_subject.number, {"singular": None, "plural": None}, ("mixed",)),
]
_ENGLISH = _family("voice", english_voice.voice, {"passive": None, "active": None})

ATTRIBUTES = {
    lang: {each.name: each for each in table} for lang, table in (("de", _GERMAN), ("en", _ENGLISH), ("fr", _FRENCH))
}


def find_attributes(lang: str | None, names: str | Iterable[str]) -> list[Attribute]:
    """Look up attributes, in the order given and once each. A name may be several, joined by commas."""
    given = [names] if isinstance(names, str) else names
    wanted = dict.fromkeys(part.strip() for name in given for part in name.split(","))
    if not wanted:
        return []
    if lang not in ATTRIBUTES:
        problem = f"there are no detectors for the language '{lang}'" if lang else "detectors need the text's language"
        raise UserError(f"{problem}; give --lang {' or --lang '.join(ATTRIBUTES)}")
    known = ATTRIBUTES[lang]
    for name in wanted:
        if name not in known:
            raise UserError(f"'{name}' cannot be detected in the language '{lang}'; choose from {', '.join(known)}")
    return [known[name] for name in wanted]
