"""Running jobs in this process. A cluster and a resumed run differ only in how one job is submitted."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.experiments.identity import digest, file_digest, installed_versions
from fairseq_neuron_steer.experiments.jobs import Job, Outcome, Work
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.text.sentences import Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.records.writer import ActivationWriter
    from fairseq_neuron_steer.translator import Translator

Pending = Callable[[], Outcome]


@dataclass(frozen=True)
class ModelSource:
    """All that another process needs to load the same model."""

    model: str
    checkpoint: str | None = None
    source_lang: str | None = None
    target_lang: str | None = None
    run: RunSettings = field(default_factory=RunSettings)
    device: str | None = None
    user_dir: str | None = None

    def absolute(self) -> ModelSource:
        model = os.path.abspath(self.model) if os.path.exists(self.model) else self.model
        return replace(self, model=model, user_dir=self.user_dir and os.path.abspath(self.user_dir))


class LoadedModel:
    def __init__(self, source: ModelSource) -> None:
        from fairseq_neuron_steer.translator import ModelFolder, Translator

        self.source = source
        place = (source.model, source.checkpoint, source.source_lang, source.target_lang)
        self.files = ModelFolder.find(*place).files()
        self._stamps = _stamps(self.files)
        self.translator: Translator = Translator.load(
            *place, source.run.precision, source.run.fast_path, source.device, source.user_dir
        )

    @property
    def target_lang(self) -> str:
        task = self.translator.task
        return self.source.target_lang or (getattr(task, "args", None) or task.cfg).target_lang

    @cached_property
    def file_digests(self) -> dict[str, str]:
        digests = {file.name: file_digest(file) for file in self.files}
        if (code := self.source.user_dir) is not None:
            digests |= {f"user-dir/{f.relative_to(code)}": file_digest(f) for f in sorted(Path(code).rglob("*.py"))}
        if _stamps(self.files) != self._stamps:
            raise UserError(f"{self.source.model} changed while it was being loaded; work on a copy of it")
        return digests

    @cached_property
    def identity(self) -> str:
        source, release = self.source, installed_versions("fairseq-neuron-steer")
        return digest(self.file_digests, source.source_lang, source.target_lang, source.run, release)


class Submitter(Protocol):
    def submit(self, job: Job) -> Pending:
        """Start the job, or promise to. Calling the result waits for its outcome."""

    def ahead(self) -> int:
        """How many jobs to submit beyond the one that is waited for."""


class Runner:
    """Runs each job here, when its outcome is asked for."""

    def __init__(self, model: LoadedModel) -> None:
        self.model = model

    def submit(self, job: Job) -> Pending:
        return partial(job.run, self.model.translator)

    def ahead(self) -> int:
        return 0


@contextmanager
def running(source: ModelSource, cluster: str | None = None) -> Iterator[Runner]:
    """Load the model, and connect to the Dask scheduler at the address `cluster` if there is one."""
    if cluster is None:
        yield Runner(LoadedModel(source))
        return
    from fairseq_neuron_steer.experiments.cluster import ClusterRunner, connected

    with connected(cluster) as client:
        # This copy checks the edits and the text. The device is the workers'.
        yield ClusterRunner(LoadedModel(replace(source, device="cpu")), source.absolute(), client)


@dataclass(frozen=True)
class Finished:
    """A window's translations in input order, which are empty if it was only recorded."""

    lines: list[str]
    notices: str


def run_windows(
    runner: Submitter, windows: Iterable[tuple[Work, Sequence[Sentence]]], dump: ActivationWriter | None = None
) -> Iterator[Finished]:
    """Finish the windows in order, reading no further ahead than keeps the runner busy. `dump` gets the activations."""
    translations: dict[int, str] = {}
    notices = ""
    for job, outcome, completed in _outcomes(runner, windows):
        translations |= zip((sentence.index for sentence in job.sentences), outcome.translations, strict=False)
        notices += outcome.notices
        if dump is not None:
            while outcome.recorded:
                dump.append(*outcome.recorded.pop(0))
        if completed:
            if dump is not None:
                dump.lines = completed[-1].index + 1
            yield Finished([translations.get(sentence.index, "") for sentence in completed], notices)
            translations, notices = {}, ""


def _outcomes(
    runner: Submitter, windows: Iterable[tuple[Work, Sequence[Sentence]]]
) -> Iterator[tuple[Job, Outcome, Sequence[Sentence]]]:
    """Each job with its outcome, and with its window if it is that window's last."""
    waiting: deque[tuple[Job, Pending, Sequence[Sentence]]] = deque()

    def oldest() -> tuple[Job, Outcome, Sequence[Sentence]]:
        job, pending, completed = waiting.popleft()
        return job, pending(), completed

    for work, window in windows:
        jobs = work.jobs(window)
        for job in jobs:
            waiting.append((job, runner.submit(job), window if job is jobs[-1] else ()))
            while len(waiting) > runner.ahead():
                yield oldest()
    while waiting:
        yield oldest()


def _stamps(files: Iterable[Path]) -> list[tuple[int, int]]:
    return [(status.st_mtime_ns, status.st_size) for status in map(os.stat, files)]
