"""Against a real `dask scheduler` and two `dask worker` processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from fairseq_neuron_steer.edits.interventions import REGISTERED_EDITS
from tests import toy as grammar
from tests.commands import neuron_steer
from tests.experiments.files import HEAD, assert_same_activations, read_rows, run_sweep, write_lines

distributed = pytest.importorskip("distributed")
LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


@dataclass
class Cluster:
    address: str
    file: Path
    scheduler: subprocess.Popen
    workers: list
    logs: list


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home, processes = tmp_path_factory.mktemp("cluster"), []
    file, logs = home / "scheduler.json", [home / f"{name}.log" for name in ("scheduler", "first", "second")]

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, *LOOPBACK, f"--scheduler-file={file}"]
        with open(logs[len(processes)], "w") as log:
            environment = os.environ | {"OMP_NUM_THREADS": "1"}
            processes.append(subprocess.Popen(command, cwd=home, stdout=log, stderr=log, env=environment))

    try:
        start("scheduler", "--port=0")
        start("worker", "--nthreads=1", "--no-nanny", "--name=0")
        start("worker", "--nthreads=2", "--no-nanny", "--name=1")
        deadline = time.monotonic() + 120
        while logs[0].read_text().count("Register worker") < 2:
            assert time.monotonic() < deadline and processes[0].poll() is None, logs[0].read_text()
            time.sleep(0.1)
        yield Cluster(json.loads(file.read_text())["address"], file, processes[0], processes[1:], logs[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def corpus(prepared):
    lines = [*grammar.sentences(400), "", *grammar.sentences(99, seed=7), ""]
    words = write_lines(prepared / "many.words", ["1-3" if line else "" for line in lines])
    steering = ["--steer-vector", prepared / "p2a.pt", "--steer-strength=3", "--steer-words", words]
    return ["--model", prepared / "model", "--input", write_lines(prepared / "many.en", lines), *steering]


def test_translations_and_activations_equal_the_local_ones_and_each_worker_loads_once(
    cluster, corpus, tmp_path, lines_run
):
    def run(name, *flags):
        dump = ["--dump-activations", tmp_path / f"{name}-dump.hdf5"]
        assert neuron_steer("record", *corpus, "--output", tmp_path / f"{name}.hdf5", *flags).status == 0
        return neuron_steer("translate", *corpus, "--beam=2", "--batch-size=16", *dump, *flags).lines

    remote = run("remote", "--cluster", cluster.address)
    assert lines_run.count == 0
    assert remote == run("local")
    assert_same_activations(tmp_path / "remote.hdf5", tmp_path / "local.hdf5")
    assert_same_activations(tmp_path / "remote-dump.hdf5", tmp_path / "local-dump.hdf5")
    assert [log.read_text().count("neuron-steer: loaded") for log in cluster.logs] == [1, 1]


@pytest.mark.usefixtures("no_figures")
def test_an_edit_from_a_user_dir_runs_on_the_workers(cluster, folder):
    (folder / "erasing").mkdir()
    code = ["import fairseq_neuron_steer as f", "def erase(layer, hidden, editable): return -hidden"]
    write_lines(folder / "erasing/__init__.py", [*code, "f.register_edit(f.Edit('erase', erase))"])
    config = HEAD + "user-dir: erasing\ngrid: {steer-vector: erase}"
    assert run_sweep(folder, config, "--cluster", cluster.address).status == 0
    run_sweep(folder, config, output="local")
    del REGISTERED_EDITS["erase"]
    remote = read_rows(folder / "out/results.csv")
    assert remote == read_rows(folder / "local/results.csv") and remote[1]["changed"] == "24"


def test_a_workers_refusal_and_a_workers_other_model_are_one_line_each(cluster, corpus, tmp_path, monkeypatch):
    overflow = ["--set-neurons=1:0=1e6", "--dtype=float16", "--output", tmp_path / "run.hdf5"]
    assert "range of float16" in neuron_steer("record", *corpus, *overflow, "--cluster", cluster.file).error
    monkeypatch.setattr("fairseq_neuron_steer.experiments.model.file_digest", lambda _: "another file")
    assert "not the same as here" in neuron_steer("translate", *corpus, "--cluster", cluster.address).error


@pytest.mark.usefixtures("no_figures")
def test_a_sweep_equals_the_local_one_when_a_busy_worker_is_killed(cluster, folder, monkeypatch):
    from fairseq_neuron_steer.experiments.store import Store

    put, killed = Store.put, []
    config = HEAD + "grid: {steer-vector: p2a.pt, steer-direction: random, steer-strength: 3, steer-seed: 0-14}"

    def put_and_kill(store, *args):
        put(store, *args)
        if not killed:
            with distributed.Client(cluster.address, set_as_default=False) as client:
                names = {address: about["name"] for address, about in client.scheduler_info()["workers"].items()}
                holders = [address for address, keys in client.has_what().items() if keys]
                busy = [address for address, keys in client.processing().items() if keys]
            killed.append(cluster.workers[int(names[(busy + holders)[0]])])
            killed[0].kill()

    with monkeypatch.context() as patch:
        patch.setattr(Store, "put", put_and_kill)
        assert "16 translated" in run_sweep(folder, config, "--cluster", cluster.address).lines[0]
    assert killed[0].wait() != 0
    run_sweep(folder, config, output="local")
    assert read_rows(folder / "out/results.csv") == read_rows(folder / "local/results.csv")


def test_workers_that_pause_for_memory_are_one_line(cluster, corpus, monkeypatch):
    def limit_memory(dask_worker, limit):
        dask_worker.memory_manager.memory_limit = limit

    monkeypatch.setattr("fairseq_neuron_steer.experiments.cluster._PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr("fairseq_neuron_steer.experiments.cluster.PAUSE_SECONDS", 1)
    with distributed.Client(cluster.address, set_as_default=False) as client:
        client.run(limit_memory, limit=1_000_000)
        while any(about["status"] != "paused" for about in client.scheduler_info()["workers"].values()):
            time.sleep(0.1)
        try:
            assert "paused for want of memory" in neuron_steer("translate", *corpus, "--cluster", cluster.address).error
        finally:
            client.run(limit_memory, limit=1 << 40)


def test_a_scheduler_that_goes_away_is_one_line(cluster, corpus, monkeypatch):
    from fairseq_neuron_steer.experiments.cluster import Cluster as Client

    wait = Client._wait

    def kill_and_wait(runner, future):
        cluster.scheduler.kill()
        return wait(runner, future)

    monkeypatch.setattr(Client, "_wait", kill_and_wait)
    monkeypatch.setattr("fairseq_neuron_steer.experiments.cluster.CONNECT_SECONDS", 2)
    assert "went away" in neuron_steer("translate", *corpus, "--batch-size=2", "--cluster", cluster.address).error


def test_an_address_with_no_scheduler_is_refused(corpus, monkeypatch):
    monkeypatch.setattr("fairseq_neuron_steer.experiments.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        assert "no Dask scheduler answers" in neuron_steer("translate", *corpus, "--cluster", address).error
    assert "neither a file nor an address" in neuron_steer("translate", *corpus, "--cluster", "").error


def test_a_local_run_needs_no_dask(corpus, monkeypatch):
    for name in ("dask", "distributed"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "fairseq_neuron_steer.experiments.cluster", raising=False)
    assert neuron_steer("translate", *corpus[:2], stdin="The dog saw the king .\n").lines == [
        "Der Hund sah den König ."
    ]
    assert "'cluster' extra" in neuron_steer("translate", *corpus, "--cluster", "missing.json").error
