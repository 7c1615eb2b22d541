"""Encoding sentences laid end to end, with no padding and each with its own edits."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np

from fairseq_neuron_steer.engine.cpu.forward import Context, Forward
from fairseq_neuron_steer.engine.cpu.jobs import Job
from fairseq_neuron_steer.engine.cpu.program import Program, Team, zeros
from fairseq_neuron_steer.engine.cpu.weights import Stack


class Encoding:
    """One member's encoder, with room for `rows` tokens."""

    def __init__(self, member: int, stack: Stack, rows: int) -> None:
        self.rows, self._member, self._stack = rows, member, stack
        self._tokens, self._steps, self._starts, self._counts = zeros(4, rows, dtype=np.int32)
        self._program = Program()
        context = Context(np.arange(rows, dtype=np.int32), self._starts, self._counts, self._starts)
        self.forward = Forward(self._program, stack, self._tokens, self._steps, context, stack.longest)

    def run(self, jobs: Sequence[Job], team: Team) -> list[slice]:
        """Each job's rows of `forward.states`, its task prefix included."""
        prefix = self._stack.prefix
        ends = list(itertools.accumulate(len(prefix) + job.length for job in jobs))
        spans = [slice(start, end) for start, end in itertools.pairwise([0, *ends])]
        for job, span in zip(jobs, spans, strict=True):
            self._tokens[span] = [*prefix, *job.request.sentence.tokens]
            self._steps[span] = np.arange(span.stop - span.start)
            self._starts[span], self._counts[span] = span.start, span.stop - span.start
        self._program.rows[0] = ends[-1]
        tapped = [(job, span) for job, span in zip(jobs, spans, strict=True) if job.interventions]
        sites = {site for job, _ in tapped for site in job.interventions[self._member].sites}
        self._program.run(team, sites, partial(self._visit, tapped))
        return spans

    def _visit(self, tapped: Sequence[tuple[Job, slice]], site: str, layer: int, values: np.ndarray) -> None:
        """Sentence by sentence, so that not even rounding depends on the others."""
        for job, span in tapped:
            job.intervene(job.interventions[self._member], site, layer, values[None, span])
