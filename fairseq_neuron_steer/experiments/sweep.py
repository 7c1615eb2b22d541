"""Running a grid: every point is checked first, and each distinct edit is translated once."""

from __future__ import annotations

import platform
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fairseq_neuron_steer.edits.aiming import split_inline
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.engine.notices import Notices
from fairseq_neuron_steer.engine.requests import Request
from fairseq_neuron_steer.experiments.config import SweepConfig
from fairseq_neuron_steer.experiments.corpus import Work
from fairseq_neuron_steer.experiments.grid import Point
from fairseq_neuron_steer.experiments.identity import (
    PACKAGES,
    digest,
    file_digest,
    installed_versions,
    result_key,
    text_digest,
)
from fairseq_neuron_steer.experiments.measuring import Measurer
from fairseq_neuron_steer.experiments.results import (
    TRANSLATIONS,
    Measurements,
    edited_neurons,
    group_settings,
    write_results,
    write_summary,
)
from fairseq_neuron_steer.experiments.runners import Runner, running
from fairseq_neuron_steer.experiments.store import Job, Store
from fairseq_neuron_steer.files.errors import UserError, located, notify
from fairseq_neuron_steer.files.lines import PathLike, read_lines
from fairseq_neuron_steer.files.output import (
    claimed,
    refuse_overwriting,
    remove_partial_files,
    staged_folder,
    write_json,
)
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.language.detectors import Detector
from fairseq_neuron_steer.language.scoring.scorer import line_up
from fairseq_neuron_steer.reports.sweep_report import write_report
from fairseq_neuron_steer.reports.sweep_results import Measured, Setting

_WRITTEN = ("results.csv", "results.partial.csv", "summary.csv", "report.html", "run.json")
# Rewriting a long table after every point must not take more than this share of the time.
_SHARE_FOR_WRITING = 0.05


@dataclass(frozen=True)
class SweepResult:
    """`settings` starts with the baseline. Of the `distinct` edits, `translated` were not there from an earlier run."""

    settings: list[Setting]
    distinct: int
    translated: int


def sweep(
    config: SweepConfig, output: PathLike, cluster: str | None = None, cache: PathLike | None = None
) -> SweepResult:
    """Fill the folder `output`. `cache` is a folder of translations that several sweeps share."""
    run = Sweep(config, output, cache)
    with running(config.model, cluster) as runner:
        return run.on(runner)


class Sweep:
    """Making one reads and checks the texts. `on` takes a runner of the config's model, which sweeps can share."""

    def __init__(self, config: SweepConfig, output: PathLike, cache: PathLike | None = None) -> None:
        self._config, self._folder = config, Path(output)
        self._store = Store([self._folder / TRANSLATIONS, *([] if cache is None else [Path(cache)])])
        files = config.files()
        refuse_overwriting([self._folder / name for name in _WRITTEN], files)
        self._file_digests = {file: file_digest(file) for file in files}
        with located(f"{config.path}: input"):
            self._lines = list(config.corpus.lines())
            if not any(line.strip() for line in self._lines):
                raise UserError(f"{config.corpus.path} has no text; put one sentence on each line")
        self._references = {}
        for name, file in config.references.items():
            with located(f"{config.path}: references: {name}"):
                lines = list(read_lines(file, config.corpus.encoding))
                _, self._references[name] = line_up([(str(config.corpus.path), self._lines), (file, lines)])

    def on(self, runner: Runner) -> SweepResult:
        config = self._config
        lang = config.lang or runner.model.target_lang
        with located(f"{config.path}: detect"):
            detector = Detector(lang, config.detect) if config.detect else None
        self._read(runner)
        keys = [self._prepare(point, runner)[0] for point in progress(config.points, "checking", unit="point")]
        ready = {file for point in config.points for file in point.settings.ready_files(self._members)}
        self._file_digests |= {file: file_digest(file) for file in sorted(ready)}
        points: dict[str, Point] = {}
        for key, point in zip(keys, config.points, strict=True):
            points.setdefault(key, point)
        jobs = (
            Job(key, self._texts[0][0], partial(self._requests, point, key, runner)) for key, point in points.items()
        )
        with claimed(self._folder / TRANSLATIONS):
            remove_partial_files(self._folder / TRANSLATIONS)
            for name in _WRITTEN:
                remove_partial_files(self._folder, name)
            # A finished sweep's files stay together until this one has finished too.
            table = self._folder / ("results.partial.csv" if (self._folder / "report.html").exists() else "results.csv")
            measured: dict[str, Measured | None] = {}
            measure, next_write = None, 0.0
            translations = progress(self._store.results(jobs, runner), "sweeping", len(points), "edit")
            for (key, point), results in zip(points.items(), translations, strict=True):
                if measure is None:
                    baseline = [result.text for result in results]
                    measure = Measurer(lang, detector, self._references, baseline, len(points) - 1)
                overflowed = any(result.overflowed for result in results)
                measured[key] = None if overflowed else measure(results, self._neurons[key])
                if measured[key] is None:
                    notify(f"the point ({point}) makes the activations overflow; its row has the status overflow")
                if (start := time.monotonic()) >= next_write:
                    write_results(table, config, keys, measure.corrected(measured))
                    next_write = start + (time.monotonic() - start) / _SHARE_FOR_WRITING
            assert measure is not None
            corrected = measure.corrected(measured)
            settings = group_settings(config, keys, corrected)
            self._finish(keys, corrected, settings, baseline, self._record(runner, measure))
        if cut_off := sum(bool(result and result.counts["cut_off"]) for result in measured.values()):
            notify(f"{cut_off} of the edits have lines cut off at the length limit (see cut_off); max-len-b raises it")
        return SweepResult(settings, len(points), len(points) - self._store.reused_jobs)

    def _read(self, runner: Runner) -> None:
        """The text and its digest: for points that are not inline, and for those that are."""
        config, model = self._config, runner.model.translator
        self._members = model.engine.describe()
        with located(f"{config.path}: input"):
            typed = list(map(Notices(model.engine.sources).of_sentence, config.corpus.sentences(self._lines, model)))
        # Where some point follows the lines' own settings, the baseline and the others translate the text after them.
        is_inline = any(point.settings.inline for point in config.points)
        plain = [replace(sentence, line=split_inline(sentence.line)[1]) for sentence in typed] if is_inline else typed
        self._texts = [(sentences, text_digest(sentences)) for sentences in (plain, typed)]
        self._checked: set[object] = set()
        self._neurons: dict[str, tuple[int, int]] = {}

    def _prepare(self, point: Point, runner: Runner) -> tuple[str, Iterator[Request]]:
        """The name of the point's translation, and what it takes to make it."""
        config = self._config
        with located(f"{config.path}: grid ({point})" if point.grid else f"{config.path}: input"):
            plan = Plan.build(point.settings, self._members, config.corpus.encoding)
            work, (sentences, text) = Work(plan, config.search), self._texts[plan.inline]
            aiming = (
                frozenset(plan.names) if plan.inline else None,
                *(each and tuple(each.lines) for each in (plan.words, plan.donors)),
            )
            if aiming not in self._checked:
                plan.check_count(sum(1 for _ in work.requests(sentences)))
                self._checked.add(aiming)
        key = digest(result_key(runner.model.identity, plan, config.search), text)
        self._neurons[key] = edited_neurons(plan)
        return key, work.requests(sentences)

    def _requests(self, point: Point, key: str, runner: Runner) -> Iterator[Request]:
        """Plans are built again as they are needed, since thousands would fill memory."""
        key_now, requests = self._prepare(point, runner)
        if key_now != key:
            raise UserError(f"a file of the point ({point}) changed during the sweep; run again")
        return requests

    def _record(self, runner: Runner, measure: Measurer) -> dict:
        """All that is needed to repeat the run."""
        config = self._config
        return {
            "command": f"neuron-steer sweep {shlex.quote(str(config.path))} --output {shlex.quote(str(self._folder))}",
            "config": config.text,
            "settings": {"lines": len(self._lines), **config.search.keywords(), **vars(config.model.run)},
            "versions": {"python": platform.python_version(), **installed_versions(*PACKAGES, "sacrebleu")},
            "signatures": measure.signatures,
            "sha256": {f"{config.model.model}: {name}": value for name, value in runner.model.file_digests.items()}
            | self._file_digests,
        }

    def _finish(
        self,
        keys: Sequence[str],
        measured: Measurements,
        settings: Sequence[Setting],
        baseline: Sequence[str],
        record: dict,
    ) -> None:
        earlier = set(self._folder.glob("figures/sweep-*"))
        with staged_folder(self._folder) as scratch:
            write_results(scratch / "results.csv", self._config, keys, measured)
            write_summary(scratch / "summary.csv", settings)
            write_json(scratch / "run.json", record)
            write_report(scratch, self._config.title, settings, self._lines, baseline, record)
            earlier -= {self._folder / file.relative_to(scratch) for file in scratch.glob("figures/*")}
        for file in [*earlier, self._folder / "results.partial.csv"]:
            file.unlink(missing_ok=True)
