"""Scoring a sweep's translations against each reference and the baseline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fairseq_neuron_steer.engine.requests import Result
from fairseq_neuron_steer.experiments.config import BASELINE
from fairseq_neuron_steer.experiments.results import Measurements
from fairseq_neuron_steer.language.detectors import Detector
from fairseq_neuron_steer.language.languages import languages
from fairseq_neuron_steer.language.scoring import Report, Scorer
from fairseq_neuron_steer.language.scoring.report import format_label
from fairseq_neuron_steer.reports import significance
from fairseq_neuron_steer.reports.sweep_results import Example, Measured, Score

_EXAMPLES_OF_A_KIND = 3


class Measurer:
    """For a sweep that tests this many `edits` against the baseline."""

    def __init__(
        self,
        lang: str,
        detector: Detector | None,
        references: Mapping[str, Sequence[str]],
        baseline: Sequence[str],
        edits: int,
    ) -> None:
        # Given a language that it can parse, a scorer loads the parser just to look for names. BLEU needs no more.
        scored_lang = None if detector is None and lang in languages() else lang
        by_name = {name: [lines] for name, lines in references.items()} or {BASELINE: []}
        self._scorers = {name: Scorer(scored_lang, detector or (), lines, baseline) for name, lines in by_name.items()}
        self._baseline, self._edits = baseline, edits
        self._unedited = {name: scorer(baseline) for name, scorer in self._scorers.items()}
        report = next(iter(self._unedited.values()))
        self._baseline_labels = _labels(report)
        self.signatures = report.signatures

    def __call__(self, results: Sequence[Result], neurons: tuple[int, int]) -> Measured:
        lines, cut_off = [result.text for result in results], sum(result.cut_off is not None for result in results)
        reports = {name: scorer(lines) for name, scorer in self._scorers.items()}
        main, first = next(iter(reports.items()))
        comparison = first.baseline
        assert comparison is not None
        scores = {name: self._score(first, main, name, rate) for name, rate in first.rates.items()}
        for metric in ("bleu", "chrf"):
            for name, report in reports.items():
                if name != BASELINE:
                    scores[f"{metric}_{name}"] = self._score(report, name, metric, getattr(report, metric))
            scores[f"{metric}_{BASELINE}"] = self._score(
                first, main, f"{metric}_{BASELINE}", comparison.similarity[metric]
            )
        counts = {
            name: getattr(comparison, name)
            for name in ("changed", "flipped", "emptied", "numbers_lost", "names_lost")
            if getattr(comparison, name) is not None
        }
        worst = [line.line - 1 for line in comparison.worst_lines]
        return Measured(scores, counts | {"cut_off": cut_off}, self._examples(lines, first, worst), neurons)

    def corrected(self, measured: Measurements) -> Measurements:
        """With each score's p-values corrected. Edits that are still to come count as p = 1."""
        done = {key: result for key, result in measured.items() if result}
        scores = {key: dict(result.scores) for key, result in done.items()}
        # The baseline is measured first, and is no test.
        for name in next(iter(scores.values()), ()):
            found = {key: scores[key][name].p_uncorrected for key in list(scores)[1:]}
            for key, p_value in significance.holm(found, self._edits).items():
                scores[key][name] = replace(scores[key][name], p_value=p_value)
        return {key: result and replace(result, scores=scores[key]) for key, result in measured.items()}

    def _score(self, report: Report, reference: str, name: str, value: float | None) -> Score:
        measure, p_value = report.measures[name], None
        if report.baseline and (change := report.baseline.differences.get(name)):
            unedited = self._unedited[reference].measures[name]
            p_value = significance.refined(change.p_value, measure, unedited, self._edits)
        # chrF has the most statistics, and the report does not show it.
        kept = None if name.startswith("chrf") else measure
        return Score(value, report.intervals.get(name), p_value, p_value, kept)

    def _examples(self, lines: Sequence[str], report: Report, worst: Sequence[int]) -> list[Example]:
        """The first lines of each kind, not the best ones, and the lines that fell most."""
        before, after = self._baseline_labels, _labels(report)
        changed = [index for index, line in enumerate(lines) if line != self._baseline[index]]
        kinds = {
            "flipped": [index for index in changed if before[index] != after[index]],
            "changed": [index for index in changed if before[index] == after[index]],
            "largest fall in chrF": worst,
        }
        examples: dict[int, Example] = {}
        for kind, indices in kinds.items():
            for index in indices[:_EXAMPLES_OF_A_KIND]:
                example = Example(index, kind, lines[index], before[index], after[index])
                examples.setdefault(index, example)
        return list(examples.values())


def _labels(report: Report) -> list[str]:
    return [
        ", ".join(f"{name}={format_label(labels[index])}" for name, labels in report.labels.items())
        for index in range(report.lines)
    ]
