"""A config's grid, expanded into points whose settings have been checked."""

from __future__ import annotations

import glob
import itertools
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yaml import Node

from fairseq_neuron_steer.edits.interventions import REGISTERED_EDITS
from fairseq_neuron_steer.edits.ready import is_ready_name
from fairseq_neuron_steer.edits.settings import SteeringSettings
from fairseq_neuron_steer.experiments.text_yaml import at, by_key, is_nothing, listed, one, switch
from fairseq_neuron_steer.files.errors import UserError

MAX_POINTS = 10_000
FLAGS = SteeringSettings.by_flag()
_SEED_RANGE = re.compile(r"([0-9]{1,9})\s*(?:-|–|\.\.)\s*([0-9]{1,9})")
# What may follow a file's name in NEURONS and NEURONS=VALUE.
_AFTER_FILE = re.compile(r"(?i)(?:(?::top|:bottom)?:[^:/\\=]+)?(?:=[^=/\\]*)?$")


@dataclass(frozen=True)
class Point:
    """`labels` are the values as typed, by flag. `grid` counts a config's grids from 1, and is 0 for the baseline."""

    grid: int
    labels: Mapping[str, str]
    settings: SteeringSettings

    def __str__(self) -> str:
        return ", ".join(f"{flag}: {label}" for flag, label in self.labels.items() if label) or "no edit"


def expand(node: Node, folder: Path, other_keys: Collection[str]) -> list[Point]:
    """The baseline, then every combination of each grid, its last key changing fastest. Paths start at `folder`."""
    points = [Point(0, {}, SteeringSettings())]
    with at(node, "grid"):
        if not (items := listed(node)) or not all(item.value for item in items):
            raise UserError("no flag is named; add one, such as steer-vector: [FILE]")
    for number, item in enumerate(items, start=1):
        flags = by_key(item, FLAGS, other_keys, "it is the same for the whole sweep, so put it beside model", "grid")
        axes = [list(itertools.islice(_axis(*flag, folder), MAX_POINTS + 1)) for flag in flags.items()]
        with at(item, "grid"):
            if (count := len(points) - 1 + math.prod(map(len, axes))) > MAX_POINTS:
                raise UserError(f"{count:,} points or more, over the limit of {MAX_POINTS:,}; split the sweep")
            for choices in itertools.product(*axes):
                labels, values = (dict(zip(flags, column, strict=True)) for column in zip(*choices, strict=True))
                points.append(Point(number, labels, SteeringSettings.from_flags(values)))
    return points


def _axis(flag: str, node: Node, folder: Path) -> Iterator[tuple[str, Any]]:
    """A flag's labels and values. A value of None leaves the flag out."""
    with at(node, flag):
        if not (items := listed(node)) or node.value == "":
            raise UserError("no values are given; list some, or remove the key")
    for item in items:
        text = item.value.strip() if isinstance(item.value, str) else ""
        with at(item, flag):
            if is_nothing(item):
                yield "", None
            elif isinstance(FLAGS[flag].default, bool):
                yield str(switch(item)).lower(), switch(item)
            elif flag == "steer-seed" and (ends := _SEED_RANGE.fullmatch(text)):
                if not (seeds := range(int(ends[1]), int(ends[2]) + 1)):
                    raise UserError(f"'{text}' is not a rising range such as 0-99")
                yield from ((str(seed), seed) for seed in seeds)
            elif FLAGS[flag].metadata.get("names") == "file" and "*" in text and (files := _matches(text, folder)):
                yield from ((os.path.relpath(file, folder), [file]) for file in files)
            else:
                yield _choice([one(part) for part in listed(item)], FLAGS[flag].metadata, folder)


def _choice(texts: list[str], setting: Mapping[str, Any], folder: Path) -> tuple[str, list[str]]:
    """Several texts repeat the flag, as for several vectors at once."""
    if not texts:
        raise UserError("an empty list is no value; write none to leave the flag out")
    for text in texts if setting["parse"] else ():
        try:
            setting["parse"](text)
        except UserError as error:
            raise UserError(f"{error}{', and put several in [brackets]' * (', ' in text)}") from None
    find = {"file": _file_or_name, "neurons": _neurons}.get(setting.get("names", ""))
    return " + ".join(texts), [find(text, folder) if find else text for text in texts]


def beside(folder: Path, name: str) -> str:
    """A path as a config gives it. One typed on Windows works elsewhere too."""
    path = folder / os.path.expanduser(name)
    return str(path if os.path.exists(path) else folder / os.path.expanduser(name.replace("\\", "/")))


def existing_file(folder: Path, name: str) -> str:
    path = beside(folder, name)
    if not os.path.isfile(path):
        raise UserError(f"{path}: no such file; paths start at the config's folder")
    return os.path.abspath(path) if path == "-" else path


def _matches(pattern: str, folder: Path) -> list[str]:
    return sorted(os.path.join(folder, name) for name in glob.glob(os.path.expanduser(pattern), root_dir=folder))


def _file_or_name(text: str, folder: Path) -> str:
    is_name = text in REGISTERED_EDITS or is_ready_name(text)
    return text if is_name and not os.path.isfile(beside(folder, text)) else existing_file(folder, text)


def _neurons(text: str, folder: Path) -> str:
    if os.path.isfile(beside(folder, text)):
        return beside(folder, text)
    after = _AFTER_FILE.search(text)
    name, rest = (text[: after.start()], after[0]) if after else (text, "")
    is_list = re.search(r"[\d*]\s*$", name) and ":" in text and not os.path.isfile(beside(folder, name))
    return text if is_list or not name else _file_or_name(name, folder) + rest
