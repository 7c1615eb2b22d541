"""The engine. Every route to a model ends here."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from omegaconf import open_dict
from torch import nn

from fairseq_neuron_steer.edits.interventions import Interventions
from fairseq_neuron_steer.edits.model_info import ModelInfo
from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.engine import generator as stock
from fairseq_neuron_steer.engine.packed import PackedWeights, can_be_packed
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling import sites
from fairseq_neuron_steer.modeling.encoder import wrap_encoder
from fairseq_neuron_steer.modeling.sources import Sample, Sources
from fairseq_neuron_steer.modeling.wrapping import shadow
from fairseq_neuron_steer.records.recording import BatchRecorder
from fairseq_neuron_steer.text.batching import batches, windows

_DECODED_ROWS = 320
_SOURCE_TOKENS_A_ROW = 32
_ENCODED_TOKENS = 1536
# Sentences that are sorted together. Their activations wait in memory, so recording takes fewer.
_WINDOW, _RECORDED_WINDOW = 2048, 256


class Engine:
    """`generation` is fairseq's config, which a request's search overrides. Any number of threads may call at once."""

    def __init__(self, task: Any, models: Sequence[Any], sources: Sources, generation: Any, settings: RunSettings):
        self.task, self.sources, self.settings = task, sources, settings
        self.models = [wrap_encoder(model) for model in models]
        self._generation = generation
        self._packed: PackedWeights | None = None
        if settings.precision != "fp32" and not can_be_packed(self.models):
            raise UserError(
                f"--precision {settings.precision} needs a float32 model on the CPU; drop it, or --fp16 and the GPU"
            )

    @property
    def device(self) -> torch.device:
        return next(self.models[0].parameters()).device

    def describe(self) -> list[ModelInfo]:
        """Each member's sites and fingerprint, as its weights are now."""
        return [sites.describe(model.encoder) for model in self.models]

    def packed(self) -> PackedWeights | None:
        """The fast path's copy of the weights as they are now. A call asks once."""
        if not self.settings.fast_path or not can_be_packed(self.models):
            return None
        packed = self._packed
        if packed is None or not packed.is_current(self.models):
            packed = self._packed = PackedWeights(self.models, self.settings.precision)
        return packed

    def generator(self, search: Search) -> Any:
        options, keywords = copy.deepcopy(self._generation), search.keywords()
        keywords.pop("batch_size", None)
        if unknown := [name for name in keywords if name not in options]:
            raise UserError(f"'{unknown[0]}' is not one of fairseq's generation options; check its spelling")
        with open_dict(options):
            options.update(keywords)
        return self.task.build_generator(self.models, options)

    def run(self, requests: Iterable[Request]) -> Iterator[Result]:
        """A result for each request, in order and in flat memory."""
        packed = self.packed()
        for (search, record, _), alike in itertools.groupby(requests, lambda r: (r.search, r.record, r.positions)):
            generator = search and self.generator(search)
            size, tokens = _batch_limits(search)
            largest = 1 if size == 1 else _RECORDED_WINDOW if record else _WINDOW
            for window in windows(alike, 4 * size, largest):
                results: dict[Request, Result] = {}
                for rows in batches([len(request.sentence.tokens) for request in window], size, tokens):
                    sample = self.sources.collate([window[row].sentence for row in rows], self.device)
                    batch = [window[rows[row]] for row in sample["id"].tolist()]
                    found = self._through_fairseq(packed, self.task.inference_step, generator, sample, batch, True)
                    results |= zip(batch, found, strict=True)
                yield from (results[request] for request in window)

    def run_batch(
        self,
        step: stock.InferenceStep,
        generator: Any,
        sample: Sample,
        requests: Sequence[Request],
        attend: bool,
        **options: Any,
    ) -> list[Result]:
        """A batch that fairseq made, under its generator's rules. `attend` keeps attention in the hypotheses."""
        return self._through_fairseq(self.packed(), step, generator, sample, requests, False, **options)

    def prepare(
        self,
        packed: PackedWeights | None,
        sample: Sample,
        requests: Sequence[Request],
        recorder: BatchRecorder | None = None,
        overflowed: set[int] | None = None,
        memo: dict[nn.Module, Any] | None = None,
    ) -> list[Any]:
        """Shadows of the models for one sample, on packed weights and with its interventions."""
        memo = {} if memo is None else memo
        networks = [shadow(model, memo) for model in self.models]
        if packed is not None:
            packed.apply(memo)
        batch = self.sources.batch(sample["net_input"]["src_tokens"], [request.sentence for request in requests])
        aims, positions = [request.aims for request in requests], requests[0].positions
        for member, network in enumerate(networks):
            stock.with_interventions(network, Interventions(batch, aims, member, recorder, overflowed, positions))
        return networks

    def _through_fairseq(
        self,
        packed: PackedWeights | None,
        step: stock.InferenceStep,
        generator: Any,
        sample: Sample,
        requests: Sequence[Request],
        own_limits: bool,
        **options: Any,
    ) -> list[Result]:
        """A sentence with no tokens gets an empty hypothesis, not an invented one."""
        results = [Result(r.sentence, [stock.empty_hypothesis(generator)] if generator else ()) for r in requests]
        rows = [row for row, request in enumerate(requests) if request.sentence.ids]
        if not rows:
            return results
        if len(rows) < len(requests):
            sample, options = (stock.only_rows(value, rows, len(requests)) for value in (sample, options))
            stock.trim_padding(sample, self.sources.dictionary.pad())
        kept, src_tokens = [requests[row] for row in rows], sample["net_input"]["src_tokens"]
        recorder = None
        if kept[0].record is not None:
            batch = self.sources.batch(src_tokens, [request.sentence for request in kept])
            recorder = BatchRecorder(kept[0].record, self.describe(), batch)
        overflowed: set[int] = set()
        memo: dict[nn.Module, Any] = {}
        networks = self.prepare(packed, sample, kept, recorder, overflowed, memo)
        decoded = None
        if generator is None:
            with torch.inference_mode():
                for network in networks:
                    network.encoder.forward_torchscript(sample["net_input"])
        else:
            own = shadow(generator, memo) if isinstance(generator, nn.Module) else generator
            if own_limits and stock.length_limit(generator, 0) is not None:
                vars(own).update(search=stock.SourceLimitedSearch(generator), should_set_src_lengths=True)
            decoded = step(own, networks, sample, **options)
        for place, row in enumerate(rows):
            done = partial(replace, results[row])
            if place in overflowed:
                results[row] = done(overflowed=True)
                continue
            results[row] = done(recording=recorder.recording(place) if recorder else None)
            if decoded is not None:
                length = len(kept[place].sentence.tokens) if own_limits else src_tokens.shape[1]
                results[row] = _decoded(results[row], decoded[place], stock.length_limit(generator, length))
        return results


def _decoded(result: Result, hypotheses: Sequence[Any], limit: int | None) -> Result:
    is_cut = limit is not None and len(hypotheses[0]["tokens"]) > limit
    return replace(result, hypotheses=hypotheses, cut_off=limit if is_cut else None)


def _batch_limits(search: Search | None) -> tuple[int, int]:
    """The most sentences and source tokens in a padded batch."""
    if search is None:
        return _ENCODED_TOKENS, _ENCODED_TOKENS
    size = search.batch_size or max(1, min(_DECODED_ROWS // search.beam, _DECODED_ROWS // 2))
    return size, size * _SOURCE_TOKENS_A_ROW * (2 if search.batch_size else 1)
