"""Where the neurons are. Each architecture is one table of sites."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter
from typing import Any

import torch
from fairseq.models.lstm import LSTMDecoder, LSTMEncoder
from fairseq.models.transformer import TransformerDecoderBase, TransformerEncoderBase
from torch import Tensor, nn

from fairseq_neuron_steer.edits.decoder_interventions import DecoderInterventions
from fairseq_neuron_steer.edits.interventions import Interventions
from fairseq_neuron_steer.edits.model_info import ModelInfo, Shape
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling import lstm
from fairseq_neuron_steer.modeling.fingerprint import fingerprint, fingerprint_with_copies
from fairseq_neuron_steer.modeling.hooks import Visit, after, after_method, before, before_method, sum_before
from fairseq_neuron_steer.modeling.t5 import T5Decoder, T5Encoder
from fairseq_neuron_steer.modeling.wrapping import shadow


@dataclass(frozen=True)
class Site:
    """`hook`, `width` and `heads` get each layer in turn, or the whole stack for a site that comes once."""

    hook: Callable[[Any, Visit], None]
    width: Callable[[Any], int]
    once: bool = False
    heads: Callable[[Any], int] | None = None
    # The part that a layer, or the stack, must have for the site to be there.
    needs: str | None = None


@dataclass(frozen=True)
class Architecture:
    """An encoder or a decoder."""

    stack_type: type
    sites: Mapping[str, Site]
    time_first: bool
    # Opens a shadow of the stack to hooks, and returns the module that the sites are found in.
    opened: Callable[[Any], Any] = lambda stack: stack
    remove_positions: Callable[[Any], None] | None = None
    # An LSTM's decoder starts from every layer's last state, so no one layer holds everything.
    stream: tuple[str, ...] = ("layer", "embedding", "residual", "final")


def _unfused(encoder: Any) -> Any:
    """fairseq 0.12.2 alone has a fused encoder layer, which skips every hook."""
    for layer in encoder.layers:
        layer.can_use_fastpath = False
    return encoder


def _model_width(layer: Any) -> int:
    return layer.fc2.out_features


def _ffn_width(layer: Any) -> int:
    return layer.fc1.out_features


def _first_layer_width(stack: Any) -> int:
    return _model_width(stack.layers[0])


def _residual(next_norm: str) -> Site:
    def hook(layer: Any, visit: Visit) -> None:
        if layer.normalize_before:
            sum_before(getattr(layer, next_norm), visit)
        else:
            after(layer.self_attn_layer_norm, visit)

    return Site(hook, _model_width, needs=next_norm)


def _heads(attention: str) -> Site:
    of = attrgetter(attention)

    def hook(layer: Any, visit: Visit) -> None:
        # Otherwise fairseq's attention reads the projection's weights, and never calls it.
        of(layer).skip_embed_dim_check = True
        before(of(layer).out_proj, visit)

    return Site(hook, lambda layer: of(layer).out_proj.in_features, False, lambda layer: of(layer).num_heads, attention)


def _in_decoder(sites: Mapping[str, Site]) -> dict[str, Site]:
    return {f"decoder-{name}": site for name, site in sites.items()}


_TRANSFORMER_SITES = {
    "layer": Site(after, _model_width),
    "embedding": Site(lambda stack, visit: before(stack.layers[0], visit), _first_layer_width, once=True),
    "heads": _heads("self_attn"),
    "attention": Site(lambda layer, visit: after(layer.self_attn, visit), _model_width),
    "residual": _residual("final_layer_norm"),
    "ffn": Site(lambda layer, visit: after(layer.activation_dropout_module, visit), _ffn_width),
    "ffn-output": Site(lambda layer, visit: after(layer.fc2, visit), _model_width),
    "final": Site(
        lambda stack, visit: after(stack.layer_norm or stack.layers[-1], visit), _first_layer_width, once=True
    ),
}

_TRANSFORMER_DECODER_SITES = _in_decoder(_TRANSFORMER_SITES) | {
    "decoder-residual": _residual("encoder_attn_layer_norm"),
    "cross-heads": _heads("encoder_attn"),
    "cross-attention": Site(lambda layer, visit: after(layer.encoder_attn, visit), _model_width, needs="encoder_attn"),
}

_T5_SITES = _TRANSFORMER_SITES | {
    "residual": Site(lambda layer, visit: after(layer.residual_site, visit), _model_width),
    "ffn": Site(lambda layer, visit: after(layer.ffn_site, visit), _ffn_width),
    "ffn-output": Site(lambda layer, visit: after(layer.ffn_output_site, visit), _model_width),
}

_T5_DECODER_SITES = _TRANSFORMER_DECODER_SITES | {
    "decoder-ffn": Site(lambda layer, visit: before_method(layer, "ffn_output", visit), _ffn_width),
    "decoder-ffn-output": Site(lambda layer, visit: after_method(layer, "ffn_output", visit), _model_width),
}

_LSTM_SITES = {
    "layer": Site(after, lambda layer: layer.width),
    "embedding": Site(lambda lstm, visit: after(lstm.embedding_site, visit), lambda lstm: lstm.input_width, once=True),
    "final": Site(lambda lstm, visit: after(lstm.final_site, visit), lambda lstm: lstm.layers[-1].width, once=True),
}

_LSTM_DECODER_SITES = {
    "decoder-layer": Site(after, lambda cell: cell.hidden_size),
    "decoder-embedding": Site(
        lambda decoder, visit: after(decoder.dropout_in_module, visit),
        lambda decoder: decoder.embed_tokens.embedding_dim,
        once=True,
    ),
    "decoder-final": Site(
        lambda decoder, visit: after_method(decoder, "extract_features", visit), lstm.feature_width, once=True
    ),
    "cross-attention": Site(
        lambda decoder, visit: after(decoder.attention, visit),
        lambda decoder: decoder.hidden_size,
        once=True,
        needs="attention",
    ),
}

ARCHITECTURES = (
    Architecture(
        TransformerEncoderBase, _TRANSFORMER_SITES, True, _unfused, lambda e: setattr(e, "embed_positions", None)
    ),
    Architecture(T5Encoder, _T5_SITES, False, remove_positions=lambda e: after(e.position_bias, torch.zeros_like)),
    Architecture(LSTMEncoder, _LSTM_SITES, True, lstm.layered, stream=("embedding",)),
    Architecture(TransformerDecoderBase, _TRANSFORMER_DECODER_SITES, True),
    Architecture(T5Decoder, _T5_DECODER_SITES, False),
    Architecture(LSTMDecoder, _LSTM_DECODER_SITES, False),
)


def is_mapped(stack: object) -> bool:
    return any(isinstance(stack, architecture.stack_type) for architecture in ARCHITECTURES)


def architecture_of(stack: nn.Module) -> Architecture:
    for architecture in ARCHITECTURES:
        if isinstance(stack, architecture.stack_type):
            return architecture
    raise UserError(f"the neurons of a {type(stack).__name__} are not mapped; use a transformer, T5 or LSTM model")


def describe(encoder: nn.Module, decoder: Any = None) -> ModelInfo:
    """A decoder of an unknown kind has no sites."""
    shapes: dict[str, Shape] = {}
    heads: dict[str, int] = {}
    for stack in [encoder, decoder] if is_mapped(decoder) else [encoder]:
        architecture = architecture_of(stack)
        root = architecture.opened(shadow(stack))
        for name, site in architecture.sites.items():
            owners = _owners(root, site)
            if site.needs is None or getattr(owners[0], site.needs, None) is not None:
                shapes[name] = len(owners), site.width(owners[0])
                heads |= {name: site.heads(owners[0])} if site.heads else {}
    alias, prefix = cache(partial(fingerprint_with_copies, encoder)), len(getattr(encoder, "task_prefix", ()))
    return ModelInfo(
        fingerprint(encoder),
        shapes,
        alias,
        cache(partial(fingerprint, decoder)) if is_mapped(decoder) else None,
        heads=heads,
        stream=architecture_of(encoder).stream,
        prefix=prefix,
    )


def check_has_positions(encoder: nn.Module) -> Callable[[Any], None]:
    if (remove := architecture_of(encoder).remove_positions) is None:
        raise UserError("this encoder has no position encoding to remove; use a transformer or T5 model")
    return remove


def attach(stack: nn.Module, interventions: Interventions | DecoderInterventions) -> Callable[[], None]:
    """Hook a shadow of an encoder or a decoder. Call the result after a forward pass, to check that they all fired."""
    architecture, unvisited = architecture_of(stack), set(interventions.sites)

    def visit(name: str, layer: int, value: Tensor) -> Tensor:
        unvisited.discard(name)
        if value.dim() == 2:
            # A recurrent cell gives one step at a time.
            return interventions(name, layer, value[:, None])[:, 0]
        states = value.transpose(0, 1) if architecture.time_first else value
        if (edited := interventions(name, layer, states)) is states:
            return value
        return edited.transpose(0, 1).contiguous() if architecture.time_first else edited

    def check() -> None:
        if unvisited:
            raise UserError(
                f"this {type(stack).__name__} never passed the site '{min(unvisited)}', so it can be neither edited "
                "nor recorded there; choose another site, or undo any replaced or compiled forward of its layers"
            )

    root = architecture.opened(stack)
    # In the table's order: where two sites share a module, "final" must see what "layer" did.
    for name, site in architecture.sites.items():
        for layer, owner in enumerate(_owners(root, site) if name in interventions.sites else []):
            site.hook(owner, partial(visit, name, layer))
    return check


def _owners(root: Any, site: Site) -> list[Any]:
    return [root] if site.once else [root.layers[layer] for layer in range(len(root.layers))]
