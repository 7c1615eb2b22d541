"""What fitting asks of the model, whose weights it never changes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.engine.cpu.program import use_one_thread
from fairseq_neuron_steer.engine.cpu.training import TrainingLinear
from fairseq_neuron_steer.engine.packed import PackedLinear, can_be_packed, is_plain_linear
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Translator

GREEDY = Search(beam=1)
_RIVAL_TOKENS = 3000
# Narrower models spend their time elsewhere than in matrix products.
_NARROWEST_FOR_KERNELS = 256


def _is_worth_kernels(model: Translator) -> bool:
    is_wide = model.info.shape()[1] >= _NARROWEST_FOR_KERNELS
    return is_wide and model.engine.settings == RunSettings() and model.engine.fast_path() is not None


def quantised(model: Translator) -> Translator:
    """The same weights, multiplied in int8 where that is faster. Good for scoring, but not for training."""
    if not _is_worth_kernels(model):
        return model
    return Translator(model.cfg, model.task, list(model.models), "int8").with_plan(model.plan)


def aimed_at(request: Request, words: frozenset[int] | None) -> Request:
    """With every edit confined to these words, if any are given."""
    return (
        request if words is None else replace(request, aims={e: aim.within(words) for e, aim in request.aims.items()})
    )


def greedy(model: Translator, sentences: Sequence[Sentence], alternatives: int = 0) -> list[Result]:
    requests = model.requests(sentences, search=GREEDY, alternatives=alternatives)
    return list(progress(model.run(requests), "translating", len(sentences)))


def greedy_tokens(model: Translator, sentences: Sequence[Sentence]) -> list[Tensor]:
    return [result.hypotheses[0]["tokens"].cpu() for result in greedy(model, sentences)]


class Trainers:
    """Runs the parts of a batch: side by side on the kernels, one for each core; or else whole, on torch's threads."""

    def __init__(self, model: Translator) -> None:
        fast = model.engine.fast_path() if _is_worth_kernels(model) else None
        self.forcing = TeacherForcing(model.engine, linears=fast.training_linears() if fast else None)
        self.count = torch.get_num_threads() if fast else 1
        self._pool = ThreadPoolExecutor(self.count, initializer=use_one_thread) if fast else None
        run = model.engine.settings
        self._packs = (
            partial(PackedLinear, precision=run.precision)
            if run.fast_path and can_be_packed(model.engine.models)
            else None
        )

    def map(self, work: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
        return list((self._pool.map if self._pool else map)(work, parts))

    def linear(self, weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
        if self._pool:
            return TrainingLinear(weight, bias)
        return (
            self._packs(weight, bias) if self._packs else partial(torch.nn.functional.linear, weight=weight, bias=bias)
        )


@contextmanager
def gradients_on() -> Iterator[None]:
    # cuDNN has no backward pass for an LSTM in evaluation mode.
    with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
        yield


def shortlist_softmax(
    trainers: Trainers, tokens: Tensor, shares: Tensor
) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
    """A cheaper softmax, over the targets' tokens and the rivals that have most of `shares`.

    The result takes features and token ids [tokens, n], and gives their log probabilities and which are listed.
    """
    forcing = trainers.forcing
    layer, size = getattr(forcing.network.decoder, "output_projection", None), len(forcing.dictionary)
    if layer is None or not is_plain_linear(layer) or size <= 2 * _RIVAL_TOKENS:
        return lambda features, ids: (forcing.log_probabilities(features).gather(1, ids), ids >= 0)
    mass = torch.zeros(size).index_add_(0, tokens.flatten(), shares.flatten())
    mass[tokens[:, 0]] = torch.inf
    kept = mass.topk(min(size, int(mass.isinf().sum()) + _RIVAL_TOKENS)).indices.to(forcing.engine.device)
    column = torch.full((size,), -1, device=kept.device).index_put_((kept,), torch.arange(len(kept)).to(kept))
    weight, bias = layer.weight[kept].detach(), None if layer.bias is None else layer.bias[kept].detach()
    linear = trainers.linear(weight, bias)

    def listed(features: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
        logits = linear(features)
        return logits.log_softmax(dim=1).gather(1, column[ids].clamp(min=0)), column[ids] >= 0

    return listed
