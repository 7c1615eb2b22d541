"""A bounded queue in front of the threads that call the model. The engine batches what they ask of it at once."""

from __future__ import annotations

import asyncio
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from fastapi import HTTPException, Request

from fairseq_neuron_steer.files.errors import UserError, notify

Answer = TypeVar("Answer")
# At beam 5, this many single sentences fill the engine's batches.
THREADS = 32


class Workers:
    """Takes up to `limit` requests, running or waiting."""

    def __init__(self, limit: int) -> None:
        self._limit, self._pool = limit, ThreadPoolExecutor(THREADS, "neuron-steer request")
        self._taken: set[Future] = set()

    def __len__(self) -> int:
        return len(self._taken)

    async def run(self, request: Request, work: Callable[[threading.Event], Answer]) -> Answer:
        """`work` gets an event that is set once its client has left, and should then stop."""
        if len(self) >= self._limit:
            raise HTTPException(429, f"{self._limit} requests are in the queue; try again", {"Retry-After": "1"})
        left = threading.Event()
        future = self._pool.submit(_explained, work, left)
        self._taken.add(future)
        future.add_done_callback(self._taken.discard)
        # The body has been read, so the next message is the client's leaving.
        leaving: asyncio.Future = asyncio.ensure_future(request.receive())
        answer = asyncio.wrap_future(future)
        try:
            await asyncio.wait([answer, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                raise HTTPException(499, "the client left")
            return answer.result()
        finally:
            left.set()
            answer.cancel()
            leaving.cancel()


def stop_if(left: threading.Event) -> None:
    if left.is_set():
        raise UserError("the client left")


def _explained(work: Callable[[threading.Event], Answer], left: threading.Event) -> Answer:
    try:
        return work(left)
    except UserError as error:
        raise HTTPException(422, str(error)) from None
    except Exception as error:
        # Not the message, which may quote the user's text.
        notify(f"a request failed with {type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__))}")
        raise HTTPException(500, f"an internal error ({type(error).__name__}); the server's log says where") from None
