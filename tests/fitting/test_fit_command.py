from pathlib import Path

import pytest
import torch

from fairseq_neuron_steer.cli.main import main


@pytest.fixture
def run(toy, rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [list(rows[0]), *(row.values() for row in rows[:30])]
    Path("pairs.tsv").write_text("".join("\t".join(cells) + "\n" for cells in lines), "utf-8")
    Path("sheet.csv").write_text("".join(";".join(cells) + "\r\n" for cells in lines), "utf-16")
    Path("gap.tsv").write_text("passive\tactive\nThe dog .\tThe fox .\nThe king .\t\n")
    Path("long.tsv").write_text(f"passive\tactive\nThe dog .\tThe fox .\n\n{'dog ' * 200}\tThe dog .\n")
    Path("other.tsv").write_text("english\tgerman\nThe dog .\tDer Hund .\n")
    Path("empty.en").write_text("\n")
    base = f"fit --model {toy('post')} --pairs pairs.tsv --from passive --output edit.pt"
    return lambda flags: main(f"{base} {flags}".split())


def test_fit_writes_a_plain_file_and_reports_on_held_back_pairs(run, capsys):
    run("--target active_de --epochs 1 --neurons 10% --attribute passive2active")
    content = torch.load("edit.pt", weights_only=True)
    assert content["method"] == "gated" and content["tensors"]["neurons"].sum() == 6
    assert (content["notes"]["attribute"], content["notes"]["target_lang"]) == ("passive2active", "de")
    assert "6 of 64 neurons, from 30 pairs\non 3 held-back pairs" in capsys.readouterr().out


def test_any_fit_reports_on_a_test_file_of_pairs_or_of_sentences(run, rows, capsys):
    run("--to active --method mean-diff --test sheet.csv")
    assert "on 30 test pairs, plain -> edited" in capsys.readouterr().out
    Path("test.en").write_text("".join(f"{row['passive']}\n\n" for row in rows[40:45]))
    run("--to active --method mean-diff --test test.en")
    report = capsys.readouterr().out
    assert "on 5 test sentences" in report and "negation" in report and "test pairs" not in report


def test_a_spreadsheets_file_gives_the_same_edit(run):
    run("--to active --method mean-diff")
    run("--to active --method mean-diff --pairs sheet.csv --output other.pt")
    assert Path("edit.pt").read_bytes() == Path("other.pt").read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--pairs needs its columns"),
        ("--to active --text empty.en", "--text needs an --attribute"),
        ("--to active --attribute past --text empty.en --method clamp", "--text makes a gated edit"),
        ("--to active --beside other.pt", "add --attribute and --text"),
        ("--to active --test empty.en", "empty.en has no sentences"),
        ("--to active --test other.tsv", "other.tsv is a table, but not with the columns"),
        ("--to active --target active_de", "not allowed with"),
        ("--to active --attribute polite", "choose from passive2active"),
        ("--to Passive", "name two different columns"),
        ("--to missing", "no header row names"),
        ("--target active_de --method mean-diff", "cannot use wanted translations"),
        ("--to active --method vector --neutral empty.en", "drop --neutral"),
        ("--to active --neutral empty.en", "empty.en has no sentences"),
        ("--to active --method clamp --epochs 2", "drop --epochs"),
        ("--to active --neurons 0", "no neurons"),
        ("--to active --neurons 65", "there are 64"),
        ("--to active --seed -1", "not a seed"),
        ("--to active --output pairs.tsv", "choose another output"),
        ("--to active --output .", "is a folder"),
        ("--to active --pairs gap.tsv", "gap.tsv, line 3: 'active' is empty"),
        ("--to active --pairs long.tsv", "long.tsv, line 4: 201 tokens"),
    ],
)
def test_bad_input_is_refused_in_one_line_and_the_earlier_file_stays(run, capsys, flags, message):
    Path("edit.pt").write_text("earlier")
    with pytest.raises(SystemExit):
        run(flags)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and "--skip" not in line and Path("edit.pt").read_text() == "earlier"


def test_an_ensemble_is_fitted_one_member_at_a_time(run, toy, capsys):
    with pytest.raises(SystemExit):
        run(f"--to active --model {toy('wmt')}")
    assert "pick one with --checkpoint" in capsys.readouterr().err
