import numpy as np
import pytest

from statcmp.stats.imputations import Imputations

ESTIMATES = np.array([[0.5, -0.2], [0.8, 0.1], [0.4, -0.4], [0.7, 0.0], [0.55, -0.1]])
COVARIANCES = np.multiply.outer(1 + np.arange(1, 6) / 10, [[0.04, 0.01], [0.01, 0.09]])


@pytest.mark.parametrize(("complete_df", "df"), [(np.inf, 29.14588406), (12, 5.34625421)])
def test_one_coefficient_equals_mice(complete_df, df):
    """R 4.2: mice::pool.scalar(q[, 1], U[1, 1, ], n = complete_df + 1, k = 1)"""
    versions = Imputations(ESTIMATES, COVARIANCES)
    assert (versions.estimate[0], versions.covariance[0, 0]) == pytest.approx((0.59, 0.0826))
    assert versions.test(np.array([0]), complete_df).denominator_df == pytest.approx(df)


@pytest.mark.parametrize("units", [1, 1e12])
@pytest.mark.parametrize(
    ("m", "expected"),
    [(5, (2.579823481, 35.10341988, 0.09008767568)), (3, (2.0448718, 14.08333324, 0.1660831205))],
)
def test_several_coefficients_equal_mitml(m, expected, units):
    """R 4.2: mitml::testConstraints(qhat = t(q), uhat = U, constraints = c("a", "b"))"""
    scale = np.array([1, units])
    test = Imputations(ESTIMATES[:m] * scale, COVARIANCES[:m] * np.outer(scale, scale)).test(np.arange(2))
    assert (test.statistic / 2, test.denominator_df, test.pvalue) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("complete_df", "expected"), [(12, (5.458655056, 0.1626701248)), (300, (30.29942236, 0.0923381187))]
)
def test_several_coefficients_in_a_finite_sample_equal_mitml(complete_df, expected):
    """mitml 0.4.4: testConstraints(qhat = t(q), uhat = U, constraints = c("a", "b"), df.com = complete_df)"""
    test = Imputations(ESTIMATES, COVARIANCES).test(np.arange(2), complete_df)
    assert (test.denominator_df, test.pvalue) == pytest.approx(expected)


@pytest.mark.parametrize("m", [2, 3, 5])
def test_degrees_of_freedom_are_positive_and_below_the_complete_ones(m):
    """With 3 complete degrees of freedom and 5 versions, mitml gives -1.5."""
    versions = Imputations(ESTIMATES[:m], COVARIANCES[:m])
    assert all(0 < versions.test(np.arange(2), df).denominator_df < df for df in range(1, 30))


def test_equal_versions_give_the_test_of_one():
    versions = Imputations(np.full((3, 1), 1.959964), np.ones((3, 1, 1)))
    assert versions.test(np.array([0])).pvalue == pytest.approx(0.05)
