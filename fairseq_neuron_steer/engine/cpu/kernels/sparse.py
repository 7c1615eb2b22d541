"""A feed-forward layer in which few ReLU units fire. Work is done only for those."""

from __future__ import annotations

from typing import Any

import numpy as np

from fairseq_neuron_steer.engine.cpu.kernels.products import INT8_LENGTH, dense, load_panel
from fairseq_neuron_steer.engine.cpu.kernels.simd import (
    Bfloats,
    Floats,
    Ints,
    above,
    absolute,
    address,
    bit_count,
    dot,
    f32,
    fma,
    full,
    jit,
    loader,
    lowest_bit,
    prefetch,
    prefetch_lines,
    share,
    store,
)
from fairseq_neuron_steer.engine.cpu.layout import BLOCK, LANES, PANEL

# Rounding both factors to whole numbers puts this much noise into a block's product, at most, in units of their
# scales. A unit is passed over only if its int8 estimate is five such standard deviations below zero.
_MARGIN = 5 * INT8_LENGTH * (2 / 12) ** 0.5
# Past this share of firing units, the dense product is the faster one. Both give the same bits.
_DENSE_SHARE = 0.25
_WORD = 64
_MANY_ROWS = 24

load_word = loader(_WORD)


@jit
def refine_relu(
    rank: int,
    size: int,
    rows: int,
    x: Floats,
    stride: int,
    inputs: int,
    row_scales: Floats,
    weight: Floats,
    bias: Floats,
    unit_scales: Floats,
    outputs: int,
    units: Floats,
    units_stride: int,
) -> None:
    """Turn int8 estimates into float32 ReLU outputs, by computing again each unit that may be positive."""
    blocks = (inputs + BLOCK - 1) // BLOCK
    # A few units' weights stay in the cache for all the rows.
    for word in share(outputs // _WORD, rank, size):
        first = word * _WORD
        # Many rows touch most units, so the next units' weights may as well stream in meanwhile.
        ahead, lines = (
            address(weight + (first + _WORD) * inputs),
            _WORD * inputs // 16 // rows if rows >= _MANY_ROWS else 0,
        )
        for row in range(rows):
            squares = f32(0)
            for block in range(blocks):
                squares += row_scales[row * blocks + block] * row_scales[row * blocks + block]
            own = units + (row * units_stride + first)
            possible = above(load_word(own), load_word(unit_scales + first) * (f32(-_MARGIN) * np.sqrt(squares)))
            for i in range(0, _WORD, LANES):
                store(own + i, full(0.0))
            pace = lines // (bit_count(possible) + 1)
            ahead = prefetch_lines(ahead, lines - pace * bit_count(possible))
            while possible:
                ahead = prefetch_lines(ahead, pace)
                unit = lowest_bit(possible)
                value = dot(x + row * stride, weight + (first + unit) * inputs, inputs) + bias[first + unit]
                own[unit] = f32(0) if value < 0 else value
                possible &= possible - 1


@jit
def list_nonzero(
    rank: int, size: int, rows: int, x: Floats, stride: int, inputs: int, places: Ints, values: Floats, counts: Ints
) -> None:
    """`places` and `values` have the stride of `x`."""
    for row in share(rows, rank, size):
        count = row * stride
        for first in range(0, inputs, _WORD):
            found = above(absolute(load_word(x + (row * stride + first))), 0.0)
            while found:
                place = first + lowest_bit(found)
                places[count], values[count] = place * PANEL, x[row * stride + place]
                count, found = count + 1, found & (found - 1)
        counts[row] = count - row * stride


@jit
def _sparse(
    rank: int,
    size: int,
    rows: int,
    x: Floats,
    stride: int,
    inputs: int,
    weights: Any,
    outputs: int,
    bias: Floats,
    out: Floats,
    out_stride: int,
    places: Ints,
    values: Floats,
    counts: Ints,
) -> None:
    firing = 0
    for row in range(rows):
        firing += counts[row]
    if firing > _DENSE_SHARE * rows * inputs:
        dense(rank, size, rows, x, stride, inputs, weights, outputs, bias, out, out_stride)
        return
    length = inputs * PANEL
    for group in share(outputs // (2 * PANEL), rank, size):
        column, w0 = 2 * group * PANEL, weights + 2 * group * length
        w1, ahead = w0 + length, address(w0 + 2 * length)
        # Once most of the weights are touched, the next two panels may as well stream in meanwhile.
        step = min(64, (ahead - address(w0)) // firing + 1) if firing > inputs else 0
        for row in range(rows):
            c0, c1 = load_panel(bias + column), load_panel(bias + column + PANEL)
            for i in range(row * stride, row * stride + counts[row]):
                at, value = places[i], values[i]
                prefetch(ahead)
                c0, c1, ahead = fma(value, load_panel(w0 + at), c0), fma(value, load_panel(w1 + at), c1), ahead + step
            store(out + (row * out_stride + column), c0)
            store(out + (row * out_stride + column + PANEL), c1)


@jit
def sparse_float32(
    rank: int,
    size: int,
    rows: int,
    x: Floats,
    stride: int,
    inputs: int,
    weights: Floats,
    outputs: int,
    bias: Floats,
    out: Floats,
    out_stride: int,
    places: Ints,
    values: Floats,
    counts: Ints,
) -> None:
    _sparse(rank, size, rows, x, stride, inputs, weights, outputs, bias, out, out_stride, places, values, counts)


@jit
def sparse_bfloat16(
    rank: int,
    size: int,
    rows: int,
    x: Floats,
    stride: int,
    inputs: int,
    weights: Bfloats,
    outputs: int,
    bias: Floats,
    out: Floats,
    out_stride: int,
    places: Ints,
    values: Floats,
    counts: Ints,
) -> None:
    _sparse(rank, size, rows, x, stride, inputs, weights, outputs, bias, out, out_stride, places, values, counts)
