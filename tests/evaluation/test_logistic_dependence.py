"""Tests and intervals where rows come in groups, or are copies."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from statcmp.evaluation.logistic import analysis as logistic
from statcmp.evaluation.logistic.coefficients import Inference
from statcmp.models.logistic import IRLSLogisticRegression, sandwich

TESTS = ("coefficients", "terms", "omnibus", "null_scores", "null_equation")


@pytest.fixture(scope="module", autouse=True)
def without_cross_validation():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logistic, "cross_validate", lambda *_, **__: None)
        yield


def wards(seed=0):
    """14 wards of 2 to 41 patients. `arm` is a ward's, and the rest a patient's."""
    rng, ward = np.random.default_rng(seed), np.repeat(np.arange(14), np.arange(2, 44, 3))
    table = pd.DataFrame({"age": rng.normal(50, 10, len(ward)), "arm": np.array(list("abc"))[ward % 3]})
    score = (table["age"] - 50) / 10 + rng.normal(size=14)[ward] + rng.logistic(size=len(ward))
    return table.assign(
        crp=rng.normal(size=len(ward)),
        ward=ward,
        ill=(score > 0) * 1,
        grade=pd.cut(score, [-99, -1, 1, 99], labels=list("ABC")),
    )


def patients(seed=0):
    return wards(seed).drop(columns=["ward", "grade"])


def analyse(table, **options):
    options = {"target": "ill", "predictors": ["age", "arm", "crp"], "reference": "first"} | options
    return logistic.analyse_logistic(table, **options, progress=False)


def widths(tables):
    return (tables.coefficients["B_high"] - tables.coefficients["B_low"])[1:]


def test_groups_equal_clubsandwich():
    """R 4.2, clubSandwich 0.5.8. The last step of IRLS is a linear model:

    g <- glm(ill ~ age + arm + crp, binomial, d, epsilon = 1e-14); w <- sqrt(fitted(g) * (1 - fitted(g)))
    m <- lm(I(w * (predict(g) + resid(g, "working"))) ~ 0 + I(w * model.matrix(g)))
    coef_test(m, "CR2", cluster = d$ward); Wald_test(m, constrain_zero(3:4), "CR2", cluster = d$ward)
    """
    result = analyse(wards(), groups="ward")
    assert_allclose(
        result.coefficients["SE"],
        [0.819142996, 0.0122933789, 0.675037216, 0.805865855, 0.157271835],
        rtol=1e-7,
    )
    assert_allclose(
        result.coefficients["cluster_df"],
        [8.87962006, 9.02331278, 5.84784703, 5.06906743, 9.75150157],
        rtol=1e-7,
    )
    assert_allclose(
        result.coefficients["pvalue"],
        [3.78262984e-05, 8.03295925e-06, 0.128562401, 0.197407574, 0.737493727],
        rtol=1e-6,
    )
    assert result.terms.loc["arm", "pvalue"] == pytest.approx(0.319958407, rel=1e-6)


def test_groups_of_a_multinomial_model_equal_clubsandwich():
    """As above from nnet::multinom, with each row's two equations whitened by chol() of their covariance."""
    result = analyse(wards(), target="grade", groups="ward")
    assert_allclose(
        result.coefficients["SE"],
        [
            1.150952,
            0.02163648,
            0.5016929,
            0.7416374,
            0.1511629,
            1.018775,
            0.02072469,
            0.8380824,
            1.257461,
            0.2269032,
        ],
        rtol=1e-5,
    )
    assert_allclose(
        result.coefficients["cluster_df"],
        [8.034229, 8.633672, 5.632254, 4.786532, 9.51511, 9.119314, 9.084074, 5.874467, 5.10214, 9.475521],
        rtol=1e-5,
    )
    assert result.terms.loc["arm", "pvalue"] == pytest.approx(0.5482035, rel=1e-4)


@pytest.mark.parametrize("target", ["ill", "grade"])
def test_statsmodels_result_gives_the_reports_clustered_figures(target):
    result = analyse(wards(), target=target, groups="ward")
    results = result.model.results_
    assert_allclose(np.ravel(results.pvalues, order="F"), result.coefficients["pvalue"])
    assert_allclose(np.reshape(results.conf_int(), (-1, 2)), result.coefficients[["B_low", "B_high"]])
    assert "CR2" in str(result.model.summary())


def test_counted_cases_in_groups_equal_single_rows():
    rows = (
        wards().assign(age=lambda t: t["age"].round(-1), crp=lambda t: t["crp"].round()).drop(columns="grade")
    )
    counted = analyse(rows.value_counts().reset_index(), groups="ward", weights="count")
    single = analyse(rows, groups="ward", copies="apart")
    assert_allclose(*(result.coefficients[["SE", "cluster_df"]] for result in (counted, single)))


def test_leaving_out_the_pairs_of_slight_clusters_hardly_moves_a_p_value(monkeypatch):
    table = pd.concat([wards(seed) for seed in range(8)]).assign(ward=lambda t: np.arange(len(t)) // 12)
    exact = analyse(table, groups="ward").terms["pvalue"]
    monkeypatch.setattr(sandwich, "MAX_PAIRED", 50)
    assert_allclose(analyse(table, groups="ward").terms["pvalue"], exact, atol=1e-4)


def test_tests_keep_their_level_with_ten_unequal_clusters():
    rng, groups, rejected = np.random.default_rng(0), np.repeat(np.arange(10), [4, 6, 10, 20, 60] * 2), []
    for _ in range(200):
        X, y = rng.normal(size=(10, 1))[groups], rng.random(200) < expit(rng.normal(0, 1, 10))[groups]
        fit = IRLSLogisticRegression().fit_in_detail(X, y, groups=groups)
        rejected.append(
            [Inference(f, "wald").test(np.array([1])).pvalue < 0.05 for f in (fit, fit.as_independent())]
        )
    adjusted, naive = np.mean(rejected, axis=0)
    assert adjusted < 0.09
    assert naive > 0.2


def test_a_group_of_one_row_of_trials_is_still_a_cluster():
    table = pd.DataFrame(
        {"litter": range(12), "dose": [0.0, 1.5] * 6, "ill": [0, 9, 8, 1, 1, 10] * 2, "n": 10}
    )
    fits = (analyse(table, trials="n", predictors=["dose"], groups=groups) for groups in ("litter", "none"))
    clustered, plain = (fit.coefficients["SE"].iloc[1] for fit in fits)
    assert clustered > 2 * plain


@pytest.mark.parametrize("intervals", ["wald", "profile"])
@pytest.mark.parametrize(("reference", "withheld"), [("first", [0, 0, 1]), ("last", [1, 1, 1])])
def test_a_level_seen_in_one_group_has_no_robust_test(intervals, reference, withheld):
    table = wards().assign(arm=lambda t: t["arm"].mask(t["ward"] == 13, "z"))
    result = analyse(table, groups="ward", reference=reference, intervals=intervals)
    rows = result.coefficients
    for column in ("SE", "pvalue", "low"):
        assert rows.loc[rows["term"] == "arm", column].isna().tolist() == withheld
        assert rows.loc[rows["term"] == "age", column].notna().all()
    assert np.isnan(result.terms["pvalue"]["arm"])
    assert "one_cluster" in [finding.code for finding in result.findings]


def test_a_variance_that_one_cluster_hides_keeps_no_term_in_the_model():
    table = wards().assign(rare=lambda t: t["ward"] == 13)
    model = IRLSLogisticRegression(selection="backward", removal="wald")
    assert model.fit(table[["age", "rare"]], table["ill"], groups=table["ward"]).selected_ == ("age",)
    one_group = IRLSLogisticRegression().fit(table[["age"]], table["ill"], groups=np.zeros(len(table)))
    assert one_group.cov_params_.isna().all(axis=None)


@pytest.mark.parametrize("options", [{}, {"selection": "backward"}, {"groups": "ward"}])
def test_copies_under_a_tenth_change_no_figure(options):
    table = wards() if "groups" in options else patients()
    table = pd.concat([table, table[:33].assign(**{"ward": 13} if "groups" in options else {})])
    found, apart = analyse(table, **options), analyse(table, copies="apart", **options)
    assert found.dataset.n_copies == 33 and found.spss is None
    for name in (*TESTS, "steps"):
        assert getattr(found, name).equals(getattr(apart, name))
    assert_allclose(found.hosmer_lemeshow.pvalue, apart.hosmer_lemeshow.pvalue)
    (finding,) = (finding for finding in found.findings if finding.code == "copied_rows")
    assert finding.severity.name == "NOTE"


def test_one_equal_row_leaves_spsss_figures(shared):
    result = logistic.analyse_logistic(shared("cases/one_equal_row.csv"), target="y")
    (kind,) = result.coefficients.query("term == 'kind' and pvalue < 0.09").itertuples()
    assert (round(kind.SE, 3), round(kind.pvalue, 3)) == (0.688, 0.083)


@pytest.mark.parametrize("options", [{}, {"intervals": "profile"}, {"target": "grade"}, {"groups": "ward"}])
def test_a_table_pasted_three_times_has_the_figures_of_one(options):
    table = wards() if "groups" in options else wards().drop(columns="ward")
    pasted = pd.concat(
        [table.assign(**{"ward": table["ward"] + 14 * n} if "groups" in options else {}) for n in range(3)]
    )
    once, thrice = analyse(table, **options), analyse(pasted, **options)
    if "groups" in options:
        assert (thrice.coefficients["SE"] / once.coefficients["SE"]).between(0.85, 1.05).all()
        return
    assert_allclose(widths(thrice), widths(once), rtol=1e-6)
    for name in TESTS:
        assert_allclose(getattr(thrice, name)["pvalue"], getattr(once, name)["pvalue"], rtol=1e-5)
    assert_allclose(thrice.spss.coefficients["SE"], once.coefficients["SE"] / np.sqrt(3))


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([{}, {"intervals": "profile"}, {"firth": True}]))
def test_many_copies_never_narrow_an_interval_and_spsss_figures_are_kept(seed, options):
    rng, table = np.random.default_rng(seed), patients(seed)[-80:]
    table = table.iloc[[*range(80), *rng.integers(rng.integers(1, 80), size=30)]]
    found, apart = analyse(table, copies="together", **options), analyse(table, copies="apart", **options)
    assert (widths(found) >= widths(apart) - 1e-9).all()
    for name in TESTS:
        assert getattr(found.spss, name).equals(getattr(apart, name))
        assert not (getattr(found, name)["pvalue"] < getattr(apart, name)["pvalue"] - 1e-12).any()
    assert np.isnan(found.hosmer_lemeshow.pvalue)
    assert found.spss.hosmer_lemeshow.pvalue == apart.hosmer_lemeshow.pvalue


def test_one_patient_copied_does_not_make_a_separating_level_significant():
    table = patients().assign(marker=lambda t: (t.index == 0) * 1)
    copied = pd.concat([table, *[table[:1]] * 40])
    pvalues = [
        analyse(copied, predictors=None, copies=kind).terms["pvalue"] for kind in ("apart", "together")
    ]
    assert pvalues[0]["marker"] < 0.01 and pvalues[1]["marker"] > 0.05


def test_copies_lend_selection_no_evidence():
    pasted = pd.concat([patients()] * 30)
    assert "crp" in analyse(pasted, selection="forward", copies="apart").model.selected_
    assert "crp" not in analyse(pasted, selection="forward").model.selected_
