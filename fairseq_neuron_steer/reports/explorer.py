"""The neuron explorer: one page that holds its data, and needs no server."""

from __future__ import annotations

import base64
import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_neuron_steer.analysis.profiles import LEVELS, Profile, Profiles
from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE, ModelInfo
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.records.activations import Activations
from fairseq_neuron_steer.reports.pages import write_page

# Each is one byte. This many keep a page under about 15 MB.
_WHOLE_VALUES = 6_000_000


def write_explorer(
    run: Activations,
    path: PathLike,
    rankings: Mapping[str, Ranking] | None = None,
    neurons: Iterable[int] = (),
    limit: int | None = None,
) -> Profiles:
    """Every neuron can be picked. The ids in `neurons`, then the best of each ranking while there is room, are shown on
    every sentence; the others on the sentences where they are highest and lowest.
    """
    for name, ranking in (rankings or {}).items():
        model_of(run).check(name, ranking.site, ranking.shape, ranking.fingerprint)
    profiles = Profiles(run, limit)
    orders = {name: ranking.order for name, ranking in (rankings or {}).items()}
    if chosen := list(neurons):
        orders = {"chosen neurons": np.array(chosen)} | orders
    orders = orders or {"widest spread": profiles.widest()}
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*(order.tolist() for order in orders.values())))
    best_first = [neuron for neuron in dict.fromkeys([*in_turn, *profiles.widest().tolist()]) if neuron is not None]
    whole = {*chosen, *best_first[: max(1, _WHOLE_VALUES // profiles.words)]}
    layers, width = run.shape
    corpus = {
        "layers": int(layers),
        "width": int(width),
        "prefix": "" if run.site == DEFAULT_SITE else f"{run.site}/",
        "levels": LEVELS,
        "sentences": profiles.sentences,
        "lines": profiles.lines,
        "vocabulary": profiles.vocabulary,
        "rankings": [{"name": name, "order": order.tolist()} for name, order in orders.items()],
    }
    packed = (_packed(profiles.profile(neuron, neuron in whole)) for neuron in range(layers * width))
    write_page(
        "explorer.html", path, name=Path(run.path).name, run=run, profiles=profiles, corpus=corpus, neurons=packed
    )
    return profiles


def model_of(run: Activations) -> ModelInfo:
    return ModelInfo(run.fingerprint, {run.site: run.shape}, name=f"the model of {run.path}")


def _packed(profile: Profile) -> dict[str, Any]:
    def short(value: float) -> float:
        return float(f"{value:.5g}")

    return {
        "stats": [short(value) for value in (profile.low, profile.high, profile.mean, profile.spread)],
        "histogram": profile.histogram,
        "highest": [(word, short(mean)) for word, mean in profile.highest_words],
        "lowest": [(word, short(mean)) for word, mean in profile.lowest_words],
        "sentences": profile.sentences,
        "levels": base64.b64encode(profile.levels.tobytes()).decode(),
    }
