"""Casing is read off dictionaries of real text that Moses's truecaser, or lowercasing, has prepared."""

import io
import re
import shutil
from collections import Counter

import pytest
import sentencepiece

from fairseq_neuron_steer.text.casing import Truecaser, with_casing
from fairseq_neuron_steer.text.splitting import Splitting
from tests.commands import neuron_steer
from tests.support import public_data
from tests.toy import sentences

FILES = {"en": "newstest2019-src.eng.txt", "de": "newstest2019-ende-ref.de"}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """By language and casing, tokenised lines; and the file of Moses's English model."""
    sacremoses = pytest.importorskip("sacremoses", "0.1", reason="older truecasers fail on use_known")
    texts, folder = {}, tmp_path_factory.mktemp("truecasing")
    for lang, name in FILES.items():
        text = re.sub("[„“”]", '"', public_data(f"wmt19/{name}").read_text("utf-8"))
        rows = [re.findall(r"\w+|\S", line) for line in text.splitlines()]
        moses = sacremoses.MosesTruecaser()
        moses.train(rows, save_to=str(folder / lang))
        lines = list(map(" ".join, rows))
        truecased = [moses.truecase(line, return_str=True, use_known=True) for line in lines]
        texts[lang] = {None: lines, "lowercase": list(map(str.lower, lines)), "truecase": truecased}
    return texts, folder / "en"


def dictionary(lines, pieces=None):
    if pieces is None:
        return Counter(" ".join(lines).split())
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, model_type="bpe", vocab_size=pieces, minloglevel=2
    )
    split = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode(lines, out_type=str)
    return Counter(piece for line in split for piece in line)


def found(counts, lang, shared_with, is_source=True):
    steps = with_casing(Splitting().completed(counts, None), Splitting(), counts, lang, shared_with, is_source)
    return "lowercase" if steps.lowercase else "truecase" if steps.truecase else None


@pytest.mark.parametrize("casing", [None, "lowercase", "truecase"])
@pytest.mark.parametrize(("source", "target", "pieces"), [("en", "de", None), ("de", "en", None), ("en", "de", 4000)])
def test_each_sides_casing_shows_in_its_own_dictionary_and_in_a_shared_one(prepared, source, target, pieces, casing):
    texts, _ = prepared
    assert found(dictionary(texts[source][casing]), source, None) == casing
    for other in (None, "truecase")[: 1 if pieces else 2]:
        shared = dictionary(texts[source][casing] + texts[target][other], pieces)
        assert (found(shared, source, target), found(shared, target, source, is_source=False)) == (casing, other)


def test_truecasing_is_moses_with_its_model_and_nearly_so_with_only_the_dictionary(prepared):
    texts, model = prepared
    lines, wanted = texts["en"][None], texts["en"]["truecase"]
    counts = [f"{word} {count}" for word, count in dictionary(wanted).items()]
    for rows, least in ((model.read_text("utf-8").splitlines(), 0.99), (counts, 0.95)):
        ours = map(Truecaser(rows), lines)
        assert sum(map(str.__eq__, ours, wanted)) > least * len(lines)
    assert sum(map(str.__eq__, lines, wanted)) < 0.5 * len(lines)


def test_a_first_word_in_pieces_goes_by_its_longest_start():
    truecase = Truecaser(["un@@ 90", "Un@@ 5", "Kow@@ 7", "ko@@ 50", "the 9", "n@@ 70"])
    assert truecase("Unlikely : &quot; The Un . Kowalski ! NATO") == "unlikely : &quot; the Un . Kowalski ! NATO"


def test_a_model_reads_text_as_its_source_side_was_cased(toy, tmp_path):
    """The toy's "The" is renamed to "the", and its "the" to a name, as if it had been trained so."""
    lines = [line for line in sentences(12) if " the " in line][:3]

    def translated(folder, *flags, command="translate", name="London"):
        text = "\n".join(lines if folder == toy("post") else (line.replace(" the ", f" {name} ") for line in lines))
        return neuron_steer(command, "--model", folder, *flags, "--beam=1", stdin=text)

    def renamed(name):
        folder = shutil.copytree(toy("post"), tmp_path / name)
        for file in folder.glob("dict.*.txt"):
            entries = re.sub("(?m)^the ", f"{name} ", file.read_text("utf-8"))
            file.write_text(re.sub("(?m)^The ", "the ", entries), "utf-8")
        return folder

    wanted = translated(toy("post"), "--raw").lines
    assert translated(renamed("london"), "--raw").lines == wanted
    truecased, unknown = renamed("London"), renamed("Zork")
    assert translated(truecased, "--raw").lines == wanted
    assert translated(truecased, command="interactive").texts == wanted
    assert "--lowercase or --truecase" in translated(unknown, name="Zork").error
    assert translated(unknown, "--raw", "--truecase", name="Zork").lines == wanted
    (unknown / "truecase-model.en").write_text("the (9/9)\nZork (4/5) zork (1)\n")
    assert translated(unknown, "--raw", name="ZORK").lines == wanted
