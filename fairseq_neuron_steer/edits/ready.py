"""The steering files that come with the package. A name finds the one for a model's fingerprint and target language."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_neuron_steer.edits.model_info import ModelInfo, Shape
from fairseq_neuron_steer.files import formats
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the files inside the package; a clone has them beside it.
HOMES = (_PACKAGE / "ready", _PACKAGE.parent / "user_dir_examples")
# A folder for each model and language. With no model, a name means the first that has it.
_FOLDERS = ("t5-small", "t5-*")


@dataclass(frozen=True)
class _Header:
    fingerprint: str | None
    site: str
    shape: Shape
    attribute: str | None
    target_lang: str | None


@functools.cache
def _header(file: Path) -> _Header:
    content = formats.peek(file)
    formats.check_header(content, "steering", file, "move it out of the ready files' folder")
    notes = map(content["notes"].get, ("attribute", "target_lang"))
    return _Header(content["fingerprint"], content["site"], tuple(content["shape"]), *notes)


@functools.cache
def _by_name(homes: tuple[Path, ...]) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for file in dict.fromkeys(f for home in homes for each in _FOLDERS for f in sorted(home.glob(f"{each}/*.pt"))):
        files.setdefault(file.stem, []).append(file)
    return files


def is_ready_name(source: object) -> bool:
    """Of some model's file. A file at that path comes first."""
    return isinstance(source, str | os.PathLike) and str(source) in _by_name(HOMES) and not os.path.isfile(source)


def ready_files(model: ModelInfo | None = None) -> dict[str, Path]:
    """The files for this model, by name."""
    return {name: file for name in _by_name(HOMES) if (file := _find(name, model))}


def _find(name: str, model: ModelInfo | None, any_model: bool = False) -> Path | None:
    files = _by_name(HOMES).get(name, [])
    if model is None:
        return next(iter(files), None)
    misfits = {}
    for file, header in zip(files, map(_header, files), strict=True):
        is_of_other_model = model.fingerprint is not None and not model.made(header.fingerprint)
        is_usable = any_model or (not is_of_other_model and model.can_use(header.attribute, header.target_lang))
        if is_usable and tuple(model.shapes.get(header.site, ())) == header.shape:
            misfits[file] = not model.writes(header.target_lang), is_of_other_model
    return min(misfits, key=misfits.__getitem__, default=None)


def locate(source: PathLike, model: ModelInfo | None = None, any_model: bool = False) -> Path:
    """The steering file at this path, or the model's ready one of this name."""
    if os.path.isfile(source):
        return Path(source)
    if file := _find(name := str(source), model, any_model):
        return file
    own = ", ".join(ready_files(model))
    if model is None or not is_ready_name(name):
        remedy = f", or name a ready one: {own}" if own else ""
        raise UserError(f"{name}: no such steering file; check the path, give the --user-dir that registers it{remedy}")
    into = f" into '{model.target_lang}'" if model.target_lang else ""
    nearest = None if model.name else _find(name, model, any_model=True)
    is_copy = nearest and not own and not model.made(_header(nearest).fingerprint)
    raise UserError(
        f"{model.name or 'this model'} has no ready file '{name}'{into} ({f'it has {own}' if own else 'nor any other'})"
        f"{'; pass --steer-any-model if it is a fine-tuned copy of a model that has, or' if is_copy else ';'} "
        f"make one with: neuron-steer fit {model.flags} --attribute {name} --text english.txt --output {name}.pt"
    )


def members_with(name: str, models: Sequence[ModelInfo], any_model: bool = False) -> Sequence[int]:
    """The members of an ensemble that have this ready file; if there is none, all, for `locate` to refuse."""
    return [number for number, model in enumerate(models) if _find(name, model, any_model)] or range(len(models))
