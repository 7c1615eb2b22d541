"""The wrapped decoder: a fairseq decoder whose sites can be edited and recorded."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from fairseq_neuron_steer.edits import blocks
from fairseq_neuron_steer.edits.aiming import Aim
from fairseq_neuron_steer.edits.decoder_interventions import DecoderInterventions
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling import sites
from fairseq_neuron_steer.modeling.hooks import after_method
from fairseq_neuron_steer.modeling.wrapping import shadow


class WrappedDecoder(nn.Module):
    """A mixin that gives a direct call the edits of the caller's `steer` block. The engine hooks its own shadows."""

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        block = blocks.default_block(self)
        own = [each for plan in block.plan.nested() for each in plan.interventions if each.in_decoder] if block else []
        if block is None or not own:
            return super().forward(*args, **kwargs)
        if any(each.is_patch for each in own):
            raise UserError(
                "a direct call cannot patch the decoder, which needs its donors; use translate or log_probs"
            )
        aims = {each: Aim(1.0 if each.edit is None else each.amount) for each in own}
        hooked = shadow(self)
        hook_decoder(hooked, DecoderInterventions([aims], block.decoders.index(self)))
        return super(WrappedDecoder, hooked).forward(*args, **kwargs)


def hook_decoder(decoder: Any, interventions: DecoderInterventions) -> None:
    """On a shadow, for as many steps as it lasts."""

    def checked(features: Tensor) -> Tensor:
        check()
        return features

    if interventions.sites:
        check = sites.attach(decoder, interventions)
        after_method(decoder, "extract_features", checked)
