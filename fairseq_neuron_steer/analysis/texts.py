"""Text that remembers where it came from, so that each model's complaints name the right line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.lines import PathLike, count_lines, input_name, read_lines
from fairseq_neuron_steer.text.sentences import Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator


@dataclass(frozen=True)
class Text:
    """`lines` are (line number, sentence)."""

    name: str
    lines: Iterable[tuple[int, str]]

    def sentences(self, model: Translator) -> Iterator[Sentence]:
        for number, line in self.lines:
            yield from model.sentences(line, self.name, start=number - 1)


def read_text(path: PathLike | None, encoding: str = "utf-8") -> Text:
    """Streamed, though a missing or undecodable file is refused at once."""
    count_lines(path, encoding)
    return Text(input_name(path), enumerate(read_lines(path, encoding), start=1))
