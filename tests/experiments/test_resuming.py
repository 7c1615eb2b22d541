import pytest

from fairseq_neuron_steer import Translator
from fairseq_neuron_steer.files.output import claimed
from tests import toy as grammar
from tests.commands import neuron_steer
from tests.experiments.files import assert_same_activations, write_lines

LINES = [*grammar.sentences(30), "", *grammar.sentences(9, seed=5), ""]


def translate(folder, *flags, output="out.de"):
    files = ["--model", folder / "model", "--input", folder / "in.en", "--output", folder / output]
    return neuron_steer("translate", *files, "--beam=1", "--batch-size=2", *flags)


@pytest.fixture
def interrupted(folder, lines_run):
    write_lines(folder / "in.en", LINES)
    write_lines(folder / "out.de", ["earlier"])
    lines_run.allowed = 24
    assert "stopped by SIGINT" in translate(folder, "--resume").error
    lines_run.count, lines_run.allowed = 0, None
    return folder


def test_translate_goes_on_where_it_stopped_and_leaves_nothing_behind(interrupted, lines_run):
    assert (interrupted / "out.de").read_text() == "earlier\n"
    (interrupted / ".out.de.0123abcd.partial").touch()
    assert "24 lines were already done" in translate(interrupted, "--resume").err
    assert lines_run.count == len(LINES) - 24
    expected = Translator.load(interrupted / "model").translate(LINES, beam=1)
    assert (interrupted / "out.de").read_text("utf-8").splitlines() == expected
    assert [file.name for file in interrupted.glob("*out.de*")] == ["out.de"]


def test_verdicts_are_kept_beside_plain_text_and_come_back_whole(interrupted):
    kept = {
        line for file in interrupted.glob("out.de.resume/job-*.txt") for line in file.read_text("utf-8").split("\n")
    }
    translate(interrupted, "--resume", "--report", interrupted / "resumed.jsonl")
    translate(interrupted, "--report", interrupted / "fresh.jsonl", output="fresh.de")
    assert kept and kept <= set((interrupted / "fresh.de").read_text("utf-8").split("\n"))
    assert (interrupted / "resumed.jsonl").read_bytes() == (interrupted / "fresh.jsonl").read_bytes()


def test_work_done_under_other_settings_is_not_reused(interrupted):
    flags = ["--steer-vector", interrupted / "p2a.pt", "--steer-strength=3"]
    assert "already done" not in translate(interrupted, "--resume", *flags).err
    translate(interrupted, *flags, output="fresh.de")
    assert (interrupted / "out.de").read_bytes() == (interrupted / "fresh.de").read_bytes()


def test_changed_lines_and_damaged_work_are_done_again(interrupted):
    write_lines(interrupted / "in.en", ["The fox chased the baker .", *LINES[1:]])
    cut, altered, _ = sorted(interrupted.glob("out.de.resume/job-*.txt"), key=lambda file: -file.stat().st_mtime_ns)
    cut.write_bytes(cut.read_bytes()[:10])
    altered.write_bytes(altered.read_bytes().replace(b"Der", b"Die"))
    translate(interrupted, "--resume")
    translate(interrupted, output="fresh.de")
    assert (interrupted / "out.de").read_bytes() == (interrupted / "fresh.de").read_bytes()


def test_record_goes_on_where_it_stopped(folder, lines_run):
    lines = [*grammar.sentences(500), ""]
    write_lines(folder / "in.en", lines)
    command = ["record", "--model", folder / "model", "--input", folder / "in.en", "--sites=layer,ffn", "--resume"]
    lines_run.allowed = 300
    assert neuron_steer(*command, "--output", folder / "run.hdf5").status and not (folder / "run.hdf5").exists()
    lines_run.allowed = None
    assert "already done" in neuron_steer(*command, "--output", folder / "run.hdf5").err
    Translator.load(folder / "model").record(lines, folder / "whole.hdf5")
    assert_same_activations(folder / "run.hdf5", folder / "whole.hdf5")


def test_resuming_needs_an_output_file_of_its_own(interrupted):
    assert "give --output FILE" in neuron_steer("translate", "--model", interrupted / "model", "--resume").error
    with claimed(interrupted / "out.de.resume"):
        assert "another run is writing" in translate(interrupted, "--resume").error
