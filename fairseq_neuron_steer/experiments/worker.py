"""What a Dask worker runs. Jobs arrive as bytes, so the scheduler, which imports this file, never imports torch."""

from __future__ import annotations

import pickle
import threading
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fairseq_neuron_steer.files.errors import UserError, located, notify
from fairseq_neuron_steer.files.process import set_up_command

if TYPE_CHECKING:
    from fairseq_neuron_steer.engine.requests import Result
    from fairseq_neuron_steer.experiments.model import LoadedModel, ModelSource

# A job uses all the cores that its worker was given, however many threads that has.
_ONE_AT_A_TIME = threading.Lock()
_LOADED: dict[tuple[ModelSource, str], LoadedModel] = {}


def run_job(message: bytes) -> list[Result]:
    """`message` is a Cluster's pickle: Dask sends every task so, and trusts whoever can reach its scheduler."""
    with _ONE_AT_A_TIME:
        source, identity, job = pickle.loads(message)
        if (source, identity) not in _LOADED:
            _LOADED.clear()
            _LOADED[source, identity] = _load(source, identity)
        # Only now, since the job may name an edit from the user dir that came with the model.
        return [
            replace(result, hypotheses=()) for result in _LOADED[source, identity].translator.run(pickle.loads(job))
        ]


def worker_states(dask_scheduler: Any) -> list[str]:
    """Runs on the scheduler. A paused worker that still has a job in hand may yet finish it."""
    workers = dask_scheduler.workers.values()
    return ["running" if worker.executing else worker.status.name for worker in workers]


def _load(source: ModelSource, identity: str) -> LoadedModel:
    from fairseq_neuron_steer.experiments.model import LoadedModel

    set_up_command()
    with located("on a worker"):
        model = LoadedModel(source)
        if model.identity != identity:
            raise UserError(
                f"the files of {source.model}, or the code of fairseq-neuron-steer, are not the same as here; "
                "give every machine the same"
            )
    notify(f"loaded {source.model} on {model.translator.device}")
    return model
