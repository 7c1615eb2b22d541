"""Incremental decoding of one batch that never copies its cache to follow the beams.

A sentence's beams write their keys and values side by side into one cache, and each beam's mask shows it
only its own ancestors. Reordering the beams then moves the mask alone, and the slots of abandoned branches
are used again. The source is kept once for each sentence.
"""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_neuron_steer.modeling.decoder_weights import DecoderWeights
from fairseq_neuron_steer.modeling.t5 import EncoderOut, padding_bias

# Beams share most of their history, so they seldom need more than this; the cache grows if they do.
_SLOTS_A_STEP = 4


class Decoding:
    """Callers number rows as fairseq does, `beam` for each unfinished sentence. Inside, sentences sit in seats."""

    def __init__(self, weights: DecoderWeights, encoder_out: EncoderOut, beam: int) -> None:
        self._weights, self._beam = weights, beam
        source = encoder_out["encoder_out"][0].transpose(0, 1).contiguous()
        count, length, _ = source.shape
        head_shape = (weights.heads, weights.width // weights.heads)
        # Both caches are [layers, keys and values, seats, heads, slots, head width].
        self._source = source.new_empty(len(weights.layers), 2, count, head_shape[0], length, head_shape[1])
        for cache, layer in zip(self._source, weights.layers, strict=True):
            cache.copy_(layer.source_kv(source, False).view(count, length, 2, *head_shape).permute(2, 0, 3, 1, 4))
        self._source_bias = padding_bias(encoder_out["encoder_padding_mask"][0], source.dtype)
        slots = (length + 8) * min(beam, _SLOTS_A_STEP)
        self._own = source.new_empty(len(weights.layers), 2, count, head_shape[0], slots, head_shape[1])
        # For each seat: which slots each beam sees, and the step at which each slot was filled.
        self._ancestors = torch.zeros(count, beam, 0, dtype=torch.bool)
        self._filled_at = torch.zeros(count, 0, dtype=torch.long)
        self._sentence_in_seat = self._seat_of_sentence = torch.arange(count)

    def reorder(self, new_order: Tensor) -> None:
        parents = new_order.view(-1, self._beam)
        seats = self._seat_of_sentence[parents[:, 0] // self._beam]
        ancestors = self._ancestors[seats[:, None], parents % self._beam]
        if len(seats) < len(self._ancestors):
            self._close_gaps(seats.tolist())
        self._ancestors = ancestors[self._sentence_in_seat]

    def _close_gaps(self, seats: list[int]) -> None:
        """Move the sentences in the last seats into those of finished ones; the others stay where they are."""
        count, used = len(seats), self._ancestors.shape[2]
        free = sorted(set(range(count)) - set(seats))
        for sentence, seat in enumerate(seats):
            if seat >= count:
                seats[sentence] = gap = free.pop()
                self._own[:, :, gap, :, :used] = self._own[:, :, seat, :, :used]
                self._source[:, :, gap] = self._source[:, :, seat]
                self._source_bias[gap], self._filled_at[gap] = self._source_bias[seat], self._filled_at[seat]
        self._own, self._source = self._own[:, :, :count], self._source[:, :, :count]
        self._source_bias, self._filled_at = self._source_bias[:count], self._filled_at[:count]
        self._seat_of_sentence = torch.tensor(seats)
        self._sentence_in_seat = self._seat_of_sentence.argsort()

    def step(self, tokens: Tensor, attend: bool) -> tuple[Tensor, Tensor | None]:
        """Features [rows, width] for the next token, and if asked the last layer's attention [rows, source].

        At the first step a sentence's beams are all alike, so there is one row for each sentence.
        """
        weights, count, step = self._weights, len(self._ancestors), tokens.shape[1] - 1
        beams = self._beam if step else 1
        slots, seats = self._take_slots(step, beams), torch.arange(count)[:, None]
        own_bias, used = self._own_bias(step, beams), self._ancestors.shape[2]
        x = weights.embed(tokens.unflatten(0, (count, -1))[self._sentence_in_seat, :beams].flatten(0, 1))

        def attention(queries: Tensor, cache: Tensor, bias: Tensor) -> Tensor:
            keys, values = cache
            mixed = F.scaled_dot_product_attention(queries, keys, values, bias, scale=weights.scaling)
            return mixed.transpose(1, 2).reshape(count * beams, -1)

        for layer, own, source in zip(weights.layers, self._own[..., :used, :], self._source, strict=True):
            own_norm, source_norm, final_norm = layer.norms
            before = layer.normalize_before
            projected = layer.own_qkv(own_norm(x) if before else x, False)
            projected = projected.view(count, beams, 3, weights.heads, -1)
            own[:, seats, :, slots] = projected[:, :, 1:]
            x = layer.own_out(attention(projected[:, :, 0].transpose(1, 2), own, own_bias), False).add_(x)
            x = x if before else own_norm(x)
            queries = layer.source_q(source_norm(x) if before else x, False)
            queries = queries.view(count, beams, weights.heads, -1).transpose(1, 2)
            x = layer.source_out(attention(queries, source, self._source_bias), False).add_(x)
            x = x if before else source_norm(x)
            x = layer.feed_forward(final_norm(x) if before else x).add_(x)
            x = x if before else final_norm(x)

        features = weights.features(x).view(count, beams, -1)[self._seat_of_sentence].flatten(0, 1)
        if not attend:
            return features, None
        scores = queries @ source[0].mT * weights.scaling + self._source_bias
        prefix_length = getattr(weights.decoder, "prefix_length", 0)
        return features, scores.softmax(dim=-1).mean(dim=1)[self._seat_of_sentence, :, prefix_length:].flatten(0, 1)

    def _take_slots(self, step: int, beams: int) -> Tensor:
        """The slots [seats, beams] for this step's keys and values: the first ones that no beam sees."""
        used = self._ancestors.shape[2]
        is_taken = F.pad(self._ancestors.any(dim=1), (0, beams))
        slots = is_taken.argsort(dim=1, stable=True)[:, :beams]
        if (needed := int(slots.max()) + 1) > used:
            if needed > self._own.shape[4]:
                grown = self._own.new_empty(*self._own.shape[:4], 2 * needed, self._own.shape[5])
                grown[..., :used, :] = self._own[..., :used, :]
                self._own = grown
            # Not every sentence fills these now, and a mask does not hide a NaN left in memory.
            self._own[..., used:needed, :] = 0
            self._ancestors = F.pad(self._ancestors, (0, needed - used))
            self._filled_at = F.pad(self._filled_at, (0, needed - used))
        self._ancestors.scatter_(2, slots.expand(-1, self._beam)[..., None], True)
        self._filled_at.scatter_(1, slots, step)
        return slots

    def _own_bias(self, step: int, beams: int) -> Tensor:
        """[seats, heads or 1, beams, slots]"""
        positions = self._weights.position_bias(step)
        seen = 0.0 if positions is None else positions[:, 0, self._filled_at].transpose(0, 1)[:, :, None]
        return torch.where(self._ancestors[:, None, :beams], seen, -math.inf).contiguous()
