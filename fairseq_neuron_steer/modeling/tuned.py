"""The tuned path. It lives outside the models, and reaches them only for the length of a block."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import torch
from fairseq.modules import MultiheadAttention
from fairseq.modules.fairseq_dropout import FairseqDropout
from fairseq.search import BeamSearch
from fairseq.sequence_generator import EnsembleModel, SequenceGenerator
from torch import Tensor

from fairseq_neuron_steer.modeling.decoder_weights import DecoderWeights, is_plain_linear, is_tunable
from fairseq_neuron_steer.modeling.decoding import Decoding
from fairseq_neuron_steer.modeling.kernels import PackedLinear
from fairseq_neuron_steer.modeling.overriding import overriding
from fairseq_neuron_steer.modeling.search import SPECIAL_TOKENS, ShortlistSearch, SourceLimitedSearch

# Every beam attends over all its siblings' slots, which stops paying at about this many.
_WIDEST_BEAM = 64
# Logits are made in pieces that stay in the processor's cache, and that malloc reuses.
_LOGITS_AT_ONCE = 6 << 20


def weights_state(models: Sequence[Any]) -> list[tuple[int, int]]:
    """Changes when a weight is replaced, moved or updated, and so tells when packed copies are stale."""
    return [(weight.data_ptr(), weight._version) for model in models for weight in model.parameters()]


def can_be_tuned(models: Sequence[Any]) -> bool:
    return all(weight.is_cpu and weight.dtype == torch.float32 for model in models for weight in model.parameters())


class TunedPath:
    def __init__(self, models: Sequence[Any], precision: str) -> None:
        # glibc returns large blocks to the system, and pays a fault for each page of the next one, until it
        # has freed a larger block. This one is just under its limit for that, and is never touched.
        torch.empty(31 << 20, dtype=torch.uint8)
        self.state = weights_state(models)
        self._models, self._precision = models, precision
        modules = [module for model in models for module in model.modules()]
        self._linears = {
            module: PackedLinear(module.weight, module.bias, precision) for module in filter(is_plain_linear, modules)
        }
        self._attentions = [module for module in modules if isinstance(module, MultiheadAttention)]
        self._dropouts = [module for module in modules if isinstance(module, FairseqDropout)]

    @cached_property
    def _decoders(self) -> list[DecoderWeights]:
        with torch.no_grad():
            return [DecoderWeights(model.decoder, self._precision) for model in self._models]

    @contextmanager
    def linears(self) -> Iterator[None]:
        """Run the models' own modules on packed weights. Inside the block the weights get no gradient."""
        with ExitStack() as stack:
            for module, packed in self._linears.items():
                stack.enter_context(overriding(module, forward=packed))
            for attention in self._attentions:
                # Otherwise attention reads its projections' weights directly.
                stack.enter_context(overriding(attention, skip_embed_dim_check=True))
            yield

    @contextmanager
    def generating(self, generator: Any, attend: bool) -> Iterator[None]:
        """Tune all that can be tuned of what `generator` does. `attend` keeps attention in the hypotheses."""
        generate = generator.generate

        # Here rather than around the block, because a task may add a prefix of its own.
        def tuned_generate(models: Any, sample: Any, **options: Any) -> Any:
            shortlist = _shortlist_for(generator) if options.get("prefix_tokens") is None else None
            model = _TunedEnsemble(generator.model, self._decoders, generator.beam_size, shortlist, attend)
            narrowed = {} if shortlist is None else {"search": shortlist, "vocab_size": shortlist.width}
            with overriding(generator, model=model, **narrowed):
                return generate(models, sample, **options)

        chosen = tuned_generate if self._can_decode_for(generator) else generate
        with overriding(generator, generate=chosen), self.linears():
            yield

    def _can_decode_for(self, generator: Any) -> bool:
        return (
            type(generator) is SequenceGenerator
            and type(generator.model) is EnsembleModel
            and list(generator.model.models) == list(self._models)
            and generator.beam_size <= _WIDEST_BEAM
            and not any(dropout.apply_during_inference for dropout in self._dropouts)
            and all(map(is_tunable, self._models))
        )


def _shortlist_for(generator: Any) -> ShortlistSearch | None:
    """Any option that rescores or forbids ordinary tokens needs the whole vocabulary."""
    search = generator.search
    is_plain = (
        type(search.search if isinstance(search, SourceLimitedSearch) else search) is BeamSearch
        and generator.lm_model is None
        and generator.repeat_ngram_blocker is None
        and getattr(generator, "token_indices_to_suppress", None) is None
        and max(generator.eos, generator.pad, generator.unk) < SPECIAL_TOKENS
    )
    return ShortlistSearch(search, generator.vocab_size, generator.beam_size) if is_plain else None


class _TunedEnsemble:
    """Takes the place of fairseq's EnsembleModel for one batch. Its "encoder outputs" are the decodings."""

    def __init__(
        self, stock: Any, decoders: Sequence[DecoderWeights], beam: int, shortlist: ShortlistSearch | None, attend: bool
    ) -> None:
        self.models_size = len(decoders)
        self._stock, self._decoders = stock, decoders
        self._beam, self._shortlist, self._attend = beam, shortlist, attend
        self._decodings: list[Decoding] = []
        self._rows_at_once = max(1, _LOGITS_AT_ONCE // len(decoders[0].decoder.output_projection.weight))

    def forward_encoder(self, net_input: dict[str, Tensor]) -> list[Decoding]:
        outputs = zip(self._decoders, self._stock.forward_encoder(net_input), strict=True)
        self._decodings = [Decoding(weights, encoder_out, self._beam) for weights, encoder_out in outputs]
        return self._decodings

    def reorder_encoder_out(self, decodings: list[Decoding], _new_order: Tensor) -> list[Decoding]:
        return decodings

    def reorder_incremental_state(self, _states: Any, new_order: Tensor) -> None:
        for decoding in self._decodings:
            decoding.reorder(new_order)

    def forward_decoder(
        self, tokens: Tensor, decodings: list[Decoding], _states: Any, temperature: float
    ) -> tuple[Tensor, Tensor | None]:
        features, attentions = zip(*(decoding.step(tokens, self._attend) for decoding in decodings), strict=True)

        def for_every_beam(pieces: Sequence[Tensor]) -> Tensor:
            rows = pieces[0] if len(pieces) == 1 else torch.cat(list(pieces))
            return rows if len(rows) == len(tokens) else rows.repeat_interleave(self._beam, dim=0)

        lprobs, listed = [], []
        piece_count = math.ceil(len(features[0]) / self._rows_at_once)
        for piece in zip(*(rows.tensor_split(piece_count) for rows in features), strict=True):
            lprobs.append(self._log_probabilities(piece, temperature))
            if self._shortlist is not None:
                listed.append(self._shortlist.shortlist(lprobs[-1]))
                lprobs[-1] = lprobs[-1].gather(1, listed[-1])
        if self._shortlist is not None:
            self._shortlist.tokens = for_every_beam(listed)
        attention = for_every_beam([torch.stack(attentions).mean(dim=0)]) if self._attend else None
        return for_every_beam(lprobs), attention

    def _log_probabilities(self, features: Sequence[Tensor], temperature: float) -> Tensor:
        members = []
        for weights, rows in zip(self._decoders, features, strict=True):
            logits = weights.output(rows, False)
            if temperature != 1:
                logits.div_(temperature)
            members.append(torch.log_softmax(logits, dim=1, out=logits))
        return members[0] if len(members) == 1 else torch.stack(members).logsumexp(dim=0) - math.log(len(members))
