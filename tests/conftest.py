import contextlib
import copy
import hashlib
import importlib.metadata
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests import toy as toy_models
from tests import toy_cache

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


# A run of this many tests needs most of the toy models.
MANY_TESTS = 300


@pytest.fixture(scope="session")
def toy_home(pytestconfig):
    recipe = (
        Path(toy_models.__file__).read_bytes()
        + f"{sys.prefix} {importlib.metadata.version('torch')} {toy_models.SEED}".encode()
    )
    return pytestconfig.cache.mkdir("toy-" + hashlib.sha256(recipe).hexdigest()[:8])


@pytest.fixture(scope="session")
def toy(toy_home):
    """toy(name) is the folder of one of tests.toy.RECIPES, trained once and cached. Do not write there."""
    return lambda name: toy_cache.folder(toy_home, name, toy_models.train)


@pytest.fixture(scope="session", autouse=True)
def toys_are_trained_ahead(request, toy_home):
    """Missing toy models are trained beside the first tests."""
    is_long = len(request.session.items) >= MANY_TESTS
    with toy_cache.training(toy_home) if is_long else contextlib.nullcontext():
        yield


@pytest.fixture(scope="session")
def composed():
    return {}


@pytest.fixture(autouse=True)
def hydra_composes_each_config_once(composed, monkeypatch):
    """It takes most of a fairseq command's time on a toy model. The plugin's flags never reach it, so most repeat."""
    if (utils := sys.modules.get("fairseq.dataclass.utils")) is None:
        return
    compose = utils.compose

    def once(name, overrides, **options):
        if (key := (name, *overrides, *options.items())) not in composed:
            composed[key] = compose(name, overrides=overrides, **options)
        return copy.deepcopy(composed[key])

    monkeypatch.setattr(utils, "compose", once)


@pytest.fixture(scope="session")
def t5():
    from fairseq_neuron_steer import Translator

    return Translator.load("google-t5/t5-small", device="cpu")
