"""What all stored files share: a format name and version, and loading that never runs code."""

from __future__ import annotations

import pickle
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike

VERSIONS = {"steering": 1, "ranking": 1, "activations": 1, "t5": 1}
_LFS_POINTER = b"version https://git-lfs"


def header(kind: str) -> dict[str, Any]:
    return {"format": f"fairseq-neuron-steer/{kind}", "format_version": VERSIONS[kind]}


def check_header(content: object, kind: str, path: PathLike, remedy: str) -> None:
    """Refuse content of another kind, with `remedy`, or of a later format version."""
    if not isinstance(content, Mapping) or content.get("format") != header(kind)["format"]:
        raise UserError(f"{path} is not a fairseq-neuron-steer {kind} file; {remedy}")
    check_version(content.get("format_version"), kind, path)


def check_version(version: object, kind: str, path: PathLike) -> None:
    if version not in range(1, VERSIONS[kind] + 1):
        raise UserError(
            f"{path} has {kind} format version {version}, and this release reads up to {VERSIONS[kind]}; "
            "upgrade fairseq-neuron-steer"
        )


@contextmanager
def unpickling(path: PathLike) -> Iterator[None]:
    """Explain why `torch.load(path, weights_only=True)`, called inside the block, failed."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="Detected pickle protocol")
            yield
    except (UserError, FileNotFoundError, PermissionError, IsADirectoryError, MemoryError):
        raise
    except Exception as error:
        if name := refused_name(error):
            raise refusal(path, f"the Python object {name}") from error
        refuse_lfs_pointer(path)
        if isinstance(error, pickle.UnpicklingError) and zipfile.is_zipfile(path) and _is_intact(path):
            cause = re.search(r"WeightsUnpickler error:\s*(.*)", str(error))
            raise refusal(
                path, f"more than plain data ({cause[1] if cause else 'an unknown kind of pickle'})"
            ) from error
        raise UserError(f"{path} is cut short or is not a PyTorch file; copy or make it again") from error


def refused_name(error: Exception) -> str | None:
    named = re.search(r"GLOBAL (\S+)", str(error)) if isinstance(error, pickle.UnpicklingError) else None
    # torch leaves out the module of built-ins.
    return named and (named[1] if "." in named[1] else f"builtins.{named[1]}")


def refusal(path: PathLike, content: str) -> UserError:
    return UserError(
        f"{path} holds {content}, which loading could run, so it is refused; "
        "use a file that holds only tensors and plain data"
    )


def refuse_lfs_pointer(path: PathLike) -> None:
    with open(path, "rb") as stream:
        if stream.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise UserError(f"{path} is a Git LFS pointer, not the file itself; run git lfs pull where it came from")


def _is_intact(path: PathLike) -> bool:
    """torch writes a checksum for each part of its zip files, and never reads them. It can be told to write zeros."""
    try:
        with zipfile.ZipFile(path) as archive:
            return not any(part.CRC for part in archive.infolist()) or archive.testzip() is None
    except (zipfile.BadZipFile, OSError, ValueError, EOFError):
        return False


def peek(path: PathLike) -> Any:
    """The data in a PyTorch file, whose tensors are not read until they are used."""
    import torch

    with unpickling(path):
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)


def load_tensors(path: PathLike) -> Any:
    """The data in a PyTorch file, or the array in a .npy file as a tensor."""
    import numpy as np
    import torch

    with unpickling(path):
        if str(path).lower().endswith(".npy"):
            return torch.from_numpy(np.load(path, allow_pickle=False))
        content = torch.load(path, map_location="cpu", weights_only=True)
    if zipfile.is_zipfile(path) and not _is_intact(path):
        raise UserError(f"{path} is damaged: it fails its checksum; copy or make it again")
    return content
