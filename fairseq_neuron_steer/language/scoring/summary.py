"""A report as text for the terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from fairseq_neuron_steer.language.scoring.report import Comparison, Failure, Interval, Report

_METRIC_TITLES = {"bleu": "BLEU", "chrf": "chrF"}


def summarize(report: Report, failures_shown: int) -> str:
    blank = f" ({report.blank_lines:,} blank, which enter no rate)" if report.blank_lines else ""
    sections = [[f"{report.lines:,} line{'s' * (report.lines != 1)}{blank}"], _table(report)]
    if report.baseline is not None:
        sections.append(list(_changes(report.baseline)))
    if report.failures is not None:
        sections.append(list(_failures(report.failures, failures_shown)))
    sections.append([f"{name}: {signature}" for name, signature in report.signatures.items()])
    return "\n\n".join("\n".join(section) for section in sections if section)


def _table(report: Report) -> list[str]:
    baseline = report.baseline
    rows = [["", "output", "95% interval", *(["baseline", "difference", "95% interval", "p"] if baseline else [])]]
    for name, value in _scores(report).items():
        row = [_METRIC_TITLES.get(name, name), _figure(name, value), _range(name, report.intervals.get(name))]
        if baseline is not None:
            row.append(_figure(name, _scores(baseline)[name]))
            if (change := baseline.differences.get(name)) is not None:
                p_value = "" if change.p_value is None else f"{change.p_value:.3f}"
                row += [_figure(name, change.difference, "+"), _range(name, change.interval, "+"), p_value]
        rows.append(row + [""] * (len(rows[0]) - len(row)))
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [
        [(cell.rjust if number else cell.ljust)(max(map(len, column))) for cell in column]
        for number, column in enumerate(columns)
    ]
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def _scores(system: Report | Comparison) -> dict[str, float | None]:
    return system.rates | ({} if system.bleu is None else {"bleu": system.bleu, "chrf": system.chrf})


def _figure(name: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return "-"
    return format(value, f"{sign}.1f" if name in _METRIC_TITLES else f"{sign}.1%")


def _range(name: str, interval: Interval | None, sign: str = "") -> str:
    return "" if interval is None else " to ".join(_figure(name, end, sign) for end in interval)


def _changes(baseline: Comparison) -> Iterator[str]:
    similarity = ", ".join(f"{_METRIC_TITLES[name]} {value:.1f}" for name, value in baseline.similarity.items())
    yield f"lines changed: {baseline.changed:,} (against the baseline: {similarity})"
    if baseline.flipped is not None:
        yield f"  flipped: {baseline.flipped:,}"
        for name, moves in baseline.flips.items():
            yield from (f"    {name} {move}: {count:,}" for move, count in moves.items())
        yield f"  changed without a flip: {baseline.changed_without_flip:,}"
    if baseline.emptied:
        yield f"  emptied: {baseline.emptied:,}"
    yield f"  lost a number: {baseline.numbers_lost:,}"
    unchecked = "not checked (needs --lang de, en or fr, and its spaCy pipeline)"
    yield f"  lost a name: {unchecked if baseline.names_lost is None else format(baseline.names_lost, ',')}"


def _failures(failures: Sequence[Failure], shown: int) -> Iterator[str]:
    kinds = Counter(kind for each in failures for kind in {reason.partition(":")[0]: 0 for reason in each.reasons})
    counts = ", ".join(f"{kind} {count:,}" for kind, count in kinds.most_common())
    yield f"lines that fail a check: {len(failures):,}" + f" ({counts})" * bool(counts)
    for failure in failures[:shown]:
        yield f"  line {failure.line}: {'; '.join(failure.reasons)}"
        if failure.baseline not in (None, failure.output):
            yield f"    baseline: {failure.baseline}"
        yield f"    output:   {failure.output}"
    if len(failures) > shown:
        yield f"  and {len(failures) - shown:,} more, which --table and --json list"
