"""A sweep's config, checked as far as it can be without the model."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.experiments.corpus import Corpus
from fairseq_neuron_steer.experiments.grid import FLAGS, Point, beside, existing_file, expand
from fairseq_neuron_steer.experiments.jobs import Search
from fairseq_neuron_steer.experiments.runners import ModelSource
from fairseq_neuron_steer.experiments.typed_yaml import Entry, flag_spelling, read_yaml
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.language.detectors import ATTRIBUTES

_REQUIRED = ("model", "input", "grid")
_SKIP_OVERLONG = ("skip-overlong", "skip-invalid-size-inputs-valid-test")
KEYS = (
    *_REQUIRED,
    *("references", "detect", "lang", "title", "average-over", "encoding", *_SKIP_OVERLONG),
    *("beam", "batch-size", "max-len-b"),
    *("checkpoint", "source-lang", "target-lang", "user-dir", "device", "precision", "no-fast-path"),
)
# BLEU against the unedited translation goes by this name.
BASELINE = "baseline"


@dataclass(frozen=True)
class SweepConfig:
    path: Path
    text: str
    title: str
    model: ModelSource
    corpus: Corpus
    references: Mapping[str, str]
    detect: list[str]
    lang: str | None
    search: Search
    points: list[Point]
    # Points that differ only in these flags are repeats of one setting.
    average_over: list[str]

    @classmethod
    def load(cls, path: PathLike, encoding: str = "utf-8") -> SweepConfig:
        """`encoding` is the config's own, and the default for the texts that it names."""
        document, text = read_yaml(path, encoding)
        entries = document.settings(KEYS, FLAGS, "indent it under grid")
        for key in _REQUIRED:
            if key not in entries or entries[key].is_nothing:
                raise UserError(f"{path}: '{key}' is missing; a sweep needs {', '.join(_REQUIRED)}")
        folder = Path(path).parent

        def get(key: str, read: Callable[[Entry], Any] = Entry.text, default: Any = None) -> Any:
            return default if key not in entries or entries[key].is_nothing else read(entries[key])

        is_fast = not get("no-fast-path", Entry.switch, False)
        run = get("precision", lambda entry: _run_settings(entry, is_fast), RunSettings(fast_path=is_fast))
        languages = get("source-lang"), get("target-lang")
        user_dir = get("user-dir", lambda entry: _imported(entry, folder))
        points = expand(entries["grid"], folder, KEYS)
        return cls(
            path=Path(path),
            text=text,
            title=get("title", default=Path(path).stem),
            model=ModelSource(
                _model(get("model"), folder), get("checkpoint"), *languages, run, get("device"), user_dir
            ),
            corpus=Corpus(
                _file(entries["input"], folder),
                get("encoding", default=encoding),
                any(get(key, Entry.switch) for key in _SKIP_OVERLONG),
            ),
            references=get("references", lambda entry: _references(entry, folder), {}),
            detect=get("detect", _attributes, []),
            lang=get("lang", lambda entry: entry.text().lower()),
            search=Search(
                get("beam", Entry.whole_number, Search.beam),
                get("batch-size", Entry.whole_number),
                get("max-len-b", Entry.whole_number),
            ),
            points=points,
            average_over=get("average-over", lambda entry: _averaged(entry, points), ["steer-seed"]),
        )

    def files(self) -> list[str]:
        """Every file that the sweep reads, but for the model's."""
        steering = (file for point in self.points for file in point.settings.files())
        return list(dict.fromkeys([str(self.path), str(self.corpus.path), *self.references.values(), *steering]))


def _file(entry: Entry, folder: Path) -> str:
    name = entry.text()
    with entry.located():
        return existing_file(folder, name)


def _model(name: str, folder: Path) -> str:
    """A folder of that name where the command happens to run is not the config's."""
    return beside(folder, name) if os.path.exists(beside(folder, name)) or os.path.exists(name) else name


def _imported(entry: Entry, folder: Path) -> str:
    """Imported at once, so that the grid can name the edits that it registers."""
    path = beside(folder, entry.text())
    if not os.path.isdir(path):
        entry.refuse(f"{path}: no such folder; paths start at the config's folder")
    from fairseq_neuron_steer.translator import import_user_dir

    import_user_dir(path)
    return path


def _run_settings(precision: Entry, is_fast: bool) -> RunSettings:
    name = precision.text()
    with precision.located():
        return RunSettings(name, is_fast)


def _references(entry: Entry, folder: Path) -> dict[str, str]:
    """A file that is given no name goes by its stem."""
    references: dict[str, str] = {}
    for item in entry.items():
        for name, file in (item.pairs() if item.is_mapping else {Path(item.text()).stem: item}).items():
            if name.casefold() in (BASELINE, *map(str.casefold, references)):
                entry.refuse(f"the name '{name}' is taken; give each file its own, as in {{active: a.de, human: h.de}}")
            references[name] = _file(Entry(file.node, file.file, f"references: {name}"), folder)
    return references


def _words(entry: Entry) -> list[str]:
    words = (word for item in entry.items() for word in re.split(r"[\s,;]+", item.text()) if word)
    return list(dict.fromkeys(map(flag_spelling, words)))


def _attributes(entry: Entry) -> list[str]:
    known = dict.fromkeys(name for table in ATTRIBUTES.values() for name in table)
    for name in _words(entry):
        if name not in known:
            entry.refuse(f"'{name}' cannot be detected; choose from {', '.join(known)}")
    return _words(entry)


def _averaged(entry: Entry, points: list[Point]) -> list[str]:
    for flag in _words(entry):
        if not any(flag in point.labels for point in points):
            entry.refuse(f"'{flag}' is not a key of the grid; name one that is")
    return ["steer-seed", *_words(entry)]
