"""A stack's forward pass as a program, on buffers of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairseq_neuron_steer.engine.cpu.layout import ATTENDED_ROWS, LANES
from fairseq_neuron_steer.engine.cpu.matrices import Matrix, Scratch, rows_of
from fairseq_neuron_steer.engine.cpu.program import LARGEST_TEAM, Program, stride, zeros
from fairseq_neuron_steer.engine.cpu.weights import Attention, Layer, Norm, Stack


def stored(memory: np.ndarray) -> tuple[np.ndarray, int, int]:
    """Keys and values, as kernels take them."""
    return memory, stride(memory), memory.itemsize


@dataclass(frozen=True)
class Context:
    """Row r attends to `counts[r]` places, which `places` lists from `starts[r]` on."""

    places: np.ndarray
    starts: np.ndarray
    counts: np.ndarray
    # Equal for the rows of one sentence.
    sentences: np.ndarray


@dataclass(frozen=True)
class Cache:
    """A decoder's keys and values [nodes, layers x 2 x width], for its own tokens and for its source's."""

    values: np.ndarray
    node_of_row: np.ndarray
    source: Context
    # Gets the last layer's attention to the source [rows, longest], as the mean over its heads.
    attention: np.ndarray


class Forward:
    """Adds to `program` a pass over the `tokens` at their `steps`. With a `cache`, it is a decoder's.

    `states` holds the result. The sites are those of `modeling.sites`; a decoder's have "decoder-" in front.
    """

    def __init__(
        self,
        program: Program,
        stack: Stack,
        tokens: np.ndarray,
        steps: np.ndarray,
        own: Context,
        longest: int,
        cache: Cache | None = None,
    ) -> None:
        self._program, self._stack, self._steps, self._own, self._longest, self._cache = (
            program,
            stack,
            steps,
            own,
            longest,
            cache,
        )
        rows = len(tokens)
        self.scratch = Scratch.for_rows(rows, max(stack.width, stack.ffn_width, stack.inner_width))
        self.states, self._normed, self._change = (rows_of(rows, stack.width) for _ in range(3))
        self._projected, self._mixed = rows_of(rows, 3 * stack.inner_width), rows_of(rows, stack.inner_width)
        self._units = rows_of(rows, max(layer.fc1_width for layer in stack.layers))
        self._scores = zeros(LARGEST_TEAM * ATTENDED_ROWS * stack.heads * (max(longest, stack.longest) + 2 * LANES))
        x = self.states
        program.call(
            "embed", tokens, steps, stack.embeddings, stack.embed_scale, stack.positions, stack.width, x, stride(x)
        )
        self._normalise(stack.embedding_norm, x)
        self._tap("embedding", 0, x)
        for number, layer in enumerate(stack.layers):
            self._layer(number, layer)
        self._normalise(stack.final_norm, x)
        self._tap("final", 0, x)

    def _layer(self, number: int, layer: Layer) -> None:
        self._residual(layer, layer.own.norm, lambda x: self._self_attention(number, layer.own, x))
        self._tap("residual", number, self.states)
        if (cross := layer.cross) is not None:
            self._residual(layer, cross.norm, lambda x: self._cross_attention(number, cross, x))
        self._residual(layer, layer.ffn_norm, lambda x: self._feed_forward(number, layer, x))
        self._tap("layer", number, self.states)

    def _residual(self, layer: Layer, norm: Norm, sublayer: Callable[[np.ndarray], None]) -> None:
        x = self.states
        sublayer(self._normalise(norm, self._normed) if layer.normalises_first else x)
        self._program.call("add", x, self._change, self._stack.width, stride(x))
        if not layer.normalises_first:
            self._normalise(norm, x)

    def _self_attention(self, number: int, attention: Attention, x: np.ndarray) -> None:
        inner, cache = self._stack.inner_width, self._cache
        memory = self._multiply(attention.inputs, x, self._projected)[:, inner:]
        if cache is not None:
            new, memory = memory, cache.values[:, 2 * inner * number :]
            self._program.call("scatter", new, stride(new), 2 * inner, cache.node_of_row, *stored(memory))
        self._attend(memory, self._own, self._stack.relative_bias, self._stack.longest, None)
        self._tap("heads", number, self._mixed)
        self._tap("attention", number, self._multiply(attention.output, self._mixed, self._change))

    def _cross_attention(self, number: int, attention: Attention, x: np.ndarray) -> None:
        assert self._cache is not None
        self._multiply(attention.inputs, x, self._projected)
        memory = self._cache.values[:, 2 * self._stack.inner_width * number :]
        weights = self._cache.attention if number == len(self._stack.layers) - 1 else None
        self._attend(memory, self._cache.source, None, self._longest, weights)
        self._program.tap("cross-heads", number, self._mixed)
        self._program.tap("cross-attention", number, self._multiply(attention.output, self._mixed, self._change))

    def _feed_forward(self, number: int, layer: Layer, x: np.ndarray) -> None:
        width = self._stack.ffn_width
        units = self._multiply(layer.fc1, x, self._units)[:, :width]
        if layer.activation is not None:
            self._program.call("activate", layer.activation, units, width, stride(units), layer.fc1_width > width)
        self._tap("ffn", number, units)
        self._tap("ffn-output", number, self._multiply(layer.fc2, units, self._change))

    def _attend(
        self, memory: np.ndarray, context: Context, bias: np.ndarray | None, longest: int, weights: np.ndarray | None
    ) -> None:
        stack, queries, out = self._stack, self._projected, self._mixed
        where = (
            *stored(memory),
            context.places,
            context.starts,
            context.counts,
            context.sentences,
            self._steps,
            bias,
            longest,
        )
        heads = stack.heads, stack.inner_width // stack.heads, stack.scaling
        self._program.call("attend", queries, stride(queries), *where, *heads, self._scores, out, stride(out), weights)

    def _multiply(self, matrix: Matrix, x: np.ndarray, out: np.ndarray) -> np.ndarray:
        matrix.multiply(self._program, x, out, self.scratch)
        return out

    def _normalise(self, norm: Norm | None, out: np.ndarray) -> np.ndarray:
        if norm is not None:
            self._program.call(
                "normalise", self.states, out, self._stack.width, stride(out), norm.gain, norm.bias, norm.epsilon
            )
        return out

    def _tap(self, site: str, layer: int, values: np.ndarray) -> None:
        self._program.tap(site if self._cache is None else f"decoder-{site}", layer, values)
