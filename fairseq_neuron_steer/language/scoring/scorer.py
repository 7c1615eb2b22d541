"""Score systems against the same references and baseline, doing shared work once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language.detectors import Detector, Label, find_attributes
from fairseq_neuron_steer.language.detectors.detector import tidy_lines
from fairseq_neuron_steer.language.languages import short_code
from fairseq_neuron_steer.language.pipelines import has_pipeline
from fairseq_neuron_steer.language.scoring import bootstrap
from fairseq_neuron_steer.language.scoring.failures import find_failures
from fairseq_neuron_steer.language.scoring.losses import find_losses
from fairseq_neuron_steer.language.scoring.measures import Measure, ReferenceMetric, rate_measures
from fairseq_neuron_steer.language.scoring.report import Comparison, Difference, Report, WorstLine, format_label

RESAMPLES = 1000
SEED = 12345  # sacreBLEU's, so that both draw the same resamples
WORST_LINES = 5
_METRICS = ("bleu", "chrf")


@dataclass(frozen=True)
class _System:
    lines: list[str]
    labels: dict[str, list[Label]]
    measures: dict[str, Measure]
    samples: dict[str, np.ndarray]

    @property
    def rates(self) -> dict[str, float | None]:
        return {name: measure.value for name, measure in self.measures.items() if name not in _METRICS}

    def value(self, name: str) -> float | None:
        return self.measures[name].value if name in self.measures else None


class Scorer:
    """Call it with each system's lines. A sentence that several systems share is parsed and matched once.

    `references` holds a list of lines for each reference. `attributes` are names, or a Detector to share with other
    scorers. `resamples=0` leaves out intervals and p-values.
    """

    def __init__(
        self,
        lang: str | None = None,
        attributes: str | Iterable[str] | Detector = (),
        references: Iterable[Iterable[str]] = (),
        baseline: Iterable[str] | None = None,
        *,
        resamples: int = RESAMPLES,
        seed: int = SEED,
        worst: int = WORST_LINES,
    ) -> None:
        if min(resamples, seed, worst) < 0:
            raise UserError("--resamples, --seed and --worst cannot be negative; give 0 or more")
        self._resamples, self._seed, self._worst = resamples, seed, worst
        self._detector = _choose_detector(lang, attributes, wants_names=baseline is not None)
        self._references = [tidy_lines(reference) for reference in references]
        self._metrics = {name: ReferenceMetric(name, self._references, lang) for name in _METRICS if self._references}
        self._plain = None if baseline is None else tidy_lines(baseline)
        self._similarity: dict[str, ReferenceMetric] = {}
        if self._plain is not None:
            self._require_parallel("the baseline", self._plain)
            self._similarity = {name: ReferenceMetric(name, [self._plain], lang) for name in _METRICS}

    @cached_property
    def _baseline(self) -> _System | None:
        return None if self._plain is None else self._measure(self._plain)

    def __call__(self, lines: Iterable[str]) -> Report:
        own = tidy_lines(lines)
        self._require_parallel("the output", own)
        system = self._measure(own)
        intervals = {name: bootstrap.interval(samples) for name, samples in system.samples.items()}
        if self._resamples:
            intervals |= {name: bootstrap.rate_interval(system.measures[name]) for name in system.rates}
        return Report(
            lines=len(system.lines),
            blank_lines=system.lines.count(""),
            rates=system.rates,
            counts={name: int(system.measures[name].statistics[:, 0].sum()) for name in system.rates},
            bleu=system.value("bleu"),
            chrf=system.value("chrf"),
            intervals={name: interval for name, interval in intervals.items() if interval is not None},
            signatures=self._signatures(),
            baseline=None if self._baseline is None else self._compare(system, self._baseline),
            labels=system.labels,
            measures=system.measures | {f"{name}_baseline": of(system.lines) for name, of in self._similarity.items()},
        )

    def _require_parallel(self, name: str, lines: list[str]) -> None:
        others = [(f"reference {number}", reference) for number, reference in enumerate(self._references, start=1)]
        _require_parallel([(name, lines), *others, *([("the baseline", self._plain)] if self._plain else [])])

    def _measure(self, lines: list[str]) -> _System:
        labels: dict[str, list[Label]] = {}
        measures: dict[str, Measure] = {}
        if self._detector is not None:
            labels = self._detector(lines)
            for attribute in self._detector.attributes:
                measures |= rate_measures(attribute, labels[attribute.name])
        measures |= {name: metric(lines) for name, metric in self._metrics.items()}
        samples = bootstrap.resample(list(measures.values()), self._resamples, self._seed)
        return _System(lines, labels, measures, dict(zip(measures, samples, strict=True)))

    def _signatures(self) -> dict[str, str]:
        signatures = {name: metric.signature for name, metric in (self._metrics or self._similarity).items()}
        if self._detector is not None:
            pipeline = self._detector.pipeline
            signatures["parser"] = f"{pipeline}:{version(pipeline)}|spacy:{version('spacy')}"
        if self._resamples:
            signatures["bootstrap"] = f"resamples:{self._resamples}|seed:{self._seed}"
        return signatures

    def _compare(self, system: _System, baseline: _System) -> Comparison:
        changed = [index for index, line in enumerate(system.lines) if line != baseline.lines[index]]
        moves = {name: _moves(baseline.labels[name], labels) for name, labels in system.labels.items()}
        flipped = set().union(*moves.values())
        losses = find_losses(baseline.lines, system.lines, self._detector)
        similarity = {name: metric(system.lines) for name, metric in self._similarity.items()}
        return Comparison(
            rates=baseline.rates,
            bleu=baseline.value("bleu"),
            chrf=baseline.value("chrf"),
            differences=_differences(system, baseline, self._resamples, self._seed),
            similarity={name: measure.value or 0.0 for name, measure in similarity.items()},
            changed=len(changed),
            flipped=len(flipped) if moves else None,
            changed_without_flip=len(changed) - len(flipped) if moves else None,
            emptied=sum(not system.lines[index] for index in changed),
            numbers_lost=sum(bool(loss.numbers) for loss in losses),
            names_lost=None if self._detector is None else sum(bool(loss.names) for loss in losses),
            flips={name: dict(Counter(by_line.values()).most_common()) for name, by_line in moves.items()},
            losses=losses,
            worst_lines=self._worst_lines(system, baseline, changed, similarity["chrf"]),
        )

    def _worst_lines(
        self, system: _System, baseline: _System, changed: list[int], similarity: Measure
    ) -> list[WorstLine]:
        """The lines whose chrF fell most: against the references, or else against the baseline itself."""
        after = system.measures.get("chrf", similarity)
        before = after.formula(baseline.measures["chrf"].statistics) if self._metrics else 100.0
        drops = before - after.formula(after.statistics)
        worst = sorted((index for index in changed if drops[index] > 0), key=lambda index: -drops[index])
        return [
            WorstLine(index + 1, baseline.lines[index], system.lines[index], float(drops[index]))
            for index in worst[: self._worst]
        ]


def score(
    lines: Iterable[str],
    lang: str | None = None,
    attributes: str | Iterable[str] = (),
    references: Iterable[Iterable[str]] = (),
    baseline: Iterable[str] | None = None,
    source: Iterable[str] | None = None,
    source_lang: str = "en",
    **options: Any,
) -> Report:
    """Score one system as a Scorer does, and check its lines against any `baseline` and `source`."""
    own, (plain, given) = (
        tidy_lines(lines),
        (None if texts is None else tidy_lines(texts) for texts in (baseline, source)),
    )
    others = [(name, texts) for name, texts in (("the baseline", plain), ("the source", given)) if texts is not None]
    _require_parallel([("the output", own), *others])
    detector = _choose_detector(lang, attributes, wants_names=plain is not None)
    scorer = Scorer(lang, detector or (), references, plain, **options)
    # The checks come first, since the detector keeps the labels of the lines that they parse.
    failures = (
        find_failures(own, (short_code(source_lang), short_code(lang)), plain, given, detector) if others else None
    )
    return replace(scorer(own), failures=failures)


def line_up(texts: Sequence[tuple[str, list[str]]]) -> list[list[str]]:
    """Named texts at the length of the first. They may differ only in blank lines at the end, as editors leave them."""
    shortest = min(len(lines) for _, lines in texts)
    if not shortest or any(line.strip() for _, lines in texts for line in lines[shortest:]):
        _require_parallel(texts)
    return [lines[:shortest] + [""] * (len(texts[0][1]) - shortest) for _, lines in texts]


def _require_parallel(texts: Sequence[tuple[str, Sequence[str]]]) -> None:
    """Refuse named texts that are empty, or that do not all have the same number of lines."""
    (first_name, first), *others = texts
    if not first:
        raise UserError(f"{first_name} has no lines; give the text to score, one sentence on each line")
    for name, lines in others:
        if len(lines) != len(first):
            raise UserError(
                f"{first_name} has {len(first):,} lines but {name} has {len(lines):,}; "
                "they must match line for line, blank lines included"
            )


def _choose_detector(
    lang: str | None, attributes: str | Iterable[str] | Detector, wants_names: bool
) -> Detector | None:
    if isinstance(attributes, Detector):
        return attributes
    lang = short_code(lang)
    names = [attribute.name for attribute in find_attributes(lang, attributes)]
    return Detector(lang, names) if lang and (names or (wants_names and has_pipeline(lang))) else None


def _moves(before: Sequence[Label], after: Sequence[Label]) -> dict[int, str]:
    """How the label moved, by line. A line that is blank on either side has not flipped."""
    return {
        index: f"{format_label(old)}->{format_label(new)}"
        for index, (old, new) in enumerate(zip(before, after, strict=True))
        if old != new and old is not None and new is not None
    }


def _differences(system: _System, baseline: _System, trials: int, seed: int) -> dict[str, Difference]:
    differences = {}
    for name, samples in system.samples.items():
        after, before = system.value(name), baseline.value(name)
        if after is not None and before is not None:
            p_value = bootstrap.p_value(system.measures[name], baseline.measures[name], trials, seed)
            interval = bootstrap.interval(samples - baseline.samples[name])
            if name not in _METRICS:
                interval = bootstrap.with_unseen(interval, after - before, len(system.lines), -1)
            differences[name] = Difference(after - before, interval, p_value)
    return differences
