"""What a Dask worker runs. Jobs arrive as bytes, so the scheduler, which imports this file, never imports torch."""

from __future__ import annotations

import pickle
import threading
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.errors import UserError, located, notify

if TYPE_CHECKING:
    from fairseq_neuron_steer.experiments.jobs import Outcome
    from fairseq_neuron_steer.experiments.runners import LoadedModel, ModelSource

# A model runs one call at a time, however many threads its worker has.
_ONE_AT_A_TIME = threading.Lock()
_LOADED: dict[tuple[ModelSource, str], LoadedModel] = {}


def run_job(message: bytes) -> Outcome:
    """`message` is a ClusterRunner's pickle: Dask sends every task so, and trusts whoever can reach its scheduler."""
    with _ONE_AT_A_TIME:
        source, identity, job = pickle.loads(message)
        if (source, identity) not in _LOADED:
            _LOADED.clear()
            _LOADED[source, identity] = _load(source, identity)
        # Only now, since the job may name an edit from the user dir that came with the model.
        return pickle.loads(job).run(_LOADED[source, identity].translator)


def _load(source: ModelSource, identity: str) -> LoadedModel:
    from fairseq_neuron_steer.experiments.runners import LoadedModel

    with located("on a worker"):
        model = LoadedModel(source)
        if model.identity != identity:
            raise UserError(
                f"the files of {source.model}, or the release of fairseq-neuron-steer, are not the same as here; "
                "give every machine the same"
            )
    notify(f"loaded {source.model} on {model.translator.device}")
    return model
