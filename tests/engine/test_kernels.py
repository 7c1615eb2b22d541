"""The compiled products against torch, and how the machine code is kept."""

import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from fairseq_neuron_steer.engine.cpu import layout, library
from fairseq_neuron_steer.engine.cpu.matrices import (
    FloatMatrix,
    Int8Matrix,
    Scratch,
    ScreenedReluMatrix,
    SparseInputMatrix,
    checksums,
    rows_of,
)
from fairseq_neuron_steer.engine.cpu.program import Program, Team, run_once, stride
from fairseq_neuron_steer.engine.cpu.training import TrainingLinear

KINDS = {
    "float32": (lambda *layer: FloatMatrix(*layer, "float32", Team()), 1e-5),
    "bfloat16": (lambda *layer: FloatMatrix(*layer, "bfloat16", Team()), 0.01),
    "sparse": (lambda *layer: SparseInputMatrix(*layer, "float32", Team()), 1e-5),
    "sparse bfloat16": (lambda *layer: SparseInputMatrix(*layer, "bfloat16", Team()), 0.01),
    "int8": (lambda *layer: Int8Matrix(*layer, Team()), 0.06),
    "screened": (lambda *layer: ScreenedReluMatrix(*layer, Team()), 1e-5),
}


def product(matrix, x, outputs, threads=1):
    program, given_rows, out = Program(), rows_of(*x.shape), rows_of(len(x), outputs)
    given_rows[: len(x)], program.rows[0] = x.numpy(), len(x)
    matrix.multiply(program, given_rows, out, Scratch.for_rows(*x.shape))
    with Team(threads) as team:
        program.run(team)
    return torch.from_numpy(out[: len(x)].copy())


@pytest.mark.parametrize("kind", KINDS)
@given(
    rows=st.integers(1, 200), inputs=st.integers(1, 70), outputs=st.integers(20, 300), share=st.sampled_from([0.05, 1])
)
def test_a_product_matches_torchs_and_a_row_depends_on_no_other_row_or_thread(kind, rows, inputs, outputs, share):
    torch.manual_seed(rows)
    weight, bias = torch.randn(outputs, 8 * inputs), torch.randn(outputs)
    x = torch.randn(rows, 8 * inputs) * (torch.rand(rows, 8 * inputs) < share) * 10 ** (4 * torch.rand(rows, 1))
    (pack, tolerance), wanted = KINDS[kind], F.linear(x.double(), weight.double(), bias.double())
    matrix = pack(weight, bias)
    found = product(matrix, x, outputs, threads=3)
    error = found - (wanted.relu() if kind == "screened" else wanted)
    assert (error.norm(dim=1) / wanted.norm(dim=1)).max() < tolerance
    assert torch.equal(product(matrix, x[-1:], outputs), found[-1:])


@pytest.mark.parametrize(
    "row", [torch.ones(256), torch.eye(256)[3], torch.eye(256)[:2].sum(0), torch.arange(256.0) % 3 - 1]
)
def test_int8_sums_do_not_overflow_where_input_and_weights_are_parallel(row):
    weight = torch.stack([row, -row])
    found = product(Int8Matrix(weight, None, Team(), is_balanced=False), weight, 2)
    torch.testing.assert_close(found, weight @ weight.T, rtol=0.08, atol=0)


@pytest.mark.parametrize(
    ("kind", "truth"),
    [
        (layout.RELU, F.relu),
        (layout.GELU, F.gelu),
        (layout.GELU_TANH, lambda x: F.gelu(x, approximate="tanh")),
        (layout.SWISH, F.silu),
    ],
)
def test_activations_are_torchs(kind, truth):
    x = torch.cat([torch.linspace(-12, 12, 4088), torch.tensor([0, -0.0, 1e-30, 90, -90, 1e6, -1e6, torch.nan])])[None]
    values = x.numpy().copy()
    run_once(Team(), "activate", 1, kind, values, x.shape[1], stride(values))
    np.testing.assert_allclose(values, truth(x), atol=2e-6, rtol=1e-6)


@pytest.mark.parametrize("role", ["", "fc1", "fc2"])
def test_a_training_layer_has_the_exact_output_and_nearly_the_exact_gradient(role):
    torch.manual_seed(0)
    weight, bias, x = torch.randn(203, 136), torch.randn(203), torch.randn(3, 5, 136, requires_grad=True)
    outputs = [TrainingLinear(weight, bias, role)(x).relu_(), F.linear(x, weight, bias).relu()]
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-5)
    ours, exact = (torch.autograd.grad(output.square().sum(), x)[0] for output in outputs)
    assert (ours - exact).norm() < 0.04 * exact.norm()


def test_the_checksum_sees_signs_and_order():
    weight = torch.arange(64.0).view(8, 8)
    changed = [weight, -weight, weight.flip(0), weight.T, weight + 1e-5]
    assert len(set(checksums(changed, Team()))) == len(changed)


def test_machine_code_is_compiled_once_and_again_if_damaged_and_needs_no_cache(tmp_path, monkeypatch):
    compiled = []
    monkeypatch.setattr(library, "_compile", lambda: compiled.append(1) or b"code")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "cache")
    assert [library._machine_code() for _ in range(2)] == [b"code"] * 2 and len(compiled) == 1
    (file,) = (tmp_path / "cache").glob("kernels-*")
    file.write_bytes(file.read_bytes()[:-1])
    assert library._machine_code() == b"code" and len(compiled) == 2
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()
    assert library._machine_code() == b"code" and len(compiled) == 3


def test_a_failed_compilation_is_named(monkeypatch, capsys):
    monkeypatch.setenv("NUMBA_CPU_NAME", layout.CPU)
    monkeypatch.setattr(library, "__package__", "no_such_package")
    assert library._compile() is None
    assert "could not be compiled" in capsys.readouterr().err
