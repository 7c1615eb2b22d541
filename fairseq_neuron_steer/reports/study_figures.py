"""The paper's manipulation figures, each of which sets several grids of one sweep side by side."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from fairseq_neuron_steer.reports.sweep_figures import Chart, charts, draw_curves
from fairseq_neuron_steer.reports.sweep_results import Setting

_SCORES = ("bleu_wanted form", "bleu_given form", "passive")


def draw_manipulation(stem: Path, settings: Sequence[Setting]) -> None:
    """`settings` are those of studies/manipulation.yaml: the orders of neurons, then the random direction."""
    orders, control = charts(settings)
    curves = {f"{title.removeprefix('order ')} neurons": curve for title, curve in orders.curves.items()}
    (curves["random direction"],) = control.curves.values()
    names = [name for name in _SCORES if name in settings[0].runs[0].scores]
    draw_curves(stem, Chart(orders.along, curves), names, settings[0])
