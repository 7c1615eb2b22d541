"""The engine. Every route to a model ends here."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from types import SimpleNamespace
from typing import Any

import torch
from omegaconf import OmegaConf

from fairseq_neuron_steer.edits.decoder_interventions import DecoderInterventions
from fairseq_neuron_steer.edits.interventions import Interventions
from fairseq_neuron_steer.edits.model_info import ModelInfo
from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.engine import donors, padded
from fairseq_neuron_steer.engine import generator as stock
from fairseq_neuron_steer.engine.cpu.jobs import BeamRules, Job
from fairseq_neuron_steer.engine.cpu.library import entry_point
from fairseq_neuron_steer.engine.fast_path import (
    FastPath,
    beam_rules,
    is_plain_beam_search,
    weights_state,
    with_padded_attention,
)
from fairseq_neuron_steer.engine.packed import can_be_packed
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.files import shell
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling import sites
from fairseq_neuron_steer.modeling.encoder import wrap_model
from fairseq_neuron_steer.modeling.saved_task import languages_of
from fairseq_neuron_steer.modeling.sources import Sample, Sources
from fairseq_neuron_steer.modeling.targets import Targets
from fairseq_neuron_steer.records.recording import BatchRecorder, Tape

_REPACKING = threading.Lock()


class Engine:
    """Any number of threads may call at once. A search overrides `defaults`, and they fairseq's config `generation`."""

    # Set by a command, whose models nothing else can change, so that they are not checked at every call.
    owns_models = False
    # For each member, the flags of neuron-steer that load it, where they are known.
    origins: Sequence[str] = ()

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
        self.models = [wrap_model(model) for model in models]
        self._generation, self._defaults = generation, defaults or {}
        self._fast: FastPath | None = None
        if settings.precision != "fp32" and not can_be_packed(self.models):
            raise UserError(
                f"--precision {settings.precision} needs a float32 model on the CPU; drop it, or --fp16 and the GPU"
            )

    @property
    def device(self) -> torch.device:
        return next(self.models[0].parameters()).device

    @cached_property
    def targets(self) -> Targets:
        return Targets(self.task)

    def describe(self) -> list[ModelInfo]:
        """Each member's sites, languages and fingerprint, as its weights are now."""
        return [self._described(*each) for each in itertools.zip_longest(self.models, self.origins)]

    def _described(self, model: Any, origin: str | None) -> ModelInfo:
        source, target = languages_of(self.task, model)
        info = sites.describe(model.encoder, getattr(model, "decoder", None))
        flags = f"{origin or info.flags} {shell.flags(s=source, t=target)}"
        # T5's prefix decides what it reads too, so there the name of the data's files says nothing.
        return replace(info, source_lang=None if info.prefix else source, target_lang=target, flags=flags)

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
        run, waiting = partial(self._run, self.fast_path(), cache(self.describe)), iter(requests)
        for is_patched, alike in itertools.groupby(waiting, lambda request: request.is_patched):
            if is_patched:
                # All the rest, or the batches would end at every line that has no patch.
                yield from donors.run_patched(self.sources, run, itertools.chain([next(alike)], waiting))
                return
            yield from run(alike)

    def _run(
        self, fast: FastPath | None, describe: Callable[[], Sequence[ModelInfo]], requests: Iterable[Request]
    ) -> Iterator[Result]:
        scheduler = fast.scheduler() if fast else None
        for (search, _, _, needs_modules), alike in itertools.groupby(
            requests, lambda r: (r.search, r.record, r.positions, r.needs_modules)
        ):
            generator = search and self.generator(search)
            rules = self._rules_by_length(generator) if generator else lambda _: None
            if scheduler is None or rules is None or needs_modules:
                yield from padded.run(self, fast, generator, search, alike)
                continue
            jobs = (self._job(each, rules(len(each.sentence.tokens)), describe) for each in alike)
            results = scheduler.run(jobs, 1 if search and search.batch_size == 1 else None)
            yield from map(partial(padded.never_empty, generator), results)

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
        run = partial(self._run_batch, step, generator, attend)
        if any(request.is_patched for request in requests):
            return donors.run_patched_batch(self.sources, self.run, run, sample, requests, options)
        return run(sample, requests, options)

    def _run_batch(
        self,
        step: stock.InferenceStep,
        generator: Any,
        attend: bool,
        sample: Sample,
        requests: Sequence[Request],
        options: Mapping[str, Any],
    ) -> list[Result]:
        fast, src_tokens = self.fast_path(), sample["net_input"]["src_tokens"]
        is_plain = is_plain_beam_search(generator, self.models) and not any(each.needs_modules for each in requests)
        scheduler = fast.scheduler() if fast and is_plain else None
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
                return [padded.never_empty(generator, result) for result in results]
        return padded.run_batch(self, fast, step, generator, sample, requests, False, **options)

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
            members = range(len(self.models))
            job.interventions = [Interventions(batch, [request.aims], m, job.recorder, job.overflowed) for m in members]
            if request.record and request.records_decoder:
                job.tape = Tape(request.record, describe())
                job.record_output = partial(self.targets.recording, job.tape, sentence)
            if job.tape or any(each.in_decoder for each in request.aims):
                job.decoder_interventions = [
                    DecoderInterventions([request.aims], member, job.tape, job.overflowed) for member in members
                ]
        return job
