"""GPT-2's log-probability of sentences. Importing transformers would take longer than scoring a small file."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial

import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language.paraphrase.int8 import Int8Linear

GPT2 = "openai-community/gpt2"

_LAYERS, _HEADS, _START = 12, 12, 50256
_TOKENS_IN_A_BATCH = 256
# Logits are made for this many words at a time, so that they stay in the processor's cache.
_VOCABULARY_AT_ONCE = 4096
# A line is short enough unless it is mostly rare characters, at several tokens each.
_MAX_TOKENS = 500
# Shows the 8-bit layers how large each of their inputs usually is.
_SAMPLE = '"The new bridge, which cost $40 million, was not opened by Mayor Lee until May," she said. Why do we care?'


class Gpt2:
    """`exact` keeps every product in float32. Otherwise they are in 8 bits, which is about twice as fast."""

    def __init__(self, exact: bool) -> None:
        self._tokenizer = Tokenizer.from_file(model_file(GPT2, "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True
        self._weights = weights = load_file(model_file(GPT2, "model.safetensors"))
        layer = (lambda weight, bias: partial(F.linear, weight=weight, bias=bias)) if exact else Int8Linear
        names = [name.removesuffix(".bias") for name in weights if ".c_" in name and name.endswith(".bias")]
        self._linear = {name: layer(weights[f"{name}.weight"].T, weights[f"{name}.bias"]) for name in names}
        self._head = [layer(part, None) for part in weights["wte.weight"].split(_VOCABULARY_AT_ONCE)]
        if not exact:
            self.log_probabilities(self.tokens([_SAMPLE]))

    def tokens(self, sentences: Sequence[str]) -> list[tuple[int, ...]]:
        return [tuple(self._tokenizer.encode(sentence).ids[:_MAX_TOKENS]) for sentence in sentences]

    def log_probabilities(self, sentences: Sequence[tuple[int, ...]]) -> list[float]:
        """Of each tokenised sentence at the start of a text, in nats. Sentences that start alike share that work."""
        scores: dict[tuple[int, ...], float] = {}
        rows: dict[tuple[int, ...], int] = {}
        paths: dict[tuple[int, ...], list[int]] = {}
        for left, sentence in reversed(list(enumerate(sorted(set(sentences))))):
            paths[sentence] = [rows.setdefault(sentence[:end], len(rows)) for end in range(len(sentence))]
            if len(rows) >= _TOKENS_IN_A_BATCH or not left:
                scores |= self._scores(list(rows), paths)
                rows, paths = {}, {}
        return [scores[sentence] for sentence in sentences]

    @torch.inference_mode()
    def _scores(self, prefixes: list[tuple[int, ...]], paths: dict[tuple[int, ...], list[int]]) -> dict:
        """There is a row for each prefix and no padding. A sentence's path is the rows of its own prefixes."""
        weights, linear, size = self._weights, self._linear, len(prefixes)
        x = weights["wte.weight"][[prefix[-1] if prefix else _START for prefix in prefixes]]
        x += weights["wpe.weight"][list(map(len, prefixes))]
        sees = torch.zeros(size, size, dtype=torch.bool)
        for path in map(torch.tensor, paths.values()):
            sees[path[:, None], path] = path[:, None] >= path

        def norm(name: str) -> Tensor:
            return F.layer_norm(x, x.shape[1:], weights[f"{name}.weight"], weights[f"{name}.bias"])

        for at in (f"h.{layer}" for layer in range(_LAYERS)):
            parts = linear[f"{at}.attn.c_attn"](norm(f"{at}.ln_1")).view(1, size, 3, _HEADS, -1).permute(2, 0, 3, 1, 4)
            attended = F.scaled_dot_product_attention(parts[0], parts[1], parts[2], sees)
            x += linear[f"{at}.attn.c_proj"](attended.transpose(1, 2).reshape(size, -1))
            inner = linear[f"{at}.mlp.c_fc"](norm(f"{at}.ln_2"))
            x += linear[f"{at}.mlp.c_proj"](F.gelu(inner, approximate="tanh"))
        x = norm("ln_f")
        totals = torch.stack([part(x).logsumexp(1) for part in self._head]).logsumexp(0)
        return {
            tokens: ((x[path] * weights["wte.weight"][list(tokens)]).sum(1) - totals[path]).sum().item()
            for tokens, path in paths.items()
        }


load_gpt2 = cache(Gpt2)


def model_file(model: str, name: str) -> str:
    """From the Hugging Face cache, with no connection once the file is there."""
    try:
        cached = try_to_load_from_cache(model, name)
        return cached if isinstance(cached, str) else hf_hub_download(model, name)
    except (OSError, ValueError) as error:
        raise UserError(
            f"{model} is not in the Hugging Face cache and could not be downloaded ({type(error).__name__}); "
            f"run hf download {model} where there is a connection"
        ) from error
