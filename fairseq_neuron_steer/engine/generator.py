"""Requests through fairseq's own modules and generator: any search, any device, and the engine's reference."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fairseq_neuron_steer.engine.requests import Hypothesis
from fairseq_neuron_steer.modeling.sources import Sample

# A task's `inference_step`, with any prefix or constraints in its keywords.
InferenceStep = Callable[..., list[list[Hypothesis]]]


def with_interventions(network: Any, interventions: Any) -> None:
    """fairseq's generators and models pass nothing extra to an encoder, so bind the argument on this call's shadow."""
    network.encoder.forward = partial(network.encoder.forward, interventions=interventions)


def length_limit(generator: Any, source_length: int) -> int | None:
    """The most tokens before EOS, by fairseq's rule."""
    if not hasattr(generator, "max_len_b") or generator.match_source_len:
        return None
    return min(int(generator.max_len_a * source_length + generator.max_len_b), generator.max_len - 1)


def empty_hypothesis(generator: Any) -> Hypothesis:
    nothing = torch.empty(0)
    scores = {"score": torch.tensor(0.0), "positional_scores": torch.zeros(1)}
    return {"tokens": torch.tensor([generator.eos]), "attention": nothing, "alignment": nothing, **scores}


class _Listener:
    """Stands in for a generator, and returns what it was asked."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator, name)

    def generate(self, _models: Any, _sample: Sample, **options: Any) -> dict[str, Any]:
        return options


def opening(step: InferenceStep, generator: Any, models: Any, sample: Sample) -> tuple[int, Tensor | None] | None:
    """The decoder's first input and any forced tokens [batch, n], which each task chooses in its own way.

    None where the task asks more of its generator than that.
    """
    try:
        asked: Any = step(_Listener(generator), models, sample)
        start, prefix = asked.pop("bos_token", None), asked.pop("prefix_tokens", None)
    except (AttributeError, LookupError, TypeError):
        return None
    if any(value is not None for value in asked.values()):
        return None
    return generator.eos if start is None else start, prefix


class SourceLimitedSearch:
    """Ends each sentence at a length set by its own source. fairseq's limit follows the longest in the batch."""

    def __init__(self, generator: Any) -> None:
        self._search, self._eos = generator.search, generator.eos
        self._per_token, self._extra = generator.max_len_a, generator.max_len_b

    def __getattr__(self, name: str) -> Any:
        return getattr(self._search, name)

    def set_src_lengths(self, src_lengths: Tensor) -> None:
        self._limits = (self._per_token * src_lengths.double() + self._extra).long()
        self._search.set_src_lengths(src_lengths)

    def step(self, step: int, lprobs: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
        at_limit = self._limits <= step
        if at_limit.any():
            lprobs[at_limit, :, : self._eos] = -math.inf
            lprobs[at_limit, :, self._eos + 1 :] = -math.inf
        return self._search.step(step, lprobs, *rest)


def only_rows(value: Any, rows: Sequence[int], count: int) -> Any:
    """A sample, or an `inference_step`'s keywords, with only these of its `count` rows."""
    if isinstance(value, dict):
        return {key: only_rows(item, rows, count) for key, item in value.items()}
    return value[list(rows)] if isinstance(value, Tensor) and value.dim() and len(value) == count else value


def trim_padding(sample: Sample, pad: int) -> None:
    """Drop the columns that only a removed row filled: an overlong one would pass the model's positions."""
    inputs = sample["net_input"]
    for holder, key in ((inputs, "src_tokens"), (inputs, "prev_output_tokens"), (sample, "target")):
        if holder.get(key) is not None:
            holder[key] = holder[key][:, holder[key].ne(pad).any(dim=0)]
