"""Which neurons an edit writes to, decided while it trains."""

from __future__ import annotations

import random

import torch
from torch import Tensor

# Shares of the schedule.
_FIRST_DROP, _LAST_DROP = 0.08, 0.5
_PARTIAL_STEPS = 0.2


class Selection:
    """Ranks neurons by how much the loss depends on what the edit writes to each.

    With a `count`, the least important are dropped step by step until that many are left. Without, some
    steps use only the best of them, so that the finished edit survives --steer-topk.
    """

    def __init__(self, like: Tensor, count: int | None) -> None:
        self._count = count
        self._saliency = torch.zeros_like(like)
        self.kept = torch.ones_like(like, dtype=torch.bool)
        # For each dropped neuron, how many were left when it went; those that lasted longer rank higher.
        self._dropped_at = torch.zeros_like(like)

    def gain(self) -> Tensor:
        """Zero for dropped neurons. The rest get louder as they get fewer, so the edit keeps its length."""
        return self.kept * (self.kept.numel() / int(self.kept.sum())) ** 0.5

    def gain_for_step(self, done: float, chance: random.Random) -> Tensor:
        total = self.kept.numel()
        if self._count is not None:
            pruned = min(1.0, max(0.0, (done - _FIRST_DROP) / (_LAST_DROP - _FIRST_DROP)))
            left = round(total * (self._count / total) ** (1 - (1 - pruned) ** 2))
            kept = self._best(left)
            self._dropped_at[self.kept & ~kept] = left
            self.kept = kept
        elif done > 0.2 and chance.random() < _PARTIAL_STEPS:
            return self._best(round(total * chance.uniform(0.2, 0.6))).float()
        return self.gain()

    def observe(self, gain: Tensor) -> None:
        """Take in the gradient that a step left on its gains."""
        if gain.grad is not None:
            self._saliency.lerp_(gain.grad.square(), 0.03 if self._count is None else 0.1)

    def importance(self) -> Tensor:
        """[layers, width], higher is better. Every kept neuron is above every dropped one."""
        return (self._saliency / (self._saliency.max() + 1e-30)).double() - 2 * self._dropped_at.double()

    def _best(self, count: int) -> Tensor:
        best = self.importance().flatten().topk(max(1, count)).indices
        return torch.zeros_like(self.kept).flatten().index_fill_(0, best, True).view_as(self.kept)
