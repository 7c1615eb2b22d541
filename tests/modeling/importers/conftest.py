import functools
import shutil

import pytest

from fairseq_neuron_steer import Translator
from tests.commands import neuron_steer


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Nothing here writes to the user's own cache of imported models."""
    monkeypatch.setattr("fairseq_neuron_steer.modeling.importers.cache.cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """saved(name) is the folder of one of tests.pretrained.RECIPES. Do not write there."""
    pytest.importorskip("transformers")
    from tests import pretrained

    return functools.cache(lambda name: pretrained.save(name, tmp_path_factory.mktemp("saved") / name))


@pytest.fixture
def copied(saved, tmp_path):
    return lambda name: shutil.copytree(saved(name), tmp_path / name)


@pytest.fixture(scope="session")
def imported(saved):
    @functools.cache
    def folder(name):
        output = saved(name).with_name("imported")
        assert neuron_steer("import-model", saved(name), "--output", output, "-s", "en", "-t", "de").lines
        return output

    return folder


@pytest.fixture(scope="session")
def loaded(imported):
    return functools.cache(lambda name: Translator.load(imported(name), device="cpu"))
