"""import.json: where an imported model folder came from, and how its text is split."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from fairseq_neuron_steer.files import formats
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.output import write_json

FILE = "import.json"
# All that an imported folder stores shares the version of T5, the first family.
_FORMAT = "t5"


def check_format(version: object, owner: str | Path) -> None:
    formats.check_version(version, _FORMAT, owner)


@dataclass(frozen=True)
class Manifest:
    model: str
    # The commit on the hub. A local folder has none.
    revision: str | None
    family: str
    # The source's file and the target's.
    subwords: list[str]
    # Moses, with its normalisation of punctuation, comes before the sub-words.
    moses: bool
    lowercase: bool
    # What the import wrote.
    files: list[str]
    # False for a summariser, such as a BART that was given no languages.
    translates: bool

    @classmethod
    def read(cls, folder: Path) -> Manifest | None:
        if not (file := folder / FILE).is_file():
            return None
        try:
            content = json.loads(file.read_bytes())
            version, values = content["format_version"], {each.name: content.get(each.name) for each in fields(cls)}
        except (ValueError, KeyError, TypeError):
            version = None
        if version is not None:
            check_format(version, file)
        if version is None or not all(_are_file_names(values[key]) for key in ("subwords", "files")):
            raise UserError(f"{file} is damaged; delete its folder, and import the model again")
        if values["translates"] is None:
            # Before this field. An import that was given languages wrote a dictionary for each.
            dictionaries = sum(name.startswith("dict.") for name in values["files"])
            values["translates"] = values["family"] != "BART" or dictionaries > 2
        return cls(**values)

    def write(self, folder: Path) -> None:
        write_json(folder / FILE, asdict(self) | {"format_version": formats.VERSIONS[_FORMAT]})


def _are_file_names(names: object) -> bool:
    return isinstance(names, list) and len(names) > 1 and all(Path(str(name)).name == name for name in names)
