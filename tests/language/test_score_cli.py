import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from fairseq_neuron_steer.cli.main import main

TEXT = "Die Tür wurde geöffnet.\n\nDie Lehrerin öffnet die Tür.\n"
BASELINE = "Die Tür wurde geöffnet.\n\nDie Tür wird von der Lehrerin geöffnet.\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"out.de": TEXT, "base.de": BASELINE, "short.de": "Ja.\n", "empty.de": ""}.items():
        Path(name).write_text(text, encoding="utf-8")
    Path("out.en").write_text("The door is opened by the teacher and the pupil.\n" * 3)


def run(flags):
    main(["score", *flags.split()])


def test_json_holds_rates_metrics_and_the_comparison(capsys):
    run("--input out.de --lang de --detect passive,tense --reference out.de base.de --baseline base.de --json")
    report = json.loads(capsys.readouterr().out)
    assert (report["lines"], report["blank_lines"]) == (3, 1)
    assert (report["rates"]["passive"], report["rates"]["tense=past"]) == (0.5, 0.5)
    assert report["bleu"] == pytest.approx(100) and report["signatures"]["bleu"].startswith("nrefs:2|")
    assert report["baseline"]["flips"] == {"passive": {"1->0": 1}, "tense": {}}
    assert report["baseline"]["differences"]["passive"]["difference"] == -0.5


def test_labels_are_written_a_line_for_each_line():
    run("--input out.de --lang de --detect passive --output one.txt")
    run("--input out.de --lang de --detect passive --detect tense --output two.txt")
    assert Path("one.txt").read_text() == "1\n\n0\n"
    assert Path("two.txt").read_text() == "1\tpast\n\n0\tpresent\n"


def test_standard_input_as_windows_saves_it_gives_labels_alone_on_standard_output(capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.replace("\n", "\r\n").encode("utf-16"))))
    run("--lang de --detect passive --output -")
    printed = capsys.readouterr()
    assert printed.out == "1\n\n0\n"
    assert "50.0%" in printed.err


@pytest.mark.parametrize("flags", ["--input out.de --reference padded.de", "--input padded.de --reference out.de"])
def test_blank_lines_at_the_end_of_one_file_change_no_score(flags, capsys):
    Path("padded.de").write_text(TEXT + "\n \n", encoding="utf-8")
    run(f"{flags} --json")
    assert json.loads(capsys.readouterr().out)["bleu"] == pytest.approx(100)


def test_the_summary_shows_the_difference_and_the_lines_that_fail(capsys):
    Path("out.de").write_text(TEXT.replace("öffnet die Tür.", "öffnet die Tür nicht."), encoding="utf-8")
    run("--input out.de --lang de --detect passive --baseline base.de --resamples 0")
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"passive 50.0% 100.0% -50.0%", "flipped: 1", "line 3: negation: 'nicht' is added"} <= set(lines)


def test_the_table_has_a_row_for_each_line_and_keeps_text_as_text():
    Path("out.de").write_text("=Die Tür wurde geöffnet.\n\nSie öffnet <unk>name<unk>.\n", encoding="utf-8")
    Path("in.en").write_text("The door was opened.\n\nShe opens {name}.\n")
    run("--input out.de --source in.en --lang de --detect passive --table rows.csv")
    rows = list(csv.reader(Path("rows.csv").read_text("utf-8").splitlines()))
    assert rows[:3] == [
        ["line", "text", "passive", "failed checks"],
        ["1", "'=Die Tür wurde geöffnet.", "1", ""],
        ["2", "", "", ""],
    ]
    assert rows[3][:3] == ["3", "Sie öffnet <unk>name<unk>.", "0"] and "{name} is lost" in rows[3][3]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--input out.de --reference short.de", "out.de has 3 lines but short.de has 1"),
        ("--input out.de --baseline short.de", "out.de has 3 lines but short.de has 1"),
        ("--input empty.de --lang de --detect passive", "empty.de has no lines"),
        ("--input absent.de --lang de --detect passive", "absent.de: No such file"),
        ("--input out.de --detect passive", "give --lang de"),
        ("--input out.en --lang de --detect passive", "give --lang en"),
        ("--input out.de --lang de", "nothing to measure"),
        ("--input out.de --reference base.de --output labels", "name an attribute"),
        ("--input out.de --lang de --detect passive --output out.de", "choose another output"),
        ("--input out.de --lang de --detect passive --output - --json", "both write to standard output"),
        ("--reference -", "only one text"),
        ("--input out.de --reference base.de --seed -1", "cannot be negative"),
    ],
)
def test_a_mistake_gets_one_line_and_harms_no_file(flags, message, capsys):
    with pytest.raises(SystemExit, match="1"):
        run(flags)
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert Path("out.de").read_text(encoding="utf-8") == TEXT


@pytest.mark.parametrize(
    ("flags", "loaded"), [("--lang de --reference base.de", "[]"), ("--lang de --detect passive", "['spacy']")]
)
def test_torch_is_never_imported_and_spacy_only_to_parse(flags, loaded):
    code = (
        "import sys; from fairseq_neuron_steer.cli.main import main; main(sys.argv[1:]);"
        "print(sorted({'torch', 'fairseq', 'spacy'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", code, "score", "--input", "out.de", *flags.split()]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1] == loaded
