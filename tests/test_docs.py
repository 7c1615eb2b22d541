"""The manual's quick examples run as written, its links lead somewhere, and it names every flag."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fairseq_neuron_steer.edits.settings import RecordSettings, RunSettings, SteeringSettings
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICK = [
    pytest.param(language, code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(
        re.findall(r"(?ms)^```(sh|python) quick\n(.*?)^```", page.read_text("utf-8"))
    )
]


@pytest.mark.parametrize(("language", "code"), QUICK)
def test_a_quick_example_runs(language, code, tmp_path):
    for name in ("user_dir_examples", "fairseq_neuron_steer"):
        (tmp_path / name).symlink_to(ROOT / name)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["bash", "-eo", "pipefail", "-c", code] if language == "sh" else [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_flag_is_documented():
    page = (ROOT / "docs" / "flags.md").read_text("utf-8")
    flags = [flag for settings in (SteeringSettings, RecordSettings, RunSettings) for flag in settings.by_flag()]
    assert [flag for flag in flags if f"`--{flag}" not in page] == []
