"""Translations as sentences, so that the decoder's rows have words."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fairseq_neuron_steer.edits.interventions import Batch
from fairseq_neuron_steer.modeling.sources import control_tokens, segmented, text_ids
from fairseq_neuron_steer.records.recording import Recording, Tape
from fairseq_neuron_steer.text import alignment
from fairseq_neuron_steer.text.sentences import Sentence


class Targets:
    """Knows one task's target side. A translation has the place of its source, for messages."""

    def __init__(self, task: Any) -> None:
        self._dictionary = dictionary = task.target_dictionary
        self._controls = control_tokens(task, dictionary)
        self._marks_starts = any(symbol.startswith(alignment.WORD_START) for symbol in dictionary.symbols)

    def ids(self, pieces: Sequence[str]) -> list[int]:
        return text_ids(pieces, self._dictionary, self._controls)

    def from_tokens(self, tokens: Tensor, source: Sentence) -> Sentence:
        """A hypothesis, whose words are its pieces joined."""
        ids = [token for token in tokens.tolist() if token not in self._controls]
        pieces = [self._dictionary[token] for token in ids]
        words, word_of_piece = alignment.join_pieces(pieces, self._marks_starts)
        return Sentence(source.index, source.input_name, words, pieces, ids, tokens.tolist(), word_of_piece.copy)

    def from_text(self, text: str, steps: Sequence[Any], source: Sentence) -> Sentence:
        """It has no `tokens` yet: only a generator knows what frames a translation."""
        words, segment = text.split(), partial(segmented, steps=steps)
        pieces = segment(text)
        align: Any = partial(alignment.align, words, pieces, segment)
        if not steps:
            words, word_of_piece = alignment.join_pieces(pieces, self._marks_starts)
            align = word_of_piece.copy
        return Sentence(source.index, source.input_name, words, pieces, self.ids(pieces), (), align, text)

    def batch(self, targets: Sequence[Sentence], device: torch.device) -> Batch:
        """Column t is the state that predicts token t."""
        pad = self._dictionary.pad()
        tokens = pad_sequence([torch.tensor(each.tokens, device=device) for each in targets], True, pad)
        return Batch(targets, ~torch.isin(tokens, tokens.new_tensor(sorted(self._controls))), tokens != pad)

    def recording(self, tape: Tape, source: Sentence, tokens: Tensor, states: Tensor) -> Recording:
        """Of one hypothesis, from the `states` [tokens, neurons] that the tape gave."""
        return tape.recordings(self.batch([self.from_tokens(tokens, source)], states.device), states[None])[0]
