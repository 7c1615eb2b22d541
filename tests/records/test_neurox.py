"""Files that NeuroX itself writes and loads, and activation files on a disk that misbehaves."""

import errno
import fcntl
import os
from unittest import mock

import h5py
import numpy as np
import pytest

from fairseq_neuron_steer import Activations, UserError
from fairseq_neuron_steer.analysis import WordSource, read_corpus
from fairseq_neuron_steer.analysis.probes.features import gather
from tests.commands import neuron_steer
from tests.records.test_formats import assert_holds, values_of, write_run

LINES = ["The Café is unplayable …", "", "Zoë  likes C## and 🦜 .", "", "The Café is unplayable …"]
# Each tokeniser, and how NeuroX then writes one of the words.
SPELLINGS = {"google-bert/bert-base-uncased": "un##play##able", "openai-community/gpt2": "ĠCafÃ©", "unigram": "▁The"}
CORPUS = [[], ["a", "b"], [], ["c"], ["a", "b"]]


def unigram_tokeniser():
    """Like XLM-R's: it marks the starts of words, rewrites "…" as "...", and has no piece for the parrot."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    pieces = ["<unk>", "▁a", *sorted(set("▁." + "".join(LINES)) - {"🦜"})]
    tokeniser = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
    tokeniser.normalizer, tokeniser.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
    return PreTrainedTokenizerFast(tokenizer_object=tokeniser, unk_token="<unk>")


@pytest.fixture(scope="module", params=SPELLINGS)
def extracted(request, tmp_path_factory):
    """The lines, and a folder with NeuroX's two files for them, from a small random model."""
    extractor = pytest.importorskip("neurox.data.extraction.transformers_extractor")
    from transformers import AutoTokenizer, BertConfig, BertModel

    folder, name = tmp_path_factory.mktemp("neurox"), request.param
    tokeniser = unigram_tokeniser() if name == "unigram" else AutoTokenizer.from_pretrained(name)
    tokeniser.save_pretrained(folder / "tokeniser")
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
    BertModel(BertConfig(vocab_size=len(tokeniser), **sizes)).save_pretrained(folder / "model")
    # NeuroX gets through a blank line only where the tokeniser adds special tokens.
    lines = LINES if "bert" in name else [" ".join(line.split()) for line in LINES if line]
    (folder / "text").write_text("\n".join(lines) + "\n", "utf-8")
    for kind in ("hdf5", "json"):
        paths = f"{folder / 'model'},{folder / 'tokeniser'}", folder / "text", f"{folder}/run.{kind}"
        extractor.extract_representations(*paths, output_type=kind)
    with Activations.open(folder / "run.hdf5") as run:
        assert SPELLINGS[name] in run.words(0)
    return lines, folder


def gathered(path, lines):
    (text := path.with_name("corpus")).write_text("\n".join(lines), "utf-8")
    with Activations.open(path) as run:
        return gather(WordSource.from_file(run), read_corpus(text, "position")).values


@pytest.mark.parametrize("name", ["run.hdf5", "run.json"])
def test_each_word_gets_the_vector_that_neurox_extracted_for_it(extracted, name):
    from neurox.data.loader import load_activations

    lines, folder = extracted
    is_word = [bool(word) for line in lines for word in line.split(" ")]
    expected = np.vstack(load_activations(str(folder / name))[0])[is_word]
    np.testing.assert_allclose(gathered(folder / name, lines), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("word", "other"),
    [("likes", "like"), ("likes", "dislikes"), ("likes ", ""), ("likes C##", "C## likes"), (" .", " ,"), ("Zoë", "Zo")],
)
def test_other_words_are_refused(extracted, word, other):
    lines, folder = extracted
    number = next(number for number, line in enumerate(lines, start=1) if "likes" in line)
    with pytest.raises(UserError, match=f"line {number}: .* other words"):
        gathered(folder / "run.hdf5", [line.replace(word, other) for line in lines])


def test_our_own_recording_must_hold_the_very_words(tmp_path):
    write_run(tmp_path / "run.hdf5", [["The", "dog"]])
    with pytest.raises(UserError, match="other words"):
        gathered(tmp_path / "run.hdf5", ["the dog"])


@pytest.mark.parametrize("name", ["x.hdf5", "x.json"])
def test_neurox_loads_an_export_and_leaves_out_its_blank_lines(tmp_path, name):
    loader = pytest.importorskip("neurox.data.loader")
    write_run(tmp_path / "run.hdf5", CORPUS)
    neuron_steer("export", tmp_path / "run.hdf5", "--output", tmp_path / name)
    (tmp_path / "text").write_text("".join(" ".join(words) + "\n" for words in CORPUS))
    sentences, layers = loader.load_activations(str(tmp_path / name))
    tokens = loader.load_data(tmp_path / "text", tmp_path / "text", sentences, max_sent_l=9)
    assert (layers, tokens["source"]) == (2, [words for words in CORPUS if words])
    expected = [np.hstack(values_of(line, words)) for line, words in enumerate(CORPUS) if words]
    np.testing.assert_array_equal(np.vstack(sentences), np.vstack(expected))


def test_a_file_opens_where_no_lock_can_be_had(tmp_path):
    write_run(tmp_path / "run.hdf5", CORPUS)
    with open(tmp_path / "run.hdf5") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        assert_holds(tmp_path / "run.hdf5", CORPUS)


def test_a_file_opens_while_h5py_has_it_open(tmp_path):
    write_run(tmp_path / "run.hdf5", CORPUS)
    with h5py.File(tmp_path / "run.hdf5"):
        assert_holds(tmp_path / "run.hdf5", CORPUS)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda whole: whole[:-9], "is cut short"),
        (lambda whole: b"version 1\n", "is neither HDF5 nor"),
        (lambda whole: whole.replace(b"EAHD", b"HEAD"), "is damaged"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, spoil, cause):
    write_run(path := tmp_path / "run.hdf5", CORPUS)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(UserError, match=f"run.hdf5 {cause}"):
        Activations.open(path)


def test_a_failing_disk_and_a_pipe_are_not_blamed_on_the_file(tmp_path, monkeypatch):
    write_run(path := tmp_path / "run.hdf5", CORPUS)
    reader, writer = os.pipe()
    with open(reader, "rb"), open(writer, "wb", buffering=0) as pipe:
        pipe.write(path.read_bytes()[:100])
        with pytest.raises(UserError, match="is a pipe"):
            Activations.open(f"/dev/fd/{reader}")
    monkeypatch.setattr(h5py, "File", mock.Mock(side_effect=OSError(errno.EIO, "Unable to open file")))
    with pytest.raises(UserError, match=r"could not be read \(Input/output error\)"):
        Activations.open(path)
