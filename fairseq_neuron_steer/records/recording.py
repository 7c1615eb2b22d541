"""Turning a batch's token activations into one vector for each word, token or sentence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fairseq_neuron_steer.edits.interventions import Batch
from fairseq_neuron_steer.edits.model_info import DECODER_SITES, ENCODER_SITES, ModelInfo
from fairseq_neuron_steer.edits.neurons import parse_neurons
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.records.coloured import ColouredWords
from fairseq_neuron_steer.text.sentences import Sentence


@dataclass(frozen=True, repr=False)
class Recording:
    """One sentence. `values[member][site]` is [rows, layers, width].

    The rows are `words` at the encoder's sites, and the translation's `output_words` at the decoder's; or their pieces.
    """

    words: Sequence[str]
    values: Sequence[Mapping[str, np.ndarray]]
    output_words: Sequence[str] = ()

    @classmethod
    def blank(cls, settings: RecordSettings, models: Sequence[ModelInfo]) -> Recording:
        return cls((), [{s: np.zeros((0, *m.shape(s)), settings.dtype) for s in settings.sites_of(m)} for m in models])

    def __getitem__(self, site: str) -> np.ndarray:
        """[layers, words, width], of an ensemble's first member."""
        if site not in self.values[0]:
            raise UserError(f"the site '{site}' was not recorded; choose from {', '.join(self.values[0])}")
        return self.values[0][site].transpose(1, 0, 2)

    def words_at(self, site: str) -> Sequence[str]:
        return self.output_words if site in DECODER_SITES else self.words

    def neuron(self, name: str) -> ColouredWords:
        """One neuron's value at each word, by a name such as "ffn/2:117"."""
        shapes = {site: rows.shape[1:] for site, rows in self.values[0].items()}
        masks = parse_neurons(name, ModelInfo(None, shapes))
        (site, mask), *_ = masks.items()
        if sum(int(each.sum()) for each in masks.values()) != 1 or len(self[site][0]) != len(self.words_at(site)):
            raise UserError(
                f"'{name}' does not have one value for each word; name one neuron, recorded by word or token"
            )
        return ColouredWords(self.words_at(site), self.values[0][site][:, mask.numpy()][:, 0], name)

    def __or__(self, output: Recording) -> Recording:
        """With the decoder's sites as another recording has them."""
        values = [
            {**own, **{site: rows for site, rows in other.items() if site in DECODER_SITES}}
            for own, other in zip(self.values, output.values, strict=True)
        ]
        return Recording(self.words, values, output.output_words)

    def __repr__(self) -> str:
        shapes = ", ".join(f"{site} {list(self[site].shape)}" for site in self.values[0])
        return (
            f"<Recording of {' -> '.join(repr(' '.join(w)) for w in (self.words, self.output_words) if w)}: {shapes}>"
        )


class Tape:
    """Keeps a decoder's states as they come, since the words that they belong to are not yet known."""

    def __init__(self, settings: RecordSettings, models: Sequence[ModelInfo]) -> None:
        self._settings, self._models = settings, models
        self._states: list[dict[str, list[list[Tensor]]]] = [
            {site: [[] for _ in range(model.shape(site)[0])] for site in settings.sites_of(model, DECODER_SITES)}
            for model in models
        ]

    def sites(self, member: int) -> set[str]:
        return set(self._states[member])

    def capture(self, member: int, site: str, layer: int, hidden: Tensor) -> None:
        if site in self._states[member]:
            self._states[member][site][layer].append(hidden.detach().to(torch.float32, copy=True))

    def take(self) -> Tensor:
        """All since the last call: [batch, tokens, neurons], with every member's sites and layers end to end."""
        layers = [steps for sites in self._states for layers in sites.values() for steps in layers]
        states = torch.cat([steps[0] if len(steps) == 1 else torch.cat(steps, dim=1) for steps in layers], dim=2)
        for steps in layers:
            steps.clear()
        return states

    def recordings(self, batch: Batch, states: Tensor) -> list[Recording]:
        """For the translations in `batch`, from their `states` as `take` gives them."""
        recorder, start = BatchRecorder(self._settings, self._models, batch, in_decoder=True), 0
        for member, model in enumerate(self._models):
            for site in self._states[member]:
                layers, width = model.shape(site)
                for layer in range(layers):
                    recorder.capture(member, site, layer, states[..., start : start + width])
                    start += width
        return [recorder.recording(row) for row in range(len(batch.sentences))]


class BatchRecorder:
    """Collects one batch as it passes the sites: of sources in the encoder, or of translations in the decoder."""

    def __init__(
        self, settings: RecordSettings, models: Sequence[ModelInfo], batch: Batch, in_decoder: bool = False
    ) -> None:
        self._sentences, self._settings, self._in_decoder = batch.sentences, settings, in_decoder
        side = DECODER_SITES if in_decoder else ENCODER_SITES
        prefix = models[0].prefix if settings.with_prefix and not in_decoder else 0
        self._columns = prefix + batch.editable.shape[1]
        self._counts: list[int] = []
        positions: list[int] = []
        weights: list[float] = []
        starts: list[int] = []
        for row, (sentence, position_of) in enumerate(zip(batch.sentences, batch.piece_positions, strict=True)):
            rows = _rows(sentence, settings) if settings.reaches(side) else []
            if settings.with_eos:
                position_of = (batch.editable[row].nonzero().flatten() + row * self._columns).tolist()
            if settings.with_prefix:
                first = row * self._columns + batch.padding[row]
                position_of = list(range(first, first + prefix + len(sentence.tokens)))
            if settings.with_eos or settings.with_prefix:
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
            {site: torch.empty(len(starts), *model.shape(site)) for site in settings.sites_of(model, side)}
            for model in models
        ]

    def sites(self, member: int) -> set[str]:
        return set(self._values[member])

    def capture(self, member: int, site: str, layer: int, hidden: Tensor) -> None:
        if site not in self._values[member]:
            return
        tokens = hidden.detach()[:, -self._columns :].flatten(0, 1)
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
        words = sentence.pieces if self._settings.unit == "token" else sentence.words
        return Recording((), values, words) if self._in_decoder else Recording(words, values)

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
