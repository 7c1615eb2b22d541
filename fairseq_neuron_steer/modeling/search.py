"""Additions to fairseq's beam search, which itself stays in charge of every hypothesis."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

Candidates = tuple[Tensor, Tensor, Tensor]

# fairseq's loop singles out columns 0 to 3: BOS, padding, EOS and the unknown word.
SPECIAL_TOKENS = 4
_GROUP_SIZE = 32


class _Wrapper:
    def __init__(self, search: Any) -> None:
        self.search = search

    def __getattr__(self, name: str) -> Any:
        return getattr(self.search, name)


class SourceLimitedSearch(_Wrapper):
    """Ends each sentence at a length set by its own source. fairseq's limit follows the longest in the batch."""

    def __init__(self, search: Any, generator: Any) -> None:
        super().__init__(search)
        self._eos, self._per_token, self._extra = generator.eos, generator.max_len_a, generator.max_len_b

    def set_src_lengths(self, src_lengths: Tensor) -> None:
        self._limits = (self._per_token * src_lengths.double() + self._extra).long()
        self.search.set_src_lengths(src_lengths)

    def step(self, step: int, lprobs: Tensor, *rest: Any) -> Candidates:
        at_limit = self._limits <= step
        if at_limit.any():
            lprobs[at_limit, :, : self._eos] = -math.inf
            lprobs[at_limit, :, self._eos + 1 :] = -math.inf
        return self.search.step(step, lprobs, *rest)


class ShortlistSearch(_Wrapper):
    """Lets plain beam search see only the tokens that can win, which spares it passes over the vocabulary.

    It picks 2 x beam continuations. The vocabulary is cut into groups, and a row's best 2 x beam tokens
    must lie in the 2 x beam groups with the highest maxima, so the choice is exactly the same.
    """

    def __init__(self, search: Any, vocabulary: int, beam: int) -> None:
        super().__init__(search)
        self._groups = (vocabulary - SPECIAL_TOKENS) // _GROUP_SIZE
        # The special tokens, and those left over by the groups, are always listed and keep their numbers.
        self._always = vocabulary - self._groups * _GROUP_SIZE
        self._chosen = min(2 * beam, self._groups)
        self.width = self._always + self._chosen * _GROUP_SIZE
        self.tokens = torch.empty(0)

    def shortlist(self, lprobs: Tensor) -> Tensor:
        """The listed tokens [rows, width]. A group's members are strided, which vectorises its maximum."""
        maxima = lprobs[:, self._always :].unflatten(1, (_GROUP_SIZE, self._groups)).amax(dim=1)
        best = maxima.topk(self._chosen, dim=1, sorted=False).indices
        members = best[:, None] + (self._always + self._groups * torch.arange(_GROUP_SIZE))[:, None]
        return torch.cat([torch.arange(self._always).expand(len(lprobs), -1), members.flatten(1)], dim=1)

    def step(self, step: int, lprobs: Tensor, *rest: Any) -> Candidates:
        scores, columns, beams = self.search.step(step, lprobs, *rest)
        return scores, self.tokens.view(len(lprobs), -1).gather(1, beams * self.width + columns), beams
