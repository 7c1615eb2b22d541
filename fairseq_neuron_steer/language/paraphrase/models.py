"""Answers to the rules' questions, from BERT and GPT-2. Each is loaded when first asked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch

from fairseq_neuron_steer.language.paraphrase.gpt2 import load_gpt2, model_file
from fairseq_neuron_steer.language.paraphrase.questions import GAP, Likeliest, Question, WordInsertion

BERT = "google-bert/bert-base-uncased"

_TOKENS_IN_A_BATCH = 512
# A line is short enough for BERT unless it is mostly rare characters, at several tokens each.
_MAX_TOKENS = 500


def answer(questions: Sequence[Question]) -> list[int]:
    """The index of each question's best option."""
    words = iter(_best_words([each for each in questions if isinstance(each, WordInsertion)]))
    sentences = iter(_best_sentences([each for each in questions if isinstance(each, Likeliest)]))
    return [next(words if isinstance(each, WordInsertion) else sentences) for each in questions]


def _best_sentences(questions: Sequence[Likeliest]) -> Iterator[int]:
    gpt2 = load_gpt2(exact=True)  # a close choice must not turn on rounding
    scores = iter(gpt2.log_probabilities(gpt2.tokens([option for each in questions for option in each.options])))
    for question in questions:
        handicapped = [next(scores) - handicap for handicap in question.handicaps]
        yield handicapped.index(max(handicapped))


@torch.inference_mode()
def _best_words(questions: Sequence[WordInsertion]) -> list[int]:
    if not questions:
        return []
    tokenizer, model = _load_bert()
    half = _MAX_TOKENS // 2
    sentences = []
    for question in questions:
        parts = question.sentence.split(GAP)
        before, after = tokenizer(parts, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids
        ids = [*before[-half:], tokenizer.mask_token_id, *after[:half]]
        sentences.append([tokenizer.cls_token_id, *ids, tokenizer.sep_token_id])
    best = [0] * len(questions)
    waiting = sorted(range(len(sentences)), key=lambda index: -len(sentences[index]))
    while waiting:
        size = max(1, _TOKENS_IN_A_BATCH // len(sentences[waiting[0]]))
        indices, waiting = waiting[:size], waiting[size:]
        batch = tokenizer.pad({"input_ids": [sentences[index] for index in indices]}, return_tensors="pt")
        states = model.bert(**batch).last_hidden_state[batch.input_ids == tokenizer.mask_token_id]
        for index, logits in zip(indices, model.cls(states), strict=True):
            best[index] = int(logits[tokenizer.convert_tokens_to_ids(list(questions[index].options))].argmax())
    return best


@cache
def _load_bert() -> tuple[Any, Any]:
    from transformers import AutoTokenizer, BertForMaskedLM
    from transformers.utils import logging

    names = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")
    *_, folder = (Path(model_file(BERT, name)).parent for name in names)
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return AutoTokenizer.from_pretrained(folder), BertForMaskedLM.from_pretrained(folder, use_safetensors=True)
    finally:
        logging.set_verbosity(verbosity)
        (logging.enable_progress_bar if had_bars else logging.disable_progress_bar)()
