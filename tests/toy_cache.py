"""The folder of trained toy models, and a process that fills it while other tests run."""

import contextlib
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from tests import toy
from tests.support import ROOT


def missing(home):
    return [name for name in toy.RECIPES if not (home / f"{name}.done").exists()]


def folder(home, name, train):
    """Waits if another process is training this model, and trains it if that one failed."""
    with FileLock(home / f"{name}.lock"):
        if name in missing(home):
            shutil.rmtree(home / name, ignore_errors=True)
            train(name, home / name)
            (home / f"{name}.done").touch()
    return home / name


@contextlib.contextmanager
def training(home):
    if not missing(home):
        yield
        return
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen([sys.executable, "-m", __name__, home], cwd=ROOT, start_new_session=True, **quiet) as process:
        try:
            yield
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)


def _train_in_a_fork(name, path):
    """Each model starts from the same state, and none pays for the imports."""
    child = multiprocessing.get_context("fork").Process(target=toy._train_here, args=(name, path))
    child.start()
    child.join()
    if child.exitcode:
        raise SystemExit(child.exitcode)


if __name__ == "__main__":
    import fairseq_cli.preprocess
    import fairseq_cli.train  # noqa: F401
    import torch._dynamo  # noqa: F401 (the first optimiser imports it)

    for each in missing(Path(sys.argv[1])):
        folder(Path(sys.argv[1]), each, _train_in_a_fork)
