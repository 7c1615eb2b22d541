"""Which word each sub-word piece belongs to, for sentencepiece, @@ BPE, Moses, characters and plain words."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Callable, Sequence

from fairseq_neuron_steer.files.errors import UserError

WORD_START = "▁"
CONTINUES = "@@"

_MOSES_ESCAPE = re.compile(r"&(?:amp|lt|gt|apos|quot|#124|#91|#93);")


def align(words: Sequence[str], pieces: Sequence[str], segment: Callable[[str], Sequence[str]]) -> list[int]:
    """The word of each piece of a line, found by counting characters.

    The pieces come from segmenting the whole line, as fairseq does: Moses splits a word differently
    by its neighbours. Where segmenting rewrites characters, each word is measured by `segment(word)`.
    """
    surfaces = [_surface(piece) for piece in pieces]
    spellings = list(words)
    if "".join(surfaces) != "".join(spellings):
        spellings = ["".join(map(_surface, segment(word))) for word in words]
    word_ends = list(itertools.accumulate(map(len, spellings)))
    piece_ends = list(itertools.accumulate(map(len, surfaces)))
    if piece_ends and piece_ends[-1] != word_ends[-1]:
        raise UserError("the model's tokeniser rewrites this line so that its words cannot be traced; simplify it")
    # A bare word-start mark has no characters, and belongs to the word that follows it.
    return [
        min(bisect.bisect_left(word_ends, end if surface else end + 1), len(words) - 1)
        for surface, end in zip(surfaces, piece_ends, strict=True)
    ]


def join_pieces(pieces: Sequence[str], marks_starts: bool) -> tuple[list[str], list[int]]:
    """The words of text that is already segmented, and the word of each piece.

    `marks_starts` says that the vocabulary marks a word's first piece, and not its unfinished ones.
    """
    words: list[str] = []
    word_of_piece = []
    for position, piece in enumerate(pieces):
        starts = piece.startswith(WORD_START) if marks_starts else not pieces[position - 1].endswith(CONTINUES)
        if not words or (starts and words[-1]):
            words.append("")
        words[-1] += piece.lstrip(WORD_START) if marks_starts else piece.removesuffix(CONTINUES)
        word_of_piece.append(len(words) - 1)
    if words and not words[-1]:
        words[-1] = pieces[-1]
    return words, word_of_piece


def core_pieces(pieces: Sequence[str], word_of_piece: Sequence[int], word_count: int) -> list[range]:
    """For each word, its pieces without the punctuation attached to either end. Empty if it has no piece."""
    spelt = _spelling_letters(pieces)
    spans = [range(0)] * word_count
    for word, group in itertools.groupby(range(len(pieces)), key=word_of_piece.__getitem__):
        own = list(group)
        core = [at for at in own if spelt[at]] or [at for at in own if _surface(pieces[at])] or own
        spans[word] = range(core[0], core[-1] + 1)
    return spans


def _surface(piece: str) -> str:
    return piece.removesuffix(CONTINUES).replace(WORD_START, "")


def _spelling_letters(pieces: Sequence[str]) -> list[bool]:
    """Whether each piece spells a letter or digit. The letters of "&quot;" are punctuation, however it is split."""
    surfaces = [_surface(piece) for piece in pieces]
    text = _MOSES_ESCAPE.sub(lambda escape: "." * len(escape[0]), "".join(surfaces))
    ends = itertools.accumulate(map(len, surfaces))
    return [any(map(str.isalnum, text[end - len(surface) : end])) for surface, end in zip(surfaces, ends, strict=True)]
