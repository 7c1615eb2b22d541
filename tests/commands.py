"""Running fairseq's commands and neuron-steer from tests."""

import contextlib
import importlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

from tests.support import ROOT

PLUGIN = str(ROOT / "fairseq_neuron_steer")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def fields(self, kind):
        """fairseq's lines of one kind (H, D, P, A), in input order, as lists of their tab-separated fields."""
        rows = [line.split("\t") for line in self.out.splitlines() if line.startswith(f"{kind}-")]
        return [row[1:] for row in sorted(rows, key=lambda row: int(row[0][2:]))]

    @property
    def texts(self):
        assert self.status == 0, self.err
        return [text for _, text in self.fields("D")]

    @property
    def scores(self):
        assert self.status == 0, self.err
        return [float(score) for score, _ in self.fields("H")]

    @property
    def lines(self):
        assert self.status == 0, self.err
        return self.out.splitlines()

    @property
    def error(self):
        """The one line of a refusal."""
        errors = [line for line in self.err.splitlines() if line.startswith("neuron-steer: error: ")]
        assert self.status != 0 and len(errors) == 1, self
        return errors[0]


def captured(call, stdin):
    out, err, status = io.StringIO(), io.StringIO(), 0
    if isinstance(stdin, str | bytes):
        stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin if isinstance(stdin, bytes) else stdin.encode())))
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch("sys.stdin", stdin),
    ):
        try:
            call()
        except SystemExit as exit:
            status = exit.code
    return Outcome(status, out.getvalue(), err.getvalue())


def neuron_steer(*words, stdin=""):
    from fairseq_neuron_steer.cli.main import main

    return captured(lambda: main([str(word) for word in words]), stdin)


def folder_flags(folder):
    checkpoints = ":".join(str(file) for file in sorted(folder.glob("model*.pt")))
    return [str(folder), "--path", checkpoints, "-s", "en", "-t", "de", "--cpu", "--num-workers=0"]


def _run(command, words, stdin):
    with mock.patch("sys.argv", ["fairseq", *map(str, words)]):
        return captured(lambda: importlib.import_module(f"fairseq_cli.{command}").cli_main(), stdin)


def fairseq(command, folder, *flags, stdin=""):
    """fairseq-generate or fairseq-interactive in this process, with the plugin."""
    return _run(command, [*folder_flags(folder), "--user-dir", PLUGIN, *flags], stdin)


def stock_fairseq(runs):
    """Outcomes of (command, folder, flags) in a process that never imports the plugin."""
    jobs = [(command, [*folder_flags(folder), *map(str, flags)]) for command, folder, flags in runs]
    done = subprocess.run(
        [sys.executable, "-m", "tests.commands"], input=json.dumps(jobs), cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return [Outcome(0, out, "") for out in json.loads(done.stdout.splitlines()[-1])]


if __name__ == "__main__":
    import argparse

    import torch
    from fairseq.logging import meters

    # The least that stock fairseq needs to load its own checkpoints and keep its last batch.
    torch.serialization.add_safe_globals([argparse.Namespace, meters.AverageMeter, meters.TimeMeter])
    jobs = json.load(sys.stdin)
    outputs = [_run(command, [*words, "--required-batch-size-multiple=1"], "").out for command, words in jobs]
    assert "fairseq_neuron_steer" not in sys.modules
    print(json.dumps(outputs))
