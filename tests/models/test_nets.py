import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from statcmp.data.coding import Columns
from statcmp.errors import FitError, InputError
from statcmp.models.folds import FitsFolds, Fold, Problem
from statcmp.models.nets import DenseClassifier, VariableBiasClassifier, VariableWeightClassifier
from statcmp.models.nets import training as net_training

KINDS = [DenseClassifier, VariableWeightClassifier, VariableBiasClassifier]
NETS = [
    DenseClassifier((5, 3), "tanh"),
    VariableWeightClassifier(6),
    VariableWeightClassifier(4, placement="hidden"),
    VariableBiasClassifier(6),
    VariableBiasClassifier((5, 4), "logistic", p=0, g="tanh"),
]
TRAININGS = [{}, {"batch_size": 32}, {"batch_size": 32, "early_stopping": True, "n_iter_no_change": 2}]


def patients(n_classes=2, n_rows=120):
    """A table with gaps, a level that only the last row has, and three rows a patient."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["age", "bmi", "glucose"])
    y = np.digitize(X["age"] + rng.normal(size=n_rows), np.linspace(-1, 1, n_classes + 1)[1:-1])
    X["site"] = [*rng.choice(["north", "south", "west"], n_rows - 1), "east"]
    X.loc[::7, "bmi"] = np.nan
    return X, y, np.arange(n_rows) // 3


def problem_of(X, y, groups=None):
    columns = Columns.from_frame(X)
    return Problem(columns.encode(X), columns, y, y.max() + 1, groups)


def unequal_folds():
    rows = np.arange(120)
    cuts = [(0, 90), (30, 120), (3, 84), (0, 60), (27, 120)]
    return [Fold(rows[a:b], np.setdiff1d(rows, rows[a:b]), seed) for seed, (a, b) in enumerate(cuts)]


@parametrize_with_checks(
    [kind() for kind in KINDS],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "It needs float64, as in test_row_weights.py."
    },
)
def test_scikit_learn_estimator_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("training", TRAININGS, ids=["whole", "batches", "stopping"])
@pytest.mark.parametrize("net", NETS, ids=repr)
def test_a_net_in_a_stack_equals_the_same_net_alone(net, training, n_classes):
    X, y, groups = patients(n_classes)
    net = clone(net).set_params(dtype="float64", max_iter=25, **training)
    folds = unequal_folds()
    fits = net.predict_folds(problem_of(X, y, groups), folds)
    assert not hasattr(net, "classes_")
    assert len({fit.details["parameters"] for fit in fits}) > 1
    for fold, fit in zip(folds, fits, strict=True):
        net.set_params(random_state=fold.seed).fit(X.iloc[fold.train], y[fold.train], groups[fold.train])
        np.testing.assert_allclose(fit.probabilities, net.predict_proba(X.iloc[fold.test]), atol=1e-9, rtol=0)
        assert fit.details == {"parameters": net.n_parameters_, "epochs": net.n_iter_}


@pytest.mark.parametrize("training", TRAININGS, ids=["whole", "batches", "stopping"])
@pytest.mark.parametrize("kind", KINDS)
def test_held_out_rows_cannot_change_a_fit(kind, training):
    X, y, groups = patients()
    fold, net = Fold(np.arange(90), np.arange(90, 120), 1), kind(max_iter=10, dtype="float64", **training)
    other_X, other_y = X.copy(), y.copy()
    other_X.loc[91:, ["age", "bmi", "glucose", "site"]] = [1e4, np.nan, -7.0, "abroad"]
    other_y[90:] = 1 - y[90:]
    [fit] = net.predict_folds(problem_of(X, y, groups), [fold])
    [other] = net.predict_folds(problem_of(other_X, other_y, groups), [fold])
    np.testing.assert_array_equal(fit.probabilities[0], other.probabilities[0])


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("n_classes", "activation"), [(2, "relu"), (3, "tanh"), (3, "logistic")])
def test_dense_training_equals_scikit_learns_from_the_same_start(n_classes, activation, is_weighted):
    X, y, _ = patients(n_classes)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y)) if is_weighted else np.ones(len(y))
    same = {"activation": activation, "alpha": 0.5, "learning_rate": "constant", "learning_rate_init": 0.01}
    net = DenseClassifier((5, 4), **same, max_iter=40, dtype="float64", random_state=3)
    net.fit(X, y, sample_weight=weights)
    design = net.coding_.transform(net.columns_.encode(X))
    start = iter(net.architecture_.initial_parameters(design.shape[1], np.random.default_rng(3)))
    # Its gradient is a mean and ours a sum, which only epsilon can tell apart.
    peer = MLPClassifier((5, 4), **same, max_iter=40, n_iter_no_change=40, epsilon=1e-8 / weights.sum())
    peer._init_coef = lambda *_: tuple(next(start).values())
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        peer.fit(design, y, sample_weight=weights)
    np.testing.assert_allclose(net.predict_proba(X), peer.predict_proba(design), atol=1e-9, rtol=0)


@pytest.mark.parametrize("batch_size", [40, 1000])
def test_a_batch_taken_in_pieces_trains_like_the_whole(monkeypatch, batch_size):
    X, y, _ = patients()
    net = VariableWeightClassifier(
        4, batch_size=batch_size, early_stopping=True, max_iter=8, dtype="float64", random_state=0
    )
    expected = net.fit(X, y).predict_proba(X)
    monkeypatch.setattr(net_training, "VALUES_AT_ONCE", 120)
    np.testing.assert_allclose(net.fit(X, y).predict_proba(X), expected, atol=1e-10, rtol=0)


@pytest.mark.parametrize("event_weight", [1, 6])
def test_early_stopping_keeps_groups_whole_and_returns_the_best_epoch(monkeypatch, event_weight):
    X, y, groups = patients()
    weights = np.where(y, event_weight, 1)
    samples, row_stack = [], net_training.RowStack
    monkeypatch.setattr(
        net_training, "RowStack", lambda s, *rest, **named: samples.extend(s) or row_stack(s, *rest, **named)
    )
    net = DenseClassifier(alpha=0, learning_rate="constant", early_stopping=True, validation_fraction=0.3)
    net.set_params(tol=0, n_iter_no_change=4, dtype="float64", random_state=0).fit(X, y, groups, weights)
    held, training = sorted((sample.rows for sample in samples), key=len)
    assert sorted([*training, *held]) == list(range(120))
    assert not set(groups[training]) & set(groups[held])

    def loss(fitted):
        return log_loss(y[held], fitted.predict_proba(X.iloc[held]), sample_weight=weights[held])

    so_far = [
        loss(clone(net).set_params(max_iter=n).fit(X, y, groups, weights)) for n in range(1, net.n_iter_ + 1)
    ]
    assert net.n_iter_ < 100
    assert loss(net) == min(so_far) < so_far[0]
    assert np.argmin(so_far) + 1 == net.n_iter_ - 4


@pytest.mark.parametrize(("n_rows", "n_epochs"), [(50, 100), (512, 100), (513, 71), (8192, 25)])
def test_default_epochs_fall_with_the_root_of_the_batches(n_rows, n_epochs):
    X, y, _ = patients(n_rows=n_rows)
    assert DenseClassifier(2).fit(X, y).n_iter_ == n_epochs


@pytest.mark.parametrize("kind", KINDS)
def test_defaults_learn_an_interaction(kind):
    X = np.random.default_rng(0).normal(size=(1000, 5))
    y = X[:, 0] * X[:, 1] > 0
    assert kind(random_state=0).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.93


@given(st.integers(1, 6), st.integers(1, 6), st.integers(3, 5))
def test_parameter_counts_are_the_papers(n, h, m):
    X, y = np.random.default_rng(0).normal(size=(10, n)), np.arange(10) % m

    def count(kind, **settings):
        net = kind(h, max_iter=1, **settings).fit(X, y)
        assert net.n_parameters_ == sum(a.size for layer in net.parameters_ for a in layer.values())
        assert net.n_parameters_ == net.count_parameters(n, m)
        return net.n_parameters_

    assert count(DenseClassifier) == (n * h + h) + (h * m + m)
    assert count(VariableWeightClassifier) == (n * h + h) + (h * m * (h + 1) + m)
    assert count(VariableBiasClassifier) == (n * h + h) + (2 * h * m + m)
    assert count(VariableWeightClassifier, placement="hidden") == (n * h * (n + 1) + h) + (h * m + m)
    assert count(VariableBiasClassifier, placement="hidden") == (2 * n * h + h) + (h * m + m)


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_repeats_a_fit_and_global_generators_are_left_alone(kind):
    X, y, _ = patients()
    torch_state = torch.get_rng_state()
    first, again, other = (kind(batch_size=50, max_iter=5, random_state=s).fit(X, y) for s in (1, 1, 2))
    np.testing.assert_array_equal(first.predict_proba(X), pickle.loads(pickle.dumps(again)).predict_proba(X))
    assert not np.allclose(first.predict_proba(X), other.predict_proba(X))
    assert torch.equal(torch.get_rng_state(), torch_state)


@pytest.mark.parametrize("net", NETS, ids=repr)
def test_constant_predictors_give_the_base_rate(net):
    X, y = np.ones((40, 2)), np.arange(40) < 10
    fitted = clone(net).set_params(max_iter=300, random_state=0).fit(X, y)
    np.testing.assert_allclose(fitted.predict_proba(X)[:, 1], 0.25, atol=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_a_wild_new_value_still_gets_probabilities(kind):
    X, y, _ = patients()
    probabilities = kind(max_iter=5).fit(X, y).predict_proba(X.assign(age=1e99))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_divergence_is_an_error(kind, early_stopping):
    X, y, _ = patients()
    with pytest.raises(FitError, match="learning_rate_init"):
        kind(learning_rate_init=1e30, early_stopping=early_stopping, random_state=0).fit(X, y)


def test_stacks_shrink_to_one_net_for_wide_or_long_tables():
    def size(net, n_rows, width):
        return net.stack_size(
            Problem(np.empty((0, width)), Columns.from_numbers(width), np.empty(0), 2), n_rows
        )

    assert isinstance(DenseClassifier(), FitsFolds)
    assert size(DenseClassifier(), 450, 16) > 10
    assert size(DenseClassifier(), 450_000, 50) == 1
    assert size(VariableWeightClassifier(placement="hidden"), 450, 500) == 1


def test_a_net_too_large_for_memory_is_refused():
    X = np.random.default_rng(0).normal(size=(10, 500))
    with pytest.raises(InputError, match=r"125,2\d\d,\d+ parameters"):
        VariableWeightClassifier(500, placement="hidden").fit(X, np.arange(10) % 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden_layer_sizes": (8, 0)}, "hidden_layer_sizes"),
        ({"hidden_layer_sizes": "32"}, "hidden_layer_sizes"),
        ({"activation": "rellu"}, "Did you mean 'relu'"),
        ({"alpha": -1}, "`alpha` must be"),
        ({"alpha": "1e-4"}, "`alpha` must be"),
        ({"batch_size": 0.5}, "`batch_size` must be"),
        ({"max_iter": True}, "`max_iter` must be"),
        ({"learning_rate": 0.1}, "learning_rate"),
        ({"learning_rate_init": float("nan")}, "`learning_rate_init` must be"),
        ({"early_stopping": "false"}, "True or False"),
        ({"early_stopping": True, "validation_fraction": 0.001}, "too few"),
        ({"dtype": "float16"}, "dtype"),
        ({"device": "abacus"}, "device 'abacus'"),
        ({"random_state": -1}, "random_state"),
        ({"placement": "hiden"}, "Did you mean 'hidden'"),
        ({"placement": "hidden", "hidden_layer_sizes": ()}, "no hidden layer"),
        ({"p": 2}, r"from 0 \(the inputs\) to 1"),
        ({"g": "sine"}, "Unknown g"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(settings, message):
    X, y, _ = patients()
    with pytest.raises(InputError, match=message):
        VariableWeightClassifier(**settings).fit(X, y)


def test_a_fitted_net_prints_its_layers():
    X, y, _ = patients()
    assert repr(DenseClassifier(max_iter=1).fit(X, y)).split("Units")[0].split()[-1] == "Layer"


def test_descriptions_state_the_settings():
    net = VariableBiasClassifier(
        (8, 4), "tanh", placement="hidden", p=0, alpha=0.1, batch_size=64, max_iter=7
    )
    for phrase in (
        "variable-bias",
        "8, 4 tanh",
        "last hidden layer",
        "of the inputs",
        "0.1 per",
        "7 epochs",
        "64",
    ):
        assert phrase in net.describe()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_equal_rows_tie_wherever_they_stand(kind, n_classes):
    """In a table sorted by outcome, rounding that depends on position would pass for AUC."""
    X, y, _ = patients(n_classes)
    net = kind(max_iter=20, random_state=0).fit(X, y)
    for row in range(10):
        assert len(np.unique(net.predict_proba(X.iloc[[row] * 37]), axis=0)) == 1
