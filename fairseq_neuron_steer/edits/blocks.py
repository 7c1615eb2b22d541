"""`with model.steer(...)` blocks. A block only says which plan the calls made in its thread or task get by default."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from torch import Tensor, nn

from fairseq_neuron_steer.edits.interventions import Interventions
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.files.errors import UserError


@dataclass(frozen=True, eq=False)
class Block:
    """`interventions(plan, member, src_tokens)` serves a forward pass that was given none."""

    encoders: tuple[nn.Module, ...]
    decoders: tuple[nn.Module | None, ...]
    plan: Plan
    interventions: Callable[[Plan, int, Tensor], Interventions]

    def holds(self, stack: nn.Module) -> bool:
        return stack in self.encoders or stack in self.decoders


_ENTERED: ContextVar[tuple[Block, ...]] = ContextVar("steering blocks", default=())
_THREAD_OF_OPEN: dict[Block, int] = {}
_CLOSED_ELSEWHERE: weakref.WeakSet[Block] = weakref.WeakSet()


@contextmanager
def entered(block: Block) -> Iterator[None]:
    _ENTERED.set((*_ENTERED.get(), block))
    _THREAD_OF_OPEN[block] = threading.get_ident()
    try:
        yield
    finally:
        # Not a reset: blocks that generators hold open can end in any order, and in any thread.
        if block not in _ENTERED.get():
            _CLOSED_ELSEWHERE.add(block)
        _ENTERED.set(tuple(other for other in _ENTERED.get() if other is not block))
        del _THREAD_OF_OPEN[block]


def innermost(stack: nn.Module) -> Block | None:
    """The last block on this encoder or decoder that this thread or task entered."""
    own = (block for block in reversed(_ENTERED.get()) if block.holds(stack))
    return next((block for block in own if block not in _CLOSED_ELSEWHERE), None)


def default_block(stack: nn.Module) -> Block | None:
    """The block that a call with no edits of its own follows."""
    block, here = innermost(stack), threading.get_ident()
    if block is None and any(b.holds(stack) and thread != here for b, thread in _THREAD_OF_OPEN.copy().items()):
        raise UserError(
            "another thread has a steer() block open on this model, so it is unclear whether this call wants its "
            "edits; for them, write `with model.steer(...) as steered` and call steered; for none, call inside "
            "`with model.steer():`"
        )
    return block
