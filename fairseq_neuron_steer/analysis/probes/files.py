"""The data files of `probe`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_neuron_steer.analysis.probes.study import ProbeStudy
from fairseq_neuron_steer.files.output import text_output, write_json
from fairseq_neuron_steer.files.tables import TableWriter


def save_study(study: ProbeStudy, results: dict[str, Any], folder: Path) -> None:
    """`results` is from `study.results`; each class in it gains the name of its ranking's file."""
    study.ranking.save(folder / "ranking.json")
    study.probe_free_ranking.save(folder / "ranking-means.json")
    for name, stem in _file_stems(study.classes).items():
        results["classes"][name]["ranking"] = f"classes/{stem}.json"
        study.class_rankings[name].save(folder / "classes" / f"{stem}.json")
    write_json(folder / "results.json", results)
    probe, scaling, classes = study.probe, study.scaling, np.array(study.classes)
    np.savez(
        folder / "probe.npz",
        weights=probe.weights,
        bias=probe.bias,
        mean=scaling.mean,
        scale=scaling.scale,
        classes=classes,
    )
    with text_output(folder / "predictions.tsv") as stream:
        is_pair = len(study.test.examples[0].words) == 2
        words = ["head", "word", "head_text", "text"] if is_pair else ["word", "text"]
        table = TableWriter(stream, ["sentence", *words, "label", "prediction"])
        for example, prediction in zip(study.test.examples, study.predictions, strict=True):
            table.write([example.sentence, *example.words, *study.test.tokens(example), example.label, prediction])


def save_comparison(results: Sequence[Mapping[str, Any]], folder: Path) -> None:
    """comparison.tsv: a row of accuracies for each model."""
    columns = ["model", *(name for name in results[0] if name.endswith("accuracy"))]
    with text_output(folder / "comparison.tsv") as stream:
        table = TableWriter(stream, columns)
        for result in results:
            table.write(result[column] for column in columns)


def _file_stems(labels: Iterable[str]) -> dict[str, str]:
    """Labels such as "PRP$" or "/" as names that are safe, and distinct even where letter case is ignored."""
    stems: dict[str, str] = {}
    taken = set()
    for label in labels:
        stem = re.sub(r"[^\w=+]", "_", label)[:50]
        if stem.casefold() in taken:
            stem = f"{stem}-{len(stems)}"
        taken.add(stem.casefold())
        stems[label] = stem
    return stems
