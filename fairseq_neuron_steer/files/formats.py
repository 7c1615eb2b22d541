"""What all stored files share: a format name and version, and loading that never runs code."""

from __future__ import annotations

import pickle
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike

VERSIONS = {"steering": 1, "ranking": 1, "activations": 1, "t5": 1}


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
        named = re.search(r"GLOBAL (\S+)", str(error)) if isinstance(error, pickle.UnpicklingError) else None
        if named:
            raise UserError(
                f"{path} holds the Python object {named[1]}, which loading could run, so it is refused; "
                "use a file that holds only tensors and plain data"
            ) from error
        raise UserError(f"{path} is cut short or is not a PyTorch file; copy or make it again") from error


def load_tensors(path: PathLike) -> Any:
    """The data in a PyTorch file, or the array in a .npy file as a tensor."""
    import numpy as np
    import torch

    with unpickling(path):
        if str(path).lower().endswith(".npy"):
            return torch.from_numpy(np.load(path, allow_pickle=False))
        return torch.load(path, map_location="cpu", weights_only=True)
