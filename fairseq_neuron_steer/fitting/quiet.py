"""Sentences that an edit should leave alone.

An edit that adds nothing to their unedited activations cannot change their translation. So they are encoded
once, and training on them needs neither the decoder nor a backward pass through the model.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from fairseq_neuron_steer.core.edits import Edit
from fairseq_neuron_steer.core.sentences import Sentence
from fairseq_neuron_steer.core.text import read_lines
from fairseq_neuron_steer.translator import Translator

_NEUTRAL_TEXT = Path(__file__).parent / "data" / "neutral.en"
_TOKENS_AT_ONCE = 1024


@dataclass(frozen=True)
class Quiet:
    """For each sentence, its states [layers, tokens, width]. `known` need no edit; `presumed` may."""

    known: Sequence[Tensor] = ()
    presumed: Sequence[Tensor] = ()
    held: Sequence[Tensor] = ()


def packaged_neutral_text(model: Translator) -> list[Sentence]:
    """The package's English lines, as far as the model has their words."""
    lines = read_lines(_NEUTRAL_TEXT)
    sources, plan = model.driver.sources, model.driver.plan
    found = (sources.from_line(line, 0, plan, _NEUTRAL_TEXT.name, skip_overlong=True, quiet=True) for line in lines)
    return [sentence for sentence in found if sentence.ids and model.src_dict.unk() not in sentence.ids]


@torch.no_grad()
def states_of(model: Translator, sentences: Sequence[Sentence], site: str) -> list[Tensor]:
    """Activations [layers, tokens, width] at the tokens that edits reach, EOS included, in no particular order."""
    layers: list[Tensor] = []
    lengths: list[int] = []

    def keep(layer: int, hidden: Tensor, editable: Tensor) -> Tensor:
        # bfloat16 halves the memory, and has the range that T5's activations need.
        layers.append(hidden[editable].bfloat16())
        lengths[:] = editable.sum(dim=1).tolist()
        return hidden.new_zeros(())

    states: list[Tensor] = []
    with model.steer(Edit("states", keep, site)):
        for sample, batch in model.samples(sentences, _TOKENS_AT_ONCE, _TOKENS_AT_ONCE):
            with model.driver.tuned_linears(), model.driver.editing(sample, batch):
                model.models[0].encoder.forward_torchscript(sample["net_input"])
            states += torch.stack(layers).split(lengths, dim=1)
            layers.clear()
    return states


def draw(states: Sequence[Tensor], tokens: int, chance: random.Random) -> list[Tensor]:
    """Random sentences, of about `tokens` tokens together."""
    drawn: list[Tensor] = []
    while states and tokens > 0:
        drawn.append(chance.choice(states))
        tokens -= drawn[-1].shape[1]
    return drawn
