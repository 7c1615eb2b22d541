"""Tables of sentence pairs, for fitting and tracing."""

from __future__ import annotations

from dataclasses import dataclass

from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.files.tables import read_filled_rows


@dataclass(frozen=True)
class Pair:
    """A sentence, and how it should be translated: like `paraphrase`, or as `translation`.

    With both, the translation is what is wanted and the paraphrase shows a sentence to leave alone.
    `words`, numbered from 0, are the only ones of the source that the edit may reach in this pair.
    """

    source: str
    paraphrase: str | None = None
    translation: str | None = None
    words: frozenset[int] | None = None
    # The line of the table, for messages.
    line: int | None = None


def read_pairs(
    path: PathLike, source: str, paraphrase: str | None = None, translation: str | None = None, encoding: str = "utf-8"
) -> list[Pair]:
    """The pairs in the columns of these names."""
    columns = [column for column in (source, paraphrase, translation) if column is not None]
    return [
        Pair(row[source], paraphrase and row[paraphrase], translation and row[translation], line=row.line)
        for row in read_filled_rows(path, columns, encoding)
    ]
