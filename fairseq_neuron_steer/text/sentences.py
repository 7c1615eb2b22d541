"""One input line, split into words and pieces. It knows nothing of edits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.text.alignment import core_pieces


@dataclass(frozen=True, eq=False)
class Sentence:
    """`ids` are the dictionary's numbers for `pieces`, and `tokens` add EOS and any language tag.

    A blank line has none of them. Nor has a skipped one, and `skipped` says why.
    """

    index: int
    input_name: str = "the input"
    words: Sequence[str] = ()
    pieces: Sequence[str] = ()
    ids: Sequence[int] = ()
    tokens: Sequence[int] = ()
    # Called only when words matter, so plain translation neither pays for alignment nor fails on it.
    align: Callable[[], Sequence[int]] = list
    # As typed, with any inline settings.
    line: str = ""
    skipped: str | None = None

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


class Overlong(Enum):
    """What becomes of a line past the model's limit. A refusal's value is its remedy."""

    SKIP = ""
    REFUSE = "split the line into sentences"
    REFUSE_UNLESS_FLAGGED = f"{REFUSE}, or pass --skip-invalid-size-inputs-valid-test to leave it empty"

    @classmethod
    def by_flag(cls, skip: bool) -> Overlong:
        return cls.SKIP if skip else cls.REFUSE_UNLESS_FLAGGED

    def apply(self, sentence: Sentence, length: int, limit: int) -> Sentence:
        problem = f"{sentence.place}: {length} tokens, over the model's limit of {limit}"
        if self is not Overlong.SKIP:
            raise UserError(f"{problem}; {self.value}")
        return Sentence(sentence.index, sentence.input_name, skipped=f"{problem}; left empty")
