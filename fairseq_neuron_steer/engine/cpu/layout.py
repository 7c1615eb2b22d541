"""What Python and the compiled kernels agree on."""

from __future__ import annotations

import os

import llvmlite.binding as llvm

# numba's own variables choose another processor than this one.
CPU = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
FEATURES = os.environ.get("NUMBA_CPU_FEATURES", llvm.get_host_cpu_features().flatten())
REGISTER_BYTES = 64 if "+avx512bw" in FEATURES else 32

# A product's tile is this many rows by two registers of columns. Weights are stored as panels of those columns.
TILE_ROWS = 6
PANEL = REGISTER_BYTES // 2
INT8_PANEL = REGISTER_BYTES
# One instruction sums this many int8 products: in 32 bits with VNNI, and otherwise in 16. The results are the same.
INT8_STEP = 4 if REGISTER_BYTES == 64 and "+avx512vnni" in FEATURES else 2
INT8_SUMS = f"int{8 * INT8_STEP}"
# int8 values share a scale in blocks of this many, and every width is padded to a multiple of it.
BLOCK = 128
# The other kernels work on this many floats at once, so a head's width must be a multiple of it.
LANES = 8
# Attention takes up to this many rows of one sentence together.
ATTENDED_ROWS = 6

# The vocabulary is cut into this many groups, whose maxima tell which tokens are worth scoring exactly.
GROUPS = 512
WIDEST_BEAM = 64

KERNELS = (
    *("pack_float32", "pack_bfloat16", "pack_int8", "checksum"),
    *("product_float32", "product_bfloat16", "quantise", "product_int8"),
    *("refine_relu", "list_nonzero", "sparse_float32", "sparse_bfloat16"),
    *("embed", "add", "normalise", "activate", "scatter", "attend"),
    *("shortlist", "begin_step", "advance", "release"),
)
# An instruction is a kernel's number and its arguments, each 64 bits.
INSTRUCTION = 24
RELU, GELU, GELU_TANH, SWISH = range(4)

# A slot holds one sentence that is being decoded. These are the columns of its row of whole numbers.
BEAM, STEP, LIVE, FINISHED, MIN_LENGTH, MAX_LENGTH, FORCED, EOS, SOURCE_LENGTH, FIRST_ROW, SLOT_FIELDS = range(11)
# Added to a forced token whose score is 0, such as a language tag.
GIVEN = 1 << 30
# A node is one token of some hypothesis, or of a source. Its number is also its place in the cache.
PARENT, TOKEN, HOLDERS, NODE_FIELDS = range(4)
# An ensemble member, as the search reads it.
STATES, STATE_STRIDE, WIDTH, WEIGHT, BIAS, IDS, LOGITS, COUNTS, NORMALISERS, MEMBER_FIELDS = range(10)


def padded(size: int, multiple: int = BLOCK) -> int:
    return -(-size // multiple) * multiple
