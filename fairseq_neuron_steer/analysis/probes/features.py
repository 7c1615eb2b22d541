"""A corpus's activations in memory, once, and the views of them that probes read."""

from __future__ import annotations

import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fairseq_neuron_steer.analysis.pearson import inverse_spread
from fairseq_neuron_steer.analysis.probes.corpus import Corpus
from fairseq_neuron_steer.analysis.probes.spelling import spells
from fairseq_neuron_steer.analysis.texts import Text
from fairseq_neuron_steer.analysis.words import WordSource
from fairseq_neuron_steer.edits.model_info import DECODER_SITES, DEFAULT_SITE
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.progress import progress

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator

_CHUNK = 512


@dataclass(frozen=True, eq=False)
class Features:
    """`values` is [words, neurons]. Example i is the words `rows[i]`, one or two, laid end to end."""

    values: np.ndarray
    rows: np.ndarray

    @classmethod
    def of_words(cls, values: np.ndarray) -> Features:
        return cls(values, np.arange(len(values))[:, None])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.rows.shape[1] * self.values.shape[1]

    def __getitem__(self, examples: np.ndarray | slice) -> np.ndarray:
        rows = self.rows[examples]
        return self.values[rows].reshape(len(rows), -1)

    def chunks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, len(self.rows), _CHUNK):
            yield slice(start, start + _CHUNK), self[start : start + _CHUNK]

    def only(self, neurons: np.ndarray | slice) -> Features:
        """A slice is a view; a list of neurons is copied."""
        return replace(
            self, values=self.values[:, neurons] if isinstance(neurons, slice) else self.values.take(neurons, 1)
        )


@dataclass(frozen=True, eq=False)
class Scaling:
    """Each neuron's mean and one over its standard deviation, on the training words."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, features: Features) -> Scaling:
        words = Features.of_words(features.values)
        mean = features.values.mean(axis=0, dtype=np.float64).astype(np.float32)
        squares = sum(np.square(chunk - mean).sum(axis=0).astype(np.float64) for _, chunk in words.chunks())
        return cls(mean, inverse_spread(mean, np.divide(squares, len(features.values))).astype(np.float32))

    def apply(self, features: Features) -> Features:
        """In place, since the array may fill much of the memory."""
        np.subtract(features.values, self.mean, out=features.values)
        np.multiply(features.values, self.scale, out=features.values)
        return features


def encoded(
    model: Translator,
    corpus: Corpus,
    site: str = DEFAULT_SITE,
    subword: str = "last",
    name: str = "the model",
    sources: Text | None = None,
) -> WordSource:
    """The corpus as the model will encode it. Any line that it cannot take is refused now.

    At a site of the decoder, the corpus is in the target language, and is read as the translation of `sources`.
    """
    from fairseq_neuron_steer.edits.settings import RecordSettings
    from fairseq_neuron_steer.records.recording import check_recordable

    if (site in DECODER_SITES) != (sources is not None):
        raise UserError(
            "a site of the decoder reads the labelled sentences as translations, and only it does; give their sources "
            "with --train-source and --test-source for such a site, and for no other"
        )
    if sources is not None:
        lines = [sentence for sentence in sources.sentences(model) if sentence.ids]
        if len(lines) != len(corpus.sentences):
            raise UserError(
                f"{sources.name} has {len(lines)} sentences and {corpus.name} has {len(corpus.sentences)}; "
                "give a line for each labelled sentence"
            )
        return WordSource.from_model(model, lines, site, subword, name, map(" ".join, corpus.sentences))
    sentences, settings = list(corpus.text().sentences(model)), RecordSettings()
    for sentence in sentences:
        check_recordable(sentence, settings)
    return WordSource.from_model(model, sentences, site, subword, name)


def gather(source: WordSource, corpus: Corpus) -> Features:
    """The vectors of the words that have a label, after checking that the source holds the corpus's very words."""
    places = [[(example.sentence, word) for word in example.words] for example in corpus.examples]
    row_of = {place: row for row, place in enumerate(sorted(set(itertools.chain.from_iterable(places))))}
    values = np.empty((len(row_of), source.size), np.float32)
    sentences = itertools.zip_longest(corpus.sentences, source.sentences)
    for index, (tokens, found) in enumerate(progress(sentences, "reading activations", len(corpus.sentences))):
        if tokens is None or found is None:
            raise UserError(
                f"{source.name} has {'fewer' if tokens else 'more'} sentences than the {len(corpus.sentences)} of "
                f"{corpus.name}; record that file's own words"
            )
        vectors = _by_token(tokens, found[0], found[1], source)
        if vectors is None:
            raise UserError(
                f"{corpus.name}, line {corpus.lines[index]}: {source.name} has other words for this sentence "
                f"({' '.join(found[0])[:60]!r}), so labels would shift; use the same tokens, joined by spaces"
            )
        if wanted := [word for word in range(len(tokens)) if (index, word) in row_of]:
            start = row_of[index, wanted[0]]
            values[start : start + len(wanted)] = vectors if len(wanted) == len(vectors) else vectors[wanted]
    return Features(values, np.array([[row_of[place] for place in example] for example in places]))


def _by_token(tokens: Sequence[str], words: Sequence[str], values: np.ndarray, source: WordSource) -> np.ndarray | None:
    """One vector for each token, where a token that holds spaces was encoded as several words."""
    parts = [[token] if len(tokens) == len(words) else token.split() for token in tokens]
    wanted = list(itertools.chain.from_iterable(parts))
    # Only NeuroX's files lack a fingerprint, and only they respell words.
    if not len(wanted) == len(words) == len(values) or not all(
        unicodedata.normalize("NFC", word) == token or (source.fingerprint is None and spells(word, token))
        for word, token in zip(words, wanted, strict=True)
    ):
        return None
    if len(tokens) == len(words):
        return values
    part = {"last": slice(-1, None), "first": slice(1), "mean": slice(None)}[source.subword]
    return np.stack([span[part].mean(axis=0) for span in np.split(values, np.cumsum(list(map(len, parts)))[:-1])])
