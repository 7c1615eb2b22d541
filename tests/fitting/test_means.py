import numpy as np
import pytest
from scipy.stats import pearsonr

from fairseq_neuron_steer.fitting.fitter import fit
from fairseq_neuron_steer.fitting.summary import summary


@pytest.fixture(scope="module")
def pooled(model, pairs):
    """For each side, [pairs, layers, width]: every sentence's mean over its words."""
    return [np.stack([words.mean(axis=1) for words in model.activations(side)]) for side in zip(*pairs, strict=True)]


def test_the_mean_difference_is_the_papers_equation_5(model, pairs, pooled):
    steering = fit(model, pairs, method="mean-diff")
    start, end = (side.mean(axis=0) for side in pooled)
    assert steering.tensors["mean_from"].numpy() == pytest.approx(start, abs=1e-5)
    assert steering.tensors["mean_to"].numpy() == pytest.approx(end, abs=1e-5)
    (plain,) = model.activations([pairs[0][0]])
    with model.steer(steering, alpha=2):
        (edited,) = model.activations([pairs[0][0]])
    assert (edited - plain)[0, 0] == pytest.approx(-2 * (start - end)[0] / np.linalg.norm(start - end), abs=1e-4)


def test_its_ranking_is_paracorr(model, pairs, pooled):
    order = fit(model, pairs, method="mean-diff").ranking.order
    correlations = pearsonr(*(side.reshape(len(pairs), -1) for side in pooled)).statistic
    assert (np.diff(correlations[order]) < 1e-5).all()


def test_the_clamp_holds_the_neurons_that_best_tell_the_classes_apart(model, pairs, pooled):
    steering = fit(model, pairs, method="clamp", neurons=5)
    start, end = pooled
    separation = abs(end.mean(axis=0) - start.mean(axis=0)) / np.sqrt(start.var(axis=0) + end.var(axis=0))
    chosen = steering.tensors["neurons"].numpy()
    assert (chosen == (separation >= np.sort(separation.ravel())[-5])).all()
    wanted = end.mean(axis=0) + steering.notes["step"] * (end - start).mean(axis=0)
    with model.steer(steering):
        (edited,) = model.activations([pairs[0][0]])
    assert edited[:, 2][chosen] == pytest.approx(wanted[chosen], abs=1e-3)


def test_the_stored_step_acts_where_a_shift_can(model, rows, unseen):
    pairs = [(row["active"], row["active"].replace("saw", "found")) for row in rows if "saw" in row["active"]]
    lines = [row["active"] for row in unseen if "saw" in row["active"]]
    steering = fit(model, pairs, method="mean-diff")
    with model.steer(steering):
        assert any(" fand " in line for line in model.translate(lines, beam=1))
    assert steering.notes["acts"] and "no step" not in summary(steering)
