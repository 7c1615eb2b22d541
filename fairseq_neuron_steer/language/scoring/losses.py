"""Numbers and names that an edit dropped from a line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from fairseq_neuron_steer.language.detectors import Detector
from fairseq_neuron_steer.language.scoring.report import Loss

# Thousands may be grouped by a space: "10 000".
_NUMBER = re.compile(r"\d{1,3}(?: \d{3})+(?!\d)|\d+(?:[.,]\d+)*")
_THOUSANDS_MARK = re.compile(r"[., ](?=\d{3}(?!\d))")
_WORD = re.compile(r"\w+")
_NUMBER_WORDS = {
    word: str(value)
    for words in (
        "two three four five six seven eight nine ten eleven twelve",
        "zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
    )
    for value, word in enumerate(words.split(), start=2)
}


def find_losses(baseline: Sequence[str], lines: Sequence[str], detector: Detector | None) -> list[Loss]:
    """The lines that lost something. Without a detector, only numbers are looked for."""
    changed = [index for index, (before, after) in enumerate(zip(baseline, lines, strict=True)) if before != after]
    names: dict[int, tuple[str, ...]] = {}
    if detector is not None:
        # Parsing is the slow part, and only a line that lost a capitalised word can have lost a name.
        suspects = [index for index in changed if _lost_names(baseline[index].split(), lines[index])]
        names = dict(zip(suspects, detector.names([baseline[index] for index in suspects]), strict=True))
    losses = (
        Loss(index + 1, _lost_numbers(baseline[index], lines[index]), _lost_names(names.get(index, ()), lines[index]))
        for index in changed
    )
    return [loss for loss in losses if loss.numbers or loss.names]


def _lost_numbers(before: str, after: str) -> list[str]:
    kept = _numbers(after)
    return [written for value, written in _numbers(before).items() if value not in kept]


def _numbers(line: str) -> dict[str, str]:
    """Each number as it is written, by its value: "1,000" is "1.000", and "zwei" is "2"."""
    in_digits = {_THOUSANDS_MARK.sub("", text).replace(",", "."): text for text in _NUMBER.findall(line)}
    in_words = {_NUMBER_WORDS[word.lower()]: word for word in _WORD.findall(line) if word.lower() in _NUMBER_WORDS}
    return in_words | in_digits


def _lost_names(names: Iterable[str], after: str) -> list[str]:
    kept = {_stem(word) for word in _WORD.findall(after)}
    return [
        name
        for name in dict.fromkeys(names)
        if any(not part.islower() and not part.isdigit() and _stem(part) not in kept for part in _WORD.findall(name))
    ]


def _stem(word: str) -> str:
    """A name survives a change of case: "Merkels" is "Merkel"."""
    return word.casefold().removesuffix("s")
