"""The fast path's copy of the weights, and which requests its scheduler can serve."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from fairseq.modules import MultiheadAttention
from fairseq.search import BeamSearch
from fairseq.sequence_generator import EnsembleModel, SequenceGenerator
from torch import Tensor, nn

from fairseq_neuron_steer.engine.cpu.jobs import BeamRules
from fairseq_neuron_steer.engine.cpu.layout import GIVEN, WIDEST_BEAM
from fairseq_neuron_steer.engine.cpu.matrices import checksums
from fairseq_neuron_steer.engine.cpu.program import Team
from fairseq_neuron_steer.engine.cpu.scheduler import WORKER_NAME, Scheduler
from fairseq_neuron_steer.engine.cpu.support import is_supported, sparse_layers
from fairseq_neuron_steer.engine.cpu.training import TrainingLinear
from fairseq_neuron_steer.engine.packed import PackedLinear, is_plain_linear
from fairseq_neuron_steer.engine.requests import Result
from fairseq_neuron_steer.modeling.tagged_task import TagForcing

# The plain attributes that packing copies.
_SETTINGS = (
    "eps",
    "epsilon",
    "scaling",
    "embed_scale",
    "output_scale",
    "normalize_before",
    "activation_fn",
    "task_prefix",
)

Linears = Mapping[Any, Callable[[Tensor], Tensor]]


def weights_state(models: Sequence[Any]) -> list[object]:
    """Changes when a module or a weight does. By content, since a write through `.data` leaves no other trace."""
    weights = [weight for model in models for weight in model.parameters()]
    with Team(torch.get_num_threads()) as team:
        sums = checksums(weights, team)
    modules = [
        (id(each), repr([vars(each).get(name) for name in _SETTINGS])) for model in models for each in model.modules()
    ]
    return [modules, [weight.data_ptr() for weight in weights], sums]


class FastPath:
    """Weights are packed when first used: for the scheduler, or for fairseq's modules to run on."""

    def __init__(self, models: Sequence[Any], precision: str, state: object) -> None:
        self.state, self._models = state, models
        self._scheduler = Scheduler(models, precision)
        # With no state to watch, nothing changes the models. The check takes 2 ms, which a server pays at every call.
        self._is_supported = cache(is_supported) if state is None else is_supported
        linears = (module for model in models for module in model.modules() if is_plain_linear(module))
        self.linears: Linears = {module: PackedLinear(module.weight, module.bias, precision) for module in linears}

    def scheduler(self) -> Scheduler | None:
        """None unless the kernels compute just what the models, with any hooks that they have now, would."""
        frames = {
            (type(model.decoder), tuple(getattr(model.encoder, "task_prefix", ())))
            for model in self._models
            if hasattr(model, "decoder")
        }
        is_alike = len(frames) == 1 or not any(prefix for _, prefix in frames)
        # An edit that calls a model would wait for its own worker.
        is_free = threading.current_thread().name != WORKER_NAME
        return self._scheduler if is_free and is_alike and all(map(self._is_supported, self._models)) else None

    def training_linears(self) -> Linears:
        """For threads that each run torch on one core. They are not kept, since they are another copy."""
        roles = {
            getattr(layer, name): name
            for model in self._models
            for layer in sparse_layers(model)
            for name in ("fc1", "fc2")
        }
        return {module: TrainingLinear(module.weight, module.bias, roles.get(module, "")) for module in self.linears}


def use_linears(linears: Linears | None, shadows: Mapping[nn.Module, Any]) -> None:
    """Make these shadows of the models' modules run on packed weights, which get no gradient."""
    for module, shadow in shadows.items() if linears else ():
        if linears and module in linears and "forward" not in vars(module):
            shadow.forward = linears[module]
        elif isinstance(module, MultiheadAttention):
            # Otherwise attention reads its projections' weights directly.
            shadow.skip_embed_dim_check = True


def is_plain_beam_search(generator: Any, models: Sequence[Any]) -> bool:
    return (
        (type(generator) is SequenceGenerator or type(generator).__bases__ == (TagForcing, SequenceGenerator))
        and type(generator.search) is BeamSearch
        and type(generator.model) is EnsembleModel
        and list(generator.model.models) == list(models)
        and all(hasattr(model, "decoder") for model in models)
        and generator.beam_size <= min(WIDEST_BEAM, generator.vocab_size // 2 - 2)
        and not generator.match_source_len
        and all(generator.max_len <= model.decoder.max_positions() for model in models)
        and all(
            getattr(generator, part, None) is None
            for part in ("lm_model", "repeat_ngram_blocker", "token_indices_to_suppress")
        )
    )


def beam_rules(generator: Any, start: int, prefix: Sequence[int], limit: int, attend: bool = False) -> BeamRules | None:
    """None for the corners that are left to fairseq: a prefix that ends, and settings that it will refuse."""
    is_known = all(0 <= token < generator.vocab_size for token in (start, *prefix))
    if generator.min_len > limit or {generator.eos, generator.pad} & set(prefix) or not is_known:
        return None
    if prefix and isinstance(generator, TagForcing):
        prefix = [prefix[0] + GIVEN, *prefix[1:]]
    penalties = generator.len_penalty * generator.normalize_scores, generator.unk_penalty
    return BeamRules(
        generator.beam_size,
        start,
        generator.eos,
        prefix,
        generator.min_len,
        limit,
        *penalties,
        generator.temperature,
        attend,
    )


def with_padded_attention(result: Result, row: Tensor, pad: int) -> Result:
    """Attention gets a row for each column of the batch, as in fairseq. A task prefix lies before the first token."""
    after = int(row.flip(0).ne(pad).int().argmax())
    hypotheses = [
        each | {"attention": F.pad(each["attention"], (0, 0, len(row) - after - len(each["attention"]), after))}
        for each in result.hypotheses
    ]
    return replace(result, hypotheses=hypotheses)
