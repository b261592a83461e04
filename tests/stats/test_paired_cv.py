import baycomp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlxtend.evaluate import combined_ftest_5x2cv, paired_ttest_5x2cv
from scipy.stats import ttest_1samp
from sklearn.dummy import DummyClassifier

from statcmp import InputError, stats

DIFFERENCES = np.array([0.05, -0.03, 0.02, 0.04, -0.02, 0, 0.03, -0.01, 0.06, -0.04])
# Each test as a function of ten differences.
TESTS = {
    "corrected_t": lambda d: stats.corrected_t(d, test_train_ratio=1 / 9),
    "split_half": lambda d: stats.split_half(d, d.reshape(5, 2), data_df=30),
    "5x2cv_t": lambda d: stats.five_by_two_t(d.reshape(5, 2)),
    "5x2cv_f": lambda d: stats.five_by_two_f(d.reshape(5, 2)),
}
every_test = pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)


def test_repeats_are_not_counted_as_new_data():
    result = stats.corrected_t(np.tile(DIFFERENCES, 10), test_train_ratio=1 / 9)
    assert (result.statistic, result.df, result.pvalue) == pytest.approx((0.862044, 99, 0.390747), abs=1e-6)


def test_without_overlap_the_corrected_t_is_students():
    result, expected = stats.corrected_t(DIFFERENCES, test_train_ratio=0), ttest_1samp(DIFFERENCES, 0)
    assert result.pvalue == pytest.approx(expected.pvalue)
    assert result.interval(0.8) == pytest.approx(expected.confidence_interval(0.8))
    assert (result.low, result.high) == pytest.approx(expected.confidence_interval())


def test_probabilities_match_baycomp_and_follow_the_metrics_direction():
    differences = np.tile(DIFFERENCES, 10)
    result = stats.corrected_t(differences, test_train_ratio=1 / 9)
    expected = baycomp.two_on_single(0.8 + differences, np.full(100, 0.8), rope=0.01, runs=10)
    higher, lower = (stats.probabilities(result, 0.01, higher_is_better=way) for way in (True, False))
    assert (higher.better, higher.equivalent, higher.worse) == pytest.approx(expected)
    assert (lower.worse, lower.equivalent, lower.better) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(stats.five_by_two_t, paired_ttest_5x2cv), (stats.five_by_two_f, combined_ftest_5x2cv)],
)
def test_five_by_two_matches_mlxtend(ours, theirs):
    scores = iter(np.column_stack([DIFFERENCES, np.zeros(10)]).ravel())
    model, X, y = DummyClassifier(), np.zeros((8, 1)), np.arange(8) % 2
    expected = theirs(model, model, X, y, scoring=lambda *_: next(scores), random_seed=0)
    result = ours(DIFFERENCES.reshape(5, 2))
    assert (result.statistic, result.pvalue) == pytest.approx(expected)


def test_split_half_recovers_the_standard_error_of_a_mean():
    rng = np.random.default_rng(0)
    values = rng.normal(size=100)
    halves = rng.permuted(np.tile(values, (4000, 1)), axis=1).reshape(-1, 2, 50).mean(axis=2)
    result = stats.split_half(values, halves, data_df=99)
    assert result.standard_error == pytest.approx(values.std(ddof=1) / 10, rel=0.03)
    assert result.df == pytest.approx(1 / (1 / 4000 + 1 / 99))


@every_test
@pytest.mark.parametrize("noise", [0, 1e-16])
def test_identical_models_give_a_p_of_one_and_no_certainty(test, noise):
    result = test(noise * np.arange(10.0))
    assert (result.difference, result.pvalue) == (0, 1)
    assert np.isnan([result.low, result.high, stats.equivalence(result, 0.01)]).all()


@every_test
def test_a_constant_difference_has_no_p_even_if_rounding_makes_it_vary(test):
    scores = np.linspace(0.1, 0.9, 10)
    differences = scores - (scores + 0.02)
    assert differences.std() > 0
    result = test(differences)
    assert result.difference == pytest.approx(-0.02)
    assert np.isnan([result.pvalue, result.low, result.high, stats.probabilities(result, 0.01).worse]).all()


@every_test
def test_a_fold_without_a_score_is_not_left_out(test):
    assert np.isnan(test(np.r_[np.zeros(9), np.nan]).pvalue)


@every_test
@given(seed=st.integers(0, 1000), shift=st.floats(-0.1, 0.1))
def test_the_interval_agrees_with_the_test_and_mirrors_when_models_swap(test, seed, shift):
    differences = np.random.default_rng(seed).normal(shift, 0.03, 10)
    result, swapped = test(differences), test(-differences)
    assert (result.pvalue >= 0.05) == (result.low <= 0 <= result.high)
    np.testing.assert_allclose([swapped.pvalue, -swapped.high], [result.pvalue, result.low])
    if not np.isnan(result.high):
        assert test(differences - result.high).pvalue == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.corrected_t([0.1], test_train_ratio=0.1), "two or more splits"),
        (lambda: stats.corrected_t(DIFFERENCES, test_train_ratio=-1), "test_train_ratio"),
        (lambda: stats.five_by_two_f(DIFFERENCES.reshape(2, 5)), r"shape \(5, 2\)"),
        (lambda: stats.split_half(DIFFERENCES, DIFFERENCES), "2 columns"),
        (lambda: TESTS["corrected_t"](DIFFERENCES).interval(95), "between 0 and 1, not 95"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
