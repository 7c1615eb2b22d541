import base64
import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fairseq_neuron_steer.serving import guards, translating, workers
from fairseq_neuron_steer.serving.guards import MAX_BODY, Access
from fairseq_neuron_steer.serving.server import TOKEN_VARIABLE
from tests import toy as grammar
from tests.commands import neuron_steer
from tests.serving.client import Client, answer_of, eventually, serving
from tests.support import ROOT

LINE, TOKEN = grammar.sentences(1)[0], "a token of 16 ä's"
HELD = {"text": LINE, "edits": {"gate": 2}}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "LOCALHOST:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example", "Origin": "http://localhost.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, headers, status):
    assert client.ask("/translate", {"text": LINE}, **headers)[0] == client.ask("/", **headers)[0] == status


def test_a_token_guards_all_but_the_health_check(loaded):
    def basic(password):
        return "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()

    with serving(loaded, Access(["Steer.example"], TOKEN)) as client:
        assert {client.ask(path)[0] for path in ("/", "/docs", "/openapi.json", "/model")} == {401}
        assert client.ask("/health")[0] == 200
        for given, status in {
            f"Bearer {TOKEN}".encode(): 200,
            basic(TOKEN): 200,
            f"Bearer {TOKEN[:-1]}".encode(): 401,
            basic(""): 401,
            "Basic x": 401,
        }.items():
            assert client.ask("/translate", {"text": LINE}, Authorization=given, Host="steer.example")[0] == status


@pytest.mark.parametrize(
    ("flag", "token", "message"),
    [("--host=0.0.0.0", "", "needs a token"), ("--allow-host=a", "", "needs a token"), ("--raw", "abc", "guessed")],
)
def test_a_server_that_others_could_reach_does_not_start_without_a_token(monkeypatch, flag, token, message):
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    assert message in neuron_steer("serve", "--model=absent", flag).error


def test_a_taken_port_and_two_edits_of_one_name_are_refused(client, toy, files, tmp_path):
    assert "choose another --port" in neuron_steer("serve", "--model=absent", "--port", client.port).error
    (tmp_path / "up.pt").symlink_to(files / "down.pt")
    vectors = [f"--steer-vector={folder / 'up.pt'}" for folder in (files, tmp_path)]
    assert "a name of its own" in neuron_steer("serve", "--model", toy("post"), "--port=0", *vectors).error


def test_a_large_or_endless_body_is_refused_before_it_has_arrived(client, monkeypatch):
    body = json.dumps({"text": LINE}).ljust(MAX_BODY)
    assert client.ask("/translate", body)[0] == 200
    assert client.ask("/translate", b"", Content_Length=MAX_BODY + 1)[0] == 413
    assert client.ask("/translate", iter([body.encode(), b" "]))[0] == 413
    monkeypatch.setattr(guards, "_BODY_SECONDS", 0.05)
    assert client.ask("/translate", b"{", Content_Length=9)[0] == 408


def test_a_full_queue_is_refused_at_once_and_a_client_that_leaves_frees_its_place(loaded, gate, monkeypatch):
    monkeypatch.setattr(workers, "THREADS", 1)
    with serving(loaded, queue=2) as client:
        running = client.start("/translate", HELD)
        assert gate.reached.wait(60)
        waiting = client.start("/translate", HELD)
        client.await_requests(2)
        assert client.ask("/translate", HELD)[0] == 429
        waiting.close()
        client.await_requests(1)
        gate.open.set()
        assert answer_of(running)[0] == 200
        client.await_requests(0)
    assert gate.passed == 1


def test_the_rest_of_a_request_is_dropped_when_its_client_leaves(client, gate, monkeypatch):
    explained, signs = workers._explained, []
    monkeypatch.setattr(workers, "_explained", lambda work, left: (signs.append(left), explained(work, left))[1])
    call = client.start("/translate", HELD | {"text": [LINE] * 500})
    assert gate.reached.wait(60)
    call.close()
    assert signs[0].wait(60)
    gate.open.set()
    client.await_requests(0)
    assert gate.passed == translating._PART_LINES


def test_a_bug_is_logged_without_the_users_text(client, capsys, monkeypatch):
    monkeypatch.setattr(translating, "as_text", lambda lines: {}[lines[0]])
    status, answer = client.ask("/translate", {"text": LINE})
    log = capsys.readouterr().err
    assert status == 500 and "KeyError" in answer["detail"] and "KeyError" in log and LINE not in log


USER_DIR = """import sys, torch
from fairseq_neuron_steer.edits.interventions import Edit, register_edit

def change(layer, hidden, editable):
    if layer == 0 and editable.sum() > 20:
        print("held", flush=True)
        sys.stdin.readline()
    return torch.zeros_like(hidden)

register_edit(Edit("gate", change))
"""


def test_sigterm_finishes_what_is_running_and_no_text_is_logged(toy, model, tmp_path):
    (tmp_path / "gated").mkdir()
    (tmp_path / "gated/__init__.py").write_text(USER_DIR)
    flags = ["--model", toy("post"), "--user-dir", tmp_path / "gated", "--steer-vector=gate", "--port=0"]
    command = [sys.executable, "-c", "from fairseq_neuron_steer.cli.main import main; main()", "serve", *flags]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    line, environment = f"{LINE} {'secret ' * 20}".strip(), os.environ | {TOKEN_VARIABLE: ""}
    with (
        subprocess.Popen(command, cwd=ROOT, env=environment, text=True, **pipes) as server,
        ThreadPoolExecutor() as pool,
    ):
        try:
            client = Client(int(re.search(r"http://127\.0\.0\.1:(\d+)/", server.stdout.readline())[1]))
            assert client.ask("/translate?secret", {"text": line, "edits": {"secret": 1}})[0] == 422
            assert client.ask("/neuron", {"text": line, "neuron": "0:0"})[0] == 200
            assert client.ask("/trace", {"first": "The secret .", "second": LINE})[0] in (200, 422)
            answer = pool.submit(client.texts, text=line, edits={"gate": 1}, raw=True)
            assert server.stdout.readline() == "held\n"
            server.send_signal(signal.SIGTERM)
            eventually(lambda: is_closed(client.port))
            assert server.communicate("\n", timeout=60) == ("", "") and server.returncode == 0
            assert answer.result() == model.translate([line], raw=True)
        finally:
            server.kill()


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0
