"""The manual's examples print what it shows, its links lead somewhere, and it names every flag.

A code block marked `quick` is run. It must print the `text` block that comes next, or nothing if none does.
There, `...` stands for any text. A page's blocks run in order, in one folder in which the demo has run.
"""

import contextlib
import doctest
import importlib
import re
import runpy
import shlex
import subprocess
from unittest import mock

import pytest

from fairseq_neuron_steer.edits.interventions import REGISTERED_EDITS
from fairseq_neuron_steer.edits.settings import RecordSettings, RunSettings, SteeringSettings
from fairseq_neuron_steer.language.pipelines import has_pipeline
from tests.commands import PLUGIN, Outcome, captured, neuron_steer
from tests.support import ROOT

PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def blocks(page):
    return re.findall(r"(?ms)^```([^\n]*)\n(.*?)^```", PAGES[page])


def outputs(page):
    return [text for kind, text in blocks(page) if kind == "text"]


def assert_shown(shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, flags), f"shown:\n{shown}\nprinted:\n{printed}"


def program(command, stdin):
    """Ours and fairseq's run in this process, since starting them takes longer than any example."""
    name, *words = shlex.split(command, comments=True)
    # Once the plugin is imported, fairseq knows it only by its full path.
    words = [PLUGIN if word == "fairseq_neuron_steer" else word for word in words]
    if name == "neuron-steer":
        outcome = neuron_steer(*words, stdin=stdin)
    elif name.startswith("fairseq-"):
        with mock.patch("sys.argv", [name, *words]):
            outcome = captured(importlib.import_module(name.replace("-", "_cli.")).cli_main, stdin)
    else:
        done = subprocess.run(["sh", "-c", command], input=stdin, capture_output=True, encoding="utf-8")
        outcome = Outcome(done.returncode, done.stdout, done.stderr)
    assert not outcome.status, f"{command}\n{outcome.err}"
    return outcome


def shell(code):
    """Each pipeline's output, and then our messages. fairseq's log is left out."""
    printed = ""
    for pipeline in re.sub(r"\\\n|(?<=\|)\n", " ", code).splitlines():
        text = messages = ""
        for command in pipeline.split(" | "):
            outcome = program(command, text)
            text = outcome.out
            messages += "".join(re.findall(r"(?m)^neuron-steer: .*\n", outcome.err))
        printed += text + messages
    return printed


def python(code):
    return captured(lambda: exec(code, {}), "").out


RUNNERS = {"sh quick": shell, "python quick": python}


@contextlib.contextmanager
def checkout(folder, *more):
    for path in (ROOT / "user_dir_examples", *more):
        (folder / path.name).symlink_to(path)
    with pytest.MonkeyPatch.context() as patch, mock.patch.dict(REGISTERED_EDITS):
        patch.chdir(folder)
        yield


@pytest.fixture(scope="module")
def demo(tmp_path_factory, t5):
    """The folder that it leaves, and what it prints. `t5` keeps the notices of a first use out of the examples."""
    if not has_pipeline("de") or not has_pipeline("en"):
        pytest.skip("the spaCy pipelines are not installed")
    folder, main = tmp_path_factory.mktemp("demo"), runpy.run_path(str(ROOT / "scripts/demo.py"))["main"]
    with checkout(folder):
        outcome = captured(lambda: main(lambda command, text: program(command, text).out), "")
    assert not outcome.status
    return folder / "build", outcome.out


def test_the_demo_prints_the_german_in_the_readme(demo):
    assert demo[1].strip() == outputs("README.md")[0].strip()


@pytest.mark.parametrize("page", [page for page in PAGES if any(kind in RUNNERS for kind, _ in blocks(page))])
def test_examples_print_what_the_page_shows(page, demo, tmp_path):
    found = blocks(page)
    with checkout(tmp_path, demo[0]):
        for (kind, code), (next_kind, shown) in zip(found, [*found[1:], ("", "")], strict=True):
            if kind in RUNNERS:
                assert_shown(shown if next_kind == "text" else "", RUNNERS[kind](code))


def test_the_tutorial_shows_the_report_of_a_real_fit():
    """Fitting takes minutes, but a ready file holds the report that its `fit` printed."""
    from fairseq_neuron_steer import Steering
    from fairseq_neuron_steer.fitting.summary import summary

    report = summary(Steering.load(ROOT / "user_dir_examples/t5-small/passive2active.pt"))
    assert_shown(outputs("docs/own-checkpoint.md")[1], report)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], name


def test_every_flag_is_documented():
    flags = [flag for settings in (SteeringSettings, RecordSettings, RunSettings) for flag in settings.by_flag()]
    assert [flag for flag in flags if f"`--{flag}" not in PAGES["docs/flags.md"]] == []
