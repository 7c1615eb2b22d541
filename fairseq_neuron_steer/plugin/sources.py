"""From lines of text, or rows of tokens, to sentences and batches."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from fairseq_neuron_steer.edits import aiming
from fairseq_neuron_steer.edits.interventions import Batch
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.files.errors import UserError, located, notify
from fairseq_neuron_steer.text import alignment
from fairseq_neuron_steer.text.sentences import Sentence

SKIP_FLAG = "--skip-invalid-size-inputs-valid-test"
_CACHED_WORDS = 4096


class Sources:
    """Knows one task's source side: its dictionary, its language tags, and how text is split into pieces."""

    def __init__(self, task: Any, max_tokens: int, steps: Iterable[Any] = ()) -> None:
        """`steps` are the tokeniser and the BPE, either of which may be None."""
        self._task, self._dictionary, self.max_tokens = task, task.source_dictionary, max_tokens
        self._steps = [step for step in steps if step is not None]
        dictionary = self._dictionary
        self.pad = dictionary.pad()
        self._controls = control_tokens(task, dictionary)
        self._marks_starts = any(symbol.startswith(alignment.WORD_START) for symbol in dictionary.symbols)
        self._has_named_unknown = False
        self._segment_word: Callable[[str], list[str]] = functools.lru_cache(_CACHED_WORDS)(self.segment)

    @functools.cached_property
    def _added_tokens(self) -> int:
        """EOS and any language tag."""
        dataset = self._task.build_dataset_for_inference([torch.tensor([self._dictionary.eos()])], [1])
        return len(dataset[0]["source"])

    def segment(self, text: str) -> list[str]:
        for step in self._steps:
            text = step.encode(text)
        return text.split()

    def from_line(
        self, line: str, index: int, plan: Plan, name: str, skip_overlong: bool, quiet: bool = False
    ) -> Sentence:
        """`quiet` is for a pass that only checks the input: the real one reports what is skipped."""
        place = f"{name}, line {index + 1}"
        with located(place):
            settings, text = aiming.split_inline(line, plan.names) if plan.inline else (None, line)
            sentence = self._from_words(text.split(), index, name)
            if settings is not None:
                sentence = replace(sentence, own_aims=aiming.parse_inline(settings, plan.names, len(sentence.words)))
        sentence = _aimed(sentence, plan)
        if not (quiet or self._steps or self._has_named_unknown) and self._dictionary.unk() in sentence.ids:
            self._has_named_unknown = True
            word = sentence.pieces[sentence.ids.index(self._dictionary.unk())]
            notify(f"{place}: {word!r} is not in the model's dictionary; split text as its training data was split")
        if (length := len(sentence.ids) + self._added_tokens) > self.max_tokens:
            if not (skip_overlong and quiet):
                refuse_overlong(place, length, self.max_tokens, skip_overlong)
            return replace(sentence, words=[], pieces=[], ids=[], align=list)
        return sentence

    def from_tokens(self, row: Tensor, index: int, plan: Plan, name: str = "the input") -> Sentence:
        ids = [token for token in row.tolist() if token not in self._controls]
        pieces = [self._dictionary[token] for token in ids]
        words, word_of_piece = alignment.join_pieces(pieces, self._marks_starts)
        return _aimed(Sentence(index, words, pieces, ids, lambda: word_of_piece, name), plan)

    def _from_words(self, words: list[str], index: int, name: str) -> Sentence:
        pieces = self.segment(" ".join(words)) if words else []
        align: Callable[[], Sequence[int]] = functools.partial(alignment.align, words, pieces, self._segment_word)
        if not self._steps:
            if (
                self._marks_starts
                and alignment.WORD_START not in "".join(words)
                and any(len(word) > 1 for word in words)
            ):
                raise UserError(
                    "this model reads sub-word pieces, and the line is plain text; add --bpe sentencepiece "
                    "--sentencepiece-model FILE, or put that file in the model folder as sentencepiece.bpe.model"
                )
            words, word_of_piece = alignment.join_pieces(pieces, self._marks_starts)
            align = word_of_piece.copy
        # Text that spells a control token, such as </s>, is only an unknown word.
        ids = map(self._dictionary.index, pieces)
        text_ids = [self._dictionary.unk() if token in self._controls else token for token in ids]
        return Sentence(index, words, pieces, text_ids, align, name)

    def tokens(self, sentence: Sentence) -> Tensor:
        return torch.tensor([*sentence.ids, self._dictionary.eos()])

    def collate(self, sentences: Sequence[Sentence]) -> tuple[dict[str, Any], list[Sentence]]:
        """A sample as the task would make it, tags included, and the sentences in the order of its rows."""
        tokens = [self.tokens(sentence) for sentence in sentences]
        dataset = self._task.build_dataset_for_inference(tokens, [len(row) for row in tokens])
        sample = dataset.collater([dataset[row] for row in range(len(tokens))])
        return sample, [sentences[row] for row in sample["id"].tolist()]

    def batch(self, src_tokens: Tensor, sentences: Sequence[Sentence]) -> Batch:
        is_piece = ~torch.isin(src_tokens, src_tokens.new_tensor(sorted(self._controls)))
        return Batch(sentences, is_piece, is_piece | src_tokens.eq(self._dictionary.eos()))


def control_tokens(task: Any, dictionary: Any) -> set[int]:
    """The tokens that are not text: padding, BOS, EOS, and the language tags of multilingual tasks and mBART."""
    tags = [style.format(lang) for lang in getattr(task, "langs", ()) for style in ("__{}__", "[{}]")]
    return {
        dictionary.pad(),
        dictionary.bos(),
        dictionary.eos(),
        *(dictionary.index(t) for t in tags if t in dictionary),
    }


def refuse_overlong(place: str, length: int, limit: int, skip: bool) -> None:
    problem = f"{place}: {length} tokens, over the model's limit of {limit}"
    if not skip:
        raise UserError(f"{problem}; split the line into sentences, or pass {SKIP_FLAG} to leave it empty")
    notify(f"{problem}; left empty")


def _aimed(sentence: Sentence, plan: Plan) -> Sentence:
    if plan.words is None:
        return sentence
    return replace(sentence, only_words=plan.words.of_line(sentence.index, len(sentence.words)))
