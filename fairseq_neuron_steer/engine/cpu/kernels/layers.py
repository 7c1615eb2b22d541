"""What a transformer does between its products: embeddings, norms, activations and attention."""

from __future__ import annotations

from typing import Any

import numpy as np

from fairseq_neuron_steer.engine.cpu.kernels.simd import (
    Floats,
    Ints,
    Lanes,
    absolute,
    address,
    bfloats,
    dot,
    exp,
    f32,
    floats,
    fma,
    full,
    inline,
    jit,
    largest,
    load,
    loader,
    maximum,
    prefetch_lines,
    share,
    store,
    store_bfloats,
    total,
)
from fairseq_neuron_steer.engine.cpu.layout import ATTENDED_ROWS, GELU, GELU_TANH, LANES, RELU

_USUAL_HEAD = 64
load_head = loader(_USUAL_HEAD)


@jit
def embed(
    rank: int,
    size: int,
    rows: int,
    tokens: Ints,
    steps: Ints,
    table: Floats,
    scale: float,
    positions: Floats,
    width: int,
    out: Floats,
    stride: int,
) -> None:
    for row in share(rows, rank, size):
        for i in range(0, width, LANES):
            value = load(table + (tokens[row] * width + i)) * scale
            if address(positions):
                value = value + load(positions + (steps[row] * width + i))
            store(out + (row * stride + i), value)


@jit
def add(rank: int, size: int, rows: int, x: Floats, change: Floats, width: int, stride: int) -> None:
    for row in share(rows, rank, size):
        for i in range(row * stride, row * stride + width, LANES):
            store(x + i, load(x + i) + load(change + i))


@jit
def normalise(
    rank: int,
    size: int,
    rows: int,
    x: Floats,
    out: Floats,
    width: int,
    stride: int,
    gain: Floats,
    bias: Floats,
    epsilon: float,
) -> None:
    """Layer norm; with no bias, RMS norm."""
    for row in share(rows, rank, size):
        own, sums, squares = x + row * stride, full(0.0), full(0.0)
        for i in range(0, width if address(bias) else 0, LANES):
            sums = sums + load(own + i)
        mean = total(sums) / f32(width)
        for i in range(0, width, LANES):
            squares = fma(load(own + i) - mean, load(own + i) - mean, squares)
        inverse = f32(1) / np.sqrt(total(squares) / f32(width) + epsilon)
        for i in range(0, width, LANES):
            value = (load(own + i) - mean) * inverse * load(gain + i)
            store(out + (row * stride + i), value + load(bias + i) if address(bias) else value)


@inline
def _gelu(x: Lanes) -> Lanes:
    """relu(x) - |x| erfc(|x| / sqrt 2) / 2, with erfc by Abramowitz and Stegun's 7.1.26."""
    t = 1.0 / fma(absolute(x), 0.3275911 * 0.5**0.5, 1.0)
    series = fma(fma(fma(fma(t, 1.061405429, -1.453152027), t, 1.421413741), t, -0.284496736), t, 0.254829592) * t
    return maximum(0.0, x) - absolute(x) * series * exp(x * x * -0.5) * 0.5


@jit
def activate(rank: int, size: int, rows: int, kind: int, x: Floats, width: int, stride: int, gated: int) -> None:
    """If `gated`, each result is multiplied by the value that lies `width` further on."""
    for row in share(rows, rank, size):
        for i in range(row * stride, row * stride + width, LANES):
            value = load(x + i)
            if kind == RELU:
                value = maximum(0.0, value)
            elif kind == GELU:
                value = _gelu(value)
            else:
                # Both swish and GELU's tanh form are x times a sigmoid.
                inner = fma(value * value * 0.044715, value, value) * (8 / np.pi) ** 0.5 if kind == GELU_TANH else value
                value = value / (exp(0.0 - inner) + 1.0)
            store(x + i, value * load(x + (i + width)) if gated else value)


@jit
def scatter(
    rank: int,
    size: int,
    rows: int,
    x: Floats,
    stride: int,
    width: int,
    nodes: Ints,
    cache: int,
    cache_stride: int,
    value_bytes: int,
) -> None:
    """`cache` holds float32 or bfloat16, as `value_bytes` says."""
    for row in share(rows, rank, size):
        for i in range(0, width, LANES):
            if value_bytes == 4:
                store(floats(cache) + (nodes[row] * cache_stride + i), load(x + (row * stride + i)))
            else:
                store_bfloats(bfloats(cache) + (nodes[row] * cache_stride + i), load(x + (row * stride + i)))


@inline
def _softmax(scores: Floats, count: int, scale: float, bias: Floats) -> float:
    """Leaves the exponentials in place, and returns one over their sum."""
    if address(bias):
        for i in range(0, count, LANES):
            store(scores + i, fma(load(scores + i), scale, load(bias + i)))
        scale = f32(1)
    store(scores + count, full(-1e30))
    peak, sums = full(-1e30), full(0.0)
    for i in range(0, count, LANES):
        peak = maximum(peak, load(scores + i))
    top = largest(peak)
    for i in range(0, count, LANES):
        weights = exp((load(scores + i) - top) * scale)
        store(scores + i, weights)
        sums = sums + weights
    return f32(1) / total(sums)


@inline
def _mix(
    weights: Floats, inverse: float, values: Any, stride: int, places: Ints, count: int, width: int, out: Floats
) -> None:
    if width == _USUAL_HEAD:
        mixed = load_head(values + places[0] * stride) * weights[0]
        for j in range(1, count):
            mixed = fma(weights[j], load_head(values + places[j] * stride), mixed)
        store(out, mixed * inverse)
        return
    for i in range(0, width, LANES):
        part = full(0.0)
        for j in range(count):
            part = fma(weights[j], load(values + (places[j] * stride + i)), part)
        store(out + i, part * inverse)


@inline
def _score(query: Floats, key: Any, heads: int, width: int, scores: Floats, room: int, ahead: int, lines: int) -> None:
    """One key in every head. Each head also prefetches a few lines."""
    for head in range(heads):
        ahead = prefetch_lines(ahead, lines)
        if width == _USUAL_HEAD:
            scores[head * room] = dot(query + head * width, key + head * width, _USUAL_HEAD)
        else:
            scores[head * room] = dot(query + head * width, key + head * width, width)


@jit
def attend(
    rank: int,
    size: int,
    rows: int,
    queries: Floats,
    stride: int,
    memory: int,
    memory_stride: int,
    value_bytes: int,
    lists: Ints,
    starts: Ints,
    counts: Ints,
    sentences: Ints,
    steps: Ints,
    bias: Floats,
    longest: int,
    heads: int,
    head_width: int,
    scale: float,
    scratch: Floats,
    out: Floats,
    out_stride: int,
    mean_weights: Floats,
) -> None:
    """A row attends to the `counts[row]` places of `memory` that `lists` has from `starts[row]` on.

    Each place holds keys, then values, in float32 or bfloat16.
    `bias` is [heads, 2 x longest], by a key's distance from the row's step.
    """
    width, own_rows = heads * head_width, share(rows, rank, size)
    first = own_rows.start
    while first < own_rows.stop:
        # A sentence's rows share most places, which are then read from memory once.
        end, count = first + 1, counts[first]
        while end < min(own_rows.stop, first + ATTENDED_ROWS) and sentences[end] == sentences[first]:
            end += 1
        room = count + 2 * LANES
        scores = scratch + rank * ATTENDED_ROWS * heads * (longest + 2 * LANES)
        head_lines = head_width * value_bytes // 32
        lines = (head_lines + end - first - 1) // (end - first)
        for j in range(count):
            ahead = memory + lists[starts[first] + min(j + 2, count - 1)] * memory_stride * value_bytes
            for row in range(first, end):
                key, own = lists[starts[row] + j] * memory_stride, scores + ((row - first) * heads * room + j)
                query, left = queries + row * stride, max(0, min(lines, head_lines - (row - first) * lines))
                if value_bytes == 4:
                    _score(query, floats(memory) + key, heads, head_width, own, room, ahead, left)
                else:
                    _score(query, bfloats(memory) + key, heads, head_width, own, room, ahead, left)
                ahead += 64 * heads * left
        for head in range(heads):
            for row in range(first, end):
                weights, at = scores + ((row - first) * heads + head) * room, head * head_width
                own_bias = bias + ((2 * head + 1) * longest - steps[row]) if address(bias) else bias
                inverse, to = _softmax(weights, count, scale, own_bias), out + (row * out_stride + at)
                places, values = lists + starts[row], memory + (width + at) * value_bytes
                if value_bytes == 4:
                    _mix(weights, inverse, floats(values), memory_stride, places, count, head_width, to)
                else:
                    _mix(weights, inverse, bfloats(values), memory_stride, places, count, head_width, to)
                for j in range(count if address(mean_weights) else 0):
                    earlier = mean_weights[row * longest + j] if head else f32(0)
                    mean_weights[row * longest + j] = earlier + weights[j] * inverse / f32(heads)
        first = end
