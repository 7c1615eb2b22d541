"""Writing activation files as a stream: sentences are appended in any order, and an index restores the input's."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import h5py
import numpy as np

from fairseq_neuron_steer.edits.model_info import DECODER_SITES, ENCODER_SITES, ModelInfo
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.files import formats
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.files.output import replacing
from fairseq_neuron_steer.records.activations import OUTPUT_GROUP
from fairseq_neuron_steer.records.recording import Recording

_CHUNK_BYTES = 1 << 19
_BUFFERED_BYTES = 1 << 23


class GuardedFile(io.FileIO):
    """Keeps a failed write from HDF5, which cannot close a file after one, until `check` raises it."""

    _failure: OSError | None = None

    def write(self, data: memoryview) -> int:  # type: ignore[override]
        try:
            rest = memoryview(data).cast("B")
            while rest and self._failure is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failure = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._failure = error
            return 0

    def check(self) -> None:
        if self._failure is not None:
            raise self._failure


@contextmanager
def hdf5_output(path: PathLike) -> Iterator[tuple[h5py.File, GuardedFile]]:
    """A new HDF5 file that appears at `path` if the block ends well. Its layout has checksums on all metadata."""
    with replacing(path) as scratch, GuardedFile(scratch, "r+") as stream:
        try:
            with h5py.File(stream, "w", libver=("v110", "v110"), rdcc_nbytes=0) as file:
                yield file, stream
        finally:
            stream.check()


class _Side:
    """The sources with the encoder's sites, or the translations with the decoder's."""

    def __init__(
        self, file: h5py.Group, settings: RecordSettings, models: Sequence[ModelInfo], among: Sequence[str]
    ) -> None:
        self._row_count = 0
        self._index = file.create_dataset(
            "index", (0, 3), np.int64, maxshape=(None, 3), chunks=(256, 3), fletcher32=True
        )
        self._words = file.create_dataset("words", (0,), h5py.string_dtype(), maxshape=(None,), chunks=(256,))
        # HDF5 keeps strings where no checksum reaches, and can hang on damage there. So they are stored as bytes too.
        self._text = file.create_dataset(
            "checked/text", (0,), np.uint8, maxshape=(None,), chunks=(1 << 14,), fletcher32=True
        )
        self._ends = file.create_dataset(
            "checked/ends", (0,), np.int64, maxshape=(None,), chunks=(1 << 10,), fletcher32=True
        )
        members = []
        self._rows: list[dict[str, h5py.Dataset]] = []
        for member, model in enumerate(models):
            group = file.create_group(f"members/{member}")
            sites = settings.sites_of(model, among)
            members.append({"fingerprint": model.fingerprint_at(among[0]), "sites": list(sites)})
            group.attrs.update(members[-1] | {"sites": np.array(sites, h5py.string_dtype())})
            self._rows.append({site: _growing(group, site, model.shape(site), settings.dtype) for site in sites})
        strings = {
            "format": formats.header("activations")["format"],
            "unit": settings.unit,
            "subword": settings.subword,
        }
        file.attrs.update(formats.header("activations") | strings)
        self._add_text([json.dumps(strings | {"members": members})])

    def _add_text(self, entries: Sequence[str]) -> None:
        encoded = [entry.encode() for entry in entries]
        _extend(self._ends, len(self._text) + np.cumsum(list(map(len, encoded))))
        _extend(self._text, np.frombuffer(b"".join(encoded), np.uint8))

    def write(self, recordings: Mapping[int, Recording]) -> None:
        sites = list(self._rows[0])
        if not sites:
            return
        counts = [len(recording.values[0][sites[0]]) for recording in recordings.values()]
        starts = self._row_count + np.cumsum([0, *counts[:-1]])
        _extend(self._index, np.column_stack([list(recordings), starts, counts]))
        texts = [" ".join(recording.words_at(sites[0])) for recording in recordings.values()]
        _extend(self._words, np.array(texts, dtype=object))
        self._add_text(texts)
        for member, datasets in enumerate(self._rows):
            for site, dataset in datasets.items():
                _extend(dataset, np.concatenate([recording.values[member][site] for recording in recordings.values()]))
        self._row_count += sum(counts)


class ActivationWriter:
    """Set `lines` to the input's length where its last lines may belong to another shard."""

    def __init__(
        self, file: h5py.File, stream: GuardedFile, settings: RecordSettings, models: Sequence[ModelInfo]
    ) -> None:
        self.lines = self._buffered_bytes = 0
        self._stream = stream
        self._buffer: dict[int, Recording] = {}
        self._sides = [_Side(file, settings, models, ENCODER_SITES)]
        if settings.reaches(DECODER_SITES):
            self._sides.append(_Side(file.create_group(OUTPUT_GROUP), settings, models, DECODER_SITES))

    def add(self, line: int, recording: Recording | None) -> None:
        """A blank or skipped line has no recording."""
        self.lines = max(self.lines, line + 1)
        if recording is not None:
            self._buffer[line] = recording
            self._buffered_bytes += sum(values.nbytes for sites in recording.values for values in sites.values())
            if self._buffered_bytes >= _BUFFERED_BYTES:
                self.flush()

    def flush(self) -> None:
        for side in self._sides if self._buffer else ():
            side.write(self._buffer)
        self._buffer, self._buffered_bytes = {}, 0
        self._stream.check()


@contextmanager
def writing_activations(settings: RecordSettings, models: Sequence[ModelInfo]) -> Iterator[ActivationWriter]:
    with hdf5_output(settings.path) as (file, stream):
        writer = ActivationWriter(file, stream, settings, models)
        yield writer
        writer.flush()
        file.attrs["lines"] = writer.lines


def _growing(group: h5py.Group, name: str, shape: tuple[int, int], dtype: str) -> h5py.Dataset:
    rows = min(max(1, _CHUNK_BYTES // (shape[0] * shape[1] * np.dtype(dtype).itemsize)), 64)
    return group.create_dataset(
        name, (0, *shape), dtype, maxshape=(None, *shape), chunks=(rows, *shape), fletcher32=True
    )


def _extend(dataset: h5py.Dataset, values: np.ndarray) -> None:
    end = len(dataset)
    dataset.resize(end + len(values), axis=0)
    dataset[end:] = values
