"""Pictures of correlation studies."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from fairseq_neuron_steer.analysis.correlation import KINDS, Correlation
from fairseq_neuron_steer.reports.figures import GREY, drawing

_LARGEST_SIDE = 256


def draw_correlation(correlation: Correlation, folder: Path) -> None:
    """maps: a heat map for each layer. layers: how well each layer's neurons are matched in each other layer."""
    pairs = correlation.layer_pairs
    panels = {f"layer {a}" + (f" against {b}" if a != b else ""): _shrunk(correlation.map(a, b)) for a, b in pairs}
    draw_maps(panels, f"{correlation.kind}: sentences (rows) against {KINDS[correlation.kind]}", folder / "maps")
    with drawing(folder / "layers", 5, 4) as figure:
        axes, best = figure.subplots(), correlation.best.mean(axis=1)
        figure.colorbar(axes.imshow(best, vmin=0, vmax=1, cmap="Blues"), label="mean of each neuron's best |r|")
        axes.set(xlabel=f"layer, for {KINDS[correlation.kind]}", ylabel="layer, for the sentences")
        axes.set(xticks=range(best.shape[1]), yticks=range(best.shape[0]))
        axes.grid(False)


def draw_kinds(correlations: Sequence[Correlation], folder: Path) -> None:
    """kinds: the first layer's map under each condition, as in the paper's figure 1."""
    panels = {each.kind: _shrunk(each.map(*each.layer_pairs[0])) for each in correlations}
    draw_maps(panels, f"site '{correlations[0].settings.site}', layer 0", folder / "kinds")


def draw_maps(panels: Mapping[str, tuple[np.ndarray, tuple[int, ...]]], title: str, stem: Path) -> None:
    columns = min(len(panels), 3 if len(panels) in (5, 6, 9) else 4)
    rows = math.ceil(len(panels) / columns)
    with drawing(stem, max(3 * columns + 1, 5.5), 2.9 * rows + 0.5) as figure:
        for number, (name, (values, (height, width))) in enumerate(panels.items(), start=1):
            axes = figure.add_subplot(rows, columns, number, title=name)
            extent = (0, width, height, 0)
            image = axes.imshow(values, vmin=-1, vmax=1, cmap="RdBu_r", extent=extent, aspect="auto")
            image.set_interpolation("none")
            axes.grid(False)
        figure.colorbar(image, ax=figure.axes, label="r", shrink=0.8, aspect=15 * rows)
        figure.suptitle(title)


def draw_overlap(kind: str, overlap: Mapping[str, Sequence[float]], folder: Path) -> None:
    """The paper's figure 5."""
    with drawing(folder / "overlap") as figure:
        axes = figure.subplots()
        for name, shares in overlap.items():
            if name != "top_percent":
                axes.plot(overlap["top_percent"], 100 * np.array(shares), label=name)
        axes.plot([0, 100], [0, 100], ":", color=GREY, label="one random ranking")
        axes.set(xlabel=f"top x% of neurons by {kind}", ylabel="% of them also in the top x% by…")
        axes.legend()


def draw_best_matches(best: Mapping[str, np.ndarray], folder: Path) -> None:
    """maxcorr: for each model, the median and the middle 80% of its [layers, width] best matches."""
    with drawing(folder / "maxcorr") as figure:
        axes = figure.subplots()
        for name, values in best.items():
            low, median, high = np.percentile(values, [10, 50, 90], axis=1)
            (line,) = axes.plot(median, "o-", label=name)
            axes.fill_between(range(len(values)), low, high, alpha=0.15, color=line.get_color(), linewidth=0)
        axes.set(xlabel="layer", ylabel="best |r| with another model's neuron", ylim=(0, 1))
        axes.set_xticks(range(max(map(len, best.values()))))
        axes.legend(title="median and middle 80%")


def _shrunk(values: np.ndarray) -> tuple[np.ndarray, tuple[int, ...]]:
    """A small map and its true shape. A pixel shows its strongest r, since a mean would erase the diagonal."""
    high = low = values
    for axis, side in enumerate(values.shape):
        starts = np.arange(0, side, math.ceil(side / _LARGEST_SIDE))
        high, low = np.maximum.reduceat(high, starts, axis), np.minimum.reduceat(low, starts, axis)
    return np.where(high >= -low, high, low), values.shape
