"""YAML read as the text that was typed, so `2:17` is not 137 and `no` is not false. Errors name the line."""

from __future__ import annotations

import difflib
import io
import itertools
import re
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.lines import PathLike, read_lines

MAX_CHARACTERS = 200_000
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_HOW = "write 'key: value' with a space after the colon, indent alike, and quote a value that has ': ' or starts with *"


def read_yaml(path: PathLike, encoding: str) -> tuple[Node, str]:
    """The document and its text. Nothing in it is ever turned into a Python object."""
    text, typed = "", []
    for line in read_lines(path, encoding):
        typed.append(line)
        # YAML allows neither tabs nor the no-break spaces of text copied from a page.
        text += line.replace("\xa0", " ").expandtabs(4) + "\n"
        if len(text) > MAX_CHARACTERS:
            raise UserError(f"{path} is over the limit of {MAX_CHARACTERS:,} characters; is it a sweep's config?")
    stream = io.StringIO(text)
    stream.name = str(path)  # Each node's mark takes it from here.
    try:
        root = yaml.compose(stream, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        # An unclosed bracket or a missing colon shows only later, but a wrong indent shows where it is.
        is_indent = "block" in (error.context or "")
        mark = (not is_indent and error.context_mark) or error.problem_mark
        number = min(mark.line if mark else 0, len(typed) - 1)
        line = typed[number][:80]
        remedy = "it is indented with a tab, so indent it like the others" if is_indent and line[:1] == "\t" else _HOW
        raise UserError(f"{path}, line {number + 1}: not YAML near {line!r} ({error.problem}); {remedy}") from None
    except (yaml.YAMLError, RecursionError):
        raise UserError(f"{path} is not YAML; {_HOW}") from None
    if root is None:
        raise UserError(f"{path} is empty; give at least model, input and grid")
    _check(root, "", (), itertools.count())
    return root, text


def _check(node: Node, key: str, outer: tuple[Node, ...], count: Iterator[int]) -> None:
    """Aliases may stand for no more than could be typed, so whatever reads the nodes later comes to an end."""
    with at(node, key):
        if node.tag not in (f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")):
            raise UserError(f"the tag {node.tag} means nothing here; remove it")
        if node in outer or len(outer) > 100 or next(count) > MAX_CHARACTERS:
            raise UserError("an alias is inside its own anchor, or too much is nested; write the values out")
    for name, child in node.value if isinstance(node, MappingNode) else ():
        _check(name, key, (*outer, node), count)
        _check(child, name.value if isinstance(name, ScalarNode) else key, (*outer, node), count)
    for child in node.value if isinstance(node, SequenceNode) else ():
        _check(child, key, (*outer, node), count)


def at(node: Node, key: str = "") -> AbstractContextManager[None]:
    return located(f"{node.start_mark.name}, line {node.start_mark.line + 1}" + (f": {key}" if key else ""))


def is_nothing(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.value.strip().lower() in ("", "~", "null", "none")


def one(node: Node) -> str:
    if isinstance(node, MappingNode):
        raise UserError("expected a value, and found keys; check the indent, and write no space after a colon in it")
    if len(items := listed(node)) != 1 or not isinstance(items[0], ScalarNode):
        raise UserError("expected one value, and found a list; give one")
    if not items[0].value.strip():
        raise UserError("the value is missing; give one, or remove the key")
    return items[0].value.strip()


def switch(node: Node) -> bool:
    if one(node).lower() not in _SWITCH:
        raise UserError(f"'{one(node)}' is neither true nor false")
    return _SWITCH[one(node).lower()]


def listed(node: Node) -> list[Node]:
    """The items of a list. Anything else is a list of one."""
    items = node.value if isinstance(node, SequenceNode) else [node]
    # [0,5, 1] is three values to YAML, and two to whoever typed it.
    gaps = [(a, b, b.start_mark.index - a.end_mark.index) for a, b in itertools.pairwise(items)]
    for before, after, gap in gaps if any(gap > 1 for _, _, gap in gaps) else ():
        are_bare = all(isinstance(item, ScalarNode) and not item.style for item in (before, after))
        if gap == 1 and are_bare and before.value[-1:].isdigit() and after.value[:1].isdigit():
            raise UserError(
                f"{before.value},{after.value} could be one value or two; "
                "for one, quote it or write a decimal point, and for two, put a space after the comma"
            )
    return items


def pairs(node: Node) -> list[tuple[Node, Node]]:
    """Keys and values, those merged by `<<` first. An own key wins in any spelling, then the earliest merged one."""
    if not isinstance(node, MappingNode):
        raise UserError(f"expected keys with values; {_HOW}")
    own, merged = [pair for pair in node.value if pair[0].value != "<<"], []
    taken = {flag_spelling(one(key)) for key, _ in own}
    for source in (item for key, value in node.value if key.value == "<<" for item in listed(value)):
        if not isinstance(source, MappingNode):
            raise UserError("<< merges only keys; write <<: *name, and &name before the keys to share")
        new = [pair for pair in pairs(source) if flag_spelling(one(pair[0])) not in taken]
        taken.update(flag_spelling(one(key)) for key, _ in new)
        merged += new
    return merged + own


def by_key(
    node: Node, known: Collection[str], elsewhere: Collection[str], move: str, within: str = ""
) -> dict[str, Node]:
    """The values under the `known` spelling of each key. A key that belongs `elsewhere` is refused with `move`."""
    values = {}
    with at(node, within):
        typed = pairs(node)
    for name, value in typed:
        with at(name):
            if (key := flag_spelling(one(name))) not in known:
                close = [f"steer-{key}"] if f"steer-{key}" in known else difflib.get_close_matches(key, known)
                remedy = f"did you mean {close[0]}?" if close else f"use {', '.join(known)}"
                raise UserError(f"'{one(name)}' is not a key here; {move if key in elsewhere else remedy}")
            if key in values:
                raise UserError(f"'{key}' is given twice; give it once, with all its values in one list")
        values[key] = value
    return values


def flag_spelling(key: str) -> str:
    return re.sub(r"[\s_]+", "-", key.lower()).lstrip("-–—")
