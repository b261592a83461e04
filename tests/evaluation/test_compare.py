import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_wine
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, GroupKFold
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from statsmodels.stats.contingency_tables import mcnemar

import statcmp
from statcmp.errors import FitError, InputError

PLAIN_TREE = DecisionTreeClassifier()


def compare(table, **options):
    return statcmp.compare(table, **{"target": "ill", "n_jobs": 1, "progress": False} | options)


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.fixture(scope="module")
def result(patients):
    return compare(patients(), models={"logistic": None, "bayes": "naive_bayes", "guess": DummyClassifier()})


def test_a_real_difference_is_found_and_a_trivial_one_is_not(result):
    verdicts = result.differences.set_index(["model_a", "model_b"])["verdict"]
    assert verdicts.to_dict() == {
        ("logistic", "bayes"): "inconclusive",
        ("logistic", "guess"): "better",
        ("bayes", "guess"): "better",
    }


def test_scores_are_fold_means_of_scikit_learns_metrics(result):
    folds = [fold for _, fold in result.predictions_table().groupby(["repeat", "fold"])]
    references = {
        "auc": metrics.roc_auc_score,
        "brier": metrics.brier_score_loss,
        "accuracy": lambda y, risk: metrics.accuracy_score(y, risk >= 0.5),
    }
    assert len(folds) == 100
    for name, reference in references.items():
        expected = np.mean([reference(fold["ill"] == "yes", fold["logistic"]) for fold in folds])
        assert result.scores.loc["logistic", name] == pytest.approx(expected)


def test_a_model_that_predicts_its_prevalence_has_an_auc_of_one_half_and_no_ppv(result):
    assert result.scores.loc["guess", "auc"] == 0.5
    assert np.isnan(result.scores.loc["guess", "ppv"])


def test_the_corrected_t_beside_the_verdict_follows_its_formula(result):
    by_fold = result.predictions_table().groupby(["repeat", "fold"])
    auc = lambda f, model: metrics.roc_auc_score(f["ill"] == "yes", f[model])  # noqa: E731
    gaps = np.array([auc(fold, "logistic") - auc(fold, "bayes") for _, fold in by_fold])
    t = gaps.mean() / np.sqrt((1 / 100 + 1 / 9) * gaps.var(ddof=1))
    assert result.other_tests["corrected_t"].loc[0, "pvalue"] == pytest.approx(2 * stats.t.sf(abs(t), 99))


def test_a_models_result_depends_on_neither_the_workers_nor_the_other_models(patients, in_workers):
    options = {"test": "5x2cv_f", "seed": 3}
    alone = compare(patients(), models=["vw", "tree"], **options)
    with in_workers():
        together = compare(patients(), models=["logistic", "tree", "dense", "vw"], n_jobs=2, **options)
    columns = ["row", "vw", "tree"]
    pd.testing.assert_frame_equal(
        alone.predictions_table()[columns], together.predictions_table()[columns], check_exact=True
    )


def test_changing_held_out_rows_cannot_change_a_fit(patients):
    table = patients()
    table.loc[::9, "weight"] = np.nan
    options = {
        "models": ["logistic", "mlp", "dense", "vb", "vw", "tree"],
        "test": "holdout",
        "dtype": "float64",
        "substitutions": "weight: blank = missing",
    }
    before = compare(table, **options).predictions_table()
    changed = before["row"].to_numpy()[::2] - 1
    table.loc[changed, "glucose"] *= np.linspace(5, 50, len(changed))
    table.loc[changed, ["weight", "site"]] = [np.nan, "abroad"]
    after = compare(table, **options).predictions_table()
    pd.testing.assert_frame_equal(before[1::2], after[1::2], atol=1e-12)
    assert not np.allclose(before["logistic"][::2], after["logistic"][::2])


def test_copies_do_not_leak_into_the_test_folds():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(80, 4))).add_prefix("x").assign(ill=rng.integers(2, size=80))
    table, options = pd.concat([noise] * 3), {"models": [KNeighborsClassifier(1)], "test": "5x2cv_t"}
    kept_together = compare(table, **options)
    assert "copied_rows" in codes(kept_together)
    assert kept_together.scores["auc"].item() < 0.62
    assert compare(table, copies="apart", **options).scores["auc"].item() > 0.8


def test_groups_stay_whole_and_reach_an_inner_search(patients):
    table = patients().assign(patient=np.arange(160) // 4)
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1e-3]}, cv=GroupKFold(2))
    stored = compare(table, groups="patient", models=[search], test="5x2cv_f").predictions_table()
    assert (stored.groupby(["repeat", (stored["row"] - 1) // 4])["fold"].nunique() == 1).all()


@pytest.mark.parametrize("test", ["split_half", "corrected_t", "5x2cv_t", "5x2cv_f", "holdout"])
def test_the_same_model_twice_gives_p_of_one(patients, test):
    pair = compare(patients(80), models={"a": "logistic", "b": "logistic"}, test=test).differences.iloc[0]
    assert (pair["difference"], pair["pvalue"], pair["verdict"]) == (0, 1, "inconclusive")


def test_a_lower_brier_score_is_the_better_one(patients):
    pair = compare(
        patients(), models=["logistic", PLAIN_TREE], metric="brier", test="corrected_t"
    ).differences.iloc[0]
    assert pair["difference"] < 0
    assert pair["verdict"] == "better"


def test_a_holdout_is_judged_by_mcnemars_exact_test(patients):
    result = compare(patients(400), models=["logistic", "tree"], test="holdout", metric="accuracy")
    stored = result.predictions_table()
    right = [(stored[model] >= 0.5) == (stored["ill"] == "yes") for model in ("logistic", "tree")]
    assert result.differences.loc[0, "pvalue"] == pytest.approx(mcnemar(pd.crosstab(*right)).pvalue)
    assert len(stored) == 120


def test_an_external_set_is_scored_by_one_fit_to_the_whole_first_table(patients):
    first, second = patients(), patients(90, seed=1)
    result = compare(first, external=second, models=["logistic"])
    fit = statcmp.IRLSLogisticRegression().fit(first.drop(columns="ill"), first["ill"])
    np.testing.assert_allclose(
        result.predictions_table()["logistic"], fit.predict_proba(second.drop(columns="ill"))[:, 1]
    )


def test_rows_shared_with_an_external_set_are_not_scored(patients):
    first = patients()
    result = compare(first, external=pd.concat([patients(90, seed=1), first[:30]]), models=["logistic"])
    assert len(result.predictions_table()) == 90


def test_three_classes_use_the_macro_auc():
    table = load_wine(as_frame=True).frame.iloc[:, [0, 1, -1]]
    result = compare(table, target="target", models=["logistic", "naive_bayes"], test="holdout")
    stored = result.predictions_table()
    expected = metrics.roc_auc_score(
        stored["target"].cat.codes, stored.filter(like="logistic"), multi_class="ovr"
    )
    assert result.scores.loc["logistic", "auc"] == pytest.approx(expected)


def test_a_model_without_probabilities_has_only_the_metrics_it_can_give(patients):
    models = {"svm": LinearSVC(), "codes": OutputCodeClassifier(GaussianNB(), code_size=4, random_state=0)}
    result = compare(patients(), models=models, test="5x2cv_f")
    assert result.metric == "accuracy"
    assert result.scores[["auc", "brier"]].notna().to_numpy().tolist() == [[True, False], [False, False]]
    forced = compare(patients(), models=models, test="5x2cv_f", metric="auc")
    assert forced.differences.loc[0, "verdict"] == "no verdict"
    assert "metric_unavailable" in codes(forced)


def test_a_models_own_threshold_decides_its_labels(patients):
    eager = FixedThresholdClassifier(LogisticRegression(), threshold=0.05)
    scores = compare(
        patients(), models={"plain": LogisticRegression(), "eager": eager}, test="holdout"
    ).scores
    assert scores.loc["eager", "auc"] == scores.loc["plain", "auc"]
    assert scores.loc["eager", "sensitivity"] > scores.loc["plain", "sensitivity"]


def test_a_pipeline_gets_the_raw_columns(patients):
    table = patients().astype({"site": object, "smoker": object})
    text = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_include=object)))
    by_name = make_column_transformer(("passthrough", ["glucose"]))
    models = {
        name: make_pipeline(step, LogisticRegression())
        for name, step in (("text", text), ("glucose", by_name))
    }
    stored = compare(table, models=models, test="holdout").predictions_table()
    assert stored["text"].nunique() == 6
    assert stats.spearmanr(stored["glucose"], table["glucose"][stored["row"] - 1]).statistic == pytest.approx(
        1
    )


class FailsOnAnOutlier(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        if np.abs(X).max() > 100:
            raise ZeroDivisionError("an outlier")
        return np.zeros(len(X))


def test_a_failed_fit_names_model_fold_and_cause(patients):
    table = patients()
    table.loc[5, "weight"] = 1e6
    stored = compare(table, models=[PLAIN_TREE], test="5x2cv_f").predictions_table()
    fold = stored.query("row == 6 and repeat == 1")["fold"].item()
    with pytest.raises(
        FitError, match=f"'bad' failed in repeat 1, fold {fold}. ZeroDivisionError: an outlier"
    ):
        compare(table, models={"logistic": None, "bad": FailsOnAnOutlier()}, test="5x2cv_f")


def test_a_models_warning_becomes_a_finding(patients):
    result = compare(
        patients(), models={"hasty": LogisticRegression(max_iter=1), "tree": None}, test="holdout"
    )
    [finding] = [finding for finding in result.findings if finding.code == "model_warning"]
    assert finding.message.startswith("Fitting hasty raised ConvergenceWarning")


def test_too_few_events_give_scores_but_no_verdict(patients):
    table = patients(60).assign(ill=["yes"] * 3 + ["no"] * 57)
    result = compare(table, models=["logistic", PLAIN_TREE])
    assert result.scores["auc"].notna().all()
    assert result.differences.loc[0, "verdict"] == "no verdict"
    assert "too_few_units" in codes(result)


def test_separation_is_counted_and_does_not_stop_a_comparison(patients):
    table = patients()
    table["scan"] = np.where((table["ill"] == "yes") & (table.index % 3 == 0), "abnormal", "normal")
    [finding] = [
        f for f in compare(table, models=["logistic"], test="5x2cv_f").findings if f.code == "separation"
    ]
    assert "10 of 10 fits" in finding.message
    assert "'scan'" in finding.message


def test_a_subgroup_is_scored_on_its_own_rows(patients):
    table = patients(300)
    result = compare(table, models=["logistic"], test="holdout", subgroup="smoker")
    stored = result.predictions_table()
    smokers = stored[table["smoker"].to_numpy()[stored["row"] - 1] == "yes"]
    expected = metrics.roc_auc_score(smokers["ill"] == "yes", smokers["logistic"])
    assert result.subgroups.loc[("yes", "logistic", "auc"), "estimate"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["logistc"]}, "Did you mean 'logistic'"),
        ({"models": {"tree": {"max_dept": 2}}}, "Did you mean 'max_depth'"),
        ({"models": ["tree", "tree"]}, "Two models are called 'tree'"),
        ({"models": {"bayes": GaussianNB}}, r"Pass an instance: GaussianNB\(\)"),
        ({"target": "il"}, "Did you mean 'ill'"),
        ({"metric": "acuracy"}, "Did you mean 'accuracy'"),
        ({"test": "splithalf"}, "Did you mean 'split_half'"),
        ({"reference": "tre", "models": ["tree"]}, "Did you mean 'tree'"),
        ({"subgroup": "sit"}, "Did you mean 'site'"),
        ({"models": [LinearRegression()]}, "LinearRegression is a regressor"),
        ({"seed": -1}, "'seed': input should be greater than or equal to 0"),
        ({"n_jobs": 0}, "'n_jobs': give a number of processes"),
        ({"groups": "site", "subgroup": "site"}, "identifies patients"),
        ({"threshold": 50}, "'threshold': input should be less than 1, not 50"),
    ],
)
def test_a_mistake_is_named_before_any_fit(patients, options, message):
    with pytest.raises(InputError, match=message):
        compare(patients(), **options)


def test_one_row_of_a_rare_level_does_not_wreck_naive_bayes(patients):
    plain, rare = patients(), patients().assign(ward=["b"] + ["a"] * 159)
    before, after = (
        compare(table, models=["naive_bayes"], test="corrected_t").scores for table in (plain, rare)
    )
    assert after["accuracy"].item() == pytest.approx(before["accuracy"].item(), abs=0.01)


def test_naive_bayes_on_measurements_alone_is_gaussian(patients):
    models = {"own": {"model": "naive_bayes", "var_smoothing": "1e-9"}, "gaussian": GaussianNB()}
    stored = compare(
        patients(), predictors=["glucose", "weight"], models=models, test="holdout"
    ).predictions_table()
    np.testing.assert_allclose(stored["own"], stored["gaussian"])


def test_a_threshold_that_a_model_cannot_take_is_a_finding(patients):
    result = compare(patients(), models=["logistic", LinearSVC()], test="holdout", threshold=0.2)
    assert "threshold_not_applied" in codes(result)
    assert result.predictions.with_own_rule(0.2) == ["LinearSVC"]


def test_booleans_reach_a_nested_pipeline_as_booleans(patients):
    table = patients().assign(smoker=lambda t: t["smoker"] == "yes")
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["smoker"])), LogisticRegression())
    result = compare(
        table, models={"vote": VotingClassifier([("only", pipeline)], voting="soft")}, test="holdout"
    )
    assert result.predictions_table()["vote"].nunique() == 2


def test_a_fold_in_which_no_predictor_varies_predicts_the_prevalence(patients):
    table = patients(40)[["ill"]].assign(rash=[1] + [0] * 39)
    stored = compare(table, models=["tree", "logistic"], test="5x2cv_f", copies="apart").predictions_table()
    alone = stored.query("row == 1")
    np.testing.assert_allclose(alone["tree"], alone["logistic"])


def test_small_subgroups_are_pooled(patients):
    table = patients().assign(ward=["a"] * 6 + ["b"] * 6 + ["c"] * 148)
    result = compare(table, models=["logistic"], test="5x2cv_f", subgroup="ward")
    assert result.subgroups["rows"].groupby("subgroup").first().to_dict() == {
        "c": 148,
        "(smaller levels)": 12,
    }


def test_sylhets_copies_are_counted(shared):
    result = compare(shared("data/sylhet.csv"), target="class", models=[PLAIN_TREE], test="corrected_t")
    [finding] = [finding for finding in result.findings if finding.code == "copied_rows"]
    assert "269 rows are copies" in finding.message
    assert result.scores["accuracy"].item() < 0.92
