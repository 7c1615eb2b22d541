"""Which models the kernels compute exactly as their own modules do. A subclass's logic or a hook rules one out."""

from __future__ import annotations

from typing import Any

import torch.nn.functional as F
from fairseq.models import BaseFairseqModel, FairseqDecoder
from fairseq.models.transformer import TransformerDecoderBase, TransformerEncoderBase, TransformerModelBase
from fairseq.modules import (
    LearnedPositionalEmbedding,
    MultiheadAttention,
    SinusoidalPositionalEmbedding,
    gelu,
    gelu_accurate,
)
from fairseq.modules.transformer_layer import TransformerDecoderLayerBase, TransformerEncoderLayerBase
from torch import Tensor, nn

from fairseq_neuron_steer.engine.cpu import layout
from fairseq_neuron_steer.modeling.decoder import WrappedDecoder
from fairseq_neuron_steer.modeling.encoder import WrappedEncoder
from fairseq_neuron_steer.modeling.t5 import T5Decoder, T5Encoder

ACTIVATIONS = {
    F.relu: layout.RELU,
    gelu: layout.GELU,
    F.gelu: layout.GELU,
    gelu_accurate: layout.GELU_TANH,
    F.silu: layout.SWISH,
}
_MOST_POSITIONS = 16_384
_UNUSUAL_PARTS = (
    *("adaptive_softmax", "quant_noise", "cross_self_attention", "project_in_dim", "project_out_dim"),
    *("c_attn", "attn_ln", "ffn_layernorm", "w_resid", "bias_k", "add_zero_attn", "use_xformers"),
    *("apply_during_inference", "training", "max_norm"),
)
_METHODS = {
    TransformerEncoderBase: ("forward", "forward_scriptable", "forward_embedding"),
    TransformerDecoderBase: ("forward", "extract_features", "extract_features_scriptable", "output_layer"),
    TransformerEncoderLayerBase: ("forward", "residual_connection"),
    TransformerDecoderLayerBase: ("forward", "residual_connection"),
    MultiheadAttention: ("forward",),
    nn.Linear: ("forward",),
    nn.LayerNorm: ("forward",),
}
_PLAIN_PARTS = (nn.Embedding, nn.Identity, nn.Linear, nn.ModuleList)
_EMBEDDINGS = (nn.Embedding, LearnedPositionalEmbedding, SinusoidalPositionalEmbedding)


def is_supported(model: Any) -> bool:
    stacks = [getattr(model, name, None) for name in ("encoder", "decoder")]
    if None in stacks or nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
        return False
    if any(part._forward_hooks or part._forward_pre_hooks or _has_replaced_method(part) for part in model.modules()):
        return False
    return (_is_stock_t5(model) or _is_stock_transformer(model)) and all(map(_fits, stacks))


def is_gated(layer: nn.Module) -> bool:
    return type(layer).__module__ == T5Encoder.__module__ and layer.up_proj is not None


def sparse_layers(module: nn.Module) -> list[Any]:
    """The layers in which few ReLU units fire: about 4% in T5. Other models' share is not known."""
    stacks: Any = (part for part in module.modules() if isinstance(part, T5Encoder | T5Decoder))
    return [
        layer
        for stack in stacks
        for layer in stack.layers
        if layer.activation_fn is F.relu and not is_gated(layer) and layer.fc1.out_features % layout.BLOCK == 0
    ]


def _has_replaced_method(module: nn.Module) -> bool:
    # fairseq itself replaces `train`.
    return any(
        callable(getattr(type(module), name, None)) for name in vars(module).keys() - {"train"} if name[0] != "_"
    )


def _is_stock_t5(model: Any) -> bool:
    parts = [*model.encoder.modules(), *model.decoder.modules()][1:]
    return (
        isinstance(model.encoder, T5Encoder)
        and _own(model.encoder, "forward") is T5Encoder.forward
        and all(type(part) in _PLAIN_PARTS or type(part).__module__ == T5Encoder.__module__ for part in parts)
    )


def _is_stock_transformer(model: Any) -> bool:
    return (
        isinstance(model.encoder, TransformerEncoderBase)
        and isinstance(model.decoder, TransformerDecoderBase)
        and _own(model, "get_normalized_probs")
        in (TransformerModelBase.get_normalized_probs, BaseFairseqModel.get_normalized_probs)
        and _own(model.decoder, "get_normalized_probs") is FairseqDecoder.get_normalized_probs
        and all(layer.encoder_attn is not None for layer in model.decoder.layers)
        and all(map(_is_stock, [*model.encoder.modules(), *model.decoder.modules()]))
    )


def _is_stock(module: nn.Module) -> bool:
    values = (getattr(module, part, None) for part in _UNUSUAL_PARTS)
    if any(isinstance(value, Tensor | nn.Module) or value for value in values):
        return False
    for base, methods in _METHODS.items():
        if isinstance(module, base):
            return all(_own(module, method) is getattr(base, method) for method in methods)
    return type(module) in (*_EMBEDDINGS, *_PLAIN_PARTS) or type(module).__name__ in (
        "FairseqDropout",
        "LayerDropModuleList",
    )


def _own(module: Any, method: str) -> Any:
    """The method that the class has, looking past the wrapped encoder's and decoder's mixins."""
    return next(
        vars(kind)[method]
        for kind in type(module).__mro__
        if method in vars(kind) and kind not in (WrappedEncoder, WrappedDecoder)
    )


def _fits(stack: Any) -> bool:
    linears = [module for module in stack.modules() if isinstance(module, nn.Linear)]
    attentions = [module for module in stack.modules() if hasattr(module, "q_proj")]
    return (
        len(stack.layers) > 0
        and stack.max_positions() <= _MOST_POSITIONS
        and all(
            linear.in_features % layout.LANES == 0 and type(linear).forward is nn.Linear.forward for linear in linears
        )
        and all(each.q_proj.out_features % (each.num_heads * layout.LANES) == 0 for each in attentions)
        and len({(each.num_heads, each.q_proj.out_features) for each in attentions}) == 1
        and len({layer.fc1.out_features for layer in stack.layers}) == 1
        and all(layer.activation_fn in ACTIVATIONS for layer in stack.layers)
    )
