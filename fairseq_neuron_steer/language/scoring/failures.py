"""The checks of checked translation, on lines that are already translated."""

from __future__ import annotations

from collections.abc import Sequence

from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.language.checks import judge
from fairseq_neuron_steer.language.checks.attributes import RULES
from fairseq_neuron_steer.language.checks.case import Case, Wish
from fairseq_neuron_steer.language.checks.fault import UNKNOWN, UNSPELT, placeholder_faults
from fairseq_neuron_steer.language.checks.grammar import grammar_of
from fairseq_neuron_steer.language.checks.meaning import Meaning
from fairseq_neuron_steer.language.detectors import Detector
from fairseq_neuron_steer.language.scoring.report import Failure
from fairseq_neuron_steer.text.batching import windows
from fairseq_neuron_steer.text.placeholders import protected_spans, without_placeholders

_PARSED_TOGETHER = 512


def find_failures(
    lines: Sequence[str],
    langs: tuple[str, str],
    baseline: Sequence[str] | None,
    source: Sequence[str] | None,
    detector: Detector | None,
) -> list[Failure]:
    """An edit may change the detector's attributes and their opposites. With none, it may change any."""
    meaning, found = Meaning(*langs), {}
    sources: Sequence[str | None] = source or [None] * len(lines)
    for index, (line, own, plain) in enumerate(zip(lines, sources, baseline or lines, strict=True)):
        faults = [UNSPELT] * (UNKNOWN in line)
        if own is not None:
            values = (own[span.start : span.end] for span in protected_spans(own))
            faults += placeholder_faults(values, own, line)
            faults += meaning.against_source(without_placeholders(own), without_placeholders(line))
        found[index] = [
            *faults,
            *(meaning.against_plain(own, *map(without_placeholders, (plain, line))) if line != plain else ()),
        ]
    if baseline is not None and detector is not None and grammar_of(detector.lang):
        names = {each.name.removeprefix("paper-") for each in detector.attributes}
        families = {rule.family for rule in RULES.values() if {rule.family, rule.value} & names}
        wishes = [Wish(name) for name, rule in RULES.items() if rule.family in families]
        changed = [index for index, line in enumerate(lines) if line and baseline[index] not in ("", line)]
        for window in windows(progress(changed, "checking"), _PARSED_TOGETHER, _PARSED_TOGETHER):
            docs = (list(detector.parse([texts[index] for index in window])) for texts in (baseline, lines))
            for index, plain_doc, doc in zip(window, *docs, strict=True):
                found[index] += judge.side_effects(Case(sources[index] or "", None, plain_doc), wishes or None, doc)
    return [
        Failure(index + 1, list(dict.fromkeys(map(str, faults))), lines[index], baseline[index] if baseline else None)
        for index, faults in found.items()
        if faults
    ]
