"""Result files that appear whole or not at all."""

from __future__ import annotations

import glob
import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from filelock import FileLock, Timeout

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike, is_standard_stream

_LOCK_NAME, _STAGED = ".lock", "results"


def refuse_overwriting(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse an output that is also an input or another output, under any of its names."""
    taken = {_identity(str(path)) for path in inputs if not is_standard_stream(path)}
    with suppress(OSError, ValueError, AttributeError):
        # The shell may have opened a file as standard input.
        taken.add(_identity(sys.stdin.fileno()))
    for output in outputs:
        if is_standard_stream(output) or _is_device(Path(str(output))):
            continue
        if _identity(str(output)) in taken:
            raise UserError(f"{output} is both an output and another file of this run; choose another output path")
        taken.add(_identity(str(output)))


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends well."""
    target = Path(os.path.realpath(path))
    if target.is_dir() or _is_device(target):
        raise UserError(f"{path} is a folder or a device; give the output a file name")
    scratch = _scratch_beside(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
        yield scratch
        _sync(scratch)
        if target.exists():
            shutil.copymode(target, scratch)
        os.replace(scratch, target)
    except OSError as error:
        if error.filename in (None, str(scratch)) and error.errno is not None:
            error.filename = str(path)
        raise
    finally:
        if scratch.exists():
            scratch.unlink()


@contextmanager
def text_output(path: PathLike | None) -> Iterator[TextIO]:
    """A UTF-8 stream to `path`, or to standard output for None or "-"."""
    if is_standard_stream(path):
        yield sys.stdout
    elif _is_device(Path(str(path))):
        with open(str(path), "w", encoding="utf-8", buffering=1) as stream:
            yield stream
    else:
        with replacing(str(path)) as scratch, open(scratch, "w", encoding="utf-8", newline="") as stream:
            yield stream


def write_json(path: PathLike | None, content: object, indent: int | None = 2) -> None:
    with text_output(path) as stream:
        stream.write(json.dumps(content, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


@contextmanager
def claimed(folder: PathLike) -> Iterator[Path]:
    """Create an output folder, and keep a second run out of it until the block ends."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    lock = FileLock(Path(folder) / _LOCK_NAME, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"another run is writing to {folder}; wait for it or choose another output") from None
    try:
        remove_partial_files(Path(folder), _STAGED)
        yield Path(folder)
    finally:
        lock.release()


@contextmanager
def staged_folder(folder: PathLike, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` together if the block ends well.

    Other files in `folder` stay, and none of `inputs` is replaced.
    """
    with claimed(folder) as target:
        scratch = _scratch_beside(target / _STAGED)
        scratch.mkdir()
        try:
            yield scratch
            moves = {file: target / file.relative_to(scratch) for file in sorted(scratch.rglob("*")) if file.is_file()}
            refuse_overwriting(moves.values(), inputs)
            for file in moves:
                _sync(file)
            for file, destination in moves.items():
                destination.parent.mkdir(parents=True, exist_ok=True)
                os.replace(file, destination)
        finally:
            shutil.rmtree(scratch)


def remove_partial_files(folder: Path, name: str | None = None) -> None:
    """Clear what a killed run left of the output `name`, or of any. The caller holds the lock that such a run takes."""
    for orphan in folder.glob(f".{'*' if name is None else glob.escape(name[:100])}.{'[0-9a-f]' * 8}.partial"):
        shutil.rmtree(orphan) if orphan.is_dir() else orphan.unlink()


def _sync(file: Path) -> None:
    with open(file, "rb+") as written:
        os.fsync(written.fileno())


def _scratch_beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:100]}.{uuid.uuid4().hex[:8]}.partial")


def _is_device(path: Path) -> bool:
    return str(path) in ("/dev/stdout", "/dev/stderr") or (path.exists() and not path.is_file() and not path.is_dir())


def _identity(path: str | int) -> object:
    if isinstance(path, str) and not os.path.exists(path):
        return os.path.realpath(path)
    status = os.stat(path)
    return status.st_dev, status.st_ino
