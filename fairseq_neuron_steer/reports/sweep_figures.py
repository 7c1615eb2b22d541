"""A sweep's curves, and its rates against quality."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairseq_neuron_steer.reports.figures import COLOURS, GREY, drawing
from fairseq_neuron_steer.reports.sweep_results import Setting, is_rate, score_title, shown

_NUMERIC_FLAGS = ("steer-topk", "steer-strength", "steer-alpha")
_MARKERS = "osD^vPX"
_PANELS_IN_A_ROW = 3
# From a mark to its label, in shares of the panel, in the order that they are tried.
_LABEL_OFFSETS = ((0, 0.09), (0, -0.09), (0.15, 0), (-0.15, 0), (0.15, 0.09), (-0.15, -0.09))
MAX_CHARTS = 12


@dataclass(frozen=True)
class Chart:
    """Settings along one flag: `curves[title][value of the flag]`. `fixed` describes what they all share."""

    along: str
    curves: Mapping[str, Mapping[str, Setting]]
    fixed: str = ""


def charts(settings: Sequence[Setting]) -> Iterator[Chart]:
    """One for each of a config's grids, or several where there are more curves than can be told apart."""
    for grid in dict.fromkeys(setting.grid for setting in settings if setting.grid):
        members = [setting for setting in settings if setting.grid == grid]
        sizes = {flag: len({member.labels[flag] for member in members}) for flag in members[0].labels}
        along = max(sizes, key=lambda flag: (sizes[flag] > 1 and flag in _NUMERIC_FLAGS, sizes[flag]), default="")
        varying = [flag for flag in sizes if flag != along and sizes[flag] > 1]
        curves: dict[str, dict[str, Setting]] = {}
        values = [member.labels.get(along, "") for member in members]
        # Growing parts of rankings make a curve for each ranking.
        parts = [match for value in values if (match := re.fullmatch(r"(.+):([\d.]+%)", value))]
        places = [match.groups() for match in parts] if len(parts) == len(values) else [("", v) for v in values]
        for member, (ranking, value) in zip(members, places, strict=True):
            title = ", ".join(filter(None, [ranking, describe(member, varying)]))
            curves.setdefault(title or "edited", {})[value] = member
        fixed = describe(members[0], [flag for flag in sizes if flag != along and flag not in varying])
        names = list(curves)
        for start in range(0, len(names), len(_MARKERS)):
            yield Chart(along, {name: curves[name] for name in names[start : start + len(_MARKERS)]}, fixed)


def describe(setting: Setting, flags: Sequence[str]) -> str:
    return ", ".join(f"{flag.removeprefix('steer-')} {setting.labels[flag] or 'none'}" for flag in flags)


def plot_curves(axes: Axes, chart: Chart, name: str, baseline: Setting) -> None:
    """One score's curves with their bands, and the baseline as a dashed line."""
    labels = list(dict.fromkeys(label for curve in chart.curves.values() for label in curve))
    numbers = as_numbers(labels) if len(labels) > 1 else None
    place = dict(zip(labels, numbers or range(len(labels)), strict=True))
    for number, (title, curve) in enumerate(chart.curves.items()):
        x = np.array(sorted(place[label] for label in curve), dtype=float)
        ordered = [curve[label] for label in sorted(curve, key=place.__getitem__)]
        y = [shown(name, setting.mean(name)) for setting in ordered]
        low, high = np.array([[shown(name, end) for end in s.interval(name) or (None, None)] for s in ordered]).T
        colour, is_line = COLOURS[number], numbers is not None and len(x) > 1
        if numbers is None:
            x += (number - (len(chart.curves) - 1) / 2) * 0.1
        axes.plot(x, y, marker=_MARKERS[number], color=colour, linestyle="-" if is_line else "", label=title)
        if is_line:
            axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
        else:
            axes.vlines(x, low, high, color=colour, alpha=0.6)
    axes.axhline(shown(name, baseline.mean(name)), color=GREY, linestyle="--", linewidth=1, label="no edit")
    unit = f" ({_share_of(chart)})" if numbers and labels[0].endswith("%") else ""
    axes.set(title=_short(score_title(name), 40), xlabel=chart.along + unit)
    if numbers is None:
        step = math.ceil(len(labels) / 20)
        ticks = [_short(label or "none", 28) for label in labels[::step]]
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, ticks)) > 30 else {}
        axes.set_xticks(range(0, len(labels), step), ticks, **slant)
        axes.set_xlim(-0.5, len(labels) - 0.5)
    elif min(numbers) > 0 and max(numbers) / min(numbers) >= 1000:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")


def _share_of(chart: Chart) -> str:
    runs = (run for curve in chart.curves.values() for setting in curve.values() for run in setting.runs)
    totals = {run.neurons[1] for run in runs if run.neurons and run.neurons[0]}
    return f"% of {totals.pop():,} neurons" if len(totals) == 1 else "%"


def draw_curves(stem: Path, chart: Chart, names: Sequence[str], baseline: Setting) -> None:
    with drawing(stem, *_size(len(names), chart)) as figure:
        for axes, name in zip(_panels(figure, len(names)), names, strict=True):
            plot_curves(axes, chart, name, baseline)
        add_legend(figure)


def draw_tradeoff(stem: Path, chart: Chart, names: Sequence[str], baseline: Setting) -> None:
    """Each rate against the first measure of quality, and the first rate against the others."""
    rates, qualities = [name for name in names if is_rate(name)], [name for name in names if not is_rate(name)]
    pairs = [(rates[0], quality) for quality in qualities] + [(rate, qualities[0]) for rate in rates[1:]]
    panels = [(pair, number) for pair in pairs for number in range(len(chart.curves))]
    # A row holds one pair of scores.
    columns = len(chart.curves) if 1 < len(chart.curves) < 6 else None
    with drawing(stem, *_size(len(panels), chart, columns)) as figure:
        for axes, (pair, number) in zip(_panels(figure, len(panels), columns), panels, strict=True):
            plot_tradeoff(axes, chart, number, pair, baseline)
        add_legend(figure)


def plot_tradeoff(axes: Axes, chart: Chart, number: int, pair: tuple[str, str], baseline: Setting) -> None:
    """One curve to a panel, since a label beside another curve's mark would be read as that one's."""

    def place(setting: Setting) -> np.ndarray:
        return np.array([shown(name, setting.mean(name)) for name in pair])

    # Every panel spans all the curves, so that panels compare.
    axes.update_datalim([place(setting) for curve in chart.curves.values() for setting in curve.values()])
    title, curve = list(chart.curves.items())[number]
    marks = {label or "none": place(setting) for label, setting in curve.items()}
    axes.plot(*place(baseline), "*", color="black", markersize=15, fillstyle="none", label="no edit")
    axes.plot(*np.transpose(list(marks.values())), _MARKERS[number], color=COLOURS[number], markersize=6)
    axes.margins(0.18)
    _label_marks(axes, marks, COLOURS[number])
    axes.set(title=_short(title, 40), xlabel=score_title(pair[0]), ylabel=_short(score_title(pair[1]), 40))


def add_legend(figure: Figure) -> None:
    """One legend under all the panels."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    labels = [_short(label, 70) for label in entries]
    columns = int(figure.get_figwidth() / (0.08 * max(map(len, labels)) + 0.7))
    figure.legend(list(entries.values()), labels, loc="outside lower center", ncols=max(1, columns))


def _label_marks(axes: Axes, marks: Mapping[str, np.ndarray], colour: str) -> None:
    """Marks that touch share a label. A line ties each label to its mark, and one with no room is left out."""
    spans = np.diff([axes.get_xlim(), axes.get_ylim()]).ravel()
    spots: list[tuple[np.ndarray, list[str]]] = []
    for label, mark in marks.items():
        if touching := [labels for spot, labels in spots if (abs(spot - mark) / spans < 0.025).all()]:
            touching[0].append(label)
        elif np.isfinite(mark).all():
            spots.append((mark, [label]))
    taken = [spot for spot, _ in spots]
    style: dict[str, Any] = {"color": colour, "size": 8, "ha": "center", "va": "center"}
    for spot, labels in spots:
        for place in (spot + spans * offset for offset in _LABEL_OFFSETS):
            if all((abs(other - place) / spans > (0.13, 0.06)).any() for other in taken):
                text = ", ".join(labels) if len(labels) < 4 else f"{labels[0]} and {len(labels) - 1} more"
                tie = {"arrowstyle": "-", "color": colour, "linewidth": 0.6, "shrinkA": 0}
                axes.annotate(_short(text, 22), tuple(spot), tuple(place), arrowprops=tie, **style)
                taken.append(place)
                break


def _panels(figure: Figure, count: int, columns: int | None = None) -> list[Axes]:
    columns = columns or _columns(count)
    return [figure.add_subplot(math.ceil(count / columns), columns, number + 1) for number in range(count)]


def _columns(panels: int) -> int:
    return 2 if panels == 4 else min(panels, _PANELS_IN_A_ROW)


def _size(panels: int, chart: Chart, columns: int | None = None) -> tuple[float, float]:
    columns = columns or _columns(panels)
    return max(6.4, 3.7 * columns), 3.1 * math.ceil(panels / columns) + 0.3 + 0.1 * len(chart.curves)


def as_numbers(labels: Sequence[str]) -> list[float] | None:
    """The labels as numbers, unless they mix shares with counts or are no numbers."""
    if len({label.endswith("%") for label in labels}) > 1:
        return None
    try:
        return [float(label.removesuffix("%").replace(",", ".")) for label in labels]
    except ValueError:
        return None


def _short(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width // 3]}…{text[-(width - width // 3 - 1) :]}"
