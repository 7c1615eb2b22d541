"""Translating or recording a whole text as a stream, here or on a cluster."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_neuron_steer.checking.results import LineRequest, LineResult, Tally
from fairseq_neuron_steer.checking.wishes import attribute_of, why_experiment
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.engine.notices import Notices
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.experiments.identity import digest, result_key, text_digest
from fairseq_neuron_steer.experiments.model import job_size
from fairseq_neuron_steer.experiments.runners import Runner
from fairseq_neuron_steer.experiments.store import Job, Store
from fairseq_neuron_steer.files.errors import UserError, notify
from fairseq_neuron_steer.files.lines import input_name, is_rereadable, read_bursts, read_lines
from fairseq_neuron_steer.files.output import claimed, remove_partial_files, text_output
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.language.languages import languages
from fairseq_neuron_steer.language.pipelines import has_pipeline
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
    is_checked: bool = False

    def requests(self, sentences: Iterable[Sentence]) -> Iterator[Request]:
        return (Request(sentence, self.plan.aims(sentence), self.search, self.record) for sentence in sentences)


def run_corpus(
    runner: Runner, work: Work, corpus: Corpus, output: str | None, resume: bool = False, report: str | None = None
) -> Tally:
    """`output` gets the translations, and `report` their verdicts. A file is read to its end before work starts."""
    model, total, done, tally = runner.model.translator, None, 0, Tally()
    if is_rereadable(corpus.path):
        total = 0
        for request in _requests(model, work, corpus, corpus.lines()):
            if isinstance(request, LineRequest):
                model.checker.split(request)
            total += 1
        work.plan.check_count(total)
    with ExitStack() as stack:
        store = stack.enter_context(_resuming(str(output), work)) if resume else None
        text = stack.enter_context(text_output(output)) if work.search else None
        verdicts = stack.enter_context(text_output(report)) if report else None
        dump = stack.enter_context(writing_activations(work.record, model.engine.describe())) if work.record else None
        bar = stack.enter_context(progress(None, "translating" if work.search else "recording", total))
        notices = Notices(model.engine.sources)
        # What a pipe has brought so far is answered before the next line is waited for.
        for lines in [corpus.lines()] if store or total else read_bursts(corpus.path, corpus.encoding):
            requests = _requests(model, work, corpus, lines, done)
            for result in map(
                notices.of_result, _kept(store, runner, work, requests) if store else runner.run(requests)
            ):
                if text is not None:
                    text.write(result.text + "\n")
                if isinstance(result, LineResult):
                    tally.add(result)
                    if verdicts is not None:
                        verdicts.write(json.dumps(result.to_dict(), ensure_ascii=False) + "\n")
                if dump is not None:
                    dump.add(done, result.recording)
                done += 1
                bar.update()
        work.plan.check_count(done)
    return tally


def _requests(model: Translator, work: Work, corpus: Corpus, lines: Iterable[str], start: int = 0) -> Iterator[Request]:
    if not work.is_checked or work.search is None:
        return work.requests(corpus.sentences(lines, model, start))
    overlong = Overlong.by_flag(corpus.skip_overlong)
    return model.checker.requests(lines, work.plan, work.search, work.record, input_name(corpus.path), overlong, start)


def _kept(store: Store, runner: Runner, work: Work, requests: Iterable[Request]) -> Iterator[Result]:
    key = result_key(runner.model.identity, work.plan, work.search, work.record and replace(work.record, path=None))
    size = job_size(work.search)

    def job(chunk: Sequence[Request]) -> Job:
        sentences = [request.sentence for request in chunk]
        return Job(f"job-{key}-{_digest(chunk)}", sentences, lambda: chunk)

    return itertools.chain.from_iterable(store.results(map(job, windows(requests, size, size)), runner))


def _digest(chunk: Sequence[Request]) -> str:
    """Of checked lines, also what their edits ask for, and which parsers there are to look for it."""
    text = text_digest([request.sentence for request in chunk])
    if not isinstance(chunk[0], LineRequest):
        return text
    asked = [(each.sentence.line, why_experiment(each.aims), *map(attribute_of, each.aims)) for each in chunk]
    return digest(text, asked, chunk[0].overlong.name, chunk[0].has_edits, list(map(has_pipeline, languages())))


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
