"""The generation task: a mixin that sends a task's batches through the engine."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from fairseq.tasks import FairseqTask
from fairseq.tasks.translation import TranslationTask

from fairseq_neuron_steer.engine.core import Engine
from fairseq_neuron_steer.engine.requests import Request, Result
from fairseq_neuron_steer.modeling.encoder import wrap_model
from fairseq_neuron_steer.modeling.sources import Sample


@dataclass(frozen=True)
class Route:
    """The way of one batch: its requests, row for row, and what sees each result on its way back."""

    engine: Engine
    requests: Callable[[Sample], Sequence[Request]]
    deliver: Callable[[Result], object]
    attend: bool = False


class SteeredTask(FairseqTask):
    """Without a route it is the task that it is mixed into, so training and validation go on as they do there."""

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        build = super().build_model
        # Older tasks of users' own take no such argument.
        options = (
            {"from_checkpoint": from_checkpoint} if "from_checkpoint" in inspect.signature(build).parameters else {}
        )
        return wrap_model(build(cfg, **options))

    def build_generator(self, models: Any, args: Any, **options: Any) -> Any:
        # Not every task takes every keyword, even where its value asks for nothing.
        given = {name: value for name, value in options.items() if value is not None}
        return super().build_generator(models, args, **given)

    def stock_step(self, *args: Any, **options: Any) -> Any:
        """The `inference_step` of the task that this is mixed into."""
        return super().inference_step(*args, **options)

    def inference_step(
        self, generator: Any, models: Any, sample: Sample, *args: Any, route: Route | None = None, **options: Any
    ) -> Any:
        if route is None:
            return self.stock_step(generator, models, sample, *args, **options)
        options |= zip(("prefix_tokens", "constraints"), args, strict=False)
        results = route.engine.run_batch(
            self.stock_step, generator, sample, route.requests(sample), route.attend, **options
        )
        for result in results:
            route.deliver(result)
        return [list(result.hypotheses) for result in results]


class SteeredTranslationTask(SteeredTask, TranslationTask):
    pass
