"""The engine. Every route to a model ends here."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import torch
from omegaconf import OmegaConf
from torch import nn

from fairseq_neuron_steer.edits.interventions import Interventions
from fairseq_neuron_steer.edits.model_info import ModelInfo
from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.engine import generator as stock
from fairseq_neuron_steer.engine.cpu.jobs import BeamRules, Job
from fairseq_neuron_steer.engine.cpu.library import entry_point
from fairseq_neuron_steer.engine.fast_path import (
    FastPath,
    Linears,
    beam_rules,
    is_plain_beam_search,
    use_linears,
    weights_state,
    with_padded_attention,
)
from fairseq_neuron_steer.engine.packed import can_be_packed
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
_REPACKING = threading.Lock()


class Engine:
    """Any number of threads may call at once. A search overrides `defaults`, and they fairseq's config `generation`."""

    # Set by a command, whose models nothing else can change, so that they are not checked at every call.
    owns_models = False

    def __init__(
        self,
        task: Any,
        models: Sequence[Any],
        sources: Sources,
        settings: RunSettings,
        generation: Any,
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        self.task, self.sources, self.settings = task, sources, settings
        self.models = [wrap_encoder(model) for model in models]
        self._generation, self._defaults = generation, defaults or {}
        self._fast: FastPath | None = None
        if settings.precision != "fp32" and not can_be_packed(self.models):
            raise UserError(
                f"--precision {settings.precision} needs a float32 model on the CPU; drop it, or --fp16 and the GPU"
            )

    def __getstate__(self) -> dict[str, Any]:
        """A copy packs its own weights."""
        return vars(self) | {"_fast": None}

    @property
    def device(self) -> torch.device:
        return next(self.models[0].parameters()).device

    def describe(self) -> list[ModelInfo]:
        """Each member's sites and fingerprint, as its weights are now."""
        return [sites.describe(model.encoder) for model in self.models]

    def fast_path(self) -> FastPath | None:
        """For the weights as they are now. A call asks once."""
        if not self.settings.fast_path or not can_be_packed(self.models) or entry_point() is None:
            return None
        state = None if self.owns_models else weights_state(self.models)
        with _REPACKING:
            if self._fast is None or self._fast.state != state:
                self._fast = FastPath(self.models, self.settings.precision, state)
            return self._fast

    def generator(self, search: Search) -> Any:
        options: Any = OmegaConf.to_container(self._generation, enum_to_str=True)
        keywords = {name: value for name, value in search.keywords().items() if name != "batch_size"}
        if unknown := [name for name in keywords if name not in options]:
            raise UserError(f"'{unknown[0]}' is not one of fairseq's generation options; check its spelling")
        return self.task.build_generator(self.models, SimpleNamespace(**{**options, **self._defaults, **keywords}))

    def run(self, requests: Iterable[Request]) -> Iterator[Result]:
        """A result for each request, in order and in flat memory."""
        fast, describe = self.fast_path(), cache(self.describe)
        scheduler = fast.scheduler() if fast else None
        for (search, record, positions), alike in itertools.groupby(
            requests, lambda r: (r.search, r.record, r.positions)
        ):
            generator = search and self.generator(search)
            rules = self._rules_by_length(generator) if generator else lambda _: None
            if scheduler is None or rules is None or not positions:
                yield from self._in_batches(fast, generator, search, bool(record), alike)
                continue
            jobs = (self._job(each, rules(len(each.sentence.tokens)), describe) for each in alike)
            results = scheduler.run(jobs, 1 if search and search.batch_size == 1 else None)
            yield from map(partial(_never_empty, generator), results)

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
        fast, src_tokens = self.fast_path(), sample["net_input"]["src_tokens"]
        scheduler = fast.scheduler() if fast and is_plain_beam_search(generator, self.models) else None
        if scheduler and (opened := stock.opening(partial(step, **options), generator, self.models, sample)):
            start, prefixes = opened[0], [()] * len(requests) if opened[1] is None else opened[1].tolist()
            # By fairseq's rule, the batch's longest source sets the limit.
            limit = stock.length_limit(generator, max(len(request.sentence.tokens) for request in requests)) or 0
            rules = [beam_rules(generator, start, prefix, limit, attend) for prefix in prefixes]
            if None not in rules:
                jobs = list(map(partial(self._job, describe=cache(self.describe)), requests, rules))
                results = list(scheduler.run(jobs, len(jobs) + 1))
                if attend:
                    results = list(map(partial(with_padded_attention, pad=generator.pad), results, src_tokens))
                return [_never_empty(generator, result) for result in results]
        return self._through_fairseq(fast, step, generator, sample, requests, False, **options)

    def _rules_by_length(self, generator: Any) -> Callable[[int], BeamRules | None] | None:
        """Each sentence's own source sets its limit. None if the scheduler cannot follow this generator."""
        sample = self.sources.collate([self.sources.example], self.device)
        opened = is_plain_beam_search(generator, self.models) and stock.opening(
            self.task.inference_step, generator, self.models, sample
        )
        if not opened:
            return None
        start, prefix = opened[0], () if opened[1] is None else opened[1][0].tolist()

        def rules(length: int) -> BeamRules | None:
            return beam_rules(generator, start, prefix, stock.length_limit(generator, length) or 0)

        return rules if rules(1) else None

    def _job(self, request: Request, rules: BeamRules | None, describe: Callable[[], Sequence[ModelInfo]]) -> Job:
        if rules and request.alternatives and len(self.models) == 1:
            rules = replace(rules, alternatives=request.alternatives)
        job, sentence = Job(request, rules), request.sentence
        if not sentence.ids:
            job.future.set_result(Result(sentence))
        elif not self.sources.fits(sentence):
            # The kernels check no bounds.
            raise UserError(f"{sentence.place}: these tokens do not fit the model; encode the line with its dictionary")
        elif request.aims or request.record:
            batch = self.sources.batch(torch.tensor([sentence.tokens]), [sentence])
            job.recorder = BatchRecorder(request.record, describe(), batch) if request.record else None
            job.interventions = [
                Interventions(batch, [request.aims], member, job.recorder, job.overflowed)
                for member in range(len(self.models))
            ]
        return job

    def _in_batches(
        self,
        fast: FastPath | None,
        generator: Any,
        search: Search | None,
        is_recorded: bool,
        requests: Iterable[Request],
    ) -> Iterator[Result]:
        """Padded batches of like length, from a window of the requests."""
        size, tokens = _batch_limits(search)
        for window in windows(requests, 4 * size, 1 if size == 1 else _RECORDED_WINDOW if is_recorded else _WINDOW):
            results: dict[Request, Result] = {}
            for rows in batches([len(request.sentence.tokens) for request in window], size, tokens):
                sample = self.sources.collate([window[row].sentence for row in rows], self.device)
                batch = [window[rows[row]] for row in sample["id"].tolist()]
                found = self._through_fairseq(fast, self.task.inference_step, generator, sample, batch, True)
                results |= zip(batch, found, strict=True)
            yield from (results[request] for request in window)

    def prepare(
        self,
        linears: Linears | None,
        sample: Sample,
        requests: Sequence[Request],
        recorder: BatchRecorder | None = None,
        overflowed: set[int] | None = None,
        memo: dict[nn.Module, Any] | None = None,
    ) -> list[Any]:
        """Shadows of the models for one sample, on packed weights and with its interventions."""
        memo = {} if memo is None else memo
        networks = [shadow(model, memo) for model in self.models]
        use_linears(linears, memo)
        batch = self.sources.batch(sample["net_input"]["src_tokens"], [request.sentence for request in requests])
        aims, positions = [request.aims for request in requests], requests[0].positions
        for member, network in enumerate(networks):
            stock.with_interventions(network, Interventions(batch, aims, member, recorder, overflowed, positions))
        return networks

    def _through_fairseq(
        self,
        fast: FastPath | None,
        step: stock.InferenceStep,
        generator: Any,
        sample: Sample,
        requests: Sequence[Request],
        own_limits: bool,
        **options: Any,
    ) -> list[Result]:
        """A sentence with no tokens gets an empty hypothesis, not an invented one."""
        results = [_never_empty(generator, Result(request.sentence)) for request in requests]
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
        networks = self.prepare(fast.linears if fast else None, sample, kept, recorder, overflowed, memo)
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


def _never_empty(generator: Any, result: Result) -> Result:
    return (
        replace(result, hypotheses=[stock.empty_hypothesis(generator)])
        if generator and not result.hypotheses
        else result
    )


def _decoded(result: Result, hypotheses: Sequence[Any], limit: int | None) -> Result:
    is_cut = limit is not None and len(hypotheses[0]["tokens"]) > limit
    return replace(result, hypotheses=hypotheses, cut_off=limit if is_cut else None)


def _batch_limits(search: Search | None) -> tuple[int, int]:
    """The most sentences and source tokens in a padded batch."""
    if search is None:
        return _ENCODED_TOKENS, _ENCODED_TOKENS
    size = search.batch_size or max(1, min(_DECODED_ROWS // search.beam, _DECODED_ROWS // 2))
    return size, size * _SOURCE_TOKENS_A_ROW * (2 if search.batch_size else 1)
