"""The kernels as machine code: compiled once in another process, kept in the user's cache, and loaded here."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import platformdirs
from filelock import FileLock

from fairseq_neuron_steer.engine.cpu.layout import CPU, FEATURES
from fairseq_neuron_steer.files.errors import notify
from fairseq_neuron_steer.files.output import replacing

ENTRY = "neuron_steer_run"
_HERE = Path(__file__).resolve().parent
_DIGEST_BYTES = 32
_ONCE = threading.Lock()


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple().create_target_machine(CPU, FEATURES, opt=3, jit=True)


def entry_point() -> Callable[..., None] | None:
    """`run(instructions, count, rows, arrivals, rank, size)`, which releases the GIL. None if it cannot be compiled."""
    with _ONCE:
        return _loaded()


@functools.cache
def _loaded() -> Any:
    if (code := _machine_code()) is None:
        return None
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    pointer, whole = ctypes.c_void_p, ctypes.c_int64
    run: Any = ctypes.CFUNCTYPE(None, pointer, whole, pointer, pointer, whole, whole)(
        engine.get_function_address(ENTRY)
    )
    run.engine = engine
    return run


def _machine_code() -> bytes | None:
    sources = [file.read_bytes() for file in (_HERE / "layout.py", *sorted(_HERE.glob("kernels/*.py")))]
    key = hashlib.sha256(repr((sources, CPU, FEATURES, sys.platform, llvmlite.__version__)).encode()).hexdigest()[:16]
    file = platformdirs.user_cache_path("fairseq-neuron-steer", appauthor=False) / f"kernels-{key}.bin"
    with ExitStack() as stack:
        # With no cache to write to, every process compiles for itself.
        with suppress(OSError):
            if (code := _read(file)) is not None:
                return code
            file.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(file.with_name(".kernels.lock")))
        if (code := _read(file) or _compile()) is not None:
            with suppress(OSError), replacing(file) as scratch:
                scratch.write_bytes(hashlib.sha256(code).digest() + code)
        return code


def _read(file: Path) -> bytes | None:
    content = file.read_bytes() if os.path.isfile(file) else b""
    digest, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == digest else None


def _compile() -> bytes | None:
    notify("compiling the fast path for this processor; this takes about half a minute, once")
    path = os.pathsep.join([str(_HERE.parents[2]), *filter(None, sys.path)])
    environment = os.environ | {"PYTHONPATH": path, "NUMBA_DISABLE_JIT": "0"}
    command = [sys.executable, "-m", f"{__package__}.kernels"]
    done = subprocess.run(command, cwd=_HERE.parents[2], env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode == 0:
        return done.stdout
    cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    notify(f"the fast path could not be compiled ({cause}), so fairseq's own modules run")
    return None
