"""summary.md and summary.json: every figure that decides a claim, with the p-values corrected together."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from study_correlations import other_findings
from study_texts import RULES, write_lines

from fairseq_neuron_steer import detect
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.files.output import write_json
from fairseq_neuron_steer.language.scoring.report import Difference
from fairseq_neuron_steer.reports.significance import holm, is_significant
from fairseq_neuron_steer.reports.sweep_results import score_title, shown

_TEST_COLUMNS = ("score", "first", "its score", "second", "its score", "difference", "p", "first is")


def corrected_tests(sweeps: Iterable[Path]) -> list[dict[str, Any]]:
    tests = []
    for sweep in sweeps:
        about = {"sweep": f"{sweep.parent.name}/{sweep.name}"}
        about["lines"] = json.loads((sweep / "run.json").read_bytes())["settings"]["lines"]
        tests += [about | test for test in json.loads((sweep / "tests.json").read_bytes())["tests"]]
    for number, p_value in holm(dict(enumerate(test["p_uncorrected"] for test in tests))).items():
        change = Difference(tests[number]["difference"]["value"], tests[number]["difference"]["interval"], p_value)
        verdict = ("higher" if change.difference > 0 else "lower") if is_significant(change) else "not shown to differ"
        tests[number] |= {"p": p_value, "verdict": verdict}
    return tests


def write_summary(folder: Path, sweeps: Iterable[Path]) -> None:
    summary = {
        "correlations": json.loads((folder / "correlations/means.json").read_bytes()),
        "other": other_findings(folder / "correlations/voice") | dict(_reachable(folder)),
        "tests": corrected_tests(sweeps),
    }
    write_json(folder / "summary.json", summary)
    write_lines(folder / "summary.md", _page(**summary))


def _reachable(folder: Path) -> Iterator[tuple[str, float]]:
    """What rewriting the English achieves, as a yardstick for a clamp."""
    for name in itertools.chain(*RULES.items()):
        found = detect(list(read_lines(folder / name / "wanted.de")), "de", name)[name]
        yield f"share of the wanted forms that are {name}", found.count(True) / len(found)


def _page(correlations: Sequence[dict], other: Mapping[str, float], tests: Sequence[dict]) -> Iterator[str]:
    yield "# The studies\n\nBrackets hold 95% bootstrap intervals, over sentences and any seeds."
    yield f"Each p is from a paired randomisation test, corrected by Holm's method for all {len(tests)} tests."
    rows = (
        [
            each["name"],
            each["pairs"],
            "{:.3f} ({:.3f} to {:.3f})".format(each["value"], *each["interval"]),
            "{lowest:.2f} to {highest:.2f}".format(**each),
        ]
        for each in correlations
    )
    yield from _table("Each neuron's correlation with itself", ["condition", "pairs", "mean r", "range"], rows)
    yield from _table("Other figures", ["measure", "value"], ([name, f"{own:.2f}"] for name, own in other.items()))
    for title, own in itertools.groupby(tests, lambda test: "{sweep}, {lines} lines".format(**test)):
        yield from _table(title, _TEST_COLUMNS, map(_row, own))


def _row(test: dict) -> list[str]:
    def figure(found: dict, sign: str = "") -> str:
        # Adding zero turns -0.0 into 0.0. A few lines have no interval.
        numbers = (round(shown(test["score"], each), 1) + 0 for each in (found["value"], *(found["interval"] or ())))
        value, *ends = (f"{number:{sign}.1f}" for number in numbers)
        return f"{value} ({' to '.join(ends)})" if ends else value

    sides = [cell for side in ("first", "second") for cell in (test[side]["setting"], figure(test[side]))]
    return [score_title(test["score"]), *sides, figure(test["difference"], "+"), f"{test['p']:.3f}", test["verdict"]]


def _table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield f"\n## {title}\n"
    for row in (columns, ["---"] * len(columns), *rows):
        yield f"| {' | '.join(map(str, row))} |"
