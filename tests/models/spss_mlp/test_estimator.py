import pickle
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from statcmp import InputError, SPSSMLPClassifier
from statcmp.data.coding import Columns
from statcmp.models.folds import Fold, Problem
from statcmp.models.spss_mlp import fitting, search

VARIANTS = [
    {},
    {"validation_fraction": 0, "max_iter": 15},
    {"hidden_layer_sizes": (4, 3), "activation": "sigmoid", "output_activation": "sigmoid"},
    {"solver": "batch", "validation_fraction": 0, "max_iter": 5},
    {"solver": "mini_batch", "validation_fraction": 0, "max_iter": 3, "n_iter_no_change": 3},
    {"solver": "online", "validation_fraction": 0, "max_iter": 1, "hidden_layer_sizes": 3},
]


def patients(n_rows=200, seed=0):
    """The outcome rests on the product of a and b, and on the site. One site occurs once."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "noise"])
    X["site"] = ["rare", *rng.choice(["east", "north", "west"], n_rows - 1)]
    log_odds = 4 * X["a"] * X["b"] + (X["site"] == "east")
    return X, (rng.random(n_rows) < expit(log_odds)).to_numpy(int)


def problem_and_folds(X, y, clusters=None):
    columns, rows = Columns.from_frame(X), np.arange(len(y))
    folds = [Fold(rows[rows % k != 0], rows[rows % k == 0], k) for k in (2, 3, 5)]
    return Problem(columns.encode(X), columns, y, 2, clusters), [*folds, Fold(rows[:150], rows[150:], 9)]


@parametrize_with_checks(
    [SPSSMLPClassifier()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "Ungrouped copies of a row are split at random."
    },
)
def test_follows_scikit_learn(estimator, check):
    check(estimator)


def test_the_defaults_learn_an_interaction_nearly_as_well_as_the_truth():
    X, y = patients(3000)
    risk = SPSSMLPClassifier(random_state=0).fit(X[:1500], y[:1500]).predict_proba(X[1500:])[:, 1]
    truth = (4 * X["a"] * X["b"] + (X["site"] == "east"))[1500:]
    assert roc_auc_score(y[1500:], risk) > roc_auc_score(y[1500:], truth) - 0.03


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_a_fold_in_a_stack_equals_a_fit_alone(settings):
    X, y = patients()
    groups = np.arange(len(y)) // 3
    problem, folds = problem_and_folds(X, y, groups)
    model = SPSSMLPClassifier(dtype="float64", **settings)
    for fold, fit in zip(folds, model.predict_folds(problem, folds), strict=True):
        model.set_params(random_state=fold.seed).fit(X.iloc[fold.train], y[fold.train], groups[fold.train])
        np.testing.assert_allclose(fit.probabilities, model.predict_proba(X.iloc[fold.test]), atol=1e-7)
        assert fit.details == ({} if model.hidden_layer_sizes else {"hidden_units": model.n_hidden_})


def test_cutting_the_stacks_smaller_changes_nothing(monkeypatch):
    model = SPSSMLPClassifier(dtype="float64", random_state=0)
    path = model.fit(*patients()).search_path_
    monkeypatch.setattr(search, "NUMBERS_PER_STACK", 1)
    pd.testing.assert_frame_equal(model.fit(*patients()).search_path_, path)


def test_held_out_rows_cannot_change_a_fit():
    problem, (*_, fold) = problem_and_folds(*patients())
    altered = replace(problem, values=problem.values.copy(), y=problem.y.copy())
    altered.values[160:, :3], altered.y[150:] = 1000, 0
    before, after = (SPSSMLPClassifier().predict_folds(each, [fold])[0] for each in (problem, altered))
    np.testing.assert_array_equal(before.probabilities[:10], after.probabilities[:10])


def test_a_partition_variable_sets_the_samples_and_only_training_rows_set_the_scales():
    X, y = patients()
    partition = np.resize([2, 1, 0, -1, np.nan], 200)
    model = SPSSMLPClassifier(random_state=0).fit(X, y, partition=partition)
    assert model.partition_[:5].tolist() == [1, 1, 0, -1, -1]
    assert model.network_.coding.center[0] == pytest.approx(X["a"][partition > 0].mean())

    used = partition >= 0
    without = SPSSMLPClassifier(random_state=0).fit(X[used], y[used], partition=partition[used])
    np.testing.assert_array_equal(model.predict_proba(X), without.predict_proba(X))


@given(st.integers(0, 1000), st.integers(1, 20), st.sampled_from([0, 0.3]))
def test_no_split_cuts_a_group(seed, group_size, share):
    rng, rows = np.random.default_rng(seed), np.arange(1500)
    problem = Problem(
        np.empty((1500, 0)), Columns.from_numbers(0), rng.integers(2, size=1500), 2, rows // group_size
    )
    outer = fitting.TrainTestSplit.draw(problem, rows, share, rng)
    inner = fitting._search_split(problem, outer, rng)
    for split in (outer, inner):
        assert not set(problem.clusters[split.training]) & set(problem.clusters[split.testing])
    assert set(inner.training) <= set(outer.training)
    assert 1000 <= len(inner.training) + len(inner.testing) <= 1004


@pytest.mark.parametrize("output", ["softmax", "sigmoid"])
@pytest.mark.parametrize("heaviest", [1, 5])
def test_the_weight_tables_and_errors_can_be_checked_by_hand(output, heaviest):
    X, y = patients()
    weights = np.linspace(1, heaviest, len(y))
    weights[0] = 0  # the only row of its site
    model = SPSSMLPClassifier(output_activation=output, rescale="none", dtype="float64", random_state=0)
    model.fit(X, y, sample_weight=weights)
    hidden, last = model.weights_
    inputs = pd.get_dummies(X, dtype=float).rename(
        columns=lambda name: name.replace("site_", "site[") + "]" * ("_" in name)
    )
    units = np.tanh(inputs[hidden.index[1:]] @ hidden[1:] + hidden.loc["(Bias)"])
    sums = (units @ last[1:] + last.loc["(Bias)"]).to_numpy()
    outputs = softmax(sums, axis=1) if output == "softmax" else expit(sums)
    np.testing.assert_allclose(model.predict_proba(X)[1:], (outputs / outputs.sum(axis=1, keepdims=True))[1:])

    def error(rows, outputs):
        if output == "softmax":
            return log_loss(y[rows], outputs[rows], normalize=False, sample_weight=weights[rows])
        return weights[rows] @ np.sum((np.eye(2)[y] - outputs)[rows] ** 2, axis=1) / 2

    trains, tests = model.partition_ == 1, model.partition_ == 0
    shares = np.tile(np.average(np.eye(2)[y[trains]], 0, weights[trains]), (len(y), 1))
    assert model.training_error_ == pytest.approx(error(trains, outputs))
    assert model.error_ratio_ == pytest.approx(model.training_error_ / error(trains, shares))
    assert model.testing_error_ == pytest.approx(error(tests, outputs))


def test_the_path_marks_the_lowest_testing_error_and_keeps_within_the_limits():
    model = SPSSMLPClassifier(min_units=2, max_units=3, random_state=0).fit(*patients())
    path = model.search_path_
    assert path["search"].unique().tolist() == [1, 2, 3, 4, 5]
    assert path["hidden_units"].between(2, 3).all()
    chosen = path[path["chosen"]].squeeze()
    assert (chosen["testing_error"], chosen["hidden_units"]) == (path["testing_error"].min(), model.n_hidden_)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_importance_equals_its_definition(n_classes):
    X, y = patients(120)
    X, y = X[1:], (y + (n_classes == 3) * (X["a"] > 1))[1:]
    model = SPSSMLPClassifier(random_state=0).fit(X, y)
    ranges = {}
    for name, column in X.items():
        trials = column.unique() if name == "site" else column.quantile([0, 0.25, 0.5, 0.75, 1])
        outputs = [model.predict_proba(X.assign(**{name: trial})) for trial in trials]
        ranges[name] = np.max(
            [np.linalg.norm(a - b, axis=1) for a, b in combinations(outputs, 2)], axis=0
        ).mean()
    expected = pd.Series(ranges).sort_values(ascending=False)
    table = model.variable_importance(X)
    assert table.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(table["importance"], expected / expected.sum())
    np.testing.assert_allclose(table["normalized"], 100 * expected / expected.max())


def test_the_threshold_moves_the_predicted_class():
    X, y = patients()
    model = SPSSMLPClassifier(threshold=0.2, random_state=0).fit(X, np.array(["no", "yes"])[y])
    np.testing.assert_array_equal(model.predict(X) == "yes", model.predict_proba(X)[:, 1] >= 0.2)


def test_a_fit_pickles_small_and_leaves_global_generators_alone():
    X, y = patients()
    state = torch.get_rng_state()
    model = SPSSMLPClassifier(random_state=0).fit(X, y)
    assert torch.equal(state, torch.get_rng_state())
    stored = pickle.dumps(model)
    assert len(stored) < 50_000
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(X), model.predict_proba(X))


def test_constant_predictors_give_the_class_shares():
    y = np.arange(100) < 20
    model = SPSSMLPClassifier(validation_fraction=0, random_state=0).fit(np.ones((100, 2)), y)
    assert model.predict_proba([[1, 5]])[0] == pytest.approx([0.8, 0.2], abs=0.01)
    assert not model.variable_importance(np.ones((3, 2))).to_numpy().any()


def test_one_case_in_each_class_is_enough():
    assert SPSSMLPClassifier(random_state=0).fit([[0], [1]], ["a", "b"]).predict([[0], [1]]).tolist() == [
        "a",
        "b",
    ]


@pytest.mark.parametrize(
    ("settings", "partition", "message"),
    [
        ({"hidden_layer_sizes": (2, 2, 2)}, None, "one or two whole numbers"),
        ({"activation": "sigmoid"}, None, "automatic architecture has tanh"),
        ({"rescale": "standardised"}, None, "Did you mean 'standardized'"),
        ({"min_units": 60}, None, r"max_units.*from min_units \(60\)"),
        ({"validation_fraction": 1}, None, "validation_fraction.*below 1"),
        ({}, ["train"] * 200, "must hold numbers"),
        ({}, [0] * 200, "no case of class '0', '1'"),
    ],
)
def test_bad_settings_get_one_clear_line(settings, partition, message):
    with pytest.raises(InputError, match=message):
        SPSSMLPClassifier(**settings).fit(*patients(), partition=partition)


def test_spss_published_bankloan_result_lies_inside_the_range_over_seeds(shared):
    """IBM's case study: 4 hidden units, 84.4% right in training and 74.6% in the holdout."""
    table = pd.read_csv(shared("reference/spss/bankloan.csv")).dropna(subset="default")
    X, y, trains = (
        table.loc[:, :"othdebt"].astype({"ed": "category"}),
        table["default"],
        table["partition"] > 0,
    )
    runs = []
    for seed in range(30):
        # SPSS's training accuracy is at the low end, where float32's rounding would decide the test.
        model = SPSSMLPClassifier(dtype="float64", random_state=seed).fit(X, y, partition=table["partition"])
        runs.append((model.n_hidden_, model.score(X[trains], y[trains]), model.score(X[~trains], y[~trains])))
    assert model.search_path_["hidden_units"][0] == 8
    assert (np.min(runs, axis=0) <= (4, 0.844, 0.746)).all()
    assert (np.max(runs, axis=0) >= (4, 0.844, 0.746)).all()
