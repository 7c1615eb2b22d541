import json
import subprocess
import sys

import numpy as np
import pytest

from fairseq_neuron_steer.analysis.probes.corpus import read_corpus
from fairseq_neuron_steer.analysis.probes.features import encoded, gather
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.files.tables import read_columns
from tests import toy as grammar
from tests.analysis.planted import CONSTANT, NEURON_OF_TAG, TAGS, planted_corpus, run, write_conllu, write_neurox


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    planted_corpus(folder, "train", 150, seed=0)
    planted_corpus(folder, "test", 60, seed=1)
    return folder


def files(data):
    return [
        f"--{name}{flag}={data / name}.{kind}"
        for name in ("train", "test")
        for flag, kind in (("", "conllu"), ("-activations", "hdf5"))
    ]


def probe(output, *flags):
    run("probe", "--output", output, *flags)
    return json.loads((output / "results.json").read_text())


@pytest.fixture(scope="module")
def results(data):
    return probe(data / "out", *files(data), "--label=upos", "--keep", "3")


def test_planted_neurons_rank_first_overall_for_their_class_and_without_a_probe(data, results):
    for name in ("ranking.json", "ranking-means.json"):
        ranked = Ranking.load(data / "out" / name).neurons()
        assert set(ranked[:3]) == set(NEURON_OF_TAG.values())
        assert ranked[-1] == CONSTANT
    for tag, (layer, unit) in NEURON_OF_TAG.items():
        found = results["classes"][tag]
        assert Ranking.load(data / "out" / found["ranking"]).neurons(1) == [(layer, unit)]
        means = {"mean": pytest.approx(7, abs=0.3), "mean_elsewhere": pytest.approx(0, abs=0.3)}
        assert found["top_neurons"][0] == {"neuron": f"{layer}:{unit}", **means}


def test_accuracy_follows_the_planted_neurons(data, results):
    (subset,), (lower, upper) = results["subsets"], results["layers"]
    assert min(results["accuracy"], results["top20_accuracy"], subset["top_retrained"], upper["accuracy"]) > 0.99
    assert max(results["bottom20_accuracy"], subset["bottom_retrained"]) < 0.5
    assert 0.55 < lower["accuracy"] < 0.8
    assert (data / "out" / "probe.png").read_bytes().startswith(b"\x89PNG")


def test_saved_predictions_and_weights_reproduce_the_scores(data, tmp_path):
    sentences, arrays = planted_corpus(tmp_path, "test", 60, seed=1)
    arrays = [values + 3 * np.random.default_rng(n).normal(size=values.shape) for n, values in enumerate(arrays)]
    noisy = write_neurox(tmp_path / "test.hdf5", sentences, arrays)
    results = probe(tmp_path, *files(data), f"--test-activations={noisy}", "--label=upos", "--quick", "--no-pictures")
    labels, predictions = map(np.array, read_columns(tmp_path / "predictions.tsv", ["label", "prediction"]))
    assert (labels == predictions).mean() == results["accuracy"] < 0.95
    saved = np.load(tmp_path / "probe.npz")
    inputs = (np.concatenate([np.hstack(values) for values in arrays]) - saved["mean"]) * saved["scale"]
    for end in ("top", "bottom"):
        kept = Ranking.load(tmp_path / "ranking.json").select("20%", end).ravel()
        masked = saved["classes"][((inputs * kept) @ saved["weights"][:, 0].T + saved["bias"]).argmax(axis=1)]
        assert (masked == labels).mean() == results[f"{end}20_accuracy"]


def test_a_relation_is_read_from_both_of_its_words(data, tmp_path):
    flags = [*files(data), "--quick", "--no-pictures"]
    assert probe(tmp_path, *flags, "--label=deprel")["accuracy"] < 0.65
    assert probe(tmp_path, *flags, "--label=relation")["accuracy"] > 0.97


def test_neurox_label_files_may_hold_any_label_and_leave_no_stale_file(data, tmp_path):
    odd, flags = {"DET": "../$x$", "NOUN": "a", "VERB": "A"}, [*files(data), "--quick"]
    probe(tmp_path / "out", *flags, "--label=upos", "--no-pictures")
    for name in ("train", "test"):
        sentences = read_corpus(data / f"{name}.conllu", "upos").sentences
        for flag, spell in ((name, str), (f"{name}-labels", lambda word: odd[TAGS[word]])):
            (tmp_path / flag).write_text("".join(" ".join(map(spell, words)) + "\n" for words in sentences))
            flags.append(f"--{flag}={tmp_path / flag}")
    results = probe(tmp_path / "out", *flags)
    assert results["accuracy"] > 0.99
    assert list(results["classes"]) == sorted(odd.values())
    assert len({file.name.lower() for file in (tmp_path / "out" / "classes").iterdir()}) == 3


def test_labels_unseen_in_training_count_as_errors(data, tmp_path, capsys):
    sentences = read_corpus(data / "test.conllu", "upos").sentences
    test = write_conllu(tmp_path / "new.conllu", sentences, (TAGS | {"king": "PROPN"}).get)
    results = probe(tmp_path, *files(data), f"--test={test}", "--label=upos", "--quick", "--no-pictures")
    kings = sum(words.count("king") for words in sentences)
    assert results["accuracy"] == pytest.approx(1 - kings / results["test_examples"], abs=0.01)
    assert f"{kings} test examples" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--test-activations={data}/train.hdf5"], "labels would shift"),
        (["--model=anything"], "--model has no meaning"),
        (["--train-labels=labels"], "go together"),
        (["--commonest=1"], "only one label"),
        (["--l1=nan"], "finite"),
        (["--keep=0"], "at least one neuron"),
    ],
)
def test_a_refused_run_writes_nothing(data, tmp_path, capsys, flags, message):
    with pytest.raises(SystemExit):
        probe(tmp_path, *files(data), "--label=upos", *(flag.format(data=data) for flag in flags))
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("[!.]*"))


def test_files_are_probed_without_torch_and_without_the_reports_extra(data, tmp_path):
    code = "import sys; sys.modules.update(matplotlib=None, jinja2=None, torch=None)\n"
    code += "from fairseq_neuron_steer.cli.main import main; main()"
    flags = ["probe", *files(data), "--label=upos", "--quick", f"--output={tmp_path}"]
    done = subprocess.run([sys.executable, "-c", code, *flags], capture_output=True, text=True, check=True)
    (note,) = done.stderr.splitlines()
    assert "'reports' extra" in note
    assert (tmp_path / "ranking.json").exists()


def test_a_token_with_a_space_shifts_no_label(t5, tmp_path):
    corpus = read_corpus(write_conllu(tmp_path / "file", [["New York", "is", "big"]], str.upper), "upos")
    (expected,) = t5.activations(["New York is big"])
    np.testing.assert_array_equal(gather(encoded(t5, corpus), corpus).values, np.hstack(expected)[1:])


def test_a_word_that_the_tokeniser_drops_is_refused_with_its_line(t5, tmp_path):
    corpus = read_corpus(write_conllu(tmp_path / "file", [["fine"], ["a", "\u200b", "b"]], ascii), "upos")
    with pytest.raises(ValueError, match="file, line 3: word 1"):
        encoded(t5, corpus)


def test_models_are_compared_on_misspelt_text_and_the_ranking_ablates(toy, tmp_path):
    flags = ["--label=upos", "--quick", "--misspell=1", "--model", toy("post"), "--other-model", toy("lstm")]
    # However a model was trained, its embedding tells words apart until misspelling makes them all unknown.
    flags.append("--site=embedding")
    for name, seed in (("train", 1), ("test", 2)):
        sentences = [line.split() for line in grammar.sentences(40, seed)]
        flags += [f"--{name}", write_conllu(tmp_path / name, sentences, lambda word: word in grammar.NOUNS)]
    probe(tmp_path, *flags)
    names, clean, noisy = read_columns(tmp_path / "comparison.tsv", ["model", "accuracy", "misspelt_accuracy"])
    assert names == [str(toy("post")), str(toy("lstm"))]
    assert min(map(float, clean)) > 0.97 > max(map(float, noisy))

    from fairseq_neuron_steer import Translator

    model, ranking = Translator.load(toy("lstm")), tmp_path / "model-2" / "ranking.json"
    with model.steer(ablate=f"{ranking}:1"):
        (values,) = model.activations(["The dog saw the fox ."], "embedding")
    assert np.argwhere(~values.any(axis=1)).tolist() == [list(Ranking.load(ranking).neurons(1)[0])]


def test_a_decoder_is_probed_on_labelled_translations_of_given_sources(toy, tmp_path):
    from fairseq_neuron_steer import Translator
    from tests.commands import neuron_steer

    sources, targets = grammar.sentences(40), grammar.sentences(40, suffix="_de")
    # The state that predicts a word has just read the one before it.
    labels = [" ".join(str(before == "Der") for before in ["", *line.split()[:-1]]) for line in targets]
    for name, lines in (("en", sources), ("de", targets), ("labels", labels)):
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
    flags = [
        f"--{part}{flag}={tmp_path / name}"
        for part in ("train", "test")
        for flag, name in (("", "de"), ("-labels", "labels"))
    ]
    flags += ["--model", toy("post"), "--site=decoder-embedding", "--quick", "--no-pictures"]
    given = [f"--{part}-source={tmp_path / 'en'}" for part in ("train", "test")]
    assert probe(tmp_path / "out", *flags, *given)["accuracy"] == 1
    ranking = Ranking.load(tmp_path / "out" / "ranking.json")
    assert ranking.site == "decoder-embedding"
    assert ranking.fingerprint == Translator.load(toy("post")).info.fingerprint_at(ranking.site)
    assert "--train-source" in neuron_steer("probe", "--output", tmp_path / "other", *flags).error
