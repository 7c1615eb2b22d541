"""The comparisons that decide the studies' claims: for each config, which setting is tested against which."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from fairseq_neuron_steer.experiments.grid import Point
from fairseq_neuron_steer.reports.sweep_results import Setting, is_rate

# By name: the grid, and values that its flags must have.
Choice = tuple[int, dict[str, str]]
# Asks `minus` for enough trials that a p near 0.001 is still possible after correcting for all the tests.
_AS_ONE_OF = 2000
NONE = "no edit"


def _at(grid: int, topk: str, order: str | None = None, **flags: str) -> Choice:
    return grid, {"topk": topk} | ({"order": order} if order else {}) | flags


_ZEROED = {"MaxCorr": "zero-maxcorr.pt", "probe": "zero-probe.pt", "trace": "zero-trace.pt"}
_CLAMPED = {"separation": "separation.pt", "trace": "trace.pt", "trace in ffn": "trace-ffn.pt"}
_HALVES = {"top half": _at(1, "50%", "top"), "bottom half": _at(1, "50%", "bottom"), "all": _at(1, "100%", "top")}

SETTINGS: dict[str, dict[str, Choice]] = {
    "manipulation": _HALVES
    | {"random half": _at(2, "50%", "random"), "random half by layer": _at(2, "50%", "random-by-layer")}
    | {"all in a random direction": _at(3, "100%")},
    "magnitude": {f"alpha {alpha}": (2, {"alpha": alpha}) for alpha in ("1", "100")},
    "unpaired": {f"unpaired {name}": choice for name, choice in _HALVES.items()}
    | {"paired all": _at(2, "100%", "top")},
    "held-out": _HALVES,
    "erasure": {f"{end} 10%": _at(1, "10%", end) for end in ("top", "bottom")} | {"random 10%": _at(2, "10%")},
    "ablation": {
        f"{name} {end} 10%": _at(1, "10%", end, vector=file)
        for name, file in _ZEROED.items()
        for end in ("top", "bottom")
    }
    | {"random 10%": _at(2, "10%")},
    "selection": {
        f"{name} {100 - zeroed}% kept": _at(grid, f"{zeroed}%")
        for grid, name in enumerate(("top", "random"), start=1)
        for zeroed in (25, 50)
    },
    "clamping": {
        f"{count} by {name}": _at(1, count, vector=file) for name, file in _CLAMPED.items() for count in ("1", "30")
    },
}
PAIRS: dict[str, list[tuple[str, str]]] = {
    "manipulation": [
        *(("all", other) for other in (NONE, "all in a random direction", "top half")),
        *(("top half", other) for other in (NONE, "bottom half", "random half", "random half by layer")),
    ],
    "magnitude": [("alpha 1", NONE), ("alpha 100", "alpha 1")],
    "unpaired": [("unpaired top half", "unpaired bottom half"), ("unpaired all", "paired all")],
    "held-out": [("all", NONE), ("top half", "bottom half")],
    "erasure": [("top 10%", "bottom 10%"), ("top 10%", "random 10%"), ("bottom 10%", "random 10%")],
    "ablation": [
        *((f"MaxCorr {end} 10%", NONE) for end in ("top", "bottom")),
        *((f"{name} top 10%", other) for name in _ZEROED for other in (f"{name} bottom 10%", "random 10%")),
        *(("MaxCorr top 10%", f"{name} top 10%") for name in ("probe", "trace")),
    ],
    "selection": [(f"top {kept} kept", other) for kept in ("75%", "50%") for other in (NONE, f"random {kept} kept")],
    "clamping": [
        *((f"{count} by separation", NONE) for count in (1, 30)),
        *((f"30 by {name}", "30 by separation") for name in ("trace", "trace in ffn")),
    ],
}


def is_chosen(setting: Setting | Point, choice: Choice) -> bool:
    grid, flags = choice
    return setting.grid == grid and all(setting.labels[f"steer-{flag}"] == value for flag, value in flags.items())


def main_scores(settings: Sequence[Setting]) -> list[str]:
    """The first rate, if there is one, and BLEU against the first reference."""
    scores = settings[0].runs[0].scores
    return [*list(filter(is_rate, scores))[:1], next(name for name in scores if name.startswith("bleu_"))]


def run_tests(config: str, settings: Sequence[Setting]) -> Iterator[dict[str, Any]]:
    """With uncorrected p-values. A setting that the model lacks, or that overflowed, leaves its tests out."""
    named = {NONE: settings[0]}
    named |= {name: each for name, choice in SETTINGS[config].items() for each in settings if is_chosen(each, choice)}
    for score in main_scores(settings):
        for pair in (pair for pair in PAIRS[config] if set(pair) <= named.keys()):
            if change := named[pair[0]].minus(named[pair[1]], score, _AS_ONE_OF):
                first, second = (
                    {"setting": name, "value": named[name].mean(score), "interval": named[name].interval(score)}
                    for name in pair
                )
                difference = {"value": change.difference, "interval": change.interval}
                yield {
                    "score": score,
                    "first": first,
                    "second": second,
                    "difference": difference,
                    "p_uncorrected": change.p_value,
                }
