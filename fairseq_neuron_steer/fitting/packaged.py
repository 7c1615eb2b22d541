"""The English that comes with the package. A model wrote it."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.text.sentences import Overlong, Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator


def packaged_lines(name: str) -> list[str]:
    return list(read_lines(Path(__file__).parent / "data" / name))


def readable(model: Translator, lines: Iterable[str]) -> list[Sentence]:
    """The lines that the model has all the words for."""
    found = model.sentences(lines, overlong=Overlong.SKIP)
    return [sentence for sentence in found if sentence.ids and model.src_dict.unk() not in sentence.ids]
