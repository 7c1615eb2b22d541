"""A sweep's report.html, and its figures as files."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_neuron_steer.reports.pages import write_page
from fairseq_neuron_steer.reports.sweep_figures import MAX_CHARTS, charts, describe, draw_curves, draw_tradeoff
from fairseq_neuron_steer.reports.sweep_results import Setting, is_rate, score_title, shown

_SIGNIFICANT = 0.05
_MAX_ROWS = 500
_MAX_WITH_EXAMPLES = 100

Marked = list[tuple[str, bool]]


@dataclass(frozen=True)
class _Cell:
    value: str
    spread: str
    significance: str
    is_significant: bool


def write_report(
    folder: Path,
    title: str,
    settings: Sequence[Setting],
    sources: Sequence[str],
    unedited: Sequence[str],
    record: Mapping[str, object],
) -> None:
    """`settings` starts with the baseline, whose translation is `unedited`. `record` says how to repeat the run."""
    baseline = settings[0]
    names = _shown_scores(settings)
    all_charts, figures = list(charts(settings)), []
    for number, chart in enumerate(all_charts[:MAX_CHARTS], start=1):
        stems = {"curves": folder / "figures" / f"sweep-curves-{number}"}
        draw_curves(stems["curves"], chart, names, baseline)
        if is_rate(names[0]):
            stems["tradeoff"] = folder / "figures" / f"sweep-tradeoff-{number}"
            draw_tradeoff(stems["tradeoff"], chart, names, baseline)
        figures.append({"chart": chart, **stems})
    flags = list(dict.fromkeys(flag for setting in settings for flag in setting.labels))
    varying = [flag for flag in flags if len({s.labels[flag] for s in settings if flag in s.labels}) > 1]
    first_of_each_run = {setting.runs[0]: setting for setting in reversed(settings[:_MAX_ROWS])}
    with_examples = [s for s in settings[:_MAX_ROWS] if first_of_each_run[s.runs[0]] is s and s.runs[0].examples]
    write_page(
        "sweep.html",
        folder / "report.html",
        title=title,
        settings=settings,
        rows=settings[:_MAX_ROWS],
        names=names,
        figures=figures,
        charts_left_out=len(all_charts) - len(figures),
        with_examples=with_examples[:_MAX_WITH_EXAMPLES],
        sources=sources,
        unedited=unedited,
        record=record,
        score_title=score_title,
        cell=_cell,
        marked=mark_changes,
        caption=lambda setting: _caption(setting, varying if settings[-1].grid == 1 else flags),
    )


def mark_changes(before: str, after: str) -> tuple[Marked, Marked]:
    """Both lines in stretches, each with whether the other line lacks it."""
    old, new = (re.findall(r"\s*(?:\w+|\S)", line) for line in (before, after))
    matcher = difflib.SequenceMatcher(None, [word.strip() for word in old], [word.strip() for word in new], False)
    marked: tuple[Marked, Marked] = ([], [])
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for stretches, words in zip(marked, (old[old_start:old_end], new[new_start:new_end]), strict=True):
            text = "".join(words)
            space = text[: len(text) - len(text.lstrip())]
            stretches += [part for part in ((space, False), (text.lstrip(), operation != "equal")) if part[0]]
    return marked


def _caption(setting: Setting, flags: Sequence[str]) -> str:
    return describe(setting, [flag for flag in setting.labels if flag in flags] or list(setting.labels)) or "edited"


def _shown_scores(settings: Sequence[Setting]) -> list[str]:
    """Rates and BLEU. A value of an attribute that no line ever has is left to the tables, as chrF is."""
    scores = settings[0].runs[0].scores
    rates = [name for name in scores if is_rate(name) and ("=" not in name or any(s.mean(name) for s in settings))]
    bleu = [name for name in scores if name.startswith("bleu_")]
    return rates + (bleu[:-1] or bleu)


def _cell(setting: Setting, name: str) -> _Cell:
    if setting.mean(name) is None:
        return _Cell("–", "", "", False)
    value, band = f"{shown(name, setting.mean(name)):.1f}", setting.band(name)
    p_values = [p for run in setting.runs if setting.grid and (p := run.scores[name].p_value) is not None]
    count = sum(p < _SIGNIFICANT for p in p_values)
    if setting.varies:
        spread = f"± {shown(name, setting.deviation(name)):.1f}"
        significance = f"p < {_SIGNIFICANT} in {count} of {len(p_values)}" if p_values else ""
    else:
        spread = "" if band is None else "{:.1f} to {:.1f}".format(*(shown(name, end) for end in band))
        significance = f"p = {p_values[0]:.3f}" if p_values else ""
    return _Cell(value, spread, significance, 2 * count > len(p_values))
