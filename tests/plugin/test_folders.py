"""Model folders of fairseq's recipes and hub: text is split as in training, wherever the folder now lies."""

import argparse
import shutil

import pytest
import sentencepiece
import torch

from fairseq_neuron_steer import Activations, Translator, UserError
from fairseq_neuron_steer.text.splitting import Splitting
from tests import toy as grammar
from tests.commands import fairseq, neuron_steer

RAW = [grammar.iwslt_text(line) for line in grammar.sentences(grammar.TEST_LINES)]


def pieces(model, line):
    return " ".join(next(model.sentences(line)).pieces).replace("@@ ", "")


def test_an_iwslt_model_is_fitted_and_steered_alike_from_binarised_and_raw_text(toy, tmp_path):
    folder, edit, dump = toy("iwslt"), tmp_path / "edit.pt", tmp_path / "run.hdf5"
    rows = [grammar.iwslt_text(f"{row['passive']}\t{row['active']}") for row in grammar.examples(60, seed=4)]
    (tmp_path / "pairs.tsv").write_text("\n".join(["from\tto", *rows]))
    fitting = ["--pairs", tmp_path / "pairs.tsv", "--from=from", "--to=to", "--epochs=3", "--output", edit]
    fitted = neuron_steer("fit", "--model", folder, *fitting)
    assert fitted.status == 0 and not fitted.err
    flags = ["--steer-vector", edit, "--steer-topk=50%", "--max-len-b=12"]
    detokenised = ["--post-process", "--tokenizer=moses", "--max-len-a=3", "--batch-size=1"]
    binarised = fairseq("generate", folder, *flags, *detokenised, "--dump-activations", dump)
    assert binarised.scores != fairseq("generate", folder, *detokenised).scores
    text = "\n".join(RAW)
    assert any("well-known" in line for line in RAW) and any("king's" in line for line in RAW)
    assert neuron_steer("translate", "--model", folder, *flags, stdin=text).lines == binarised.texts
    assert neuron_steer("interactive", "--model", folder, *flags, stdin=text).texts == binarised.texts
    with Activations.open(dump) as run:
        assert len(run) == grammar.TEST_LINES


def test_keywords_and_flags_override_what_the_dictionary_shows(toy):
    line, folder = "The well-known king's dog.", toy("iwslt")
    assert pieces(Translator.load(folder), line) == "the well-known king &apos;s dog ."
    changed = Translator.load(folder, dash_splits=True, escape=False, lowercase=False)
    assert pieces(changed, line) == "The well @-@ known king 's dog ."
    assert pieces(Translator.load(folder, moses=False), line) == line.lower()
    outcome = neuron_steer("translate", "--model", folder, "--no-lowercase", stdin=line.upper())
    assert "line 1: " in outcome.err and "% of the last pieces" in outcome.err
    assert not neuron_steer("translate", "--model", folder, "--raw", stdin=line.upper()).err


@pytest.mark.parametrize(
    ("symbols", "subwords", "wanted"),
    [
        ("the The , @-@ &quot; &apos;s", "bpe", Splitting(True, True, True, False)),
        ("the , well-@@ -@@ &apos;s", "bpe", Splitting(True, False, True, True)),
        ("the The , \" 's @-@", "bpe", Splitting(True, True, False, False)),
        ("the The , said, however,", "bpe", Splitting(False, None, None, False)),
        ("▁the ▁The , ▁,", "sentencepiece", Splitting(False, None, None, False)),
        ("▁the ▁, ▁, ▁, ▁&quot; ▁@-@ __en__ [en_XX]", "sentencepiece", Splitting(True, True, True, True)),
        ("我 们 。", None, Splitting(False, None, None, False)),
    ],
)
def test_a_dictionary_shows_how_its_text_was_split(symbols, subwords, wanted):
    counts = {symbol: symbols.split().count(symbol) for symbol in symbols.split()}
    assert Splitting().completed(counts, subwords) == wanted


def test_a_translation_is_split_by_its_own_language_and_codes(toy, tmp_path):
    folder = shutil.copytree(toy("wmt"), tmp_path / "model")
    (folder / "dict.de.txt").rename(folder / "dict.fr.txt")
    (folder / "bpecodes.fr").write_text("#version: 0.2\ne a\nea u</w>\n")
    model = Translator.load(folder, "model1.pt", "EN", "Fr")
    assert model.target_pieces("l'eau")[-3:] == ["s@@", ";", "eau"]
    assert pieces(model, "l'eau") == "l &apos;eau"


def as_published(toy, tmp_path, **stored):
    """The multilingual toy model with the flat settings of 2020, and paths of the machine that trained it."""
    folder = tmp_path / "moved"
    folder.mkdir()
    state = torch.load(toy("multilingual") / "model.pt", weights_only=True)
    settings = vars(state.pop("cfg")["model"]) | {"user_dir": None, "data": "/gone", "langtoks": None} | stored
    state["args"] = argparse.Namespace(**{k: v for k, v in settings.items() if k not in ("source_dict", "target_dict")})
    return folder, state


def word_model(path):
    """A sentencepiece model, for its file's name to be found. The toy dictionary does not hold its pieces."""
    with open(path, "wb") as stream:
        lines = iter(grammar.sentences(50))
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=lines, model_writer=stream, vocab_size=40, minloglevel=2
        )


@pytest.mark.parametrize("family", ["mbart-50", "m2m-100"])
def test_a_published_multilingual_folder_loads_after_it_was_moved(toy, tmp_path, family):
    dictionary = (toy("multilingual") / "dict.en.txt").read_text("utf-8")
    if family == "mbart-50":
        folder, state = as_published(toy, tmp_path, lang_dict="/gone/list.txt")
        files = {"ML50_langs.txt": "de\nen\n", "dict.en.txt": dictionary, "dict.de.txt": dictionary}
        checkpoint, subwords = "model.pt", "sentence.bpe.model"
    else:
        folder, state = as_published(toy, tmp_path, lang_dict="/gone/list.txt", fixed_dictionary="/gone/d.txt")
        files = {"model_dict.128k.txt": dictionary + "__de__ 1\n__en__ 1\n", "data_dict.128k.txt": dictionary}
        checkpoint, subwords = "418M_last_checkpoint.pt", "spm.128k.model"
    torch.save(state, folder / checkpoint)
    for name, content in files.items():
        (folder / name).write_text(content, "utf-8")
    lines = grammar.sentences(4)
    wanted = Translator.load(toy("multilingual"), source_lang="en", target_lang="de").translate(lines)
    model = ["--model", folder, "-s", "en", "-t", "DE"]
    assert neuron_steer("translate", *model, stdin="\n".join(lines)).lines == wanted
    assert neuron_steer("interactive", *model, stdin="\n".join(lines)).texts == wanted
    assert "choose from de, en" in neuron_steer("translate", *model, "-t", "fr").error
    word_model(folder / subwords)
    assert pieces(Translator.load(folder, source_lang="en", target_lang="de"), "The dog").startswith("▁")


def test_a_stored_file_that_is_nowhere_is_asked_for(toy, tmp_path):
    folder, state = as_published(toy, tmp_path, lang_dict="C:\\work\\tags.txt")
    torch.save(state, folder / "model.pt")
    shutil.copy(toy("multilingual") / "dict.en.txt", folder)
    with pytest.raises(UserError, match=r"copy that file to .*moved.tags\.txt"):
        Translator.load(folder, source_lang="en", target_lang="de")


def test_another_model_gets_the_languages_too(toy, tmp_path):
    (tmp_path / "text").write_text("\n".join(grammar.sentences(5)))
    flags = ["--kind=max", "--input", tmp_path / "text", "--output", tmp_path / "out", "--no-pictures"]
    (tmp_path / "bare").mkdir()
    for name in ("model.pt", "dict.en.txt", "dict.de.txt"):
        shutil.copy(toy("post") / name, tmp_path / "bare")
    models = ["--model", tmp_path / "bare", "--other-model", tmp_path / "bare", "-s", "en", "-t", "de"]
    assert "MaxCorr" in neuron_steer("correlate", *models, *flags).lines[0]


def test_an_import_that_was_interrupted_is_done_again(t5, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path)
    broken = tmp_path / t5.folder.path.name
    broken.mkdir()
    (broken / "model.pt").write_bytes(b"only this file was moved in")
    assert Translator.load("t5-small", target_lang="DE").info.fingerprint == t5.info.fingerprint
