"""What goes into the engine, and what comes out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from fairseq_neuron_steer.edits.interventions import Aims
from fairseq_neuron_steer.edits.model_info import DECODER_SITES, ENCODER_SITES
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.records.recording import Recording, check_recordable
from fairseq_neuron_steer.text.sentences import Sentence

# As fairseq's generator gives them: tokens, score, positional_scores, attention and alignment.
Hypothesis = dict[str, Tensor]


@dataclass(frozen=True)
class Search:
    """The keywords of `Translator.translate`. `options` are fairseq's other generation options, as pairs."""

    beam: int = 5
    batch_size: int | None = None
    max_len_b: int | None = None
    options: tuple[tuple[str, Any], ...] = ()

    def __post_init__(self) -> None:
        if self.beam < 1 or (self.batch_size is not None and self.batch_size < 1):
            raise UserError("the beam and the batch size must be at least 1")

    def keywords(self) -> dict[str, Any]:
        named = {"beam": self.beam, "batch_size": self.batch_size, "max_len_b": self.max_len_b}
        return {name: value for name, value in named.items() if value is not None} | dict(self.options)


@dataclass(frozen=True, eq=False)
class Request:
    """One sentence with its edits. It is translated if there is a `search`, and recorded if there is a `record`."""

    sentence: Sentence
    aims: Aims = field(default_factory=dict)
    search: Search | None = None
    record: RecordSettings | None = None
    # False removes the encoder's position embeddings; in T5, its relative bias.
    positions: bool = True
    # Asks for up to 16 likeliest tokens at each step: "alternatives" and "alternative_scores" [n, tokens] in each
    # hypothesis. Only the scheduler has them at hand, and only for a single model.
    alternatives: int = 0
    # With no search: the translation that the decoder's sites are recorded on.
    target: Sentence | None = None

    def __post_init__(self) -> None:
        if self.record is not None and self.record.reaches(ENCODER_SITES):
            check_recordable(self.sentence, self.record)
        if self.record is not None and self.records_decoder and self.search is None and self.target is None:
            object.__setattr__(self, "search", Search(self.record.beam))

    @property
    def records_decoder(self) -> bool:
        return self.record is not None and self.record.reaches(DECODER_SITES)

    @property
    def is_patched(self) -> bool:
        return any(each.is_patch for each in self.aims)

    @property
    def needs_modules(self) -> bool:
        """The scheduler decodes many sentences in turn, and none beside its donor or on a given translation."""
        in_decoder = (each for each in self.aims if each.in_decoder)
        is_special = any(each.is_patch or (each.edit and not each.edit.is_pure) for each in in_decoder)
        return is_special or not self.positions or self.target is not None


@dataclass(frozen=True, eq=False)
class Result:
    """`hypotheses` come best first. A blank, skipped or overflowed sentence has one, which is empty.

    `cut_off` is the length limit, if the best one reached it.
    """

    sentence: Sentence
    hypotheses: Sequence[Hypothesis] = ()
    recording: Recording | None = None
    cut_off: int | None = None
    overflowed: bool = False
    text: str = ""
