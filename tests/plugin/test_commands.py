"""The flags, on fairseq's two commands and on translate."""

import shutil

import numpy as np
import pytest
import torch

from fairseq_neuron_steer import Activations, Ranking, Steering, Translator
from tests.commands import fairseq, neuron_steer
from tests.plugin.test_repairs import MBART
from tests.plugin.test_stock_parity import MULTILINGUAL
from tests.toy import TEST_LINES, sentences


def read(path, **which):
    with Activations.open(path, **which) as run:
        return [run.words(index) for index in range(len(run))], list(run)


def assert_close(first, second):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_allclose(one, other, atol=2e-4)


@pytest.mark.parametrize(
    ("model", "task"),
    [("post", []), ("post-seed2", ["--task=steered_translation"]), ("multilingual", MULTILINGUAL), ("mbart", MBART)],
)
def test_all_routes_give_the_same_steered_text_and_activations(toy, text, vector, tmp_path, monkeypatch, model, task):
    words = tmp_path / "words.txt"
    words.write_text("1, 2\n0-4\n\n" + "3\n" * (TEST_LINES - 3))
    edit = ["--steer-vector", vector, "--steer-topk=75%", "--steer-words", words, "--ablate-neurons=ffn/0:0-9"]
    edit += ["--dump-activations", tmp_path / "run.hdf5"]
    limit = ["--max-len-b=40", *task]
    generated = fairseq("generate", toy(model), "--batch-size=4", *edit, *limit)
    labels, values = read(tmp_path / "run.hdf5")
    assert labels == [line.split() for line in sentences(TEST_LINES)]
    assert generated.scores != fairseq("generate", toy(model), *limit).scores
    typed = fairseq("interactive", toy(model), "--buffer-size=4", "--batch-size=3", *edit, *limit, stdin=text)
    assert typed.texts == generated.texts
    assert_close(read(tmp_path / "run.hdf5")[1], values)
    monkeypatch.setattr("fairseq_neuron_steer.translator.LENGTH_LIMIT", {"max_len_a": 0, "max_len_b": 40})
    ours = neuron_steer("translate", "--model", toy(model), "-s", "en", "-t", "de", *edit, stdin=text)
    assert ours.lines == generated.texts and len(ours.lines) == TEST_LINES
    assert_close(read(tmp_path / "run.hdf5")[1], values)


def test_inline_settings_equal_the_same_flags(toy, vector, tmp_path):
    other = shutil.copy(vector, tmp_path / "other.pt")
    line, words = sentences(1)[0], tmp_path / "words.txt"
    words.write_text("1,4\n")

    def scores(*flags, stdin=line):
        return fairseq("interactive", toy("post"), "--steer-vector", vector, *flags, stdin=stdin).scores

    typed = f"push=0.5@1,4\t{line}\nPush = 0.2, other=0.3\t{line}\nother=0\t{line}\n{line}\n"
    inline = scores("--steer-vector", other, "--steer-inline", "--buffer-size=4", "--batch-size=4", stdin=typed)
    wanted = scores("--steer-strength=0.5", "--steer-words", words)
    wanted += [scores(f"--steer-strength={strength}")[0] for strength in (0.5, 0, 2)]
    assert inline == pytest.approx(wanted, abs=1e-3)
    assert len(set(wanted)) == 4


def test_each_member_of_a_wmt_style_ensemble_has_its_own_file_and_recording(toy, tmp_path):
    folder, line = toy("wmt"), 'The "tired" painter wasn\'t seen by the nurse.'
    flags, plain = [], []
    for member in (2, 1):
        alone = Translator.load(folder, checkpoint=f"model{member}.pt")
        plain.insert(0, next(alone.activations(line)))
        ranking = Ranking.from_scores(np.ones((2, 32)), fingerprint=alone.info.fingerprint)
        Steering("vector", {"vector": torch.full((2, 32), float(member))}, ranking).save(tmp_path / f"{member}.pt")
        flags += ["--steer-vector", tmp_path / f"{member}.pt"]
    dump = tmp_path / "run.hdf5"
    outcome = neuron_steer("interactive", "--model", folder, *flags, "--dump-activations", dump, stdin=line)
    assert "@@" in outcome.fields("S")[0][0] and "&" not in outcome.texts[0]
    for member in range(2):
        labels, values = read(dump, member=member)
        assert labels == [line.split()]
        np.testing.assert_allclose(values[0][0] - plain[member][0], member + 1, atol=1e-4)
    assert "member 0" in neuron_steer("translate", "--model", folder, *flags[:2]).error


def test_generate_fills_in_the_folder_and_removes_its_bpe(toy):
    ours = neuron_steer("generate", "--model", toy("wmt"), "--batch-size", 4).texts
    assert ours == Translator.load(toy("wmt")).translate(sentences(TEST_LINES))
    assert all(line.startswith("Der ") and "@@" not in line and " ." not in line for line in ours)


@pytest.mark.parametrize("flag", ["--fp16", "--score-reference"])
def test_half_precision_and_scoring_are_steered_and_recorded(toy, vector, tmp_path, flag):
    edit = ["--steer-vector", vector, "--steer-strength=0.3"]
    steered = fairseq("generate", toy("pre"), flag, *edit, "--dump-activations", tmp_path / "a.hdf5")
    assert steered.scores != fairseq("generate", toy("pre"), flag).scores
    fairseq("generate", toy("pre"), *edit, "--dump-activations", tmp_path / "b.hdf5")
    for got, wanted in zip(read(tmp_path / "a.hdf5")[1], read(tmp_path / "b.hdf5")[1], strict=True):
        np.testing.assert_allclose(got, wanted, atol=0.02 * np.abs(wanted).max())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", ["post", "lstm"])
def test_a_gpu_steers_and_records_as_the_cpu_does(toy, vector, model):
    results = []
    for device in ("cpu", "cuda"):
        translator = Translator.load(toy(model), device=device)
        with translator.steer(vector, strength=0.3, topk="50%", ablate="0:3", words=[[1], [0, 2]]):
            results.append(
                (translator.translate(sentences(2)), list(translator.activations(sentences(2), unit="sentence")))
            )
    assert results[0][0] == results[1][0]
    assert_close(results[0][1], results[1][1])


def test_paths_that_look_like_hydra_syntax_are_just_paths(toy, vector, tmp_path):
    odd = shutil.copy(vector, tmp_path / "${x} ???.pt")
    assert len(fairseq("generate", toy("post"), "--steer-vector", odd).texts) == TEST_LINES


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--steer-topk=5%", "add --steer-vector"),
        ("--steer-vector=missing.pt", "missing.pt: no such steering file"),
        ("--steer-vector=V --steer-topk=0.5", "such as 50%"),
        ("--steer-vector=V --steer-topk=65", "there are 64"),
        ("--steer-vector=V --steer-layers=1-2", "no layer 2"),
        ("--steer-vector=V --steer-layers=0 --steer-mask=1:3", "no neuron"),
        ("--steer-vector=V --steer-mask=ffn/1:3", "site 'ffn'"),
        ("--steer-vector=V --steer-strength=nan", "finite"),
        ("--steer-vector=V --steer-strength=1 --steer-alpha=1", "one of them"),
        ("--steer-vector=V --steer-strength=1 --steer-strength=2", "once for each"),
        ("--steer-vector=V --steer-order=bottom", "add --steer-topk"),
        ("--steer-vector=V --steer-inline", "needs text input"),
        ("--ablate-neurons=0:32", "no unit 32"),
        ("--ablate-neurons=0:1 --set-neurons=0:0-3=2", "another value"),
        ("--set-neurons=0:1", "NEURONS=VALUE"),
        ("--set-neurons=0:0-31=1e38 --steer-vector=V --steer-strength=1e38", "overflow"),
        ("--sampling --nbest=2", "--sampling requires"),
        ("--dump-unit=token", "add --dump-activations"),
        ("--precision=int8 --no-fast-path", "fast path"),
        ("--precision=int8 --fp16", "float32 model"),
    ],
)
def test_bad_settings_are_refused_before_decoding(toy, vector, flags, cause):
    outcome = fairseq("generate", toy("post"), *flags.replace("=V", f"={vector}").split())
    assert cause in outcome.error
    assert not outcome.fields("H")


def test_another_models_file_is_refused_unless_meant(toy, tmp_path, text):
    ranking = Ranking.from_scores(np.ones((2, 32)), fingerprint=Translator.load(toy("pre")).info.fingerprint)
    Steering("vector", {"vector": torch.ones(2, 32)}, ranking).save(tmp_path / "pre.pt")
    torch.save(torch.ones(3, 32), tmp_path / "deep.pt")
    command = ["translate", "--model", toy("post"), "--steer-vector"]
    assert "--steer-any-model" in neuron_steer(*command, tmp_path / "pre.pt").error
    assert len(neuron_steer(*command, tmp_path / "pre.pt", "--steer-any-model", stdin=text).lines) == TEST_LINES
    assert "[3, 32]" in neuron_steer(*command, tmp_path / "deep.pt", "--steer-any-model").error


@pytest.mark.parametrize(
    ("words", "cause"), [("0\n" * 10, "has 10 lines"), ("0\n" * 12, "has 12 lines"), ("0\n" * 10 + "40\n", "line 11")]
)
def test_word_numbers_that_do_not_fit_are_refused_before_decoding(toy, vector, text, tmp_path, words, cause):
    (tmp_path / "words").write_text(words)
    (tmp_path / "input").write_text(text)
    flags = ["--steer-vector", vector, "--steer-words", tmp_path / "words"]
    for outcome in (
        fairseq("generate", toy("post"), *flags),
        fairseq("interactive", toy("post"), "--input", tmp_path / "input", *flags),
    ):
        assert cause in outcome.error and not outcome.fields("H")
