import pytest

from fairseq_neuron_steer.analysis.probes.controls import control_labels, majority_baselines, misspelt
from fairseq_neuron_steer.analysis.probes.corpus import Corpus, read_corpus
from fairseq_neuron_steer.files.errors import UserError
from tests.support import public_data

CONLLU = """# text = We didn't see #1
1|We|we|PRON|PRP|Case=Nom|4|nsubj|_|_
2-3|didn't|_|_|_|_|_|_|_|_
2|did|do|AUX|VBD|Mood=Ind;Tense=Past|4|aux|_|_
3|n't|not|PART|RB|_|4|advmod|_|_
4|see|see|VERB|VB|_|0|root|_|_
4.1|saw|see|VERB|VB|_|_|_|_|_
5|#1|#1|NUM|CD|_|4|obj|_|_

1|10 000|10 000|NUM|CD|_|2|nsubj|_|_
2|go|go|VERB|VBP|Tense=Pres|0|root|_|_""".translate({ord("|"): "\t", ord(";"): "|"})
SDP = """#SDP 2015
#1
1|The|the|DT|-|+|q|_|_
2|dog|dog|NN|-|-|n|BV|ARG1
3|ran|run|VBD|+|+|v|_|_
""".replace("|", "\t")


@pytest.fixture
def read(tmp_path):
    def read(text, label, encoding="utf-8", **options):
        (tmp_path / "file").write_bytes(text.encode(encoding))
        return read_corpus(tmp_path / "file", label, **options)

    return read


def labelled(corpus):
    return [(*corpus.tokens(example), example.label) for example in corpus.examples]


def test_conllu_words_leave_out_multiword_rows_and_empty_nodes(read):
    corpus = read(CONLLU, "UPOS")
    assert corpus.sentences == [["We", "did", "n't", "see", "#1"], ["10 000", "go"]]
    assert corpus.labels == ["PRON", "AUX", "PART", "VERB", "NUM", "NUM", "VERB"]
    assert corpus.lines == [2, 10]


def test_a_feature_labels_only_the_words_that_have_it_unless_the_rest_are_kept(read):
    assert labelled(read(CONLLU, "tense")) == [("did", "Past"), ("go", "Pres")]
    assert read(CONLLU, "Tense", keep_unlabelled=True).labels == ["_", "Past", "_", "_", "_", "_", "Pres"]


def test_relations_pair_each_word_with_its_head(read):
    assert labelled(read(CONLLU, "relation"))[-2:] == [("see", "#1", "obj"), ("go", "10 000", "nsubj")]
    assert labelled(read(SDP, "relation")) == [("The", "dog", "BV"), ("ran", "dog", "ARG1")]


def test_a_file_of_columns_may_start_with_a_number_and_hold_hashtags(read):
    assert labelled(read("# note\n1\tNUM\n#tag\tX\n\n#\tSYM\n", "2")) == [("1", "NUM"), ("#tag", "X"), ("#", "SYM")]


@pytest.mark.parametrize("row", ["{}\tX\t{}", "{0}\t{0}\t{0}\t{1}\tn\tO\t[]", "{}\tone\t{}\tX"])
def test_wider_files_of_columns_may_start_with_a_number_too(read, row):
    words = [("1", "QUC"), ("dog", "CON"), ("ran", "EPS")]
    column = row.format("", "*").split("\t").index("*") + 1
    assert labelled(read("\n".join(row.format(*word) for word in words), str(column))) == words


def test_conllu_may_start_with_the_word_1(read):
    corpus = read(CONLLU.replace("We\twe", "1\t1"), "upos")
    assert labelled(corpus)[:2] == [("1", "PRON"), ("did", "AUX")]
    assert read(CONLLU.replace("We\twe", "1\t1"), "position").sentences == corpus.sentences


def test_an_empty_cell_is_no_class(read):
    assert read(CONLLU.replace("PART", ""), "upos").labels == ["PRON", "AUX", "VERB", "NUM", "NUM", "VERB"]


def test_an_underscore_in_a_label_file_is_a_class_only_if_it_is_kept(read, tmp_path):
    (tmp_path / "labels").write_text("_ Past _\nPres _\n")
    text, labels = "We saw it\ngo home\n", {"labels_path": tmp_path / "labels"}
    assert labelled(read(text, None, **labels)) == [("saw", "Past"), ("go", "Pres")]
    assert read(text, None, keep_unlabelled=True, **labels).labels == ["_", "Past", "_", "Pres", "_"]


def test_positions_need_only_plain_text_and_share_a_last_class(read):
    assert read("\n" + "w " * 22, "position").labels == [*map(str, range(20)), "20+", "20+"]


def test_a_file_saved_by_windows_or_a_spreadsheet_reads_the_same(read):
    padded = "\r\n".join(line + "\t" * (10 - line.count("\t")) for line in CONLLU.split("\n"))
    assert labelled(read(padded, "upos", "utf-16")) == labelled(read(CONLLU, "upos"))


@pytest.mark.parametrize(
    ("text", "label", "message"),
    [
        (CONLLU, "Gender", "choose from .*upos.*Case, Mood, Tense"),
        (CONLLU.replace("\n\n", "\n"), "upos", "line 9: word 6 is expected"),
        (CONLLU.replace("not\t", ""), "upos", "line 5: 9 filled columns"),
        (CONLLU.replace("\t4\tobj", "\t9\tobj"), "relation", "line 8: the head '9'"),
        (CONLLU.replace("\t4\tobj", "\tfour\tobj"), "upos", "file, line 8: .*head.*'four'.*; write a number"),
        (CONLLU.replace("\n4\t", "\nx\t"), "upos", "file, line 6: .*'x' is not a valid ID"),
        (CONLLU.replace("\t", " "), "upos", "no tab-separated columns"),
        (CONLLU.replace("\t", " "), "position", "no tab-separated columns"),
        (CONLLU, "misc", "no word has a label"),
        (SDP.replace("\tARG1", ""), "relation", "line 4"),
        ("", "upos", "is empty"),
    ],
)
def test_faulty_files_are_refused_with_their_line(read, text, label, message):
    with pytest.raises(UserError, match=message):
        read(text, label)


@pytest.mark.parametrize(("labels", "line"), [("A B\nC\n", 2), ("A B\n", 2), ("A B\nC D\nE\n", 3)])
def test_word_and_label_files_must_match_line_by_line(read, tmp_path, labels, line):
    (tmp_path / "labels").write_text(labels)
    with pytest.raises(UserError, match=f"labels, line {line}:"):
        read("a b\nc d\n", None, labels_path=tmp_path / "labels")


def test_public_files_give_their_published_sizes():
    ewt = read_corpus(public_data("ud/en_ewt-ud-dev.conllu"), "upos")
    assert (len(ewt.sentences), len(ewt.examples), len(set(ewt.labels))) == (2001, 25147, 17)
    assert len(read_corpus(public_data("sdp/dm.wsj.sdp"), "relation").sentences) == 89
    pmb = read_corpus(public_data("pmb_semtags/en.gold.dev.conll"), "semtag")
    assert labelled(pmb)[:2] == [("A", "DIS"), ("brown", "COL")]


def corpus_of(words, labels):
    corpus = Corpus("corpus")
    corpus.add(1, words.split(), [((word,), label) for word, label in enumerate(labels)])
    return corpus


def test_baselines_learn_from_the_training_words_alone():
    train, test = corpus_of("a a a b b b", "XXYYYY"), corpus_of("a a b new", "XXXY")
    assert majority_baselines(train, test) == {"majority": 0.25, "word_majority": 0.75}


def test_the_control_task_gives_a_word_one_label_that_ignores_its_real_one():
    words = [f"w{number}" for number in range(400)]
    train, test = corpus_of(" ".join(words), "XXXY" * 100), corpus_of(" ".join(words[::-1]), "X" * 400)
    learnt, tested = control_labels(train, test, seed=0)
    assert learnt.tolist() == tested[::-1].tolist()
    assert learnt.mean() == pytest.approx(0.25, abs=0.07)
    assert learnt[3::4].mean() < 0.4


def test_misspelling_changes_its_share_of_long_words_and_no_label():
    clean = corpus_of("letter of 1999 " * 300, "XYZ" * 300)
    noisy = misspelt(clean, 0.5)
    changed = [before for before, after in zip(*clean.sentences, *noisy.sentences, strict=True) if before != after]
    assert set(changed) == {"letter"}
    assert len(changed) == pytest.approx(150, abs=30)
    assert noisy.examples == clean.examples
