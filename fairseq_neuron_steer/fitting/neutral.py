"""Sentences that an edit should leave alone.

An edit that adds nothing to their unedited activations cannot change their translation. So they are encoded
once, and training on them needs neither the decoder nor a backward pass through the model.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.fitting.packaged import packaged_lines, readable
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Translator


@dataclass(frozen=True)
class NeutralStates:
    """Sentences' states [layers, tokens, width]. `known` need no edit; `presumed` may; `held` are for checks."""

    known: Sequence[Tensor]
    presumed: Sequence[Tensor]
    held: Sequence[Tensor]


def packaged_neutral_text(model: Translator) -> list[Sentence]:
    """The package's English lines, as far as the model has their words."""
    return readable(model, packaged_lines("neutral.en"))


def states_of(model: Translator, sentences: Sequence[Sentence], site: str) -> list[Tensor]:
    """Each sentence's activations [layers, tokens, width], EOS included."""
    results = model.run(model.requests(sentences, record=RecordSettings(None, [site], "token", with_eos=True, beam=1)))
    found = (torch.from_numpy(result.recording.values[0][site]) for result in results if result.recording)
    # bfloat16 halves the memory, and has the range that T5's activations need.
    return [states.to(model.device, torch.bfloat16).transpose(0, 1).contiguous() for states in found]
