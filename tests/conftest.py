import hashlib
import importlib.metadata
import shutil
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from tests import toy as toy_models

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def toy(pytestconfig):
    """toy(name) is the folder of one of tests.toy.RECIPES, trained once and cached. Do not write there."""
    recipe = (
        Path(toy_models.__file__).read_bytes()
        + f"{sys.prefix} {importlib.metadata.version('torch')} {toy_models.SEED}".encode()
    )
    home = pytestconfig.cache.mkdir("toy-" + hashlib.sha256(recipe).hexdigest()[:8])

    def folder(name):
        with FileLock(home / f"{name}.lock"):
            if not (home / f"{name}.done").exists():
                shutil.rmtree(home / name, ignore_errors=True)
                toy_models.train(name, home / name)
                (home / f"{name}.done").touch()
        return home / name

    return folder


@pytest.fixture(scope="session")
def t5():
    from fairseq_neuron_steer import Translator

    return Translator.load("google-t5/t5-small", device="cpu")
