"""Settings that differ from line to line: --steer-inline and --steer-words."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from fairseq_neuron_steer.edits.settings import finite_number
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.text.ranges import parse_range, split_entries

_STARTS_WITH_SETTING = re.compile(r"\s*[^\s=,@]+\s*(=\s*[-+.\d]|@\s*\d)[^\t]*\t")
_SETTING = re.compile(r"(?P<name>[^=@]+)=(?P<strength>[^=@]+)(?:@(?P<words>[^=@]+))?")
# A comma starts the next setting only where a name follows, so "@2,4" is a list of words.
_BETWEEN_SETTINGS = re.compile(r"[,;](?=[^,;=@]*=)")
_AROUND_A_WORD = re.compile(r"^(<[^<>]*>|\W)+|(['’]s)?(<[^<>]*>|\W)*$")
_HOW = "write NAME=STRENGTH or NAME=STRENGTH@WORD, then a tab, then the sentence"


@dataclass(frozen=True)
class Aim:
    """How strongly a line asks for an edit, and at which words; None is all of them and EOS."""

    strength: float
    words: frozenset[int] | None = None

    def within(self, words: frozenset[int]) -> Aim:
        return Aim(self.strength, words if self.words is None else self.words & words)


def split_inline(line: str) -> tuple[str | None, str]:
    """A line's own settings, if it starts with any, and its text. They are never translated, whatever the flags."""
    start = _STARTS_WITH_SETTING.match(line)
    return (None, line) if start is None else (start[0][:-1], line[start.end() :])


def inline_aims(line: str, names: Collection[str], is_on: bool, words: Sequence[str]) -> dict[str, Aim] | None:
    """What a line asks of the edits called `names`, if anything. A setting that would be lost is refused."""
    settings, _ = split_inline(line)
    if settings is None:
        mistyped = rf"\s*({'|'.join(map(re.escape, names))})\s*([=@]|[-:,.\d\s]*\t)"
        if is_on and re.match(mistyped, line, re.IGNORECASE):
            raise UserError(f"the line's settings are mistyped, or no tab follows them; {_HOW}")
        return None
    if not is_on:
        raise UserError(
            f"the line starts with the settings '{settings}'; add --steer-inline, "
            "or if they are text, put a space in place of the tab"
        )
    return parse_inline(settings, names, words)


def parse_inline(settings: str, names: Collection[str], words: Sequence[str]) -> dict[str, Aim]:
    spelling = {name.casefold(): name for name in names}
    aims: dict[str, Aim] = {}
    for entry in _BETWEEN_SETTINGS.split(settings):
        match = _SETTING.fullmatch(entry)
        if match is None:
            raise UserError(f"'{entry}' is not a setting; {_HOW}")
        typed = match["name"].strip()
        name = typed if typed in names else spelling.get(typed.casefold())
        if name is None:
            raise UserError(f"no --steer-vector is called '{typed}'; use one of {', '.join(sorted(names))}")
        if name in aims:
            raise UserError(f"'{name}' is set twice; set it once, with all its words, as in {name}=1@2,5")
        aims[name] = Aim(
            finite_number(match["strength"]), parse_words(match["words"], words) if match["words"] else None
        )
    return aims


def parse_words(text: str, words: Sequence[str]) -> frozenset[int]:
    """Word numbers and ranges, or the words themselves: "doctor" is every doctor in the line, in any case."""
    numbers: set[int] = set()
    for entry in split_entries(text):
        if not any(map(str.isalpha, entry)):
            numbers.update(parse_range(entry, "word", len(words)))
        elif found := {number for number, word in enumerate(words) if _bare(word) == _bare(entry)}:
            numbers |= found
        else:
            raise UserError(f"the line has no word '{entry}'; spell it as it stands there, or give its number from 0")
    return frozenset(numbers)


def _bare(word: str) -> str:
    return _AROUND_A_WORD.sub("", word).casefold()


class WordNumbers:
    """The words to edit in each line: a file, or from Python a list of lists. An empty line edits none."""

    def __init__(self, source: Any, encoding: str = "utf-8") -> None:
        is_file = isinstance(source, str | os.PathLike)
        self.name = str(source) if is_file else "the word numbers"
        self.lines: Sequence[str] = (
            list(read_lines(source, encoding)) if is_file else [" ".join(map(str, numbers)) for numbers in source]
        )

    def of_line(self, index: int, words: Sequence[str]) -> frozenset[int]:
        if index >= len(self.lines):
            raise self._mismatch("more")
        with located(f"{self.name}, line {index + 1}"):
            return parse_words(self.lines[index].replace('"', " "), words)

    def check_count(self, input_lines: int) -> None:
        if any(line.strip() for line in self.lines[input_lines:]):
            raise self._mismatch(str(input_lines))

    def _mismatch(self, input_lines: str) -> UserError:
        return UserError(
            f"{self.name} has {len(self.lines)} lines and the input has {input_lines}; "
            "give a line of word numbers for each input line, empty where no word is edited"
        )
