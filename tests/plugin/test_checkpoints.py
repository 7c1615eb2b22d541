"""Checkpoints and dictionaries as users have them."""

import argparse
import os
import pickle
import runpy
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch
from fairseq import checkpoint_utils
from omegaconf import OmegaConf

from fairseq_neuron_steer import Ranking, Steering, Translator
from fairseq_neuron_steer.modeling.checkpoints import loader
from tests.commands import PLUGIN, Outcome, captured, fairseq, folder_flags, neuron_steer
from tests.toy import TEST_LINES, sentences

LINES = sentences(4)
LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


@pytest.fixture
def folder(toy, tmp_path):
    return shutil.copytree(toy("post"), tmp_path / "model")


def read(folder, name="model.pt"):
    return torch.load(folder / name, weights_only=True)


def both_errors(folder):
    return fairseq("generate", folder).error, neuron_steer("translate", "--model", folder).error


class Intruder:
    def __init__(self, mark):
        self.mark = str(mark)

    def __reduce__(self):
        return shutil.copy, (__file__, self.mark)


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("module", [b"numpy._core", b"numpy.core"])
def test_numpy_values_load_as_either_numpy_wrote_them(toy, folder, module, is_zip):
    values = {"counts": np.arange(4), "bleu": np.float64(31.5), "half": np.float32(2)}
    torch.save(read(folder) | {"extra": values}, folder / "model.pt", _use_new_zipfile_serialization=is_zip)

    def respelt(data):
        return data.replace(b"numpy._core", module).replace(b"numpy.core", module)

    if is_zip:
        with zipfile.ZipFile(folder / "model.pt") as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        with zipfile.ZipFile(folder / "model.pt", "w") as archive:
            for name, data in parts.items():
                archive.writestr(name, respelt(data) if name.endswith(".pkl") else data)
    else:
        (folder / "model.pt").write_bytes(respelt((folder / "model.pt").read_bytes()))
    assert module in (folder / "model.pt").read_bytes()
    np.testing.assert_equal(checkpoint_utils.load_checkpoint_to_cpu(str(folder / "model.pt"))["extra"], values)


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize(("name", "file"), [("iwslt", "model.pt"), ("wmt", "model1.pt"), ("multilingual", "model.pt")])
def test_a_state_that_fairseq_loaded_and_saved_again_is_the_same_model(toy, tmp_path, name, file, is_zip):
    folder = shutil.copytree(toy(name), tmp_path / "model")
    state = checkpoint_utils.load_checkpoint_to_cpu(str(folder / file))
    assert OmegaConf.is_config(state["cfg"])
    torch.save(state, folder / "again.pt", _use_new_zipfile_serialization=is_zip)
    first, again = (Translator.load(folder, each, "en", "de") for each in (file, "again.pt"))
    assert again.translate(LINES) == first.translate(LINES)


def test_an_eval_bleu_checkpoint_loads_with_the_flat_args_of_old_fairseq(toy, tmp_path):
    folder = shutil.copytree(toy("iwslt"), tmp_path / "model")
    state = read(folder)
    assert b"numpy" in (folder / "model.pt").read_bytes()
    state["args"] = argparse.Namespace(**vars(state.pop("cfg")["model"]) | {"user_dir": None})
    torch.save(state, folder / "model.pt")
    assert Translator.load(folder).translate(LINES) == Translator.load(toy("iwslt")).translate(LINES)


@pytest.mark.parametrize("beside_omegaconf", [False, True])
def test_no_environment_lets_a_checkpoint_run_code(folder, tmp_path, monkeypatch, beside_omegaconf):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    state = checkpoint_utils.load_checkpoint_to_cpu(str(folder / "model.pt")) if beside_omegaconf else read(folder)
    torch.save(state | {"extra": Intruder(tmp_path / "ran")}, folder / "model.pt")
    assert all("shutil.copy" in error and "refused" in error for error in both_errors(folder))
    assert not (tmp_path / "ran").exists()


def test_a_fairseq_that_turns_weights_only_off_runs_no_code_either(folder, tmp_path):
    def upstream(path):
        return torch.load(path, weights_only=False)

    state = read(folder)
    assert loader(upstream)(str(folder / "model.pt")).keys() == state.keys()
    torch.save(state | {"extra": Intruder(tmp_path / "ran")}, folder / "model.pt")
    with pytest.raises(ValueError, match="refused"):
        loader(upstream)(str(folder / "model.pt"))
    assert not (tmp_path / "ran").exists()


def test_a_setting_that_fairseq_would_evaluate_runs_no_code(folder, tmp_path):
    state = read(folder)
    state["cfg"]["model"].adaptive_softmax_cutoff = f"[open({str(tmp_path / 'ran')!r}, 'w')]"
    torch.save(state, folder / "model.pt")
    assert all("adaptive_softmax_cutoff" in error for error in both_errors(folder))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("is_legacy", [False, True])
def test_an_unregistered_architecture_is_named(folder, is_legacy):
    state = read(folder)
    state["cfg"]["model"].arch = state["cfg"]["model"]._name = "my_own"
    if is_legacy:
        state["args"] = state.pop("cfg")["model"]
    torch.save(state, folder / "model.pt")
    assert all("architecture 'my_own'" in error and "--user-dir" in error for error in both_errors(folder))


def test_settings_that_hydra_refuses_are_not_called_damage(folder):
    state = read(folder)
    state["args"] = state.pop("cfg")["model"]
    state["args"].ddp_backend = "one that is gone"
    torch.save(state, folder / "model.pt")
    assert all("is whole" in error and "ddp_backend" in error for error in both_errors(folder))


def test_a_whole_file_in_a_later_pickle_protocol_is_not_called_damage(folder):
    torch.save(read(folder), folder / "model.pt", pickle_protocol=pickle.HIGHEST_PROTOCOL)
    assert all("more than plain data" in error for error in both_errors(folder))


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("model.pt", lambda text: LFS, "model.pt is a Git LFS pointer"),
        ("dict.de.txt", lambda text: LFS, "dict.de.txt is a Git LFS pointer"),
        ("dict.en.txt", lambda text: "a 1\nb 1\na 1\n", "dict.en.txt, line 3: 'a' is a duplicate of line 1"),
        ("dict.en.txt", lambda text: "<unk> 1\n", "line 1: '<unk>' is a duplicate of fairseq's own"),
        ("dict.de.txt", lambda text: "a 1\nb\n", "dict.de.txt, line 2: 'b' is not a symbol, a space and a count"),
        ("dict.de.txt", lambda text: "a 1\ncaf\udce9 1\n", "dict.de.txt, line 2: not UTF-8"),
    ],
)
def test_a_bad_dictionary_or_pointer_is_named_with_its_cause(folder, file, change, cause):
    (folder / file).write_text(change(""), "utf-8", "surrogateescape")
    assert all(cause in error for error in both_errors(folder))


def test_the_fingerprint_is_the_same_under_fairseq_0_12_2_and_its_released_one_matches(toy):
    model, old = (Translator.load(toy("post"), device="cpu") for _ in range(2))
    for layer in old.models[0].encoder.layers:
        attention = layer.self_attn
        sources = {"in_proj": [attention.q_proj, attention.k_proj, attention.v_proj], "out_proj": [attention.out_proj]}
        for name, linears in (sources | {"fc1": [layer.fc1], "fc2": [layer.fc2]}).items():
            for kind in ("weight", "bias"):
                setattr(layer, f"{name}_{kind}", torch.nn.Parameter(torch.cat([getattr(x, kind) for x in linears])))
    assert old.info.fingerprint == model.info.fingerprint == released_fingerprint(model.models[0].encoder)
    stored = released_fingerprint(old.models[0].encoder)
    edit = Steering("vector", {"vector": torch.ones(2, 32)}, Ranking.from_scores(np.ones((2, 32)), fingerprint=stored))
    assert stored != model.info.fingerprint and model.steered(edit).translate(LINES)


def released_fingerprint(encoder):
    """As docs/formats.md defines it for format version 1."""
    import hashlib

    samples = (weight.detach().flatten() for _, weight in sorted(encoder.named_parameters()))
    return hashlib.sha256(b"".join(w[:: len(w) // 4096 | 1].half().numpy().tobytes() for w in samples)).hexdigest()[:16]


def copy_of(command, tmp_path, change=("", "")):
    source = __import__(f"fairseq_cli.{command}", fromlist=["main"]).__file__
    with open(source, encoding="utf-8") as stream:
        (tmp_path / f"my_{command}.py").write_text(stream.read().replace(*change), "utf-8")
    return tmp_path / f"my_{command}.py"


def test_a_copy_of_fairseqs_script_steers_and_dumps(toy, tmp_path, vector, text):
    flags = [*folder_flags(toy("post")), "--user-dir", PLUGIN, "--steer-vector", vector]

    def run(script):
        words = [sys.executable, script, *flags, "--dump-activations", script.with_suffix(".h5")]
        return subprocess.run(words, input=text, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": ""})

    scripts = [copy_of(command, tmp_path) for command in ("generate", "interactive")]
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(run, scripts))
    wanted = sorted(fairseq("generate", toy("post"), "--steer-vector", vector).texts)
    for script, done in zip(scripts, runs, strict=True):
        assert sorted(Outcome(done.returncode, done.stdout, done.stderr).texts) == wanted, script.name
        assert len(wanted) == TEST_LINES and script.with_suffix(".h5").exists()


@pytest.mark.parametrize(
    "change",
    [
        ("    main(args)", "    _main(convert_namespace_to_omegaconf(args), sys.stdout)"),
        ("task.inference_step(\n            generator,\n", "generator.generate(\n"),
    ],
)
def test_a_script_that_the_flags_cannot_reach_is_refused(toy, tmp_path, vector, change):
    script = str(copy_of("generate", tmp_path, change))
    with mock.patch("sys.argv", [script, *folder_flags(toy("post")), "--user-dir", PLUGIN, f"--steer-vector={vector}"]):
        done = captured(lambda: runpy.run_path(script, run_name="__main__"), "")
    assert done.status == 1 and "flags cannot act" in done.err.splitlines()[-1]
