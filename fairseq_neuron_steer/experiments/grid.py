"""A config's grid, expanded into points whose settings have been checked."""

from __future__ import annotations

import glob
import itertools
import math
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_neuron_steer.edits.interventions import REGISTERED_EDITS
from fairseq_neuron_steer.edits.settings import SteeringSettings
from fairseq_neuron_steer.edits.steering import ready_files
from fairseq_neuron_steer.experiments.typed_yaml import Entry
from fairseq_neuron_steer.files.errors import UserError

MAX_POINTS = 10_000
FLAGS = SteeringSettings.by_flag()
_SEED_RANGE = re.compile(r"([0-9]{1,9})\s*(?:-|–|\.\.)\s*([0-9]{1,9})")
# What may follow a file's name in NEURONS and NEURONS=VALUE.
_AFTER_FILE = re.compile(r"(?i)(?:(?::top|:bottom)?:[^:/\\=]+)?(?:=[^=/\\]*)?$")


@dataclass(frozen=True)
class _Choice:
    """One value of one key. A `value` of None leaves the flag out."""

    label: str
    value: Any


@dataclass(frozen=True)
class Point:
    """`labels` are the values as typed, by flag. `grid` counts a config's grids from 1, and is 0 for the baseline."""

    grid: int
    labels: Mapping[str, str]
    settings: SteeringSettings

    def __str__(self) -> str:
        return ", ".join(f"{flag}: {label}" for flag, label in self.labels.items() if label) or "no edit"


def expand(entry: Entry, folder: Path, other_keys: Collection[str]) -> list[Point]:
    """The baseline, then every combination of each grid, its last key changing fastest. Paths start at `folder`."""
    grids, count = [], 0
    for item in entry.items():
        axes = item.settings(FLAGS, other_keys, "it is the same for the whole sweep, so put it beside model")
        if not axes:
            item.refuse("no flag is named; add one, such as steer-vector: [FILE]")
        grids.append({flag: _choices(values, folder) for flag, values in axes.items()})
        count += math.prod(map(len, grids[-1].values()))
        _refuse_too_many(entry, count)
    if not grids:
        entry.refuse("no flag is named; add one, such as steer-vector: [FILE]")
    points = [Point(0, {}, SteeringSettings())]
    for number, grid in enumerate(grids, start=1):
        for choices in itertools.product(*grid.values()):
            chosen = dict(zip(grid, choices, strict=True))
            with entry.located():
                settings = SteeringSettings.from_flags({flag: choice.value for flag, choice in chosen.items()})
            points.append(Point(number, {flag: choice.label for flag, choice in chosen.items()}, settings))
    return points


def beside(folder: Path, name: str) -> str:
    """A path as a config gives it. One typed on Windows works elsewhere too."""
    path = folder / os.path.expanduser(name)
    return str(path if os.path.exists(path) else folder / os.path.expanduser(name.replace("\\", "/")))


def existing_file(folder: Path, name: str) -> str:
    path = beside(folder, name)
    if not os.path.isfile(path):
        raise UserError(f"{path}: no such file; paths start at the config's folder")
    return os.path.abspath(path) if path == "-" else path


def _refuse_too_many(entry: Entry, count: int) -> None:
    if count > MAX_POINTS:
        entry.refuse(f"{count:,} points or more, over the limit of {MAX_POINTS:,}; split it into several sweeps")


def _choices(entry: Entry, folder: Path) -> list[_Choice]:
    if not entry.items() or (entry.is_nothing and not entry.node.value):
        entry.refuse("no values are given; list some, or remove the key")
    choices: list[_Choice] = []
    for item in entry.items():
        if item.is_nothing:
            choices.append(_Choice("", None))
        elif isinstance(FLAGS[entry.key].default, bool):
            choices.append(_Choice(str(item.switch()).lower(), item.switch()))
        elif entry.key == "steer-seed" and not item.is_list and (ends := _SEED_RANGE.fullmatch(item.text())):
            seeds = range(int(ends[1]), int(ends[2]) + 1)
            if not seeds:
                item.refuse(f"'{item.text()}' is not a rising range such as 0-99")
            _refuse_too_many(entry, len(seeds))
            choices += [_Choice(str(seed), seed) for seed in seeds]
        elif not item.is_list and (files := _matching_files(item, folder)):
            choices += [_Choice(os.path.relpath(file, folder), [file]) for file in files]
        else:
            choices.append(_choice(item, folder))
        _refuse_too_many(entry, len(choices))
    return choices


def _matching_files(item: Entry, folder: Path) -> list[str]:
    """A pattern such as fits/*.pt gives a value for each file."""
    if FLAGS[item.key].metadata["metavar"] != "FILE" or "*" not in item.text():
        return []
    return sorted(os.path.join(folder, name) for name in glob.glob(os.path.expanduser(item.text()), root_dir=folder))


def _choice(item: Entry, folder: Path) -> _Choice:
    """A list inside the list repeats the flag, as for several vectors at once."""
    texts = [part.text() for part in item.items()]
    if not texts:
        item.refuse("an empty list is no value; write none to leave the flag out")
    setting = FLAGS[item.key].metadata
    with item.located():
        for text in texts if setting["parse"] else ():
            try:
                setting["parse"](text)
            except UserError as error:
                raise UserError(f"{error}{', and put several in [brackets]' * (', ' in text)}") from None
        return _Choice(" + ".join(texts), _with_files_found(texts, setting["metavar"], folder))


def _with_files_found(texts: Sequence[str], metavar: str, folder: Path) -> list[str]:
    if metavar == "FILE":
        return [_file_or_name(text, folder) for text in texts]
    if metavar.startswith("NEURONS"):
        return [_neurons(text, folder) for text in texts]
    return list(texts)


def _file_or_name(text: str, folder: Path) -> str:
    if not os.path.isfile(beside(folder, text)):
        if text in REGISTERED_EDITS:
            return text
        if text in ready_files():
            return str(ready_files()[text])
    return existing_file(folder, text)


def _neurons(text: str, folder: Path) -> str:
    if os.path.isfile(beside(folder, text)):
        return beside(folder, text)
    after = _AFTER_FILE.search(text)
    name, rest = (text[: after.start()], after[0]) if after else (text, "")
    is_list = re.search(r"[\d*]\s*$", name) and ":" in text and not os.path.isfile(beside(folder, name))
    return text if is_list or not name else _file_or_name(name, folder) + rest
