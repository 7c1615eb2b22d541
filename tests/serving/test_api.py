import contextlib
import io
import json
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_neuron_steer.engine.cpu.decoding import Decoding
from fairseq_neuron_steer.experiments.model import ModelSource
from fairseq_neuron_steer.serving import snippets
from fairseq_neuron_steer.serving.loading import Served
from fairseq_neuron_steer.serving.schemas import Translate
from tests import toy as grammar
from tests.commands import neuron_steer
from tests.serving.client import answer_of, eventually, serving

LINES = grammar.sentences(40)


def test_requests_that_arrive_together_keep_their_own_edits(client, model, files):
    choices, asked, expected = random.Random(0), [], []
    for line in LINES:
        edits = {name: choices.choice([-2, 1, 3]) for name in ("up", "down") if choices.random() < 0.6}
        clamps, raw = {"1:3": 40.0} if choices.random() < 0.3 else {}, choices.random() < 0.3
        asked.append({"text": [line], "edits": edits, "clamps": clamps, "raw": raw})
        own = model.steered(*(files / f"{name}.pt" for name in edits), strength=list(edits.values()), set=clamps)
        (result,) = own.results([line], raw=raw)
        expected.append((result.text, result.status))
    with ThreadPoolExecutor(len(asked)) as threads:
        answers = list(threads.map(lambda body: client.get("/translate", **body)["results"][0], asked))
    assert [(answer["text"], answer["status"]) for answer in answers] == expected
    assert [text for text, _ in expected] != model.translate(LINES)


def test_requests_that_wait_together_share_a_batch(client, loaded, gate, monkeypatch):
    step, sizes = Decoding.step, []
    monkeypatch.setattr(Decoding, "step", lambda self, team: (sizes.append(len(self.jobs)), step(self, team))[1])
    monkeypatch.setattr("torch.get_num_threads", lambda: 1)
    calls = [client.start("/translate", {"text": LINES[0], "edits": {"gate": 2}})]
    assert gate.reached.wait(60)
    calls += [client.start("/translate", {"text": LINES[n], "edits": {"up": n}, "beam": n}) for n in range(1, 5)]
    eventually(lambda: len(loaded[0].model.engine.fast_path().scheduler()._queue) == 4)
    gate.open.set()
    assert [answer_of(call)[0] for call in calls] == [200] * 5 and max(sizes) == 5


def test_many_lines_come_back_in_order_each_with_its_own_aim(client, model, files):
    lines, words = [*LINES, "", *LINES[:30]], [[n % 4] if n % 5 else [] for n in range(71)]
    expected = model.steered(files / "up.pt", strength=3, words=words).translate(lines)
    assert client.texts(text=lines, edits={"up": {"strength": 3, "words": words}}) == expected


def test_text_that_looks_like_settings_stays_text(client):
    typed = f"up=9\t{LINES[0]}\n"
    assert client.get("/compare", text=typed, edits={"up": 0})["words"] == [typed.split()]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"edits": {"FILES/up.pt": 1}}, "is not loaded; choose from up, down, gate"),
        ({"edits": {"informal": 1}}, "is not loaded"),
        ({"edits": {"up": {"words": "FILES/reference.en"}}}, "edits.up.words: Input should be a valid list"),
        ({"clamps": {"FILES/last.json:10%": 0}}, "is not one neuron"),
        ({"clamps": {"9:0": 0}}, "there is no layer 9"),
        ({"clamps": {"\ud800": 0}}, "unicode"),
        ({"edits": {"up": float("nan")}}, "finite"),
        ({"edits": {"up": 1e99}}, "float32"),
        ({"edits": {"up": 3e38}}, "overflow"),
        ({"edits": {"up": {"words": [[0], [1]]}}}, "2 lists for 1 lines"),
        ({"edits": {"up": {"words": [[50]]}}}, "there is no word 50"),
        ({"edit": {"up": 1}}, "edit: Extra inputs"),
        ({"beam": 1000}, "beam: "),
        ({"text": ["a " * 3000]}, "at most 5000 characters"),
        ('{"text": [', "must be a JSON object"),
    ],
)
def test_a_bad_request_gets_one_line_that_says_why(client, files, body, message):
    content = json.dumps({"text": LINES[:1]} | body) if isinstance(body, dict) else body
    status, answer = client.ask("/translate", content.replace("FILES", str(files)))
    assert status == 422 and message in answer["detail"] and "\n" not in answer["detail"]


def as_the_shell_reads(command):
    """The arguments and the input that neuron-steer would get."""
    script = f"function neuron-steer {{ printf '%s\\0' \"$@\"; cat; }}\n{command}"
    *words, text = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout.decode().split("\0")
    return words, text


@pytest.mark.parametrize(
    "body",
    [
        {"edits": {"up": -2, "down": 1}, "clamps": {"ffn/1:3": -40.5}, "beam": 1},
        {"edits": {"up": {"strength": 3, "words": [[1, 4], [], []]}, "down": {"words": [[], [], [0]]}}, "raw": True},
        {"edits": {"up": {"words": [[], [], [2]]}, "down": 2}},
    ],
)
def test_the_command_and_the_python_print_what_the_server_answers(client, body):
    body["text"] = [LINES[0], "", f"{LINES[1]} it's $(echo x) `y` %s \\n"]
    texts, answer = client.texts(**body), client.get("/compare", **body)
    assert texts != client.texts(text=body["text"])
    words, text = as_the_shell_reads(answer["command"])
    assert neuron_steer(*words, stdin=text).lines == texts
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(answer["python"], {})
    assert printed.getvalue().splitlines() == texts
    for side, expected in (("steered", texts), ("plain", client.texts(**body | {"edits": {}, "clamps": {}}))):
        assert " ".join("".join(part for part, _ in each[side]) for each in answer["sentences"]).split() == (
            " ".join(expected).split()
        )


@settings(max_examples=30)
@given(st.lists(st.text("-%s\\n'\"$`!;|*# ä😀", max_size=12), min_size=1, max_size=3))
def test_the_shell_hands_any_text_over_as_it_is(lines):
    command = snippets.command(Translate(text=lines, beam=5), ModelSource("-my model", lines[0]), {})
    words, text = as_the_shell_reads(command)
    assert text == "".join(f"{line}\n" for line in lines)
    assert words[1] == "--model=-my model" and words[2:] in (["--checkpoint", lines[0]], [f"--checkpoint={lines[0]}"])


@pytest.mark.parametrize("site", ["layer", "ffn"])
def test_a_neuron_and_a_words_responders_are_those_of_the_recorded_activations(client, model, files, site):
    answer = client.get("/neuron", text=LINES[:2], neuron=f"{site}/1:5")
    reference = np.concatenate(list(model.activations((files / "reference.en").read_text().splitlines(), site)), axis=1)
    mean, spread = reference.mean(axis=1), reference.std(axis=1)
    assert (answer["mean"], answer["spread"]) == pytest.approx((mean[1, 5], spread[1, 5]), abs=1e-4)
    for line, words, values in zip(LINES, answer["lines"], model.activations(LINES[:2], site), strict=False):
        assert [word["text"] for word in words] == line.split()
        np.testing.assert_allclose([word["value"] for word in words], values[1, :, 5], atol=1e-4)
        z = np.divide(values[:, 1] - mean, spread, out=np.zeros_like(mean), where=spread > 0).ravel()
        np.testing.assert_allclose(words[1]["responses"], z[words[1]["responders"]], rtol=1e-3)
        np.testing.assert_allclose(np.abs(words[1]["responses"]), np.sort(abs(z))[:-9:-1], rtol=1e-3)


def test_a_model_that_cannot_read_the_packaged_text_is_measured_on_the_request(toy, model):
    with serving(Served(ModelSource(str(toy("post"))), raw=True, beam=1).load()) as client:
        assert client.get("/model")["edits"] == []
        (values,) = model.activations(LINES[:1])
        assert client.get("/neuron", text=LINES[0], neuron="0:2")["mean"] == pytest.approx(values[0, :, 2].mean(), 1e-3)
        assert client.get("/compare", text=LINES[0])["command"].split()[-4:] == ["--beam", "1", "\\", "--raw"]
