"""Helpers that need neither torch nor fairseq."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("NEURON_STEER_DATA", ROOT.parent / "shared" / "data"))


def public_data(relative):
    """A file of a public data set, or a skip where it has not been downloaded (see docs/data.md)."""
    path = DATA / relative
    if not path.exists():
        pytest.skip(f"{relative} is not under {DATA}; docs/data.md says where it is published")
    return path


def collated(model, lines):
    """A padded sample, and its sentences in the order of its rows."""
    sentences = list(model.sentences(lines))
    sample = model.engine.sources.collate(sentences, model.device)
    return sample, [sentences[row] for row in sample["id"].tolist()]
