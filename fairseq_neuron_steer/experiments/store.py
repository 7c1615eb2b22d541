"""Finished results, each job's in plain files named by all that decided them. Sweeps and --resume share it."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from fairseq_neuron_steer.checking.results import LineResult, Verdict
from fairseq_neuron_steer.engine.requests import Request, Result
from fairseq_neuron_steer.experiments.identity import file_digest
from fairseq_neuron_steer.experiments.runners import Runner
from fairseq_neuron_steer.files.output import replacing, text_output, write_json
from fairseq_neuron_steer.records.recording import Recording
from fairseq_neuron_steer.text.sentences import Sentence


@dataclass(frozen=True)
class Job:
    """`requests` makes one for each sentence. It is called only if the store has no results for `key`."""

    key: str
    sentences: Sequence[Sentence]
    requests: Callable[[], Iterable[Request]]


class Store:
    """Keeps each job in all of `folders`: the run's own first, then any that runs share."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self.reused_jobs = self.reused_lines = 0

    def results(self, jobs: Iterable[Job], runner: Runner) -> Iterator[list[Result]]:
        """Each job's, in order. Those that are missing are made, and kept."""
        marked, ahead = itertools.tee((job, any(_note(each, job.key) for each in self._folders)) for job in jobs)
        made = runner.run(request for job, is_there in ahead if not is_there for request in job.requests())
        for job, is_there in marked:
            results = self._get(job) if is_there else list(itertools.islice(made, len(job.sentences)))
            self.reused_jobs += is_there
            self.reused_lines += is_there * len(results)
            self.put(job.key, results)
            yield results

    def put(self, key: str, results: Sequence[Result]) -> None:
        for folder in (each for each in self._folders if not _note(each, key)):
            with text_output(folder / f"{key}.txt") as stream:
                stream.writelines(result.text + "\n" for result in results)
            note: dict[str, object] = {
                "sha256": file_digest(folder / f"{key}.txt"),
                "cut_off": sum(result.cut_off is not None for result in results),
                "rows": [(r.cut_off, r.overflowed, r.recording and _layout(r.recording)) for r in results],
            }
            if checked := [each for each in results if isinstance(each, LineResult)]:
                note["checked"] = [{"plain": r.plain, "sentences": list(map(asdict, r.sentences))} for r in checked]
            if arrays := [a for r in results if r.recording for sites in r.recording.values for a in sites.values()]:
                with replacing(folder / f"{key}.npz") as scratch, open(scratch, "wb") as binary:
                    np.savez(binary, *arrays)
                note["sha256_npz"] = file_digest(folder / f"{key}.npz")
            write_json(folder / f"{key}.json", note, indent=None)

    def _get(self, job: Job) -> list[Result]:
        for folder in self._folders:
            if note := _note(folder, job.key):
                arrays = iter(_arrays(folder / f"{job.key}.npz") if "sha256_npz" in note else ())
                lines, results = (folder / f"{job.key}.txt").read_bytes().decode().split("\n"), []
                for sentence, text, (cut_off, overflowed, layout) in zip(
                    job.sentences, lines, note["rows"], strict=False
                ):
                    values = [{site: next(arrays) for site in sites} for sites in layout[1]] if layout else []
                    recording = layout and Recording(layout[0], values, layout[2])
                    results.append(Result(sentence, (), recording, cut_off, overflowed, text))
                return list(map(_with_verdicts, results, note["checked"])) if "checked" in note else results
        raise FileNotFoundError(2, "removed or changed during the run", str(self._folders[0] / f"{job.key}.txt"))


def _with_verdicts(result: Result, stored: dict) -> LineResult:
    return LineResult(
        **vars(result), sentences=[Verdict(**each) for each in stored["sentences"]], plain=stored["plain"]
    )


def _layout(recording: Recording) -> tuple[Sequence[str], list[list[str]], Sequence[str]]:
    return recording.words, [list(sites) for sites in recording.values], recording.output_words


def _arrays(file: Path) -> list[np.ndarray]:
    with np.load(file, allow_pickle=False) as content:
        return list(content.values())


def _note(folder: Path, key: str) -> dict | None:
    """What was written beside a job's results, unless any of it has been lost, cut short or edited since."""
    try:
        note = json.loads((folder / f"{key}.json").read_bytes())
        is_whole = "sha256_npz" not in note or note["sha256_npz"] == file_digest(folder / f"{key}.npz")
        return note if is_whole and note["rows"] and note["sha256"] == file_digest(folder / f"{key}.txt") else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
