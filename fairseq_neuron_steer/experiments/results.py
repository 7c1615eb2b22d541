"""A sweep's tables: a row for each point, and a row for each setting with its seeds averaged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.experiments.config import SweepConfig
from fairseq_neuron_steer.files.output import text_output
from fairseq_neuron_steer.files.tables import TableWriter
from fairseq_neuron_steer.reports.sweep_results import Measured, Setting

TRANSLATIONS = "translations"
# By a translation's key. None stands for an edit that made the activations overflow.
Measurements = Mapping[str, Measured | None]


def edited_neurons(plan: Plan) -> tuple[int, int]:
    """How many neurons a plan acts on, and how many their sites have."""
    masks: dict[tuple[int, str], Tensor] = {}
    for each in plan.interventions:
        if each.masks and (each.amount or each.edit is None or plan.inline):
            masks[each.member, each.site] = each.neurons | masks.get((each.member, each.site), each.neurons)
    return sum(int(mask.sum()) for mask in masks.values()), sum(mask.numel() for mask in masks.values())


def write_results(path: Path, config: SweepConfig, keys: Sequence[str], measured: Measurements) -> None:
    """Every point has its row from the start, so a table with `pending` rows cannot pass for a whole one."""
    rows: list[dict[str, object]] = []
    flags = dict.fromkeys((flag for point in config.points for flag in point.labels), "")
    for number, (point, key) in enumerate(zip(config.points, keys, strict=True)):
        status = "pending" if key not in measured else "done" if measured[key] else "overflow"
        rows.append({"point": number or "baseline", "status": status})
        rows[-1] |= flags | dict(point.labels)
        if result := measured.get(key):
            rows[-1]["neurons"] = result.neurons and result.neurons[0]
            rows[-1] |= {name: score.value for name, score in result.scores.items()} | dict(result.counts)
            for name, score in result.scores.items():
                if score.interval is not None or score.p_value is not None:
                    low, high = score.interval or (None, None)
                    rows[-1] |= {f"{name}:low": low, f"{name}:high": high, f"{name}:p": score.p_value}
                    rows[-1][f"{name}:p_uncorrected"] = score.p_uncorrected
            rows[-1]["translation"] = f"{TRANSLATIONS}/{key}.txt"
    _write(path, rows)


def group_settings(config: SweepConfig, keys: Sequence[str], measured: Measurements) -> list[Setting]:
    """The baseline first. A point that the grid lists twice counts once."""
    groups: dict[tuple, dict[tuple, Measured]] = {}
    for point, key in zip(config.points, keys, strict=True):
        labels = tuple(item for item in point.labels.items() if item[0] not in config.average_over)
        if result := measured[key]:
            groups.setdefault((point.grid, labels), {})[tuple(point.labels.values())] = result
    return [Setting(grid, dict(labels), list(runs.values())) for (grid, labels), runs in groups.items()]


def write_summary(path: Path, settings: Sequence[Setting]) -> None:
    rows: list[dict[str, object]] = []
    flags = dict.fromkeys((flag for setting in settings for flag in setting.labels), "")
    for number, setting in enumerate(settings):
        rows.append({"setting": number or "baseline", **flags, **setting.labels, "runs": len(setting.runs)})
        rows[-1]["neurons"] = setting.neurons
        for name in setting.runs[0].scores:
            rows[-1] |= {f"{name}:mean": setting.mean(name), f"{name}:sd": setting.deviation(name)}
    _write(path, rows)


def _write(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with text_output(path) as stream:
        table = TableWriter(stream, columns, ",")
        for row in rows:
            cells = (row.get(column) for column in columns)
            table.write(round(cell, 6) if isinstance(cell, float) else cell for cell in cells)
