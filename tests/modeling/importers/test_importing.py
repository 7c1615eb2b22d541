"""Where an import reads from, what it writes, and what it says when it cannot."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import safetensors.torch
import torch
from huggingface_hub import constants

from fairseq_neuron_steer import Translator
from tests.commands import neuron_steer

NEW, OLD = "a" * 40, "b" * 40
PAIR = "The house is small.", "Das Haus ist klein."


def scores(model, **options):
    return Translator.load(model, device="cpu", **options).score(*PAIR)["positional_scores"]


def refusal(model, output, *flags):
    error = neuron_steer("import-model", model, "--output", output, *flags).error
    assert not output.exists()
    return error


def change(file, **settings):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | settings))


@pytest.fixture
def hub(saved, tmp_path, monkeypatch):
    """A hub of this test's own, with two revisions of lab/model and the gated lab/gated. Yields the paths asked for."""
    revisions, asked = {NEW: saved("marian"), OLD: saved("fsmt")}, []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            if "/resolve/" not in self.path:
                self.send_error(404)
                return
            asked.append(self.path)
            _, _, name, _, revision, file = self.path.split("/")
            commit, content = {"main": NEW, "v1": OLD}.get(revision, revision), b""
            if name != "model":
                status, headers = 401, {"X-Error-Code": "GatedRepo" if name == "gated" else "RepoNotFound"}
            elif commit not in revisions:
                status, headers = 404, {"X-Error-Code": "RevisionNotFound"}
            elif not (revisions[commit] / file).exists():
                status, headers = 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}
            else:
                content = (revisions[commit] / file).read_bytes()
                status, headers = 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(content).hexdigest()}
            self.send_response(status)
            for header in [*headers.items(), ("Content-Length", len(content))]:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        def do_HEAD(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        yield asked
        server.shutdown()


@pytest.fixture
def full_disk():
    """No file can grow past 50 kB inside `with full_disk:`."""
    resource = pytest.importorskip("resource")

    class Limit:
        def __enter__(self):
            self.usual = resource.getrlimit(resource.RLIMIT_FSIZE)
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, self.usual[1]))

        def __exit__(self, *_):
            resource.setrlimit(resource.RLIMIT_FSIZE, self.usual)

    return Limit()


def test_a_revision_is_taken_and_recorded(hub, imported, tmp_path):
    for flags, commit, name in (([], NEW, "marian"), (["--revision=v1"], OLD, "fsmt")):
        assert commit in neuron_steer("import-model", "lab/model", "--output", tmp_path / "out", *flags).lines[0]
        manifest = json.loads((tmp_path / "out/import.json").read_bytes())
        assert (manifest["model"], manifest["revision"]) == ("lab/model", commit)
        assert scores(tmp_path / "out").equal(scores(imported(name)))
    assert not (tmp_path / "out/source.spm").exists()
    assert scores("lab/model@v1").equal(scores(imported("fsmt"))) and scores("lab/model").equal(
        scores(imported("marian"))
    )
    by_flag, by_folder = (
        neuron_steer("interactive", "--model", *model, stdin=PAIR[0]).scores
        for model in (["lab/model", "--revision", OLD], [imported("fsmt")])
    )
    assert by_flag == by_folder


def test_a_model_in_either_cache_needs_no_hub(hub, tmp_path, monkeypatch):
    wanted = scores("lab/model")
    hub.clear()
    assert scores("lab/model").equal(wanted)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert NEW in neuron_steer("import-model", "lab/model", "--output", tmp_path / "out").lines[0]
    assert scores(tmp_path / "out").equal(wanted) and not hub
    assert "hub cannot be reached" in refusal("lab/model@v1", tmp_path / "other")
    next((tmp_path / "hub").rglob("snapshots/*/model.safetensors")).unlink()
    assert "only part of the model" in refusal("lab/model", tmp_path / "other")


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("lab/gated", "lab/gated is gated; accept its terms"),
        ("Helsinki-NLP/opus-tm-en-de", "check the spelling (did you mean Helsinki-NLP/opus-mt-en-de?)"),
        ("lab/model@v2", "has no revision 'v2'"),
        ("flan-t5-small", "with its publisher, such as google/flan-t5-small"),
        ("runs/checkpoint.pt", "neither a model folder nor a name"),
    ],
)
def test_each_failure_of_a_name_has_its_own_message(name, problem, hub, tmp_path):
    assert problem in refusal(name, tmp_path / "out")
    assert problem in neuron_steer("translate", "--model", name).error


def test_a_full_disk_is_named_and_leaves_the_earlier_import(hub, saved, full_disk, tmp_path):
    small = tmp_path / "out"
    assert neuron_steer("import-model", saved("fsmt"), "--output", small).status == 0
    wanted, files, bart = scores(small), sorted(small.iterdir()), saved("bart")
    with full_disk:
        errors = neuron_steer("import-model", bart, "--output", small).error, refusal("lab/model@v1", tmp_path / "new")
    assert f"{small}: no room left" in errors[0] and "set HF_HOME to a larger disk" in errors[1]
    assert scores(small).equal(wanted) and sorted(small.iterdir()) == files


@pytest.mark.parametrize("form", ["shards", "bin", "old bin", "bin shards", "float16"])
def test_every_form_of_weights_is_read(form, copied, imported):
    from transformers import AutoModelForSeq2SeqLM

    folder = copied("marian")
    model = AutoModelForSeq2SeqLM.from_pretrained(folder)
    (folder / "model.safetensors").unlink()
    # Unlike safetensors, these hold the tied tables under every name, and the sinusoids.
    state = {name: weight.clone() for name, weight in model.state_dict().items()}
    if form == "bin shards":
        places = {name: f"pytorch_model-{number % 2}.bin" for number, name in enumerate(state)}
        (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": places}))
        for file in set(places.values()):
            torch.save({name: weight for name, weight in state.items() if places[name] == file}, folder / file)
    elif form.endswith("bin"):
        torch.save(state, folder / "pytorch_model.bin", _use_new_zipfile_serialization=form == "bin")
    else:
        model.to(torch.float16 if form == "float16" else torch.float32).save_pretrained(folder, max_shard_size="100KB")
        assert (folder / "model.safetensors.index.json").exists()
    ours = Translator.load(folder)
    assert ours.models[0].encoder.embed_tokens.weight is ours.models[0].decoder.output_projection.weight
    torch.testing.assert_close(
        scores(folder), scores(imported("marian")), atol=0.5 if form == "float16" else 1e-4, rtol=0
    )


class _Planted:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_no_code_of_a_repository_runs(copied, imported, tmp_path):
    folder, sign = copied("marian"), tmp_path / "ran"
    (folder / "own.py").write_text(f"import os; os.mkdir({str(sign)!r})")
    change(folder / "config.json", auto_map={"AutoConfig": "own.Config", "AutoModelForSeq2SeqLM": "own.Model"})
    assert scores(folder).equal(scores(imported("marian")))
    (folder / "model.safetensors").unlink()
    torch.save({"weight": _Planted(sign)}, folder / "pytorch_model.bin")
    assert "is refused" in refusal(folder, tmp_path / "out") and not sign.exists()


@pytest.mark.parametrize(
    ("name", "file", "settings", "problem"),
    [
        ("bart", "config.json", {"model_type": "pegasus"}, "'pegasus', and that is not a supported family; choose"),
        ("bart", "config.json", {"architectures": ["BartForSequenceClassification"]}, "writes no text"),
        ("mbart-50", "tokenizer_config.json", {"tokenizer_class": "MBartTokenizer"}, "with a MBartTokenizer"),
        ("nllb", "tokenizer_config.json", {"legacy_behaviour": True}, "puts its language tag last"),
        ("bart", "config.json", {"activation_function": "mish"}, "the activation 'mish'"),
        ("bart", "config.json", {"d_model": None}, "has no 'd_model'"),
        ("bart", "config.json", {"decoder_layers": 3}, "lack decoder.layers.2."),
        ("bart", "config.json", {"encoder_ffn_dim": 64}, "fc1.weight is [48, 32], and its config says [64, 32]"),
        ("marian", "vocab.json", {"▁more": 5000}, "no row for the token '▁more'"),
        ("fsmt", "generation_config.json", {"decoder_start_token_id": 7}, "decoder_start_token_id that no FSMT"),
    ],
)
def test_a_model_that_cannot_be_imported_says_why(name, file, settings, problem, copied, tmp_path):
    folder = copied(name)
    change(folder / file, **settings)
    assert problem in refusal(folder, tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "file"),
    [("marian", file) for file in ("config.json", "vocab.json", "source.spm", "model.safetensors")]
    + [("nllb", "tokenizer.json")],
)
def test_a_damaged_or_missing_file_is_named(name, file, copied, tmp_path):
    folder = copied(name)
    (folder / file).write_bytes((folder / file).read_bytes()[:333])
    assert f"{file} is cut short or damaged" in refusal(folder, tmp_path / "out")
    (folder / file).write_text("version https://git-lfs.github.com/spec/v1\n")
    assert f"{file} is a Git LFS pointer" in refusal(folder, tmp_path / "out")
    (folder / file).unlink()
    assert f"has no {file}" in refusal(folder, tmp_path / "out")


def test_an_import_overwrites_only_an_earlier_import(copied, tmp_path):
    folder = copied("bart")
    (tmp_path / "model.pt").write_text("mine")
    for output in (tmp_path, folder):
        assert "choose another --output" in neuron_steer("import-model", folder, "--output", output).error
    assert "is on this disk" in refusal(folder, tmp_path / "out", "--revision=main")


def test_the_cache_follows_a_folder_that_is_saved_again_and_mends_itself(copied, cache):
    folder = copied("marian")
    before, weights = scores(folder), safetensors.torch.load_file(folder / "model.safetensors")
    safetensors.torch.save_file(weights | {"final_logits_bias": -weights["final_logits_bias"]}, folder / "other")
    (folder / "other").replace(folder / "model.safetensors")
    after = scores(folder)
    (kept,) = cache.glob("marian-*")
    (kept / "target.spm").unlink()
    assert not after.equal(before) and scores(folder).equal(after)


def test_a_t5_folder_of_the_first_release_still_loads(copied, cache, hub):
    from tests import pretrained

    folder, old = copied("t5"), cache / "google-t5--t5-small-de"
    (folder / "spiece.model").write_bytes(pretrained.t5_pieces())
    assert neuron_steer("import-model", folder, "--output", old).status == 0
    wanted, state = scores(old), torch.load(old / "model.pt", weights_only=True)
    for key in ("head_width", "activation", "gated", "tied_output", "scaled_output", "output_bias"):
        del state["cfg"]["model"][key]
    torch.save(state, old / "model.pt")
    (old / "import.json").rename(old / ".imported")
    assert scores("t5-small").equal(wanted) and not hub
