import pytest
import torch

from tests.toy import TEST_LINES, sentences


@pytest.fixture
def vector(tmp_path):
    """A bare vector for the toy transformers, long enough to change what they write."""
    path = tmp_path / "push.pt"
    torch.save(torch.randn(2, 32, generator=torch.Generator().manual_seed(0)) * 2, path)
    return path


@pytest.fixture(scope="session")
def text():
    """The toy models' test set, as text."""
    return "".join(line + "\n" for line in sentences(TEST_LINES))
