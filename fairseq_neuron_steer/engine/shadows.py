"""The models as one batch has them: on packed weights, and with its interventions."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from fairseq_neuron_steer.edits.decoder_interventions import DecoderInterventions
from fairseq_neuron_steer.edits.interventions import Intervention, Interventions, Recorder
from fairseq_neuron_steer.engine.fast_path import Linears, use_linears
from fairseq_neuron_steer.engine.generator import with_interventions
from fairseq_neuron_steer.engine.requests import Request
from fairseq_neuron_steer.modeling.decoder import hook_decoder
from fairseq_neuron_steer.modeling.sources import Sample
from fairseq_neuron_steer.modeling.wrapping import shadow
from fairseq_neuron_steer.text.sentences import Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.engine.core import Engine

Memo = dict[nn.Module, Any]


def frozen(memo: Memo) -> Memo:
    """Cut these shadows' weights off from autograd, so that a result has a gradient only if an edit has one."""
    for copy in memo.values():
        copy._parameters = {name: w if w is None else w.detach() for name, w in copy._parameters.items()}
    return memo


class Shadows:
    """`memo` has the shadow of each module, and `overflowed`, if there is one, gets the rows that overflowed."""

    def __init__(
        self, engine: Engine, linears: Linears | None, overflowed: set[int] | None = None, is_frozen: bool = False
    ) -> None:
        self._engine, self._linears, self._overflowed = engine, linears, overflowed
        self.memo: Memo = {}
        self._of_donors: list[Shadows] = []
        self.networks = [shadow(model, self.memo) for model in engine.models]
        use_linears(linears, frozen(self.memo) if is_frozen else self.memo)

    def __enter__(self) -> Shadows:
        return self

    def __exit__(self, *_: object) -> None:
        """Hooked shadows refer to themselves, and would keep their batch's patches until a garbage collection."""
        for copy in (copy for each in (self, *self._of_donors) for copy in each.memo.values()):
            vars(copy).clear()

    def edited(
        self,
        sample: Sample,
        requests: Sequence[Request],
        recorder: Recorder | None = None,
        tape: Recorder | None = None,
        is_real: Tensor | None = None,
    ) -> list[Any]:
        """`recorder` is the encoder's and `tape` the decoder's. `is_real` [batch, tokens] marks given targets."""
        sentences, aims = [request.sentence for request in requests], [request.aims for request in requests]
        batch = self._engine.sources.batch(sample["net_input"]["src_tokens"], sentences)
        for member, network in enumerate(self.networks):
            with_interventions(
                network, Interventions(batch, aims, member, recorder, self._overflowed, requests[0].positions)
            )
            in_decoder = DecoderInterventions(aims, member, tape, self._overflowed, is_real)
            if in_decoder.sites:
                hook_decoder(network.decoder, in_decoder)
                _follow(network, in_decoder, list(self._donors(in_decoder, sentences)))
        return self.networks

    def _donors(self, interventions: DecoderInterventions, sentences: Sequence[Sentence]) -> Iterator[_DonorRun]:
        engine = self._engine
        for each, patches in interventions.patches.items():
            if any(patch is not None and patch.values is None for patch in patches):
                donors = [own if patch is None else patch.donor for own, patch in zip(sentences, patches, strict=True)]
                self._of_donors.append(Shadows(engine, self._linears, is_frozen=True))
                network = self._of_donors[-1].networks[each.member]
                run = _DonorRun(network, each, engine.sources.collate(donors, engine.device))
                interventions.donated[each] = run.states
                yield run


class _DonorRun:
    """A second decoder that reads the same output so far, with the donors as its sources."""

    def __init__(self, network: Any, patch: Intervention, sample: Sample) -> None:
        self._network, self._patch = network, patch
        self.states: dict[int, deque[Tensor]] = defaultdict(deque)
        self._cache: dict[str, Any] = {}
        with torch.no_grad():
            self._encoded = network.encoder.forward_torchscript(sample["net_input"])
        self.reorder(sample["id"].argsort())
        hook_decoder(network.decoder, DecoderInterventions([], patch.member, self))

    def sites(self, member: int) -> Collection[str]:
        return [self._patch.site]

    def capture(self, member: int, site: str, layer: int, hidden: Tensor) -> None:
        if layer in self._patch.masks:
            self.states[layer].append(hidden.clone())

    def reorder(self, order: Tensor) -> None:
        self._encoded = self._network.encoder.reorder_encoder_out(self._encoded, order)
        self._network.decoder.reorder_incremental_state_scripting(self._cache, order)

    @torch.no_grad()
    def read(self, previous: Tensor, is_incremental: bool) -> None:
        cache = self._cache if is_incremental else None
        self._network.decoder.extract_features(previous, encoder_out=self._encoded, incremental_state=cache)


def _follow(network: Any, interventions: DecoderInterventions, donors: Sequence[_DonorRun]) -> None:
    """Keep the interventions and the donors in step with a search, which reorders the encoder's output as its rows."""
    reorder, extract = network.encoder.reorder_encoder_out, network.decoder.extract_features

    def reordered(encoder_out: Any, order: Tensor) -> Any:
        interventions.reorder(order)
        for donor in donors:
            donor.reorder(order)
        return reorder(encoder_out, order)

    def extracted(previous: Tensor, encoder_out: Any = None, incremental_state: Any = None, **options: Any) -> Any:
        for donor in donors:
            donor.read(previous, incremental_state is not None)
        return extract(previous, encoder_out=encoder_out, incremental_state=incremental_state, **options)

    network.encoder.reorder_encoder_out, network.decoder.extract_features = reordered, extracted
