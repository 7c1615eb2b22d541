"""The wrapped encoder: any fairseq encoder, with a `forward` that takes the batch's interventions."""

from __future__ import annotations

from typing import Any

from fairseq.models.transformer import TransformerEncoder, TransformerModel
from torch import Tensor, nn

from fairseq_neuron_steer.edits import blocks
from fairseq_neuron_steer.edits.interventions import Interventions
from fairseq_neuron_steer.modeling import sites
from fairseq_neuron_steer.modeling.decoder import WrappedDecoder
from fairseq_neuron_steer.modeling.wrapping import mix_in, shadow


class WrappedEncoder(nn.Module):
    """A mixin with no state of its own, so checkpoints and state dicts are those of the stock encoder."""

    def forward(self, src_tokens: Tensor, *args: Any, interventions: Interventions | None = None, **kwargs: Any) -> Any:
        """Without `interventions`, those of the caller's `steer` block apply."""
        if interventions is None and (block := blocks.default_block(self)) is not None:
            interventions = block.interventions(block.plan, block.encoders.index(self), src_tokens)
        if interventions is None or (interventions.positions and not interventions.sites):
            return super().forward(src_tokens, *args, **kwargs)
        hooked = shadow(self)
        if not interventions.positions:
            sites.check_has_positions(hooked)(hooked)
        check = sites.attach(hooked, interventions)
        output = super(WrappedEncoder, hooked).forward(src_tokens, *args, **kwargs)
        check()
        return output


def wrap_model(model: Any) -> Any:
    if isinstance(getattr(model, "encoder", None), nn.Module):
        mix_in(model.encoder, WrappedEncoder)
    if sites.is_mapped(getattr(model, "decoder", None)):
        mix_in(model.decoder, WrappedDecoder)
    return model


class SteerableTransformerEncoder(WrappedEncoder, TransformerEncoder):
    pass


class SteerableTransformerModel(TransformerModel):
    """`transformer` with the wrapped encoder, and the same state dict."""

    @classmethod
    def build_encoder(cls, args: Any, src_dict: Any, embed_tokens: nn.Embedding) -> SteerableTransformerEncoder:
        # The model's own build_encoder knows how to read both kinds of config.
        encoder = super().build_encoder(args, src_dict, embed_tokens)
        encoder.__class__ = SteerableTransformerEncoder
        return encoder
