"""neuron-steer paraphrase: what it reads, writes and reports."""

import io
import sys

import pytest

from fairseq_neuron_steer.cli.main import main
from fairseq_neuron_steer.files.tables import read_table

ACTIVE, PASSIVE = "She took the book.", "The book was taken by her."


@pytest.fixture
def convert(tmp_path):
    def run(content, *flags, name="input.txt", fluency=False):
        source, output = tmp_path / name, tmp_path / "pairs.tsv"
        source.write_bytes(content if isinstance(content, bytes) else content.encode())
        flags = [*flags] if fluency else [*flags, "--no-fluency"]
        main(["paraphrase", "--to", "passive", "--input", str(source), "--output", str(output), *flags])
        return [row.cells for row in read_table(output, ["sentence", "paraphrase"]).rows]

    return run


def test_odd_lines_are_counted_and_listed_with_their_reasons(convert, tmp_path, capsys):
    lines = [ACTIVE, "", "???", "word " * 500, "Did she take it?", "Who took it?"]
    rows = convert("\n".join(lines), "--skipped", str(tmp_path / "skipped.tsv"))
    assert rows == [{"sentence": ACTIVE, "paraphrase": PASSIVE}]
    report = capsys.readouterr().err
    assert "converted 1 of 6" in report
    assert "skipped 2: question" in report
    skipped = [(row["line"], row["reason"]) for row in read_table(tmp_path / "skipped.tsv", ["line", "reason"]).rows]
    assert skipped == [("2", "empty line"), ("3", "no words"), ("4", "too long"), ("5", "question"), ("6", "question")]


def test_fluency_is_added_by_default_and_ranks_the_natural_sentence_first(convert):
    good, odd = convert("The police arrested the man.\nThe spoon elected the mud.\n", fluency=True)
    assert float(good["fluency_gpt2"]) > float(odd["fluency_gpt2"])
    assert float(good["fluency_slor"]) > float(odd["fluency_slor"])


@pytest.mark.parametrize(
    "content",
    [
        f"id\tsentence\treference\n1\tShe sleeps.\tSie schläft.\n2\t{ACTIVE}\tSie nahm es, ja.\n".encode(),
        f'My pairs\r\n\r\nid,Sentence,reference\r\n2,{ACTIVE},"Sie nahm es, ja."\r\n'.encode("utf-8-sig"),
        f"id;sentence;reference\n2;{ACTIVE};Sie nahm es, ja.\n".encode("utf-16"),
    ],
)
def test_a_tables_other_columns_stay_with_their_rows(convert, content):
    assert convert(content) == [{"sentence": ACTIVE, "paraphrase": PASSIVE, "id": "2", "reference": "Sie nahm es, ja."}]


def test_an_earlier_paraphrase_is_kept_under_another_name(convert):
    (row,) = convert(f"sentence\tParaphrase\tinput_paraphrase\n{ACTIVE}\told\tolder\n")
    assert (row["paraphrase"], row["input_input_Paraphrase"], row["input_paraphrase"]) == (PASSIVE, "old", "older")


@pytest.mark.parametrize("second", ["The verdict, sentence, and appeal came late.", "Sentence"])
def test_prose_is_not_taken_for_a_header(convert, second):
    assert [row["sentence"] for row in convert(f"{ACTIVE}\n{second}\n{ACTIVE}\n")] == [ACTIVE, ACTIVE]


def test_a_table_with_other_names_needs_the_column_named(convert, capsys):
    content = f"english\tgerman\n{ACTIVE}\tSie nahm das Buch.\n"
    with pytest.raises(SystemExit):
        convert(content)
    assert "--column" in capsys.readouterr().err
    assert convert(content, "--column", "english") == [
        {"sentence": ACTIVE, "paraphrase": PASSIVE, "german": "Sie nahm das Buch."}
    ]


def test_quotes_survive_the_round_trip(convert):
    assert convert('"She took the book."\n')[0]["paraphrase"] == '"The book was taken by her."'


def test_a_table_can_come_through_a_pipe(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"sentence\tid\n{ACTIVE}\t7\n".encode())))
    main(["paraphrase", "--to", "passive", "--no-fluency"])
    assert capsys.readouterr().out == f"sentence\tparaphrase\tid\n{ACTIVE}\t{PASSIVE}\t7\n"


@pytest.mark.parametrize(("content", "message"), [(b"Fine.\nCaf\xe9.\n", "line 2"), (b"", "no sentences")])
def test_bad_input_leaves_the_earlier_output(convert, tmp_path, capsys, content, message):
    (tmp_path / "pairs.tsv").write_text("earlier")
    with pytest.raises(SystemExit):
        convert(content)
    assert message in capsys.readouterr().err
    assert (tmp_path / "pairs.tsv").read_text() == "earlier"


def test_the_input_is_never_overwritten(convert, tmp_path, capsys):
    with pytest.raises(SystemExit):
        convert(ACTIVE, name="pairs.tsv")
    assert "choose another output" in capsys.readouterr().err
    assert (tmp_path / "pairs.tsv").read_text() == ACTIVE
