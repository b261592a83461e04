import pickle
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

import statcmp
from statcmp.data.coding import Columns
from statcmp.errors import InputError
from statcmp.models.catalog import NAMED, build
from statcmp.models.folds import Fold, Problem
from statcmp.models.tuned import boosting, trees
from statcmp.models.tuned.base import Grid, search_grids, validation_folds

FAMILIES = [kind for kind, named in NAMED.items() if named.tuner]
DISTINCT_FAMILIES = ["dense", "tree", "random_forest", "boosting"]


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(trees.TunedForest, "_settings", {"n_estimators": 30})
    monkeypatch.setattr(trees.TunedForest, "_trial_settings", {"n_estimators": 10})


@pytest.fixture(params=["LightGBM", "scikit-learn"])
def library(request, monkeypatch):
    if request.param == "scikit-learn":
        monkeypatch.setattr(boosting, "_lightgbm_runs", lambda: False)
    elif not boosting._lightgbm_runs():
        pytest.skip("LightGBM is not used on this platform")
    return request.param


def ward(n_classes=2):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, 3)), columns=["age", "bmi", "glucose"])
    y = pd.qcut(X["age"] + rng.normal(size=150), n_classes, labels=False).to_numpy()
    X["site"] = rng.choice(["north", "south", "west"], 150)
    X.loc[::7, "bmi"] = np.nan
    return X, y, np.arange(150) // 3


def problem_of(X, y, groups=None):
    columns = Columns.from_frame(X)
    return Problem(columns.encode(X), columns, y, y.max() + 1, groups)


@given(st.tuples(*[st.integers(0, 8)] * 2), st.tuples(*[st.integers(0, 8)] * 2))
def test_a_local_search_finds_the_bottom_of_a_bowl_and_tries_nothing_twice(start, bottom):
    tried = []

    def loss(settings):
        tried.append((settings["a"], settings["b"]))
        return 1 + np.square(np.subtract(tried[-1], bottom)).sum()

    best = search_grids({name: Grid(tuple(range(9)), at) for name, at in zip("ab", start, strict=True)}, loss)
    assert (best["a"], best["b"]) == bottom
    assert len(tried) == len(set(tried)) < 30


def test_a_local_search_with_reach_steps_over_a_bump():
    losses = [5, 6, 3, 4, 4, 1]
    found = [
        search_grids({"a": Grid(tuple(range(6)), 0, reach)}, lambda s: losses[s["a"]]) for reach in (1, 2)
    ]
    assert found == [{"a": 0}, {"a": 2}]


@pytest.mark.parametrize(("n_rows", "n_folds"), [(200, 3), (20_000, 1)])
def test_a_large_table_is_validated_on_one_inner_fold(n_rows, n_folds):
    rows = np.arange(n_rows)
    problem = Problem(np.zeros((n_rows, 1)), Columns.from_numbers(1), rows // 2 % 2, 2, rows // 2)
    assert len(validation_folds(problem, Fold(rows, rows[:0], 0), 3)) == n_folds


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", FAMILIES)
def test_a_fold_equals_a_fit_to_its_rows_whatever_the_other_rows_hold(kind, n_classes):
    X, y, groups = ward(n_classes)
    rows, model = np.arange(150), build(kind, {}, "float64")
    folds = [Fold(rows[:120], rows[120:], 4), Fold(rows[60:], rows[:60], 5)]
    other_X, other_y = X.copy(), y.copy()
    other_X.loc[121:, "age"], other_y[120:] = 50.0, y[120:][::-1]
    fit, _ = model.predict_folds(problem_of(other_X, other_y, groups), folds)
    alone = clone(model).set_params(random_state=4).fit(X[:120], y[:120], groups[:120])
    restored = pickle.loads(pickle.dumps(alone))
    np.testing.assert_allclose(fit.probabilities, restored.predict_proba(other_X[120:]), atol=1e-8)
    assert fit.details["chosen"] == alone.chosen_


@pytest.mark.parametrize("kind", DISTINCT_FAMILIES)
def test_copies_of_noise_do_not_fool_a_search_that_knows_the_groups(kind):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    X, y, new = rng.normal(size=(60, 6))[groups], groups % 2, rng.normal(size=(1000, 6))
    model = build(kind, {"random_state": 0})
    knowing, fooled = (
        log_loss(np.arange(1000) % 2, model.fit(X, y, given).predict_proba(new)) for given in (groups, None)
    )
    assert knowing < np.log(2) + 0.08 < fooled


@pytest.mark.parametrize("kind", DISTINCT_FAMILIES)
@pytest.mark.parametrize("signal", [0.3, 30], ids=["noisy", "sharp"])
def test_tuning_suits_both_noisy_and_sharp_outcomes(kind, signal):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 10 if signal < 1 else 2))
    risk = expit(signal * (X[:, 0] ** 2 + X[:, 1] - 1))
    y = rng.random(2300) < risk
    model = build(kind, {"random_state": 0}).fit(X[:300], y[:300])
    assert log_loss(y[300:], model.predict_proba(X[300:])) < (np.log(2) + 0.01 if signal < 1 else 0.25)


@pytest.mark.parametrize("kind", DISTINCT_FAMILIES)
@pytest.mark.parametrize("y", [[0, 1], [0, 0, 0, 1, 1, 1, 2]], ids=["no inner fold", "lone class"])
def test_a_table_too_small_to_tune_on_is_still_fitted(kind, y):
    X = np.ones((len(y), 1))
    probabilities = build(kind, {"random_state": 0}).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(probabilities[0], np.bincount(y) / len(y), atol=0.15)


@pytest.mark.parametrize(
    ("kind", "settings", "chosen"),
    [
        ("tree", {"max_depth": 1}, ["min_samples_leaf"]),
        ("random_forest", {"max_features": "sqrt", "n_estimators": 7}, ["min_samples_leaf"]),
        ("dense", {"max_iter": 20, "hidden_layer_sizes": 3}, ["alpha"]),
    ],
)
def test_a_given_setting_is_fixed_and_the_rest_are_chosen(kind, settings, chosen):
    model = build(kind, settings).fit(*ward())
    fitted = getattr(model.model_, "model", model.model_)
    assert list(model.chosen_) == chosen
    assert (settings | model.chosen_).items() <= fitted.get_params().items()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("vw", {"alpha": 2}),
        ("tree", {"max_depth": 3, "min_samples_leaf": 1}),
        ("boosting", {"max_iter": 50, "max_leaf_nodes": 4}),
        ("random_forest", {"class_weight": "balanced"}),
    ],
)
def test_with_nothing_to_choose_a_name_gives_the_plain_estimator(kind, settings):
    assert type(build(kind, settings)).__name__ == NAMED[kind].estimator


def test_boosting_stumps_cannot_learn_a_product_but_a_free_search_does(library):
    rng = np.random.default_rng(0)
    X = rng.choice([0.0, 1.0], size=(300, 2))
    y = (X[:, 0] != X[:, 1]) ^ (rng.random(300) < 0.1)
    stumps, free = (build("boosting", s | {"random_state": 0}).fit(X, y) for s in ({"max_depth": 1}, {}))
    assert stumps.score(X, y) < 0.8 < free.score(X, y)
    assert stumps.describe().startswith(library)
    assert stumps.stated_settings()["max_depth"] == 1


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("heaviest", [1, 4])
def test_both_libraries_fit_scikit_learns_model(library, n_classes, heaviest):
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(400, 3)).astype(float)
    y = pd.qcut(X[:, 0] + X[:, 1] * X[:, 2] / 4 + rng.normal(size=400), n_classes, labels=False)
    weights = rng.integers(1, heaviest + 1, 400)
    model = build("boosting", {"max_iter": 12, "max_depth": 2, "random_state": 0}).fit(X, y, None, weights)
    settings = {"learning_rate": 0.2, "min_samples_leaf": 10, "l2_regularization": 1, **model.chosen_}
    expected = (
        HistGradientBoostingClassifier(max_iter=12, max_depth=2, **settings)
        .fit(X, y, weights)
        .predict_proba(X)
    )
    # With more classes LightGBM scales its steps by (K - 1) / K.
    assert np.abs(model.predict_proba(X) - expected).mean() < (0.003 if n_classes == 2 else 0.05)


def test_the_methods_say_that_lightgbm_only_approximates_the_smallest_leaf(library):
    assert ("only approximately" in build("boosting", {}).describe()) == (library == "LightGBM")


@pytest.mark.parametrize("step", [7, 40])
@pytest.mark.parametrize("heaviest", [1, 4])
def test_a_stages_loss_is_that_of_a_fit_with_as_many_rounds(library, step, heaviest):
    rng = np.random.default_rng(0)
    X, held = rng.integers(5, size=(200, 3)).astype(float), np.arange(200) % 4 == 0
    y, trial = (X[:, 0] + rng.normal(size=200) > 2) * 1, {"max_leaf_nodes": 2}
    weights, booster = rng.integers(1, heaviest + 1, 200) * 1.0, boosting.booster_for({})
    stages = list(islice(booster(X, y, weights, [held], {}).validation_losses(trial, step), 6))
    for stage in (1, 6):
        model = booster(X[~held], y[~held], weights[~held], [], {}).fit(trial | {"max_iter": stage * step})
        expected = log_loss(
            y[held], model.predict_proba(X[held]), normalize=False, sample_weight=weights[held]
        )
        assert stages[stage - 1] == pytest.approx(expected)


def test_a_setting_that_lightgbm_lacks_goes_to_scikit_learn():
    assert build("boosting", {"max_leaf_nodes": None}).describe().startswith("scikit-learn's")


@pytest.mark.parametrize("value", [-3, 0, 0.5, 1, 1.0, 2, 255, 256, None, "2", np.nan])
@pytest.mark.parametrize("name", boosting.VALID_RANGES)
def test_boosting_refuses_the_settings_that_scikit_learn_does(name, value):
    X, y = [[0], [1]], [0, 1]
    try:
        HistGradientBoostingClassifier(**{"max_iter": 1, name: value}).fit(X, y)
    except ValueError:
        with pytest.raises(InputError, match=name):
            build("boosting", {name: value}).fit(X, y)
    else:
        assert build("boosting", {name: value}).fit(X, y).predict_proba(X).shape == (2, 2)


def test_a_comparison_records_each_folds_choice(patients):
    models = ["splines", "lasso", "dense", "boosting", "tree"]
    table = patients()
    result = statcmp.compare(table, target="ill", models=models, test="holdout", n_jobs=1, progress=False)
    for name in models:
        [details] = result.fitted.details[name]
        assert (
            details["chosen"].keys()
            == build(name, {}).fit(table.drop(columns="ill"), table["ill"]).chosen_.keys()
        )
        assert "chosen in each training set" in result.fitted.descriptions[name]


@pytest.mark.parametrize("kind", ["tree", "random_forest"])
def test_trees_predict_a_wild_value_as_any_other_beyond_their_splits(kind):
    X, y, *_ = ward()
    model = build(kind, {"random_state": 0}).fit(X, y)
    wild, large = (model.predict_proba(X.assign(age=age)) for age in (1e60, 1e3))
    np.testing.assert_array_equal(wild, large)
