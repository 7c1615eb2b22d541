"""Keeping each finished job beside the output, so that the same command goes on where a killed one stopped."""

from __future__ import annotations

import glob
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fairseq_neuron_steer.experiments.identity import digest, edit_digest, text_digest
from fairseq_neuron_steer.experiments.jobs import Job, Outcome, Recorded, Work
from fairseq_neuron_steer.experiments.runners import Pending, Runner
from fairseq_neuron_steer.files.errors import UserError, notify
from fairseq_neuron_steer.files.output import claimed, replacing


class Resuming:
    """A job's file is named by the model, the edits, the settings and the text, so a stale one is never found."""

    def __init__(self, runner: Runner, work: Work, folder: Path) -> None:
        self._runner, self._folder = runner, folder
        record = work.record and replace(work.record, path=None)
        self._identity = digest(runner.model.identity, edit_digest(work.plan), work.search, record)
        self.reused_lines = 0

    def submit(self, job: Job) -> Pending:
        file = self._folder / f"job-{digest(self._identity, text_digest(job.sentences))}.npz"
        outcome = _load(file)
        if outcome is None:
            return partial(_saved, self._runner.submit(job), file)
        self.reused_lines += len(job.sentences)
        return lambda: outcome

    def ahead(self) -> int:
        return self._runner.ahead()


@contextmanager
def resuming(runner: Runner, work: Work, output: str) -> Iterator[Resuming]:
    """Jobs are kept in OUTPUT.resume/, which goes once the block has ended well."""
    if os.path.exists(output) and not os.path.isfile(output):
        raise UserError(f"--resume keeps its work beside the output, and {output} is not a file; give --output FILE")
    with claimed(f"{output}.resume") as folder:
        # A killed run could not remove its half-written output, which may be large.
        for orphan in folder.parent.glob(f".{glob.escape(Path(output).name)}.{'?' * 8}.partial"):
            orphan.unlink()
        submitter = Resuming(runner, work, folder)
        yield submitter
        if submitter.reused_lines:
            notify(f"resumed: {submitter.reused_lines:,} lines were already done")
        for pattern in ("job-*.npz", ".job-*.partial"):
            for file in folder.glob(pattern):
                file.unlink()
    # Anything else in there is the user's, and keeps the folder.
    with suppress(OSError):
        (folder / ".lock").unlink(missing_ok=True)
        folder.rmdir()


def _saved(pending: Pending, file: Path) -> Outcome:
    outcome = pending()
    batches = [(*batch[:3], [list(member) for member in batch.arrays]) for batch in outcome.recorded]
    text = json.dumps([outcome.translations, outcome.notices, batches])
    arrays = [values for batch in outcome.recorded for member in batch.arrays for values in member.values()]
    with replacing(file) as scratch, open(scratch, "wb") as stream:
        np.savez(stream, *arrays, text=np.frombuffer(text.encode(), np.uint8))
    return outcome


def _load(file: Path) -> Outcome | None:
    """None for a job that is not there or fails its checksum, which is then done again."""
    try:
        with open(file, "rb") as stream, np.load(stream, allow_pickle=False) as content:
            translations, notices, batches = json.loads(content["text"].tobytes())
            arrays = iter([content[f"arr_{number}"] for number in range(len(content.files) - 1)])
    except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return None
    recorded = [
        Recorded(lines, words, counts, [{site: next(arrays) for site in sites} for sites in members])
        for lines, words, counts, members in batches
    ]
    return Outcome(translations, recorded, notices)
