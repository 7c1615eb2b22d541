import pytest

from fairseq_neuron_steer import Translator
from tests import toy as grammar


@pytest.fixture(scope="session")
def model(toy):
    return Translator.load(toy("post"), device="cpu")


@pytest.fixture(scope="session")
def rows():
    return grammar.examples(200, seed=5)


@pytest.fixture(scope="session")
def pairs(rows):
    return [(row["passive"], row["active"]) for row in rows]


@pytest.fixture(scope="session")
def unseen(rows):
    return [row for row in grammar.examples(60, seed=9) if row not in rows]
