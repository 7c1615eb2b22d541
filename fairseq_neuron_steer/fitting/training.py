"""Gradient descent on an edit, with the model frozen."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.interventions import Edit
from fairseq_neuron_steer.edits.methods import METHODS
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.fitting.forcing import Forcing, frozen
from fairseq_neuron_steer.fitting.learners import Learner
from fairseq_neuron_steer.fitting.lessons import Example, Lesson, batches_of
from fairseq_neuron_steer.fitting.quiet import Quiet, StateLog
from fairseq_neuron_steer.fitting.restraint import Restraint
from fairseq_neuron_steer.fitting.selection import Selection
from fairseq_neuron_steer.fitting.settings import FitSettings
from fairseq_neuron_steer.text.sentences import Sentence

_TOKENS_A_STEP = 192
_FEWEST_STEPS_AN_EPOCH = 16
_USUAL_STEPS = 280
_MOST_EPOCHS = 12
_WARM_UP = 0.04
# Shares of the schedule at which the held-back pairs are read. A sparse edit has its final neurons by the first.
_CHECKS = (0.6, 0.8, 1.0)
# The share moved from the model's doubts to the target itself, so that near ties fall the right way.
_CERTAINTY = 0.15
_LESSONS_FOR_THE_PRICE = 32
_AIMED_SHARE = 0.25
_MOST_AIMED_WORDS = 2


@dataclass(frozen=True)
class Trained:
    tensors: dict[str, Tensor]
    importance: Tensor
    steps: int


class Training:
    """One run over `lessons`, which stops when the edit gets worse on `held`."""

    def __init__(
        self, forcing: Forcing, lessons: Sequence[Lesson], held: Sequence[Lesson], settings: FitSettings
    ) -> None:
        self._forcing, self._lessons, self._held, self._settings = forcing, lessons, held, settings
        self._chance = random.Random(settings.seed)
        self._scores = forcing.narrowed(*_wanted([*lessons, *held]))

    def run(self, learner: Learner, selection: Selection, quiet: Quiet | None) -> Trained:
        with torch.no_grad():
            at_stake = self._mean_loss(self._lessons[:_LESSONS_FOR_THE_PRICE], learner.tensors(selection.gain()))
        restraint = quiet and Restraint(quiet, learner.spread, at_stake, self._chance)
        schedule = self._schedule()
        rates = learner.parameters()
        optimiser = torch.optim.Adam([{"params": [tensor], "lr": rate} for tensor, rate in rates], betas=(0.9, 0.98))
        pace = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _pace((step + 0.5) / len(schedule)))
        checks = {math.ceil(share * len(schedule)) for share in (_CHECKS if self._held else [1])}
        best, lowest = None, math.inf
        with frozen(self._forcing.model):
            for step, batch in enumerate(progress(schedule, "fitting", unit="step"), start=1):
                done = step / len(schedule)
                gain = selection.gain_for_step(done, self._chance).requires_grad_()
                loss, states = self._loss(batch, [self._aimed(each.example) for each in batch], learner.tensors(gain))
                if restraint:
                    loss = loss + restraint.of_step(states, learner.tensors(selection.gain()), done)
                if not loss.isfinite():
                    raise UserError(
                        "the loss is not finite, so nothing was fitted; try --no-fast-path, or another --site"
                    )
                loss.backward()
                selection.observe(gain)
                torch.nn.utils.clip_grad_norm_([tensor for tensor, _ in rates], 1.0)
                optimiser.step()
                optimiser.zero_grad()
                pace.step()
                if step in checks:
                    with torch.no_grad():
                        tensors = learner.tensors(selection.gain())
                        cost = self._mean_loss(self._held, tensors) + (restraint.of_held(tensors) if restraint else 0.0)
                    # A few pairs are a noisy judge, so the longer-trained edit gets the benefit of the doubt.
                    if cost > 1.1 * lowest + 0.01:
                        break
                    best, lowest = Trained(tensors, selection.importance(), step), min(cost, lowest)
        assert best is not None
        return best

    def _schedule(self) -> list[list[Lesson]]:
        """Unless epochs are set: every lesson once, and more rounds until there are steps enough."""
        tokens = min(_TOKENS_A_STEP, sum(lesson.size for lesson in self._lessons) // _FEWEST_STEPS_AN_EPOCH)
        rounds = []
        for _ in range(self._settings.epochs or _MOST_EPOCHS):
            rounds.append(list(batches_of(self._lessons, tokens, lambda: self._chance.uniform(0, 3))))
            self._chance.shuffle(rounds[-1])
        schedule = [batch for batches in rounds for batch in batches]
        return schedule if self._settings.epochs else schedule[: max(_USUAL_STEPS, len(rounds[0]))]

    def _aimed(self, example: Example) -> Sentence:
        """Now and then only the words that carry the change are edited, so that users can aim at them."""
        if example.source.only_words is None and self._chance.random() < _AIMED_SHARE:
            words = example.changed_words()
            if 0 < len(words) <= _MOST_AIMED_WORDS:
                return replace(example.source, only_words=words)
        return example.source

    def _loss(
        self, batch: Sequence[Lesson], sources: Sequence[Sentence], tensors: Mapping[str, Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """The mean divergence from the wanted shares, and each sentence's activations on the way."""
        method, log = METHODS[self._settings.method], StateLog()

        def change(layer: int, hidden: Tensor, editable: Tensor) -> Tensor:
            log.add(hidden, editable)
            return method.change({key: tensor[layer] for key, tensor in tensors.items()}, hidden, editable)

        with self._forcing.model.steer(Edit("fitted", change, self._settings.site)):
            features = self._forcing.features(sources, [lesson.target for lesson in batch])
        choices, shares = (tensor.to(features.device) for tensor in _wanted(batch))
        scores, is_listed = self._scores(features, choices)
        shares = shares * is_listed
        shares = (1 - _CERTAINTY) * shares / shares.sum(dim=1, keepdim=True)
        shares[:, 0] += _CERTAINTY
        return (shares.xlogy(shares) - shares * scores).sum(dim=1).mean(), log.take()

    def _mean_loss(self, lessons: Sequence[Lesson], tensors: Mapping[str, Tensor]) -> float:
        total = 0.0
        for batch in batches_of(lessons):
            loss, _ = self._loss(batch, [lesson.example.source for lesson in batch], tensors)
            total += loss.item() * sum(len(lesson.target) for lesson in batch)
        return total / max(1, sum(len(lesson.target) for lesson in lessons))


def _wanted(lessons: Sequence[Lesson]) -> tuple[Tensor, Tensor]:
    return torch.cat([lesson.choices for lesson in lessons]), torch.cat([lesson.shares for lesson in lessons])


def _pace(done: float) -> float:
    """A short warm-up, the full rate until half way, then down to nothing."""
    return max(0.0, min(done / _WARM_UP, 1.0, 2 * (1 - done)))
