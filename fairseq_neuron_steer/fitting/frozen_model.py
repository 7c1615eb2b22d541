"""What fitting asks of the model, whose weights it never changes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.engine.packed import PackedLinear, can_be_packed, is_plain_linear
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Translator

GREEDY = Search(beam=1)
_RIVAL_TOKENS = 3000
# Narrower models spend their time elsewhere than in matrix products.
_WIDTH_WORTH_QUANTISING = 256


def quantised(model: Translator) -> Translator:
    """The same weights, multiplied in int8 where that is faster. Good for scoring, but not for training."""
    is_wide = model.info.shape()[1] >= _WIDTH_WORTH_QUANTISING
    if not (is_wide and model.engine.settings == RunSettings() and can_be_packed(model.engine.models)):
        return model
    return Translator(model.cfg, model.task, list(model.models), "int8").with_plan(model.plan)


def aimed_at(request: Request, words: frozenset[int] | None) -> Request:
    """With every edit confined to these words, if any are given."""
    return (
        request if words is None else replace(request, aims={e: aim.within(words) for e, aim in request.aims.items()})
    )


def greedy(model: Translator, sentences: Sequence[Sentence]) -> list[Result]:
    return list(progress(model.run(model.requests(sentences, search=GREEDY)), "translating", len(sentences)))


def greedy_tokens(model: Translator, sentences: Sequence[Sentence]) -> list[Tensor]:
    return [result.hypotheses[0]["tokens"].cpu() for result in greedy(model, sentences)]


@contextmanager
def gradients_on() -> Iterator[None]:
    # cuDNN has no backward pass for an LSTM in evaluation mode.
    with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
        yield


def shortlist_softmax(
    forcing: TeacherForcing, tokens: Tensor, shares: Tensor
) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
    """A cheaper softmax, over the targets' tokens and the rivals that have most of `shares`.

    The result takes features and token ids [tokens, n], and gives their log probabilities and which are listed.
    """
    layer, size = getattr(forcing.network.decoder, "output_projection", None), len(forcing.dictionary)
    if layer is None or not is_plain_linear(layer) or size <= 2 * _RIVAL_TOKENS:
        return lambda features, ids: (forcing.log_probabilities(features).gather(1, ids), ids >= 0)
    mass = torch.zeros(size).index_add_(0, tokens.flatten(), shares.flatten())
    mass[tokens[:, 0]] = torch.inf
    kept = mass.topk(min(size, int(mass.isinf().sum()) + _RIVAL_TOKENS)).indices.to(forcing.engine.device)
    column = torch.full((size,), -1, device=kept.device).index_put_((kept,), torch.arange(len(kept)).to(kept))
    weight, bias = layer.weight[kept].detach(), None if layer.bias is None else layer.bias[kept].detach()
    run = forcing.engine.settings
    packed = PackedLinear(weight, bias, run.precision) if weight.is_cpu and run.fast_path else None

    def listed(features: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
        logits = packed(features) if packed else torch.nn.functional.linear(features, weight, bias)
        return logits.log_softmax(dim=1).gather(1, column[ids].clamp(min=0)), column[ids] >= 0

    return listed
