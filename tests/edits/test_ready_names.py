"""A name finds the ready file for the model's fingerprint and target language, through every interface."""

import argparse
import json
import shlex
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from fairseq_neuron_steer import Ranking, Steering, Translator, UserError
from fairseq_neuron_steer.cli import model_options
from fairseq_neuron_steer.edits import ready
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import SteeringSettings
from fairseq_neuron_steer.files.errors import notify_once
from tests import toy as grammar
from tests.commands import fairseq, neuron_steer

LINES = grammar.sentences(4)
TEXT = "\n".join(LINES)


def random_edit(seed, shape, fingerprint, attribute, lang):
    vector = 3 * torch.randn(shape, generator=torch.Generator().manual_seed(seed))
    ranking = replace(Ranking.from_scores(vector.abs().numpy()), fingerprint=fingerprint)
    return Steering("vector", {"vector": vector}, ranking, {"attribute": attribute, "target_lang": lang})


@pytest.fixture(scope="module")
def world(toy, tmp_path_factory):
    """Of the three files called informal, the toy model's own sorts last."""
    home, model = tmp_path_factory.mktemp("ready"), Translator.load(toy("post"))
    own = model.info.fingerprint
    files = {
        "t5-small/informal": ("other", "de"),
        "t5-small/feminine": ("other", "de"),
        "t5-a/informal": (own, "fr"),
        "t5-a/formal": (own, "fr"),
        "t5-b/informal": (own, "de"),
        "t5-b/past": (own, "de"),
    }
    for seed, (name, (fingerprint, lang)) in enumerate(files.items()):
        (home / name).parent.mkdir(exist_ok=True)
        random_edit(seed, model.info.shape(), fingerprint, name.split("/")[1], lang).save(home / f"{name}.pt")
    right = home / "t5-b/informal.pt"
    edited = model.steered(right).translate(LINES, beam=1, raw=True)
    assert edited != model.translate(LINES, beam=1, raw=True)
    return SimpleNamespace(home=home, model=model, folder=toy("post"), right=right, edited=edited)


@pytest.fixture(autouse=True)
def only_these_files(world, monkeypatch):
    monkeypatch.setattr(ready, "HOMES", (world.home,))


def digest(models, *vectors, **settings):
    return Plan.build(SteeringSettings(vectors, **settings), models).digest()


@pytest.mark.parametrize(
    ("changes", "any_model", "folder"),
    [
        ({}, False, "t5-b"),
        ({}, True, "t5-b"),
        ({"target_lang": "fra_Latn"}, False, "t5-a"),
        ({"fingerprint": "other"}, False, "t5-small"),
        ({"fingerprint": "fine-tuned", "alias": None, "target_lang": "fr"}, True, "t5-a"),
        ({"target_lang": "ro"}, True, "t5-a"),
    ],
)
def test_the_fingerprint_and_the_language_choose(world, changes, any_model, folder):
    info = replace(world.model.info, **{"alias": None} | changes)
    assert ready.locate("informal", info, any_model) == world.home / folder / "informal.pt"


def test_with_no_model_a_name_is_t5_smalls_and_a_file_of_that_name_comes_first(world, tmp_path, monkeypatch):
    assert Steering.load("informal").fingerprint == "other"
    monkeypatch.chdir(tmp_path)
    shutil.copy(world.home / "t5-b/past.pt", "informal")
    assert Steering.load("informal", world.model.info).attribute == "past"


def test_every_setting_that_takes_a_name_gets_the_models_own_file(world):
    def digests(file):
        part, past = f"{file}:25%", world.home / "t5-b/past.pt"
        settings = [{"ranking": file, "topk": 9}, {"mask": part}, {"ablate": part}, {"set": {part: 1}}]
        settings += [{"patch": part, "patch_from": LINES}]
        return [digest([world.model.info], past, **each) for each in settings]

    assert digests("informal") == digests(world.right)


def test_each_member_of_an_ensemble_gets_its_own(world):
    members = [world.model.info, replace(world.model.info, fingerprint="other", alias=None)]
    files = world.right, world.home / "t5-small/informal.pt"
    assert digest(members, "informal") == digest(members, *files)
    assert digest(members, ablate="informal:5") == digest(members, ablate=[f"{file}:5" for file in files])


def test_commands_and_python_find_it(world):
    assert world.model.steered("informal").translate(LINES, beam=1, raw=True) == world.edited
    flags = ["--steer-vector=informal", "--beam=1"]
    inline = "\n".join(f"informal=1\t{line}" for line in LINES)
    translated = neuron_steer("translate", "--model", world.folder, "--raw", *flags, "--steer-inline", stdin=inline)
    assert translated.lines == world.edited
    for command in ("interactive", "generate"):
        by_name, by_path = (
            fairseq(command, world.folder, "--beam=1", "--max-len-b=9", "--steer-vector", each, stdin=TEXT).texts
            for each in ("informal", world.right)
        )
        assert by_name == by_path


def test_a_sweep_finds_it_and_records_which_file_it_was(world, tmp_path, monkeypatch):
    sweep = pytest.importorskip("fairseq_neuron_steer.experiments.sweep")
    monkeypatch.setattr(sweep, "write_report", lambda *_: None)
    (tmp_path / "in.en").write_text(TEXT)
    (tmp_path / "s.yaml").write_text(f"model: {world.folder}\ninput: in.en\nbeam: 1\ngrid: {{steer-vector: informal}}")
    assert neuron_steer("sweep", tmp_path / "s.yaml", "--output", tmp_path / "out").status == 0
    assert world.edited in [file.read_text().splitlines() for file in tmp_path.glob("out/translations/*.txt")]
    assert str(world.right) in json.loads((tmp_path / "out/run.json").read_text())["sha256"]


def test_the_server_offers_only_the_models_own(world):
    from fairseq_neuron_steer.serving.catalogue import Catalogue

    catalogue = Catalogue(world.model, [], {})
    assert catalogue.sources == {"informal": "informal", "past": "past"}
    assert (catalogue.rankings["informal"].order == Steering.load(world.right).ranking.order).all()


@pytest.mark.parametrize("name", ["formal", "feminine"])
def test_with_no_file_the_error_lists_the_others_and_gives_a_command_for_this_model(world, name, tmp_path):
    folder = shutil.copytree(world.folder, tmp_path / "my model")
    for error in (
        neuron_steer("translate", "--model", folder, "--raw", "--steer-vector", name, stdin=TEXT).error,
        fairseq("interactive", folder, "--steer-vector", name, stdin=TEXT).error,
    ):
        assert f"no ready file '{name}' into 'de' (it has informal, past)" in error
        words = shlex.split(error[error.index("neuron-steer fit") :])
        assert words[-6:] == ["--attribute", name, "--text", "english.txt", "--output", f"{name}.pt"]
        parser = argparse.ArgumentParser()
        model_options.add_model_options(parser)
        assert model_options.load_model(parser.parse_args(words[2:-6])).info == world.model.info


def test_a_file_for_another_language_is_refused_unless_it_is_insisted_on(world):
    french = world.home / "t5-a/informal.pt"
    with pytest.raises(UserError, match=r"'fr', and this run is into 'de'.*--steer-any-model"):
        world.model.steered(french)
    assert world.model.steered(french, any_model=True).translate(LINES, beam=1, raw=True) != world.edited


def test_german_tense_files_serve_french_with_a_notice_and_no_other_language(world, capsys):
    notify_once.cache_clear()
    french, romanian = (replace(world.model.info, target_lang=lang) for lang in ("fr", "ro"))
    assert digest([french], "past") == digest([french], "past") == digest([world.model.info], "past")
    assert capsys.readouterr().err.count("less reliable") == 1
    with pytest.raises(UserError, match="no ready file 'past' into 'ro'"):
        digest([romanian], "past")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_precision_file_is_widened_once_when_it_is_loaded(world, tmp_path, dtype):
    edit = Steering.load(world.right)
    narrow = edit.tensors["vector"].to(dtype)
    replace(edit, tensors={"vector": narrow, "neurons": narrow > 0}).save(tmp_path / "half.pt")
    loaded = Steering.load(tmp_path / "half.pt").tensors
    assert (loaded["vector"].dtype, loaded["neurons"].dtype) == (torch.float32, torch.bool)
    assert torch.equal(loaded["vector"], narrow.float())
