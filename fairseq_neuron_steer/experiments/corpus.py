"""Translating or recording a whole text as a stream, here or on a cluster."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.engine.notices import Notices
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.experiments.identity import result_key, text_digest
from fairseq_neuron_steer.experiments.model import job_size
from fairseq_neuron_steer.experiments.runners import Runner
from fairseq_neuron_steer.experiments.store import Job, Store
from fairseq_neuron_steer.files.errors import UserError, notify
from fairseq_neuron_steer.files.lines import input_name, is_rereadable, read_bursts, read_lines
from fairseq_neuron_steer.files.output import claimed, remove_partial_files, text_output
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.records.writer import writing_activations
from fairseq_neuron_steer.text.batching import windows
from fairseq_neuron_steer.text.sentences import Overlong, Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator


@dataclass(frozen=True)
class Corpus:
    """A file with one sentence on each line, or standard input for None."""

    path: str | None
    encoding: str = "utf-8"
    skip_overlong: bool = False

    def lines(self) -> Iterator[str]:
        return read_lines(self.path, self.encoding)

    def sentences(self, lines: Iterable[str], model: Translator, start: int = 0) -> Iterator[Sentence]:
        return model.sentences(lines, input_name(self.path), Overlong.by_flag(self.skip_overlong), start)


@dataclass(frozen=True)
class Work:
    """What to do with each sentence under a plan's edits: translate it, record it, or both."""

    plan: Plan
    search: Search | None = None
    record: RecordSettings | None = None

    def requests(self, sentences: Iterable[Sentence]) -> Iterator[Request]:
        return (Request(sentence, self.plan.aims(sentence), self.search, self.record) for sentence in sentences)


def run_corpus(runner: Runner, work: Work, corpus: Corpus, output: str | None, resume: bool = False) -> None:
    """`output` gets the translations, if there are any. A file is checked to its end before work starts."""
    model, total, done = runner.model.translator, None, 0
    if is_rereadable(corpus.path):
        work.plan.check_count(total := sum(1 for _ in work.requests(corpus.sentences(corpus.lines(), model))))
    with ExitStack() as stack:
        store = stack.enter_context(_resuming(str(output), work)) if resume else None
        text = stack.enter_context(text_output(output)) if work.search else None
        dump = stack.enter_context(writing_activations(work.record, model.engine.describe())) if work.record else None
        bar = stack.enter_context(progress(None, "translating" if work.search else "recording", total))
        notices = Notices(model.engine.sources)
        # What a pipe has brought so far is answered before the next line is waited for.
        for lines in [corpus.lines()] if store or total else read_bursts(corpus.path, corpus.encoding):
            sentences = corpus.sentences(lines, model, start=done)
            results = _kept(store, runner, work, sentences) if store else runner.run(work.requests(sentences))
            for result in map(notices.of_result, results):
                if text is not None:
                    text.write(result.text + "\n")
                if dump is not None:
                    dump.add(done, result.recording)
                done += 1
                bar.update()
        work.plan.check_count(done)


def _kept(store: Store, runner: Runner, work: Work, sentences: Iterable[Sentence]) -> Iterator[Result]:
    key = result_key(runner.model.identity, work.plan, work.search, work.record and replace(work.record, path=None))
    size = job_size(work.search)

    def job(chunk: Sequence[Sentence]) -> Job:
        return Job(f"job-{key}-{text_digest(chunk)}", chunk, lambda: work.requests(chunk))

    return itertools.chain.from_iterable(store.results(map(job, windows(sentences, size, size)), runner))


@contextmanager
def _resuming(output: str, work: Work) -> Iterator[Store]:
    """Jobs are kept in OUTPUT.resume/, which goes once the block has ended well."""
    if os.path.exists(output) and not os.path.isfile(output):
        raise UserError(f"--resume keeps its work beside the output, and {output} is not a file; give --output FILE")
    with claimed(f"{output}.resume") as folder:
        for path in {Path(output).resolve(), Path(work.record.path if work.record else output).resolve()}:
            remove_partial_files(path.parent, path.name)
        remove_partial_files(folder)
        store = Store([folder])
        yield store
        if store.reused_lines:
            notify(f"resumed: {store.reused_lines:,} lines were already done")
        for file in folder.glob("job-*"):
            file.unlink()
    # Anything else in there is the user's, and keeps the folder.
    with suppress(OSError):
        (folder / ".lock").unlink(missing_ok=True)
        folder.rmdir()
