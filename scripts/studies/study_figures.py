"""The studies' figures, under the paper's numbers. Some set several grids of one sweep side by side."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from study_tests import main_scores
from study_texts import RULES

from fairseq_neuron_steer.files.output import staged_folder
from fairseq_neuron_steer.reports.sweep_figures import Chart, draw_curves
from fairseq_neuron_steer.reports.sweep_results import Setting

# By config, a title for each curve of its grids. {vector} is the file's name, without zero- and .pt.
_CURVES = {
    "manipulation": ("{order} neurons", "{order} neurons", "random direction"),
    "unpaired": ("unpaired, {order} neurons", "paired, {order} neurons"),
    "erasure": ("{order} neurons", "{order} neurons"),
    "ablation": ("{vector}, {order}", "random"),
    "selection": ("least important units zeroed", "random units zeroed"),
}
FIGURES = {
    "paper-01-correlations": "correlations/voice/kinds",
    "paper-02-03-passive2active": "passive2active/manipulation/figures/together",
    "paper-04-erasure": "news/erasure/figures/together",
    "paper-05-overlap": "correlations/voice/overlap",
    "paper-06a-mean": "correlations/voice/para/maps",
    "paper-06b-min": "correlations/pooling-min/maps",
    "paper-06c-max": "correlations/pooling-max/maps",
    "paper-07a-attention": "correlations/site-attention/maps",
    "paper-07b-residual": "correlations/site-residual/maps",
    "paper-07c-ffn-output": "correlations/site-ffn-output/maps",
    "paper-07d-layer": "correlations/voice/para/maps",
    "paper-08-correlations": "correlations/clause/kinds",
    "paper-09-active2passive": "active2passive/manipulation/figures/together",
    "paper-10-held-out": "active-news/held-out/figures/sweep-curves-1",
    "paper-11a-strength": "passive2active/magnitude/figures/sweep-curves-1",
    "paper-11a-alpha": "passive2active/magnitude/figures/sweep-curves-2",
    "paper-11b-strength": "active2passive/magnitude/figures/sweep-curves-1",
    "paper-11b-alpha": "active2passive/magnitude/figures/sweep-curves-2",
    "paper-12-noun2clause": "noun2clause/manipulation/figures/together",
    "paper-13-clause2noun": "clause2noun/manipulation/figures/together",
    "paper-14a-unpaired": "passive2active/unpaired/figures/together",
    "paper-14b-unpaired": "active2passive/unpaired/figures/together",
    "talk-ablation": "news/ablation/figures/together",
    "talk-selection": "news/selection/figures/together",
    **{f"talk-{name}": f"{name}/clamping/figures/sweep-curves-1" for pair in RULES.items() for name in pair},
}


def draw_together(stem: Path, config: str, settings: Sequence[Setting]) -> None:
    """Nothing for a config whose own charts serve."""
    if config not in _CURVES:
        return
    curves: dict[str, dict[str, Setting]] = {}
    for setting in settings[1:]:
        labels = {flag.removeprefix("steer-"): value for flag, value in setting.labels.items()}
        labels["vector"] = labels.get("vector", "").removeprefix("zero-").removesuffix(".pt")
        curves.setdefault(_CURVES[config][setting.grid - 1].format(**labels), {})[labels["topk"]] = setting
    given_form = {"bleu_given form"} & settings[0].runs[0].scores.keys()
    draw_curves(stem, Chart("neurons edited", curves), [*main_scores(settings), *given_form], settings[0])


def collect_figures(folder: Path) -> None:
    with staged_folder(folder / "figures") as scratch:
        for name, stem in FIGURES.items():
            for kind in ("png", "pdf"):
                if (file := folder / f"{stem}.{kind}").exists():
                    shutil.copy(file, scratch / f"{name}.{kind}")
