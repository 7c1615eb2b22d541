"""One run of fairseq-generate or fairseq-interactive. Patches last for the run and reach only its own task."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from fairseq import checkpoint_utils, tasks, utils

from fairseq_neuron_steer.edits import aiming
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import Request
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.lines import input_name, is_rereadable, read_lines
from fairseq_neuron_steer.files.output import refuse_overwriting, text_output
from fairseq_neuron_steer.modeling.overriding import overriding
from fairseq_neuron_steer.plugin.checkpoints import check_finite
from fairseq_neuron_steer.plugin.driver import Driver, Hypotheses, Sample, source_limit
from fairseq_neuron_steer.plugin.sources import Sources, refuse_overlong
from fairseq_neuron_steer.records.recording import check_recordable
from fairseq_neuron_steer.records.writer import ActivationWriter, writing_activations
from fairseq_neuron_steer.text.sentences import Sentence


class _Run:
    def __init__(self, command: ModuleType, cfg: Any, request: Request) -> None:
        self.command, self.cfg, self.request = command, cfg, request
        self.skip_overlong = cfg.dataset.skip_invalid_size_inputs_valid_test
        self.stack = ExitStack()
        self.task: Any = None
        self.models: Sequence[Any] = ()
        self.writer: ActivationWriter | None = None
        self.has_decoded = False
        self.driver: Driver

    def run(self, main: Callable[[Any], Any]) -> Any:
        if self.cfg.common_eval.path is None:
            raise UserError("no model is named; add --path MODEL.pt")
        self.paths = utils.split_paths(self.cfg.common_eval.path)
        inputs = [*self.paths, self.cfg.interactive.input, *self.request.steering.files()]
        refuse_overwriting([self.request.dump_path], inputs)
        with self.stack:
            self.wrap(tasks, setup_task=self._setup_task)
            self.wrap(checkpoint_utils, load_model_ensemble=self._load_models)
            try:
                return self.call(main)
            except Exception as error:
                # fairseq checks its own flags with assertions and bare exceptions.
                if type(error) in (AssertionError, Exception) and error.args and not self.has_decoded:
                    raise UserError(f"fairseq refuses these settings: {error}") from error
                raise

    def call(self, main: Callable[[Any], Any]) -> Any:
        raise NotImplementedError

    def sentences_of(self, sample: Sample) -> Sequence[Sentence]:
        raise NotImplementedError

    def wrap(self, target: object, **wrappers: Callable[..., Any]) -> None:
        """Until the run ends, call each wrapper instead, with the function it replaces as its first argument."""
        wrapped = {name: partial(wrapper, getattr(target, name)) for name, wrapper in wrappers.items()}
        self.stack.enter_context(overriding(target, **wrapped))

    def wrap_task(self) -> None:
        self.wrap(self.task, inference_step=self._inference_step)

    def start(self, steps: Sequence[Any] = ()) -> None:
        """Check everything that can be checked against the loaded models, before any decoding."""
        request = self.request
        sources = Sources(self.task, source_limit(self.task, self.models), steps)
        self.driver = Driver(self.models, sources, request.run)
        if request.steering.has_edits:
            self.driver.plan = Plan.build(request.steering, self.driver.members, request.encoding)
        if request.record is not None:
            self.writer = self.stack.enter_context(writing_activations(request.record, self.driver.members))

    def reached_end(self, lines: int) -> None:
        if self.driver.plan.words is not None:
            self.driver.plan.words.check_count(lines)
        if self.writer is not None:
            self.writer.lines = lines

    def _setup_task(self, setup_task: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """The command's own task is the first. Later ones, such as that of --lm-path, are left alone."""
        task = setup_task(*args, **kwargs)
        if self.task is None:
            if getattr(task, "source_dictionary", None) is None:
                raise UserError(f"the task {type(task).__name__} does not translate text; run it without the plugin")
            self.task = task
            self.wrap_task()
        return task

    def _load_models(self, load: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        models, cfg = load(*args, **kwargs)
        if not self.models:
            check_finite(models, self.paths)
            self.models = models
        return models, cfg

    def _inference_step(
        self, step: Callable[..., Any], generator: Any, _models: Any, sample: Sample, **options: Any
    ) -> list[Hypotheses]:
        sentences = self.sentences_of(sample)
        results, recorded = self.driver.generate(step, generator, sample, sentences, self.request.record, **options)
        self.has_decoded = True
        if self.writer is not None and recorded is not None:
            self.writer.add(recorded)
        return results


class GenerateRun(_Run):
    overlong: frozenset[int] = frozenset()

    def call(self, main: Callable[[Any], Any]) -> Any:
        if self.request.steering.inline:
            raise UserError("--steer-inline needs text input; use fairseq-interactive, or --steer-words here")
        subset, folder = self.cfg.dataset.gen_subset, self.cfg.common_eval.results_path
        self.name = f"the {subset} set"
        # fairseq's own results file would look whole after a failure.
        output = self.stack.enter_context(text_output(folder and os.path.join(folder, f"generate-{subset}.txt")))
        self.cfg.common_eval.results_path = None
        self.wrap(self.command, _main=lambda inner, cfg, _output: inner(cfg, output))
        return main(self.cfg)

    def wrap_task(self) -> None:
        super().wrap_task()
        self.wrap(self.task, get_batch_iterator=self._batches, filter_indices_by_size=self._keep_all)

    def sentences_of(self, sample: Sample) -> list[Sentence]:
        rows = zip(sample["net_input"]["src_tokens"].cpu(), sample["id"].tolist(), strict=True)
        from_tokens = partial(self.driver.sources.from_tokens, plan=self.driver.plan, name=self.name)
        return [
            Sentence(index, [], [], [], list) if index in self.overlong else from_tokens(row, index)
            for row, index in rows
        ]

    def _batches(self, get_batch_iterator: Callable[..., Any], dataset: Any, **options: Any) -> Any:
        if not len(dataset):
            raise UserError(f"{self.name} has no sentences; check --gen-subset and the data folder")
        self.start()
        self.reached_end(len(dataset))
        if self.driver.plan.words is not None:
            for index in range(len(dataset)):
                self.sentences_of(dataset.collater([dataset[index]]))
        # Any other multiple makes fairseq drop the last batch.
        options["required_batch_size_multiple"] = 1
        # fairseq accepts --num-shards and --shard-id, and then reads the distributed settings instead.
        shards, shard = self.cfg.dataset.num_shards, self.cfg.dataset.shard_id
        if not 0 <= shard < shards:
            raise UserError(f"--shard-id {shard} is not one of {shards} shards; count from 0, and give --num-shards")
        if shards > 1:
            options.update(num_shards=shards, shard_id=shard)
        return get_batch_iterator(dataset=dataset, **options)

    def _keep_all(self, _filter: Any, indices: np.ndarray, dataset: Any, limits: Any, *_: Any, **__: Any) -> np.ndarray:
        """An overlong sentence is named, and if it is skipped it keeps its place as an empty result."""
        self.overlong = frozenset(map(int, dataset.filter_indices_by_size(indices, limits)[1]))
        for index in sorted(self.overlong):
            place = f"{self.name}, line {index + 1}"
            refuse_overlong(place, dataset.num_tokens(index), self.driver.sources.max_tokens, self.skip_overlong)
        return indices


class InteractiveRun(_Run):
    buffer: Sequence[Sentence] = ()
    batch: Sequence[Sentence] = ()

    def call(self, main: Callable[[Any], Any]) -> Any:
        self.wrap(self.command, buffered_read=self._buffers, make_batches=self._batches)
        return main(self.cfg)

    def wrap_task(self) -> None:
        super().wrap_task()
        self.wrap(self.task, get_interactive_tokens_and_lengths=self._tokens)

    def sentences_of(self, sample: Sample) -> Sequence[Sentence]:
        return self.batch

    def _buffers(self, _stock: Any, path: str, buffer_size: int) -> Iterator[list[str]]:
        self.start([self.task.build_tokenizer(self.cfg.tokenizer), self.task.build_bpe(self.cfg.bpe)])
        if is_rereadable(path):
            self.reached_end(sum(1 for _ in self._read(path, quiet=True)))
        entries: list[tuple[Sentence, str]] = []
        count = 0
        for count, entry in enumerate(self._read(path), start=1):
            entries.append(entry)
            if count % buffer_size == 0:
                yield self._hand_over(entries)
        if entries:
            yield self._hand_over(entries)
        self.reached_end(count)

    def _hand_over(self, entries: list[tuple[Sentence, str]]) -> list[str]:
        self.buffer, lines = zip(*entries, strict=True)
        entries.clear()
        return list(lines)

    def _read(self, path: str, quiet: bool = False) -> Iterator[tuple[Sentence, str]]:
        """Each sentence, and the line that fairseq gets: it looks there only for constraints, after a tab."""
        plan, name = self.driver.plan, input_name(path)
        for index, line in enumerate(read_lines(path, self.request.encoding)):
            constraints = ""
            if self.cfg.generation.constraints:
                with located(f"{name}, line {index + 1}"):
                    settings, rest = aiming.split_inline(line, plan.names) if plan.inline else (None, line)
                text, tab, constraints = rest.strip().partition("\t")
                line, constraints = text if settings is None else f"{settings}\t{text}", tab + constraints
            sentence = self.driver.sources.from_line(line, index, plan, name, self.skip_overlong, quiet)
            if self.request.record is not None:
                check_recordable(sentence, self.request.record)
            yield sentence, constraints

    def _tokens(self, _stock: Any, _lines: list[str], _encode: Any) -> tuple[list[Any], list[int]]:
        tokens = [self.driver.sources.tokens(sentence) for sentence in self.buffer]
        return tokens, [len(row) for row in tokens]

    def _batches(self, make_batches: Callable[..., Any], *args: Any) -> Iterator[Any]:
        """fairseq's sample has no ids here, so note which sentences each batch holds as it passes."""
        for batch in make_batches(*args):
            self.batch = [self.buffer[row] for row in batch.ids.tolist()]
            yield batch
