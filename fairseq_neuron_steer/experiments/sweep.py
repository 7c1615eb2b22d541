"""Running a grid: every point is checked first, and each distinct edit is translated once."""

from __future__ import annotations

import platform
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.experiments.config import SweepConfig
from fairseq_neuron_steer.experiments.grid import Point
from fairseq_neuron_steer.experiments.identity import digest, edit_digest, file_digest, installed_versions, text_digest
from fairseq_neuron_steer.experiments.jobs import Work
from fairseq_neuron_steer.experiments.measuring import Measurer
from fairseq_neuron_steer.experiments.results import TRANSLATIONS, group_settings, write_results, write_summary
from fairseq_neuron_steer.experiments.runners import Runner, run_windows, running
from fairseq_neuron_steer.experiments.store import Store, Translation
from fairseq_neuron_steer.files.errors import UserError, located, notify
from fairseq_neuron_steer.files.lines import PathLike, read_lines
from fairseq_neuron_steer.files.output import claimed, filling, refuse_overwriting, write_json
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.language.detectors import Detector
from fairseq_neuron_steer.language.scoring.scorer import line_up
from fairseq_neuron_steer.reports.sweep_report import write_report
from fairseq_neuron_steer.reports.sweep_results import Measured, Setting
from fairseq_neuron_steer.text.sentences import Sentence

_WRITTEN = ("results.csv", "results.partial.csv", "summary.csv", "report.html", "run.json")
_PACKAGES = ("fairseq-neuron-steer", "fairseq", "fairseq-fixed", "torch", "numpy", "sacrebleu")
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
        self._read: dict[object, tuple[list[Sentence], str]] = {}

    def on(self, runner: Runner) -> SweepResult:
        config = self._config
        lang = config.lang or runner.model.target_lang
        with located(f"{config.path}: detect"):
            detector = Detector(lang, config.detect) if config.detect else None
        keys = [self._prepare(point, runner)[0] for point in progress(config.points, "checking", unit="point")]
        with claimed(self._folder / TRANSLATIONS):
            points = dict(reversed(list(zip(keys, config.points, strict=True))))
            distinct = list(dict.fromkeys(keys))
            missing = {key: points[key] for key in distinct if not self._store.has(key)}
            arriving = self._translate(missing, runner)
            # A finished sweep's files stay together until this one has finished too.
            table = self._folder / ("results.partial.csv" if (self._folder / "report.html").exists() else "results.csv")
            measured: dict[str, Measured] = {}
            measure, next_write = None, 0.0
            for key in progress(distinct, "sweeping", unit="edit"):
                if key in missing:
                    self._store.put(key, next(arriving))
                translation = self._store.get(key)
                if measure is None:
                    baseline = translation.lines
                    measure = Measurer(lang, detector, self._references, baseline)
                measured[key] = measure(translation)
                if (start := time.monotonic()) >= next_write:
                    write_results(table, config, keys, measured)
                    next_write = start + (time.monotonic() - start) / _SHARE_FOR_WRITING
            assert measure is not None
            settings = group_settings(config, keys, measured)
            self._finish(keys, measured, settings, baseline, self._record(runner, measure))
        if cut_off := sum(bool(result.counts["cut_off"]) for result in measured.values()):
            notify(f"{cut_off} of the edits have lines cut off at the length limit (see cut_off); max-len-b raises it")
        return SweepResult(settings, len(distinct), len(missing))

    def _prepare(self, point: Point, runner: Runner) -> tuple[str, Work, list[Sentence]]:
        """The name of the point's translation, and what it takes to make it."""
        config, model = self._config, runner.model.translator
        with located(f"{config.path}: grid ({point})" if point.grid else f"{config.path}: input"):
            plan = Plan.build(point.settings, model.driver.members, config.corpus.encoding)
            if plan.words is not None and not plan.inline and plan.digest() == model.driver.plan.digest():
                plan = model.driver.plan  # word numbers make no difference to no edit
            work = Work(plan, config.search)
            aiming = (frozenset(plan.names) if plan.inline else None, plan.words and tuple(plan.words.lines))
            if aiming not in self._read:
                sentences = list(config.corpus.sentences(self._lines, model, work, quiet=bool(self._read)))
                self._read[aiming] = sentences, text_digest(sentences)
        sentences, text = self._read[aiming]
        return digest(runner.model.identity, config.search, edit_digest(plan), text), work, sentences

    def _translate(self, points: dict[str, Point], runner: Runner) -> Iterator[Translation]:
        """In the order of `points`. Plans are built again as they are needed, since thousands would fill memory."""

        def windows() -> Iterator[tuple[Work, list[Sentence]]]:
            for key, point in points.items():
                key_now, work, sentences = self._prepare(point, runner)
                if key_now != key:
                    raise UserError(f"a file of the point ({point}) changed during the sweep; run again")
                yield from ((work, window) for window in work.windows(sentences))

        lines: list[str] = []
        cut_off = 0
        for finished in run_windows(runner, windows()):
            lines += finished.lines
            cut_off += finished.notices.count("was cut off")
            if len(lines) == len(self._lines):
                yield Translation(lines, cut_off)
                lines, cut_off = [], 0

    def _record(self, runner: Runner, measure: Measurer) -> dict:
        """All that is needed to repeat the run."""
        config = self._config
        return {
            "command": f"neuron-steer sweep {shlex.quote(str(config.path))} --output {shlex.quote(str(self._folder))}",
            "config": config.text,
            "settings": {"lines": len(self._lines), **config.search.keywords(), **vars(config.model.run)},
            "versions": {"python": platform.python_version(), **installed_versions(*_PACKAGES)},
            "signatures": measure.signatures,
            "sha256": {f"{config.model.model}: {name}": value for name, value in runner.model.file_digests.items()}
            | self._file_digests,
        }

    def _finish(
        self,
        keys: Sequence[str],
        measured: dict[str, Measured],
        settings: Sequence[Setting],
        baseline: Sequence[str],
        record: dict,
    ) -> None:
        earlier = set(self._folder.glob("figures/sweep-*"))
        with filling(self._folder) as scratch:
            write_results(scratch / "results.csv", self._config, keys, measured)
            write_summary(scratch / "summary.csv", settings)
            write_json(scratch / "run.json", record)
            write_report(scratch, self._config.title, settings, self._lines, baseline, record)
            earlier -= {self._folder / file.relative_to(scratch) for file in scratch.glob("figures/*")}
        for file in [*earlier, self._folder / "results.partial.csv"]:
            file.unlink(missing_ok=True)
