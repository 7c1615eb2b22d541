"""Checking a few sentences in about the time of one translation.

A checked edit takes a plain translation, and then an edited one. A few rows of a batch take hardly longer than one,
since each step waits for the weights. So the edited one is made beside the plain one, in case it is wanted.
"""

from __future__ import annotations

import copy
import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from fairseq_neuron_steer.checking import wishes
from fairseq_neuron_steer.checking.results import LineRequest, LineResult
from fairseq_neuron_steer.engine.core import Engine
from fairseq_neuron_steer.engine.requests import Request, Result
from fairseq_neuron_steer.translator import Translator

_MOST_SENTENCES = 3
# Under load a wasted translation takes another's place, so only one request at a time looks ahead.
_TURN = threading.Lock()


def checked(model: Translator, lines: Sequence[LineRequest]) -> list[LineResult]:
    """What `model.checker.run(lines)` yields."""
    if len(lines) > _MOST_SENTENCES or not _TURN.acquire(blocking=False):
        return list(model.checker.run(lines))
    try:
        guesses = [
            replace(plain, aims=aims)
            for line in lines
            if line.aims and not wishes.why_experiment(line.aims)
            for part, plain in model.checker.split(line)
            if (aims := wishes.aims_in(part, line.aims))
        ]
        checker = copy.copy(model.checker)
        checker._engine = cast(Engine, _Guessing(model.engine, guesses if len(guesses) <= _MOST_SENTENCES else []))
        return list(checker.run(lines))
    finally:
        _TURN.release()


class _Guessing:
    """An engine that adds `guesses` to its first batch, and keeps their results until they are asked for."""

    def __init__(self, engine: Engine, guesses: Sequence[Request]) -> None:
        self._engine, self._guesses = engine, guesses
        self._known: dict[Hashable, Result] = {}

    def run(self, requests: Iterable[Request]) -> Iterator[Result]:
        asked = list(requests)
        if missing := {_key(each): each for each in [*asked, *self._guesses] if _key(each) not in self._known}:
            self._known.update(zip(missing, self._engine.run(missing.values()), strict=True))
        return (self._known[_key(each)] for each in asked)


def _key(request: Request) -> Hashable:
    sentence = request.sentence
    return sentence.index, tuple(sentence.words), frozenset(request.aims.items()), request.search
