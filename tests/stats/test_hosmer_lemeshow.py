import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from statcmp.errors import InputError
from statcmp.stats.calibration import hosmer_lemeshow


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    risk = rng.uniform(0.05, 0.95, n)
    return (rng.random(n) < risk).astype(int), risk


def test_the_last_group_takes_the_rest_as_in_spss():
    assert hosmer_lemeshow(*sample(363)).groups["cases"].tolist() == [36] * 9 + [39]


def test_the_statistic_is_pearsons_over_deciles():
    y, risk = sample(200)
    events, expected = (values[np.argsort(risk)].reshape(10, 20).sum(axis=1) for values in (y, risk))
    reference = chisquare([*events, *(20 - events)], [*expected, *(20 - expected)], ddof=11)
    result = hosmer_lemeshow(y, risk)
    assert (result.statistic, result.df, result.pvalue) == pytest.approx((reference[0], 8, reference[1]))


def test_ties_join_the_group_that_would_hold_half_of_them():
    risk = np.repeat([0.1, 0.2, 0.3, 0.4, 0.5], [8, 4, 9, 3, 16])
    assert hosmer_lemeshow(np.arange(40) % 2, risk, n_groups=4).groups["cases"].tolist() == [12, 9, 3, 16]


@given(st.integers(1, 80), st.integers(0, 1000))
def test_weights_equal_repeated_rows_in_any_order(n, seed):
    y, risk = sample(n, seed)
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 6, n)
    rows = rng.permutation(np.repeat(np.arange(n), weights))
    weighted, repeated = hosmer_lemeshow(y, risk, weights=weights), hosmer_lemeshow(y[rows], risk[rows])
    np.testing.assert_allclose(weighted.groups, repeated.groups)
    assert weighted.groups["cases"].sum() == weights.sum()


def test_two_groups_give_no_pvalue():
    assert np.isnan(hosmer_lemeshow([0, 1, 0, 1], [0.3, 0.3, 0.6, 0.6]).pvalue)


def test_certain_and_right_groups_add_nothing():
    assert hosmer_lemeshow([0, 0, 0, 1, 1, 1], [0, 0, 0.5, 0.5, 1, 1]).statistic == 0


@pytest.mark.parametrize(("y", "risk"), [([1, 2], [0.1, 0.2]), ([0, 1], [0.1, np.nan]), ([0, 1], [0.1])])
def test_bad_input_is_refused(y, risk):
    with pytest.raises(InputError):
        hosmer_lemeshow(y, risk)
