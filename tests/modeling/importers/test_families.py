"""Each imported family against transformers, and through the commands."""

import functools
import json
import shutil

import pytest
import torch
from fairseq.models.transformer import TransformerModel
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_neuron_steer import Activations, Translator, UserError
from tests.commands import fairseq, neuron_steer

pytest.importorskip("transformers")
from scripts.evaluation.imported_model import LINES, Comparison
from tests import pretrained

TAGS = {
    "marian-tags": [">>deu<<"],
    "m2m-100": ["__en__", "__de__"],
    "nllb": ["eng_Latn", "deu_Latn"],
    "mbart-50": ["en_XX", "de_DE"],
    "bart": ["<s>", "<s>"],
}
FAMILIES = ["marian", "m2m-100", "nllb", "fsmt", "mbart-50", "bart", "flan-t5"]
PLAIN = ["The house is small.", "We don't know where the well-known teacher went!", "Yes"]
SHORT = ["--max-len-a=0", "--max-len-b=8", "--beam=2"]
WORDS = st.sampled_from(" ".join(pretrained.ENGLISH[:20] + pretrained.GERMAN).split()) | st.text(
    "aeTZß3.,-'\"&@%()“„’…€，。１中🙂\u200b\u00ad", min_size=1, max_size=6
)


@pytest.fixture(scope="module")
def comparison(saved, loaded):
    return functools.cache(lambda name: Comparison(loaded(name), str(saved(name)), longest=10))


def short(model, lines):
    return model.translate(lines, beam=2, max_len_a=0, max_len_b=8, raw=True)


@pytest.mark.parametrize("name", pretrained.RECIPES)
def test_tokens_states_logits_and_translations_are_those_of_transformers(name, comparison, loaded):
    assert loaded(name).engine.fast_path().scheduler() is not None
    assert comparison(name).tags == TAGS.get(name, [])
    assert [row for row in comparison(name).rows(LINES) if not row.passed] == []


def test_the_comparison_sees_one_wrong_weight(saved, imported):
    model = Translator.load(imported("marian"))
    model.models[0].decoder.layers[1].fc2.bias.data[0] += 0.05
    rows = Comparison(model, str(saved("marian")), longest=2).rows(LINES[:1], beam=2)
    assert {"logits", "log probabilities"} <= {row.check for row in rows if not row.passed}


def test_flan_t5_small_is_that_of_transformers():
    rows = Comparison(Translator.load("google/flan-t5-small", device="cpu"), "google/flan-t5-small", longest=12).rows
    assert [row for row in rows(["The house isn't “small”."], beam=3) if not row.passed] == []


@pytest.mark.parametrize("name", [*FAMILIES, "marian-separate", "fsmt-lowercase"])
@settings(max_examples=40)
@given(words=st.lists(WORDS, min_size=1, max_size=5))
def test_any_text_is_split_as_by_the_familys_tokeniser(name, comparison, words):
    for ours, theirs in (comparison(name).sources(" ".join(words)), comparison(name).targets(" ".join(words))):
        assert ours == theirs


@pytest.mark.parametrize("name", ["nllb", "mbart-50", "t5", "bart"])
def test_a_folder_with_no_tokenizer_json_is_the_same_model(name, copied, saved):
    folder = copied(name)
    tokenizer, config = (
        json.loads((folder / f"{file}.json").read_bytes()) for file in ("tokenizer", "tokenizer_config")
    )
    model = tokenizer["model"]
    (folder / "tokenizer.json").unlink()
    if name != "mbart-50":
        # As transformers 4 saved them. mBART-50 is older, and lists no numbers.
        config["added_tokens_decoder"] = {token["id"]: token for token in tokenizer["added_tokens"]}
        pretrained.written(folder / "tokenizer_config.json", config)
    if name == "bart":
        pretrained.written(folder / "vocab.json", model["vocab"])
        (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *map(" ".join, model["merges"])]), "utf-8")
    elif name == "t5":
        (folder / "spiece.model").write_bytes(pretrained.t5_pieces())
    else:
        (folder / "sentencepiece.bpe.model").write_bytes(pretrained.trained("both", *["bpe"] * (name == "nllb")))
    rows = Comparison(Translator.load(folder, None, "en", "de"), str(saved(name)), longest=4).rows(PLAIN[:2], beam=2)
    assert [row for row in rows if not row.passed] == []


def test_words_added_in_fine_tuning_stay_whole_with_no_tokenizer_json(copied):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    folder = copied("marian")
    tokenizer, original = AutoTokenizer.from_pretrained(folder), AutoModelForSeq2SeqLM.from_pretrained(folder)
    tokenizer.add_tokens(["teahouse", "teahouses"])
    original.resize_token_embeddings(max(tokenizer.added_tokens_decoder) + 1, mean_resizing=False)
    tokenizer.save_pretrained(folder)
    original.save_pretrained(folder)
    model = Translator.load(folder, None, "en", "de")
    comparison = Comparison(model, str(folder))
    for line in ("The teahouse is small.", "teahouses, a teahouse"):
        ours, theirs = comparison.sources(line)
        assert ours == theirs and set(ours) & set(tokenizer.convert_tokens_to_ids(["teahouse", "teahouses"]))
    (sentence,) = model.sentences("The teahouse is small.")
    assert sentence.word_of_piece[sentence.pieces.index("teahouse")] == 1
    assert model.decode(torch.tensor(sentence.ids)) == "The teahouse is small."


@pytest.mark.parametrize("name", FAMILIES)
def test_tags_belong_to_no_word_and_edits_agree_on_both_paths(name, loaded):
    model, line = loaded(name), "Zoë's well-known café: “yes”"
    (sentence,) = model.sentences(line)
    assert sentence.words == line.split() and set(sentence.word_of_piece) == {0, 1, 2, 3}
    assert next(model.activations([line])).shape == (3, 4, 32)
    assert next(model.activations([line], unit="token")).shape[1] == len(sentence.pieces)
    plain = Translator(model.cfg, model.task, list(model.models), fast_path=False)
    edit = {"set": {"ffn/0:3": 9.0, "ffn/2:39": -9.0}}
    scores = [
        torch.stack([best["score"] for best in each.score(PLAIN, min_len=5, max_len_a=0, max_len_b=6)])
        for each in (model, model.steered(**edit), plain.steered(**edit))
    ]
    torch.testing.assert_close(scores[1], scores[2], atol=2e-3, rtol=0)
    assert (scores[0] - scores[1]).abs().max() > 0.02


@pytest.mark.parametrize("name", ["marian", "nllb", "fsmt", "bart", "flan-t5"])
def test_fairseqs_commands_translate_as_the_api_does(name, imported, loaded, tmp_path):
    folder, model = shutil.copytree(imported(name), tmp_path / "model"), loaded(name)
    wanted = short(model, PLAIN)
    assert neuron_steer("interactive", "--model", folder, *SHORT, stdin="\n".join(PLAIN)).texts == wanted
    sides = {"en": [sentence.pieces for sentence in model.sentences(PLAIN)], "de": map(model.target_pieces, PLAIN)}
    for language, rows in sides.items():
        (folder / f"test.en-de.{language}").write_text("".join(" ".join(row) + "\n" for row in rows), "utf-8")
    # Stock flags alone: the checkpoint brings its tags.
    stock = fairseq("generate", folder, "--dataset-impl=raw", *SHORT, "--dump-activations", tmp_path / "run.hdf5")
    assert [model.detokenize(model.remove_bpe(text)) for text in stock.texts] == wanted
    with Activations.open(tmp_path / "run.hdf5") as run:
        assert len(run) == len(PLAIN)
    forced = fairseq("generate", folder, "--dataset-impl=raw", "--score-reference").scores
    in_bits = [scored["score"].item() / torch.tensor(2.0).log().item() for scored in model.score(PLAIN, PLAIN)]
    assert forced == pytest.approx(in_bits, abs=1e-3)


@pytest.mark.parametrize("name", ["marian", "nllb"])
def test_stock_interactive_names_the_flags_that_split_plain_text(name, imported, loaded):
    flags = fairseq("interactive", imported(name), stdin=PLAIN[0]).error.rpartition("; add ")[2].split()
    assert fairseq("interactive", imported(name), *flags, *SHORT, stdin=PLAIN[1]).texts == short(
        loaded(name), PLAIN[1:2]
    )


@pytest.mark.parametrize("name", ["marian", "m2m-100"])
def test_fairseqs_own_from_pretrained_loads_a_folder_and_writes_no_tag(name, imported, loaded):
    folder = imported(name)
    pieces = folder / json.loads((folder / "import.json").read_text())["subwords"][0]
    hub = TransformerModel.from_pretrained(str(folder), bpe="sentencepiece", sentencepiece_model=str(pieces))
    assert hub.translate(PLAIN, beam=2, max_len_b=8) == short(loaded(name), PLAIN)


def test_a_summariser_gets_the_whole_line_as_its_manifest_says_or_an_older_one_implies(saved, imported, tmp_path):
    def sentences(folder, **languages):
        model = Translator.load(folder, device="cpu", **languages)
        (result,) = model.results(["The house is small. We went home."], beam=1, max_len_a=0, max_len_b=2)
        return len(result.sentences)

    bare, named = tmp_path / "bare", shutil.copytree(imported("bart"), tmp_path / "named")
    assert neuron_steer("import-model", saved("bart"), "--output", bare).lines
    assert [sentences(bare, source_lang="en"), sentences(bare, source_lang="en", target_lang="de")] == [1, 2]
    for folder, translates in ((bare, False), (named, True)):
        content = json.loads((folder / "import.json").read_text())
        assert content.pop("translates") is translates
        (folder / "import.json").write_text(json.dumps(content))
        assert sentences(folder) == 1 + translates


def test_other_searches_start_with_the_tag_too(loaded):
    model = loaded("nllb")
    tag, word = model.tgt_dict.index("deu_Latn"), model.tgt_dict.index("▁the")
    tokens = model.encode(PLAIN[0])
    for search in ({"sampling": True, "beam": 1}, {"no_repeat_ngram_size": 2}, {"print_alignment": "hard"}):
        best = model.generate(tokens, max_len_b=4, max_len_a=0, **search)[0]
        assert best["tokens"][0] == tag and best["positional_scores"][0] == 0
    for prefix in ([word], [tag, word]):
        found = model.generate(tokens, inference_step_args={"prefix_tokens": torch.tensor([prefix])})
        assert found[0]["tokens"][:2].tolist() == [tag, word]


@pytest.mark.parametrize("name", ["marian", "m2m-100", "flan-t5"])
def test_an_edit_is_fitted_and_used(name, imported, loaded, tmp_path):
    rows = [
        f"{one[:40]}\t{other[:40]}"
        for one, other in zip(pretrained.ENGLISH[:12], pretrained.ENGLISH[12:], strict=False)
    ]
    (tmp_path / "pairs.tsv").write_text("\n".join(["from\tto", *rows]), "utf-8")
    (tmp_path / "neutral.en").write_text("\n".join(PLAIN), "utf-8")
    flags = ["--pairs", tmp_path / "pairs.tsv", "--from=from", "--to=to", "--neutral", tmp_path / "neutral.en"]
    fitted = neuron_steer("fit", "--model", imported(name), *flags, "--epochs=1", "--output", tmp_path / "edit.pt")
    assert fitted.status == 0, fitted.err
    model = loaded(name)
    assert model.steered(tmp_path / "edit.pt").score(*PLAIN[:2])["score"] != model.score(*PLAIN[:2])["score"]


@pytest.mark.parametrize(
    ("name", "given", "tag", "plain"),
    [
        ("nllb", "FR", "fra_Latn", "fr"),
        ("nllb", "deu_latn", "deu_Latn", "de"),
        ("nllb", "zh", "zho_Hans", "zh"),
        ("nllb", "zh-TW", "zho_Hant", "zh-TW"),
        ("nllb", "ar", "arb_Arab", "ar"),
        ("m2m-100", "deu_Latn", "__de__", "de"),
        ("mbart-50", "ja", "ja_XX", "ja"),
    ],
)
def test_one_folder_serves_every_language(name, given, tag, plain, imported):
    model = Translator.load(imported(name), None, given, given)
    (sentence,) = model.sentences("Yes")
    assert model.src_dict[sentence.tokens[0]] == model.tgt_dict[model.score("Yes", "Ja")["tokens"][0]] == tag
    assert model.target_lang == plain


@pytest.mark.parametrize(
    ("name", "flags", "problem"),
    [
        ("nllb", ["-s", "en", "-t", "xx"], "no language 'xx' for -t; choose from ace_Arab, ace_Latn, acm_Arab"),
        ("nllb", ["-s", "ace_Cyrl", "-t", "de"], "no language 'ace_Cyrl' for -s"),
        ("m2m-100", ["-s", "en"], "give them with -s and -t"),
        ("marian", ["-s", "de", "-t", "en"], "no language 'de' for -s; choose from en"),
        ("marian-tags", ["-t", "es"], "choose from deu, fra"),
        ("fsmt", ["-t", "ru"], "choose from de"),
        ("flan-t5", ["-t", "ro"], "choose from de, fr"),
    ],
)
def test_an_unknown_language_lists_the_known_ones(name, flags, problem, saved):
    assert problem in neuron_steer("translate", "--model", saved(name), *flags, stdin="Yes").error


def test_a_model_that_names_no_language_takes_any(saved, loaded):
    for languages in ((None, None), ("fi", "sv")):
        model = Translator.load(saved("marian-separate"), None, *languages)
        assert short(model, PLAIN) == short(loaded("marian-separate"), PLAIN)
    assert model.target_lang == "sv"


def test_a_tag_in_the_text_is_an_unknown_word_and_a_tag_counts_towards_the_limit(loaded):
    model = loaded("nllb")
    assert model.src_dict.unk() in next(model.sentences("the fra_Latn")).ids
    assert len(next(model.sentences("the " * 126)).tokens) == 128
    with pytest.raises(UserError, match="129 tokens, over the model's limit of 128"):
        model.translate("the " * 127)


def test_bytes_never_spell_a_line_break(loaded):
    model = loaded("bart")
    assert model.decode(torch.tensor([model.tgt_dict.index(piece) for piece in "aĊbĉÃ¤"])) == "a b ä"
