"""The data files of `correlate`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_neuron_steer.analysis.correlation import Correlation, CorrelationStudy, describe_matches
from fairseq_neuron_steer.analysis.folders import model_folder
from fairseq_neuron_steer.analysis.maxcorr import Matches
from fairseq_neuron_steer.analysis.words import WordSource
from fairseq_neuron_steer.edits.model_info import neuron_name
from fairseq_neuron_steer.files.output import text_output, write_json
from fairseq_neuron_steer.files.tables import TableWriter


def save_correlation(
    study: CorrelationStudy, correlation: Correlation, folder: Path, splits: int = 100, full_map: bool = False
) -> dict[str, Any]:
    """Write one kind's files, and return what results.json holds."""
    correlation.ranking.save(folder / "ranking.json")
    if correlation.diagonal is not None:
        np.save(folder / "diagonal.npy", correlation.diagonal.astype(np.float32))
    _save_best(folder, correlation.best.max(axis=2), correlation.held_out)
    (_, layers, width), (_, other_layers, other_width) = correlation.first.shape, correlation.second.shape
    maps = (correlation.map(*pair) for pair in correlation.layer_pairs)
    _save_in_blocks(folder / "maps.npy", maps, (layers, width, other_width))
    if full_map:
        rows = map(correlation.map, range(layers))
        _save_in_blocks(folder / "full_map.npy", rows, (layers * width, other_layers * other_width))
    results = correlation.summary() | {"length_differences": study.length_differences()}
    if correlation.kind == "unpaired":
        diagonals, differences = np.zeros((2, splits, layers, width), np.float32)
        for number, split in enumerate(study.unpaired(splits)):
            diagonals[number] = split.diagonal
            differences[number] = split.second.mean(axis=0) - split.first.mean(axis=0)
        np.save(folder / "split_diagonals.npy", diagonals)
        np.save(folder / "split_differences.npy", differences)
        results["splits"] = {"count": splits, "mean": float(diagonals.mean()), "std": float(diagonals.std())}
    write_json(folder / "results.json", results)
    return results


def save_matches(sources: Sequence[WordSource], matches: Sequence[Matches], words: int, folder: Path) -> dict[str, Any]:
    """Write each model's MaxCorr files, and return what results.json holds."""
    models = []
    for number, (source, found) in enumerate(zip(sources, matches, strict=True)):
        own = model_folder(folder, number)
        found.ranking.save(own / "ranking.json")
        _save_best(own, np.abs(found.correlation), found.held_out)
        with text_output(own / "matches.tsv") as stream:
            table = TableWriter(stream, ["neuron", "r", "other_model", "other_neuron"])
            for neuron in found.ranking.order:
                other = sources[found.model.flat[neuron]]
                match = neuron_name(found.neuron.flat[neuron], other.shape, other.site)
                name = neuron_name(neuron, source.shape, source.site)
                table.write([name, round(found.correlation.flat[neuron], 4), other.name, match])
        models.append({"model": source.name} | describe_matches(np.abs(found.correlation), found.held_out))
    results = {"kind": "max", "words": words, "site": sources[0].site, "models": models}
    write_json(folder / "results.json", results)
    return results


def _save_best(folder: Path, best: np.ndarray, held_out: np.ndarray | None) -> None:
    np.save(folder / "best.npy", best.astype(np.float32))
    if held_out is not None:
        np.save(folder / "best_held_out.npy", held_out)


def _save_in_blocks(path: Path, blocks: Iterable[np.ndarray], shape: tuple[int, ...]) -> None:
    """A float32 .npy file that need not fit in memory."""
    with open(path, "wb") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})
        stream.writelines(block.astype("<f4", copy=False).tobytes() for block in blocks)
