"""Turning a batch's token activations into one vector for each word, token or sentence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fairseq_neuron_steer.edits.interventions import Batch
from fairseq_neuron_steer.edits.model_info import ModelInfo
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.text.sentences import Sentence


def recorded_sites(settings: RecordSettings, model: ModelInfo) -> Sequence[str]:
    return list(model.shapes) if settings.sites == ("all",) else settings.sites


@dataclass(frozen=True)
class Recording:
    """One sentence. `values[member][site]` is [rows, layers, width], and `words` are its words or pieces."""

    words: Sequence[str]
    values: Sequence[Mapping[str, np.ndarray]]

    @property
    def rows(self) -> int:
        return len(next(iter(self.values[0].values())))


class BatchRecorder:
    """Collects one batch as it passes the sites."""

    def __init__(self, settings: RecordSettings, models: Sequence[ModelInfo], batch: Batch) -> None:
        self._sentences, self._settings = batch.sentences, settings
        self._counts: list[int] = []
        positions: list[int] = []
        weights: list[float] = []
        starts: list[int] = []
        for row, (sentence, position_of) in enumerate(zip(batch.sentences, batch.piece_positions, strict=True)):
            rows = _rows(sentence, settings)
            if settings.with_eos:
                position_of = (batch.editable[row].nonzero().flatten() + row * batch.editable.shape[1]).tolist()
                rows = [[range(token, token + 1)] for token in range(len(position_of))]
            self._counts.append(len(rows))
            for spans in rows:
                starts.append(len(positions))
                for span in spans:
                    positions += [position_of[piece] for piece in span]
                    weights += [1 / (len(spans) * len(span))] * len(span)
        device = batch.is_piece.device
        self._positions = torch.tensor(positions, dtype=torch.long, device=device)
        self._starts = torch.tensor(starts, dtype=torch.long, device=device)
        self._weights = torch.tensor(weights, device=device) if len(positions) > len(starts) else None
        self._values = [
            {site: torch.empty(len(starts), *model.shape(site)) for site in recorded_sites(settings, model)}
            for model in models
        ]

    def sites(self, member: int) -> set[str]:
        return set(self._values[member])

    def capture(self, member: int, site: str, layer: int, hidden: Tensor) -> None:
        if site not in self._values[member]:
            return
        tokens = hidden.detach().flatten(0, 1)
        if self._weights is None:
            rows = tokens.index_select(0, self._positions)
        else:
            rows = torch.nn.functional.embedding_bag(
                self._positions, tokens.float(), self._starts, mode="sum", per_sample_weights=self._weights
            )
        self._values[member][site][:, layer] = rows

    def recording(self, row: int) -> Recording:
        sentence, start = self._sentences[row], sum(self._counts[:row])
        own = slice(start, start + self._counts[row])
        values = [{site: self._finite(sentence, rows[own]) for site, rows in sites.items()} for sites in self._values]
        return Recording(sentence.pieces if self._settings.unit == "token" else sentence.words, values)

    def _finite(self, sentence: Sentence, values: Tensor) -> np.ndarray:
        stored = values.to(getattr(torch, self._settings.dtype))
        if stored.numel() and not torch.isfinite(torch.stack(stored.aminmax())).all():
            if torch.isfinite(values).all():
                raise UserError(f"{sentence.place}: activations pass the range of float16; use --dump-dtype float32")
            raise UserError(f"{sentence.place}: activations are not finite; weaken the edit, or drop --fp16")
        return stored.numpy()


def check_recordable(sentence: Sentence, settings: RecordSettings) -> None:
    """Refuse a word that the model never sees: leaving it out would shift every later word's label."""
    if settings.unit == "word" and not all(sentence.word_spans):
        word = sentence.word_spans.index(range(0))
        raise UserError(
            f"{sentence.place}: word {word} ({sentence.words[word]!a}) is dropped by the model's tokeniser, "
            "so it has no activation; remove it from the line"
        )


def _rows(sentence: Sentence, settings: RecordSettings) -> list[list[range]]:
    """Each row is the mean over its spans of the mean over each span's pieces."""
    if settings.unit == "token":
        return [[range(piece, piece + 1)] for piece in range(len(sentence.pieces))]
    check_recordable(sentence, settings)
    part = {"last": slice(-1, None), "first": slice(1), "mean": slice(None)}[settings.subword]
    spans = [span[part] for span in sentence.word_spans if span]
    if settings.unit == "word":
        return [[span] for span in spans]
    return [spans] if spans else []
