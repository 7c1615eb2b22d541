"""Telling people what results say about their lines. The engine itself prints nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fairseq_neuron_steer.edits.interventions import OVERFLOW
from fairseq_neuron_steer.engine.requests import Result
from fairseq_neuron_steer.files.errors import UserError, notify
from fairseq_neuron_steer.text.sentences import Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.modeling.sources import Sources

# Unknown pieces are counted over about the last 20 lines, so that a change late in a file shows too.
_MEMORY = 0.95
_MANY, _LARGE_SHARE = 3, 0.05


class Notices:
    """For one run or call."""

    def __init__(self, sources: Sources) -> None:
        self._unknown_id = sources.dictionary.unk()
        self._unknown = self._pieces = 0.0
        # Where the user splits the text, the first unknown word most often shows a slip.
        self._names_first, self._names_many = not sources.steps, True

    def of_result(self, result: Result) -> Result:
        if result.overflowed:
            raise UserError(f"{result.sentence.place}: {OVERFLOW}")
        self.of_sentence(result.sentence)
        if result.cut_off is not None:
            problem = f"the translation was cut off at {result.cut_off} tokens"
            notify(f"{result.sentence.place}: {problem}; --max-len-b raises the limit")
        return result

    def of_sentence(self, sentence: Sentence) -> Sentence:
        if sentence.skipped:
            notify(sentence.skipped)
        unknown = [piece for piece, id in zip(sentence.pieces, sentence.ids, strict=True) if id == self._unknown_id]
        self._unknown = _MEMORY * self._unknown + len(unknown)
        self._pieces = _MEMORY * self._pieces + len(sentence.ids)
        if unknown and self._names_many and self._unknown >= max(_MANY, _LARGE_SHARE * self._pieces):
            self._names_many = self._names_first = False
            notify(
                f"{sentence.place}: {self._unknown / self._pieces:.0%} of the last pieces, such as {unknown[0]!r}, "
                "are not in the model's dictionary; check the language, and that text is split and cased as in training"
            )
        elif unknown and self._names_first:
            self._names_first = False
            problem = f"{unknown[0]!r} is not in the model's dictionary"
            notify(f"{sentence.place}: {problem}; split text as its training data was split")
        return sentence
