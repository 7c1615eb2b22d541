import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fairseq_neuron_steer.language.scoring.measures import Measure
from fairseq_neuron_steer.reports.significance import holm, p_value


def closed_test(p_values, index):
    """Holm's p by its definition: the largest Bonferroni p of any set of tests that includes this one."""
    others = [value for number, value in enumerate(p_values) if number != index]
    sets = ([p_values[index], *rest] for size in range(len(p_values)) for rest in itertools.combinations(others, size))
    return min(1, max(len(each) * min(each) for each in sets))


@given(st.lists(st.floats(0, 1), max_size=5), st.integers(0, 2))
def test_holm_is_the_closed_bonferroni_test_and_missing_tests_count_as_one(p_values, missing):
    found = holm(dict(enumerate(p_values)) | {"untested": None}, len(p_values) + missing)
    assert found == pytest.approx({n: closed_test(p_values + [1] * missing, n) for n in range(len(p_values))})


@pytest.mark.parametrize(("turned", "is_significant"), [(8, False), (30, True)])
def test_among_300_tests_only_a_large_effect_is_significant_as_by_the_exact_sign_test(turned, is_significant):
    def rate(hits):
        return Measure(None, np.column_stack([np.arange(40) < hits, np.ones(40)]), lambda sums: sums[:, 0] / sums[:, 1])

    found, exact = p_value(rate(turned), rate(0), 300), stats.binomtest(turned, turned).pvalue
    assert found == pytest.approx(exact, abs=0.002) and found < 0.05
    assert (holm({0: found}, 300)[0] < 0.05) == (300 * exact < 0.05) == is_significant
