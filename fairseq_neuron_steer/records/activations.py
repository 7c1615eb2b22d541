"""Reading activation files: this project's, and NeuroX's two layouts."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import h5py
import numpy as np

from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE, Shape
from fairseq_neuron_steer.files import formats
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike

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

    @staticmethod
    def open(path: PathLike, site: str | None = None, member: int = 0) -> Activations:
        """`site` defaults to the layers' outputs, or else the first recorded; `member` picks from an ensemble."""
        with open(path, "rb") as stream:
            is_json = stream.read(1) == b"{"
        with _damage_explained(path):
            if is_json:
                run: Activations = _NeuroxJson(path)
            else:
                file = h5py.File(path, "r")
                run = _NeuroxHdf5(path, file) if "sentence_to_index" in file else _Recorded(path, file, site, member)
        if site not in (None, run.site) or member >= run.members:
            run.close()
            raise UserError(f"{path} holds one site of one model; open it without naming either")
        return run

    def words(self, index: int) -> list[str]:
        """The sentence's words; its pieces where the unit is the token."""
        index = range(len(self))[index]
        with _damage_explained(self.path):
            return self._words(index)

    def __getitem__(self, index: int) -> np.ndarray:
        index = range(len(self))[index]
        with _damage_explained(self.path):
            values = self._values(index)
        if not np.isfinite(values).all():
            raise UserError(f"{self.path}: sentence {index} holds NaN or infinite values; record it again")
        return values

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __enter__(self) -> Activations:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _words(self, index: int) -> list[str]: ...

    @abstractmethod
    def _values(self, index: int) -> np.ndarray: ...


@contextmanager
def _damage_explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{path} is cut short, damaged or not an activation file; {_REMEDY}") from error


class _Recorded(Activations):
    def __init__(self, path: PathLike, file: h5py.File, site: str | None, member: int) -> None:
        super().__init__(path)
        formats.check_header(file.attrs, "activations", path, _REMEDY)
        self._file = file
        self.unit, self.subword = file.attrs["unit"], file.attrs["subword"]
        self.members = len(file["members"])
        if member not in range(self.members):
            raise UserError(f"{path} has no member {member}; its members count from 0 to {self.members - 1}")
        group = file["members"][str(member)]
        self.fingerprint, self.sites = group.attrs["fingerprint"], tuple(group.attrs["sites"])
        self.site = site or (DEFAULT_SITE if DEFAULT_SITE in self.sites else self.sites[0])
        if self.site not in self.sites:
            raise UserError(f"{path} has no site '{site}'; choose from {', '.join(self.sites)}, or record it again")
        self._rows = group[self.site]
        self.shape = self._rows.shape[1:]
        self._index, self._text = file["index"][:], file["words"].asstr()
        self._entry_of_line = np.full(file.attrs["lines"], -1)
        self._entry_of_line[self._index[:, 0]] = np.arange(len(self._index))

    def __len__(self) -> int:
        return len(self._entry_of_line)

    def close(self) -> None:
        self._file.close()

    def _words(self, index: int) -> list[str]:
        entry = self._entry_of_line[index]
        return self._text[entry].split() if entry >= 0 else []

    def _values(self, index: int) -> np.ndarray:
        entry = self._entry_of_line[index]
        _, start, count = self._index[entry] if entry >= 0 else (0, 0, 0)
        return self._rows[start : start + count].transpose(1, 0, 2)


class _NeuroxHdf5(Activations):
    def __init__(self, path: PathLike, file: h5py.File) -> None:
        super().__init__(path)
        self._file = file
        index_of = json.loads(file["sentence_to_index"][0])
        self._entries = sorted(index_of.items(), key=lambda entry: int(entry[1]))
        self.shape = self._values(0).shape[::2]

    def __len__(self) -> int:
        return len(self._entries)

    def close(self) -> None:
        self._file.close()

    def _words(self, index: int) -> list[str]:
        sentence, key = self._entries[index]
        words = sentence.split()
        is_repeat = len(words) > self._file[str(key)].shape[-2]
        return re.sub(r" ?\(Occurrence \d+\)$", "", sentence).split() if is_repeat else words

    def _values(self, index: int) -> np.ndarray:
        values = self._file[str(self._entries[index][1])][:]
        return values[None] if values.ndim == 2 else values


class _NeuroxJson(Activations):
    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        self._stream = open(path, "rb")  # noqa: SIM115 (closed by close)
        self._offsets = [self._stream.tell() - len(line) for line in self._stream if line.strip()]
        layers: list[dict] = next(
            (words[0]["layers"] for index in range(len(self)) if (words := self._features(index))), []
        )
        self.shape = (len(layers), len(layers[0]["values"]))

    def __len__(self) -> int:
        return len(self._offsets)

    def close(self) -> None:
        self._stream.close()

    def _features(self, index: int) -> list[dict]:
        self._stream.seek(self._offsets[index])
        return json.loads(self._stream.readline())["features"]

    def _words(self, index: int) -> list[str]:
        return [word["token"] for word in self._features(index)]

    def _values(self, index: int) -> np.ndarray:
        values = [[layer["values"] for layer in word["layers"]] for word in self._features(index)]
        return np.array(values, dtype=np.float32).reshape(len(values), *self.shape).transpose(1, 0, 2)
