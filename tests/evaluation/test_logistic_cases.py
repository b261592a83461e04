"""Weights, imputations and the codebook, as a logistic regression meets them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from statcmp.data.roles.questions import OpenQuestions
from statcmp.errors import InputError
from statcmp.evaluation.logistic import analysis as logistic
from statcmp.report.logistic import logistic_report


@pytest.fixture(autouse=True)
def without_cross_validation(monkeypatch):
    monkeypatch.setattr(logistic, "cross_validate", lambda *_, **__: None)


def cohort(n=200):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(50, 10, n), "site": rng.choice(["north", "south", "west"], n)})
    return table.assign(y=(table["age"] / 10 - 5 + rng.logistic(size=n) > 0) * 1)


def stacked(n_versions=4):
    rng, table = np.random.default_rng(1), cohort()
    is_missing = rng.random(len(table)) < 0.3
    fills = [np.nan, *rng.normal(50, 10, (n_versions, len(table)))]
    versions = (
        table.assign(Imputation_=at, age=table["age"].mask(is_missing, fill)) for at, fill in enumerate(fills)
    )
    return pd.concat(versions, ignore_index=True)


def analyse(data, **options):
    return logistic.analyse_logistic(data, **{"target": "y"} | options, progress=False)


def test_a_saved_weight_is_asked_about_and_then_used_or_not(shared):
    path = shared("cases/weight_on.sav")
    with pytest.raises(OpenQuestions, match="'wt'"):
        analyse(path)
    ratios = [
        analyse(path, **{answer: "wt"}).odds_ratios["odds_ratio"].item() for answer in ("weights", "exclude")
    ]
    assert np.round(ratios, 2).tolist() == [11.47, 1.27]


def test_survey_weights_are_asked_about_in_the_tables_one_message():
    table = cohort().assign(w=np.random.default_rng(0).integers(4000, 18_000, 200))
    with pytest.raises(OpenQuestions) as asked:
        analyse(table.assign(y=table["y"] + 1), weights="w")
    assert [question.column for question in asked.value.questions] == ["y", "w"]
    assert analyse(table, weights="w", counts=True).cases.weights.sum() == table["w"].sum()


def test_a_long_table_of_frequencies_is_not_asked_about():
    table = cohort().assign(w=np.random.default_rng(0).geometric(0.01, 200))
    assert analyse(table, weights="w").cases.weights.sum() == table["w"].sum()


def test_weights_go_with_values_for_target_and_groups_and_with_missing_codes():
    table = cohort().assign(w=[999, *[2] * 199])
    result = analyse(
        table.drop(columns="y"), target=table["y"], groups=np.arange(200) // 5, weights="w", missing="w=999"
    )
    assert (result.cases.weights.sum(), result.cases.dependence.n_groups) == (398, 40)


@pytest.mark.parametrize("counted", [{}, {"weights": "n"}, {"trials": "n"}])
def test_the_codebook_gives_the_outcome_the_references_and_the_labels(counted, tmp_path):
    (tmp_path / "book.csv").write_text(
        "column,role,type,label,unit,reference\n"
        "y,outcome,,,,\nage,,,Age at entry,years,\nsite,,,Hospital,,south\nn,excluded,,,,\n"
    )
    options = {"target": None, "codebook": tmp_path / "book.csv", **counted}
    result = analyse(cohort().assign(n=2), **options)
    assert result.odds_ratios[["name", "comparison"]].to_numpy().tolist() == [
        ["Age at entry (years)", "per 10"],
        ["Hospital", "north vs south"],
        ["Hospital", "west vs south"],
    ]
    overruled = analyse(cohort().assign(n=2), reference_levels={"site": "north"}, **options)
    assert overruled.coefficients["contrast"].iloc[-1] == "west vs north"


def test_stacked_imputations_are_asked_about_and_can_be_pooled(shared):
    path = shared("cases/stacked_imputations.sav")
    with pytest.raises(OpenQuestions, match="Imputation_"):
        analyse(path)
    assert round(analyse(path, pool=True).coefficients.query("term == 'smoker'")["SE"].item(), 3) == 0.296


def test_the_pooled_equation_is_the_reports():
    table = stacked()
    result = analyse(table, pool=True, reference="first")
    fits = [smf.logit("y ~ age + site", table[table["Imputation_"] == at]).fit(disp=0) for at in range(1, 5)]
    slopes, variances = np.array([(fit.params["age"], fit.bse["age"] ** 2) for fit in fits]).T
    age = result.coefficients.loc["1", "age"]
    assert_allclose([age["B"], age["SE"] ** 2], [slopes.mean(), variances.mean() + 1.25 * slopes.var(ddof=1)])
    assert result.terms.loc["age", "pvalue"] == age["pvalue"]
    assert "pools 4 imputed versions" in repr(result)
    assert "Rubin's rules" in repr(logistic_report(result)["methods"])
    grouped = analyse(table.assign(ward=np.arange(len(table)) % 20), pool=True, groups="ward")
    assert grouped.coefficients["pooled_df"].between(1, 19).all() and grouped.terms["pvalue"].notna().all()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (cohort, {}, "Leave `pool` off"),
        (stacked, {"selection": "forward"}, "needs one model"),
        (stacked, {"imputation": 1}, "not both"),
        (
            lambda: stacked().assign(y=lambda t: t["y"].mask(t["site"] == "west", 2)),
            {},
            "separated in imputed",
        ),
        (
            lambda: stacked().assign(site=lambda t: t["site"].mask(t.index >= 980, "east")),
            {},
            "1 and 4 differ",
        ),
    ],
)
def test_what_cannot_be_pooled_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        analyse(table(), pool=True, **options)


def test_a_level_that_dropped_rows_make_rare_is_never_named_but_can_be_the_reference():
    table = cohort()
    table.loc[:4, ["site", "y"]], table.loc[2:4, "age"] = [("SECRET", n % 2) for n in range(5)], np.nan
    result = analyse(table, reference_levels={"site": "SECRET"}, new_cases=table[:2])
    report = logistic_report(result)
    assert "SECRET" not in repr(result) + repr(result.model) + str(result.model.summary()) + repr(report)
    assert result.coefficients["contrast"].iloc[-1] == "west vs rare level 1"
    assert_allclose(result.model.predict_proba(table[["age", "site"]][:2]), result.fitted[:2])
    assert_allclose(result.new_cases["probability_1"], result.fitted[:2, 1])


def test_a_two_by_two_table_of_counts_keeps_its_names():
    table = pd.DataFrame(
        {"arm": ["drug", "placebo"] * 2, "y": ["dead"] * 2 + ["alive"] * 2, "n": [5, 15, 15, 5]}
    )
    result = analyse(table, weights="n")
    assert (result.dataset.classes, result.odds_ratios["comparison"].item()) == (
        ("alive", "dead"),
        "drug vs placebo",
    )


def test_pooled_degrees_of_freedom_and_missing_information_are_those_of_mice():
    """mice 3.15.0: pool(lapply(1:4, function(i) glm(y ~ age + site, binomial, d[d$Imputation_ == i, ])))"""
    table = analyse(stacked(), pool=True, reference="first").coefficients
    assert_allclose(table["pooled_df"], [22.28638534, 16.80193347, 157.90244467, 127.30979305], rtol=1e-6)
    assert_allclose(table["fmi"], [0.38646665520, 0.45281626248, 0.06366493014, 0.09607847077], rtol=1e-6)
    assert_allclose(table["B_high"], [-2.0342615908, 0.1340439232, 0.8846924862, 1.2011496983], rtol=1e-6)


def test_pooled_tests_of_several_coefficients_are_those_of_mice():
    """mice 3.15.0, on the fits above: D1(fits, fits of y ~ age) and D1(fits, fits of y ~ 1)"""
    result = analyse(stacked(), pool=True)
    assert result.terms.loc["site", "pvalue"] == pytest.approx(0.5098649782, rel=1e-6)
    assert result.omnibus.loc["Model", "pvalue"] == pytest.approx(0.0007376680325, rel=1e-6)
