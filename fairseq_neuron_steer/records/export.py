"""Writing an activation file again in NeuroX's layouts, or NumPy's."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterator

import h5py
import numpy as np

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.files.output import replacing, text_output
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.records.activations import Activations
from fairseq_neuron_steer.records.writer import hdf5_output


def export(run: Activations, path: PathLike, format: str) -> None:
    """`format` is "neurox" or "numpy". The extension picks the layout, as it does for the programs that read it."""
    writers = _WRITERS[format]
    writer = next((write for extension, write in writers.items() if str(path).endswith(extension)), None)
    if writer is None:
        raise UserError(f"{path}: a {format} file is told by its extension; end the name in {' or '.join(writers)}")
    if format == "neurox" and run.unit == "sentence":
        raise UserError(f"{run.path} has a vector for each sentence, and NeuroX needs words; use --format numpy")
    writer(run, path)


def _sentences(run: Activations) -> Iterator[tuple[int, list[str], np.ndarray]]:
    for index in progress(range(len(run)), "exporting"):
        yield index, run.words(index), run[index]


def _neurox_sentences(run: Activations) -> Iterator[tuple[int, list[str], np.ndarray]]:
    """NeuroX cannot load a sentence without words. Its extractor gives a blank line one empty word, of zeros."""
    blank = np.zeros((run.shape[0], 1, run.shape[1]), np.float32)
    return ((index, words or [""], values if words else blank) for index, words, values in _sentences(run))


def _neurox_hdf5(run: Activations, path: PathLike) -> None:
    index_of: dict[str, str] = {}
    occurrences: dict[str, int] = {}
    with hdf5_output(path) as (file, stream):
        for index, words, values in _neurox_sentences(run):
            key = sentence = " ".join(words)
            while key in index_of:
                occurrences[sentence] = occurrences.get(sentence, 1) + 1
                key = f"{sentence} (Occurrence {occurrences[sentence]})"
            index_of[key] = str(index)
            file[str(index)] = values
            stream.check()
        file.create_dataset("sentence_to_index", data=[json.dumps(index_of)], dtype=h5py.string_dtype())


def _neurox_json(run: Activations, path: PathLike) -> None:
    with text_output(path) as stream:
        for index, words, values in _neurox_sentences(run):
            features = [
                {"token": word, "layers": [{"index": layer, "values": row} for layer, row in enumerate(rows.tolist())]}
                for word, rows in zip(words, values.transpose(1, 0, 2), strict=True)
            ]
            stream.write(json.dumps({"linex_index": index, "features": features}) + "\n")


def _numpy_archive(run: Activations, path: PathLike) -> None:
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for index, words, values in _sentences(run):
            for name, array in ((f"{index}", values), (f"words_{index}", np.array(words, dtype=str))):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, np.ascontiguousarray(array))


def _numpy_array(run: Activations, path: PathLike) -> None:
    """All rows in one [rows, layers, width] array. The header has a fixed size, so it is rewritten at the end."""

    def write_header(rows: int) -> None:
        header = {"descr": "<f4", "fortran_order": False, "shape": (rows, *map(int, run.shape))}
        np.lib.format.write_array_header_1_0(stream, header)

    with replacing(path) as scratch, open(scratch, "wb") as stream:
        write_header(rows := 0)
        for _, _, values in _sentences(run):
            stream.write(values.transpose(1, 0, 2).astype("<f4", copy=False).tobytes())
            rows += values.shape[1]
        stream.seek(0)
        write_header(rows)


_WRITERS = {
    "neurox": {".hdf5": _neurox_hdf5, ".json": _neurox_json},
    "numpy": {".npz": _numpy_archive, ".npy": _numpy_array},
}
