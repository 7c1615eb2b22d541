import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from fairseq_neuron_steer.analysis.correlation import (
    Correlation,
    CorrelationSettings,
    CorrelationStudy,
    ranking_overlap,
)
from fairseq_neuron_steer.analysis.maxcorr import CrossCorrelation, max_correlation
from fairseq_neuron_steer.analysis.pearson import correlation_map, neuron_correlation
from fairseq_neuron_steer.analysis.words import WordSource
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.tables import read_columns
from tests import toy as grammar
from tests.analysis.planted import run, write_neurox

ROWS = grammar.examples(40, seed=5)
ACTIVE, PASSIVE = ([row[voice] for row in ROWS] for voice in ("active", "passive"))


@pytest.fixture(scope="module")
def load(toy):
    from fairseq_neuron_steer import Translator

    return lambda name, **options: Translator.load(toy(name), device="cpu", **options)


@pytest.fixture(scope="module")
def model(load):
    return load("post")


@pytest.fixture
def pairs(tmp_path):
    rows = zip(["sentence", *ACTIVE], ["paraphrase", *PASSIVE], strict=True)
    (tmp_path / "pairs.tsv").write_text("".join(f"{first}\t{second}\n" for first, second in rows))
    return tmp_path / "pairs.tsv"


@given(arrays(np.int8, (2, 12, 4), elements=st.integers(-2, 2)), st.sampled_from([0, 0.1, 1000]), st.integers(1, 11))
def test_whole_and_streamed_correlations_are_numpys_and_zero_for_constants(values, offset, cut):
    first, second = (values + np.float64(offset)).astype(np.float32)
    with np.errstate(invalid="ignore"):
        expected = np.nan_to_num(np.corrcoef(values[0].T, values[1].T)[:4, 4:])
    streamed = CrossCorrelation([4, 4])
    streamed.add([first[:cut], second[:cut]])
    streamed.add([first[cut:], second[cut:]], half=cut % 2)
    for found in (correlation_map(first, second), streamed.between(0, 1), streamed.between(1, 0).T):
        np.testing.assert_allclose(found, expected, atol=1e-4)
    np.testing.assert_allclose(neuron_correlation(first, second), np.diag(expected), atol=1e-4)


@pytest.mark.parametrize(
    ("pooling", "measure", "subword", "site"),
    [("mean", "pearson", "last", "layer"), ("max", "spearman", "all", "attention"), ("min", "pearson", "all", "final")],
)
def test_paracorr_is_scipys_on_pooled_activations(load, pooling, measure, subword, site):
    model, unit = load("wmt", checkpoint="model1.pt"), "token" if subword == "all" else "word"
    first, second = (
        np.stack([getattr(values, pooling)(axis=1) for values in model.activations(lines, site, unit)])
        for lines in (ACTIVE, PASSIVE)
    )
    settings = CorrelationSettings(site, pooling, subword, measure)
    found = CorrelationStudy(model, ACTIVE, PASSIVE, settings=settings).correlate("para")
    scipys = getattr(stats, measure + "r")
    expected = [[scipys(first[:, -1, a], second[:, -1, b])[0] for b in range(4)] for a in range(4)]
    np.testing.assert_allclose(found.map(-1, -1)[:4, :4], expected, atol=1e-4)
    np.testing.assert_allclose(found.diagonal[-1, :4], np.diag(expected), atol=1e-4)
    assert found.diagonal[found.ranking.neurons(1)[0]] == found.diagonal.max()


def test_each_control_keeps_only_its_own_part_of_the_embedding(model):
    """The embedding is a token's vector plus its position's, so what each control must leave is known."""
    study = CorrelationStudy(model, ACTIVE, settings=CorrelationSettings(site="embedding"))
    encoder = model.models[0].encoder
    table = (encoder.embed_scale * encoder.embed_tokens.weight).detach().numpy()
    tokens = np.stack([table[sentence.ids].mean(axis=0) for sentence in study.sentences])[:, None]
    token, pos, nothing = map(study.correlate, ["token", "pos", "nothing"])
    np.testing.assert_allclose(token.second, tokens, atol=1e-5)
    positions = token.first - tokens
    assert np.abs(positions).max() > 0.5
    np.testing.assert_allclose(pos.second - nothing.second, positions, atol=1e-5)
    assert not np.isclose(nothing.second, tokens, atol=1e-3).all(axis=(1, 2)).any()


def test_t5_without_its_relative_bias_ignores_word_order_and_gets_it_back(t5):
    lines = ["dogs chase cats", "cats chase dogs", "we ran home"]
    found = CorrelationStudy(t5, lines).correlate("token")
    np.testing.assert_allclose(found.second[0], found.second[1], atol=0.1)
    assert np.abs(found.first[0] - found.first[1]).max() > 10
    np.testing.assert_array_equal(CorrelationStudy(t5, lines).correlate("structure").first, found.first)


def test_the_structure_control_and_unpaired_splits_never_match_a_sentence_with_its_own(model):
    lines = list(dict.fromkeys(ACTIVE))
    study = CorrelationStudy(model, lines, lines)
    shuffled = study.correlate("structure")
    assert (shuffled.first != shuffled.second).any(axis=(1, 2)).all()
    assert sorted(map(bytes, shuffled.first)) == sorted(map(bytes, shuffled.second))
    halves = [(set(map(bytes, split.first)), set(map(bytes, split.second))) for split in study.unpaired(2)]
    assert all(first.isdisjoint(second) and len(first) == len(lines) // 2 for first, second in halves)
    assert halves[0] != halves[1]


def test_held_out_matches_are_zero_for_noise_and_the_planted_r_for_related_neurons():
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, 80, 2, 300)).astype(np.float32)
    second[:, 0] = -0.8 * first[:, 1, ::-1] + 0.6 * second[:, 0]
    by_sentence = Correlation("model", first, second, CorrelationSettings())
    sources = [WordSource("", [(["a"], row.reshape(1, -1)) for row in side], (2, 300)) for side in (first, second)]
    by_word = max_correlation(sources)[0][0]
    assert by_sentence.best.max(axis=2)[0].mean() > 0.3
    assert by_sentence.held_out.mean(axis=1) == pytest.approx([0, 0.8], abs=0.03)
    np.testing.assert_allclose(by_word.held_out, by_sentence.held_out, atol=1e-4)
    assert by_word.neuron[1].tolist() == list(range(300))[::-1]
    assert Correlation("model", first[:5], second[:5], CorrelationSettings()).held_out is None


def test_overlap_counts_shared_neurons():
    para, same, opposite = (Ranking.from_scores(sign * np.arange(100)[None]) for sign in (1, 1, -1))
    overlap = ranking_overlap(para, {"pos": same, "token": opposite})
    assert [overlap[name][9] for name in ("pos", "token", "pos or token", "pos and token")] == [1, 0, 1, 0]
    assert overlap["token"][79] == 60 / 80


def test_an_lstm_has_no_positions_to_remove(load):
    study = CorrelationStudy(load("lstm"), ACTIVE)
    assert study.possible_kinds() == ["pos", "structure"]
    with pytest.raises(UserError, match="no position encoding"):
        study.correlate("token")


def test_the_command_writes_a_diagonal_maps_and_a_ranking_that_ablates(toy, model, pairs, tmp_path):
    run("correlate", "--model", toy("post"), "--pairs", pairs, "--output", tmp_path, "--full-map", "--no-pictures")
    diagonal, maps, full = (np.load(tmp_path / f"{name}.npy") for name in ("diagonal", "maps", "full_map"))
    np.testing.assert_allclose(diagonal.ravel(), np.diag(full), atol=1e-5)
    np.testing.assert_allclose(maps[1], full[32:, 32:], atol=1e-5)
    lengths = json.loads((tmp_path / "results.json").read_text())["length_differences"]
    assert lengths["words"] == {"mean": 2, "std": 0, "mean_absolute": 2}
    with model.steer(ablate=f"{tmp_path / 'ranking.json'}:1"):
        (values,) = model.activations(ACTIVE[:1])
    assert np.flatnonzero(~values.any(axis=1)).tolist() == [diagonal.argmax()]


def test_several_kinds_get_a_folder_each_and_their_overlap(toy, pairs, tmp_path):
    run("correlate", "--model", toy("post"), "--pairs", pairs, "--output", tmp_path, "--kind", "para", "token")
    assert {"overlap.json", "overlap.png", "kinds.pdf", "para", "token"} <= {file.name for file in tmp_path.iterdir()}
    assert (tmp_path / "token" / "maps.png").exists()


def test_unpaired_mean_differences_average_to_the_paired_one(toy, model, pairs, tmp_path):
    flags = ["--kind=unpaired", "--splits=400", "--no-pictures"]
    run("correlate", "--model", toy("post"), "--pairs", pairs, "--output", tmp_path, *flags)
    paired = CorrelationStudy(model, ACTIVE, PASSIVE).correlate("para")
    differences = np.load(tmp_path / "split_differences.npy")
    expected, standard_error = (paired.second - paired.first).mean(axis=0), stats.sem(differences)
    assert (abs(differences.mean(axis=0) - expected) < 5 * standard_error).all()
    assert (abs(expected) > 10 * standard_error).any()


def test_a_model_matches_itself_and_another_shape_leaves_no_diagonal(toy, pairs, tmp_path):
    flags = ["correlate", "--kind=model", "--pairs", pairs, "--output", tmp_path, "--no-pictures", "--site=embedding"]
    run(*flags, "--model", toy("post"), "--other-model", toy("post"))
    np.testing.assert_allclose(np.load(tmp_path / "diagonal.npy"), 1, atol=1e-5)
    run(*flags, "--model", toy("post"), "--other-model", toy("lstm"))
    assert np.load(tmp_path / "maps.npy").shape == (1, 32, 24)
    assert not (tmp_path / "diagonal.npy").exists()


def test_maxcorr_finds_a_shared_neuron_among_models_of_different_shapes(tmp_path, capsys):
    random, sentences = np.random.default_rng(0), [[f"s{number}", *"abcdefghi"] for number in range(250)]
    first, second, third = (random.normal(size=(250, layers, 10, width)) for layers, width in ((2, 5), (1, 4), (3, 6)))
    third[:, 2, :, 1] = 5000 - 2 * first[:, 1, :, 3]
    files = [write_neurox(tmp_path / f"{n}.hdf5", sentences, values) for n, values in enumerate((first, second, third))]
    write_neurox(files[2], [[f"▁{word}" for word in words] for words in sentences], third)
    run("correlate", "--activations", *files, "--output", tmp_path, "--no-pictures")
    columns = read_columns(tmp_path / "matches.tsv", ["neuron", "r", "other_model", "other_neuron"])
    assert [column[0] for column in columns] == ["1:3", "-1.0", str(files[2]), "2:1"]
    assert Ranking.load(tmp_path / "model-3" / "ranking.json").neurons(1) == [(2, 1)]
    assert np.load(tmp_path / "model-2" / "best.npy").max() < 0.1
    assert np.load(tmp_path / "best_held_out.npy")[1, 3] == pytest.approx(1, abs=1e-3)
    assert "mostly chance" in capsys.readouterr().err

    write_neurox(files[1], sentences[::-1], second)
    with pytest.raises(SystemExit):
        run("correlate", "--activations", *files, "--output", tmp_path)
    assert "differ at sentence 1" in capsys.readouterr().err


def test_maxcorr_aligns_words_across_tokenisers_and_skips_blank_lines(toy, load, tmp_path):
    (tmp_path / "input").write_text("\n\n".join(ACTIVE))
    models = ["--model", toy("post"), "--other-model", toy("chars")]
    run("correlate", "--kind=max", *models, "--input", tmp_path / "input", "--output", tmp_path)
    words, characters = (np.vstack(list(map(np.hstack, load(name).activations(ACTIVE)))) for name in ("post", "chars"))
    expected = np.abs(np.corrcoef(words.T, characters.T)[:64, 64:]).max(axis=1)
    np.testing.assert_allclose(np.load(tmp_path / "best.npy").ravel(), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("sentence\tparaphrase\na\tb\nc\t\n", [], "line 3: 'paraphrase' is empty"),
        ("sentence\tparaphrase\na\tb\nc\td\n", [], "at least 3 sentences"),
        ("sentence\tparaphrase\n\na\t" + "b " * 200, [], "line 3: 201 tokens"),
        ("sentence\na\nb\nc\n", ["--kind=model"], "add --other-model"),
        ("sentence\na\nb\nc\n", ["--kind=max"], "two models or more"),
        ("sentence\na\nb\nc\n", ["--kind=max", "--measure=spearman"], "drop --measure"),
        ("sentence\na\nb\nc\n", ["--kind=pos", "--other-model=any"], "the other kinds none"),
    ],
)
def test_what_cannot_be_measured_is_refused(toy, tmp_path, capsys, text, flags, message):
    (tmp_path / "pairs").write_text(text)
    with pytest.raises(SystemExit):
        run("correlate", "--model", toy("post"), "--pairs", tmp_path / "pairs", "--output", tmp_path, *flags)
    assert message in capsys.readouterr().err
