from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import statcmp
from statcmp.data.examples import breast_cancer
from statcmp.evaluation.engine import fitting
from statcmp.run.cluster import on_cluster

develop = partial(statcmp.develop, target="ill", repeats=1, resamples=20, n_jobs=1, progress=False)
on_other_rows = partial(develop, repeats=None, model="logistic")


@pytest.fixture(scope="module")
def table(patients):
    return patients(300)


@pytest.fixture(scope="module")
def study(table):
    return develop(table, model="logistic", resamples=200)


def noise(n_rows, n_columns):
    rng = np.random.default_rng(1)
    return (
        pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x").assign(ill=np.arange(n_rows) % 2)
    )


def test_the_correction_agrees_with_rms():
    """rms 6.5.0: set.seed(1); validate(lrm(diagnosis ~ ., d, x = TRUE, y = TRUE), B = 2000)."""
    columns = ["mean texture", "mean smoothness", "mean symmetry", "texture error", "symmetry error"]
    table = breast_cancer()[[*columns, "diagnosis"]].iloc[::3]
    study = develop(table, target="diagnosis", model="logistic", resamples=2000)
    found = study.performance.loc[["auc", "brier", "calibration_slope"]]
    assert study.validation == "bootstrap"
    assert found["apparent"].tolist() == pytest.approx([0.740074 / 2 + 0.5, 0.145421, 1], abs=1e-6)
    # Three standard errors of the difference between two such runs.
    tolerances = 3 * study.optimism[found.index].std() * np.sqrt(2 / 2000)
    assert ((found["validated"] - [0.705568 / 2 + 0.5, 0.158332, 0.878079]).abs() < tolerances).all()
    assert tolerances["auc"] < 0.003


def test_apparent_performance_is_that_of_the_model_handed_over(table):
    with_gaps = table.assign(weight=table["weight"].mask(table.index % 7 == 0))
    for settings in ({}, {"impute": "multiple", "n_imputations": 2}, {"model": "naive_bayes"}):
        study = develop(with_gaps, **settings)
        risks, is_ill = study.model.predict_proba(with_gaps)[:, 1], table["ill"] == "yes"
        expected = [roc_auc_score(is_ill, risks), brier_score_loss(is_ill, risks)]
        assert study.performance["apparent"][["auc", "brier"]].tolist() == pytest.approx(expected)


def test_intervals_surround_the_validated_scores(study):
    table = study.performance.drop("integrated_calibration_index")
    assert list(table) == ["apparent", "validated", "low", "high"]
    assert ((table["low"] < table["validated"]) & (table["validated"] < table["high"])).all()


def test_cross_validated_scores_are_those_of_compare(table):
    study = develop(table, model="ridge", validation="cross_validation")
    compared = statcmp.compare(table, target="ill", models="ridge", repeats=1, n_jobs=1)
    found = study.performance.loc["auc", ["validated", "low", "high"]]
    assert found.tolist() == compared.intervals.loc["ridge", "auc"].tolist()


@pytest.mark.parametrize(("impute", "words"), [("mean", "own handling"), ("regression", "related terms")])
def test_the_methods_say_whether_a_model_that_takes_gaps_got_them(table, impute, words):
    with_gaps = table.assign(weight=table["weight"].mask(table.index % 7 == 0))
    study = develop(with_gaps, model=DecisionTreeClassifier(max_depth=2), impute=impute, folds=2)
    assert words in " ".join(str(study.report()["methods"]).split())


def test_a_learner_that_memorises_noise_is_not_flattered():
    study = develop(noise(300, 3), model=KNeighborsClassifier(1))
    assert (study.validation, study.optimism) == ("cross_validation", None)
    assert study.performance.loc["auc", "apparent"] == 1
    assert study.performance.loc["auc", "validated"] == pytest.approx(0.5, abs=0.07)


def test_a_regression_that_memorises_noise_is_cross_validated_unless_told_otherwise():
    wide = partial(develop, noise(80, 60), model=statcmp.Model("ridge", alpha=0.1))
    by_default, forced = wide(), wide(validation="bootstrap")
    assert by_default.validation == "cross_validation"
    assert by_default.performance.loc["auc", "low"] < 0.5
    assert forced.performance.loc["auc", "validated"] > 0.7
    assert "flattering_bootstrap" in {finding.code for finding in forced.findings}


def test_selection_is_repeated_in_every_resample():
    table = noise(200, 12)
    stepwise = develop(table, model={"logistic": {"selection": "forward", "p_enter": 0.1}})
    kept = list(stepwise.model.estimator_.selected_)
    afterwards = develop(table, model="logistic", predictors=kept)
    assert stepwise.optimism["auc"].mean() > afterwards.optimism["auc"].mean() + 0.03
    assert len(stepwise.selected) > len(kept) and stepwise.selected[kept].min() < 1


def test_selection_in_a_resample_is_as_eager_for_clusters_as_for_rows():
    stepwise = partial(develop, model={"logistic": {"selection": "forward"}}, resamples=60)
    table = noise(200, 8)
    doubled = pd.concat([table, table]).rename_axis("patient").reset_index()
    by_row, by_patient = stepwise(table).selected, stepwise(doubled, groups="patient").selected
    assert by_patient.sum() == pytest.approx(by_row.sum(), rel=0.2)


def test_a_search_that_statcmp_does_not_split_gets_no_copies(table):
    model = make_pipeline(StandardScaler(), LogisticRegressionCV())
    with pytest.raises(statcmp.InputError, match="regressions only"):
        develop(table, model=model, validation="bootstrap")
    assert develop(table, model=LogisticRegression()).validation == "bootstrap"


def test_copying_each_patient_narrows_nothing(table, study):
    tripled = pd.concat([table] * 3).rename_axis("patient").reset_index()
    copied = develop(tripled, model="logistic", groups="patient", resamples=200)
    pd.testing.assert_frame_equal(copied.optimism, study.optimism, atol=1e-6)
    assert copied.sample_size.units == 300
    widths = [(s.performance["high"] - s.performance["low"]) for s in (copied, study)]
    assert (widths[0] / widths[1]).drop("integrated_calibration_index").between(0.7, 1.4).all()


def test_external_performance_is_the_final_models(table, patients):
    new = patients(200, seed=5)
    study, is_ill = on_other_rows(table, external=new), (new["ill"] == "yes").astype(int)
    risks = study.model.predict_proba(new)[:, 1]
    line = sm.Logit(is_ill, sm.add_constant(np.log(risks / (1 - risks)))).fit(disp=False)
    validated = study.performance["validated"]
    assert study.validation == "external"
    assert validated["auc"] == pytest.approx(roc_auc_score(is_ill, risks))
    assert validated["calibration_slope"] == pytest.approx(line.params.iloc[1])
    assert study.importance.index[0] == "glucose"


def test_time_tests_the_later_rows_and_the_model_learns_from_all(table):
    study = on_other_rows(table.assign(year=2000 + table.index // 30), time="year", split_at=2007)
    earlier = develop(table[:210], model="logistic").model
    expected = roc_auc_score(table["ill"][210:] == "yes", earlier.predict_proba(table[210:])[:, 1])
    assert study.performance.loc["auc", "validated"] == pytest.approx(expected)
    assert study.performance.loc["calibration_intercept", "apparent"] == pytest.approx(0, abs=1e-8)
    assert len(study.risks) == 300


def test_observed_over_expected_has_an_interval_and_the_ici_is_cross_validated_without_one(study):
    ratio, index = study.performance.loc[
        ["observed_over_expected", "integrated_calibration_index"]
    ].to_numpy()
    assert ratio[0] == pytest.approx(1)  # as maximum likelihood makes it
    assert ratio[2] < ratio[1] < ratio[3]
    held_out = study.held_out.predictions
    [output] = held_out.models.values()
    expected = statcmp.stats.integrated_calibration_index(held_out.y, output.values, clusters=held_out.rows)
    np.testing.assert_allclose(index[1:], [expected, np.nan, np.nan])


def test_sites_that_differ_in_risk_widen_the_intercepts_interval(patients):
    table = patients(900).drop(columns="site").assign(clinic=list("abcdef") * 150)
    shifted = table.assign(glucose=table["glucose"] + np.tile([-30, -15, 0, 0, 15, 30], 150))
    alike, apart = (
        on_other_rows(own, site="clinic").performance.loc["calibration_intercept"] for own in (table, shifted)
    )
    assert apart["high"] - apart["low"] > 3 * (alike["high"] - alike["low"])


def test_an_effect_is_the_risk_of_a_typical_patient(table, study):
    curve = study.effects.loc["glucose"]
    typical = {
        "weight": np.sort(table["weight"])[150].round(1),
        "smoker": "no",
        "site": table["site"].mode()[0],
    }
    expected = study.model.predict_proba(pd.DataFrame({"glucose": curve["value"].to_numpy(), **typical}))[
        :, 1
    ]
    assert curve["risk"].tolist() == pytest.approx(expected)
    assert curve["value"].iloc[[0, -1]].tolist() == pytest.approx(
        table["glucose"].quantile([0.025, 0.975]), 0.02
    )
    assert study.effects.loc["site", "level"].tolist() == ["north", "south", "west"]


def test_odds_ratios_are_those_of_statsmodels(table, study):
    design = sm.add_constant(pd.get_dummies(table.drop(columns="ill"), drop_first=True).astype(float))
    b = sm.Logit(table["ill"] == "yes", design).fit(disp=False).params
    glucose, ratios = study.odds_ratios.loc["glucose"], study.odds_ratios["odds_ratio"]
    upper, lower = glucose[["value", "against_value"]]
    assert [lower, upper] == pytest.approx(table["glucose"].quantile([0.25, 0.75]), rel=0.01)
    expected = [b["glucose"] * (upper - lower), b["smoker_yes"], b["site_south"], b["site_west"]]
    assert ratios[["glucose", "smoker", "site"]].tolist() == pytest.approx(np.exp(expected))


def test_a_regressions_band_is_about_as_wide_as_walds(table):
    study = develop(table, model="logistic", predictors=["glucose"], resamples=500)
    fit = sm.GLM(table["ill"] == "yes", sm.add_constant(table["glucose"]), sm.families.Binomial()).fit()
    wald = fit.get_prediction(sm.add_constant(study.effects["value"].to_numpy())).conf_int()
    assert study.effects[["low", "high"]].to_numpy() == pytest.approx(wald, abs=0.025)


def test_a_pipelines_effects_are_its_partial_dependence(patients):
    table = patients(100)
    columns = make_column_transformer((StandardScaler(), ["glucose"]), (OneHotEncoder(), ["smoker"]))
    study = develop(table, model=make_pipeline(columns, LogisticRegression()), folds=3)
    expected = [study.model.predict_proba(table.assign(smoker=level))[:, 1].mean() for level in ("no", "yes")]
    assert study.effects.loc["smoker", "risk"].tolist() == pytest.approx(expected)
    assert study.effects["low"].isna().all()
    assert study.importance.index[0] == "glucose"
    assert study.importance.loc[["weight", "site"], "estimate"].tolist() == [0, 0]


@pytest.mark.parametrize("dtype", ["int64", "Int32", "float32", "str"])
def test_a_pipeline_is_tried_at_round_values_in_its_columns_own_type(patients, dtype):
    table = patients(100)[["glucose", "ill"]]
    table["glucose"] = table["glucose"].round().astype(int).astype(dtype)
    study = develop(table, model=make_pipeline(StandardScaler(), LogisticRegression()), folds=3)
    tried = study.effects["value"].astype(int).astype(dtype).to_frame("glucose")
    assert len(tried) > 10
    assert study.effects["risk"].tolist() == pytest.approx(study.model.estimator_.predict_proba(tried)[:, 1])


def test_importance_is_held_out_so_that_memorised_noise_has_none():
    importance = develop(noise(300, 3), model=KNeighborsClassifier(1)).importance
    assert importance["estimate"].abs().max() < 0.07


def test_importance_is_scikit_learns_on_the_same_test_set(table, patients):
    new = patients(2000, seed=7)
    study = on_other_rows(table, external=new)
    X, y = new.drop(columns="ill"), new["ill"]
    expected = permutation_importance(study.model, X, y, scoring="roc_auc", n_repeats=10, random_state=0)
    assert study.importance["estimate"][list(X)].tolist() == pytest.approx(
        expected.importances_mean, abs=0.02
    )


def test_instability_is_what_theory_gives_a_regression(table, study):
    design = sm.add_constant(pd.get_dummies(table.drop(columns="ill"), drop_first=True).astype(float))
    errors = sm.GLM(table["ill"] == "yes", design, sm.families.Binomial()).fit().get_prediction().se
    expected = errors.mean() * np.sqrt(2 / np.pi)
    assert study.instability.mean_absolute_difference == pytest.approx(expected, rel=0.12)
    assert study.instability.bands["rows"].min() >= 15
    # Random halves, which a learner gets, measure the same.
    pipeline = statcmp.Model(make_pipeline(LogisticRegression(C=1e6)), inputs="coded")
    as_learner = develop(table, model=pipeline, resamples=100)
    assert as_learner.instability.mean_absolute_difference == pytest.approx(expected, rel=0.15)


def test_the_sample_size_counts_spline_terms_and_names_its_r_squared(table, study):
    splines = develop(table, cox_snell=0.1).sample_size
    assert (study.sample_size.parameters, study.sample_size.basis) == (5, "validated")
    assert (splines.parameters, splines.basis) == (9, "anticipated")
    assert splines.needed == statcmp.stats.sample_size(
        parameters=9, prevalence=study.dataset.y.mean(), cox_snell=0.1
    )
    assert develop(noise(100, 2)).sample_size.basis == "assumed"


def test_a_wanted_sensitivity_sets_the_models_threshold(table, patients):
    model, new = develop(table, model="logistic", sensitivity=0.9).model, patients(4000, seed=3)
    assert (model.predict(new[new["ill"] == "yes"]) == "yes").mean() == pytest.approx(0.9, abs=0.06)


def test_a_cached_study_fits_no_stack_again(table, tmp_path, monkeypatch):
    first = develop(table, cache=tmp_path)
    monkeypatch.setattr(fitting, "_predict_folds", None)
    again = develop(table, cache=tmp_path)
    for name in ("performance", "effects", "importance"):
        pd.testing.assert_frame_equal(getattr(again, name), getattr(first, name))


def test_a_dask_cluster_of_one_thread_gets_the_work_and_changes_nothing(table, study):
    distributed = pytest.importorskip("distributed")
    local = {"n_workers": 1, "dashboard_address": None, "worker_dashboard_address": None, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**local, threads_per_worker=1) as cluster,
        on_cluster(cluster.scheduler_address),
    ):
        spread = develop(table, model="logistic", resamples=200, n_jobs=-1)
        assert len(cluster.scheduler.transition_log)
    pd.testing.assert_frame_equal(spread.performance, study.performance, check_exact=True)


def test_workers_change_nothing(table, study, in_workers):
    with in_workers():
        spread = develop(table, model="logistic", resamples=200, n_jobs=2)
    pd.testing.assert_frame_equal(spread.performance, study.performance, check_exact=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": ["ridge", "lasso"]}, "takes one `model`"),
        ({"model": SVC()}, "no `predict_proba`"),
        ({"model": "tree", "impute": "multiple"}, "needs a regression"),
        ({"target": "site"}, "3 classes.*`positive`"),
        ({"site": "site"}, "different ways to split"),
        ({"repeats": None, "time": "weight", "validation": "bootstrap"}, "Leave `validation` out"),
        ({"cox_snell": 0.749}, "cox_snell"),
        ({"model": statcmp.Model("ridge", predictors=[])}, "no predictors"),
    ],
)
def test_what_cannot_be_developed_is_refused(table, settings, message):
    with pytest.raises(statcmp.InputError, match=message):
        develop(table, **settings)


def test_six_events_are_the_fewest():
    table = noise(60, 2)
    assert develop(table.assign(ill=table.index < 6)).n_resamples == 20
    with pytest.raises(statcmp.InputError, match="Only 5 independent cases"):
        develop(table.assign(ill=table.index < 5))
