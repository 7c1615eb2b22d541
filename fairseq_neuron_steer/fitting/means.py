"""Edits made from the two classes' mean activations: the paper's mean difference and the talk's clamp."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fairseq_neuron_steer.analysis.pearson import inverse_spread
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.edits.steering import Steering
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.fitting.frozen_model import greedy_tokens, quantised
from fairseq_neuron_steer.fitting.settings import FitSettings
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Translator

_CLAMPED_NEURONS = "1%"
# Multiples of the difference between the means.
_STEPS = {"mean-diff": (0.25, 0.5, 1.0, 2.0, 4.0), "clamp": (0.0, 2.0, 4.0, 8.0, 16.0, 32.0)}
_PAIRS_FOR_THE_STEP = 32
# How many times its unedited loss the wanted translation may cost. A clamp is a blunt tool by design.
_MOST_DAMAGE = {"mean-diff": 4 / 3, "clamp": math.inf}


def fit_means(
    model: Translator, sides: Sequence[tuple[Sentence, Sentence]], settings: FitSettings, ranking: Ranking | None = None
) -> Steering:
    is_clamp = settings.method == "clamp"
    x, y, xx, yy, xy = _moments(model, sides, settings.site)
    if is_clamp:
        scores = np.abs(y - x) * inverse_spread((x + y) / 2, (xx - x * x + yy - y * y) / 2)
    else:
        scores = (xy - x * y) * inverse_spread(x, xx - x * x) * inverse_spread(y, yy - y * y)
    method = "separation" if is_clamp else "paracorr"
    ranking = ranking or Ranking.from_scores(scores, settings.site, method=method)
    ranking = replace(ranking, fingerprint=model.info.fingerprint_at(settings.site))
    mean_from, mean_to, difference = (torch.from_numpy(values).float() for values in (x, y, y - x))
    tensors = {"mean_from": mean_from, "mean_to": mean_to}
    if amount := settings.neurons or (_CLAMPED_NEURONS if is_clamp else None):
        tensors["neurons"] = torch.from_numpy(ranking.select(amount))

    def at(step: float) -> Steering:
        own = {"values": mean_to + step * difference} if is_clamp else {"vector": step * difference}
        return Steering(settings.method, tensors | own, ranking)

    step, acts = _acting_step(quantised(model), sides[:_PAIRS_FOR_THE_STEP], settings.method, at)
    return replace(at(step), notes={"step": step, "acts": acts})


def _moments(model: Translator, sides: Sequence[tuple[Sentence, Sentence]], site: str) -> np.ndarray:
    """The means over pairs of x, y, xx, yy and xy, where x and y are each side's mean over its words."""
    sums = np.zeros((5, *model.info.shape(site)))
    streams = [model.activations(side, site, "sentence", beam=1) for side in zip(*sides, strict=True)]
    for rows in progress(zip(*streams, strict=True), "encoding", len(sides), "pair"):
        x, y = (row.sum(axis=1, dtype=np.float64) for row in rows)
        sums += (x, y, x * x, y * y, x * y)
    return sums / len(sides)


@torch.no_grad()
def _acting_step(
    model: Translator,
    sides: Sequence[tuple[Sentence, Sentence]],
    method: str,
    at: Callable[[float], Steering],
) -> tuple[float, bool]:
    """The step at which the paraphrases' translations become likelier than the sources' own, and whether one does.

    No one length suits every model: activations differ in scale, and edits add up with depth. The step is cut
    short where it does too much damage, since a ruined encoding also stops favouring the sources' translations.
    """
    forcing = TeacherForcing(model.engine)
    old, new = (greedy_tokens(model, side) for side in zip(*sides, strict=True))
    rows = [row for row in range(len(sides)) if not torch.equal(old[row], new[row])]
    if not rows:
        return 1.0, False
    sources = [sides[row][0] for row in rows]

    def likelihood(reader: Translator, targets: Sequence[Tensor]) -> float:
        return forcing.scores(list(reader.requests(sources)), [targets[row] for row in rows]).sum().item()

    floor = _MOST_DAMAGE[method] * likelihood(model, new)
    steps, wanted, leads = _STEPS[method], [], []
    for step in steps:
        steered = model.steered(at(step))
        wanted.append(likelihood(steered, new))
        leads.append(wanted[-1] - likelihood(steered, old))
        if leads[-1] >= 0:
            return round(min(_first_zero(steps, leads), _first_zero(steps, [floor - each for each in wanted])), 2), True
    return steps[int(np.argmax(wanted))], False


def _first_zero(steps: Sequence[float], values: Sequence[float]) -> float:
    """The step at which `values` first rise to zero, by linear interpolation; infinity if they never do."""
    at = next((index for index, value in enumerate(values) if value >= 0), None)
    if not at:
        return math.inf if at is None else steps[0]
    return float(np.interp(0, values[at - 1 : at + 1], steps[at - 1 : at + 1]))
