"""Word activations as one kind of stream, whether they come from a live model or from a file."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE, Shape
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.records.activations import Activations

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Lines, Translator


@dataclass(frozen=True, eq=False)
class WordSource:
    """`sentences` gives, once, the words and the [words, neurons] values of each sentence that has words."""

    name: str
    sentences: Iterable[tuple[Sequence[str], np.ndarray]]
    shape: Shape
    site: str = DEFAULT_SITE
    fingerprint: str | None = None
    subword: str = "last"

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @classmethod
    def from_model(
        cls, model: Translator, lines: Lines, site: str = DEFAULT_SITE, subword: str = "last", name: str = "the model"
    ) -> WordSource:
        ours, encoded = itertools.tee(sentence for sentence in model.sentences(lines) if sentence.words)
        pairs = zip(model.activations(encoded, site, "word", subword), ours, strict=True)
        sentences = ((sentence.words, by_word(values)) for values, sentence in pairs)
        return cls(name, sentences, model.info.shape(site), site, model.info.fingerprint, subword)

    @classmethod
    def from_file(cls, run: Activations) -> WordSource:
        if run.unit != "word":
            raise UserError(f"{run.path} has a vector for each {run.unit}; record it again with --unit word")
        sentences = ((words, by_word(run[index])) for index in range(len(run)) if (words := run.words(index)))
        return cls(str(run.path), sentences, run.shape, run.site, run.fingerprint, run.subword)


def by_word(values: np.ndarray) -> np.ndarray:
    """[layers, words, width] as [words, neurons], where a neuron's id is layer x width + unit."""
    layers, words, width = values.shape
    return values.transpose(1, 0, 2).reshape(words, layers * width)


def neuron_name(neuron: int, shape: Shape, site: str = DEFAULT_SITE) -> str:
    """As --ablate-neurons and --set-neurons take it."""
    layer, unit = divmod(int(neuron), shape[1])
    return f"{layer}:{unit}" if site == DEFAULT_SITE else f"{site}/{layer}:{unit}"
