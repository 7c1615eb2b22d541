"""Reading activation files: this project's, and NeuroX's two layouts."""

from __future__ import annotations

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

import h5py
import numpy as np

from fairseq_neuron_steer.edits.model_info import DECODER_SITES, DEFAULT_SITE, Shape
from fairseq_neuron_steer.files import formats
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike

# The decoder's sites are under this group, laid out as the encoder's are at the top.
OUTPUT_GROUP = "output"
_REMEDY = "make one with neuron-steer record"


class Activations(ABC):
    """One site of one model, sentence by sentence in input order.

    `run[i]` is [layers, words, width]. A blank or skipped line, or one of another shard, has no words.
    """

    shape: Shape
    site = DEFAULT_SITE
    sites: tuple[str, ...] = (DEFAULT_SITE,)
    members = 1
    unit = "word"
    subword = "last"
    fingerprint: str | None = None

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._opened = ExitStack()

    @staticmethod
    def open(path: PathLike, site: str | None = None, member: int = 0) -> Activations:
        """`site` defaults to the layers' outputs, or else the first recorded; `member` picks from an ensemble."""
        with ExitStack() as opened:
            stream = opened.enter_context(open(path, "rb"))
            if not stream.seekable():
                raise UserError(f"{path} is a pipe, and activations are read out of order; save them to a file first")
            with _failure_explained(path):
                if stream.peek(1).startswith(b"{"):
                    run: Activations = _NeuroxJson(path, stream)
                else:
                    file = opened.enter_context(_open_hdf5(path))
                    is_neurox = "sentence_to_index" in file
                    run = _NeuroxHdf5(path, file) if is_neurox else _Recorded(path, file, site, member)
            if site not in (None, run.site) or member >= run.members:
                raise UserError(f"{path} holds one site of one model; open it without naming either")
            run._opened = opened.pop_all()
        return run

    def words(self, index: int) -> list[str]:
        """The sentence's words; its pieces where the unit is the token. In the decoder, its translation's."""
        index = range(len(self))[index]
        with _failure_explained(self.path):
            return self._words(index)

    def __getitem__(self, index: int) -> np.ndarray:
        index = range(len(self))[index]
        with _failure_explained(self.path):
            values = self._values(index)
        if not np.isfinite(values).all():
            raise UserError(f"{self.path}: sentence {index} holds NaN or infinite values; record it again")
        return values

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        size = f"{len(self):,} lines, {self.site} {list(map(int, self.shape))} for each {self.unit}"
        return f"<Activations {self.path}: {size}; sites {', '.join(self.sites)}>"

    def __enter__(self) -> Activations:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _words(self, index: int) -> list[str]: ...

    @abstractmethod
    def _values(self, index: int) -> np.ndarray: ...


def _open_hdf5(path: PathLike) -> h5py.File:
    """Results appear whole, so no lock is needed. It is tried because all of a process's handles must lock alike."""
    try:
        return h5py.File(path, "r")
    except OSError:
        return h5py.File(path, "r", locking=False)


@contextmanager
def _failure_explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (OSError, LookupError, RuntimeError, TypeError, ValueError) as error:
        if number := getattr(error, "errno", None):
            raise UserError(f"{path} could not be read ({os.strerror(number)}); check its disk, or copy it") from error
        if "signature not found" in str(error):
            raise UserError(f"{path} is neither HDF5 nor NeuroX's JSON; {_REMEDY}") from error
        state = "cut short" if "truncated file" in str(error) else "damaged or not an activation file"
        raise UserError(f"{path} is {state} ({error}); copy it again, or {_REMEDY}") from error


class _CheckedText:
    """A file's strings, from the copy that has checksums: a header, and then the words of each entry."""

    def __init__(self, group: h5py.Group) -> None:
        self._bytes, self._ends = group["text"], group["ends"][:]
        self.header = json.loads(self._bytes[: self._ends[0]].tobytes())

    def __getitem__(self, entry: int) -> str:
        return self._bytes[self._ends[entry] : self._ends[entry + 1]].tobytes().decode()


class _Recorded(Activations):
    def __init__(self, path: PathLike, file: h5py.File, site: str | None, member: int) -> None:
        super().__init__(path)
        self._text = _CheckedText(file["checked"]) if "checked" in file else None
        # Files from 0.1.0 have their strings only in HDF5's own form.
        header = self._text.header | {"format_version": file.attrs["format_version"]} if self._text else file.attrs
        formats.check_header(header, "activations", path, _REMEDY)
        self.unit, self.subword = header["unit"], header["subword"]
        self.members = len(file["members"])
        if member not in range(self.members):
            raise UserError(f"{path} has no member {member}; its members count from 0 to {self.members - 1}")
        group = file["members"][str(member)]
        about = header["members"][member] if self._text else group.attrs
        self.fingerprint, self.sites = about["fingerprint"], tuple(about["sites"])
        output = _CheckedText(file[OUTPUT_GROUP]["checked"]) if OUTPUT_GROUP in file else None
        self.sites += tuple(output.header["members"][member]["sites"] if output else ())
        self.site = site or (DEFAULT_SITE if DEFAULT_SITE in self.sites else self.sites[0])
        if self.site not in self.sites:
            raise UserError(f"{path} has no site '{site}'; choose from {', '.join(self.sites)}, or record it again")
        side = file
        if output and self.site in DECODER_SITES:
            side, self._text = file[OUTPUT_GROUP], output
            self.fingerprint = output.header["members"][member]["fingerprint"]
        self._rows = side["members"][str(member)][self.site]
        self.shape = self._rows.shape[1:]
        self._index, self._entries = side["index"][:], self._text or file["words"].asstr()
        self._entry_of_line = np.full(file.attrs["lines"], -1)
        self._entry_of_line[self._index[:, 0]] = np.arange(len(self._index))

    def __len__(self) -> int:
        return len(self._entry_of_line)

    def _words(self, index: int) -> list[str]:
        entry = self._entry_of_line[index]
        return self._entries[entry].split() if entry >= 0 else []

    def _values(self, index: int) -> np.ndarray:
        entry = self._entry_of_line[index]
        _, start, count = self._index[entry] if entry >= 0 else (0, 0, 0)
        return self._rows[start : start + count].transpose(1, 0, 2)


class _NeuroxHdf5(Activations):
    """In both of NeuroX's layouts, an empty word stands for a blank line or a double space. It is left out."""

    def __init__(self, path: PathLike, file: h5py.File) -> None:
        super().__init__(path)
        self._file = file
        index_of = json.loads(file["sentence_to_index"][0])
        self._entries = sorted(index_of.items(), key=lambda entry: int(entry[1]))
        self.shape = self._values(0).shape[::2]

    def __len__(self) -> int:
        return len(self._entries)

    def _stored_words(self, index: int) -> list[str]:
        sentence, key = self._entries[index]
        is_repeat = sentence.count(" ") >= self._file[str(key)].shape[-2]
        return (re.sub(r" ?\(Occurrence \d+\)$", "", sentence) if is_repeat else sentence).split(" ")

    def _words(self, index: int) -> list[str]:
        return [word for word in self._stored_words(index) if word]

    def _values(self, index: int) -> np.ndarray:
        values, words = self._file[str(self._entries[index][1])][:], self._stored_words(index)
        values = values[None] if values.ndim == 2 else values
        return values[:, list(map(bool, words))] if "" in words and len(words) == values.shape[1] else values


class _NeuroxJson(Activations):
    def __init__(self, path: PathLike, stream: BinaryIO) -> None:
        super().__init__(path)
        self._stream = stream
        self._offsets = [stream.tell() - len(line) for line in stream if line.strip()]
        layers: list[dict] = next(
            (words[0]["layers"] for index in range(len(self)) if (words := self._features(index))), []
        )
        self.shape = (len(layers), len(layers[0]["values"]))

    def __len__(self) -> int:
        return len(self._offsets)

    def _features(self, index: int) -> list[dict]:
        self._stream.seek(self._offsets[index])
        return [word for word in json.loads(self._stream.readline())["features"] if word["token"]]

    def _words(self, index: int) -> list[str]:
        return [word["token"] for word in self._features(index)]

    def _values(self, index: int) -> np.ndarray:
        values = [[layer["values"] for layer in word["layers"]] for word in self._features(index)]
        return np.array(values, dtype=np.float32).reshape(len(values), *self.shape).transpose(1, 0, 2)
