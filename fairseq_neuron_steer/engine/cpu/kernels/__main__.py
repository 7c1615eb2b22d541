"""Compiles all the kernels behind one entry point, and writes the machine code to standard output."""

from __future__ import annotations

import inspect
import sys
from typing import Any

import llvmlite.binding as llvm
import numba

from fairseq_neuron_steer.engine.cpu import layout
from fairseq_neuron_steer.engine.cpu.kernels import layers, packing, products, search, simd, sparse
from fairseq_neuron_steer.engine.cpu.library import ENTRY, target_machine

_SPINS = 2000


def _dispatcher() -> Any:
    """`call(instruction, rank, size, rows)`, which reads each kernel's arguments as its annotations say."""
    names = {
        name: getattr(m, name)
        for m in (layers, packing, products, search, sparse)
        for name in layout.KERNELS
        if hasattr(m, name)
    }
    lines = ["def call(instruction, rank, size, rows):"]
    for number, name in enumerate(layout.KERNELS):
        parameters = list(inspect.signature(names[name].py_func).parameters.values())[3:]
        arguments = (f"read_{each.annotation}(instruction[{place}])" for place, each in enumerate(parameters, start=1))
        lines.append(f"    if instruction[0] == {number}: {name}(rank, size, rows, {', '.join(arguments)})")
    names |= {f"read_{kind}": reader for kind, reader in simd.READERS.items()}
    exec("\n".join(lines), names)
    return simd.jit(names["call"])


call = _dispatcher()
INSTRUCTION = layout.INSTRUCTION


def run(instructions: Any, count: int, rows: Any, arrivals: Any, rank: int, size: int) -> None:
    """Every thread of a team runs this, and waits for the others after each instruction."""
    for number in range(count):
        call(instructions + number * INSTRUCTION, rank, size, rows[0])
        simd.atomic_add(arrivals, 1)
        spins = 0
        while simd.atomic_load(arrivals) < (number + 1) * size:
            spins += 1
            if spins > _SPINS:
                simd.yield_core(0)


def machine_code() -> bytes:
    pointer, whole = numba.types.CPointer(numba.int64), numba.int64
    entry = numba.cfunc(numba.void(pointer, whole, pointer, pointer, whole, whole), **simd.OPTIONS)(run)
    module = llvm.parse_assembly(entry.inspect_llvm())
    # With all else private, LLVM sees that no kernel raises, and drops the calls into numba's runtime.
    for function in module.functions:
        if function.name == entry.native_name:
            function.name = ENTRY
        elif not function.is_declaration:
            function.linkage = "internal"
    machine = target_machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options())
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_strip_dead_prototype_pass()
    passes.run(module, builder)
    return machine.emit_object(module)


if __name__ == "__main__":
    sys.stdout.buffer.write(machine_code())
