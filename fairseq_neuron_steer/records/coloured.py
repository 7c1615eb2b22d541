"""A sentence with a number at each word."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_neuron_steer.files.drawn import Drawn


@dataclass(frozen=True, eq=False, repr=False)
class ColouredWords(Drawn):
    words: Sequence[str]
    values: np.ndarray
    label: str = ""

    def __repr__(self) -> str:
        pairs = (f"{word} ({value:.3g})" for word, value in zip(self.words, self.values, strict=True))
        return f"<{self.label}: {' '.join(pairs)}>"
