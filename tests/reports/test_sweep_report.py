"""The report's statistics and figures, on scores that no model had to make."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from fairseq_neuron_steer.language.scoring.measures import Measure
from fairseq_neuron_steer.reports import sweep_comparisons
from fairseq_neuron_steer.reports.sweep_figures import charts, plot_tradeoff
from fairseq_neuron_steer.reports.sweep_results import Measured, Score, Setting


def run_of(hits, bleu=50.0):
    lines = np.column_stack([hits, np.ones(len(hits))]).astype(np.int32)
    rate = Measure(np.mean(hits), lines, lambda sums: sums[:, 0] / sums[:, 1])
    return Measured({"passive": Score(rate.value, measure=rate), "bleu_x": Score(bleu)}, {}, [])


def setting_of(*seeds, **labels):
    return Setting(1, labels, list(map(run_of, seeds)))


@pytest.mark.parametrize("seed", range(4))
def test_one_setting_against_another_agrees_with_scipy(seed):
    random = np.random.default_rng(seed)
    top, seeds = random.random(60) < 0.6, random.random((3, 60)) < 0.5
    change = setting_of(top).minus(setting_of(*seeds), "passive")
    gaps = top - seeds.mean(axis=0)
    truth = stats.permutation_test([gaps], np.mean, permutation_type="samples", n_resamples=20_000, random_state=0)
    assert change.difference == pytest.approx(gaps.mean())
    assert change.p_value == pytest.approx(truth.pvalue, abs=0.05)
    paired = stats.bootstrap([top * 1.0 - seeds[0]], np.mean, method="percentile", random_state=0).confidence_interval
    assert setting_of(top).minus(setting_of(seeds[0]), "passive").interval == pytest.approx(tuple(paired), abs=0.035)


@pytest.mark.parametrize("varying", ["lines", "seeds"])
def test_an_interval_covers_both_lines_and_seeds(varying):
    """Either source alone gives the binomial standard error."""
    halves = np.tile(np.arange(100) % 2, (100, 1))
    interval = setting_of(*(halves if varying == "lines" else halves.T)).interval("passive")
    assert interval == pytest.approx(stats.norm.interval(0.95, 0.5, 0.05), abs=0.015)


@pytest.fixture
def settings():
    places = {"top": [(2, 60), (1, 62), (1, 62)], "random": [(9, 5), (2, 60), (1, 62)]}
    return [Setting(0, {}, [run_of(np.arange(10) < 10, 4)])] + [
        Setting(1, {"steer-topk": share, "steer-order": order}, [run_of(np.arange(10) < hits, bleu)])
        for order, marks in places.items()
        for share, (hits, bleu) in zip(("10%", "50%", "100%"), marks, strict=True)
    ]


def test_a_label_stands_on_its_own_mark_and_a_panel_has_one_curve(settings):
    (chart,) = charts(settings)
    expected = [{"10%": (20, 60), "50%, 100%": (10, 62)}, {"10%": (90, 5), "50%": (20, 60), "100%": (10, 62)}]
    limits = set()
    for number, labels in enumerate(expected):
        axes = Figure().add_subplot()
        plot_tradeoff(axes, chart, number, ("passive", "bleu_x"), settings[0])
        assert {text.get_text(): text.xy for text in axes.texts} == labels
        assert {tuple(mark) for line in axes.lines for mark in line.get_xydata()} == {*labels.values(), (100, 4)}
        limits.add(axes.axis())
    assert len(limits) == 1


def test_top_against_random_is_tested_before_any_other_pair(settings, monkeypatch):
    assert len(sweep_comparisons.comparisons(settings, list(charts(settings)), ["passive"])) == 7 * 6 / 2
    monkeypatch.setattr(sweep_comparisons, "MAX_PAIRS", 3)
    found = sweep_comparisons.comparisons(settings, list(charts(settings)), ["passive"])
    assert [(pair.first, pair.second) for pair in found] == [(1, 4), (2, 5), (3, 6)]
    assert found[0].differences["passive"].difference == pytest.approx(-0.7)


def test_pairs_are_corrected_for_their_number_and_equal_ones_count_once():
    baseline, edited, same = (run_of(np.arange(40) < hits) for hits in (0, 8, 0))
    runs = [baseline, edited, same, same]
    settings = [Setting(min(number, 1), {"steer-topk": str(number)}, [run]) for number, run in enumerate(runs)]
    found = {(each.first, each.second): each for each in sweep_comparisons.comparisons(settings, [], ["passive"])}
    # Of the six pairs, two repeat others.
    assert found[1, 0].differences["passive"].p_value == pytest.approx(
        4 * settings[1].minus(settings[0], "passive").p_value
    )


def test_rates_that_agree_on_every_line_still_have_an_interval():
    never, wilson = setting_of(np.zeros(40), np.zeros(40)), stats.binomtest(0, 40).proportion_ci(method="wilson").high
    assert never.interval("passive") == pytest.approx((0, wilson))
    assert never.minus(setting_of(np.zeros(40)), "passive").interval == pytest.approx((-wilson, wilson))
