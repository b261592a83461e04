"""Row and class weights in the nets, the perceptron, the trees and naive Bayes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.utils.class_weight import compute_sample_weight

import statcmp
from statcmp.data.coding import Columns
from statcmp.errors import InputError
from statcmp.models.catalog import build
from statcmp.models.folds import Fold, Problem
from statcmp.models.naive_bayes import MixedNaiveBayes
from statcmp.models.tuned import boosting, trees

N_ROWS = 120
EXACT = {"dtype": "float64", "random_state": 0}
PUBLIC = [
    ("dense", EXACT | {"alpha": 1, "max_iter": 10, "batch_size": 50}),
    ("vw", EXACT | {"alpha": 1, "max_iter": 10, "early_stopping": True}),
    ("vb", EXACT | {"alpha": 1, "max_iter": 10}),
    ("mlp", EXACT | {"hidden_layer_sizes": 2}),
]
SELF_TUNING = ["mlp", "dense", "vb", "vw", "tree", "random_forest", "boosting"]


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(trees.TunedForest, "_settings", {"n_estimators": 30})
    monkeypatch.setattr(trees.TunedForest, "_trial_settings", {"n_estimators": 10})


def survey(n_classes=2):
    """Categorical predictors, and whole weights that depend on the outcome."""
    rng = np.random.default_rng(0)
    levels = rng.integers(3, size=(N_ROWS, 4))
    latent = levels[:, 0] + (levels[:, 1] == levels[:, 2]) + rng.normal(scale=0.7, size=N_ROWS)
    y = pd.qcut(latent, n_classes, labels=False)
    X = pd.DataFrame(levels, columns=list("abcd")).astype("category")
    return X, y, rng.integers(1, 4, N_ROWS) + 2 * (y == 0)


def problem_of(X, y, weights=None):
    columns = Columns.from_frame(X)
    return Problem(columns.encode(X), columns, y, y.max() + 1, weights=weights)


def assert_weights_equal_copies(model, n_classes, atol=1e-7):
    X, y, weights = survey(n_classes)
    weights[::17] = 0
    copies = np.arange(N_ROWS).repeat(weights)
    weighted = clone(model).fit(X, y, sample_weight=weights)
    repeated = clone(model).fit(X.iloc[copies], y[copies], groups=copies)
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=atol, rtol=0)
    assert getattr(weighted, "chosen_", None) == getattr(repeated, "chosen_", None)
    assert not np.allclose(weighted.predict_proba(X), model.fit(X, y).predict_proba(X), atol=0.01)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("dense", EXACT),
        ("vb", EXACT),
        ("vw", EXACT | {"hidden_layer_sizes": 4}),
        ("dense", EXACT | {"alpha": 0, "early_stopping": True, "validation_fraction": 0.3, "tol": 0.01}),
        ("mlp", EXACT | {"max_units": 2}),
        ("mlp", EXACT | {"hidden_layer_sizes": 3, "output_activation": "sigmoid", "solver": "batch"}),
        # scikit-learn counts a leaf's rows, not their weights.
        ("tree", {"min_samples_leaf": 1, "random_state": 0}),
    ],
)
def test_a_whole_weight_equals_that_many_copies_in_one_group(name, settings, n_classes):
    assert_weights_equal_copies(build(name, settings), n_classes)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("by_lightgbm", [True, False])
def test_a_whole_weight_equals_that_many_copies_in_boosting(by_lightgbm, n_classes, monkeypatch):
    if not by_lightgbm:
        monkeypatch.setattr(boosting, "_lightgbm_runs", lambda: False)
    model = build("boosting", {"min_samples_leaf": 1, "max_depth": 2, "random_state": 0})
    assert_weights_equal_copies(model, n_classes, atol=1e-5)


@pytest.mark.parametrize("name", SELF_TUNING)
def test_weighting_a_class_moves_the_mean_risk_to_the_weighted_prevalence(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1600, 2)))
    y = (rng.random(1600) < expit(X[0])).to_numpy(int)
    weights = np.where(y, 0.3, 1.7)
    train, test = np.arange(600), np.arange(600, 1600)
    [fit] = build(name, {}).predict_folds(problem_of(X, y, weights), [Fold(train, test, 0)])
    mean_risk = np.average(fit.probabilities[:, 1], weights=weights[test])
    assert mean_risk == pytest.approx(np.average(y[train], weights=weights[train]), abs=0.03)


@pytest.mark.parametrize("solver", ["mini_batch", "online"])
def test_the_perceptrons_mini_batches_keep_their_weights(solver):
    y, settings = np.arange(100) % 2, {"solver": solver, "hidden_layer_sizes": 1, "validation_fraction": 0}
    model = build("mlp", EXACT | settings).fit(np.ones((100, 1)), y, sample_weight=np.where(y, 0.4, 1.6))
    assert model.predict_proba([[1]])[0] == pytest.approx([0.8, 0.2], abs=0.02)


@pytest.mark.parametrize("name", SELF_TUNING)
def test_a_weighted_fold_equals_a_weighted_fit_whatever_the_other_rows_weigh(name):
    X, y, weights = survey()
    X["age"] = np.where(np.arange(N_ROWS) % 9, y + np.sin(np.arange(N_ROWS)), np.nan)
    rows, model = np.arange(N_ROWS), build(name, {"random_state": 4}, "float64")
    folds = [Fold(rows[20:], rows[:20], 4), Fold(rows[:70], rows[70:], 5)]
    fit, _ = model.predict_folds(problem_of(X, y, np.where(rows < 20, 99.0, weights)), folds)
    model.fit(X[20:], y[20:], sample_weight=weights[20:])
    np.testing.assert_allclose(fit.probabilities, model.predict_proba(X[:20]), atol=1e-7)


@pytest.mark.parametrize("name", ["mlp", "dense", "random_forest", "boosting"])
def test_weights_of_one_change_nothing(name):
    X, y, _ = survey()
    problem, folds = problem_of(X, y), [Fold(np.arange(100), np.arange(100, N_ROWS), 0)]
    [plain], [ones] = (
        build(name, {}).predict_folds(replace(problem, weights=own), folds) for own in (None, np.ones(N_ROWS))
    )
    np.testing.assert_array_equal(plain.probabilities, ones.probabilities)


@pytest.mark.parametrize(
    "class_weight", ["balanced", {"ill": 3}, {"ill": 3, "well": 0.5, "absent": 9}], ids=str
)
@pytest.mark.parametrize(("name", "settings"), PUBLIC)
def test_class_weights_are_scikit_learns(name, settings, class_weight):
    X, y, _ = survey(3)
    labels = np.where(y == 2, "ill", "well")
    by_class = build(name, settings | {"class_weight": class_weight}).fit(X, labels)
    by_row = build(name, settings).fit(X, labels, sample_weight=compute_sample_weight(class_weight, labels))
    np.testing.assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), atol=1e-7)
    assert "class weights" in by_class.describe()
    assert "class weights" not in by_row.describe()


@pytest.mark.parametrize(("name", "settings"), PUBLIC)
def test_balanced_weights_come_from_each_folds_own_weighted_rows(name, settings):
    X, y, weights = survey()
    rows = np.arange(N_ROWS)
    folds = [Fold(rows[40:], rows[:40], 0), Fold(rows[:70], rows[70:], 0)]
    balanced = build(name, settings | {"class_weight": "balanced"})
    for fold, fit in zip(folds, balanced.predict_folds(problem_of(X, y, weights * 1.0), folds), strict=True):
        copies = fold.train.repeat(weights[fold.train])
        own = np.bincount(copies, compute_sample_weight("balanced", y[copies]))[fold.train]
        alone = build(name, settings).fit(X.iloc[fold.train], y[fold.train], sample_weight=own)
        np.testing.assert_allclose(fit.probabilities, alone.predict_proba(X.iloc[fold.test]), atol=1e-7)


@pytest.mark.parametrize("name", ["dense", "mlp"])
@pytest.mark.parametrize(
    ("class_weight", "sample_weight", "message"),
    [
        ("balance", None, "`class_weight` must be"),
        ({0: -1}, None, "positive weights"),
        ({"ill": 2}, None, "names 'ill', but the classes are '0', '1'"),
        (None, [1, 1, 1], "must hold 4 numbers"),
        (None, [1, 1, 1, -1], "none negative"),
        (None, [1, 1, 1, np.nan], "or missing"),
        (None, list("abcd"), "must hold 4 numbers"),
        (None, [1, 0, 1, 0], "Every weight of class '1' is zero"),
    ],
)
def test_bad_weights_get_one_clear_line(name, class_weight, sample_weight, message):
    with pytest.raises(InputError, match=message):
        build(name, {"class_weight": class_weight}).fit(np.eye(4), [0, 1, 0, 1], sample_weight=sample_weight)


def test_a_row_of_no_weight_is_left_out_of_a_given_partition():
    X, y, weights = survey()
    weights[:2] = 0
    model = build("mlp", PUBLIC[-1][1]).fit(X, y, partition=np.arange(N_ROWS) % 2, sample_weight=weights)
    assert model.partition_[:4].tolist() == [-1, -1, 0, 1]


@pytest.mark.parametrize(
    ("columns", "peer"), [(slice(2), GaussianNB(var_smoothing=0.01)), (slice(2, 4), BernoulliNB())]
)
def test_weighted_naive_bayes_equals_scikit_learns_on_repeated_rows(columns, peer):
    _, y, weights = survey(3)
    numbers = np.random.default_rng(0).normal(y[:, None], size=(N_ROWS, 4))
    X = np.column_stack([numbers[:, :2], numbers[:, 2:] > 1])
    X[0, 2:], weights[0] = 7, 0
    copies, X = np.arange(N_ROWS).repeat(weights), X[:, columns]
    probabilities = MixedNaiveBayes().fit(X, y, sample_weight=weights).predict_proba(X)
    np.testing.assert_allclose(probabilities, peer.fit(X[copies], y[copies]).predict_proba(X))


@pytest.mark.parametrize(("name", "settings"), [PUBLIC[0], PUBLIC[-1]])
def test_a_comparison_keys_class_weights_by_the_tables_labels(patients, name, settings):
    table = patients()
    table["ill"] = np.where(table["ill"] == "yes", 2, 1)
    models = {str(key): settings | {"model": name, "class_weight": {key: 10}} for key in (1, 2)}
    result = statcmp.compare(
        table, target="ill", positive=2, models=models, test="holdout", n_jobs=1, progress=False
    )
    low, high = (result.refit(key).predict_proba(table)[:, 1].mean() for key in models)
    assert low < (table["ill"] == 2).mean() - 0.1 < high - 0.2
