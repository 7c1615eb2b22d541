import os
import pickle
import shutil
import subprocess
import sys

import pytest
import torch

from fairseq_neuron_steer import Activations, Translator
from tests.commands import PLUGIN, fairseq, folder_flags, neuron_steer
from tests.support import ROOT, public_data
from tests.toy import TEST_LINES

MBART = ["--task=translation_from_pretrained_bart", "--langs=en,de"]


@pytest.fixture
def copy(toy, tmp_path):
    """A model folder whose checkpoint a test may change, and the checkpoint's content."""
    folder = shutil.copytree(toy("post"), tmp_path / "model")
    Translator.load(folder)
    return folder, torch.load(folder / "model.pt", weights_only=True)


@pytest.mark.parametrize("batch_size", [8, 16])
def test_the_last_batch_is_not_dropped(toy, batch_size):
    assert len(fairseq("generate", toy("post"), f"--batch-size={batch_size}").texts) == TEST_LINES


def test_a_published_checkpoint_with_legacy_args_loads_with_weights_only():
    model = Translator.load(public_data("fairseq_checkpoint"), source_lang="sym", target_lang="math")
    assert set(model.translate("( a_0 + a_1 )").split()) <= set(model.tgt_dict.symbols)
    assert next(model.activations("( a_0 + a_1 )")).shape[1] == 5


def test_a_checkpoint_that_would_run_code_is_refused_unrun(toy, copy, tmp_path):
    class Intruder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    folder, state = copy
    torch.save({**state, "extra": Intruder()}, folder / "model.pt")
    assert "refused" in fairseq("generate", folder).error
    (tmp_path / "vector.pt").write_bytes(pickle.dumps(Intruder()))
    assert "vector.pt" in fairseq("generate", toy("post"), "--steer-vector", tmp_path / "vector.pt").error
    assert not (tmp_path / "ran").exists()


def test_the_fused_copies_that_fairseq_0_12_2_saved_are_dropped(toy, copy):
    folder, state = copy
    for name in ("in_proj", "out_proj", "fc1", "fc2"):
        state["model"] |= {f"encoder.layers.1.{name}_{part}": torch.zeros(3) for part in ("weight", "bias")}
    torch.save(state, folder / "model.pt")
    assert fairseq("generate", folder).texts == fairseq("generate", toy("post")).texts


def test_damaged_checkpoints_get_one_line(copy):
    folder, state = copy
    whole = (folder / "model.pt").read_bytes()
    (folder / "model.pt").write_bytes(whole[: len(whole) // 2])
    assert "cut short" in fairseq("generate", folder).error
    torch.save({"weights": torch.ones(1)}, folder / "model.pt")
    assert "not a fairseq checkpoint" in neuron_steer("translate", "--model", folder).error
    state["model"]["encoder.layers.0.fc1.bias"][0] = torch.nan
    torch.save(state, folder / "model.pt")
    assert "encoder.layers.0.fc1.bias holds NaN" in fairseq("interactive", folder).error
    (folder / "dict.en.txt").write_text("one 1\n")
    assert "dict.*.txt" in neuron_steer("translate", "--model", folder).error


def test_shards_split_the_test_set_between_them(toy, tmp_path):
    seen = []
    for shard in range(2):
        dump = tmp_path / f"{shard}.hdf5"
        flags = ["--batch-size=3", "--num-shards=2", f"--shard-id={shard}", "--dump-activations", dump]
        outcome = fairseq("generate", toy("post"), *flags)
        ids = sorted(int(line.split("\t")[0][2:]) for line in outcome.lines if line.startswith("H-"))
        with Activations.open(dump) as run:
            assert len(run) == TEST_LINES
            assert [index for index in range(len(run)) if run.words(index)] == ids
        seen += ids
    assert sorted(seen) == list(range(TEST_LINES))


def test_the_mbart_task_runs_in_both_commands(toy, text):
    generated = fairseq("generate", toy("mbart"), *MBART).texts
    assert generated == fairseq("interactive", toy("mbart"), *MBART, "--no-fast-path", stdin=text).texts
    assert all(line.startswith("Der") for line in generated)


def test_a_normal_run_prints_no_debug_noise(toy, vector):
    flags = [*folder_flags(toy("wmt"))[:2], toy("wmt") / "model1.pt", "--user-dir", PLUGIN, "--steer-vector", vector]
    done = subprocess.run([sys.executable, "-m", "fairseq_cli.generate", *flags], capture_output=True, text=True)
    assert done.stdout.count("\nH-") == TEST_LINES
    for noise in ("DEBUG", "Warning", "hydra", "'_name'"):
        assert noise not in done.stdout + done.stderr


def test_the_imported_package_can_still_be_named_as_user_dir(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert ROOT not in tmp_path.parents
    assert len(fairseq("generate", toy("post"), "--user-dir=fairseq_neuron_steer").texts) == TEST_LINES
