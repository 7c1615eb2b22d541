"""Matrix products on packed weights: out[rows, outputs] = x[rows, inputs] W + bias.

`out` has room for a whole last tile, whose spare rows get any values.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from fairseq_neuron_steer.engine.cpu.kernels.simd import (
    Bfloats,
    Bytes,
    Floats,
    Ints,
    Lanes,
    Sums,
    absolute,
    add_products,
    address,
    as_floats,
    f32,
    fma,
    full,
    inline,
    jit,
    largest,
    load,
    loader,
    maximum,
    prefetch,
    prefetch_lines,
    share,
    store,
    store_bytes,
    total,
)
from fairseq_neuron_steer.engine.cpu.layout import BLOCK, INT8_PANEL, INT8_STEP, LANES, PANEL, TILE_ROWS

# Each block of either factor is scaled to at most this length. Even after rounding, a block's dot product then fits
# in 16 bits by Cauchy-Schwarz, so a processor without VNNI sums it there: twice as fast, and exact.
INT8_LENGTH = 175
# Rows are taken in groups whose inputs stay in the second-level cache while the weights stream past.
_CACHED_BYTES = 280_000

load_panel, load_int8_panel = loader(PANEL), loader(INT8_PANEL)


@inline
def _groups(rows: int, row_bytes: int) -> tuple[int, int]:
    """The number of tiles, and of groups of them."""
    tiles = (rows + TILE_ROWS - 1) // TILE_ROWS
    return tiles, min(rows * row_bytes // _CACHED_BYTES, tiles // 4) + 1


@inline
def _tile(
    x: Floats,
    stride: int,
    last: int,
    inputs: int,
    panel: Any,
    bias: Floats,
    out: Floats,
    out_stride: int,
    ahead: int,
    step: int,
) -> None:
    x1, x2, x3 = x + min(1, last) * stride, x + min(2, last) * stride, x + min(3, last) * stride
    x4, x5 = x + min(4, last) * stride, x + min(5, last) * stride
    c0 = c1 = c2 = c3 = c4 = c5 = load_panel(bias)
    for i in range(inputs):
        w = load_panel(panel + i * PANEL)
        prefetch(ahead + i * step)
        c0, c1, c2 = fma(x[i], w, c0), fma(x1[i], w, c1), fma(x2[i], w, c2)
        c3, c4, c5 = fma(x3[i], w, c3), fma(x4[i], w, c4), fma(x5[i], w, c5)
    for row, sums in enumerate((c0, c1, c2, c3, c4, c5)):
        store(out + row * out_stride, sums)


@jit
def dense(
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
) -> None:
    tiles, groups = _groups(rows, 4 * inputs)
    line = address(weights + PANEL) - address(weights)
    for group in range(groups):
        own = share(tiles, group, groups)
        # Each tile fetches its part of the next panel, so memory and arithmetic overlap.
        step = (line + len(own) - 1) // len(own)
        for number in share(outputs // PANEL, rank, size):
            panel, column = weights + number * inputs * PANEL, number * PANEL
            ahead = address(panel) + inputs * line
            for tile in own:
                row = tile * TILE_ROWS
                _tile(
                    x + row * stride,
                    stride,
                    rows - row - 1,
                    inputs,
                    panel,
                    bias + column,
                    out + (row * out_stride + column),
                    out_stride,
                    ahead,
                    step,
                )
                ahead += inputs * step


@jit
def product_float32(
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
) -> None:
    dense(rank, size, rows, x, stride, inputs, weights, outputs, bias, out, out_stride)


@jit
def product_bfloat16(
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
) -> None:
    dense(rank, size, rows, x, stride, inputs, weights, outputs, bias, out, out_stride)


@jit
def quantise(
    rank: int,
    size: int,
    rows: int,
    x: Floats,
    stride: int,
    blocks: int,
    stretch: Floats,
    quantised: Ints,
    scales: Floats,
) -> None:
    """x * stretch, as [tiles, steps, TILE_ROWS] words of INT8_STEP bytes each, and [rows, blocks] scales."""
    for row in share(rows, rank, size):
        for block in range(blocks):
            values, factors = x + (row * stride + block * BLOCK), stretch + block * BLOCK
            squares, peak = full(0.0), full(1e-30)
            for i in range(0, BLOCK, LANES):
                value = load(values + i) * load(factors + i)
                squares, peak = fma(value, value, squares), maximum(peak, absolute(value))
            scale = max(np.sqrt(total(squares)) / f32(INT8_LENGTH), largest(peak) / f32(127))
            scales[row * blocks + block], inverse = scale, f32(1) / scale
            words = quantised + (
                (row // TILE_ROWS * blocks + block) * (BLOCK // INT8_STEP * TILE_ROWS) + row % TILE_ROWS
            )
            for i in range(0, BLOCK, LANES):
                store_bytes(
                    words + i // INT8_STEP * TILE_ROWS, fma(load(values + i) * load(factors + i), inverse, 128.5)
                )


@inline
def _add_scaled(out: Floats, earlier: Floats, sums: Lanes, scales: Lanes, row_scale: float) -> None:
    store(out, fma(as_floats(sums) * scales, row_scale, load_int8_panel(earlier)))


@jit
def product_int8(
    rank: int,
    size: int,
    rows: int,
    quantised: Ints,
    row_scales: Floats,
    blocks: int,
    weights: Bytes,
    offsets: Sums,
    scales: Floats,
    outputs: int,
    bias: Floats,
    out: Floats,
    out_stride: int,
) -> None:
    line, steps = INT8_STEP * INT8_PANEL, BLOCK // INT8_STEP
    tiles, groups = _groups(rows, 4 * steps * blocks)
    for group in range(groups):
        own = share(tiles, group, groups)
        step = (line + len(own) - 1) // len(own)
        for number in share(outputs // INT8_PANEL, rank, size):
            ahead = address(weights) + (number + 1) * blocks * steps * line
            for tile in own:
                to = out + (tile * TILE_ROWS * out_stride + number * INT8_PANEL)
                # A vocabulary's logits outgrow the cache, and a store would wait for its line.
                for row in range(TILE_ROWS):
                    prefetch_lines(address(to + (row * out_stride + INT8_PANEL)), INT8_PANEL // 16)
                earlier, earlier_stride = bias + number * INT8_PANEL, 0
                for block in range(blocks):
                    place = number * blocks + block
                    w, x = weights + place * steps * line, quantised + (tile * blocks + block) * steps * TILE_ROWS
                    c0 = c1 = c2 = c3 = c4 = c5 = load_int8_panel(offsets + place * INT8_PANEL)
                    for _ in range(steps):
                        for half in range(INT8_STEP // 2):
                            prefetch(ahead + half * (step // 2))
                        c0, c1 = add_products(c0, x, w), add_products(c1, x + 1, w)
                        c2, c3 = add_products(c2, x + 2, w), add_products(c3, x + 3, w)
                        c4, c5 = add_products(c4, x + 4, w), add_products(c5, x + 5, w)
                        w, x, ahead = w + line, x + TILE_ROWS, ahead + step
                    for row, sums in enumerate((c0, c1, c2, c3, c4, c5)):
                        _add_scaled(
                            to + row * out_stride,
                            earlier + row * earlier_stride,
                            sums,
                            load_int8_panel(scales + place * INT8_PANEL),
                            row_scales[(tile * TILE_ROWS + row) * blocks + block],
                        )
                    earlier, earlier_stride = to, out_stride
