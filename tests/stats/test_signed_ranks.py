import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import PermutationMethod, wilcoxon

from statcmp.stats.many_tables import signed_ranks


def test_the_exact_test_and_its_intervals_match_r():
    """wilcox.test(d, conf.int = TRUE), and with conf.level = 0.99."""
    d = [0.012, -0.004, 0.031, 0.022, -0.015, 0.007, 0.044, 0.019, 0.002, 0.027, -0.009, 0.036]
    result = signed_ranks(d)
    assert (result.statistic, result.pvalue, result.difference) == pytest.approx((66, 0.0341796875, 0.0145))
    assert result.interval() == pytest.approx((0.0015, 0.0275))
    assert result.interval(0.99) == pytest.approx((-0.004, 0.0315))


def test_many_tables_match_rs_normal_approximation():
    """wilcox.test(sin(1:80) + 0.2, conf.int = TRUE, exact = FALSE), whose roots are found to 1e-4."""
    result = signed_ranks(np.sin(np.arange(1, 81)) + 0.2)
    assert result.pvalue == pytest.approx(0.0102165710025)
    assert (result.difference, *result.interval()) == pytest.approx((0.20213, 0.06085, 0.35241), abs=3e-4)


def test_five_tables_have_no_interval_and_equal_scores_no_difference():
    assert np.isnan(signed_ranks([1, 2, 3, 4, 5]).low)
    assert (signed_ranks([0] * 8).pvalue, signed_ranks([0] * 8).interval()) == (1, (0, 0))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(-3, 4).filter(bool), min_size=2, max_size=7))
def test_with_ties_the_p_value_is_that_of_every_change_of_signs(differences):
    expected = wilcoxon(differences, method=PermutationMethod(n_resamples=np.inf)).pvalue
    assert signed_ranks([*differences, 0]).pvalue == pytest.approx(expected)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(6, 70))
def test_the_interval_excludes_zero_just_where_the_test_rejects(seed, n):
    result = signed_ranks(np.random.default_rng(seed).normal(2 / np.sqrt(n), 1, n))
    assert (result.low > 0 or result.high < 0) == (result.pvalue <= 0.05)
