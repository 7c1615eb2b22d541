"""Runs models on a batch with edits, recording and the tuned path. Every route to a model ends here."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property, partial
from typing import Any

import torch
from fairseq import utils
from torch import Tensor

from fairseq_neuron_steer.edits.interventions import BatchEditor
from fairseq_neuron_steer.edits.model_info import ModelInfo
from fairseq_neuron_steer.edits.plan import MemberPlan, Plan
from fairseq_neuron_steer.edits.settings import RecordSettings, RunSettings
from fairseq_neuron_steer.files.errors import UserError, notify
from fairseq_neuron_steer.modeling import sites
from fairseq_neuron_steer.modeling.search import SourceLimitedSearch
from fairseq_neuron_steer.modeling.tuned import TunedPath, can_be_tuned, weights_state
from fairseq_neuron_steer.plugin.sources import Sources
from fairseq_neuron_steer.records.recording import BatchRecorder
from fairseq_neuron_steer.text.sentences import Sentence

Hypotheses = list[dict[str, Tensor]]
Sample = dict[str, Any]


def source_limit(task: Any, models: Sequence[Any]) -> int:
    """The most source tokens that the task and all the models take."""
    limit = utils.resolve_max_positions(task.max_positions(), *(model.max_positions() for model in models))
    if isinstance(limit, dict):
        limit = next(iter(limit.values()))
    return int(limit[0] if isinstance(limit, tuple) else limit)


class Driver:
    def __init__(self, models: Sequence[Any], sources: Sources, settings: RunSettings) -> None:
        self.models, self.sources, self.settings = list(models), sources, settings
        self.plan = Plan([MemberPlan() for _ in models])
        self._tuned: TunedPath | None = None
        if settings.precision != "fp32" and not can_be_tuned(self.models):
            raise UserError(
                f"--precision {settings.precision} needs a float32 model on the CPU; drop it, or --fp16 and the GPU"
            )

    @cached_property
    def members(self) -> list[ModelInfo]:
        return [sites.describe(model.encoder) for model in self.models]

    def tuned_linears(self) -> AbstractContextManager[None]:
        """Speeds up the models' own forward and backward passes, with their weights frozen."""
        tuned = self._tuned_path()
        return nullcontext() if tuned is None else tuned.linears()

    @contextmanager
    def editing(
        self, sample: Sample, sentences: Sequence[Sentence], record: RecordSettings | None = None
    ) -> Iterator[BatchRecorder | None]:
        """Apply the plan, and record if asked, whenever an encoder runs on this sample inside the block."""
        src_tokens = sample["net_input"]["src_tokens"]
        batch = self.sources.batch(src_tokens, sentences)
        recorder = None if record is None else BatchRecorder(record, self.members, batch)

        def tap(member: int, editor: BatchEditor, site: str, layer: int, hidden: Tensor) -> Tensor:
            if site in editor.sites:
                hidden = editor(site, layer, hidden)
            if site == "final" and editor.sites and not torch.isfinite(hidden.sum(dtype=torch.float32)):
                raise UserError("the edits make the activations overflow; lower their strength or value")
            if recorder is not None:
                recorder.capture(member, site, layer, hidden)
            return hidden

        with ExitStack() as stack:
            for member, (model, edits) in enumerate(zip(self.models, self.plan.members, strict=True)):
                editor = BatchEditor(edits.additions, edits.assignments, batch)
                if wanted := editor.sites | (recorder.sites(member) if recorder else set()):
                    stack.enter_context(
                        sites.tapped(
                            model.encoder, wanted | {"final"}, src_tokens.shape[1], partial(tap, member, editor)
                        )
                    )
            yield recorder

    def record(self, sample: Sample, sentences: Sequence[Sentence], settings: RecordSettings) -> BatchRecorder:
        with torch.inference_mode(), self.tuned_linears(), self.editing(sample, sentences, settings) as recorder:
            for model in self.models:
                model.encoder.forward_torchscript(sample["net_input"])
        assert recorder is not None
        return recorder

    def generate(
        self,
        inference_step: Callable[..., list[Hypotheses]],
        generator: Any,
        sample: Sample,
        sentences: Sequence[Sentence],
        record: RecordSettings | None = None,
        attend: bool = False,
        **options: Any,
    ) -> tuple[list[Hypotheses], BatchRecorder | None]:
        """Run a task's `inference_step`. A sentence with no tokens gets an empty hypothesis, not an invented one."""
        results = [_empty_hypotheses(generator) for _ in sentences]
        rows = [row for row, sentence in enumerate(sentences) if sentence.ids]
        if not rows:
            return results, None
        if len(rows) < len(sentences):
            sample, options = _only_rows(sample, rows, len(sentences)), _only_rows(options, rows, len(sentences))
            _trim_padding(sample, self.sources.pad)
        kept = [sentences[row] for row in rows]
        tuned = self._tuned_path()
        with (
            tuned.generating(generator, attend) if tuned else nullcontext(),
            self.editing(sample, kept, record) as recorder,
        ):
            decoded = inference_step(generator, self.models, sample, **options)
        for row, sentence, hypotheses, limit in zip(
            rows, kept, decoded, _length_limits(generator, sample), strict=True
        ):
            results[row] = hypotheses
            if limit is not None and len(hypotheses[0]["tokens"]) > limit:
                notify(f"{sentence.place}: the translation was cut off at {limit} tokens; --max-len-b raises the limit")
        return results, recorder

    def _tuned_path(self) -> TunedPath | None:
        if not self.settings.fast_path or not can_be_tuned(self.models):
            return None
        if self._tuned is None or self._tuned.state != weights_state(self.models):
            self._tuned = TunedPath(self.models, self.settings.precision)
        return self._tuned


def _empty_hypotheses(generator: Any) -> Hypotheses:
    nothing = torch.empty(0)
    scores = {"score": torch.tensor(0.0), "positional_scores": torch.zeros(1)}
    return [{"tokens": torch.tensor([generator.eos]), "attention": nothing, "alignment": nothing, **scores}]


def _only_rows(value: Any, rows: list[int], count: int) -> Any:
    if isinstance(value, dict):
        return {key: _only_rows(item, rows, count) for key, item in value.items()}
    return value[rows] if isinstance(value, Tensor) and value.dim() and len(value) == count else value


def _trim_padding(sample: Sample, pad: int) -> None:
    """Drop the columns that only a removed row filled: an overlong one would pass the model's positions."""
    for holder, key in (
        (sample["net_input"], "src_tokens"),
        (sample["net_input"], "prev_output_tokens"),
        (sample, "target"),
    ):
        if holder.get(key) is not None:
            holder[key] = holder[key][:, holder[key].ne(pad).any(dim=0)]


def _length_limits(generator: Any, sample: Sample) -> list[int | None]:
    src_tokens = sample["net_input"]["src_tokens"]
    if not hasattr(generator, "max_len_b") or generator.match_source_len:
        return [None] * len(src_tokens)
    is_own = isinstance(generator.search, SourceLimitedSearch)
    lengths = sample["net_input"]["src_lengths"].tolist() if is_own else [src_tokens.shape[1]] * len(src_tokens)
    return [min(int(generator.max_len_a * length + generator.max_len_b), generator.max_len - 1) for length in lengths]
