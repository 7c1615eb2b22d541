"""Writing a Hugging Face model as a model folder, whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch
from fairseq.dataclass.configs import GenerationConfig

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.files.output import staged_folder
from fairseq_neuron_steer.modeling.importers import t5, transformer
from fairseq_neuron_steer.modeling.importers.conversion import Converted
from fairseq_neuron_steer.modeling.importers.families import T5, family_of
from fairseq_neuron_steer.modeling.importers.repository import CONFIG, NO_ROOM, Repository
from fairseq_neuron_steer.modeling.importers.subwords import added_words
from fairseq_neuron_steer.modeling.manifest import Manifest
from fairseq_neuron_steer.modeling.tokenisers import ADDED_WORDS_FILE, split_by

CHECKPOINT = "model.pt"
# The first release marked its T5 folders with this file, and wrote no manifest.
OLD_MARK = ".imported"


def import_model(repository: Repository, folder: PathLike, languages: Sequence[str | None] = (None, None)) -> Manifest:
    """`languages` are the source's and the target's, where they are not to be the model's own."""
    folder, family = Path(folder), family_of(repository)
    earlier = Manifest.read(folder)
    if (folder / CONFIG).exists() or (
        (folder / CHECKPOINT).exists() and not earlier and not (folder / OLD_MARK).exists()
    ):
        raise UserError(f"{folder} already holds a model that was not imported; choose another --output")
    subwords = family.subwords(repository)
    files = {side.file: side.content for side in (subwords.source, subwords.target)}
    if words := added_words(repository, subwords.source):
        files[ADDED_WORDS_FILE] = "".join(f"{word}\n" for word in words).encode()
    with _room_explained(folder), _removed_on_failure(folder), staged_folder(folder) as scratch:
        for name, content in files.items():
            (scratch / name).write_bytes(content)
        if family is T5:
            converted = t5.convert(repository, subwords, languages, partial(split_by, scratch / subwords.source.file))
        else:
            converted = transformer.convert(repository, family, subwords, languages)
        for name, vocabulary in converted.dictionaries.items():
            (scratch / f"dict.{name}.txt").write_bytes(vocabulary.dictionary_file())
        _save(converted, scratch / CHECKPOINT)
        manifest = Manifest(
            repository.name if repository.revision else os.path.basename(os.path.abspath(repository.name)),
            repository.revision,
            family.name,
            [subwords.source.file, subwords.target.file],
            subwords.moses,
            subwords.lowercase,
            sorted(file.name for file in scratch.iterdir()),
            family.translates or all(languages),
        )
        manifest.write(scratch)
    for name in set(earlier.files if earlier else ()) - set(manifest.files):
        (folder / name).unlink(missing_ok=True)
    return manifest


def _save(converted: Converted, file: Path) -> None:
    history = {"criterion_name": "CrossEntropyCriterion", "optimizer_name": "FairseqAdam"}
    checkpoint = {
        "model": converted.weights,
        "cfg": {
            "model": asdict(converted.model),
            "task": converted.task | {"data": "."},
            # fairseq's from_pretrained reads these four.
            "generation": asdict(GenerationConfig()),
            "dataset": {"max_tokens": None, "batch_size": 64},
            "tokenizer": None,
            "bpe": None,
        },
        "optimizer_history": [history | {"lr_scheduler_state": {"best": None}, "num_updates": 0}],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
    }
    with open(file, "wb") as stream:
        try:
            torch.save(checkpoint, stream)
        except RuntimeError as error:
            # torch reports a full disk as an internal error, raised while the real one unwinds.
            raise error.__context__ or error from None


@contextmanager
def _room_explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise UserError(
            f"{folder}: no room left to write the model; free some space, "
            "or import it onto another disk with import-model --output"
        ) from error


@contextmanager
def _removed_on_failure(folder: Path) -> Iterator[None]:
    """A folder that was made only for this import."""
    is_new = not folder.exists()
    try:
        yield
    except BaseException:
        if is_new and folder.is_dir() and {file.name for file in folder.iterdir()} <= {".lock"}:
            shutil.rmtree(folder, ignore_errors=True)
        raise
