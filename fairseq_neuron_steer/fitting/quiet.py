"""Sentences that an edit should leave alone.

An edit that adds nothing to their unedited activations cannot change their translation. So they are encoded
once, and training on them needs neither the decoder nor a backward pass through the model.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.interventions import Edit
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Translator

_NEUTRAL_TEXT = Path(__file__).parent / "data" / "neutral.en"
_TOKENS_AT_ONCE = 1024


@dataclass(frozen=True)
class Quiet:
    """Sentences' states [layers, tokens, width]. `known` need no edit; `presumed` may; `held` are for checks."""

    known: Sequence[Tensor]
    presumed: Sequence[Tensor]
    held: Sequence[Tensor]


def packaged_neutral_text(model: Translator) -> list[Sentence]:
    """The package's English lines, as far as the model has their words."""
    lines = read_lines(_NEUTRAL_TEXT)
    sources, plan = model.driver.sources, model.driver.plan
    found = (sources.from_line(line, 0, plan, _NEUTRAL_TEXT.name, skip_overlong=True, quiet=True) for line in lines)
    return [sentence for sentence in found if sentence.ids and model.src_dict.unk() not in sentence.ids]


class StateLog:
    """Gathers a batch's activations, layer by layer, at the tokens that edits reach."""

    def __init__(self) -> None:
        self._layers: list[Tensor] = []
        self._lengths: list[int] = []

    def add(self, hidden: Tensor, editable: Tensor) -> None:
        # bfloat16 halves the memory, and has the range that T5's activations need.
        self._layers.append(hidden.detach()[editable].bfloat16())
        self._lengths = editable.sum(dim=1).tolist()

    def take(self) -> list[Tensor]:
        """[layers, tokens, width] for each sentence."""
        layers, self._layers = self._layers, []
        return list(torch.stack(layers).split(self._lengths, dim=1))


@torch.no_grad()
def states_of(model: Translator, sentences: Sequence[Sentence], site: str) -> list[Tensor]:
    """Each sentence's activations [layers, tokens, width], EOS included, in no particular order."""
    log = StateLog()

    def keep(layer: int, hidden: Tensor, editable: Tensor) -> Tensor:
        log.add(hidden, editable)
        return hidden.new_zeros(())

    states: list[Tensor] = []
    with model.steer(Edit("states", keep, site)):
        for sample, batch in model.samples(sentences, _TOKENS_AT_ONCE, _TOKENS_AT_ONCE):
            with model.driver.tuned_linears(), model.driver.editing(sample, batch):
                model.models[0].encoder.forward_torchscript(sample["net_input"])
            states += log.take()
    return states
