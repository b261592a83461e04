"""Expected values are those of R's rms 6.5.0 on `cohort()`, fitted with eps = 1e-10.

The knots are rms's own, rounded: k <- function(x) signif(rcspline.eval(x, nk = 4, knots.only = TRUE), 3).
"""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statcmp
from statcmp.errors import InputError


def cohort(n=400):
    rng = np.random.default_rng(0)
    age, dose, sex = rng.normal(60, 10, n).round(1), rng.lognormal(size=n).round(2), rng.choice(["f", "m"], n)
    log_odds = ((age - 60) / 10) ** 2 - 1 + 0.2 * dose + 0.5 * (sex == "m")
    ill = (log_odds + rng.logistic(size=n) > 0) * 1
    return pd.DataFrame({"age": age, "dose": dose, "sex": sex, "ill": ill})


def analyse(table, **options):
    defaults = {"target": "ill", "splines": "age", "reference": "first", "n_jobs": 1, "progress": False}
    return statcmp.analyse_logistic(table, **defaults | options)


@pytest.fixture(scope="module")
def result():
    return analyse(cohort())


def test_knots_coefficients_and_tests_are_those_of_rms(result):
    """fit <- lrm(ill ~ rcs(age, k(age)) + dose + sex); coef(fit); anova(fit)"""
    assert_allclose(result.model.knots_["age"], [45.3, 55.3, 63.5, 75.8])
    expected = [12.2280052826, -0.2425359715, 0.4630546692, -0.7633247232, 0.2246256565, 0.0747420199]
    assert_allclose(result.coefficients["B"], expected, rtol=1e-7)
    expected = [[37.082811333, 3, 4.4194374049e-08], [36.951767556, 2, 9.4629299952e-09]]
    assert_allclose(result.spline_tests.loc["age"], expected, rtol=1e-6)


def test_contrasts_are_those_of_rms(result):
    """contrast(fit, list(age = c(47, 53, 66, 73), ...), list(age = 60, ...))"""
    ratios = result.odds_ratios[:4]
    assert ratios["comparison"].tolist() == ["47 vs 60", "53 vs 60", "66 vs 60", "73 vs 60"]
    assert_allclose(np.log(ratios["odds_ratio"]), [1.6594141149, 0.4290031769, 0.4607792155, 1.4947788329])
    errors = np.log(ratios["high"] / ratios["low"]) / 2 / 1.959963985
    assert_allclose(errors, [0.3401293755, 0.1750036484, 0.1542871155, 0.3049609762], rtol=1e-6)


def test_tests_include_interactions_as_in_rms():
    """anova(lrm(ill ~ rcs(age, k(age)) * sex + rcs(dose, k(dose))))"""
    tests = analyse(cohort(), splines=["age", "dose"], interactions="age*sex").spline_tests
    expected = [[36.117049578, 6], [34.318448057, 4], [8.389540922, 3], [4.146660685, 2]]
    assert_allclose(tests[["statistic", "df"]], expected, rtol=1e-6)


def test_the_report_shows_the_curve_and_no_odds_ratio_for_a_bend(result):
    report = result.report()
    assert "departed from a straight line in age" in str(report["answer"])
    assert "restricted cubic splines with 4 knots" in str(report["methods"])
    assert result.coefficients.query("term == 'age'")["odds_ratio"].isna().all()
    x, ratios = result.plot("spline_1").lines[0].get_data()
    assert np.interp(47, x, ratios) == pytest.approx(np.exp(1.6594141149), rel=0.01)


def test_counted_cases_have_the_knots_and_tests_of_as_many_rows():
    table = cohort(150).assign(n=np.resize([1, 4, 2], 150))
    counted = analyse(table, weights="n")
    repeated = analyse(table.loc[table.index.repeat(table["n"])], exclude="n", copies="apart")
    assert_allclose(counted.spline_tests, repeated.spline_tests, rtol=1e-6)
    assert_allclose(counted.spline_contrasts, repeated.spline_contrasts, rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"target": "grade", "exclude": "ill"},
        {"firth": True, "exclude": "grade"},
        {"groups": "grade", "n_knots": 3},
        {"selection": "forward", "splines": ["age", "noise"], "exclude": "grade"},
    ],
)
def test_splines_go_with_the_other_options(options):
    rng = np.random.default_rng(1)
    n_grades = 3 if "target" in options else 20
    table = cohort(200).assign(
        grade=rng.choice(list("abcdefghijklmnopqrst")[:n_grades], 200), noise=rng.random(200)
    )
    result = analyse(table, **options)
    assert result.spline_tests.loc["age", "pvalue"].between(0, 1).all()
    assert (result.spline_contrasts["low"] < result.spline_contrasts["high"]).all()
    assert "Odds ratios along the splines" in str(result.report()["splines"])


@pytest.mark.parametrize(
    ("name", "message"), [("sex", "categorical"), ("visits", "has 6 distinct values"), ("agee", "'age'")]
)
def test_a_column_that_cannot_curve_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        analyse(cohort().assign(visits=np.arange(400) % 6 / 2), splines=name)
