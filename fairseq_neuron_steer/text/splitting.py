"""How a model's training text was tokenised, as far as its dictionary shows."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.text.alignment import CONTINUES, WORD_START

_NOT_TEXT = re.compile(r"<.+>|__.+__|\[.+\]|madeupword\d+")
_ATTACHED_COMMA = re.compile(r".*[^\W\d],")
_ESCAPE = re.compile(r"▁?&(quot|apos)")
# Lowercased corpora keep a few capitals, in placeholders and in letters that the script did not know.
_STRAY_CAPITALS = 0.002


@dataclass(frozen=True)
class Splitting:
    """The steps before BPE. None leaves one to the dictionary."""

    moses: bool | None = None
    dash_splits: bool | None = None
    escape: bool | None = None
    lowercase: bool | None = None
    truecase: bool | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value not in (None, True, False):
                raise UserError(f"{name}={value!r} is neither true nor false")
        if self.lowercase and self.truecase:
            raise UserError("--lowercase and --truecase exclude each other; give the one that training used")
        if self.moses is False and (self.dash_splits or self.escape):
            raise UserError("--dash-splits and --escape are steps of Moses; drop them, or --no-moses")

    def completed(self, counts: Mapping[str, int], subwords: str | None) -> Splitting:
        """`counts` is the dictionary. `subwords` is "bpe", "sentencepiece", or None where text comes already split."""
        symbols = [symbol for symbol in counts if not _NOT_TEXT.fullmatch(symbol)]
        if subwords == "bpe":
            # Moses parts every comma from the word before it.
            attached = sum(counts[s] for s in symbols if s.endswith(",") and _ATTACHED_COMMA.fullmatch(s))
            is_tokenised = attached <= counts.get(",", 0)
        else:
            is_tokenised = subwords is not None and counts.get(WORD_START + ",", 0) > 2 * counts.get(",", 0) + 1
        stems = [symbol.removesuffix(CONTINUES) for symbol in symbols if "@" in symbol]
        has_plain_quotes = any(mark + end in counts for mark in "\"'" for end in ("", "s", CONTINUES))
        capitals = sum(symbol != symbol.lower() for symbol in symbols)
        shown = Splitting(
            is_tokenised or bool(self.dash_splits or self.escape),
            None,
            None,
            not self.truecase and capitals < _STRAY_CAPITALS * sum(symbol != symbol.upper() for symbol in symbols),
        )._overridden(self)
        steps = Splitting(
            None,
            any("@-" in stem or "-@" in stem for stem in stems),
            not has_plain_quotes or any(_ESCAPE.match(symbol) for symbol in symbols if "&" in symbol),
        )
        return steps._overridden(shown) if shown.moses else shown

    def _overridden(self, given: Splitting) -> Splitting:
        return replace(
            self, **{f.name: getattr(given, f.name) for f in fields(given) if getattr(given, f.name) is not None}
        )


def is_character_level(counts: Mapping[str, int]) -> bool:
    return WORD_START in counts and all(len(symbol) == 1 or _NOT_TEXT.fullmatch(symbol) for symbol in counts)
