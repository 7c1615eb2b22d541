"""A sweep's translations, each a plain text file named by all that decided it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_neuron_steer.experiments.identity import file_digest
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.files.output import text_output, write_json


@dataclass(frozen=True)
class Translation:
    lines: list[str]
    cut_off: int


class Store:
    """Keeps each translation in all of `folders`: the sweep's own first, then any that sweeps share."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders

    def has(self, key: str) -> bool:
        return any(_note(folder, key) for folder in self._folders)

    def get(self, key: str) -> Translation:
        """A translation that `has` found, or that was `put`."""
        for folder in self._folders:
            if note := _note(folder, key):
                translation = Translation(list(read_lines(folder / f"{key}.txt")), note["cut_off"])
                self.put(key, translation)
                return translation
        raise FileNotFoundError(2, "removed or changed during the sweep", str(self._folders[0] / f"{key}.txt"))

    def put(self, key: str, translation: Translation) -> None:
        for folder in self._folders:
            if not _note(folder, key):
                with text_output(folder / f"{key}.txt") as stream:
                    stream.writelines(line + "\n" for line in translation.lines)
                note = {"sha256": file_digest(folder / f"{key}.txt"), "cut_off": translation.cut_off}
                write_json(folder / f"{key}.json", note, indent=None)


def _note(folder: Path, key: str) -> dict | None:
    """What was written beside a translation, unless either has been lost, cut short or edited since."""
    try:
        note = json.loads((folder / f"{key}.json").read_bytes())
        return note if note["sha256"] == file_digest(folder / f"{key}.txt") and note["cut_off"] >= 0 else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
