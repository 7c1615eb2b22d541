"""Where the neurons are. Each architecture is one table of sites."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from fairseq.models.lstm import LSTMEncoder
from fairseq.models.transformer import TransformerEncoderBase
from torch import Tensor, nn

from fairseq_neuron_steer.edits.interventions import Interventions
from fairseq_neuron_steer.edits.model_info import ModelInfo
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling import lstm
from fairseq_neuron_steer.modeling.fingerprint import fingerprint, fingerprint_with_copies
from fairseq_neuron_steer.modeling.hooks import Visit, after, before, first_residual
from fairseq_neuron_steer.modeling.t5 import T5Encoder
from fairseq_neuron_steer.modeling.wrapping import shadow


@dataclass(frozen=True)
class Site:
    """`hook` and `width` get each layer in turn, or the whole encoder for a site that comes once."""

    hook: Callable[[Any, Visit], None]
    width: Callable[[Any], int]
    once: bool = False


@dataclass(frozen=True)
class Architecture:
    encoder_type: type
    sites: Mapping[str, Site]
    time_first: bool
    # Opens a shadow of the encoder to hooks, and returns the module that the sites are found in.
    opened: Callable[[Any], Any]
    remove_positions: Callable[[Any], None] | None


def _unfused(encoder: Any) -> Any:
    """fairseq 0.12.2 alone has a fused encoder layer, which skips every hook."""
    for layer in encoder.layers:
        layer.can_use_fastpath = False
    return encoder


def _model_width(layer: Any) -> int:
    return layer.fc2.out_features


def _ffn_width(layer: Any) -> int:
    return layer.fc1.out_features


def _first_layer_width(encoder: Any) -> int:
    return _model_width(encoder.layers[0])


def _native_residual(layer: Any, visit: Visit) -> None:
    if layer.normalize_before:
        first_residual(layer, visit)
    else:
        after(layer.self_attn_layer_norm, visit)


_TRANSFORMER_SITES = {
    "layer": Site(after, _model_width),
    "embedding": Site(lambda encoder, visit: before(encoder.layers[0], visit), _first_layer_width, once=True),
    "attention": Site(lambda layer, visit: after(layer.self_attn, visit), _model_width),
    "residual": Site(_native_residual, _model_width),
    "ffn": Site(lambda layer, visit: after(layer.activation_dropout_module, visit), _ffn_width),
    "ffn-output": Site(lambda layer, visit: after(layer.fc2, visit), _model_width),
    "final": Site(
        lambda encoder, visit: after(encoder.layer_norm or encoder.layers[-1], visit), _first_layer_width, once=True
    ),
}

_T5_SITES = _TRANSFORMER_SITES | {
    "residual": Site(lambda layer, visit: after(layer.residual_site, visit), _model_width),
    "ffn": Site(lambda layer, visit: after(layer.ffn_site, visit), _ffn_width),
    "ffn-output": Site(lambda layer, visit: after(layer.ffn_output_site, visit), _model_width),
}

_LSTM_SITES = {
    "layer": Site(after, lambda layer: layer.width),
    "embedding": Site(lambda lstm, visit: after(lstm.embedding_site, visit), lambda lstm: lstm.input_width, once=True),
    "final": Site(lambda lstm, visit: after(lstm.final_site, visit), lambda lstm: lstm.layers[-1].width, once=True),
}

ARCHITECTURES = (
    Architecture(
        TransformerEncoderBase, _TRANSFORMER_SITES, True, _unfused, lambda e: setattr(e, "embed_positions", None)
    ),
    Architecture(T5Encoder, _T5_SITES, False, lambda e: e, lambda e: after(e.position_bias, torch.zeros_like)),
    Architecture(LSTMEncoder, _LSTM_SITES, True, lstm.layered, None),
)


def architecture_of(encoder: nn.Module) -> Architecture:
    for architecture in ARCHITECTURES:
        if isinstance(encoder, architecture.encoder_type):
            return architecture
    raise UserError(f"the neurons of a {type(encoder).__name__} are not mapped; use a transformer, T5 or LSTM model")


def describe(encoder: nn.Module) -> ModelInfo:
    architecture = architecture_of(encoder)
    root = architecture.opened(shadow(encoder))
    owners = {name: _owners(root, site) for name, site in architecture.sites.items()}
    shapes = {name: (len(owners[name]), site.width(owners[name][0])) for name, site in architecture.sites.items()}
    return ModelInfo(fingerprint(encoder), shapes, partial(fingerprint_with_copies, encoder))


def check_has_positions(encoder: nn.Module) -> Callable[[Any], None]:
    if (remove := architecture_of(encoder).remove_positions) is None:
        raise UserError("this encoder has no position encoding to remove; use a transformer or T5 model")
    return remove


def attach(encoder: nn.Module, interventions: Interventions, source_length: int) -> set[str]:
    """Hook a shadow of an encoder. The result holds the sites that its forward pass has yet to reach."""
    architecture, unvisited = architecture_of(encoder), set(interventions.sites)

    def visit(name: str, layer: int, value: Tensor) -> Tensor:
        unvisited.discard(name)
        states = value.transpose(0, 1) if architecture.time_first else value
        # Columns that the encoder put in front, such as T5's task prefix, are nobody's to see.
        added = states.shape[1] - source_length
        source = states[:, added:]
        if (edited := interventions(name, layer, source)) is source:
            return value
        states = torch.cat([states[:, :added], edited], dim=1) if added else edited
        return states.transpose(0, 1).contiguous() if architecture.time_first else states

    root = architecture.opened(encoder)
    if not interventions.positions:
        check_has_positions(encoder)(encoder)
    # In the table's order: where two sites share a module, "final" must see what "layer" did.
    for name, site in architecture.sites.items():
        for layer, owner in enumerate(_owners(root, site) if name in interventions.sites else []):
            site.hook(owner, partial(visit, name, layer))
    return unvisited


def _owners(root: Any, site: Site) -> list[Any]:
    return [root] if site.once else [root.layers[layer] for layer in range(len(root.layers))]
