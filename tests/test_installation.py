"""The package as a stranger gets it: built from the sdist, installed apart from the clone."""

import os
import shutil
import subprocess
import sys
import zipfile
from unittest import mock

import pytest

from fairseq_neuron_steer import Activations
from tests.commands import neuron_steer
from tests.support import ROOT

SOURCES = [
    "fairseq_neuron_steer",
    "user_dir_examples",
    "setup.cfg",
    "setup.py",
    "pyproject.toml",
    "MANIFEST.in",
    "README.md",
    "LICENSE",
]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The unpacked wheel, which `build` makes from the sdist."""
    folder = tmp_path_factory.mktemp("package")
    (folder / "source").mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / "source" / name)
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, folder / "source"]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder / "site"


def files_under(folder):
    return {
        file.relative_to(folder) for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts
    }


def test_the_wheel_holds_every_file_of_the_package_and_the_ready_files(installed):
    package = installed / "fairseq_neuron_steer"
    assert files_under(ROOT / "fairseq_neuron_steer") <= files_under(package)
    examples = ROOT / "user_dir_examples"
    assert files_under(package / "ready") == {file.relative_to(examples) for file in examples.glob("*/*.pt")}


def test_the_installed_package_steers_by_name_and_dumps_from_another_folder(installed, t5, tmp_path):
    folder = t5.folder.path
    command = [
        sys.executable,
        "-m",
        "fairseq_cli.interactive",
        folder,
        "--path",
        folder / "model.pt",
        "-s",
        "en",
        "-t",
        "de",
    ]
    command += ["--bpe=sentencepiece", "--sentencepiece-model", folder / "sentencepiece.bpe.model"]
    command += [
        "--user-dir",
        installed / "fairseq_neuron_steer",
        "--steer-vector=passive2active",
        "--dump-activations=run.hdf5",
    ]
    line = "The window was opened by the teacher."
    environment = os.environ | {"PYTHONPATH": str(installed)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, input=line, capture_output=True, text=True)
    assert "Lehrer" in done.stdout and "wurde" not in done.stdout, done.stderr
    with Activations.open(tmp_path / "run.hdf5") as run:
        assert run.words(0) == line.split()


def test_a_command_whose_extra_is_missing_names_it(toy):
    without = dict.fromkeys(["dask", "distributed", "dask.distributed"])
    with mock.patch.dict(sys.modules, without):
        sys.modules.pop("fairseq_neuron_steer.experiments.cluster", None)
        assert "'.[cluster]'" in neuron_steer("translate", "--model", toy("post"), "--cluster", "127.0.0.1:1").error
