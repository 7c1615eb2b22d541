"""Pictures of probes' results, drawn from what results.json holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from fairseq_neuron_steer.reports.figures import COLOURS, GREY, drawing

Results = Mapping[str, Any]

_CLASSES_DRAWN = 25


def draw_probe(results: Results, folder: Path) -> None:
    """probe: accuracy by layer, accuracy with few neurons, and the neurons that each class needs."""
    panels = [_layers, _subsets, _classes] if "layers" in results else [_subsets, _classes]
    with drawing(folder / "probe", 4.2 * len(panels), 4.6) as figure:
        for panel, axes in zip(panels, figure.subplots(1, len(panels)), strict=True):
            panel(axes, results)
        figure.suptitle(f"{results['label']} in {results['model']}")


def draw_comparison(results: Sequence[Results], folder: Path) -> None:
    """comparison: each model on clean and on misspelt text."""
    bars = {name: key for name, key in (("clean", "accuracy"), ("misspelt", "misspelt_accuracy")) if key in results[0]}
    with drawing(folder / "comparison", 7, 1.4 + 0.7 * len(results)) as figure:
        axes, rows, height = figure.subplots(), np.arange(len(results)), 0.8 / len(bars)
        for number, (name, key) in enumerate(bars.items()):
            drawn = axes.barh(rows - 0.4 + (number + 0.5) * height, [r[key] for r in results], height, label=name)
            axes.bar_label(drawn, fmt="{:.1%}", padding=-38, color="white")
        axes.axvline(results[0]["word_majority_accuracy"], color=GREY, linestyle="--", label="word's commonest label")
        axes.set_yticks(rows, [result["model"] for result in results])
        axes.set(xlabel=f"accuracy for {results[0]['label']}", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.invert_yaxis()
        figure.legend(loc="outside upper center", ncols=3)


def _layers(axes: Axes, results: Results) -> None:
    layers = results["layers"]
    axes.plot([layer["accuracy"] for layer in layers], "o-", label="probe")
    axes.plot([layer["control_accuracy"] for layer in layers], "o-", label="control task")
    axes.axhline(results["word_majority_accuracy"], color=GREY, linestyle="--", label="word's commonest label")
    axes.axhline(results["majority_accuracy"], color=GREY, linestyle=":", label="commonest label")
    axes.set(title="One layer at a time", xlabel="layer", xticks=range(len(layers)))
    _as_accuracy(axes)


def _subsets(axes: Axes, results: Results) -> None:
    subsets = sorted(results["subsets"], key=lambda subset: subset["neurons"])
    for end, colour in zip(("top", "bottom"), COLOURS, strict=False):
        for way, style in (("masked", "o-"), ("retrained", "s--")):
            if f"{end}_{way}" in subsets[0]:
                axes.plot([subset[f"{end}_{way}"] for subset in subsets], style, color=colour, label=f"{end}, {way}")
    axes.axhline(results["accuracy"], color=GREY, linestyle=":", label="all neurons")
    axes.set_xticks(range(len(subsets)), [subset["amount"] for subset in subsets])
    axes.set(title="Only some neurons", xlabel="neurons kept")
    _as_accuracy(axes)


def _classes(axes: Axes, results: Results) -> None:
    counted = [(name, found) for name, found in results["classes"].items() if found["neurons_needed"]]
    commonest = sorted(counted, key=lambda entry: -entry[1]["test_examples"])[:_CLASSES_DRAWN]
    needed = sorted((found["neurons_needed"], name[:24]) for name, found in commonest)
    axes.bar_label(axes.barh(range(len(needed)), [count for count, _ in needed]), padding=2, fontsize=8)
    axes.set_yticks(range(len(needed)), [name for _, name in needed], fontsize=8)
    axes.set(title="Focused or distributed", xlabel="neurons needed", xlim=(0.7, 2 * max([(5, ""), *needed])[0]))
    axes.set_xscale("log")
    # The default labels of a logarithmic axis are formulas, which the house style shows as typed.
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(False, axis="y")
    axes.invert_yaxis()


def _as_accuracy(axes: Axes) -> None:
    axes.set(ylabel="accuracy", ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2, fontsize=8)
