"""One run of fairseq-generate or fairseq-interactive, and the task mixin of each."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from fairseq import utils
from omegaconf import OmegaConf

from fairseq_neuron_steer.edits.aiming import split_inline
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import Flags
from fairseq_neuron_steer.engine.core import Engine
from fairseq_neuron_steer.engine.notices import Notices
from fairseq_neuron_steer.engine.requests import Request, Result
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import input_name, is_rereadable, read_lines
from fairseq_neuron_steer.files.output import refuse_overwriting, text_output
from fairseq_neuron_steer.modeling.checkpoints import check_finite
from fairseq_neuron_steer.modeling.folders import model_flags
from fairseq_neuron_steer.modeling.sources import Sample, Sources
from fairseq_neuron_steer.plugin.replace_unk import UnknownWords
from fairseq_neuron_steer.plugin.task import Route, SteeredTask
from fairseq_neuron_steer.text.batching import windows
from fairseq_neuron_steer.text.sentences import Overlong, Sentence


class Run:
    """What the flags ask of one command. `outputs` holds its files, which appear only if it ends well."""

    def __init__(self, cfg: Any, flags: Flags, outputs: ExitStack) -> None:
        if cfg.common_eval.path is None:
            raise UserError("no model is named; add --path MODEL.pt")
        self.cfg, self.flags, self.outputs = cfg, flags, outputs
        self.paths = utils.split_paths(cfg.common_eval.path)
        refuse_overwriting([flags.dump_path], [*self.paths, *_files_read(cfg), *flags.steering.files()])
        self._replace_unk, cfg.generation.replace_unk = cfg.generation.replace_unk, None
        self.overlong = Overlong.by_flag(cfg.dataset.skip_invalid_size_inputs_valid_test)
        self.task: Any = None
        self.models: list[Any] = []
        self.plan = Plan()
        self.writer: Any = None
        self.lines: int | None = None
        self.has_decoded = False

    def start(self, steps: Sequence[Any] = ()) -> None:
        """Check everything that can be checked against the loaded models, before any decoding."""
        flags = self.flags
        check_finite(self.models, self.paths)
        self.sources = Sources(self.task, self.models, steps)
        self.engine = Engine(self.task, self.models, self.sources, flags.run, self.cfg.generation)
        self.engine.owns_models = True
        self.engine.origins = [model_flags(path, self.cfg.common.user_dir) for path in self.paths]
        self._notices = Notices(self.sources)
        self.unknown_words = UnknownWords(self._replace_unk, self.task.target_dictionary) if self._replace_unk else None
        if flags.steering.has_edits:
            self.plan = Plan.build(flags.steering, self.engine.describe(), flags.encoding)
        if flags.record is not None:
            # Not at import, when fairseq-fixed has just turned on the debug lines that h5py would fill.
            from fairseq_neuron_steer.records.writer import writing_activations

            self.writer = self.outputs.enter_context(writing_activations(flags.record, self.engine.describe()))

    def request(self, sentence: Sentence) -> Request:
        return Request(sentence, self.plan.aims(sentence), record=self.flags.record)

    def deliver(self, result: Result) -> None:
        self.has_decoded = True
        self._notices.of_result(result)
        if self.writer is not None:
            self.writer.add(result.sentence.index, result.recording)

    def reached_end(self, lines: int) -> None:
        self.lines = lines
        self.plan.check_count(lines)
        if self.writer is not None:
            self.writer.lines = lines


def _files_read(cfg: Any) -> Iterator[str]:
    """The data, its dictionaries, and each file that a flag names."""
    for group in filter(None, (cfg.task, cfg.bpe, cfg.generation, cfg.interactive)):
        values: Any = vars(group) if isinstance(group, Namespace) else OmegaConf.to_container(group)
        yield from (value for value in values.values() if isinstance(value, str) and os.path.isfile(value))
    for folder in utils.split_paths(getattr(cfg.task, "data", None) or ""):
        for pattern in ("dict*.txt", "*.bin", "*.idx", "*.*-*.*"):
            yield from (str(file) for file in Path(folder).glob(pattern) if file.suffix not in (".hdf5", ".h5"))


class _CommandTask(SteeredTask):
    run: Run

    def join(self, run: Run) -> None:
        if getattr(self, "source_dictionary", None) is None:
            raise UserError(f"the task {type(self).__name__} does not translate text; run it without the plugin")
        self.run, run.task = run, self

    def requests_of(self, sample: Sample) -> Sequence[Request]:
        raise NotImplementedError

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        self.run.models.append(super().build_model(cfg, from_checkpoint))
        return self.run.models[-1]

    def typed_pieces(self, sentence: Sentence) -> Sequence[str]:
        return sentence.pieces

    def inference_step(self, generator: Any, models: Any, sample: Sample, *args: Any, **options: Any) -> Any:
        run, requests = self.run, self.requests_of(sample)
        route = Route(run.engine, lambda _: requests, run.deliver, attend=run.unknown_words is not None)
        found = super().inference_step(generator, models, sample, *args, route=route, **options)
        if run.unknown_words is not None:
            pads_left = not sample["net_input"]["src_tokens"][:, -1].eq(run.sources.dictionary.pad()).any()
            for request, hypotheses in zip(requests, found, strict=True):
                for hypothesis in hypotheses:
                    run.unknown_words.replace(
                        hypothesis, request.sentence, self.typed_pieces(request.sentence), pads_left
                    )
        return found


class GenerateTask(_CommandTask):
    _overlong: dict[int, Sentence]

    @staticmethod
    def before(run: Run) -> None:
        if run.flags.steering.inline:
            raise UserError("--steer-inline needs text input; use fairseq-interactive, or --steer-words here")
        if folder := run.cfg.common_eval.results_path:
            # fairseq's own results file would look whole after a failure.
            output = text_output(os.path.join(folder, f"generate-{run.cfg.dataset.gen_subset}.txt"))
            run.outputs.enter_context(redirect_stdout(run.outputs.enter_context(output)))
            run.cfg.common_eval.results_path = None

    @property
    def _input_name(self) -> str:
        return f"the {self.run.cfg.dataset.gen_subset} set"

    def requests_of(self, sample: Sample) -> list[Request]:
        rows = zip(sample["net_input"]["src_tokens"].cpu(), sample["id"].tolist(), strict=True)
        sentences = (self._overlong.get(i) or self.run.sources.from_tokens(row, i, self._input_name) for row, i in rows)
        return list(map(self.run.request, sentences))

    def typed_pieces(self, sentence: Sentence) -> Sequence[str]:
        """Raw data still has the words that the dictionary lacks."""
        source: Any = getattr(self.dataset(self.run.cfg.dataset.gen_subset), "src", None)
        pieces = source.get_original_text(sentence.index).split() if hasattr(source, "get_original_text") else []
        return pieces if len(pieces) == len(sentence.ids) else sentence.pieces

    def get_batch_iterator(self, dataset: Any, **options: Any) -> Any:
        run, self._overlong = self.run, {}
        if not len(dataset):
            raise UserError(f"{self._input_name} has no sentences; check --gen-subset and the data folder")
        # The input is binarised, but donors are text.
        is_patched = run.flags.steering.patch_from is not None
        run.start([self.build_tokenizer(run.cfg.tokenizer), self.build_bpe(run.cfg.bpe)] if is_patched else [])
        run.reached_end(len(dataset))
        if run.plan.words or run.plan.donors:
            for index in range(len(dataset)):
                self.requests_of(dataset.collater([dataset[index]]))
        # Any other multiple makes fairseq drop the last batch.
        options["required_batch_size_multiple"] = 1
        # fairseq accepts --num-shards and --shard-id, and then reads the distributed settings instead.
        shards, shard = run.cfg.dataset.num_shards, run.cfg.dataset.shard_id
        if not 0 <= shard < shards:
            raise UserError(f"--shard-id {shard} is not one of {shards} shards; count from 0, and give --num-shards")
        if shards > 1:
            options.update(num_shards=shards, shard_id=shard)
        return super().get_batch_iterator(dataset=dataset, **options)

    def filter_indices_by_size(self, indices: np.ndarray, dataset: Any, limits: Any, *_: Any, **__: Any) -> np.ndarray:
        """An overlong sentence is named, and if it is skipped it keeps its place as an empty result."""
        for index in sorted(map(int, dataset.filter_indices_by_size(indices, limits)[1])):
            length, limit = dataset.num_tokens(index), self.run.sources.max_tokens
            self._overlong[index] = self.run.overlong.apply(Sentence(index, self._input_name), length, limit)
        return indices


class InteractiveTask(_CommandTask):
    _buffer: Sequence[Request] = ()
    _batch: Sequence[Request] = ()

    @staticmethod
    def before(run: Run) -> None:
        if run.cfg.generation.print_alignment == "soft":
            raise UserError("fairseq-interactive prints only hard alignments; drop 'soft', or use fairseq-generate")

    def buffered_read(self, path: str, buffer_size: int) -> Iterator[list[str]]:
        """In place of the command's reader. A file is checked to its end first."""
        run = self.run
        run.start([self.build_tokenizer(run.cfg.tokenizer), self.build_bpe(run.cfg.bpe)])
        if is_rereadable(path):
            run.reached_end(sum(1 for _ in self._read(path)))
        count = 0
        for entries in windows(self._read(path), buffer_size, buffer_size):
            self._buffer, constraints = zip(*entries, strict=True)
            count += len(entries)
            yield list(constraints)
        run.reached_end(count)

    def _read(self, path: str) -> Iterator[tuple[Request, str]]:
        """Each request, and the line that fairseq gets: it looks there only for constraints, after a tab."""
        run = self.run
        for index, line in enumerate(read_lines(path, run.flags.encoding)):
            constraints = ""
            if run.cfg.generation.constraints:
                settings, rest = split_inline(line)
                text, tab, constraints = rest.strip().partition("\t")
                line, constraints = text if settings is None else f"{settings}\t{text}", tab + constraints
            yield run.request(run.sources.from_line(line, index, input_name(path), run.overlong)), constraints

    def get_interactive_tokens_and_lengths(self, _lines: list[str], _encode: Any) -> tuple[list[Any], list[int]]:
        tokens = [self.run.sources.untagged(request.sentence) for request in self._buffer]
        return tokens, [len(row) for row in tokens]

    def get_batch_iterator(self, *args: Any, **options: Any) -> Any:
        """The command drops a sample's ids, so note which requests each batch holds as it passes."""
        epochs = super().get_batch_iterator(*args, **options)

        def next_epoch_itr(**how: Any) -> Iterator[Sample]:
            for sample in epochs.next_epoch_itr(**how):
                self._batch = [self._buffer[row] for row in sample["id"].tolist()]
                yield sample

        return SimpleNamespace(next_epoch_itr=next_epoch_itr)

    def requests_of(self, sample: Sample) -> Sequence[Request]:
        return self._batch
