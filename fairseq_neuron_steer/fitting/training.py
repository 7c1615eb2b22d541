"""Gradient descent on an edit, with the model frozen."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fairseq_neuron_steer.core.edits import Edit
from fairseq_neuron_steer.core.errors import UserError
from fairseq_neuron_steer.core.methods import METHODS, gates
from fairseq_neuron_steer.core.progress import progress
from fairseq_neuron_steer.fitting.forcing import Forcing
from fairseq_neuron_steer.fitting.learners import Learner
from fairseq_neuron_steer.fitting.lessons import Lesson, batches_of
from fairseq_neuron_steer.fitting.quiet import Quiet, draw
from fairseq_neuron_steer.fitting.selection import Selection
from fairseq_neuron_steer.fitting.settings import FitSettings

T = dict(tokens=224, quiet=0.3, own=0.01, hard=0.2, aim=0.25, qtokens=768, floor=0.1, steps=200)
_MOST_EPOCHS = 12
_WARM_UP = 0.04
_CHECKS = (0.6, 0.8, 1.0)


@dataclass(frozen=True)
class Trained:
    tensors: dict[str, Tensor]
    importance: Tensor
    steps: int


class Training:
    def __init__(
        self, forcing: Forcing, learner: Learner, selection: Selection, quiet: Quiet, settings: FitSettings
    ) -> None:
        self._forcing, self._learner, self._selection = forcing, learner, selection
        self._quiet, self._settings = quiet, settings
        self._chance = random.Random(settings.seed)
        self._usual_peak = 0.0

    def run(self, lessons: Sequence[Lesson], held: Sequence[Lesson]) -> Trained:
        """Train, and return the edit as it was at the check where it did best on `held`."""
        self._scores = self._forcing.narrowed(*_wanted([*lessons, *held]))
        schedule = self._schedule(lessons)
        groups = [{"params": [tensor], "lr": rate} for tensor, rate in self._learner.parameters()]
        optimiser = torch.optim.Adam(groups, betas=(0.9, 0.98))
        pace = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _pace((step + 0.5) / len(schedule)))
        checks = {math.ceil(share * len(schedule)) for share in _CHECKS}
        best, best_loss = None, math.inf
        for step, batch in enumerate(progress(schedule, "fitting", unit="step"), start=1):
            self._learn(batch, step / len(schedule))
            torch.nn.utils.clip_grad_norm_([tensor for tensor, _ in self._learner.parameters()], 1.0)
            optimiser.step()
            optimiser.zero_grad()
            pace.step()
            if step == len(schedule) or (held and step in checks):
                with torch.no_grad():
                    tensors = self._learner.tensors(self._selection.gain())
                    loss = self._held_loss(held, tensors)
                if loss < best_loss:
                    best, best_loss = Trained(tensors, self._selection.importance(), step), loss
        if best is None:
            raise UserError("the loss was not finite, so nothing was fitted; use --precision fp32, or another --site")
        return best

    def _schedule(self, lessons: Sequence[Lesson]) -> list[list[Lesson]]:
        schedule: list[list[Lesson]] = []
        epochs = self._settings.epochs
        for epoch in range(epochs or _MOST_EPOCHS):
            if epochs is None and epoch >= 2 and len(schedule) >= T["steps"]:
                break
            # Few pairs make small batches, so that there are steps enough.
            tokens = min(T["tokens"], sum(lesson.size for lesson in lessons) // 16)
            batches = list(batches_of(lessons, tokens, lambda: self._chance.uniform(0, 3)))
            self._chance.shuffle(batches)
            schedule += batches
        return schedule

    def _learn(self, batch: Sequence[Lesson], done: float) -> None:
        gain = self._selection.gain_for_step(done, self._chance).requires_grad_()
        tensors = self._learner.tensors(gain)
        # Now and then only the words that carry the change are edited, so that users can aim at them.
        aimed = [lesson.words if self._chance.random() < T["aim"] and _is_local(lesson) else None for lesson in batch]
        sources = [replace(lesson.source, only_words=words) for lesson, words in zip(batch, aimed, strict=True)]
        loss, states = self._loss(batch, sources, tensors)
        if self._settings.method == "gated":
            whole = self._learner.tensors(self._selection.gain())
            loss = loss + min(1.0, 3 * done) * self._restraint(states, whole)
        loss.backward()
        self._selection.observe(gain.grad)

    def _loss(self, batch, sources, tensors) -> tuple[Tensor, list[Tensor]]:
        """The divergence from the wanted shares, for each token; and each sentence's activations on the way."""
        layers: list[Tensor] = []
        lengths: list[int] = []
        method = METHODS[self._settings.method]

        def change(layer: int, hidden: Tensor, editable: Tensor) -> Tensor:
            layers.append(hidden.detach()[editable])
            lengths[:] = editable.sum(dim=1).tolist()
            return method.change({key: tensor[layer] for key, tensor in tensors.items()}, hidden, editable)

        with self._forcing.model.steer(Edit("fitted", change, self._settings.site)):
            features = self._forcing.features(sources, [lesson.target for lesson in batch])
        choices, shares = (tensor.to(features.device) for tensor in _wanted(batch))
        scores = self._scores(features, choices)
        shares = shares * ~scores.isnan()
        shares = (1 - T["hard"]) * shares / shares.sum(dim=1, keepdim=True)
        shares[:, 0] += T["hard"]
        loss = (shares.xlogy(shares) - shares * scores.nan_to_num(0.0)).sum(dim=1).mean()
        return loss, list(torch.stack(layers).split(lengths, dim=1))

    def _restraint(self, edited: Sequence[Tensor], tensors: dict[str, Tensor]) -> Tensor:
        """The price of the edit's size: low on the pairs' sources, high on sentences to be left alone."""
        own = self._sizes(edited, tensors)
        peak = float(torch.stack([sizes.detach().max() for sizes in own]).mean())
        self._usual_peak += 0.2 * (peak - self._usual_peak)
        price = T["own"] * torch.cat(own).mean()
        if known := draw(self._quiet.known, T["qtokens"], self._chance):
            price = price + T["quiet"] * torch.cat(self._sizes(known, tensors)).mean()
        if presumed := draw(self._quiet.presumed, T["qtokens"] // 2, self._chance):
            # A line on which the gates open as wide as on the sources probably is one that the edit concerns.
            least = T["floor"] if known else 1.0
            weighted = [
                sizes * (2 - 2 * sizes.detach().max() / (self._usual_peak + 1e-9)).clamp(least, 1.0)
                for sizes in self._sizes(presumed, tensors)
            ]
            price = price + T["quiet"] / 2 * torch.cat(weighted).mean()
        return price

    def _sizes(self, states: Sequence[Tensor], tensors: dict[str, Tensor]) -> list[Tensor]:
        """For each token of each sentence, the root mean square of the edit in spreads, summed over the layers."""
        units = gates(torch.cat(list(states), dim=1).float(), tensors["down"], tensors["gate_bias"][:, None])
        up = tensors["up"] / self._learner.spread[:, None]
        squares = (units @ (up @ up.mT) * units).sum(dim=2) / up.shape[2]
        return list((squares.clamp(min=0) + 1e-8).sqrt().sum(dim=0).split([each.shape[1] for each in states]))

    def _held_loss(self, held: Sequence[Lesson], tensors: dict[str, Tensor]) -> float:
        total = 0.0
        for batch in batches_of(held):
            loss, _ = self._loss(batch, [lesson.source for lesson in batch], tensors)
            total += float(loss) * sum(len(lesson.target) for lesson in batch)
        total /= max(1, sum(len(lesson.target) for lesson in held))
        if self._quiet.held:
            total += T["quiet"] * float(torch.cat(self._sizes(self._quiet.held, tensors)).mean())
        return total


def _wanted(lessons: Sequence[Lesson]) -> tuple[Tensor, Tensor]:
    return torch.cat([lesson.choices for lesson in lessons]), torch.cat([lesson.shares for lesson in lessons])


def _is_local(lesson: Lesson) -> bool:
    return lesson.words is not None and len(lesson.words) <= 2


def _pace(done: float) -> float:
    """A short warm-up, the full rate until half way, then down to nothing."""
    return max(0.0, min(done / _WARM_UP, 1.0, 2 * (1 - done)))
