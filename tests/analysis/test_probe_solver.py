import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import scale

from fairseq_neuron_steer.analysis.probes.features import Features
from fairseq_neuron_steer.analysis.probes.probe import Probe, average_precision, mean_separation, neurons_needed
from fairseq_neuron_steer.analysis.probes.solver import SolverSettings, solve
from fairseq_neuron_steer.files.errors import notify_once


def problem(kind, samples, features=20, classes=4):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(samples, features))
    if kind == "near copies":
        inputs = 0.3 * inputs + np.tile(random.normal(size=(samples, 4)), features // 4)
    if kind == "rare spikes":
        inputs *= random.random(inputs.shape) < 0.02
    inputs = scale(inputs).astype(np.float32)
    logits = inputs[:, :8] @ random.normal(size=(8, classes)) * {"separable": 50, "noise": 0}.get(kind, 1)
    return inputs, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def solved(inputs, labels, settings, classes=4):
    found = solve(inputs, labels, classes, settings)
    return found.weights, found.bias


def objective(inputs, labels, weights, bias, settings):
    loss = -log_softmax(inputs @ weights.T + bias, axis=1)[np.arange(len(labels)), labels].mean()
    return loss + settings.l1 * np.abs(weights).sum() + settings.l2 * np.square(weights).sum()


def scikit_learns(inputs, labels, settings):
    total = settings.l1 + 2 * settings.l2
    options = {"C": 1 / (total * len(labels)), "l1_ratio": settings.l1 / total, "tol": 1e-5, "random_state": 0}
    fitted = LogisticRegression(solver="saga", max_iter=5000, **options).fit(inputs.astype(float), labels)
    return fitted.coef_, fitted.intercept_


@pytest.mark.parametrize("kind", ["plain", "near copies", "rare spikes", "separable", "noise"])
@pytest.mark.parametrize("samples", [60, 1200])
def test_the_default_budget_reaches_scikit_learns_objective(kind, samples):
    inputs, labels = problem(kind, samples)
    settings = SolverSettings(l1=3e-3, l2=1e-3)
    reached = objective(inputs, labels, *solved(inputs, labels, settings), settings)
    assert reached == pytest.approx(objective(inputs, labels, *scikit_learns(inputs, labels, settings), settings), 1e-4)


def test_it_finds_scikit_learns_weights_and_zeros():
    inputs, labels = problem("plain", 600)
    settings = SolverSettings(l1=1e-2, l2=1e-2)
    weights, expected = solved(inputs, labels, settings)[0], scikit_learns(inputs, labels, settings)[0]
    np.testing.assert_allclose(weights, expected, atol=1e-3)
    assert (expected == 0).sum() > 20
    np.testing.assert_array_equal(weights == 0, expected == 0)


def test_among_many_near_copies_the_defaults_reach_the_optimum_and_its_zeros():
    """As in a residual stream. The truth is SciPy's L-BFGS-B, on the weights' positive and negative parts."""
    (inputs, labels), settings = problem("near copies", 500, features=400), SolverSettings()
    wide, one_hot = inputs.astype(float), np.eye(4)[labels]

    def parts(values):
        return np.subtract(*values[4:].reshape(2, 4, -1)), values[:4]

    def value_and_gradient(values):
        weights, bias = parts(values)
        scores = log_softmax(wide @ weights.T + bias, axis=1)
        errors = (np.exp(scores) - one_hot) / len(labels)
        gradient = (errors.T @ wide + 2 * settings.l2 * weights).ravel()
        penalty = settings.l1 * values[4:].sum() + settings.l2 * np.square(weights).sum()
        slopes = [errors.sum(axis=0), settings.l1 + gradient, settings.l1 - gradient]
        return penalty - (scores * one_hot).sum() / len(labels), np.concatenate(slopes)

    bounds = [(None, None)] * 4 + [(0, None)] * 3200
    best = minimize(value_and_gradient, np.zeros(3204), jac=True, bounds=bounds, options={"ftol": 1e-10, "gtol": 1e-6})
    weights, bias = solved(inputs, labels, settings)
    assert objective(inputs, labels, weights, bias, settings) == pytest.approx(best.fun, 1e-3)
    assert ((weights == 0) == (parts(best.x)[0] == 0)).mean() > 0.97


def test_too_few_steps_are_reported(capsys):
    inputs, labels = problem("near copies", 600)
    notify_once.cache_clear()
    Probe.train(Features.of_words(inputs), labels)
    assert not capsys.readouterr().err
    Probe.train(Features.of_words(inputs), labels, SolverSettings(steps=20))
    assert "raise --steps" in capsys.readouterr().err


def test_inputs_far_too_large_for_the_first_step_still_converge():
    inputs, labels = problem("plain", 1200)
    inputs, settings = 30 * inputs, SolverSettings()
    best = objective(inputs, labels, *scikit_learns(inputs, labels, settings), settings)
    assert objective(inputs, labels, *solved(inputs, labels, settings), settings) == pytest.approx(best, 1e-3)


def test_constant_inputs_give_the_commonest_label():
    weights, bias = solved(np.zeros((5, 3), np.float32), np.array([0, 1, 1, 1, 2]), SolverSettings(), 3)
    assert not weights.any()
    np.testing.assert_allclose(np.exp(log_softmax(bias)), [0.2, 0.6, 0.2], atol=1e-4)


def test_average_precision_is_scikit_learns_even_with_ties():
    random = np.random.default_rng(0)
    scores, members = random.integers(0, 6, 200), random.random(200) < 0.3
    assert average_precision(scores, members) == pytest.approx(average_precision_score(members, scores))


def test_mean_separation_is_the_mean_gap_over_pairs_of_classes():
    means = np.random.default_rng(0).normal(size=(5, 1, 7))
    gaps = [np.abs(means[a, 0] - means[b, 0]) for a in range(5) for b in range(a)]
    np.testing.assert_allclose(mean_separation(means), np.mean(gaps, axis=0))


def test_a_focused_class_needs_one_neuron_and_a_distributed_one_many():
    random = np.random.default_rng(0)
    labels, values = random.integers(0, 4, 3000), random.normal(size=(3000, 64))
    values[labels == 0, 5] += 8
    values[labels == 1, 20:60] += 0.6
    features = Features.of_words(scale(values).astype(np.float32))
    probe = Probe.train(features, labels)
    focused, distributed, *_ = neurons_needed(probe, np.argsort(-probe.class_importance), features, labels)
    assert focused == 1
    assert distributed >= 15
