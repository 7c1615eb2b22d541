"""fairseq's transformer with the little that imported families add: swish, a bias on the logits, and tags."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from fairseq.models.transformer import TransformerModel
from fairseq.modules import gelu, gelu_accurate
from fairseq.tasks.translation import TranslationTask
from torch import nn
from torch.overrides import TorchFunctionMode

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.manifest import check_format
from fairseq_neuron_steer.modeling.tagged_task import TASK_NAME, TaggedTask, TagsConfig
from fairseq_neuron_steer.modeling.wrapping import mix_in

MODEL_NAME = "imported_transformer"
STACKS = ("encoder", "decoder")
# By their names in transformers.
ACTIVATIONS = {
    "relu": F.relu,
    "gelu": gelu,
    "gelu_new": gelu_accurate,
    "gelu_pytorch_tanh": gelu_accurate,
    "swish": F.silu,
    "silu": F.silu,
}


@dataclass
class ImportedConfig(TagsConfig):
    width: int = 512
    max_length: int = 512
    # These three have the encoder's and the decoder's.
    depths: list[int] = field(default_factory=list)
    heads: list[int] = field(default_factory=list)
    ffn_widths: list[int] = field(default_factory=list)
    pre_norm: bool = False
    learned_positions: bool = False
    embedding_norm: bool = False
    scaled_embedding: bool = True
    tied_input: bool = True
    tied_output: bool = True
    activation: str = "relu"
    output_bias: bool = False
    format_version: int = 1


class _Uninitialised(TorchFunctionMode):
    """Weights always come from a checkpoint, and drawing random ones would take most of the start-up."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("uniform_", "normal_", "kaiming_uniform_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})


class ImportedTransformer(TransformerModel):
    @classmethod
    def build_model(cls, cfg: ImportedConfig, task: Any) -> ImportedTransformer:
        check_format(cfg.format_version, "the imported model")
        if not isinstance(task, TranslationTask):
            raise UserError(f"an imported model adds its own language tags; drop --task, or use --task {TASK_NAME}")
        mix_in(task, TaggedTask).use_tags(cfg)
        return cls.empty(cfg, task)

    @classmethod
    def empty(cls, cfg: ImportedConfig, task: Any) -> ImportedTransformer:
        """Only the dictionaries of `task` are read."""
        with _Uninitialised():
            model = super().build_model(_arguments(cfg), task)
        for layer in [*model.encoder.layers, *model.decoder.layers]:
            layer.activation_fn = ACTIVATIONS[cfg.activation]
        if cfg.output_bias:
            model.decoder.output_projection.bias = nn.Parameter(torch.zeros(len(task.target_dictionary)))
        return model


def _arguments(cfg: ImportedConfig) -> Namespace:
    """Those of --arch transformer."""
    arguments = {
        # fairseq's own "swish" fails. This also keeps 0.12.2 from its fused layer, which has ReLU or GELU built in.
        "activation_fn": "linear",
        "max_source_positions": cfg.max_length,
        "max_target_positions": cfg.max_length,
        "no_scale_embedding": not cfg.scaled_embedding,
        "layernorm_embedding": cfg.embedding_norm,
        "share_all_embeddings": cfg.tied_input and cfg.tied_output,
        "share_decoder_input_output_embed": cfg.tied_output,
    }
    for stack, depth, heads, ffn_width in zip(STACKS, cfg.depths, cfg.heads, cfg.ffn_widths, strict=True):
        own = {"embed_dim": cfg.width, "layers": depth, "attention_heads": heads, "ffn_embed_dim": ffn_width}
        own |= {"normalize_before": cfg.pre_norm, "learned_pos": cfg.learned_positions}
        arguments |= {f"{stack}_{name}": value for name, value in own.items()}
    return Namespace(**arguments)
