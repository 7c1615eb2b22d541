"""The English that comes with the package. A model wrote it."""

from __future__ import annotations

from pathlib import Path

from fairseq_neuron_steer.files.lines import read_lines


def packaged_lines(name: str) -> list[str]:
    return list(read_lines(Path(__file__).parent / "data" / name))
