"""Gradient descent on an edit, with the model frozen."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor

from fairseq_neuron_steer.analysis.examples import Example
from fairseq_neuron_steer.edits.aiming import Aim
from fairseq_neuron_steer.edits.interventions import Edit, Intervention
from fairseq_neuron_steer.edits.methods import METHODS
from fairseq_neuron_steer.edits.model_info import ENCODER_SITES
from fairseq_neuron_steer.engine.gradients import Trainers, gradients_on
from fairseq_neuron_steer.engine.requests import Request
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.fitting.examples import SoftTarget, batches_of
from fairseq_neuron_steer.fitting.frozen_model import shortlist_softmax
from fairseq_neuron_steer.fitting.learners import Learner
from fairseq_neuron_steer.fitting.neutral import NeutralStates
from fairseq_neuron_steer.fitting.regulariser import Regulariser
from fairseq_neuron_steer.fitting.selection import Selection
from fairseq_neuron_steer.fitting.settings import FitSettings
from fairseq_neuron_steer.translator import Translator

_TOKENS_A_STEP = 192
_FEWEST_STEPS_AN_EPOCH = 16
_FEWEST_STEPS, _MOST_STEPS, _USUAL_EPOCHS = 280, 600, 2
_MOST_EPOCHS = 12
_WARM_UP = 0.04
# Shares of the schedule at which the held-back pairs are read. A sparse edit has its final neurons by the first.
_CHECKS = (0.6, 0.8, 1.0)
# The share moved from the model's distribution to the target itself, so that near ties fall the right way.
_CERTAINTY = 0.05
# What a decisive token weighs, beyond the 1 of any token.
_DECISIVE_WEIGHT = 1.5
_TARGETS_FOR_THE_PRICE = 32
_AIMED_SHARE = 0.25
_MOST_AIMED_WORDS = 2


@dataclass(frozen=True)
class Trained:
    tensors: dict[str, Tensor]
    importance: Tensor
    steps: int


class Training:
    """One run over `targets`, which stops when the edit gets worse on `held`."""

    def __init__(
        self,
        model: Translator,
        targets: Sequence[SoftTarget],
        held: Sequence[SoftTarget],
        settings: FitSettings,
    ) -> None:
        self._trainers, self._targets, self._held, self._settings = Trainers(model.engine), targets, held, settings
        self._neurons = torch.ones(model.info.shape(settings.site), dtype=torch.bool)
        self._chance = random.Random(settings.seed)
        self._scores = shortlist_softmax(self._trainers, *_wanted([*targets, *held]))

    def run(self, learner: Learner, selection: Selection, neutral: NeutralStates | None) -> Trained:
        with torch.no_grad():
            at_stake = self._mean_loss(self._targets[:_TARGETS_FOR_THE_PRICE], learner.tensors(selection.gain()))
        regulariser = neutral and Regulariser(neutral, learner.spread, at_stake, self._chance)
        schedule = self._schedule()
        rates = learner.parameters()
        optimiser = torch.optim.Adam([{"params": [tensor], "lr": rate} for tensor, rate in rates], betas=(0.9, 0.98))
        pace = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _pace((step + 0.5) / len(schedule)))
        checks = {math.ceil(share * len(schedule)) for share in (_CHECKS if self._held else [1])}
        best, lowest = None, math.inf
        with gradients_on():
            for step, batch in enumerate(progress(schedule, "fitting", unit="step"), start=1):
                done = step / len(schedule)
                gain = selection.gain_for_step(done, self._chance).requires_grad_()
                loss, states = self._loss(batch, [self._aimed(each.example) for each in batch], learner.tensors(gain))
                if regulariser:
                    loss = loss + regulariser.of_step(states, learner.tensors(selection.gain()), done)
                if not loss.isfinite():
                    raise UserError(
                        "the loss is not finite, so nothing was fitted; try --no-fast-path, or another --site"
                    )
                loss.backward(inputs=[gain, *(tensor for tensor, _ in rates)])
                selection.observe(gain)
                torch.nn.utils.clip_grad_norm_([tensor for tensor, _ in rates], 1.0)
                optimiser.step()
                optimiser.zero_grad()
                pace.step()
                if step in checks:
                    with torch.no_grad():
                        tensors = learner.tensors(selection.gain())
                        cost = self._mean_loss(self._held, tensors) + (
                            regulariser.of_held(tensors) if regulariser else 0.0
                        )
                    # A few pairs are a noisy judge, so the longer-trained edit gets the benefit of the doubt.
                    if cost > 1.1 * lowest + 0.01:
                        break
                    best, lowest = Trained(tensors, selection.importance(), step), min(cost, lowest)
        assert best is not None
        return best

    def _schedule(self) -> list[list[SoftTarget]]:
        """Unless epochs are set: every target once, and then again, unless that makes too few steps or too many."""
        tokens = min(_TOKENS_A_STEP, sum(target.size for target in self._targets) // _FEWEST_STEPS_AN_EPOCH)
        rounds = []
        for _ in range(self._settings.epochs or _MOST_EPOCHS):
            rounds.append(list(batches_of(self._targets, tokens, lambda: self._chance.uniform(0, 3))))
            self._chance.shuffle(rounds[-1])
        schedule = [batch for batches in rounds for batch in batches]
        usual = min(max(_FEWEST_STEPS, _USUAL_EPOCHS * len(rounds[0])), _MOST_STEPS)
        return schedule if self._settings.epochs else schedule[: max(usual, len(rounds[0]))]

    def _aimed(self, example: Example) -> frozenset[int] | None:
        """Now and then only the words that carry the change are edited, so that users can aim at them."""
        if example.words is None and self._settings.site in ENCODER_SITES and self._chance.random() < _AIMED_SHARE:
            words = example.changed_words()
            if 0 < len(words) <= _MOST_AIMED_WORDS:
                return words
        return example.words

    def _loss(
        self, batch: Sequence[SoftTarget], words: Sequence[frozenset[int] | None], tensors: Mapping[str, Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """The mean divergence from the wanted shares, and each sentence's activations on the way."""
        pairs, count = list(zip(batch, words, strict=True)), min(len(batch), self._trainers.count)
        # Each core takes a share of the sentences through the model and back, as far as the edit's tensors.
        parts = [pairs[start::count] for start in range(count)]
        is_training, total = torch.is_grad_enabled(), sum(len(target.tokens) for target in batch)
        own = {key: tensor.detach().requires_grad_(is_training) for key, tensor in tensors.items()}

        def through_the_model(part: Sequence[tuple[SoftTarget, Any]]) -> tuple[Tensor, Any, list[Tensor]]:
            with torch.set_grad_enabled(is_training):
                summed, states = self._divergence(part, own)
                gradients = torch.autograd.grad(summed, list(own.values())) if is_training else ()
            return summed.detach(), gradients, states

        losses, gradients, states = zip(*self._trainers.map(through_the_model, parts), strict=True)
        # Adds nothing to the loss, and gives it the gradients that the cores found.
        linear: Any = sum(
            (tensor * sum(found)).sum() for tensor, *found in zip(tensors.values(), *gradients, strict=False)
        )
        loss = torch.stack(losses).sum() + (linear - linear.detach() if is_training else 0)
        return loss / total, [each for part in states for each in part]

    def _divergence(
        self, part: Sequence[tuple[SoftTarget, frozenset[int] | None]], tensors: Mapping[str, Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        batch = [target for target, _ in part]
        method, site = METHODS[self._settings.method], self._settings.site
        # A recurrent decoder brings each layer a step at a time.
        seen: dict[int, list[tuple[Tensor, Tensor]]] = {}

        def change(layer: int, hidden: Tensor, editable: Tensor) -> Tensor:
            seen.setdefault(layer, []).append((hidden.detach(), editable))
            return method.change({key: tensor[layer] for key, tensor in tensors.items()}, hidden, editable)

        fitted = Intervention(0, site, self._neurons, 1.0, Edit("fitted", change, site))
        requests = [Request(target.example.source, {**target.aims, fitted: Aim(1.0, own)}) for target, own in part]
        features = self._trainers.forcing.features(requests, [target.tokens for target in batch])
        choices, shares = (tensor.to(features.device) for tensor in _wanted(batch))
        scores, is_listed = self._scores(features, choices)
        shares = shares * is_listed
        shares = (1 - _CERTAINTY) * shares / shares.sum(dim=1, keepdim=True)
        shares[:, 0] += _CERTAINTY
        layers = ([torch.cat(parts, dim=1) for parts in zip(*steps, strict=True)] for steps in seen.values())
        states = [hidden[editable].split(editable.sum(dim=1).tolist()) for hidden, editable in layers]
        weights = 1 + _DECISIVE_WEIGHT * torch.cat([cast(Tensor, target.decisive) for target in batch]).to(scores)
        divergence = (shares.xlogy(shares) - shares * scores).sum(dim=1) @ weights
        return divergence, [torch.stack(own) for own in zip(*states, strict=True)]

    def _mean_loss(self, targets: Sequence[SoftTarget], tensors: Mapping[str, Tensor]) -> float:
        total = 0.0
        for batch in batches_of(targets):
            loss, _ = self._loss(batch, [target.example.words for target in batch], tensors)
            total += loss.item() * sum(len(target.tokens) for target in batch)
        return total / max(1, sum(len(target.tokens) for target in targets))


def _wanted(targets: Sequence[SoftTarget]) -> tuple[Tensor, Tensor]:
    return torch.cat([target.choices for target in targets]), torch.cat([target.shares for target in targets])


def _pace(done: float) -> float:
    """A short warm-up, the full rate until half way, then down to nothing."""
    return max(0.0, min(done / _WARM_UP, 1.0, 2 * (1 - done)))
