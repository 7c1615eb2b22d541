"""Patching: neurons take the values that they have on another sentence, the donor."""

from __future__ import annotations

import difflib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_neuron_steer.edits.aiming import Aim
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.text.sentences import Sentence


@dataclass(frozen=True, eq=False)
class Patch(Aim):
    """One sentence's donor. A plan gives only its `line`, and the engine splits it and fills in the rest.

    `values[layer]` is [tokens, width] and `reach` is [tokens, 1], over all the tokens that the stack reads.
    `gates` [layers, width] say how far each neuron goes towards its donor's value; attribution is their gradient.
    `places` are the sentence's `counterparts`, where they are settled already.
    """

    donor: Sentence = Sentence(0)  # noqa: RUF009
    values: Mapping[int, Tensor] | None = None
    reach: Tensor | None = None
    gates: Tensor | None = None
    places: Sequence[int | None] | None = None

    def within(self, words: frozenset[int]) -> Patch:
        return replace(self, words=super().within(words).words)

    def applied(self, hidden: Tensor, layer: int, neurons: Tensor | None, start: int) -> Tensor:
        """`hidden` [columns, width], where the first token is in the column `start`, which may be negative."""
        assert self.values is not None and self.reach is not None
        around = (0, 0, start, len(hidden) - start - len(self.reach))
        values, weight = (F.pad(each.to(hidden), around) for each in (self.values[layer], self.reach))
        for factor in (neurons, None if self.gates is None else self.gates[layer]):
            weight = weight if factor is None else weight * factor.to(hidden)
        return torch.lerp(hidden, values, weight)


class Donors:
    """A donor for each input line: a file, or from Python a list of lines."""

    def __init__(self, source: Any, encoding: str = "utf-8") -> None:
        is_file = isinstance(source, str | os.PathLike)
        if is_file and not os.path.exists(source):
            raise UserError(f"{source}: no such file of donors; check the path, or from Python give a list of lines")
        self.name = str(source) if is_file else "the donors"
        self.lines: Sequence[str] = list(read_lines(source, encoding) if is_file else source)

    def of_line(self, index: int) -> Patch:
        if index >= len(self.lines):
            raise self._mismatch("more")
        donor = Sentence(index, self.name, line=self.lines[index])
        if not donor.line.strip():
            raise UserError(f"{donor.place}: the donor is blank and its input line is not; line the two files up")
        return Patch(1.0, donor=donor)

    def check_count(self, input_lines: int) -> None:
        if any(line.strip() for line in self.lines[input_lines:]):
            raise self._mismatch(str(input_lines))

    def _mismatch(self, input_lines: str) -> UserError:
        return UserError(
            f"{self.name} has {len(self.lines)} lines and the input has {input_lines}; give a donor for each input line"
        )


def piece_tokens(sentence: Sentence) -> list[int]:
    """Where each piece is among the sentence's tokens, which also hold EOS and any language tag."""
    text = set(sentence.ids)
    return [place for place, token in enumerate(sentence.tokens) if token in text]


def word_tokens(sentence: Sentence) -> list[list[int]]:
    """Where each word's pieces are among the sentence's tokens."""
    words: list[list[int]] = [[] for _ in sentence.words]
    for place, word in zip(piece_tokens(sentence), sentence.word_of_piece, strict=True):
        words[word].append(place)
    return words


def counterparts(sentence: Sentence, donor: Sentence) -> list[int | None]:
    """For each of the sentence's tokens, the donor's token that stands in its place; None in a word that it lacks.

    Words are aligned by their difference. Pieces are paired from the end of a word, where most is known of it,
    and any that are left over take the first piece of the donor's word.
    """
    own, theirs = word_tokens(sentence), word_tokens(donor)
    spans: list[tuple[list[int], list[int]]] = []
    matcher = difflib.SequenceMatcher(None, _spelt(sentence, own), _spelt(donor, theirs), autojunk=False)
    for _, start, end, first, last in matcher.get_opcodes():
        ours, other = own[start:end], theirs[first:last]
        spans += zip(ours, other, strict=True) if len(ours) == len(other) else [(_joined(ours), _joined(other))]
    spans.append((_frame(sentence), _frame(donor)))
    found: list[int | None] = [None] * len(sentence.tokens)
    for places, given in spans:
        for back, place in enumerate(reversed(places) if given else (), start=1):
            found[place] = given[max(0, len(given) - back)]
    return found


def spare_pieces(sentence: Sentence, donor: Sentence) -> list[tuple[int, int, int]]:
    """The donor's pieces that have no counterpart: each one's number, the piece that it precedes, and that one's word.

    Those after the sentence's last piece belong to its last word.
    """
    found = counterparts(sentence, donor)
    given = [found[place] for place in piece_tokens(sentence)]
    spare = []
    for piece, place in enumerate(piece_tokens(donor)):
        if place not in found:
            before = next((own for own, at in enumerate(given) if at is not None and at > place), len(given))
            spare.append((piece, before, sentence.word_of_piece[min(before, len(given) - 1)]))
    return spare


def widened(sentence: Sentence, donor: Sentence, words: frozenset[int]) -> tuple[Sentence, list[int], list[int | None]]:
    """With the donor's spare pieces added to these words. For each token, also its old place and its counterpart."""
    pieces, ids, owners = list(sentence.pieces), list(sentence.ids), list(sentence.word_of_piece)
    tokens, old, found = list(sentence.tokens), list(range(len(sentence.tokens))), counterparts(sentence, donor)
    first, given = piece_tokens(sentence)[0], piece_tokens(donor)
    for piece, before, word in reversed(spare_pieces(sentence, donor)):
        if word in words:
            pieces.insert(before, donor.pieces[piece])
            ids.insert(before, donor.ids[piece])
            owners.insert(before, word)
            tokens.insert(first + before, donor.ids[piece])
            old.insert(first + before, first + before)
            found.insert(first + before, given[piece])
    return replace(sentence, pieces=pieces, ids=ids, tokens=tokens, align=owners.copy), old, found


def _spelt(sentence: Sentence, words: Sequence[Sequence[int]]) -> list[tuple[int, ...]]:
    return [tuple(sentence.tokens[place] for place in word) for word in words]


def _joined(words: Sequence[Sequence[int]]) -> list[int]:
    return [place for word in words for place in word]


def _frame(sentence: Sentence) -> list[int]:
    return sorted(set(range(len(sentence.tokens))) - set(piece_tokens(sentence)))


def reach_of(sentence: Sentence, words: frozenset[int] | None, prefix: int = 0) -> Tensor:
    """[prefix + tokens, 1]: one at these words. For None, at every token, since EOS and a task prefix know them too."""
    if words is None:
        return torch.ones(prefix + len(sentence.tokens), 1)
    reach, places = torch.zeros(prefix + len(sentence.tokens), 1), word_tokens(sentence)
    reach[[prefix + place for word in words for place in places[word]]] = 1
    return reach


def aligned(patch: Patch, sentence: Sentence, values: Tensor, layers: Sequence[int]) -> Patch:
    """With the donor's `values` [prefix + tokens, layers, width] laid along the sentence's own tokens."""
    prefix = len(values) - len(patch.donor.tokens)
    places = patch.places or counterparts(sentence, patch.donor)
    rows = torch.tensor([*range(prefix), *(-1 if at is None else prefix + at for at in places)])
    reach = reach_of(sentence, patch.words, prefix) * (rows >= 0)[:, None]
    return replace(patch, values={layer: values[rows, layer] for layer in layers}, reach=reach)
