"""T5 and Flan-T5 as a fairseq model, with incremental decoding.

Modules carry the names of their counterparts in fairseq's transformer, so the fast path reads both.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from fairseq.data import Dictionary
from fairseq.dataclass import FairseqDataclass
from fairseq.models import FairseqEncoder, FairseqEncoderDecoderModel, FairseqIncrementalDecoder
from torch import Tensor, nn

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.manifest import check_format
from fairseq_neuron_steer.modeling.transformer import ACTIVATIONS

MODEL_NAME = "t5"
LANGUAGES = ("en", "de", "fr", "ro")

EncoderOut = dict[str, list[Tensor]]


@dataclass
class T5Config(FairseqDataclass):
    width: int = 512
    ffn_width: int = 2048
    heads: int = 8
    # 0 divides the width among the heads.
    head_width: int = 0
    encoder_depth: int = 6
    decoder_depth: int = 6
    position_buckets: int = 32
    max_distance: int = 128
    norm_epsilon: float = 1e-6
    activation: str = "relu"
    gated: bool = False
    tied_output: bool = True
    scaled_output: bool = True
    output_bias: bool = False
    max_length: int = 512
    task_prefix: list[int] = field(default_factory=list)
    prefix_lang: str = ""
    format_version: int = 1


class _Linear(nn.Linear):
    """Weights always come from a checkpoint, and drawing random ones would double the start-up."""

    def __init__(self, inputs: int, outputs: int, bias: bool = False) -> None:
        super().__init__(inputs, outputs, bias)

    def reset_parameters(self) -> None:
        pass


class _Norm(nn.Module):
    """RMS norm, from the float32 residual stream to the weights' type."""

    def __init__(self, cfg: T5Config) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(cfg.width))
        self.epsilon = cfg.norm_epsilon

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.dtype == x.dtype:
            return F.rms_norm(x, x.shape[-1:], self.weight, self.epsilon)
        return F.rms_norm(x, x.shape[-1:], eps=self.epsilon).to(self.weight.dtype) * self.weight


class RelativeBias(nn.Module):
    """A learned attention bias for each head and bucket of distance: exact when near, logarithmic when far."""

    def __init__(self, cfg: T5Config, bidirectional: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(cfg.position_buckets, cfg.heads))
        self.bidirectional = bidirectional
        self.max_distance = cfg.max_distance

    def forward(self, queries: range, key_count: int) -> Tensor:
        """[heads, queries, keys]"""
        positions = torch.arange(key_count, device=self.weight.device)
        offset = positions - positions[queries.start : queries.stop, None]
        buckets = len(self.weight) // 2 if self.bidirectional else len(self.weight)
        distance = offset.abs() if self.bidirectional else (-offset).clamp(min=0)
        exact = buckets // 2
        spread = torch.log(distance.clamp(min=1) / exact) / math.log(self.max_distance / exact) * (buckets - exact)
        bucket = torch.where(distance < exact, distance, (exact + spread.long()).clamp(max=buckets - 1))
        if self.bidirectional:
            bucket = bucket + buckets * (offset > 0)
        return self.weight[bucket].permute(2, 0, 1)


class _Attention(nn.Module):
    scaling = 1.0

    def __init__(self, cfg: T5Config) -> None:
        super().__init__()
        self.num_heads = cfg.heads
        inner = cfg.heads * cfg.head_width or cfg.width
        self.q_proj, self.k_proj, self.v_proj = (_Linear(cfg.width, inner) for _ in range(3))
        self.out_proj = _Linear(inner, cfg.width)

    def split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.num_heads, -1)).transpose(1, 2)

    def keys_and_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.split_heads(self.k_proj(x)), self.split_heads(self.v_proj(x))

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        mixed = F.scaled_dot_product_attention(self.split_heads(self.q_proj(x)), keys, values, bias, scale=self.scaling)
        return self.out_proj(mixed.transpose(1, 2).flatten(2))

    def mean_weights(self, x: Tensor, keys: Tensor, bias: Tensor) -> Tensor:
        return (self.split_heads(self.q_proj(x)) @ keys.mT + bias).float().softmax(dim=-1).mean(dim=1)


class _Layer(nn.Module):
    normalize_before = True
    # The feed-forward output passes float16's range. A power of two moves it inside without rounding.
    _HALF_HEADROOM = 64.0

    def __init__(self, cfg: T5Config) -> None:
        super().__init__()
        self.self_attn_layer_norm, self.self_attn = _Norm(cfg), _Attention(cfg)
        self.final_layer_norm = _Norm(cfg)
        self.fc1, self.fc2 = _Linear(cfg.width, cfg.ffn_width), _Linear(cfg.ffn_width, cfg.width)
        self.activation_fn = ACTIVATIONS[cfg.activation]
        # In a gated layer, the activated fc1 multiplies this.
        self.up_proj = _Linear(cfg.width, cfg.ffn_width) if cfg.gated else None

    def hidden_units(self, x: Tensor) -> Tensor:
        x = self.final_layer_norm(x)
        units = self.fc1(x).relu_() if self.activation_fn is F.relu else self.activation_fn(self.fc1(x))
        return units if self.up_proj is None else units * self.up_proj(x)

    def ffn_output(self, units: Tensor) -> Tensor:
        if units.dtype == torch.float16:
            return self.fc2(units / self._HALF_HEADROOM).float() * self._HALF_HEADROOM
        return self.fc2(units)


class _EncoderLayer(_Layer):
    def __init__(self, cfg: T5Config) -> None:
        super().__init__(cfg)
        # Places for hooks, where the value is not a module's output.
        self.residual_site, self.ffn_site, self.ffn_output_site = nn.Identity(), nn.Identity(), nn.Identity()

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        normed = self.self_attn_layer_norm(x)
        x = self.residual_site(x + self.self_attn(normed, *self.self_attn.keys_and_values(normed), bias))
        return x + self.ffn_output_site(self.ffn_output(self.ffn_site(self.hidden_units(x))))


class _DecoderLayer(_Layer):
    def __init__(self, cfg: T5Config) -> None:
        super().__init__(cfg)
        self.encoder_attn_layer_norm, self.encoder_attn = _Norm(cfg), _Attention(cfg)

    def forward(
        self, x: Tensor, source: Tensor, self_bias: Tensor, source_bias: Tensor, cache: dict[str, Tensor], attend: bool
    ) -> tuple[Tensor, Tensor | None]:
        normed = self.self_attn_layer_norm(x)
        for name, new in zip(("keys", "values"), self.self_attn.keys_and_values(normed), strict=True):
            cache[name] = torch.cat([cache[name], new], dim=2) if name in cache else new
        x = x + self.self_attn(normed, cache["keys"], cache["values"], self_bias)
        if "source_keys" not in cache:
            cache["source_keys"], cache["source_values"] = self.encoder_attn.keys_and_values(source)
        normed = self.encoder_attn_layer_norm(x)
        x = x + self.encoder_attn(normed, cache["source_keys"], cache["source_values"], source_bias)
        weights = self.encoder_attn.mean_weights(normed, cache["source_keys"], source_bias) if attend else None
        return x + self.ffn_output(self.hidden_units(x)), weights


def padding_bias(is_padding: Tensor, dtype: torch.dtype) -> Tensor:
    """[batch, 1, 1, keys], to add to attention scores."""
    return torch.zeros_like(is_padding, dtype=dtype).masked_fill(is_padding, -math.inf)[:, None, None]


class T5Encoder(FairseqEncoder):
    """Puts the task prefix before each row's words. The last columns of its states line up with `src_tokens`."""

    def __init__(self, cfg: T5Config, dictionary: Dictionary, embed_tokens: nn.Embedding) -> None:
        super().__init__(dictionary)
        self.embed_tokens = embed_tokens
        self.position_bias = RelativeBias(cfg, bidirectional=True)
        self.layers = nn.ModuleList(_EncoderLayer(cfg) for _ in range(cfg.encoder_depth))
        self.layer_norm = _Norm(cfg)
        self.task_prefix, self.prefix_lang = list(cfg.task_prefix), cfg.prefix_lang
        self.max_length = cfg.max_length

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None, **_: Any) -> EncoderOut:
        pad = self.dictionary.pad()
        prefix = src_tokens.new_tensor(self.task_prefix)
        left_padding = src_tokens.ne(pad).cumsum(dim=1).eq(0).sum(dim=1, keepdim=True)
        columns = left_padding + torch.arange(len(prefix), device=prefix.device)
        tokens = F.pad(src_tokens, (len(prefix), 0), value=pad).scatter(1, columns, prefix.expand_as(columns))
        is_padding, length = tokens.eq(pad), tokens.shape[1]
        bias = self.position_bias(range(length), length).contiguous()[None]
        if is_padding.any():
            bias = bias + padding_bias(is_padding, bias.dtype)
        x = self.embed_tokens(tokens).float()
        for layer in self.layers:
            x = layer(x, bias)
        return {"encoder_out": [self.layer_norm(x).transpose(0, 1)], "encoder_padding_mask": [is_padding]}

    def reorder_encoder_out(self, encoder_out: EncoderOut, new_order: Tensor) -> EncoderOut:
        return {
            "encoder_out": [encoder_out["encoder_out"][0].index_select(1, new_order)],
            "encoder_padding_mask": [encoder_out["encoder_padding_mask"][0].index_select(0, new_order)],
        }

    def max_positions(self) -> int:
        return self.max_length


class T5Decoder(FairseqIncrementalDecoder):
    def __init__(self, cfg: T5Config, dictionary: Dictionary, embed_tokens: nn.Embedding) -> None:
        super().__init__(dictionary)
        self.embed_tokens = embed_tokens
        self.position_bias = RelativeBias(cfg, bidirectional=False)
        self.layers = nn.ModuleList(_DecoderLayer(cfg) for _ in range(cfg.decoder_depth))
        self.layer_norm = _Norm(cfg)
        self.output_projection = _Linear(cfg.width, len(dictionary), cfg.output_bias)
        if cfg.tied_output:
            self.output_projection.weight = embed_tokens.weight
        self.output_scale = cfg.width**-0.5 if cfg.scaled_output else 1.0
        self.prefix_length = len(cfg.task_prefix)
        self.max_length = 2 * cfg.max_length

    def embed(self, tokens: Tensor, start: int) -> Tensor:
        """Embed the columns from `start` on. fairseq begins with EOS where T5 begins with padding."""
        tokens = tokens[:, start:]
        if start == 0:
            tokens = F.pad(tokens[:, 1:], (1, 0), value=self.dictionary.pad())
        return self.embed_tokens(tokens).float()

    def extract_features(
        self, prev_output_tokens: Tensor, encoder_out: EncoderOut, incremental_state: Any = None, **_: Any
    ) -> tuple[Tensor, dict[str, Any]]:
        length = prev_output_tokens.shape[1]
        caches = self.get_incremental_state(incremental_state, "caches") or [{} for _ in self.layers]
        self.set_incremental_state(incremental_state, "caches", caches)
        start = caches[0]["keys"].shape[2] if caches[0] else 0
        bias = self.position_bias(range(start, length), length)
        bias = (bias + torch.full_like(bias, -math.inf).triu(start + 1)).contiguous()[None]
        source = encoder_out["encoder_out"][0].transpose(0, 1)
        source_bias = padding_bias(encoder_out["encoder_padding_mask"][0], bias.dtype)
        x, weights = self.embed(prev_output_tokens, start), None
        attend = not torch.is_grad_enabled()
        for layer, cache in zip(self.layers, caches, strict=True):
            x, weights = layer(x, source, bias, source_bias, cache, attend and layer is self.layers[-1])
        attention = None if weights is None else weights[..., self.prefix_length :]
        return self.layer_norm(x) * self.output_scale, {"attn": [attention]}

    def output_layer(self, features: Tensor, **_: Any) -> Tensor:
        return self.output_projection(features)

    def forward(
        self,
        prev_output_tokens: Tensor,
        encoder_out: EncoderOut,
        incremental_state: Any = None,
        features_only: bool = False,
        **_: Any,
    ) -> tuple[Tensor, dict[str, Any]]:
        features, extra = self.extract_features(prev_output_tokens, encoder_out, incremental_state)
        return features if features_only else self.output_layer(features), extra

    def reorder_incremental_state(self, incremental_state: Any, new_order: Tensor) -> None:
        for cache in self.get_incremental_state(incremental_state, "caches") or []:
            for name, tensor in cache.items():
                # A sentence's beams share its source, so that only moves when sentences leave the batch.
                if not name.startswith("source") or len(tensor) != len(new_order):
                    cache[name] = tensor.index_select(0, new_order)

    def max_positions(self) -> int:
        return self.max_length


class T5Model(FairseqEncoderDecoderModel):
    @classmethod
    def build_model(cls, cfg: T5Config, task: Any) -> T5Model:
        check_format(cfg.format_version, "the imported model")
        # The prefix decides the language, so another -t would be ignored in silence.
        asked = getattr(task.cfg, "target_lang", None)
        if cfg.prefix_lang and asked != cfg.prefix_lang and asked in LANGUAGES:
            raise UserError(
                f"this T5 was imported for -t {cfg.prefix_lang}, not {asked}; import it again, or change -t"
            )
        return cls.empty(cfg, task)

    @classmethod
    def empty(cls, cfg: T5Config, task: Any) -> T5Model:
        """Only the dictionaries of `task` are read."""
        embed_tokens = nn.Embedding.from_pretrained(torch.empty(len(task.source_dictionary), cfg.width), freeze=False)
        return cls(
            T5Encoder(cfg, task.source_dictionary, embed_tokens), T5Decoder(cfg, task.target_dictionary, embed_tokens)
        )
