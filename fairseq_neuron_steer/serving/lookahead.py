"""Checking a few sentences in about the time of one translation.

A checked edit takes a plain translation, and then an edited one. A few rows of a batch take hardly longer than one,
since each step waits for the weights. So the edited one is made beside the plain one, in case it is wanted.
"""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace

from fairseq_neuron_steer.checking import wishes
from fairseq_neuron_steer.checking.results import LineRequest, LineResult
from fairseq_neuron_steer.engine.core import Engine
from fairseq_neuron_steer.engine.requests import Request, Result
from fairseq_neuron_steer.modeling.wrapping import mix_in
from fairseq_neuron_steer.translator import Translator

_MOST_SENTENCES = 3
# Under load a wasted translation takes another's place, so only one request at a time looks ahead.
_TURN = threading.Lock()
_AHEAD: ContextVar[tuple[Sequence[Request], dict[Hashable, Result]] | None] = ContextVar("guesses", default=None)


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
        mix_in(model.engine, _LookingAhead)
        _AHEAD.set((guesses, {}) if 0 < len(guesses) <= _MOST_SENTENCES else None)
        return list(model.checker.run(lines))
    finally:
        _AHEAD.set(None)
        _TURN.release()


class _LookingAhead(Engine):
    """A mixin that adds this thread's guesses to its first batch, and keeps their results until they are asked for."""

    def run(self, requests: Iterable[Request]) -> Iterator[Result]:
        if (ahead := _AHEAD.get()) is None:
            return super().run(requests)
        (guesses, known), asked = ahead, list(requests)
        if missing := {_key(each): each for each in [*asked, *guesses] if _key(each) not in known}:
            known.update(zip(missing, super().run(missing.values()), strict=True))
        return (known[_key(each)] for each in asked)


def _key(request: Request) -> Hashable:
    sentence = request.sentence
    return sentence.index, tuple(sentence.words), frozenset(request.aims.items()), request.search
