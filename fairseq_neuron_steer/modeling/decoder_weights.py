"""A transformer or T5 decoder, restated as the few packed products that one decoding step needs."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from fairseq.models import BaseFairseqModel, FairseqDecoder
from fairseq.models.transformer import TransformerDecoderBase, TransformerModelBase
from fairseq.modules import MultiheadAttention
from fairseq.modules.transformer_layer import TransformerDecoderLayerBase
from torch import Tensor, nn

from fairseq_neuron_steer.modeling.kernels import PackedLinear, Product
from fairseq_neuron_steer.modeling.t5 import T5Decoder

_UNTUNED_DECODER_PARTS = ("adaptive_softmax", "quant_noise", "cross_self_attention")
_UNTUNED_LAYER_PARTS = ("c_attn", "attn_ln", "ffn_layernorm", "w_resid")
_UNTUNED_ATTENTION_PARTS = ("bias_k", "add_zero_attn", "skip_embed_dim_check")


def is_plain_linear(module: nn.Module) -> bool:
    return type(module).forward is nn.Linear.forward


def is_tunable(model: Any) -> bool:
    """Whether the decoder computes just what the tuned one does. A subclass's own logic or a hook rules it out."""
    decoder = getattr(model, "decoder", None)
    if decoder is None or any(part._forward_hooks or part._forward_pre_hooks for part in decoder.modules()):
        return False
    if type(decoder) is T5Decoder:
        return True
    return (
        isinstance(decoder, TransformerDecoderBase)
        and _inherits(model, "get_normalized_probs", TransformerModelBase, BaseFairseqModel)
        and _inherits(decoder, "get_normalized_probs", FairseqDecoder)
        and all(
            _inherits(decoder, method, TransformerDecoderBase)
            for method in ("forward", "extract_features", "extract_features_scriptable", "output_layer")
        )
        and not _has_any(decoder, _UNTUNED_DECODER_PARTS)
        and is_plain_linear(decoder.output_projection)
        and all(map(_is_tunable_layer, decoder.layers))
    )


def _is_tunable_layer(layer: Any) -> bool:
    return (
        all(_inherits(layer, method, TransformerDecoderLayerBase) for method in ("forward", "residual_connection"))
        and not _has_any(layer, _UNTUNED_LAYER_PARTS)
        and is_plain_linear(layer.fc1)
        and is_plain_linear(layer.fc2)
        and all(
            type(attention) is MultiheadAttention
            and not _has_any(attention, _UNTUNED_ATTENTION_PARTS)
            and all(is_plain_linear(getattr(attention, f"{part}_proj")) for part in ("q", "k", "v", "out"))
            for attention in (layer.self_attn, layer.encoder_attn)
        )
    )


def _inherits(instance: object, method: str, *bases: type) -> bool:
    return any(getattr(type(instance), method) is getattr(base, method) for base in bases)


def _has_any(module: Any, parts: tuple[str, ...]) -> bool:
    return any(getattr(module, part, None) is not None and getattr(module, part) is not False for part in parts)


def _fused(precision: str, *linears: Any) -> Product:
    if len(linears) == 1:
        return PackedLinear(linears[0].weight, linears[0].bias, precision).product
    bias = None if linears[0].bias is None else torch.cat([linear.bias for linear in linears])
    return PackedLinear(torch.cat([linear.weight for linear in linears]), bias, precision).product


class LayerWeights:
    def __init__(self, layer: Any, precision: str) -> None:
        own, source = layer.self_attn, layer.encoder_attn
        self.norms = [
            norm.forward for norm in (layer.self_attn_layer_norm, layer.encoder_attn_layer_norm, layer.final_layer_norm)
        ]
        self.normalize_before = layer.normalize_before
        self.own_qkv = _fused(precision, own.q_proj, own.k_proj, own.v_proj)
        self.own_out = _fused(precision, own.out_proj)
        self.source_q = _fused(precision, source.q_proj)
        self.source_kv = _fused(precision, source.k_proj, source.v_proj)
        self.source_out = _fused(precision, source.out_proj)
        self.fc1, self.fc2 = _fused(precision, layer.fc1), _fused(precision, layer.fc2)
        self.activation = layer.activation_fn

    def feed_forward(self, x: Tensor) -> Tensor:
        units = self.fc1(x, True) if self.activation is F.relu else self.activation(self.fc1(x, False))
        return self.fc2(units, False)


class DecoderWeights:
    def __init__(self, decoder: Any, precision: str) -> None:
        self.decoder = decoder
        self.layers = [LayerWeights(layer, precision) for layer in decoder.layers]
        weight, bias = decoder.output_projection.weight, decoder.output_projection.bias
        # What all tokens share cancels in the softmax, and would only use up the few bits of a low precision.
        self.output = PackedLinear(
            weight if precision == "fp32" else weight - weight.mean(dim=0), bias, precision
        ).product
        attention = decoder.layers[0].self_attn
        self.heads, self.scaling = attention.num_heads, attention.scaling
        self.width = attention.out_proj.out_features

    def embed(self, tokens: Tensor) -> Tensor:
        """The input [rows, width] for the last of `tokens`."""
        decoder = self.decoder
        if isinstance(decoder, T5Decoder):
            return decoder.embed(tokens, tokens.shape[1] - 1)[:, 0]
        x = decoder.embed_scale * decoder.embed_tokens(tokens[:, -1:])
        if decoder.project_in_dim is not None:
            x = decoder.project_in_dim(x)
        if decoder.embed_positions is not None:
            x = x + decoder.embed_positions(tokens, incremental_state={})[:, -1:]
        if decoder.layernorm_embedding is not None:
            x = decoder.layernorm_embedding(x)
        return x[:, 0]

    def position_bias(self, step: int) -> Tensor | None:
        """[heads, 1, step + 1], where attention depends on distance."""
        is_relative = isinstance(self.decoder, T5Decoder)
        return self.decoder.position_bias(range(step, step + 1), step + 1) if is_relative else None

    def features(self, x: Tensor) -> Tensor:
        decoder = self.decoder
        if decoder.layer_norm is not None:
            x = decoder.layer_norm(x)
        if isinstance(decoder, T5Decoder):
            return x * decoder.output_scale
        return x if decoder.project_out_dim is None else decoder.project_out_dim(x)
