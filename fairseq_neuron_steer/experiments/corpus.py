"""Translating or recording a whole text as a stream, here or on a cluster."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fairseq_neuron_steer.experiments.jobs import Work
from fairseq_neuron_steer.experiments.resuming import resuming
from fairseq_neuron_steer.experiments.runners import Runner, Submitter, run_windows
from fairseq_neuron_steer.files.lines import input_name, is_rereadable, read_lines
from fairseq_neuron_steer.files.output import text_output
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.records.recording import check_recordable
from fairseq_neuron_steer.records.writer import writing_activations
from fairseq_neuron_steer.text.sentences import Sentence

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

    def sentences(self, lines: Iterable[str], model: Translator, work: Work, quiet: bool = False) -> Iterator[Sentence]:
        name, count = input_name(self.path), 0
        for count, line in enumerate(lines, start=1):
            sentence = model.driver.sources.from_line(line, count - 1, work.plan, name, self.skip_overlong, quiet)
            if work.record is not None:
                check_recordable(sentence, work.record)
            yield sentence
        if work.plan.words is not None:
            work.plan.words.check_count(count)


def run_corpus(runner: Runner, work: Work, corpus: Corpus, output: str | None, resume: bool = False) -> None:
    """`output` gets the translations, if there are any. A file is checked to its end before work starts."""
    model, total = runner.model.translator, None
    if is_rereadable(corpus.path):
        total = sum(1 for _ in corpus.sentences(corpus.lines(), model, work, quiet=True))
    with ExitStack() as stack:
        submitter: Submitter = runner
        if resume:
            submitter = stack.enter_context(resuming(runner, work, str(output)))
        text = stack.enter_context(text_output(output)) if work.search else None
        dump = stack.enter_context(writing_activations(work.record, model.driver.members)) if work.record else None
        bar = stack.enter_context(progress(None, "translating" if work.search else "recording", total))
        windows = work.windows(corpus.sentences(corpus.lines(), model, work))
        for finished in run_windows(submitter, ((work, window) for window in windows), dump):
            sys.stderr.write(finished.notices)
            if text is not None:
                for line in finished.lines:
                    text.write(line + "\n")
            bar.update(len(finished.lines))
