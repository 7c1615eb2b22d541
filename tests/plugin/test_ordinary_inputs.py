"""Text as people save it, through fairseq-interactive, translate and record; and runs that fail."""

import contextlib
import shutil
import signal
import subprocess
import sys

import pytest

from fairseq_neuron_steer import Activations
from tests.commands import fairseq, neuron_steer
from tests.toy import sentences

FIRST, SECOND = sentences(2)
OVERLONG = f"{FIRST}\n{'fox ' * 200}\n{SECOND}\n"
MAIN = "from fairseq_neuron_steer.cli.main import main; main()"
SKIP = "--skip-invalid-size-inputs-valid-test"


@pytest.fixture(params=["interactive", "translate"])
def translate(request, toy, tmp_path):
    def run(content, *flags):
        path = tmp_path / "input.en"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if request.param == "translate":
            outcome = neuron_steer("translate", "--model", toy("post"), "--input", path, *flags)
            return outcome, outcome.out.splitlines()
        outcome = fairseq("interactive", toy("post"), "--input", path, "--buffer-size=9", "--batch-size=9", *flags)
        return outcome, [text for _, text in outcome.fields("D")]

    return run


@pytest.mark.parametrize(
    "content",
    [
        f"\ufeff{FIRST}\r\n{SECOND}\r\n".encode(),
        f"{FIRST}\r{SECOND}\r".encode(),
        f"{FIRST}\n{SECOND}".encode("utf-16"),
        f"{FIRST.replace(' ', chr(13), 1)}\n{SECOND.replace(' ', chr(0x2028), 1)}\n".encode(),
    ],
)
def test_saved_forms_of_a_text_give_the_clean_result(translate, content):
    assert translate(content)[1] == sentences(2, suffix="_de")


def test_blank_lines_stay_blank_and_have_no_words(translate, tmp_path):
    _, lines = translate(f"{FIRST}\n\n  \n{SECOND}\n\n", "--dump-activations", tmp_path / "run.hdf5")
    assert [bool(line) for line in lines] == [True, False, False, True, False]
    with Activations.open(tmp_path / "run.hdf5") as run:
        assert [values.shape[1] for values in run] == [len(FIRST.split()), 0, 0, len(SECOND.split()), 0]


def test_another_encoding_is_named_with_its_line(translate):
    content = f"{FIRST}\nThe café .\n"
    outcome, lines = translate(content.encode("latin-1"))
    assert "line 2" in outcome.error and "--encoding" in outcome.error and not lines
    assert translate(content.encode("latin-1"), "--encoding=latin-1")[1] == translate(content)[1]


def test_control_tokens_in_text_are_unknown_words(translate):
    _, lines = translate("".join(f"The {word} saw the fox .\n" for word in ("</s>", "<pad>", "<s>", "zebra")))
    assert len(lines) == 4 and len(set(lines)) == 1


def test_an_overlong_line_is_named_or_left_empty(translate):
    outcome, lines = translate(OVERLONG)
    assert "line 2" in outcome.error and "128" in outcome.error and not lines
    outcome, lines = translate(OVERLONG, SKIP)
    assert lines == [sentences(2, suffix="_de")[0], "", sentences(2, suffix="_de")[1]]
    assert outcome.err.count("line 2: ") == 1


def test_an_overlong_line_of_binarised_data_keeps_its_place(toy, tmp_path):
    for lang in ("en", "de"):
        (tmp_path / f"dict.{lang}.txt").write_bytes((toy("post") / f"dict.{lang}.txt").read_bytes())
    (tmp_path / "model.pt").symlink_to(toy("post") / "model.pt")
    (tmp_path / "test.en-de.en").write_text(OVERLONG + "\n")
    assert "line 2" in fairseq("generate", tmp_path, "--dataset-impl=raw").error
    assert [bool(text) for text in fairseq("generate", tmp_path, "--dataset-impl=raw", SKIP).texts] == [1, 0, 1, 0]


def test_a_translation_that_is_cut_off_is_named(toy):
    assert (
        "line 1: the translation was cut off" in fairseq("interactive", toy("post"), "--max-len-b=3", stdin=FIRST).err
    )
    assert "cut off" not in fairseq("interactive", toy("post"), stdin=FIRST).err


def test_an_output_that_is_also_an_input_is_refused(toy, tmp_path, vector):
    text = tmp_path / "input.en"
    text.write_text(FIRST)
    (tmp_path / "link").symlink_to(text)
    model = ["--model", toy("post"), "--input", text]
    for outcome in (
        neuron_steer("translate", *model, "--output", tmp_path / "link"),
        neuron_steer("record", *model, "--steer-vector", vector, "--output", vector),
        fairseq("interactive", toy("post"), "--input", text, "--dump-activations", text),
    ):
        assert "choose another output" in outcome.error
    assert text.read_text() == FIRST


def test_a_failed_run_leaves_earlier_results_as_they_were(toy, tmp_path):
    output, dump = tmp_path / "out.de", tmp_path / "run.hdf5"
    for earlier in (output, dump):
        earlier.write_text("earlier")
    flags = ["--output", output, "--dump-activations", dump, "--batch-size=1"]
    assert "line 2" in neuron_steer("translate", "--model", toy("post"), *flags, stdin=OVERLONG).error
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"out.de": "earlier", "run.hdf5": "earlier"}


@pytest.fixture(scope="module")
def started(toy, tmp_path_factory):
    """By name, a running command and its own folder. All start at once, since starting is most of their time."""
    folders = {name: tmp_path_factory.mktemp(name) for name in ("sigterm", "pipe", "disk", "hangup")}
    (folders["disk"] / "run.hdf5").write_text("earlier")
    small_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)); "
    commands = {
        "sigterm": ("", "interactive", "--dump-activations", folders["sigterm"] / "run.hdf5"),
        "pipe": ("", "translate"),
        "disk": (small_disk, "record", "--output", folders["disk"] / "run.hdf5"),
        "hangup": ("", "translate", "--dump-activations", folders["hangup"] / "run.hdf5"),
    }
    pipes, found = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE), {}
    with contextlib.ExitStack() as stack:
        for name, (before, *words) in commands.items():
            words = [sys.executable, "-c", before + MAIN, *words, "--model", toy("post")]
            found[name] = stack.enter_context(subprocess.Popen(words, text=True, **pipes)), folders[name]
            stack.callback(found[name][0].kill)
        yield found


def test_sigterm_keeps_finished_lines_and_leaves_no_dump(started):
    process, folder = started["sigterm"]
    process.stdin.write(FIRST + "\n")
    process.stdin.flush()
    assert next(line for line in process.stdout if line.startswith("D-0")).endswith(
        sentences(1, suffix="_de")[0] + "\n"
    )
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 143
    assert "stopped by SIGTERM" in process.communicate()[1].splitlines()[-1]
    assert not list(folder.iterdir())


def test_a_closed_pipe_gets_one_line(started):
    process, _ = started["pipe"]
    process.stdout.close()
    process.stdin.write(FIRST + "\n")
    process.stdin.close()
    assert process.stderr.read().splitlines() == [
        "neuron-steer: error: the program reading the output closed the pipe before the end"
    ]
    assert process.wait() == 141


def test_a_full_disk_gets_one_line_and_keeps_the_earlier_dump(started):
    process, folder = started["disk"]
    _, errors = process.communicate("\n".join(sentences(300)))
    assert process.returncode == 1 and len(errors.splitlines()) == 1 and "run.hdf5: no room" in errors
    assert [file.read_text() for file in folder.iterdir()] == ["earlier"]


def test_the_first_unknown_word_of_a_word_level_model_is_named(translate):
    outcome, _ = translate(f"{FIRST}\nThe fox saw the dog.\nThe cat .\n")
    assert "line 2: 'dog.' is not in the model's dictionary" in outcome.err and "cat" not in outcome.err


def test_a_folder_that_does_not_tell_its_languages_asks_for_them(toy, tmp_path):
    for name in ("model.pt", "dict.en.txt", "dict.de.txt"):
        (tmp_path / name).symlink_to(toy("post") / name)
    assert "-s and -t" in neuron_steer("translate", "--model", tmp_path).error
    assert neuron_steer("translate", "--model", tmp_path, "-s", "en", "-t", "de", stdin=FIRST).lines
    assert "no such folder" in neuron_steer("translate", "--model", tmp_path, "--user-dir", tmp_path / "gone").error


def test_an_output_on_standard_input_or_on_the_binarised_data_is_refused(toy, tmp_path):
    text, folder = tmp_path / "a.en", shutil.copytree(toy("post"), tmp_path / "model")
    text.write_text(FIRST)
    with open(text) as stream:
        refused = neuron_steer("record", "--model", folder, "--output", text, stdin=stream)
    assert "choose another output" in refused.error and text.read_text() == FIRST
    for name in ("test.en-de.en.bin", "test.en-de.de.idx", "dict.en.txt"):
        assert "choose another output" in fairseq("generate", folder, "--dump-activations", folder / name).error
        assert "choose another output" in neuron_steer("record", "--model", folder, "--output", folder / name).error
    for _ in range(2):
        assert fairseq("generate", folder, "--dump-activations", folder / "test.en-de.hdf5").status == 0


def test_piped_lines_are_answered_as_they_come_and_a_hangup_leaves_nothing(started):
    process, folder = started["hangup"]
    for line, wanted in zip(sentences(2), sentences(2, suffix="_de"), strict=True):
        process.stdin.write(line + "\n")
        process.stdin.flush()
        assert process.stdout.readline() == wanted + "\n"
    process.send_signal(signal.SIGHUP)
    assert process.wait() == 129 and not list(folder.iterdir())
    assert "stopped by SIGHUP" in process.communicate()[1]


def test_settings_in_a_line_never_reach_the_translation(translate, vector):
    outcome, lines = translate(f"{FIRST}\npush=1\t{SECOND}\n", "--steer-vector", vector)
    assert "line 2" in outcome.error and "--steer-inline" in outcome.error and not lines
    outcome, lines = translate(f"push@1\t{SECOND}\n", "--steer-vector", vector, "--steer-inline")
    assert "line 1" in outcome.error and "NAME=STRENGTH" in outcome.error and not lines


def test_a_huge_word_is_not_echoed_whole(translate):
    outcome, _ = translate(f"The {'x' * 50_000} .\n")
    assert "xxx…xxx" in outcome.err and "x" * 100 not in outcome.err


def test_a_value_past_float32_is_refused(translate):
    assert "float32" in translate(FIRST, "--set-neurons=0:1=1e39")[0].error


@pytest.mark.parametrize("speed", [[], ["--no-fast-path"]])
def test_unknown_words_are_replaced_from_the_source(toy, tmp_path, speed):
    lines, flags = "zebra\nokapi okapi okapi\n", ["--unkpen=-99", "--max-len-b=2", "--buffer-size=2", "--batch-size=2"]
    copied = fairseq("interactive", toy("post"), *flags, *speed, "--replace-unk", stdin=lines)
    assert copied.texts == ["zebra zebra", "okapi okapi"]
    (tmp_path / "words").write_text("zebra Zebra\n")
    looked_up = fairseq("interactive", toy("post"), *flags, *speed, "--replace-unk", tmp_path / "words", stdin=lines)
    assert looked_up.texts == ["Zebra Zebra", "okapi okapi"]
    assert fairseq("generate", toy("post"), *speed, "--replace-unk").texts == fairseq("generate", toy("post")).texts
