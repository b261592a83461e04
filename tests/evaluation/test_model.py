"""`Model`: its columns, its search, its written forms, and the fit to all rows."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import statcmp
from statcmp import InputError, Model
from statcmp.models.search import inner_folds

NUMBERS = ["glucose", "weight"]


def compare(table, models, **options):
    usual = {"target": "ill", "test": "holdout", "n_jobs": 1, "progress": False}
    return statcmp.compare(table, models=models, **usual | options)


def risks(result, name):
    return result.predictions.models[name].values[:, 1]


@pytest.mark.parametrize("model", ["logistic", "dense", GaussianNB()])
def test_a_model_on_some_columns_is_the_model_on_a_table_of_those(patients, model):
    models = {
        "named": Model(model, predictors=["weight", "smoker"]),
        "rest": Model(model, exclude=["Glucose", "site"]),
    }
    result = compare(patients(), models)
    alone = compare(patients()[["weight", "smoker", "ill"]], {"alone": model})
    for name in models:
        np.testing.assert_array_equal(risks(result, name), risks(alone, "alone"))
    assert result.fitted.n_predictors == {"named": 2, "rest": 2}


@pytest.mark.parametrize("model", ["logistic", "tree", LogisticRegression()])
def test_a_model_without_predictors_gives_the_prevalence(patients, model):
    assert compare(patients(), [Model(model, predictors=[])]).scores["auc"].item() == 0.5


@pytest.mark.parametrize(
    ("metric", "scoring"), [(None, "roc_auc"), ("brier", "neg_brier_score"), ("accuracy", "accuracy")]
)
def test_a_search_chooses_and_predicts_as_grid_search_does_on_its_inner_folds(patients, metric, scoring):
    table, grid = patients(), {"kneighborsclassifier__n_neighbors": [1, 5, 15, 31]}
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    result = compare(
        table, {"own": Model(pipeline, tune=grid)}, predictors=NUMBERS, metric=metric, test="5x2cv_f"
    )
    X, y, problem = table[NUMBERS], result.dataset.y, result.fitted.specs["own"].problem
    for position, fold in enumerate(result.plan.folds[:4]):
        splits = [np.searchsorted(fold.train, own.test) for own in inner_folds(problem, fold)]
        cv = [(np.setdiff1d(np.arange(len(fold.train)), test), test) for test in splits]
        search = GridSearchCV(pipeline, grid, scoring=scoring, cv=cv).fit(X.iloc[fold.train], y[fold.train])
        assert [result.chosen["value"][position]] == list(search.best_params_.values())
        own = risks(result, "own")[result.predictions.folds == position]
        np.testing.assert_allclose(own, search.predict_proba(X.iloc[fold.test])[:, 1])
    assert result.chosen[["repeat", "fold"]].to_numpy()[:3].tolist() == [[1, 1], [1, 2], [2, 1]]


def test_a_search_is_not_fooled_by_a_patients_other_rows():
    rng = np.random.default_rng(0)
    marker = rng.normal(size=150)
    people = pd.DataFrame({"patient": range(150), "marker": marker, "ill": marker + rng.normal(size=150) > 0})
    table = pd.concat([people.assign(marker=marker + rng.normal(size=150) * 1e-6) for _ in range(4)])
    models = [Model(KNeighborsClassifier(), predictors="marker", tune={"n_neighbors": [1, 60]})]
    assert compare(table, models, groups="patient").chosen["value"].item() == 60
    assert compare(table.drop(columns="patient"), models, groups="none").chosen["value"].item() == 1


def test_a_search_may_choose_between_estimators_with_and_without_probabilities(patients):
    pipeline = Pipeline([("scale", StandardScaler()), ("last", SVC())])
    grids = [{"last": [LinearSVC()], "last__C": [0.01]}, {"last": [GaussianNB()]}]
    result = compare(
        patients(), [Model(pipeline, tune=grids)], predictors=NUMBERS, test="5x2cv_f", metric="brier"
    )
    assert set(result.chosen.query("setting == 'last'")["value"]) == {"LinearSVC()", "GaussianNB()"}
    assert result.scores[["auc", "brier"]].notna().to_numpy().tolist() == [[True, False]]
    assert "by AUC" in result.fitted.descriptions["Pipeline"]


@given(
    st.lists(
        st.dictionaries(st.sampled_from("abc"), st.lists(st.integers(), min_size=1, max_size=3), min_size=1),
        min_size=1,
        max_size=3,
    )
)
def test_the_candidates_are_those_of_a_parameter_grid(grids):
    def listed(candidates):
        return sorted(sorted(candidate.items()) for candidate in candidates)

    assert listed(Model("tree", tune=grids).combinations) == listed(ParameterGrid(grids))


def test_a_search_may_hold_settings_that_lightgbm_does_not_list_or_that_statcmp_cannot_stack(patients):
    models = {
        "lgb": Model(LGBMClassifier(n_estimators=3), tune={"max_bin": [2, 63]}),
        "mlp": Model("mlp", hidden_layer_sizes=2, tune={"threshold": [0.5, 0.45]}),
    }
    result = compare(patients(), models, test="5x2cv_f", metric="accuracy")
    assert set(result.chosen.query("setting == 'threshold'")["value"]) == {0.5, 0.45}
    assert 63 in set(result.chosen.query("setting == 'max_bin'")["value"])


def test_the_yaml_form_is_the_same_model(patients):
    text = """
    lgb: {model: lightgbm.LGBMClassifier, n_estimators: 5, exclude: site, inputs: coded,
          tune: {reg_lambda: [1e-3, 1e2]}}
    """
    typed = Model(
        LGBMClassifier(n_estimators=5), exclude="site", inputs="coded", tune={"reg_lambda": [0.001, 100.0]}
    )
    result = compare(patients(), [yaml.safe_load(text), {"typed": typed}])
    np.testing.assert_array_equal(risks(result, "lgb"), risks(result, "typed"))
    assert result.fitted.descriptions["lgb"] == result.fitted.descriptions["typed"]


def test_an_import_path_may_name_a_class_an_instance_or_a_function_in_the_working_folder(
    patients, tmp_path, monkeypatch, in_workers
):
    (tmp_path / "my_bayes.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\n"
        "class Own(GaussianNB): pass\n"
        "ready = Own(var_smoothing=0.5)\n"
        "def make(var_smoothing=0.5): return Own(var_smoothing=var_smoothing)\n"
    )
    monkeypatch.chdir(tmp_path)
    searched = list(sys.path)
    models = [{"my_bayes.Own": {"var_smoothing": 0.5}}, "my_bayes.ready", "my_bayes.make"]
    with in_workers():
        result = compare(patients(), models, n_jobs=2)
    assert set(result.fitted.descriptions.values()) == {"Own(var_smoothing=0.5)"}
    assert sys.path == searched


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"a": {"model": "tree", "predictors": ["glucos"]}}, "Model 'a': .* Did you mean 'glucose'"),
        ({"a": {"model": "tree", "predictors": ["ill"]}}, "its role is 'outcome'"),
        ({"a": {"model": make_pipeline(SVC()), "predictors": ["ill"]}}, "its role is 'outcome'"),
        ({"tree": {"exclude": ["glucose", "weight", "smoker", "site"]}}, "No predictors are left"),
        ({"tree": {"inputs": "row"}}, "Did you mean 'raw'"),
        ({"tree": {"tune": {"max_dept": [1, 2]}}}, "Did you mean 'max_depth'"),
        ({"lightgbm.LGBMClassifier": {"tune": {"num_leafs": [2, 3]}}}, "Did you mean 'num_leaves'"),
        ({"tree": {"tune": {"max_depth": 3}}}, "a list of values for 'max_depth'"),
        ({"tree": {"tune": "max_depth"}}, "`tune` must be a dict"),
        ({"tree": {"max_depth": 1, "tune": {"max_depth": [2, 3]}}}, "both fixed and in `tune`"),
        ({"tree": {"tune": dict.fromkeys("abcdefghi", range(10))}}, "1,000,000,000 combinations"),
        (["absent_package.Model"], "No module named 'absent_package'"),
        (["sklearn.svm.SVM"], "cannot be imported"),
        (["math.pi"], "is a float"),
        ({"sklearn.svm.SVC": {"c": 1}}, "cannot be made with these settings"),
        (["sklearn.preprocessing.StandardScaler"], "no classifier"),
    ],
)
def test_a_mistake_is_named_before_any_fit(patients, models, message):
    with pytest.raises(InputError, match=message):
        compare(patients(), models)


def test_a_class_too_rare_to_tune_on_is_named(patients):
    table = patients(60).assign(ill=["yes"] * 2 + ["no"] * 58)
    with pytest.raises(InputError, match="too few cases of a class to tune on"):
        compare(table, [Model("logistic", tune={"firth": [True, False]})], test="corrected_t")


PIPELINE = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["site"]), (StandardScaler(), NUMBERS)), GaussianNB()
)


@pytest.mark.parametrize(
    "model",
    [
        "logistic",
        "mlp",
        Model("dense", exclude="site", tune={"alpha": [0.1, 100]}),
        Model(LGBMClassifier(n_estimators=5), tune={"num_leaves": [2, 8]}),
        LogisticRegression(class_weight={2: 5}),
        PIPELINE,
    ],
)
def test_a_refit_is_the_fit_that_an_external_test_scores(patients, model, tmp_path):
    table, new = (
        patients(seed=seed).assign(ill=lambda t: t["ill"].map({"yes": 1, "no": 2})) for seed in (0, 1)
    )
    options = {"positive": 1, "dtype": "float64", "threshold": 0.3}
    refitted = pickle.loads(pickle.dumps(compare(table, {"own": model}, **options).refit("own")))
    external = compare(table, {"own": model}, test=None, external=new, **options)
    new.drop(columns="ill").iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    assert (refitted.classes_.tolist(), refitted.event_) == ([1, 2], 1)
    for data in (new, tmp_path / "new.csv"):
        np.testing.assert_allclose(refitted.predict_proba(data)[:, 0], risks(external, "own"), atol=1e-6)
    np.testing.assert_array_equal(refitted.predict(new), np.where(risks(external, "own") >= 0.3, 1, 2))
    chosen = external.chosen.query("setting != 'hidden_units'")
    assert refitted.chosen_ == dict(zip(chosen["setting"], chosen["value"], strict=True))


def test_scikit_learn_can_score_a_refit(patients):
    table = patients().assign(ill=lambda t: t["ill"].map({"yes": "bad", "no": "good"}))
    result = compare(table, {"svm": SVC(), "logistic": None}, positive="bad")
    for name in ("svm", "logistic"):
        assert get_scorer("roc_auc")(result.refit(name), table, table["ill"]) > 0.8
    assert not hasattr(result.refit("svm"), "predict_proba")
    wine = load_wine(as_frame=True).frame
    assert compare(wine, [SVC()], target="target").refit("SVC").score(wine, wine["target"]) > 0.95


def test_a_refit_holds_no_rows(patients, tmp_path):
    def size(n_rows):
        patients(n_rows).to_csv(tmp_path / "table.csv", index=False)
        return len(pickle.dumps(compare(tmp_path / "table.csv", ["logistic"]).refit("logistic")))

    assert size(3_000) < size(100) + 200


def test_a_refit_names_the_columns_that_a_table_lacks(patients):
    result = compare(patients(), {"logistic": None, "own": PIPELINE})
    for name in ("logistic", "own"):
        with pytest.raises(InputError, match=r"lacks 1 column .* 'site'"):
            result.refit(name).predict(patients().drop(columns="site"))
    with pytest.raises(InputError, match="Did you mean 'logistic'"):
        result.refit("logstic")
