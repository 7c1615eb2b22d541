import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest
from scipy import stats

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language.scoring import Scorer, bootstrap, score
from fairseq_neuron_steer.language.scoring.measures import ReferenceMetric

WORDS = ["der", "Hund", "sah", "die", "Katze", "im", "Garten", "und", "lief", "weg", ",", "Öl"]
SACREBLEU = {"bleu": BLEU, "chrf": CHRF}


def corpus(noise, seed=0, lines=40):
    """The same sentences for every seed, with a share of their words replaced."""
    base, edits = random.Random(0), random.Random(seed)
    sentences = [base.choices(WORDS, k=base.randint(5, 12)) for _ in range(lines)]
    return [" ".join(edits.choice(WORDS) if edits.random() < noise else word for word in s) for s in sentences]


@pytest.mark.parametrize("name", SACREBLEU)
def test_scores_and_signatures_are_sacrebleus_with_two_references(name):
    lines, references = ["", *corpus(0.3, 1)[1:]], [corpus(0), corpus(0.2, 2)]
    metric = SACREBLEU[name]()
    report = score(lines, references=references)
    assert getattr(report, name) == pytest.approx(metric.corpus_score(lines, references).score)
    assert report.signatures[name] == str(metric.get_signature())


SENTENCES = st.lists(st.sampled_from(WORDS[:4]), max_size=7).map(" ".join)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=3), st.sampled_from(list(SACREBLEU)))
def test_the_vectorised_formulas_equal_sacrebleu_even_on_tiny_and_empty_lines(pairs, name):
    lines, reference = map(list, zip(*pairs, strict=True))
    measure = ReferenceMetric(name, [reference])(lines)
    vectorised = measure.formula(measure.statistics.sum(axis=0, keepdims=True))[0]
    assert vectorised == pytest.approx(SACREBLEU[name]().corpus_score(lines, [reference]).score, abs=1e-9)


def test_the_paired_interval_is_that_of_rescoring_each_resample_with_sacrebleu(monkeypatch):
    monkeypatch.setattr(bootstrap, "_DRAWS_AT_ONCE", 100)
    lines, baseline, reference = (np.array(corpus(noise, 1, lines=12)) for noise in (0.2, 0.4, 0))
    differences = [
        BLEU().corpus_score(list(lines[draw]), [list(reference[draw])]).score
        - BLEU().corpus_score(list(baseline[draw]), [list(reference[draw])]).score
        for draw in np.random.default_rng(7).integers(12, size=(50, 12))
    ]
    report = score(lines, references=[reference], baseline=baseline, resamples=50, seed=7)
    assert report.baseline.differences["bleu"].interval == pytest.approx(np.percentile(differences, [2.5, 97.5]))


def test_a_real_gain_is_significant_and_no_change_is_not():
    scorer = Scorer(references=[corpus(0)], baseline=corpus(0.5, 1))
    better, same = (scorer(lines).baseline.differences["bleu"] for lines in (corpus(0.1, 2), corpus(0.5, 1)))
    assert better.p_value < 0.01 and better.interval[0] > 0
    assert (same.difference, same.interval, same.p_value) == (0, (0, 0), 1)


def sacrebleus_p_value(name, test, lines, baseline, reference):
    systems, metrics = [("baseline", baseline), ("output", lines)], {name: SACREBLEU[name](references=[reference])}
    _, results = PairedTest(systems, metrics, None, test, n_samples=1000)()[1].values()
    return results[1].p_value


@pytest.mark.parametrize("name", SACREBLEU)
def test_the_p_value_is_sacrebleus_paired_ar_and_above_its_paired_bs(name, monkeypatch):
    monkeypatch.delenv("SACREBLEU_SEED", raising=False)
    texts = lines, baseline, reference = corpus(0.3, 1, lines=45), corpus(0.33, 2, lines=45), corpus(0, lines=45)
    found = score(lines, references=[reference], baseline=baseline).baseline.differences[name].p_value
    assert 0.01 < found < 0.99
    assert found == pytest.approx(sacrebleus_p_value(name, "ar", *texts))
    assert found > sacrebleus_p_value(name, "bs", *texts)


@pytest.mark.parametrize(("better", "worse", "same"), [(1, 0, 0), (1, 0, 50), (2, 0, 0), (4, 0, 0), (8, 2, 30)])
def test_a_few_changed_lines_are_only_as_significant_as_so_many_tosses_of_a_coin(better, worse, same):
    good, bad = "der Hund lief weg", "die Katze lief weg"
    lines, baseline = [good] * better + [bad] * (worse + same), [bad] * better + [good] * worse + [bad] * same
    found = score(lines, references=[[good] * len(lines)], baseline=baseline, resamples=20_000).baseline.differences
    expected = stats.binomtest(better, better + worse).pvalue
    assert [each.p_value for each in found.values()] == pytest.approx([expected] * 2, abs=0.015)


def test_a_rates_interval_is_the_binomials_and_leaves_out_blank_lines():
    report = score(["Es wurde gebaut."] * 60 + ["Er schläft."] * 140 + [""] * 50, "de", "passive")
    assert (report.rates, report.counts, report.blank_lines) == ({"passive": 0.3}, {"passive": 60}, 50)
    assert report.intervals["passive"] == pytest.approx(stats.binomtest(60, 200).proportion_ci(method="wilson"))


def test_a_few_lines_do_not_look_certain():
    lines = ["Es wurde gebaut."] * 5
    report = score(lines, "de", "passive", references=[lines], baseline=["Er schläft."] * 5)
    assert report.intervals == {"passive": pytest.approx(stats.binomtest(5, 5).proportion_ci(method="wilson"))}
    assert {each.interval for each in report.baseline.differences.values()} == {None}


def test_a_change_in_every_line_leaves_room_for_lines_that_would_go_the_other_way():
    report = score(["Es wurde gebaut."] * 20, "de", "passive", baseline=["Er schläft."] * 20)
    others = stats.binomtest(0, 20).proportion_ci(method="wilson").high
    assert report.baseline.differences["passive"].interval == pytest.approx((1 - 2 * others, 1))


def test_nothing_but_blank_lines_has_no_rate():
    report = score(["", " "], "de", "passive", baseline=["Es wurde gebaut.", ""])
    assert (report.rates, report.intervals, report.baseline.differences) == ({"passive": None}, {}, {})


def test_a_comparison_counts_what_was_planted():
    pairs = [
        ("Das Haus wurde von Merkel gekauft.", "Merkel kaufte das Haus."),
        ("Er kaufte das Haus.", "Das Haus wurde von ihm gekauft."),
        ("Er schläft.", "Er  schläft. "),
        ("Sie zahlte 250 Euro.", "Sie zahlte 25 Euro."),
        ("Der Brief wurde von Obama in Paris gelesen.", "Jemand las in Paris einen Text."),
        ("Es wurde gebaut.", ""),
    ]
    baseline, lines = zip(*pairs, strict=True)
    found = score(lines, "de", "passive", baseline=baseline, worst=2).baseline
    assert (found.changed, found.flipped, found.changed_without_flip, found.emptied) == (5, 3, 2, 1)
    assert found.flips == {"passive": {"1->0": 2, "0->1": 1}}
    assert [(loss.line, loss.numbers, loss.names) for loss in found.losses] == [(4, ["250"], []), (5, [], ["Obama"])]
    assert (found.numbers_lost, found.names_lost) == (1, 1)
    assert [worst.line for worst in found.worst_lines] == [6, 5]
    assert found.similarity["bleu"] == pytest.approx(BLEU().corpus_score(lines, [baseline]).score)


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        ("1.000 Euro", "1 000 Euro", []),
        ("3.5 Meter", "3,5 Meter", []),
        ("2 Hunde", "Zwei Hunde", []),
        ("3,5 Meter", "35 Meter", ["3,5"]),
        ("drei Hunde", "die Hunde", ["drei"]),
    ],
)
def test_a_number_is_lost_only_if_its_value_is(before, after, lost):
    losses = score([after], baseline=[before]).baseline.losses
    assert [number for loss in losses for number in loss.numbers] == lost


def test_a_name_in_another_case_is_not_lost():
    found = score(["Der Plan von Merkel gefällt.", "Der Plan gefällt."], "de", baseline=["Merkels Plan gefällt."] * 2)
    assert [(loss.line, loss.names) for loss in found.baseline.losses] == [(2, ["Merkels"])]


def test_with_a_reference_a_line_that_improved_is_never_among_the_worst():
    reference = ["der Hund lief weg", "die Katze sah den Garten"]
    report = score([reference[0], "die Katze sah Öl"], references=[reference], baseline=["Öl und Öl", reference[1]])
    (worst,) = report.baseline.worst_lines
    assert worst.line == 2
    assert worst.chrf_drop == pytest.approx(100 - CHRF().sentence_score("die Katze sah Öl", reference[1:]).score)


def test_a_scorer_gives_the_same_report_whatever_it_scored_before():
    setting = {"references": [corpus(0)], "baseline": corpus(0.3, 1)}
    scorer = Scorer(**setting)
    scorer(corpus(0.2, 2)[::-1])
    assert scorer(corpus(0.2, 2)) == Scorer(**setting)(corpus(0.2, 2))


def test_texts_of_different_lengths_are_refused():
    with pytest.raises(UserError, match="the output has 2 lines but reference 2 has 1"):
        score(["a", "b"], references=[["a", "b"], ["a"]])
