"""The price of a gated edit's size, which teaches its gates when to stay shut."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.methods import gates
from fairseq_neuron_steer.fitting.neutral import NeutralStates

_PRICE_ON_SOURCES = 0.01
# A very confident model has a huge loss, and a price to match would shut every gate for good.
_PRICE, _LEAST_AT_STAKE, _MOST_AT_STAKE = 3.0, 0.2, 2.0
# Gates that are only just shut on the neutral text would open a little on new text, and reword it.
# A narrow model cannot keep sentences so far apart, so its margin is smaller.
_MARGIN, _WIDTH_FOR_MARGIN = 0.5, 512
_TOKENS_A_STEP = 768
_LINES_CHECKED = 32


class Regulariser:
    """A token's size is the root mean square of what it receives, in `spread`s, summed over the layers."""

    def __init__(self, neutral: NeutralStates, spread: Tensor, at_stake: float, chance: random.Random) -> None:
        self._neutral, self._spread, self._chance = neutral, spread, chance
        # In proportion to the loss with no edit: where there is more to gain, side effects tempt more.
        self._price = _PRICE * min(max(_LEAST_AT_STAKE, at_stake), _MOST_AT_STAKE)
        self._margin = _MARGIN * min(1.0, spread.shape[1] / _WIDTH_FOR_MARGIN) ** 0.5
        self._usual_peak = 0.0

    def of_step(self, sources: Sequence[Tensor], tensors: Mapping[str, Tensor], done: float) -> Tensor:
        """`sources` are the batch's activations. The price comes in gradually, or it would shut every gate."""
        own = self._sizes(sources, tensors)
        own_size = torch.cat(own).mean()
        self._usual_peak += 0.2 * (torch.stack([sizes.max() for sizes in own]).mean().item() - self._usual_peak)
        neutral_size = own_size.new_zeros(())
        if known := self._draw(self._neutral.known, _TOKENS_A_STEP):
            neutral_size = torch.cat(self._sizes(known, tensors, self._margin)).mean()
        if presumed := self._draw(self._neutral.presumed, _TOKENS_A_STEP // 2):
            # A line that opens the gates as wide as the sources do is probably one that the edit concerns.
            least = 0.05 if known else 0.5
            discounted = [
                sizes * (2 - 3 * sizes.detach().max() / (self._usual_peak + 1e-9)).clamp(least, 1.0)
                for sizes in self._sizes(presumed, tensors)
            ]
            neutral_size = neutral_size + torch.cat(discounted).mean() / (2 if known else 1)
        return min(1.0, 3 * done) * (_PRICE_ON_SOURCES * own_size + self._price * neutral_size)

    def of_held(self, tensors: Mapping[str, Tensor]) -> float:
        """The price on the held-back paraphrases, or else on some neutral lines."""
        states = self._neutral.held or (self._neutral.known or self._neutral.presumed)[:_LINES_CHECKED]
        return self._price * torch.cat(self._sizes(states, tensors)).mean().item() if states else 0.0

    def _draw(self, states: Sequence[Tensor], tokens: int) -> list[Tensor]:
        drawn: list[Tensor] = []
        while states and tokens > 0:
            drawn.append(self._chance.choice(states))
            tokens -= drawn[-1].shape[1]
        return drawn

    def _sizes(self, states: Sequence[Tensor], tensors: Mapping[str, Tensor], margin: float = 0) -> list[Tensor]:
        units = gates(torch.cat(list(states), dim=1).float(), tensors["down"], tensors["gate_bias"][:, None] + margin)
        up = tensors["up"] / self._spread[:, None]
        squares = (units @ (up @ up.mT) * units).sum(dim=2) / up.shape[2]
        return list((squares.clamp(min=0) + 1e-10).sqrt().sum(dim=0).split([each.shape[1] for each in states]))
