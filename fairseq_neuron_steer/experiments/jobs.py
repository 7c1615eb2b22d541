"""Work on a corpus, cut into jobs. The cuts depend only on the text, so results do not depend on where jobs run."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.records.recording import BatchRecorder
from fairseq_neuron_steer.text.batching import batches, windows
from fairseq_neuron_steer.text.sentences import Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator

_SORTED_TOGETHER = 2048
_JOB_SENTENCES = 320
_BATCHES_IN_A_JOB = 4
_TOKENS_A_SENTENCE = 32
# A job's activations are held in memory, so these jobs are smaller.
_RECORDED_TOKENS = 1536
_DUMPED_TOKENS = 5120


@dataclass(frozen=True)
class Search:
    """The keywords of `Translator.translate`."""

    beam: int = 5
    batch_size: int | None = None
    max_len_b: int | None = None

    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Work:
    """What to do with each sentence under a plan's edits: translate it, record it, or both."""

    plan: Plan
    search: Search | None = None
    record: RecordSettings | None = None

    def windows(self, sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
        """The stretches of input that are sorted together. At a batch size of 1, each line is answered at once."""
        if self.search is None:
            return windows(sentences, _SORTED_TOGETHER, _SORTED_TOGETHER)
        if self.search.batch_size == 1:
            return windows(sentences, 1, 1)
        return windows(sentences, self._job_size()[0], _SORTED_TOGETHER)

    def jobs(self, window: Sequence[Sentence]) -> list[Job]:
        """Sentences of like length. A window of blank lines still gets one job, which has nothing to do."""
        return [Job(self, chunk) for chunk in batches(window, *self._job_size())] or [Job(self, [])]

    def _job_size(self) -> tuple[int, int]:
        if self.search is None:
            return _RECORDED_TOKENS, _RECORDED_TOKENS
        sentences = _BATCHES_IN_A_JOB * self.search.batch_size if self.search.batch_size else _JOB_SENTENCES
        tokens = sentences * _TOKENS_A_SENTENCE * (2 if self.search.batch_size else 1)
        return sentences, min(tokens, _DUMPED_TOKENS) if self.record else tokens


class Recorded(NamedTuple):
    """The arguments of `ActivationWriter.append`."""

    lines: Sequence[int]
    words: Sequence[Sequence[str]]
    counts: Sequence[int]
    arrays: Sequence[Mapping[str, np.ndarray]]


@dataclass
class Outcome:
    """`translations` are in the order of the job's sentences. `notices` is what the job wrote to standard error."""

    translations: list[str] = field(default_factory=list)
    recorded: list[Recorded] = field(default_factory=list)
    notices: str = ""


@dataclass(frozen=True)
class Job:
    work: Work
    sentences: Sequence[Sentence]

    def run(self, model: Translator) -> Outcome:
        work, outcome = self.work, Outcome()
        dump = None if work.record is None else _Collector(work.record, outcome.recorded)
        with redirect_stderr(io.StringIO()) as notices, model.following(work.plan):
            if work.search is not None:
                translations = model.translate_stream(self.sentences, dump=dump, **work.search.keywords())
                outcome.translations += translations
            elif dump is not None:
                for recorded in model.recorded_batches(self.sentences, dump.settings):
                    dump.add(recorded)
        outcome.notices = notices.getvalue()
        return outcome

    def portable(self) -> Job:
        """The same job without what ties it to this process. Each sentence already has its own word numbers."""
        plan = self.work.plan
        needs_words = self.work.record is not None or plan.inline or plan.words is not None
        sentences = [replace(s, align=partial(list, s.word_of_piece if needs_words else ())) for s in self.sentences]
        return Job(replace(self.work, plan=replace(plan, words=None)), sentences)


@dataclass
class _Collector:
    """Stands where the model expects an ActivationWriter."""

    settings: RecordSettings
    recorded: list[Recorded]
    lines: int = 0

    def add(self, batch: BatchRecorder) -> None:
        lines = [sentence.index for sentence in batch.sentences]
        self.recorded.append(Recorded(lines, batch.labels, batch.counts, batch.arrays()))
