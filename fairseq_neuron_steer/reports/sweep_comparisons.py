"""Which of a sweep's settings are tested against each other."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fairseq_neuron_steer.language.scoring.report import Difference
from fairseq_neuron_steer.reports.significance import holm
from fairseq_neuron_steer.reports.sweep_figures import Chart, as_numbers
from fairseq_neuron_steer.reports.sweep_results import Setting

# A pair takes some milliseconds for each score.
MAX_PAIRS = 300


@dataclass(frozen=True)
class Comparison:
    """Setting number `first` minus number `second`. Rivals differ in a choice, and not in an amount."""

    first: int
    second: int
    are_rivals: bool
    differences: Mapping[str, Difference | None]


def comparisons(settings: Sequence[Setting], charts: Sequence[Chart], names: Sequence[str]) -> list[Comparison]:
    """Rivals, and then the other pairs while there is room, those that share most flags first.

    Each score's p-values are corrected for the number of pairs.
    """
    number_of = {id(setting): number for number, setting in enumerate(settings)}
    rivals = dict.fromkeys(
        (number_of[id(first)], number_of[id(second)])
        for chart in charts
        for first, second in _rivals(chart)
        if id(first) in number_of and id(second) in number_of and set(first.runs) != set(second.runs)
    )
    # The baseline is number 0, and is always the one subtracted.
    others = [
        pair if pair[0] else pair[::-1]
        for pair in itertools.combinations(range(len(settings)), 2)
        if pair not in rivals and pair[::-1] not in rivals
    ]
    others.sort(key=lambda pair: len(settings[pair[0]].labels.items() ^ settings[pair[1]].labels.items()))
    runs = {pair: tuple(tuple(settings[number].runs) for number in pair) for pair in [*rivals, *others][:MAX_PAIRS]}
    # Settings that edit alike make the same test, which counts once.
    distinct = {each: (settings[first], settings[second]) for (first, second), each in runs.items()}
    tested = {name: _corrected(distinct, name) for name in names}
    found = (Comparison(*pair, pair in rivals, {name: tested[name][runs[pair]] for name in names}) for pair in runs)
    return [each for each in found if any(each.differences.values())]


def _corrected(pairs: Mapping[tuple, tuple[Setting, Setting]], name: str) -> dict[tuple, Difference | None]:
    changes = {key: first.minus(second, name, len(pairs)) for key, (first, second) in pairs.items()}
    p_values = holm({key: change.p_value for key, change in changes.items() if change})
    return {key: change and replace(change, p_value=p_values.get(key)) for key, change in changes.items()}


def _rivals(chart: Chart) -> Iterator[tuple[Setting, Setting]]:
    """Curves at one place, and the places of one curve where they are not numbers."""
    curves = chart.curves.values()
    places = list(dict.fromkeys(place for curve in curves for place in curve))
    groups = [[curve[place] for curve in curves if place in curve] for place in places]
    if as_numbers(places) is None:
        groups += [list(curve.values()) for curve in curves]
    return (pair for group in groups for pair in itertools.combinations(group, 2))
