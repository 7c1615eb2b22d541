"""YAML as people type it. Every value stays the text that was typed, so `2:17` is not 137 and `no` is not false."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NoReturn

import yaml

from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.lines import PathLike, read_lines

MAX_CHARACTERS = 200_000
_NOTHING = ("", "~", "null", "none")
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_PLAIN_TAGS = tuple(f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map"))
_HOW = "write 'key: value' with a space after the colon, indent alike, and quote a value that has ': ' or starts with *"


@dataclass(frozen=True)
class Entry:
    """A value, with the file and the key that messages about it name."""

    node: yaml.Node
    file: str
    key: str = ""

    def __post_init__(self) -> None:
        if self.node.tag not in _PLAIN_TAGS:
            self.refuse(f"the tag {self.node.tag} means nothing here; remove it")

    @property
    def line(self) -> int:
        return self.node.start_mark.line + 1

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @property
    def is_nothing(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode) and self.node.value.strip().lower() in _NOTHING

    def located(self) -> AbstractContextManager[None]:
        return located(f"{self.file}, line {self.line}" + (f": {self.key}" if self.key else ""))

    def refuse(self, problem: str) -> NoReturn:
        with self.located():
            raise UserError(problem)

    def text(self) -> str:
        if self.is_mapping:
            self.refuse(
                "expected a value, and found keys; check the indent, and write no space after a colon in a value"
            )
        if self.is_list:
            if len(self.node.value) != 1 or not isinstance(self.node.value[0], yaml.ScalarNode):
                self.refuse("expected one value, and found a list; give one")
            return self.items()[0].text()
        if not self.node.value.strip():
            self.refuse("the value is missing; give one, or remove the key")
        return self.node.value.strip()

    def whole_number(self) -> int:
        if not re.fullmatch(r"0*[1-9][0-9]{0,8}", self.text()):
            self.refuse(f"'{self.text()}' is not a whole number of at least 1")
        return int(self.text())

    def switch(self) -> bool:
        if self.text().lower() not in _SWITCH:
            self.refuse(f"'{self.text()}' is neither true nor false")
        return _SWITCH[self.text().lower()]

    def items(self) -> list[Entry]:
        """The items of a list. Anything else is a list of one."""
        if not self.is_list:
            return [self]
        self._refuse_unclear_commas()
        return [Entry(node, self.file, self.key) for node in self.node.value]

    def pairs(self) -> dict[str, Entry]:
        """The entries of a mapping, by their keys as typed."""
        if not self.is_mapping:
            self.refuse(f"expected keys with values; {_HOW}")
        entries: dict[str, Entry] = {}
        for key_node, node in self.node.value:
            key = Entry(key_node, self.file).text()
            self._refuse_repeat(key, key_node, entries)
            entries[key] = Entry(node, self.file, key)
        return entries

    def settings(self, known: Collection[str], elsewhere: Collection[str], move: str) -> dict[str, Entry]:
        """`pairs` under the `known` spelling of each key. A key that belongs `elsewhere` is refused with `move`."""
        entries: dict[str, Entry] = {}
        for (typed, entry), (key_node, _) in zip(self.pairs().items(), self.node.value, strict=True):
            key = flag_spelling(typed)
            if key not in known:
                close = difflib.get_close_matches(key, known, n=1) or difflib.get_close_matches(
                    f"steer-{key}", known, 1, 1
                )
                remedy = f"did you mean {close[0]}?" if close else f"use {', '.join(known)}"
                Entry(key_node, self.file).refuse(
                    f"'{typed}' is not a key here; {move if key in elsewhere else remedy}"
                )
            self._refuse_repeat(key, key_node, entries)
            entries[key] = Entry(entry.node, self.file, key)
        return entries

    def _refuse_repeat(self, key: str, node: yaml.Node, earlier: Collection[str]) -> None:
        if key in earlier:
            Entry(node, self.file).refuse(f"'{key}' is given twice; give it once, with all its values in one list")

    def _refuse_unclear_commas(self) -> None:
        """[0,5, 1] is three values to YAML, and two to whoever typed it."""
        gaps = [(a, b, b.start_mark.index - a.end_mark.index) for a, b in itertools.pairwise(self.node.value)]
        for before, after, gap in gaps if any(gap > 1 for _, _, gap in gaps) else ():
            are_bare = all(isinstance(node, yaml.ScalarNode) and not node.style for node in (before, after))
            if gap == 1 and are_bare and before.value[-1:].isdigit() and after.value[:1].isdigit():
                self.refuse(
                    f"{before.value},{after.value} could be one value or two; "
                    "for one, quote it or write a decimal point, and for two, put a space after the comma"
                )


def flag_spelling(key: str) -> str:
    return re.sub(r"[\s_]+", "-", key.lower()).lstrip("-–—")


def read_yaml(path: PathLike, encoding: str = "utf-8") -> tuple[Entry, str]:
    """The document and its text. Nothing in it is ever turned into a Python object."""
    text, typed = "", []
    for line in read_lines(path, encoding):
        typed.append(line)
        # YAML allows neither tabs nor the no-break spaces of text copied from a page.
        text += line.replace("\xa0", " ").expandtabs(4) + "\n"
        if len(text) > MAX_CHARACTERS:
            raise UserError(f"{path} is over the limit of {MAX_CHARACTERS:,} characters; is it a sweep's config?")
    try:
        node = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        # An unclosed bracket or a missing colon shows only later, but a wrong indent shows where it is.
        is_indent = "block" in (error.context or "")
        mark = (not is_indent and error.context_mark) or error.problem_mark
        number = min(mark.line if mark else 0, len(typed) - 1)
        line = typed[number][:80]
        remedy = (
            "it is indented with a tab, so indent it like its neighbours" if is_indent and line[:1] == "\t" else _HOW
        )
        raise UserError(f"{path}, line {number + 1}: not YAML near {line!r} ({error.problem}); {remedy}") from None
    except (yaml.YAMLError, RecursionError):
        raise UserError(f"{path} is not YAML; {_HOW}") from None
    if node is None:
        raise UserError(f"{path} is empty; give at least model, input and grid")
    return Entry(node, str(path)), text
