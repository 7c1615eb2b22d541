"""--replace-unk. fairseq's own fails on the bare flag, and on the first unknown word."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fairseq import utils

from fairseq_neuron_steer.engine.requests import Hypothesis
from fairseq_neuron_steer.text.sentences import Sentence

_BARE_FLAG = "@@ "


class UnknownWords:
    """Puts the source piece with the most attention, or its entry in the flag's file, in place of each <unk>."""

    def __init__(self, flag: str, dictionary: Any) -> None:
        self._entries = utils.load_align_dict("" if flag == _BARE_FLAG else flag)
        self._dictionary = dictionary
        self._ids: dict[str, int] = {}

    def replace(self, hypothesis: Hypothesis, sentence: Sentence, pieces: Sequence[str], pads_left: bool) -> None:
        tokens, attention = hypothesis["tokens"].clone(), hypothesis["attention"]
        for step in tokens.eq(self._dictionary.unk()).nonzero().flatten().tolist() if attention.numel() else ():
            own = attention[-len(sentence.tokens) :] if pads_left else attention[: len(sentence.tokens)]
            weights = [
                weight for weight, token in zip(own[:, step], sentence.tokens, strict=True) if token in sentence.ids
            ]
            piece = pieces[weights.index(max(weights))]
            tokens[step] = self._id(self._entries.get(piece, piece))
        hypothesis["tokens"] = tokens

    def _id(self, word: str) -> int:
        """A number that prints as the word, and that no text is ever encoded as."""
        if word not in self._ids:
            self._ids[word] = len(self._dictionary.symbols)
            self._dictionary.symbols.append(word)
            self._dictionary.count.append(0)
        return self._ids[word]
