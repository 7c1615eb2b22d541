"""What `--detect` can name."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language.languages import languages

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


# The values of each family that are also yes/no attributes.
_VALUES = {
    "voice": ("passive", "active"),
    "address": ("informal", "formal"),
    "tense": ("past", "present", "future"),
    "gender": ("feminine", "masculine"),
    "number": ("singular", "plural"),
}


def family(
    name: str, rule: Callable[[Doc], str], *others: str, cues: Mapping[str, re.Pattern[str]] | None = None
) -> list[Attribute]:
    """An attribute with its family's values and any `others`, and a yes/no attribute for each of the family's."""

    def has(value: str) -> Callable[[Doc], bool]:
        return lambda doc: rule(doc) == value

    yes_or_no = [Attribute(value, has(value), cue=(cues or {}).get(value)) for value in _VALUES[name]]
    return [Attribute(name, rule, (*_VALUES[name], *others, "none")), *yes_or_no]


def known_attributes() -> dict[str, dict[str, Attribute]]:
    """By language and name."""
    return {code: {each.name: each for each in language.detectors} for code, language in languages().items()}


def find_attributes(lang: str | None, names: str | Iterable[str]) -> list[Attribute]:
    """Look up attributes, in the order given and once each. A name may be several, joined by commas."""
    given = [names] if isinstance(names, str) else names
    wanted = dict.fromkeys(part.strip() for name in given for part in name.split(","))
    if not wanted:
        return []
    if lang is None or lang not in languages():
        problem = f"there are no detectors for the language '{lang}'" if lang else "detectors need the text's language"
        raise UserError(f"{problem}; give --lang {' or --lang '.join(languages())}")
    known = known_attributes()[lang]
    for name in wanted:
        if name not in known:
            raise UserError(f"'{name}' cannot be detected in the language '{lang}'; choose from {', '.join(known)}")
    return [known[name] for name in wanted]
