"""A sweep's report.html, and its figures as files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_neuron_steer.language.scoring.report import Difference, Interval
from fairseq_neuron_steer.reports.changes import mark_changes
from fairseq_neuron_steer.reports.pages import write_page
from fairseq_neuron_steer.reports.significance import SIGNIFICANT, is_significant
from fairseq_neuron_steer.reports.sweep_comparisons import comparisons
from fairseq_neuron_steer.reports.sweep_figures import MAX_CHARTS, charts, describe, draw_curves, draw_tradeoff
from fairseq_neuron_steer.reports.sweep_results import Setting, is_rate, score_title, shown

_MAX_ROWS = 500
_MAX_WITH_EXAMPLES = 100


@dataclass(frozen=True)
class _Cell:
    value: str
    interval: str
    significance: str
    is_significant: bool


_NO_SCORE = _Cell("–", "", "", False)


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
    rows = settings[: _MAX_ROWS + 1]
    changing = [number for number, setting in enumerate(rows) if setting.runs[0].examples]
    write_page(
        "sweep.html",
        folder / "report.html",
        title=title,
        settings=settings,
        rows=rows,
        captions=[_caption(setting, varying if settings[-1].grid == 1 else flags) for setting in rows],
        names=names,
        figures=figures,
        charts_left_out=len(all_charts) - len(figures),
        comparisons=comparisons(rows, all_charts, names),
        changing=changing,
        with_examples=changing[:_MAX_WITH_EXAMPLES],
        sources=sources,
        unedited=unedited,
        record=record,
        is_rate=is_rate,
        score_title=score_title,
        score_cell=_score_cell,
        difference_cell=_difference_cell,
        marked=mark_changes,
    )


def _caption(setting: Setting, flags: Sequence[str]) -> str:
    if not setting.grid:
        return "baseline"
    return describe(setting, [flag for flag in setting.labels if flag in flags] or list(setting.labels)) or "edited"


def _shown_scores(settings: Sequence[Setting]) -> list[str]:
    """Rates and BLEU. A value of an attribute that no line ever has is left to the tables, as chrF is."""
    scores = settings[0].runs[0].scores
    rates = [name for name in scores if is_rate(name) and ("=" not in name or any(s.mean(name) for s in settings))]
    bleu = [name for name in scores if name.startswith("bleu_")]
    return rates + (bleu[:-1] or bleu)


def _score_cell(setting: Setting, name: str) -> _Cell:
    if setting.mean(name) is None:
        return _NO_SCORE
    p_values = [p for run in setting.runs if setting.grid and (p := run.scores[name].p_value) is not None]
    count = sum(p < SIGNIFICANT for p in p_values)
    significance = ""
    if p_values:
        in_seeds = f"p < {SIGNIFICANT} in {count} of {len(p_values)}"
        significance = in_seeds if setting.varies else f"p = {p_values[0]:.3f}"
    value = _figure(name, setting.mean(name))
    return _Cell(value, _range(name, setting.interval(name)), significance, 2 * count > len(p_values))


def _difference_cell(change: Difference | None, name: str) -> _Cell:
    if change is None or change.p_value is None:
        return _NO_SCORE
    value = _figure(name, change.difference, "+")
    return _Cell(value, _range(name, change.interval, "+"), f"p = {change.p_value:.3f}", is_significant(change))


def _range(name: str, interval: Interval | None, sign: str = "") -> str:
    return " to ".join(_figure(name, end, sign) for end in interval or ())


def _figure(name: str, value: float | None, sign: str = "") -> str:
    figure = round(shown(name, value), 1)
    return f"{figure:{sign}.1f}" if figure else "0.0"
