"""From lines of text, or rows of tokens, to sentences and batches."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from fairseq import utils
from torch import Tensor

from fairseq_neuron_steer.edits.aiming import split_inline
from fairseq_neuron_steer.edits.interventions import Batch
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.saved_task import task_settings
from fairseq_neuron_steer.modeling.tagged_task import TaggedTask
from fairseq_neuron_steer.modeling.tokenisers import remedy_for_plain_text
from fairseq_neuron_steer.text import alignment
from fairseq_neuron_steer.text.sentences import Overlong, Sentence

Sample = dict[str, Any]
_CACHED_WORDS = 4096


class Sources:
    """Knows one task's source side: its dictionary, its language tags, and how text is split into pieces."""

    def __init__(self, task: Any, models: Sequence[Any], steps: Iterable[Any] = ()) -> None:
        """`steps` are the tokeniser and the BPE, either of which may be None."""
        self._task, self.dictionary = task, task.source_dictionary
        self.steps = [step for step in steps if step is not None]
        limit = utils.resolve_max_positions(task.max_positions(), *(model.max_positions() for model in models))
        limit = next(iter(limit.values())) if isinstance(limit, dict) else limit
        self.max_tokens = int(limit[0] if isinstance(limit, tuple) else limit)
        # fairseq may add words to a dictionary later, and the model has no row for those.
        self._size = len(self.dictionary)
        self.controls = control_tokens(task, self.dictionary)
        # For asking the task what it does with a sentence.
        self.example = Sentence(0, ids=[self.dictionary.unk()])
        self._marks_starts = any(symbol.startswith(alignment.WORD_START) for symbol in self.dictionary.symbols)
        self._segment_word: Callable[[str], list[str]] = functools.lru_cache(_CACHED_WORDS)(self.segment)

    @functools.cached_property
    def _frame(self) -> tuple[list[int], list[int]]:
        """What the task puts before and after a line's pieces: EOS and any language tag."""
        marker = self.dictionary.unk()
        dataset = self._task.build_dataset_for_inference([torch.tensor([marker, self.dictionary.eos()])], [2])
        row = dataset[0]["source"].tolist()
        return row[: row.index(marker)], row[row.index(marker) + 1 :]

    def segment(self, text: str) -> list[str]:
        return segmented(text, self.steps)

    def with_ids(self, sentence: Sentence, ids: Sequence[int]) -> Sentence:
        return replace(sentence, ids=ids, tokens=[*self._frame[0], *ids, *self._frame[1]])

    def from_line(self, line: str, index: int, name: str, overlong: Overlong) -> Sentence:
        words = split_inline(line)[1].split()
        pieces = self.segment(" ".join(words)) if words else []
        sentence = Sentence(index, name, words, pieces, line=line)
        align: Callable[[], Sequence[int]] = functools.partial(alignment.align, words, pieces, self._segment_word)
        if not self.steps:
            is_plain = alignment.WORD_START not in "".join(words) and any(len(word) > 1 for word in words)
            if self._marks_starts and is_plain:
                remedy = remedy_for_plain_text(Path(getattr(task_settings(self._task), "data", None) or "."))
                raise UserError(
                    f"{sentence.place}: this model reads sub-word pieces, and the line is plain text; {remedy}"
                )
            words, word_of_piece = alignment.join_pieces(pieces, self._marks_starts)
            align = word_of_piece.copy
        ids = text_ids(pieces, self.dictionary, self.controls)
        sentence = self.with_ids(replace(sentence, words=words, align=align), ids)
        length = len(sentence.tokens)
        return overlong.apply(sentence, length, self.max_tokens) if length > self.max_tokens else sentence

    def from_tokens(self, row: Tensor, index: int, name: str = "the input") -> Sentence:
        """`row` is as a batch holds it, with its tags and any padding."""
        tokens = [token for token in row.tolist() if token != self.dictionary.pad()]
        ids = [token for token in tokens if token not in self.controls]
        pieces = [self.dictionary[token] for token in ids]
        words, word_of_piece = alignment.join_pieces(pieces, self._marks_starts)
        return Sentence(index, name, words, pieces, ids, tokens, word_of_piece.copy)

    def fits(self, sentence: Sentence) -> bool:
        return len(sentence.tokens) <= self.max_tokens and all(0 <= token < self._size for token in sentence.tokens)

    def untagged(self, sentence: Sentence) -> Tensor:
        """As fairseq's tasks take a line, before they add their tags."""
        return torch.tensor([*sentence.ids, self.dictionary.eos()])

    def collate(self, sentences: Sequence[Sentence], device: torch.device) -> Sample:
        """A sample as the task would make it. Its "id" says which sentence each row is."""
        tokens = [self.untagged(sentence) for sentence in sentences]
        dataset = self._task.build_dataset_for_inference(tokens, [len(row) for row in tokens])
        sample = dataset.collater([dataset[row] for row in range(len(tokens))])
        return utils.apply_to_sample(lambda tensor: tensor.to(device), sample)

    def batch(self, src_tokens: Tensor, sentences: Sequence[Sentence]) -> Batch:
        is_piece = ~torch.isin(src_tokens, src_tokens.new_tensor(sorted(self.controls)))
        return Batch(sentences, is_piece, is_piece | src_tokens.eq(self.dictionary.eos()))


def segmented(text: str, steps: Iterable[Any]) -> list[str]:
    for step in steps:
        text = step.encode(text)
    return text.split()


def text_ids(pieces: Iterable[str], dictionary: Any, controls: set[int]) -> list[int]:
    """Text that spells a control token, such as </s>, is only an unknown word."""
    return [dictionary.unk() if token in controls else token for token in map(dictionary.index, pieces)]


def control_tokens(task: Any, dictionary: Any) -> set[int]:
    """The tokens that are not text: padding, BOS, EOS, and the language tags of multilingual tasks and mBART."""
    tags = [style.format(lang) for lang in getattr(task, "langs", ()) for style in ("__{}__", "[{}]")]
    tags += task.tags if isinstance(task, TaggedTask) else ()
    specials = dictionary.pad(), dictionary.bos(), dictionary.eos()
    return {*specials, *(dictionary.index(tag) for tag in tags if tag in dictionary)}
