"""With no edit, the plugin and its fast path give what fairseq gives without them."""

import pytest

from tests.commands import fairseq, stock_fairseq
from tests.toy import TEST_LINES, sentences

MULTILINGUAL = [
    "--task=translation_multi_simple_epoch",
    "--lang-pairs=en-de",
    "--encoder-langtok=src",
    "--decoder-langtok",
]
SEARCHES = {
    "beam 5": ("post", []),
    "greedy": ("post", ["--beam=1"]),
    "n-best": ("pre", ["--beam=4", "--nbest=4", "--lenpen=0.6", "--unkpen=1", "--temperature=1.5"]),
    "sampling": ("pre", ["--sampling", "--sampling-topk=5", "--beam=3", "--nbest=3", "--seed=3", "--temperature=2"]),
    "n-gram blocking": ("post", ["--no-repeat-ngram-size=1"]),
    "prefix": ("pre", ["--prefix-size=2"]),
    "length limits": ("post", ["--min-len=8", "--max-len-b=9", "--unnormalized"]),
    "diverse": ("post", ["--beam=4", "--nbest=4", "--diverse-beam-groups=2", "--batch-size=16"]),
    "alignment": ("post", ["--print-alignment"]),
    "reference scores": ("pre", ["--score-reference"]),
    "ensemble": ("wmt", ["--nbest=2", "--post-process"]),
    "lstm": ("lstm", []),
    "multilingual": ("multilingual", MULTILINGUAL),
}


@pytest.fixture(scope="module")
def constrained(tmp_path_factory):
    path = tmp_path_factory.mktemp("constraints") / "input.txt"
    path.write_text("".join(f"{line}\tgestern\tFuchs\n" for line in sentences(3)))
    return ["--constraints", "--input", path, "--buffer-size=3", "--batch-size=3"]


@pytest.fixture(scope="module")
def stock(toy, constrained):
    runs = {name: ("generate", toy(model), ["--batch-size=8", *flags]) for name, (model, flags) in SEARCHES.items()}
    runs["constraints"] = ("interactive", toy("post"), constrained)
    return dict(zip(runs, stock_fairseq(runs.values()), strict=True))


def assert_same(ours, theirs):
    assert ours.texts == theirs.texts
    assert ours.scores == pytest.approx(theirs.scores, abs=1e-3)
    assert ours.fields("A") == theirs.fields("A")


@pytest.mark.parametrize("name", SEARCHES)
def test_every_search_gives_stock_hypotheses(toy, stock, name):
    model, flags = SEARCHES[name]
    assert len(stock[name].texts) >= TEST_LINES
    assert_same(fairseq("generate", toy(model), "--batch-size=8", *flags), stock[name])


def test_constraints_give_stock_hypotheses_beside_inline_settings(toy, stock, constrained, vector):
    assert all("gestern" in text for text in stock["constraints"].texts)
    assert_same(fairseq("interactive", toy("post"), *constrained), stock["constraints"])
    typed = "".join(f"push=0\t{line}\tgestern\tFuchs\n" for line in sentences(3))
    ours = fairseq("interactive", toy("post"), "--constraints", "--steer-vector", vector, "--steer-inline", stdin=typed)
    assert_same(ours, stock["constraints"])


@pytest.mark.parametrize("flags", [["--steer-strength=0"], ["--steer-topk=0%"], ["--steer-alpha=0", "--no-fast-path"]])
def test_an_edit_of_nothing_gives_stock_hypotheses(toy, stock, vector, flags):
    assert_same(fairseq("generate", toy("post"), "--batch-size=8", "--steer-vector", vector, *flags), stock["beam 5"])


def test_recording_an_lstm_layer_by_layer_gives_stock_hypotheses(toy, stock, tmp_path):
    dump = ["--dump-activations", tmp_path / "run.hdf5", "--dump-sites=all"]
    assert_same(fairseq("generate", toy("lstm"), "--batch-size=8", *dump), stock["lstm"])
