"""A line's activations, from those of the attempts that were returned for its sentences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fairseq_neuron_steer.checking.attempts import Attempt
from fairseq_neuron_steer.checking.results import LineRequest
from fairseq_neuron_steer.edits.model_info import DECODER_SITES
from fairseq_neuron_steer.engine.core import Engine
from fairseq_neuron_steer.engine.requests import Request
from fairseq_neuron_steer.records.recording import Recording
from fairseq_neuron_steer.text.sentences import Sentence

# Splits a translation of a sentence as the decoder reads it.
TargetReader = Callable[[str, Sentence], Sentence]


def record_returned_texts(attempts: Sequence[Attempt], engine: Engine, read_target: TargetReader) -> None:
    """A search records the decoder on its best hypothesis. Any other text is put through the decoder once more."""
    others = [each for each in attempts if each.request.records_decoder and (each.rank or each.is_rewritten)]

    def request(attempt: Attempt) -> Request:
        source = attempt.part.sentence
        if attempt.is_rewritten:
            return replace(attempt.request, search=None, target=read_target(attempt.text, source))
        target = engine.targets.from_tokens(attempt.result.hypotheses[attempt.rank]["tokens"], source)
        return replace(attempt.request, search=None, target=target)

    for attempt, result in zip(others, engine.run(map(request, others)) if others else (), strict=True):
        attempt.result = replace(attempt.result, recording=result.recording)


def joined_recording(line: LineRequest, attempts: Sequence[Attempt]) -> Recording | None:
    """A row for each word of the line, as if it had been one sentence. A word inside a stand-in gets the stand-in's."""
    own = [(each.part, each.result.recording) for each in attempts if each.result.recording is not None]
    if not own or (settings := line.record) is None:
        return None

    def joined(member: int, site: str) -> np.ndarray:
        arrays = [recording.values[member][site] for _, recording in own]
        if settings.unit == "word" and site not in DECODER_SITES:
            arrays = [array[list(part.words.values())] for (part, _), array in zip(own, arrays, strict=True)]
        rows = np.concatenate(arrays)
        if settings.unit != "sentence" or len(rows) < 2:
            return rows
        weights = [len(each.words_at(site)) for (_, each), array in zip(own, arrays, strict=True) if len(array)]
        return np.average(rows, axis=0, weights=weights, keepdims=True).astype(rows.dtype)

    values = [{site: joined(member, site) for site in sites} for member, sites in enumerate(own[0][1].values)]
    pieces = [piece for _, recording in own for piece in recording.words]
    output = [word for _, recording in own for word in recording.output_words]
    return Recording(pieces if settings.unit == "token" else line.sentence.words, values, output)
