"""Running jobs on a Dask cluster. Dask gives the jobs of a worker that dies to the others."""

from __future__ import annotations

import asyncio
import itertools
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from distributed import Client, Future, KilledWorker
from distributed.protocol import pickle

from fairseq_neuron_steer.engine.requests import Request, Result
from fairseq_neuron_steer.experiments.model import ModelSource, job_size
from fairseq_neuron_steer.experiments.worker import run_job, worker_states
from fairseq_neuron_steer.files.errors import UserError, notify

CONNECT_SECONDS = 15
_JOBS_A_WORKER = 3
_RECOUNT_SECONDS = 1
_PATIENCE_SECONDS = 5
PAUSE_SECONDS = 30
_MORE_MEMORY = "raise dask worker --memory-limit, or lower the batch size"


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """`address` is a scheduler's, or the file that `dask scheduler --scheduler-file` wrote."""
    remedy = "give the address that dask scheduler prints, such as tcp://HOST:8786, or its --scheduler-file"
    is_file = os.path.isfile(address)
    if not is_file and not address.strip().rpartition(":")[2].isdecimal():
        raise UserError(f"--cluster '{address}' is neither a file nor an address with a port; {remedy}")
    place = {"scheduler_file": address} if is_file else {"address": address.strip()}
    try:
        client = Client(**place, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
        raise UserError(f"--cluster {address}: no Dask scheduler answers there ({error}); {remedy}") from None
    try:
        yield client
    finally:
        client.close()


class Cluster:
    def __init__(self, client: Client, source: ModelSource, identity: str) -> None:
        self._client, self._model = client, (source, identity)
        self._workers, self._counted_at = 0, -float("inf")

    def run(self, requests: Iterable[Request]) -> Iterator[Result]:
        """As `Translator.run`, reading no further ahead than keeps the workers busy."""
        waiting: deque[Future] = deque()
        remaining = iter(requests)
        for first in remaining:
            job = [first, *itertools.islice(remaining, job_size(first.search) - 1)]
            message = pickle.dumps((*self._model, pickle.dumps(list(map(_portable, job)))))
            with self._failures_explained():
                waiting.append(self._client.submit(run_job, message, pure=False))
            while len(waiting) > _JOBS_A_WORKER * max(1, self._count_workers()):
                yield from self._wait(waiting.popleft())
        while waiting:
            yield from self._wait(waiting.popleft())

    def _count_workers(self) -> int:
        """Workers come and go, as a batch system grants and ends them."""
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            with self._failures_explained():
                self._workers, self._counted_at = len(self._client.nthreads()), time.monotonic()
        return self._workers

    def _wait(self, future: Future) -> list[Result]:
        has_told, paused_for = False, 0.0
        with self._failures_explained():
            while True:
                try:
                    return future.result(timeout=_PATIENCE_SECONDS)
                except asyncio.TimeoutError:  # the built-in one only from Python 3.11
                    states = self._client.run_on_scheduler(worker_states)
                if not has_told and not states:
                    notify("the cluster has no workers; waiting for one to join")
                    has_told = True
                # A worker's memory is mostly its model, so one that stays paused never comes back.
                paused_for = paused_for + _PATIENCE_SECONDS if set(states) == {"paused"} else 0.0
                if paused_for >= PAUSE_SECONDS:
                    raise UserError(f"every worker has paused for want of memory; {_MORE_MEMORY}")

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker:
            raise UserError(
                f"one job ended every worker that took it, most often for want of memory; {_MORE_MEMORY}"
            ) from None
        except ModuleNotFoundError as error:
            raise UserError(f"a worker lacks {error.name}; install fairseq-neuron-steer on every machine") from None
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise UserError("the Dask scheduler went away before the end; start it again, and run again") from None


def _portable(request: Request) -> Request:
    """The same request without the tokeniser, which aligning its words would need."""
    sentence = request.sentence
    needs_words = request.record is not None or any(aim.words is not None for aim in request.aims.values())
    return replace(
        request, sentence=replace(sentence, align=partial(list, sentence.word_of_piece if needs_words else ()))
    )
