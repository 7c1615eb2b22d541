"""A T5 or transformer model, restated as the arrays that the kernels read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from fairseq_neuron_steer.engine.cpu.layout import LANES, RELU
from fairseq_neuron_steer.engine.cpu.matrices import (
    Int8Matrix,
    Matrix,
    ScreenedReluMatrix,
    SparseInputMatrix,
    array,
    packed,
)
from fairseq_neuron_steer.engine.cpu.program import Team
from fairseq_neuron_steer.engine.cpu.support import ACTIVATIONS, is_gated, sparse_layers
from fairseq_neuron_steer.modeling.t5 import T5Decoder, T5Encoder


@dataclass(frozen=True)
class Norm:
    """With no bias it is an RMS norm."""

    gain: np.ndarray
    bias: np.ndarray | None
    epsilon: float

    @classmethod
    def of(cls, module: Any, scale: float = 1.0) -> Any:
        if isinstance(module, torch.nn.LayerNorm):
            return cls(array(module.weight), array(module.bias), float(module.eps))
        return module and cls(array(module.weight * scale), None, float(module.epsilon))


@dataclass(frozen=True)
class Attention:
    """`inputs` gives a self-attention's queries, keys and values, and a cross-attention's queries alone."""

    norm: Norm
    inputs: Matrix
    output: Matrix


class Layer:
    def __init__(self, layer: Any, precision: str, is_sparse: bool, team: Team) -> None:
        def attention(norm: Any, module: Any, *inputs: Any) -> Attention:
            return Attention(Norm.of(norm), packed(inputs, precision, team), packed([module.out_proj], precision, team))

        own, cross = layer.self_attn, getattr(layer, "encoder_attn", None)
        self.normalises_first = layer.normalize_before
        self.own = attention(layer.self_attn_layer_norm, own, own.q_proj, own.k_proj, own.v_proj)
        self.cross = cross and attention(layer.encoder_attn_layer_norm, cross, cross.q_proj)
        self.ffn_norm = Norm.of(layer.final_layer_norm)
        # None where fc1 applies it.
        self.activation: int | None = ACTIVATIONS[layer.activation_fn]
        is_relu = self.activation == RELU
        # A gated layer's two inputs are one product.
        inputs = [layer.fc1, layer.up_proj] if is_gated(layer) else [layer.fc1]
        self.fc1_width = sum(linear.out_features for linear in inputs)
        if is_sparse and precision != "int8":
            self.fc1: Matrix = ScreenedReluMatrix(layer.fc1.weight, layer.fc1.bias, team)
            self.activation = None
        else:
            self.fc1 = packed(inputs, precision, team)
        # A sparse product waits for memory, not for arithmetic.
        last = "bf16" if is_sparse and precision == "int8" else precision
        self.fc2 = packed([layer.fc2], last, team, SparseInputMatrix) if is_relu else packed([layer.fc2], last, team)


class Stack:
    """An encoder or a decoder."""

    @torch.no_grad()
    def __init__(self, module: Any, precision: str, team: Team) -> None:
        is_t5, sparse = isinstance(module, T5Encoder | T5Decoder), sparse_layers(module)
        self.layers = [Layer(layer, precision, layer in sparse, team) for layer in module.layers]
        first = module.layers[0]
        self.width, self.ffn_width = first.fc1.in_features, first.fc1.out_features
        self.heads, self.inner_width = first.self_attn.num_heads, first.self_attn.q_proj.out_features
        self.scaling = float(first.self_attn.scaling)
        self.embeddings, self.embed_scale = array(module.embed_tokens.weight), float(getattr(module, "embed_scale", 1))
        self.embedding_norm = Norm.of(getattr(module, "layernorm_embedding", None))
        self.final_norm = Norm.of(module.layer_norm, getattr(module, "output_scale", 1.0))
        # What an encoder puts in front of each sentence.
        self.prefix: list[int] = getattr(module, "task_prefix", [])
        self.longest = module.max_positions() + len(self.prefix)
        self.positions = self.relative_bias = None
        if is_t5:
            bias = module.position_bias(range(self.longest, self.longest + 1), 2 * self.longest)
            self.relative_bias = np.append(array(bias), np.zeros(LANES, np.float32))
        elif module.embed_positions is not None:
            self.positions = array(module.embed_positions(torch.full((1, self.longest), module.padding_idx + 1))[0])


class Decoder(Stack):
    def __init__(self, module: Any, precision: str, team: Team) -> None:
        super().__init__(module, precision, team)
        sources = [part for layer in module.layers for part in (layer.encoder_attn.k_proj, layer.encoder_attn.v_proj)]
        self.source_keys_and_values = packed(sources, precision, team)
        # For each token, a key and a value in every layer.
        self.cached_width = 2 * self.inner_width * len(self.layers)
        # bfloat16 is held as uint16.
        self.cached_type = np.float32 if precision == "fp32" else np.uint16
        self.output = Int8Matrix(module.output_projection.weight, module.output_projection.bias, team, True)
        self.pad, self.unk = module.dictionary.pad(), module.dictionary.unk()
        # T5 begins with padding where fairseq begins with EOS.
        self.first_input = self.pad if isinstance(module, T5Decoder) else None
