"""The paper's correlations in figures, each mean with its interval over the pairs."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from study_texts import read_rows

from fairseq_neuron_steer import Translator
from fairseq_neuron_steer.analysis import CorrelationSettings, CorrelationStudy
from fairseq_neuron_steer.analysis.correlation import Correlation
from fairseq_neuron_steer.analysis.pearson import inverse_spread
from fairseq_neuron_steer.language.scoring import bootstrap
from fairseq_neuron_steer.language.scoring.measures import Measure
from fairseq_neuron_steer.language.scoring.scorer import RESAMPLES, SEED

POOLINGS = ("min", "max")
SITES_IN_A_BLOCK = ("attention", "residual", "ffn-output")
_TOP_PERCENT = 10


def mean_r(correlation: Correlation) -> Measure:
    """Of each neuron with itself, averaged over neurons."""
    x, y = (side.reshape(len(side), -1).astype(np.float64) for side in (correlation.first, correlation.second))

    def formula(sums: np.ndarray) -> np.ndarray:
        a, b, aa, bb, ab = np.hsplit(sums / len(x), 5)
        return ((ab - a * b) * inverse_spread(a, aa - a * a) * inverse_spread(b, bb - b * b)).mean(axis=1)

    statistics = np.hstack([x, y, x * x, y * y, x * y])
    return Measure(float(formula(statistics.sum(axis=0, keepdims=True))[0]), statistics, formula)


def measure_correlations(model: Translator, texts: Path) -> Iterator[dict[str, object]]:
    conditions = [("voice", {}, ["para", "token", "pos", "structure"]), ("clause", {}, ["para"])]
    conditions += [("voice", {"pooling": pooling}, ["para"]) for pooling in POOLINGS]
    conditions += [("voice", {"site": site}, ["para"]) for site in SITES_IN_A_BLOCK if site in model.info.shapes]
    for pairs, settings, kinds in conditions:
        sentences, paraphrases, _ = zip(*read_rows(texts / f"{pairs}-fit.tsv"), strict=True)
        study = CorrelationStudy(model, sentences, paraphrases, settings=CorrelationSettings(**settings))
        for correlation in (study.correlate(kind) for kind in kinds if kind in study.possible_kinds()):
            measure, own = mean_r(correlation), correlation.diagonal
            yield {
                "name": ", ".join([pairs, correlation.kind, *map(" ".join, settings.items())]),
                "pairs": len(sentences),
                "value": measure.value,
                "interval": bootstrap.interval(bootstrap.resample([measure], RESAMPLES, SEED)[0]),
                "lowest": float(own.min()),
                "highest": float(own.max()),
            }


def other_findings(voice: Path) -> dict[str, float]:
    """From the folder that `correlate --kind all` wrote."""
    found = {}
    for kind in ("model", "structure"):
        if (file := voice / kind / "results.json").exists():
            found[f"mean r with the best match, {kind}"] = json.loads(file.read_bytes())["best_match"]["mean"]
    overlap = json.loads((voice / "overlap.json").read_bytes())
    place = overlap.pop("top_percent").index(_TOP_PERCENT)
    return found | {
        f"share of para's top {_TOP_PERCENT}% in that of {name}": own[place] for name, own in overlap.items()
    }
