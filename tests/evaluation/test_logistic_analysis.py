import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from statsmodels.stats.outliers_influence import variance_inflation_factor

import statcmp
from statcmp.data.examples import breast_cancer
from statcmp.errors import InputError
from statcmp.evaluation.logistic import analysis as logistic
from statcmp.evaluation.logistic import classification as logistic_classification
from statcmp.evaluation.logistic import coefficients as logistic_coefficients
from statcmp.models.logistic import IRLSLogisticRegression


def cohort(n=200, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.normal(50, 10, n), "site": rng.choice(list("abc"), n)})
    table["mass"] = table["age"] / 5 + rng.normal(18, 3, n)
    return table.assign(
        ill=(rng.random(n) < expit((table["age"] - 50) / 10 + (table["site"] == "b"))).astype(int)
    )


def analyse(table, **options):
    return logistic.analyse_logistic(table, **{"target": "ill"} | options, n_jobs=1, progress=False)


@pytest.fixture(scope="module")
def plain():
    return analyse(cohort(), intervals="profile")


@pytest.fixture(scope="module")
def glm():
    return smf.glm("ill ~ C(site, Treatment('c')) + age + mass", cohort(), family=sm.families.Binomial()).fit(
        tol=1e-13
    )


def test_the_last_level_is_the_reference_and_every_row_names_it(plain):
    assert plain.coefficients["contrast"].tolist() == ["", "", "a vs c", "b vs c", ""]


def test_a_factor_has_one_wald_and_one_likelihood_ratio_test(plain, glm):
    assert plain.terms.loc["site", "statistic"] == pytest.approx(
        glm.wald_test(np.eye(5)[1:3], scalar=True).statistic
    )
    without = smf.logit("ill ~ age + mass", cohort()).fit(disp=0)
    assert plain.if_removed.loc["site", "statistic"] == pytest.approx(2 * (glm.llf - without.llf))


def test_score_tests_equal_statsmodels(plain, glm):
    null = sm.GLM(glm.model.endog, np.ones(200), family=sm.families.Binomial()).fit()
    for term, columns in (("site", [1, 2]), ("site[b]", [2]), ("Overall statistics", [1, 2, 3, 4])):
        statistic = null.score_test(exog_extra=glm.model.exog[:, columns]).statistic
        assert plain.null_scores.loc[term, "statistic"] == pytest.approx(np.ravel(statistic)[0])


def test_profile_limits_solve_the_likelihood_ratio_equation(plain, glm):
    others, age = glm.model.exog[:, [0, 1, 2, 4]], glm.model.exog[:, 3]
    for limit in plain.coefficients.loc[("1", "age"), ["B_low", "B_high"]]:
        held = sm.GLM(glm.model.endog, others, family=sm.families.Binomial(), offset=limit * age).fit()
        assert 2 * (glm.llf - held.llf) == pytest.approx(3.841458820694124, abs=1e-7)


def test_a_large_tables_quicker_profile_is_within_a_thousandth_of_the_interval(monkeypatch):
    table = cohort().assign(ill=lambda t: t["ill"].where(t["site"] != "a", 0))
    exact = analyse(table).coefficients[1:]
    monkeypatch.setattr(logistic_coefficients, "MAX_WORK_FOR_ALL_DIGITS", 0)
    errors = (analyse(table).coefficients[1:][["B_low", "B_high"]] - exact[["B_low", "B_high"]]).abs()
    assert (errors.max(axis=1) < 1e-3 * (exact["B_high"] - exact["B_low"])).all()


def test_the_conditional_statistic_is_just_above_the_likelihood_ratio(plain):
    conditional = analyse(cohort(), selection="backward", p_remove=0.999).if_removed["statistic"]
    ratios = conditional / plain.if_removed["statistic"]
    assert ratios.between(1, 1.05).all()


def test_influence_and_inflation_equal_statsmodels(plain, glm):
    reference, cases = glm.get_influence(), plain.casewise
    assert_allclose(cases["leverage"], reference.hat_matrix_diag, atol=1e-8)
    assert_allclose(cases["deviance_residual"], glm.resid_deviance, atol=1e-8)
    assert_allclose(cases["standardized_residual"], glm.resid_pearson, atol=1e-8)
    # statsmodels divides Cook's distance by the coefficients and once more by 1 - h.
    assert_allclose(cases["cook"], reference.cooks_distance[0] * 5 * (1 - cases["leverage"]), atol=1e-8)
    worst = cases["dfbeta_age"].abs().idxmax()
    change = (
        plain.model.params_["age"]
        - IRLSLogisticRegression()
        .fit(plain.dataset.X.drop(worst), np.delete(plain.dataset.y, worst))
        .params_["age"]
    )
    assert cases["dfbeta_age"][worst] == pytest.approx(change, rel=0.1)
    assert plain.collinearity.loc["mass", "vif"] == pytest.approx(
        variance_inflation_factor(glm.model.exog, 4)
    )


def test_the_cross_validated_figures_are_those_of_compare(plain):
    result = statcmp.compare(cohort(), target="ill", models=["logistic"], test="corrected_t", n_jobs=1)
    assert_allclose(plain.cross_validation.classification.scores, result.scores.loc["logistic"], atol=1e-9)
    assert_allclose(plain.cross_validation.classification.counts.sum(axis=1), plain.cases.per_class)


def test_cross_validation_exposes_selection_on_noise():
    table = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(60, 25)))
        .add_prefix("x")
        .assign(ill=np.arange(60) % 2)
    )
    result = analyse(table, selection="forward", p_enter=0.1, p_remove=0.15)
    assert result.apparent.scores["auc"] > 0.65
    assert result.cross_validation.classification.scores["auc"] < result.apparent.scores["auc"] - 0.1
    assert "stepwise" in [finding.code for finding in result.findings]


def test_weights_trials_and_single_rows_give_the_same_tables():
    rows = cohort().assign(age=lambda t: t["age"].round(-1)).drop(columns="mass")
    counted = rows.value_counts().reset_index()
    grouped = rows.groupby(["age", "site"])["ill"].agg(ill="sum", n="size").reset_index()
    single = analyse(rows, copies="apart")
    for other in (analyse(counted, weights="count"), analyse(grouped, trials="n")):
        assert_allclose(
            other.coefficients[["B", "SE", "R"]], single.coefficients[["B", "SE", "R"]], atol=1e-9
        )
        assert_allclose(other.summary, single.summary)
        assert_allclose(other.hosmer_lemeshow.groups, single.hosmer_lemeshow.groups)
        assert_allclose(other.apparent.counts, single.apparent.counts)
        unseen = (result.cross_validation.classification.scores["auc"] for result in (other, single))
        assert next(unseen) == pytest.approx(next(unseen), abs=0.02)


def test_counts_of_millions_are_never_spread_into_rows(monkeypatch):
    monkeypatch.setattr(logistic_classification, "MAX_PIECES", 500)
    table = pd.DataFrame({"arm": list("aabb"), "ill": [0, 1, 0, 1], "count": [4e8, 1e8, 1e8, 1e8]})
    result = analyse(table, weights="count", reference="first")
    assert result.coefficients["odds_ratio"].iloc[1] == pytest.approx(4)
    assert result.cross_validation.classification.counts.to_numpy().sum() == pytest.approx(7e8)


def test_a_better_maximum_of_firths_likelihood_is_reported(monkeypatch):
    monkeypatch.setattr(logistic, "cross_validate", lambda *_, **__: None)
    codes = [finding.code for finding in analyse(breast_cancer(), target="diagnosis").findings]
    assert codes[:2] == ["separation", "several_maxima"]


def test_a_predictor_may_be_called_const(plain):
    renamed = analyse(cohort().rename(columns={"age": "const"}))
    assert_allclose(renamed.coefficients["pvalue"], plain.coefficients["pvalue"])


def test_a_predictor_called_const_keeps_its_own_coefficient_and_dfbeta(plain):
    renamed = analyse(cohort().rename(columns={"age": "const"}))
    assert_allclose(renamed.model.params_[["const", "const′"]], plain.model.params_[["const", "age"]])
    assert_allclose(
        renamed.casewise[["dfbeta_const", "dfbeta_const′"]], plain.casewise[["dfbeta_const", "dfbeta_age"]]
    )


def test_a_percentage_is_no_threshold_and_frequencies_are_no_predictor():
    with pytest.raises(InputError, match="'threshold': input should be less than 1, not 50"):
        analyse(cohort(), threshold=50)
    with pytest.raises(InputError, match="'n' cannot both count the cases and be a predictor"):
        analyse(cohort().assign(n=[1, 2] * 100), weights="n", predictors=["age", "n"])


def test_a_scored_file_can_be_scored_again_and_may_lack_what_selection_dropped():
    new = pd.DataFrame({"age": [50, 120], "predicted": ["x", "y"], "earlier_predicted": ["v", "w"]})
    table = cohort().assign(site=["a", "b"] * 100)
    result = analyse(table, selection="forward", p_enter=0.001, new_cases=new)
    scored = result.new_cases
    assert result.model.selected_ == ("age",)
    assert_allclose(scored["probability_1"], smf.logit("ill ~ age", table).fit(disp=0).predict(new))
    assert scored["extrapolated"].tolist() == [False, True]
    assert scored.iloc[0][["earlier_predicted", "earlier_earlier_predicted"]].tolist() == ["x", "v"]


def test_scored_cases_keep_the_leading_zeros_of_their_identifiers(tmp_path):
    (tmp_path / "new.csv").write_text("mrn,age,site,mass\n00123,50,a,30\n,55,b,31\n10450,60,b,28\n")
    scored = analyse(cohort(), new_cases=tmp_path / "new.csv").new_cases
    assert scored["mrn"].fillna("").tolist() == ["00123", "", "10450"]


def test_new_cases_need_only_the_selected_terms(plain):
    new = pd.DataFrame({"age": [60, 60, 60, None], "site": ["b", "b", "z", "b"], "mass": [30, None, 30, 30]})
    scored = analyse(cohort(), selection="forward", keep=["site"], new_cases=new).new_cases
    assert scored["not_scored"].tolist() == ["", "", "level absent from training", "a predictor is missing"]
    reference = smf.logit("ill ~ age + site", cohort()).fit(disp=0).predict(new[:2])
    assert_allclose(scored["probability_1"], [*reference, np.nan, np.nan])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "mass"}, "must count cases, but data row 1"),
        ({"trials": "zero"}, "1 events in 'ill' but only 0 trials"),
        ({"weights": "zero"}, "No case has the outcome"),
        ({"interactions": ["age*mas"]}, "Did you mean 'mass'"),
        ({"reference_levels": {"age": 3}}, "not a categorical predictor"),
        ({"reference_levels": {"ill": 0}}, "`positive`"),
        ({"categorical": ["age", "mass"]}, "coefficients are too many"),
        ({"intervals": "profil"}, "Did you mean 'profile'"),
    ],
)
def test_bad_input_gets_one_clear_line(options, message):
    with pytest.raises(InputError, match=message):
        analyse(cohort().assign(zero=0), **options)
