"""Word activations as one kind of stream, whether they come from a live model or from a file."""

from __future__ import annotations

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
        cls,
        model: Translator,
        lines: Lines,
        site: str = DEFAULT_SITE,
        subword: str = "last",
        name: str = "the model",
        targets: Iterable[str] | None = None,
    ) -> WordSource:
        """At a site of the decoder, the words are those of the `targets`, or else of the model's translations."""
        recordings = model.recordings(lines, [site], "word", subword, targets=targets)
        sentences = ((each.words_at(site), by_word(each[site])) for each in recordings if each.words_at(site))
        return cls(name, sentences, model.info.shape(site), site, model.info.fingerprint_at(site), subword)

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
