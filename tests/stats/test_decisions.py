import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import nct, norm, t
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import DescrStatsW

from statcmp import InputError, stats


@given(st.integers(0, 1000), st.floats(-0.05, 0.05), st.floats(0.001, 0.05))
def test_equivalence_matches_statsmodels(seed, shift, margin):
    differences = np.random.default_rng(seed).normal(shift, 0.02, 12)
    result = stats.corrected_t(differences, test_train_ratio=0)
    expected = DescrStatsW(differences).ttost_mean(-margin, margin)[0]
    assert stats.equivalence(result, margin) == pytest.approx(expected)


@pytest.mark.parametrize(
    "result",
    [
        stats.five_by_two_f([[0.04, 0], [0.01, 0.03], [-0.02, 0.04], [0.05, 0.01], [0.02, 0]]),
        stats.mcnemar([1] * 50, [1] * 45 + [0] * 5, [0] * 3 + [1] * 47),
        stats.mcnemar([1] * 50, [1] * 50, [1] * 50),
    ],
)
def test_equivalence_begins_where_the_90_percent_interval_fits_the_margin(result):
    assert stats.equivalence(result, max(map(abs, result.interval(0.9)))) == pytest.approx(0.05)


@pytest.mark.parametrize("df", [1, 3.5, 20, 5000])
def test_the_detectable_difference_has_the_power_asked_for(df):
    size = stats.detectable_difference(stats.Difference.from_t(0.3, 0.01, df), alpha=0.01, power=0.8)
    assert nct.sf(t.isf(0.005, df), df, size / 0.01) == pytest.approx(0.8, abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"method": "chi_square"}, {"clusters": np.arange(200) % 100}])
def test_mcnemars_degree_of_freedom_is_not_read_as_students(options):
    result = stats.mcnemar(*np.random.default_rng(0).integers(2, size=(3, 200)), **options)
    assert stats.detectable_difference(result) == pytest.approx(2.8016 * result.standard_error, rel=1e-4)
    assert stats.probabilities(result).better == pytest.approx(
        norm.cdf(result.difference / result.standard_error)
    )


@pytest.mark.parametrize("pvalues", [[0.03], [0.02, 0.5, 0.02, 0.021, 1, 0], [0.6, 0.7]])
def test_holm_matches_statsmodels_and_passes_over_nan(pvalues):
    expected = multipletests(pvalues, method="holm")[1]
    np.testing.assert_allclose(stats.holm([np.nan, *pvalues]), [np.nan, *expected])


def test_holm_matches_r(from_r):
    for case in from_r("holm").values():
        np.testing.assert_allclose(stats.holm(case["p"]), case["holm"])


def test_holm_takes_no_pairs_and_refuses_what_is_not_a_p_value():
    assert stats.holm([]).size == 0
    with pytest.raises(InputError, match="between 0 and 1"):
        stats.holm([5, 0.2])
