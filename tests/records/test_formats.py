"""Round trips, damaged files, and the files of each released format version."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_neuron_steer import Activations, Ranking, Steering, UserError
from fairseq_neuron_steer.edits.model_info import ModelInfo
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.records.recording import Recording
from fairseq_neuron_steer.records.writer import writing_activations
from tests.commands import neuron_steer

MODEL = ModelInfo("abc", {"layer": (2, 3)})
RELEASED = Path(__file__).parent.parent / "released"
corpora = st.lists(st.text('ab é(Occurrence2)"', max_size=9).map(str.split), min_size=1, max_size=6)


def values_of(line, words):
    return np.arange(2 * len(words) * 3, dtype=np.float32).reshape(2, len(words), 3) + 100 * line


def write_run(path, corpus, order=None):
    with writing_activations(RecordSettings(path), [MODEL]) as writer:
        for line in order or range(len(corpus)):
            if corpus[line]:
                rows = values_of(line, corpus[line]).transpose(1, 0, 2)
                writer.add(line, Recording(corpus[line], [{"layer": rows}]))
        writer.lines = len(corpus)


def assert_holds(path, corpus):
    with Activations.open(path) as run:
        assert [run.words(line) for line in range(len(run))] == corpus
        for line, values in enumerate(run):
            np.testing.assert_array_equal(values, values_of(line, corpus[line]))


@settings(max_examples=25)
@given(corpus=corpora.filter(any), data=st.data())
def test_activations_come_back_in_input_order_and_through_neurox_layouts(tmp_path_factory, corpus, data):
    folder, corpus = tmp_path_factory.getbasetemp(), corpus + corpus[:2]
    write_run(folder / "run.hdf5", corpus, data.draw(st.permutations(range(len(corpus)))))
    assert_holds(folder / "run.hdf5", corpus)
    for name in ("neurox.hdf5", "neurox.json"):
        assert neuron_steer("export", folder / "run.hdf5", "--format=neurox", "--output", folder / name).status == 0
        assert_holds(folder / name, corpus)


def test_exports_have_the_layouts_that_neurox_and_numpy_read(tmp_path):
    corpus = [["a", "b"], ["c"], ["a", "b"]]
    write_run(tmp_path / "run.hdf5", corpus)
    for kind, name in (("neurox", "x.hdf5"), ("numpy", "x.npz"), ("numpy", "x.npy")):
        neuron_steer("export", tmp_path / "run.hdf5", "--format", kind, "--output", tmp_path / name)
    with h5py.File(tmp_path / "x.hdf5") as file:
        assert json.loads(file["sentence_to_index"][0]) == {"a b": "0", "c": "1", "a b (Occurrence 2)": "2"}
        np.testing.assert_array_equal(file["2"], values_of(2, "ab"))
    with np.load(tmp_path / "x.npz") as archive:
        np.testing.assert_array_equal(archive["1"], values_of(1, "c"))
        assert archive["words_2"].tolist() == ["a", "b"]
    wanted = np.concatenate([values_of(line, words) for line, words in enumerate(corpus)], axis=1)
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), wanted.transpose(1, 0, 2))


@settings(max_examples=20)
@given(layers=st.integers(1, 4), width=st.integers(1, 9), seed=st.integers(0, 99))
def test_rankings_and_steering_files_round_trip(tmp_path_factory, layers, width, seed):
    folder, vector = (
        tmp_path_factory.getbasetemp(),
        torch.randn(layers, width, generator=torch.Generator().manual_seed(seed)),
    )
    ranking = Ranking.from_scores(vector.numpy(), "ffn", "abc", "test")
    ranking.save(folder / "r.json")
    Steering("vector", {"vector": vector}, ranking, {"pairs": seed}).save(folder / "s.pt")
    steering = Steering.load(folder / "s.pt")
    assert torch.equal(steering.tensors["vector"], vector) and steering.notes == {"pairs": seed}
    for loaded in (Ranking.load(folder / "r.json"), steering.ranking):
        assert (loaded.site, loaded.fingerprint, loaded.shape) == ("ffn", "abc", (layers, width))
        assert loaded.order.tolist() == vector.flatten().argsort(descending=True, stable=True).tolist()


OPENERS = {"steering-v1.pt": Steering.load, "ranking-v1.json": Ranking.load, "activations-v1.hdf5": Activations.open}


def test_files_of_released_formats_open_whole():
    assert_holds(RELEASED / "activations-v1.hdf5", [["Grüße", "!"], [], ["a"]])
    steering = Steering.load(RELEASED / "steering-v1.pt")
    assert steering.change(1, torch.zeros(1, 1, 3), None).tolist() == [3.0, 4.0, 5.0]
    for ranking in (Ranking.load(RELEASED / "ranking-v1.json"), steering.ranking):
        assert (ranking.neurons(2), ranking.site, ranking.fingerprint) == ([(1, 2), (1, 1)], "layer", "abc")


@pytest.mark.parametrize("name", OPENERS)
def test_truncated_and_foreign_files_are_refused_by_name(tmp_path, name):
    whole = (RELEASED / name).read_bytes()
    foreign = [(RELEASED / other).read_bytes() for other in OPENERS if other != name]
    for content in (b"", b"some text\n", whole[: len(whole) // 2], whole[:-9], *foreign):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UserError, match=name):
            OPENERS[name](tmp_path / name)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 99}, "upgrade"),
        ({"tensors": {"vector": torch.full((2, 3), torch.nan)}}, "NaN"),
        ({"tensors": {"vector": torch.ones(3, 3)}}, "shape"),
        ({"ranking": torch.zeros(6)}, "once"),
        ({"method": "magic"}, "magic"),
    ],
)
def test_newer_and_damaged_steering_files_are_refused(tmp_path, change, cause):
    torch.save(torch.load(RELEASED / "steering-v1.pt", weights_only=True) | change, tmp_path / "s.pt")
    with pytest.raises(UserError, match=cause):
        Steering.load(tmp_path / "s.pt")


def test_newer_and_nan_rankings_and_dumps_are_refused(tmp_path):
    for change, cause in (({"format_version": 99}, "upgrade"), ({"scores": [float("nan")] * 6}, "finite")):
        (tmp_path / "r.json").write_text(json.dumps(json.loads((RELEASED / "ranking-v1.json").read_text()) | change))
        with pytest.raises(UserError, match=cause):
            Ranking.load(tmp_path / "r.json")
    write_run(tmp_path / "run.hdf5", [["a"]])
    with h5py.File(tmp_path / "run.hdf5", "r+") as file:
        file["members/0/layer"][0] = np.nan
    assert "NaN" in neuron_steer("export", tmp_path / "run.hdf5", "--output", tmp_path / "x.hdf5").error
    with h5py.File(tmp_path / "run.hdf5", "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(UserError, match="upgrade"):
        Activations.open(tmp_path / "run.hdf5")


def test_a_file_with_a_zeroed_block_is_refused_or_unharmed(tmp_path):
    corpus = [[f"word{line}-{word}" * 4 for word in range(9)] for line in range(150)]
    write_run(tmp_path / "run.hdf5", corpus)
    vector = torch.rand(4, 2000, generator=torch.Generator().manual_seed(0)) + 1
    Steering.from_tensor(vector).save(tmp_path / "edit.pt")
    checks = {
        "run.hdf5": lambda path: assert_holds(path, corpus),
        "edit.pt": lambda path: torch.testing.assert_close(Steering.load(path).tensors["vector"], vector),
    }
    for name, check in checks.items():
        whole, refused = (tmp_path / name).read_bytes(), 0
        for start in range(0, len(whole) - 4096, 2900):
            (tmp_path / name).write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
            try:
                check(tmp_path / name)
            except UserError as error:
                refused += name in str(error)
        assert refused > 15
