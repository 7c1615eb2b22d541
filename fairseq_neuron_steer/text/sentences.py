"""One input line, as the encoder and the edits need it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from fairseq_neuron_steer.files.errors import located
from fairseq_neuron_steer.text.alignment import core_pieces


@dataclass(frozen=True)
class Aim:
    """How strongly a line asks for an edit, and at which words; None is all of them and EOS."""

    strength: float
    words: frozenset[int] | None = None


@dataclass(frozen=True, eq=False)
class Sentence:
    """`ids` are the dictionary's numbers for `pieces`, with no EOS or tag. Blank and skipped lines have none."""

    index: int
    words: Sequence[str]
    pieces: Sequence[str]
    ids: Sequence[int]
    # Called only when words matter, so plain translation neither pays for alignment nor fails on it.
    align: Callable[[], Sequence[int]]
    input_name: str = "the input"
    own_aims: Mapping[str, Aim] | None = None
    only_words: frozenset[int] | None = None

    @property
    def place(self) -> str:
        return f"{self.input_name}, line {self.index + 1}"

    @cached_property
    def word_of_piece(self) -> Sequence[int]:
        with located(self.place):
            return self.align()

    @cached_property
    def word_spans(self) -> list[range]:
        """For each word, the pieces that stand for it."""
        return core_pieces(self.pieces, self.word_of_piece, len(self.words))
