import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statcmp
from statcmp.errors import InputError

TRUTH = {"age": 0.5, "marker": 0.8, "smoker[yes]": 0.7}


def cohort(n=300):
    """Gaps follow age among the ill, so the complete cases hide its effect."""
    rng = np.random.default_rng(0)
    age, marker, smoking = rng.multivariate_normal(np.zeros(3), 0.6 * np.eye(3) + 0.4, n).T
    ill = np.column_stack([age, marker, smoking > 0]) @ list(TRUTH.values()) + rng.logistic(size=n) > 0.5
    table = pd.DataFrame({"age": age, "marker": marker, "smoker": np.where(smoking > 0, "yes", "no")})
    for name in ("marker", "smoker"):
        table[name] = table[name].mask(rng.random(n) < np.where(ill & (age > 0), 0.35, 0.05))
    return table.assign(ill=ill * 1)


def analyse(table, **options):
    defaults = {"target": "ill", "reference": "first", "n_jobs": 1, "progress": False}
    return statcmp.analyse_logistic(table, **defaults | options)


@pytest.fixture(scope="module")
def imputed():
    return analyse(cohort(), impute="multiple", n_imputations=5)


def test_imputing_removes_the_bias_of_the_complete_cases():
    table = cohort(6000)
    complete = statcmp.IRLSLogisticRegression().fit(table.dropna().iloc[:, :3], table.dropna()["ill"])
    assert complete.params_["age"] < 0.3
    pooled = analyse(table, impute="multiple", n_imputations=3).coefficients.loc["1"]
    assert_allclose(pooled.loc[list(TRUTH), "B"], list(TRUTH.values()), atol=0.12)


def test_the_model_is_the_pooled_equation_and_predicts_without_the_outcome(imputed):
    assert_allclose(imputed.model.params_, imputed.coefficients["B"])
    assert_allclose(imputed.model.cov_params_, imputed.covariance)
    assert_allclose(imputed.fitted, imputed.model.predict_proba(cohort().iloc[:, :3]))
    fmi = imputed.coefficients.loc["1", "fmi"]
    assert 0 < fmi.min() < fmi.max() < 1


def test_the_seed_fixes_the_imputations(imputed):
    same, other = (analyse(cohort(), impute="multiple", n_imputations=5, seed=seed) for seed in (0, 1))
    assert same.coefficients.equals(imputed.coefficients)
    assert not other.coefficients.equals(imputed.coefficients)


def test_both_reports_count_what_is_missing_and_say_what_was_done(imputed):
    table = cohort()
    n_incomplete, gaps = table.isna().any(axis=1).sum(), table.isna().sum().tolist()[:3]
    for result, words in ((imputed, "of which"), (analyse(table), "we left out")):
        report = result.report()
        [baseline] = [block for block in report["data"].blocks if getattr(block, "name", "") == "baseline"]
        assert baseline.frame["Missing"].tolist() == gaps
        assert f"{words} {n_incomplete} (" in str(report["methods"])
    assert "5 times by chained equations" in str(imputed.report()["methods"])
    assert "FMI" in str(imputed.report()["equation"])


def test_a_complete_table_is_analysed_as_it_is():
    table = cohort().dropna()
    assert analyse(table, impute="multiple").coefficients.equals(analyse(table).coefficients)


def test_more_classes_groups_and_splines_are_pooled():
    table = cohort().assign(ward=np.arange(300) % 30, ill=lambda t: t["ill"] + (t.index % 3 == 0))
    result = analyse(table, impute="multiple", n_imputations=3, groups="ward", splines="marker", n_knots=3)
    assert result.spline_tests["df"].tolist() == [4, 2]
    assert result.spline_tests["fmi"].between(0, 1).all() and result.coefficients["pooled_df"].max() < 30
    assert "Pooled over 3" in str(result.report()["equation"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selection": "forward"}, "`impute` needs one model"),
        ({"weights": "age"}, "a row for each case"),
        ({"pool": True}, "nothing to do"),
        ({"n_imputations": 1}, "n_imputations"),
    ],
)
def test_what_cannot_be_pooled_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        analyse(cohort(), impute="multiple", **options)
