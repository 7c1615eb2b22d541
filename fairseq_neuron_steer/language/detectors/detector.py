"""Label lines, parsing each distinct one at most once."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.language.detectors.attributes import Label, find_attributes
from fairseq_neuron_steer.language.detectors.parses import is_name
from fairseq_neuron_steer.language.pipelines import parse, require_pipeline

if TYPE_CHECKING:
    from spacy.tokens import Doc


def tidy_lines(lines: Iterable[str]) -> list[str]:
    """The lines as they are parsed and compared: composed, with single spaces."""
    if isinstance(lines, str):
        raise TypeError("expected a list of lines, not one string; references are a list of such lists")
    return [unicodedata.normalize("NFC", " ".join(line.split())) for line in lines]


class Detector:
    """Labels lines with a fixed list of attributes, and remembers the labels of every line that it has seen."""

    def __init__(self, lang: str, attributes: str | Iterable[str] = ()) -> None:
        self.lang = lang
        self.attributes = find_attributes(lang, attributes)
        self.pipeline = require_pipeline(lang)
        self._labels: dict[str, tuple[Label, ...]] = {"": (None,) * len(self.attributes)}
        self._names: dict[str, tuple[str, ...]] = {"": ()}

    def __call__(self, lines: Iterable[str]) -> dict[str, list[Label]]:
        """For each attribute, a label for each line."""
        texts = tidy_lines(lines)
        unseen = [text for text in dict.fromkeys(texts) if text not in self._labels]
        self._learn([text for text in unseen if self._needs_parse(text)])
        all_no = (False,) * len(self.attributes)
        rows = [self._labels.get(text, all_no) for text in texts]
        return {attribute.name: [row[column] for row in rows] for column, attribute in enumerate(self.attributes)}

    def names(self, lines: Iterable[str]) -> list[tuple[str, ...]]:
        """The proper nouns of each line."""
        texts = tidy_lines(lines)
        self._learn([text for text in dict.fromkeys(texts) if text not in self._names])
        return [self._names[text] for text in texts]

    def _needs_parse(self, text: str) -> bool:
        return any(attribute.cue is None or attribute.cue.search(text) for attribute in self.attributes)

    def parse(self, texts: Sequence[str]) -> Iterator[Doc]:
        """The parses of tidy lines, for a caller who needs more than labels. Those are remembered on the way."""
        docs = parse(texts, self.lang, lemmas=any(attribute.needs_lemmas for attribute in self.attributes))
        for text, doc in zip(texts, docs, strict=True):
            self._labels[text] = tuple(attribute.rule(doc) for attribute in self.attributes)
            self._names[text] = tuple(token.text for token in doc if is_name(token))
            yield doc

    def _learn(self, texts: Sequence[str]) -> None:
        for _ in progress(self.parse(texts), "parsing", total=len(texts)):
            pass


def detect(lines: Iterable[str], lang: str, attributes: str | Iterable[str]) -> dict[str, list[Label]]:
    """For each attribute, a label for each line: True or False, a word such as "past", or None if the line is blank.

    >>> detect(["Das Haus wurde verkauft.", ""], "de", ["passive", "tense"])
    {'passive': [True, None], 'tense': ['past', None]}
    """
    return Detector(lang, attributes)(lines)
