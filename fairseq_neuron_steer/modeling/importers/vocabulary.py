"""A model's tokens in the order of a fairseq dictionary, which starts with its four special ones."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from fairseq.data import Dictionary
from torch import Tensor

from fairseq_neuron_steer.files.errors import UserError

_SPECIALS = Dictionary().symbols
_UNWRITABLE = re.compile(r"^$|[\n\r]")


@dataclass(frozen=True)
class Vocabulary:
    """`ids` has the original number of each symbol. A BOS that needed a row of its own has the one after the last."""

    symbols: list[str]
    ids: list[int]
    has_new_row: bool

    @classmethod
    def of(cls, tokens: Mapping[str, int], rows: int, owner: str) -> Vocabulary:
        """`rows` is the size of the model's table. Some go unused, and marks such as <mask> may lie past them."""
        beyond = [token for token, number in tokens.items() if number >= rows and not re.fullmatch("<.+>", token)]
        names = {number: token for token, number in tokens.items() if number < rows and not _UNWRITABLE.search(token)}
        if problems := [*beyond, *(token for token in _SPECIALS[1:] if names.get(tokens.get(token, -1)) != token)]:
            raise UserError(
                f"{owner} has no row for the token {problems[0]!r}, so its tokeniser and weights do not belong "
                "together; save both again with save_pretrained"
            )
        # Marian and T5 have no BOS.
        bos = tokens["<s>"] if "<s>" in names.values() else rows if rows - 1 in names else rows - 1
        specials = [bos, *(tokens[token] for token in _SPECIALS[1:])]
        rest = [number for number in range(rows) if number not in specials]
        fillers = (name for count in itertools.count() if (name := f"madeupword{count:04d}") not in tokens)
        return cls([*_SPECIALS, *(names.get(number) or next(fillers) for number in rest)], specials + rest, bos == rows)

    def reordered(self, table: Tensor, new_row: float = 0.0) -> Tensor:
        """The table itself, where the order is the same."""
        ids = torch.tensor(self.ids)
        if len(table) != len(ids) - self.has_new_row:
            raise UserError("the model's tables of tokens differ in size; save it again with save_pretrained")
        if ids.equal(torch.arange(len(table))):
            return table
        result = table[ids.clamp(max=len(table) - 1)]
        result[ids == len(table)] = new_row
        return result

    def dictionary_file(self) -> bytes:
        return "".join(f"{symbol} 1\n" for symbol in self.symbols[len(_SPECIALS) :]).encode()

    def dictionary(self) -> Dictionary:
        dictionary = Dictionary()
        for symbol in self.symbols[len(_SPECIALS) :]:
            dictionary.add_symbol(symbol)
        return dictionary
