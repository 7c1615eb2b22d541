"""Vectors and raw pointers for numba. LLVM splits a vector into as many registers as it takes."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from fairseq_neuron_steer.engine.cpu.layout import FEATURES, INT8_STEP, INT8_SUMS, LANES, REGISTER_BYTES, TILE_ROWS

# A kernel's annotations say how to read its arguments.
Floats: TypeAlias = Any
Ints: TypeAlias = Any
Longs: TypeAlias = Any
Sums: TypeAlias = Any
Bytes: TypeAlias = Any
Bfloats: TypeAlias = Any
Lanes: TypeAlias = Any

OPTIONS: Any = {"error_model": "numpy", "_nrt": False}
_INTERNAL: Any = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
jit: Any = numba.njit(**_INTERNAL)
inline: Any = numba.njit(forceinline=True, **_INTERNAL)
f32: Any = np.float32
_FLOAT, _I8, _I16, _I32, _I64 = ir.FloatType(), *map(ir.IntType, (8, 16, 32, 64))


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _primitive(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *values)` callable in a kernel. `result` gets the arguments' types and gives the result's.

    Beside a vector, a number stands for a vector full of it.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def typed(_context: Any, *kinds: Any) -> Any:
            vector = next((kind for kind in kinds if isinstance(kind, Vector)), None)

            def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
                values = cgutils.unpack_tuple(builder, arguments[0])
                for place, kind in enumerate(kinds):
                    if vector and isinstance(kind, types.Float):
                        number = context.cast(builder, values[place], kind, types.float32)
                        values[place] = _repeated(builder, number, vector.lanes)
                    elif isinstance(kind, types.Integer):
                        values[place] = context.cast(builder, values[place], kind, types.int64)
                return emit(builder, *values)

            return result(*kinds)(types.StarArgTuple.from_types(kinds)), generate

        return intrinsic(typed)

    return decorate


def _repeated(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _I32(0))
    return _shuffled(builder, one, [0] * lanes)


def _shuffled(builder: Any, vector: Any, lanes: Any, other: Any = None) -> Any:
    return builder.shuffle_vector(vector, other or vector, ir.Constant(ir.VectorType(_I32, len(lanes)), list(lanes)))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _math(builder: Any, name: str, *vectors: Any) -> Any:
    return _call(builder, f"llvm.{name}.v{vectors[0].type.count}f32", vectors[0].type, *vectors)


def _read(builder: Any, pointer: Any, element: Any, lanes: int) -> Any:
    kind = ir.VectorType(element, lanes)
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def _first_vector(*kinds: Any) -> Any:
    return next(kind for kind in kinds if isinstance(kind, Vector))


def loader(lanes: int) -> Any:
    """`load(pointer)` for this many values. bfloat16, which is held as uint16, comes as float32."""

    @intrinsic
    def load(_context: Any, pointer: Any) -> Any:
        is_bfloat = pointer.dtype == types.uint16

        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            values = _read(builder, arguments[0], context.get_value_type(pointer.dtype), lanes)
            if not is_bfloat:
                return values
            bits = builder.shl(builder.zext(values, ir.VectorType(_I32, lanes)), _repeated(builder, _I32(16), lanes))
            return builder.bitcast(bits, ir.VectorType(_FLOAT, lanes))

        return Vector(types.float32 if is_bfloat else pointer.dtype, lanes)(pointer), generate

    return load


load = loader(LANES)


@_primitive(lambda *_: types.none)
def store(builder: Any, pointer: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=1)


@_primitive(lambda *_: types.none)
def store_bfloats(builder: Any, pointer: Any, vector: Any) -> None:
    """Rounded to the upper half of each float."""
    bits = builder.add(builder.bitcast(vector, ir.VectorType(_I32, LANES)), _repeated(builder, _I32(0x8000), LANES))
    halves = builder.trunc(builder.lshr(bits, _repeated(builder, _I32(16), LANES)), ir.VectorType(_I16, LANES))
    builder.store(halves, builder.bitcast(pointer, halves.type.as_pointer()), align=1)


@_primitive(lambda _: Vector(types.float32, LANES))
def full(builder: Any, number: Any) -> Any:
    return _repeated(builder, number if number.type == _FLOAT else builder.fptrunc(number, _FLOAT), LANES)


def _larger(builder: Any, one: Any, other: Any) -> Any:
    """`other` where either is NaN, as the processor's own instruction has it."""
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


def _across(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := vector.type.count // 2) >= 1:
        vector = combine(_shuffled(builder, vector, range(half)), _shuffled(builder, vector, range(half, 2 * half)))
    return builder.extract_element(vector, _I32(0))


fma = _primitive(_first_vector)(lambda builder, *vectors: _math(builder, "fmuladd", *vectors))
floor = _primitive(_first_vector)(lambda builder, vector: _math(builder, "floor", vector))
absolute = _primitive(_first_vector)(lambda builder, vector: _math(builder, "fabs", vector))
maximum = _primitive(_first_vector)(_larger)
neighbours = _primitive(_first_vector)(
    lambda builder, vector: _shuffled(builder, vector, [i ^ 1 for i in range(LANES)])
)
total = _primitive(lambda _: types.float32)(lambda builder, vector: _across(builder, vector, builder.fadd))
largest = _primitive(lambda _: types.float32)(
    lambda builder, vector: _across(builder, vector, lambda one, other: _larger(builder, one, other))
)
as_floats = _primitive(lambda vector: Vector(types.float32, vector.lanes))(
    lambda builder, vector: builder.sitofp(vector, ir.VectorType(_FLOAT, vector.type.count))
)
bit_count = _primitive(lambda _: types.int64)(lambda builder, bits: builder.ctpop(bits))
lowest_bit = _primitive(lambda _: types.int64)(lambda builder, bits: builder.cttz(bits, ir.IntType(1)(1)))
address = _primitive(lambda _: types.int64)(lambda builder, pointer: builder.ptrtoint(pointer, _I64))


@_primitive(lambda *_: types.int64)
def above(builder: Any, one: Any, other: Any) -> Any:
    """A bit for each lane in which `one` is larger, or NaN."""
    return builder.zext(builder.bitcast(builder.fcmp_unordered(">", one, other), ir.IntType(one.type.count)), _I64)


@_primitive(_first_vector)
def zero_above(builder: Any, values: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_unordered(">", one, other), ir.Constant(values.type, None), values)


@_primitive(_first_vector)
def _power_of_two(builder: Any, vector: Any) -> Any:
    lanes = vector.type.count
    exponent = builder.add(builder.fptosi(vector, ir.VectorType(_I32, lanes)), _repeated(builder, _I32(127), lanes))
    return builder.bitcast(builder.shl(exponent, _repeated(builder, _I32(23), lanes)), vector.type)


@_primitive(lambda *_: types.none)
def store_bytes(builder: Any, words: Any, vector: Any) -> None:
    """Cut floats down to bytes, and fill every TILE_ROWS-th word with INT8_STEP of them: a pair goes in twice."""
    whole = builder.trunc(builder.fptosi(vector, ir.VectorType(_I32, LANES)), ir.VectorType(_I8, LANES))
    count = LANES // INT8_STEP
    filled = _shuffled(builder, whole, [INT8_STEP * (i // 4) + i % INT8_STEP for i in range(4 * count)])
    filled = builder.bitcast(filled, ir.VectorType(_I32, count))
    for word in range(count):
        builder.store(builder.extract_element(filled, _I32(word)), builder.gep(words, [_I64(word * TILE_ROWS)]))


def _add_quad_products(builder: Any, sums: Any, quad: Any, weights: Any) -> Any:
    """int32 `sums` plus, in each lane, the four unsigned bytes at `quad` times that lane's four signed ones."""
    lanes, parts = REGISTER_BYTES // 4, []
    inputs = _repeated(builder, builder.load(quad), lanes)
    for part in range(4):
        own = _read(builder, builder.gep(weights, [_I64(part * REGISTER_BYTES)]), _I32, lanes)
        earlier = _shuffled(builder, sums, range(part * lanes, (part + 1) * lanes))
        parts.append(_call(builder, "llvm.x86.avx512.vpdpbusd.512", own.type, earlier, inputs, own))
    low, high = (_shuffled(builder, parts[part], range(2 * lanes), parts[part + 1]) for part in (0, 2))
    return _shuffled(builder, low, range(4 * lanes), high)


def _add_pair_products(builder: Any, sums: Any, pair: Any, weights: Any) -> Any:
    """int16 `sums` plus, in each lane, two unsigned bytes times that lane's two signed ones. Sums wrap around.

    `pair` points to the two bytes, written twice over.
    """
    lanes = REGISTER_BYTES // 2
    inputs = builder.bitcast(_repeated(builder, builder.load(pair), lanes // 2), ir.VectorType(_I8, 2 * lanes))
    kind, halves = ir.VectorType(_I16, lanes), []
    for half in range(2):
        own = _read(builder, builder.gep(weights, [_I64(half * REGISTER_BYTES)]), _I8, 2 * lanes)
        if "+avx2" in FEATURES:
            name = "avx512.pmaddubs.w.512" if REGISTER_BYTES == 64 else "avx2.pmadd.ub.sw"
            halves.append(_call(builder, f"llvm.x86.{name}", kind, inputs, own))
            continue
        parts = [[_shuffled(builder, each, range(odd, 2 * lanes, 2)) for each in (inputs, own)] for odd in range(2)]
        halves.append(builder.add(*(builder.mul(builder.zext(x, kind), builder.sext(w, kind)) for x, w in parts)))
    return builder.add(sums, _shuffled(builder, halves[0], range(2 * lanes), halves[1]))


add_products = _primitive(lambda sums, *_: sums)(_add_quad_products if INT8_STEP == 4 else _add_pair_products)


@_primitive(lambda _: types.none)
def prefetch(builder: Any, place: Any) -> None:
    """Start bringing an address into the second-level cache. It need not be a valid one."""
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.inttoptr(place, _I8.as_pointer()), *map(_I32, (0, 2, 1)))


@_primitive(lambda *_: types.int64)
def atomic_add(builder: Any, pointer: Any, amount: Any) -> Any:
    return builder.atomic_rmw("add", pointer, amount, "seq_cst")


@_primitive(lambda _: types.int64)
def atomic_load(builder: Any, pointer: Any) -> Any:
    return builder.load_atomic(pointer, "acquire", 8, typ=_I64)


@_primitive(lambda _: types.int32)
def yield_core(builder: Any, _: Any) -> Any:
    return _call(builder, "SwitchToThread" if os.name == "nt" else "sched_yield", _I32)


def _pointer_to(dtype: Any, element: Any) -> Any:
    return _primitive(lambda _: types.CPointer(dtype))(lambda builder, at: builder.inttoptr(at, element.as_pointer()))


floats, ints, longs = _pointer_to(types.float32, _FLOAT), _pointer_to(types.int32, _I32), _pointer_to(types.int64, _I64)
bfloats = _pointer_to(types.uint16, _I16)
READERS = {
    "Floats": floats,
    "Ints": ints,
    "Longs": longs,
    "Sums": _pointer_to(getattr(types, INT8_SUMS), ir.IntType(8 * INT8_STEP)),
    "Bfloats": bfloats,
    "Bytes": _pointer_to(types.int8, _I8),
    "int": np.int64,
    "float": _primitive(lambda _: types.float32)(
        lambda builder, bits: builder.fptrunc(builder.bitcast(bits, ir.DoubleType()), _FLOAT)
    ),
}


def _define(symbol: Any, applies: Callable[..., bool], primitive: Any) -> None:
    overload(symbol, jit_options=OPTIONS | {"forceinline": True})(
        lambda one, other: (lambda one, other: primitive(one, other)) if applies(one, other) else None
    )


_define(
    operator.add,
    lambda pointer, offset: isinstance(pointer, types.CPointer) and isinstance(offset, types.Integer),
    _primitive(lambda pointer, _: pointer)(lambda builder, pointer, offset: builder.gep(pointer, [offset])),
)
for _symbol, _name in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _define(
        _symbol,
        lambda *kinds: any(isinstance(kind, Vector) for kind in kinds),
        _primitive(_first_vector)(lambda builder, one, other, name=_name: getattr(builder, name)(one, other)),
    )


@inline
def exp(x: Lanes) -> Lanes:
    """To float32's precision between e^-60 and e^60, and held at those beyond. NaN stays NaN."""
    x = 0.0 - maximum(-60.0, 0.0 - maximum(-60.0, x))
    twos = floor(fma(x, 1.4426950408889634, 0.5))
    # ln 2 in two parts, of which the first multiplies exactly.
    rest = fma(twos, -1.428606765330187e-06, fma(twos, -0.693145751953125, x))
    series = fma(fma(fma(rest, 1 / 720, 1 / 120), rest, 1 / 24), rest, 1 / 6)
    return fma(fma(fma(series, rest, 0.5), rest, 1.0), rest, 1.0) * _power_of_two(twos)


@inline
def rough_exp(x: Lanes) -> Lanes:
    """For x up to 0. Each value is within 0.3%, and the errors of many cancel."""
    twos = maximum(-100.0, x * 1.4426950408889634)
    rest = twos - floor(twos)
    return fma(fma(rest, 0.3430, 0.6565), rest, 1.0) * _power_of_two(floor(twos))


@inline
def prefetch_lines(place: int, count: int) -> int:
    """Returns the address after them."""
    for line in range(count):
        prefetch(place + 64 * line)
    return place + 64 * count


@inline
def dot(one: Floats, other: Floats, count: int) -> float:
    """Four sums at once, so that no addition waits for the last."""
    a = b = c = d = full(0.0)
    whole = count - count % (4 * LANES)
    for i in range(0, whole, 4 * LANES):
        a = fma(load(one + i), load(other + i), a)
        b = fma(load(one + i + LANES), load(other + i + LANES), b)
        c = fma(load(one + i + 2 * LANES), load(other + i + 2 * LANES), c)
        d = fma(load(one + i + 3 * LANES), load(other + i + 3 * LANES), d)
    for i in range(whole, count, LANES):
        a = fma(load(one + i), load(other + i), a)
    return total((a + b) + (c + d))


@inline
def share(count: int, rank: int, size: int) -> range:
    """This thread's part of `count` items."""
    return range(count * rank // size, count * (rank + 1) // size)
