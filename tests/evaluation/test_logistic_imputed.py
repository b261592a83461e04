import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import statcmp
from statcmp.errors import InputError
from statcmp.models.folds import IMPUTING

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
    gaps = table.isna().sum().tolist()[:3]
    for result in (imputed, analyse(table)):
        results = result.report()["results"]
        [baseline] = [block for block in results.blocks if getattr(block, "name", "") == "baseline"]
        assert [int(count) for count in baseline.frame["Missing"].dropna() if count != ""] == gaps
    assert f"left out another {table.isna().any(axis=1).sum()} (" in str(results)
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


def separated_versions():
    """Nobody with the rare sign is ill, except for one patient who is given it in the last version."""
    table = cohort().drop(columns="smoker").assign(sign=0)
    table.loc[table.index[table["ill"] == 0][:6], "sign"] = 1
    fills = [table.fillna({"marker": fill}).assign(Imputation_=at) for at, fill in enumerate((-1, 0, 1), 1)]
    fills[-1].loc[table["ill"].idxmax(), "sign"] = 1
    return pd.concat(fills, ignore_index=True)


def test_one_separated_version_gives_firths_fit_in_all():
    """brglm2 0.9, mice 3.15: pool(as.mira(lapply(split(d, d$Imputation_), function(v)
    glm(ill ~ age + marker + sign, binomial, v, method = brglmFit, slowit = 0.3, start = rep(0, 4)))))."""
    result = analyse(separated_versions(), pool=True)
    table = result.coefficients.loc["1"]
    assert_allclose(table["B"], [-0.053874, 0.634554, 0.767664, -1.487119], atol=1e-5)
    assert_allclose(table["SE"], [0.224758, 0.209462, 0.397768, 1.755445], atol=1e-5)
    assert_allclose(result.model.params_, table["B"])
    assert (result.model.method_, result.model.separated_) == ("firth", ("sign",))
    assert "Firth's penalised likelihood" in str(result.report()["methods"])
    assert "separation" in {finding.code for finding in result.findings}


@pytest.mark.parametrize("options", [{"firth": True}, {"groups": "ward"}, {"splines": "age"}])
def test_firths_fits_are_pooled_with_other_options(options):
    table = separated_versions().assign(ward=np.arange(900) % 30)
    result = analyse(table, pool=True, predictors=["age", "marker", "sign"], **options)
    assert result.model.method_ == "firth" and result.coefficients["pvalue"].notna().all()
    assert "Pooled over 3" in str(result.report()["equation"])


def test_a_column_that_is_redundant_in_one_version_is_left_out_of_all():
    table = separated_versions().drop(columns="sign")
    table["twin"] = (table["age"] + table["marker"]).mask(table.index < 30, 0)
    with_twin, without = (analyse(table, pool=True, exclude=name) for name in (None, "twin"))
    assert with_twin.model.aliased_ == ("twin",)
    assert_allclose(with_twin.coefficients[["B", "SE"]], without.coefficients[["B", "SE"]], rtol=1e-6)


def test_a_column_with_few_values_does_not_spoil_the_other_coefficients(shared):
    """Its two times since diagnosis are known for 71 of 858 women, beside 31 other predictors."""
    table = statcmp.read_table(shared("data/risk_factors_cervical_cancer.csv"))
    X, y = table.drop(columns="Biopsy"), table["Biopsy"]
    X.attrs = {IMPUTING: {"impute": "multiple", "n_imputations": 10}}
    model = statcmp.IRLSLogisticRegression(random_state=0).fit(X, y)
    assert model.params_["Schiller"] == pytest.approx(4.7, abs=0.3)  # as without those two columns
    assert model.cov_params_.loc["Schiller", "Schiller"] < 0.5


def test_new_cases_with_gaps_get_the_risks_of_the_imputing_model():
    new = cohort()[:40]
    result = analyse(cohort(), impute="multiple", n_imputations=2, new_cases=new)
    assert_allclose(result.new_cases["probability_1"], result.fitted[:40, 1])
    assert result.new_cases["imputed"].equals(new.isna().any(axis=1))
    assert "Scored 40 of 40" in str(result.report()["new_cases"])
