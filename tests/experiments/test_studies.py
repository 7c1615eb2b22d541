"""The parts of scripts/studies/run.py that decide its figures."""

import importlib
import json

import numpy as np
import pytest
import torch
from scipy import stats

from fairseq_neuron_steer import Translator
from fairseq_neuron_steer.analysis.correlation import Correlation, CorrelationSettings
from fairseq_neuron_steer.experiments.config import SweepConfig
from tests import toy as grammar
from tests.support import ROOT

MADE_BY_THE_SCRIPT = [
    *("input.en", "given.de", "wanted.de", "human.de", "edit.pt", "splits/000.pt", "../active2passive/edit.pt"),
    *(f"zero-{name}.pt" for name in ("paracorr", "maxcorr", "probe", "trace", "ffn", "decoder-ffn")),
    *("separation.pt", "trace.pt", "trace-ffn.pt"),
]
LINES = [row["active"] for row in grammar.examples(3)]


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts/studies")
    return lambda name: importlib.import_module(f"study_{name}")


@pytest.fixture(scope="module")
def model(toy):
    return Translator.load(toy("post"), device="cpu")


@pytest.mark.parametrize("size", ["quick", "standard", "full"])
def test_at_every_size_each_tested_setting_is_in_its_grid_exactly_once(size, script, tmp_path):
    folder, tests = tmp_path / "study", script("tests")
    for name in MADE_BY_THE_SCRIPT:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    for name in (path.stem for path in ROOT.glob("user_dir_examples/studies/*.yaml")):
        config = script("sizes").SIZES[size].config(name, folder)
        (folder / "sweep.yaml").write_text(json.dumps(config))
        points = SweepConfig.load(folder / "sweep.yaml").points
        for setting in {setting for pair in tests.PAIRS[name] for setting in pair} - {tests.NONE}:
            found = [point for point in points if tests.is_chosen(point, tests.SETTINGS[name][setting])]
            assert [point.labels.get("steer-seed", "0") for point in found].count("0") == 1, (name, setting)


def test_importance_is_activation_times_gradient_as_plain_hooks_find_it(model, script):
    found, network = script("rankings").importance(model, LINES, ["ffn", "decoder-ffn"]), model.models[0]
    stacks, seen, truth = {"ffn": network.encoder, "decoder-ffn": network.decoder}, {}, dict.fromkeys(found, 0)
    hooks = [
        layer.fc2.register_forward_pre_hook(lambda module, inputs: seen.update({module: inputs[0]}))
        for stack in stacks.values()
        for layer in stack.layers
    ]
    for line in LINES:
        source = model.encode(line)[None]
        target = model.generate(list(source), beam=1)[0][0]["tokens"].clone()[None]
        with torch.enable_grad():
            logits = network.requires_grad_()(source, torch.tensor([source.shape[1]]), target.roll(1))[0]
            score = logits.log_softmax(2).gather(2, target[..., None]).sum()
        for site, stack in stacks.items():
            units = [seen[layer.fc2] for layer in stack.layers]
            products = torch.stack(units) * torch.stack(torch.autograd.grad(score, units, retain_graph=True))
            truth[site] += products.abs().sum(dim=(1, 2)).detach().double().numpy()
    for hook in hooks:
        hook.remove()
    for site, ranking in found.items():
        assert ranking.scores == pytest.approx(truth[site].ravel()[ranking.order], abs=0.001 * truth[site].max())


def test_zeroing_by_a_clamp_is_ablation(model, script):
    ranking = script("rankings").importance(model, LINES, ["decoder-ffn"])["decoder-ffn"]
    edits = model.steered(script("rankings").zeroing(ranking), topk="50%"), model.steered(ablate=ranking.top("50%"))
    clamped, ablated, plain = (
        np.concatenate(each.log_probs(LINES, model.translate(LINES))) for each in (*edits, model)
    )
    assert clamped == pytest.approx(ablated, abs=1e-5) and clamped != pytest.approx(plain, abs=1e-3)


def test_the_mean_correlation_is_scipys(script):
    first, noise = np.random.default_rng(0).normal(5, 1, (2, 30, 2, 4))
    measure = script("correlations").mean_r(Correlation("para", first, first + noise, CorrelationSettings()))
    assert measure.value == pytest.approx(stats.pearsonr(first, first + noise, axis=0).statistic.mean())


def test_the_summary_corrects_across_sweeps_and_wants_the_interval_to_agree(script, tmp_path):
    sweeps = {"a": (0.001, -2, [-3, -1]), "b": (0.01, 2, [-1, 3]), "c": (0.02, 2, [1, 3]), "d": (0.06, 2, [1, 3])}
    for name, (p_value, value, interval) in sweeps.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "run.json").write_text('{"settings": {"lines": 9}}')
        test = {"p_uncorrected": p_value, "difference": {"value": value, "interval": interval}}
        (tmp_path / name / "tests.json").write_text(json.dumps({"tests": [test]}))
    found = script("summary").corrected_tests(tmp_path / name for name in sweeps)
    assert [test["p"] for test in found] == pytest.approx([0.004, 0.03, 0.04, 0.06])
    assert [test["verdict"] for test in found] == ["lower", "not shown to differ", "higher", "not shown to differ"]
