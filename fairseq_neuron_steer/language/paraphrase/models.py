"""BERT and GPT-2, each loaded when first asked. Sentences of like length share a batch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language.paraphrase.questions import GAP, Likeliest, Question, WordInsertion

BERT = "google-bert/bert-base-uncased"
GPT2 = "openai-community/gpt2"

_TOKENS_IN_A_BATCH = 512
# A line is short enough for both models unless it is mostly rare characters, at several tokens each.
_MAX_TOKENS = 500


def answer(questions: Sequence[Question]) -> list[int]:
    """The index of each question's best option."""
    words = iter(_best_words([each for each in questions if isinstance(each, WordInsertion)]))
    sentences = iter(_best_sentences([each for each in questions if isinstance(each, Likeliest)]))
    return [next(words if isinstance(each, WordInsertion) else sentences) for each in questions]


def _best_sentences(questions: Sequence[Likeliest]) -> Iterator[int]:
    scores = iter(log_probabilities(gpt2_tokens([option for each in questions for option in each.options])))
    for question in questions:
        handicapped = [next(scores) - handicap for handicap in question.handicaps]
        yield handicapped.index(max(handicapped))


def gpt2_tokens(sentences: Sequence[str]) -> list[list[int]]:
    if not sentences:
        return []
    tokenizer, _ = _load(GPT2, "GPT2Model")
    return [ids[:_MAX_TOKENS] for ids in tokenizer(list(sentences), split_special_tokens=True, verbose=False).input_ids]


@torch.inference_mode()
def log_probabilities(sentences: Sequence[list[int]]) -> list[float]:
    """GPT-2's log-probability of each tokenised sentence at the start of a text, in nats."""
    scores = [0.0] * len(sentences)
    for indices, tokens, real in _batches(sentences):
        _, model = _load(GPT2, "GPT2Model")
        start = torch.full_like(tokens[:, :1], model.config.bos_token_id)
        # Padding is on the right, where causal attention never looks.
        states = model(torch.cat([start, tokens[:, :-1]], dim=1), use_cache=False).last_hidden_state
        logits = states[real] @ model.wte.weight.T
        losses = torch.nn.functional.cross_entropy(logits, tokens[real], reduction="none")
        for index, part in zip(indices, losses.split(real.sum(1).tolist()), strict=True):
            scores[index] = -part.sum().item()
    return scores


@torch.inference_mode()
def _best_words(questions: Sequence[WordInsertion]) -> list[int]:
    if not questions:
        return []
    tokenizer, model = _load(BERT, "BertForMaskedLM")
    half = _MAX_TOKENS // 2
    sentences = []
    for question in questions:
        parts = question.sentence.split(GAP)
        before, after = tokenizer(parts, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids
        ids = [*before[-half:], tokenizer.mask_token_id, *after[:half]]
        sentences.append([tokenizer.cls_token_id, *ids, tokenizer.sep_token_id])
    best = [0] * len(questions)
    for indices, tokens, real in _batches(sentences):
        states = model.bert(tokens, attention_mask=real).last_hidden_state
        for index, logits in zip(indices, model.cls(states[tokens == tokenizer.mask_token_id]), strict=True):
            best[index] = int(logits[tokenizer.convert_tokens_to_ids(list(questions[index].options))].argmax())
    return best


def _batches(sentences: Sequence[list[int]]) -> Iterator[tuple[list[int], Tensor, Tensor]]:
    """Indices, padded tokens `[sentences, length]`, and which of those are not padding."""
    waiting = sorted(range(len(sentences)), key=lambda index: -len(sentences[index]))
    while waiting:
        size = max(1, _TOKENS_IN_A_BATCH // len(sentences[waiting[0]]))
        indices, waiting = waiting[:size], waiting[size:]
        tokens = pad_sequence([torch.tensor(sentences[index]) for index in indices], batch_first=True, padding_value=-1)
        yield indices, tokens.clamp(min=0), tokens >= 0


@cache
def _load(name: str, architecture: str) -> tuple[Any, Any]:
    import transformers
    from transformers.utils import logging

    def fetch(local: bool) -> tuple[Any, Any]:
        return (
            transformers.AutoTokenizer.from_pretrained(name, local_files_only=local),
            getattr(transformers, architecture).from_pretrained(name, local_files_only=local, use_safetensors=True),
        )

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    try:
        try:
            logging.disable_progress_bar()
            return fetch(local=True)
        except (OSError, ValueError):
            logging.enable_progress_bar()
            return fetch(local=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"{name} is not in the Hugging Face cache and could not be downloaded ({type(error).__name__}); "
            f"run hf download {name} where there is a connection"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        (logging.enable_progress_bar if had_bars else logging.disable_progress_bar)()
