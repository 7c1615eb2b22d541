import threading
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch

from fairseq_neuron_steer import Translator
from fairseq_neuron_steer.edits.interventions import REGISTERED_EDITS, Edit
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.experiments.model import ModelSource
from tests import toy as grammar

pytest.importorskip("fastapi")

from fairseq_neuron_steer.serving.loading import Served
from tests.serving.client import serving


@pytest.fixture(scope="session")
def model(toy):
    """Loaded apart from the server's."""
    return Translator.load(toy("post"))


@pytest.fixture(scope="session")
def files(model, tmp_path_factory):
    folder, shape = tmp_path_factory.mktemp("it's served"), model.info.shape()
    for seed, name in enumerate(("up", "down")):
        torch.save(2 * torch.randn(shape, generator=torch.Generator().manual_seed(seed)), folder / f"{name}.pt")
    ffn = model.info.shape("ffn")
    Ranking.from_scores(np.arange(np.prod(ffn)).reshape(ffn), "ffn").save(folder / "last.json")
    (folder / "reference.en").write_text("\n".join(grammar.sentences(40, seed=5)), "utf-8")
    return folder


@pytest.fixture(scope="session")
def session_gate():
    """An edit that changes nothing, and holds the engine while the gate is shut."""
    gate = SimpleNamespace(open=threading.Event(), reached=threading.Event(), passed=0)

    def change(layer, hidden, editable):
        gate.reached.set()
        assert gate.open.wait(60)
        gate.passed += layer == 0
        return torch.zeros_like(hidden)

    gate.open.set()
    gate.edit = Edit("gate", change)
    return gate


@pytest.fixture
def gate(session_gate):
    session_gate.passed = 0
    session_gate.reached.clear()
    session_gate.open.clear()
    yield session_gate
    session_gate.open.set()


@pytest.fixture(scope="session")
def loaded(toy, files, session_gate):
    vectors = [str(files / "up.pt"), str(files / "down.pt"), "gate"]
    with mock.patch.dict(REGISTERED_EDITS, gate=session_gate.edit):
        source = ModelSource(str(toy("post")))
        return Served(source, vectors, [str(files / "last.json")], str(files / "reference.en")).load()


@pytest.fixture(scope="module")
def client(loaded):
    with serving(loaded) as client:
        yield client
