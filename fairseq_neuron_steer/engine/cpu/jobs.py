"""One request on its way through the scheduler."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from fairseq_neuron_steer.edits.decoder_interventions import DecoderInterventions
from fairseq_neuron_steer.edits.interventions import Interventions
from fairseq_neuron_steer.engine.requests import Request, Result
from fairseq_neuron_steer.records.recording import BatchRecorder, Recording, Tape


def _is_live_main_thread() -> bool:
    """While exit handlers run, the main thread counts as ended."""
    return threading.current_thread() is threading.main_thread() and threading.main_thread().is_alive()


@dataclass(frozen=True)
class BeamRules:
    """fairseq's settings of beam search, for one sentence. Lengths count the tokens before EOS."""

    beam: int
    start: int
    eos: int
    prefix: Sequence[int]
    min_length: int
    max_length: int
    # 0 leaves scores unnormalised.
    length_penalty: float
    unknown_penalty: float
    temperature: float
    attend: bool = False
    alternatives: int = 0


@dataclass(eq=False)
class Job:
    """Without `rules` it is only encoded. Both kinds of interventions have one for each member, or none."""

    request: Request
    rules: BeamRules | None
    interventions: Sequence[Interventions] = ()
    decoder_interventions: Sequence[DecoderInterventions] = ()
    recorder: BatchRecorder | None = None
    tape: Tape | None = None
    # Makes a recording of a hypothesis's tokens, and the states [tokens, neurons] that predicted them.
    record_output: Callable[[torch.Tensor, torch.Tensor], Recording] | None = None
    overflowed: set[int] = field(default_factory=set)
    future: Future[Result] = field(default_factory=Future)
    _is_from_main: bool = field(default_factory=_is_live_main_thread)

    @property
    def rows(self) -> int:
        return self.rules.beam if self.rules else 0

    @property
    def length(self) -> int:
        return len(self.request.sentence.tokens)

    @property
    def runs_users_code(self) -> bool:
        return any(each.edit is not None and not each.edit.is_pure for each in self.request.aims)

    @property
    def is_abandoned(self) -> bool:
        """Nobody waits for it: it failed, its stream was closed, or its program is ending."""
        return self.future.done() or (self._is_from_main and not threading.main_thread().is_alive())

    def intervene(
        self,
        interventions: Interventions | DecoderInterventions,
        site: str,
        layer: int,
        values: np.ndarray,
        scale: float = 1.0,
    ) -> None:
        """On its own rows of a tap, in place. They hold the site's activations times `scale`."""
        if site in interventions.sites and not self.future.done():
            tapped = torch.from_numpy(values)
            hidden = tapped if scale == 1 else tapped / scale
            try:
                if (edited := interventions(site, layer, hidden)) is not hidden:
                    tapped.copy_(edited if scale == 1 else edited * scale)
            except Exception as error:
                self.fail(error)

    def settle(self, outcome: Callable[[], Result]) -> None:
        try:
            result = outcome()
        except Exception as error:
            self.fail(error)
        else:
            with suppress(InvalidStateError):
                self.future.set_result(result)

    def fail(self, error: BaseException) -> None:
        with suppress(InvalidStateError):
            self.future.set_exception(error)

    def result(self, states: torch.Tensor | None = None, **fields: Any) -> Result:
        """`states` are the decoder's, along the best hypothesis."""
        if self.overflowed:
            return Result(self.request.sentence, overflowed=True)
        recording = self.recorder.recording(0) if self.recorder else None
        if recording and self.record_output and states is not None:
            recording |= self.record_output(fields["hypotheses"][0]["tokens"], states)
        return Result(self.request.sentence, recording=recording, **fields)
