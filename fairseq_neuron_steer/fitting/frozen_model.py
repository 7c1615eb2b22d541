"""What fitting asks of the model, whose weights it never changes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from fairseq_neuron_steer.engine.gradients import Trainers, is_worth_kernels
from fairseq_neuron_steer.engine.packed import is_plain_linear
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Translator

GREEDY = Search(beam=1)
_RIVAL_TOKENS = 3000


def quantised(model: Translator) -> Translator:
    """The same weights, multiplied in int8 where that is faster. Good for scoring, but not for training."""
    if not is_worth_kernels(model.engine):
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
