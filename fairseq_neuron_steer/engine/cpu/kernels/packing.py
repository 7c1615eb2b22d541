"""Weights [outputs, inputs], laid out once as the products read them."""

from __future__ import annotations

import numpy as np

from fairseq_neuron_steer.engine.cpu.kernels.products import INT8_LENGTH
from fairseq_neuron_steer.engine.cpu.kernels.simd import (
    Bfloats,
    Bytes,
    Floats,
    Ints,
    Longs,
    Sums,
    absolute,
    atomic_add,
    f32,
    fma,
    full,
    jit,
    largest,
    load,
    maximum,
    neighbours,
    share,
    store,
    total,
)
from fairseq_neuron_steer.engine.cpu.layout import BLOCK, INT8_PANEL, INT8_STEP, LANES, PANEL


@jit
def pack_float32(rank: int, size: int, rows: int, weight: Floats, inputs: int, out: Floats) -> None:
    """[panels, inputs, PANEL]"""
    for panel in share((rows + PANEL - 1) // PANEL, rank, size):
        for row in range(panel * PANEL, min(rows, (panel + 1) * PANEL)):
            column = out + (panel * inputs * PANEL + row % PANEL)
            for i in range(inputs):
                column[i * PANEL] = weight[row * inputs + i]


@jit
def pack_bfloat16(rank: int, size: int, rows: int, bits: Ints, inputs: int, out: Bfloats) -> None:
    """The same, rounded to the upper half of each float."""
    for panel in share((rows + PANEL - 1) // PANEL, rank, size):
        for row in range(panel * PANEL, min(rows, (panel + 1) * PANEL)):
            column = out + (panel * inputs * PANEL + row % PANEL)
            for i in range(inputs):
                column[i * PANEL] = (bits[row * inputs + i] + 0x8000) >> 16


@jit
def pack_int8(
    rank: int,
    size: int,
    rows: int,
    weight: Floats,
    inputs: int,
    mean: Floats,
    shrink: Floats,
    scratch: Floats,
    out: Bytes,
    offsets: Sums,
    scales: Floats,
) -> None:
    """(weight - mean) * shrink as [panels, steps, INT8_PANEL, INT8_STEP], with [panels, blocks, INT8_PANEL] scales.

    `offsets` take out the 128 that makes the other factor unsigned.
    """
    blocks, values = (inputs + BLOCK - 1) // BLOCK, scratch + rank * 2 * BLOCK
    for panel in share((rows + INT8_PANEL - 1) // INT8_PANEL, rank, size):
        for row in range(panel * INT8_PANEL, min(rows, (panel + 1) * INT8_PANEL)):
            for block in range(blocks):
                start = block * BLOCK
                count, squares, peak = min(BLOCK, inputs - start), full(0.0), full(1e-30)
                for i in range(0, count, LANES):
                    value = (load(weight + (row * inputs + start + i)) - load(mean + start + i)) * load(
                        shrink + start + i
                    )
                    store(values + i, value)
                    squares = fma(value, value, squares)
                    # The processor adds each pair's two products in 16 bits, where 255 x 128 just fits.
                    peak = maximum(peak, absolute(value) + absolute(neighbours(value)))
                scale = max(np.sqrt(total(squares)) / f32(INT8_LENGTH), largest(peak) / f32(127))
                place, inverse, summed = panel * blocks + block, f32(1) / scale, 0
                column = out + (place * BLOCK * INT8_PANEL + row % INT8_PANEL * INT8_STEP)
                for i in range(0, count, INT8_STEP):
                    for j in range(INT8_STEP):
                        whole = np.int32(np.rint(values[i + j] * inverse))
                        column[i * INT8_PANEL + j] = whole
                        summed += int(whole)
                offsets[place * INT8_PANEL + row % INT8_PANEL] = -128 * summed
                scales[place * INT8_PANEL + row % INT8_PANEL] = scale


@jit
def checksum(rank: int, size: int, _rows: int, bits: Ints, count: int, out: Longs) -> None:
    """Each value counts by its place, so that moving values shows too."""
    summed = np.uint64(0)
    for i in share(count, rank, size):
        summed += np.uint64(np.uint32(bits[i])) * np.uint64(np.uint32(i + 1))
    atomic_add(out, summed)
