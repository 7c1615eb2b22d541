"""One queue of jobs for all callers, and a worker for each core that takes from it as its own sentences finish."""

from __future__ import annotations

import math
import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import torch

from fairseq_neuron_steer.engine.cpu.decoding import ROWS, SLOTS, Decoding
from fairseq_neuron_steer.engine.cpu.encoding import Encoding
from fairseq_neuron_steer.engine.cpu.jobs import Job
from fairseq_neuron_steer.engine.cpu.program import Team, use_one_thread
from fairseq_neuron_steer.engine.cpu.weights import Decoder, Stack
from fairseq_neuron_steer.engine.requests import Result

WORKER_NAME = "neuron-steer worker"
# In one pass of the encoder. Sentences that go on to be decoded also need room for their keys and values.
_ENCODED_TOKENS, _ONLY_ENCODED_TOKENS = 240, 720
# Fewer rows than this wait for memory, so they are better shared by a team than split between workers.
_ROWS_FOR_A_WORKER = 30
# Sentences are encoded a few at a time, since each pass reads all the encoder's weights.
_REFILL_SHARE = 1 / 8
# Jobs ahead of the oldest unfinished one, for each core. A recording or a patch waits in memory, so fewer of those.
_AHEAD, _RECORDED_AHEAD = 256, 64


class Scheduler:
    """Workers start when there is work, and end when there is none."""

    def __init__(self, models: Sequence[Any], precision: str) -> None:
        self._models, self._precision = models, precision
        self.cores = 1
        self.output_scales = [getattr(getattr(model, "decoder", None), "output_scale", 1.0) for model in models]
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._lock, self._users_code = threading.Lock(), threading.Lock()
        self._queue: deque[Job] = deque()
        self._busy: set[_Worker] = set()
        self._idle: list[_Worker] = []

    @cached_property
    def encoders(self) -> list[Stack]:
        with Team(self.cores) as team:
            return [Stack(model.encoder, self._precision, team) for model in self._models]

    @cached_property
    def decoders(self) -> list[Decoder]:
        with Team(self.cores) as team:
            return [Decoder(model.decoder, self._precision, team) for model in self._models]

    def run(self, jobs: Iterable[Job], ahead: int | None = None) -> Iterator[Result]:
        """In order. No more than `ahead` jobs are taken before the oldest has been given back."""
        if self._process != os.getpid():
            # A forked process has none of its parent's workers.
            self._start_afresh()
        self.cores, waiting = torch.get_num_threads(), deque[Job]()
        try:
            for job in jobs:
                waiting.append(job)
                self._submit(job)
                most = ahead or self.cores * (_RECORDED_AHEAD if job.recorder or job.request.is_patched else _AHEAD)
                while waiting and (len(waiting) >= most or waiting[0].future.done()):
                    yield waiting[0].future.result()
                    waiting.popleft()
            self._put_longest_first(set(waiting))
            while waiting:
                yield waiting[0].future.result()
                waiting.popleft()
        finally:
            for job in waiting:
                job.future.cancel()

    def _submit(self, job: Job) -> None:
        if job.future.done():
            return
        _ = self.encoders, job.rules and self.decoders
        with self._lock:
            self._queue.append(job)
            if len(self._busy) < self.cores and self._demand() > len(self._busy) * _ROWS_FOR_A_WORKER:
                worker = self._idle.pop() if self._idle else _Worker(self)
                self._busy.add(worker)
                threading.Thread(target=worker.work, name=WORKER_NAME).start()

    def _demand(self) -> int:
        """In rows. A sentence that is only encoded counts as a few."""
        return sum(job.rows or 4 for job in self._queue) + sum(worker.rows for worker in self._busy)

    def _put_longest_first(self, own: set[Job]) -> None:
        """At the end of a stream, so that no core is left alone with a long sentence."""
        with self._lock:
            ordered = iter(sorted((job for job in self._queue if job in own), key=lambda job: -job.length))
            self._queue = deque(next(ordered) if job in own else job for job in self._queue)

    def take(self, worker: _Worker, slots: int) -> list[Job] | None:
        """The next sentences to encode, if the worker has room for enough of them. None sends it to rest."""
        with self._lock:
            if not self._queue and not worker.rows:
                self._busy.remove(worker)
                self._idle.append(worker)
                return None
            worker.team.size = max(1, self.cores // len(self._busy))
            if not self._queue or (worker.rows > (1 - _REFILL_SHARE) * ROWS or slots < _REFILL_SHARE * SLOTS):
                return []
            fair = ROWS if len(self._queue) > self.cores * SLOTS else math.ceil(self._demand() / len(self._busy))
            taken: list[Job] = []
            while self._queue and len(taken) < slots and not (taken and taken[0].runs_users_code):
                job = self._queue[0]
                is_full = worker.rows + job.rows > ROWS or worker.rows >= fair
                most = _ENCODED_TOKENS if job.rules else _ONLY_ENCODED_TOKENS
                if is_full or (taken and (job.runs_users_code or sum(each.length for each in [*taken, job]) > most)):
                    break
                if not self._queue.popleft().is_abandoned:
                    taken.append(job)
                    worker.rows += job.rows
            return taken

    def guard(self, job: Job) -> Any:
        """A user's edit sees one sentence through all its layers before it sees the next."""
        return self._users_code if job.runs_users_code else nullcontext()


class _Worker:
    """Keeps its buffers from one spell of work to the next."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self.rows = scheduler, 0
        self._encodings: list[Encoding] = []
        self._decoding: Decoding | None = None

    @torch.no_grad()
    def work(self) -> None:
        use_one_thread()
        with Team() as self.team:
            while (
                jobs := self._scheduler.take(self, self._decoding.free_slots if self._decoding else SLOTS)
            ) is not None:
                try:
                    if jobs:
                        with self._scheduler.guard(jobs[0]):
                            self._encode(jobs)
                    elif self._decoding and self._decoding.jobs:
                        self._decoding.step(self.team)
                except BaseException as error:
                    for job in [*jobs, *(self._decoding.jobs.values() if self._decoding else ())]:
                        job.fail(error)
                    self._decoding = None
                self.rows = self._decoding.rows if self._decoding else 0

    def _encode(self, jobs: Sequence[Job]) -> None:
        encoders = self._scheduler.encoders
        tokens = sum(len(encoders[0].prefix) + job.length for job in jobs)
        if not self._encodings or self._encodings[0].rows < tokens:
            self._encodings = [
                Encoding(member, stack, 2 * max(tokens, _ENCODED_TOKENS)) for member, stack in enumerate(encoders)
            ]
        spans = [encoding.run(jobs, self.team) for encoding in self._encodings][0]  # noqa: RUF015
        for job in jobs:
            if job.rules is None or job.overflowed:
                job.settle(job.result)
        if all(job.future.done() for job in jobs):
            return
        decoders = self._scheduler.decoders
        longest = max(stack.longest for stack in [*encoders, *decoders])
        self._decoding = decoding = self._decoding or Decoding(decoders, longest, self._scheduler.output_scales)
        nodes = decoding.take_nodes(tokens)
        for member, encoding in enumerate(self._encodings):
            decoding.store_source(member, encoding.forward, nodes, self.team)
        for job, span in zip(jobs, spans, strict=True):
            decoding.release(nodes[span]) if job.future.done() else decoding.admit(job, nodes[span])
