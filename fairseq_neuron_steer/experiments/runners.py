"""Where requests run: in this process, or on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from fairseq_neuron_steer.engine.requests import Request, Result
from fairseq_neuron_steer.experiments.model import LoadedModel, ModelSource


@dataclass(frozen=True)
class Runner:
    """`run` is `Translator.run`, or the same on a cluster."""

    model: LoadedModel
    run: Callable[[Iterable[Request]], Iterator[Result]]


@contextmanager
def running(source: ModelSource, cluster: str | None = None) -> Iterator[Runner]:
    """Load the model, and connect to the Dask scheduler at the address `cluster` if there is one."""
    if cluster is None:
        model = LoadedModel(source)
        yield Runner(model, model.translator.run)
        return
    from fairseq_neuron_steer.experiments.cluster import Cluster, connected

    with connected(cluster) as client:
        # This copy checks the edits and the text. The device is the workers'.
        model = LoadedModel(replace(source, device="cpu"))
        yield Runner(model, Cluster(client, source.absolute(), model.identity).run)
