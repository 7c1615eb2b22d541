import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_neuron_steer.files import lines as text
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.output import claimed, staged_folder, text_output
from fairseq_neuron_steer.files.tables import TableWriter, read_columns

PAIRS = [["A fox, not a dog; stole it.", 'She said "go".'], ["It was stolen.", "Él lo dijo."]]
CLEAN = 'sentence\tparaphrase\nA fox, not a dog; stole it.\tIt was stolen.\nShe said "go".\tÉl lo dijo.\n'


@pytest.fixture
def columns(tmp_path):
    def read(content):
        (tmp_path / "pairs").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_columns(tmp_path / "pairs", ["sentence", "paraphrase"])

    return read


@pytest.mark.parametrize("separator", "\t;,|")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spreadsheets_table_reads_as_the_clean_one(columns, separator, encoding):
    rows = [
        ["Voice pairs", "", ""],
        ["", "", ""],
        ["", " Sentence", "PARAPHRASE "],
        *(["", *row] for row in zip(*PAIRS, strict=True)),
    ]
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows([*rows, ["", "", ""]])
    assert columns(saved.getvalue().encode(encoding)) == columns(CLEAN) == PAIRS


def test_typed_quotes_stay_text_and_quoted_cells_may_span_lines(columns):
    typed = 'sentence\tparaphrase\n"I took it.\t"It was taken.\n"Go," he said.\tb\n"one\ntwo"\tc\nd\t"three\nfour"\n'
    assert columns(typed) == [
        ['"I took it.', '"Go," he said.', "one two", "d"],
        ['"It was taken.', "b", "c", "three four"],
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        ("a\tb\n1\t2\n", "no header row names the columns 'sentence', 'paraphrase'"),
        ("sentence\tparaphrase\n", "no rows"),
        ("sentence,paraphrase\nA fox, not a dog,b\n", "line 2: 3 cells"),
        ("sentence\tparaphrase\na\tb\nc\n", "line 3: 'paraphrase' is empty"),
        ("sentence\tparaphrase\tSentence\n", "two columns"),
        (CLEAN.encode("cp1252"), "line 3: not utf-8"),
        (CLEAN.encode("utf-16-le"), "line 1: not utf-8"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(columns, content, cause):
    with pytest.raises(UserError, match=cause):
        columns(content)


cells = st.text("ab \"'=+-@,;\t1é", min_size=1, max_size=8).map(str.strip).filter(bool)


@given(rows=st.lists(st.tuples(cells, cells), min_size=1, max_size=5), separator=st.sampled_from("\t,"))
def test_written_tables_read_back_and_hold_no_formula(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "table"
    with text_output(path) as stream:
        writer = TableWriter(stream, ["x", "y"], separator)
        for row in rows:
            writer.write(row)
    assert list(zip(*read_columns(path, ["x", "y"]), strict=True)) == rows
    with open(path, encoding="utf-8", newline="") as stream:
        assert not any(cell.startswith(("=", "@")) for row in csv.reader(stream, delimiter=separator) for cell in row)


def test_lines_survive_chunk_boundaries_and_a_huge_one_is_refused(tmp_path):
    path, lines = tmp_path / "text", [f"{number} été" for number in range(30_000)]
    for end in ("\r\n", "\r"):
        path.write_bytes(end.join(lines).encode("utf-16"))
        assert list(text.read_lines(path)) == lines
    path.write_text("fine\n" + "x" * (2 * text.MAX_LINE_CHARACTERS))
    with pytest.raises(UserError, match="line 2: longer than the limit"):
        list(text.read_lines(path))


def test_of_two_runs_on_one_file_the_last_to_end_wins_whole(tmp_path):
    with text_output(tmp_path / "out") as first:
        first.write("first\n")
        with text_output(tmp_path / "out") as second:
            second.write("second\n")
        assert (tmp_path / "out").read_text() == "second\n"
    assert [file.read_text() for file in tmp_path.iterdir()] == ["first\n"]


def test_a_folder_takes_one_run_and_keeps_its_files_when_that_fails(tmp_path):
    (tmp_path / "result").write_text("earlier")
    with claimed(tmp_path), pytest.raises(UserError, match="another run"), staged_folder(tmp_path):
        pass
    with pytest.raises(KeyboardInterrupt), staged_folder(tmp_path) as scratch:
        (scratch / "result").write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir() if file.name != ".lock"] == ["earlier"]
