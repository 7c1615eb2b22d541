"""Numbers and names that an edit dropped from a line."""

from __future__ import annotations

from collections.abc import Sequence

from fairseq_neuron_steer.language.checks.meaning import lost_names, lost_numbers
from fairseq_neuron_steer.language.detectors import Detector
from fairseq_neuron_steer.language.languages import languages
from fairseq_neuron_steer.language.scoring.report import Loss


def find_losses(baseline: Sequence[str], lines: Sequence[str], detector: Detector | None) -> list[Loss]:
    """The lines that lost something. Without a detector, only numbers are looked for."""
    changed = [index for index, (before, after) in enumerate(zip(baseline, lines, strict=True)) if before != after]
    names: dict[int, tuple[str, ...]] = {}
    if detector is not None:
        # Parsing is the slow part, and only a line that lost a capitalised word can have lost a name.
        suspects = [index for index in changed if lost_names(baseline[index].split(), lines[index])]
        names = dict(zip(suspects, detector.names([baseline[index] for index in suspects]), strict=True))
    losses = (
        Loss(
            index + 1,
            lost_numbers(baseline[index], lines[index], *languages()),
            lost_names(names.get(index, ()), lines[index]),
        )
        for index in changed
    )
    return [loss for loss in losses if loss.numbers or loss.names]
