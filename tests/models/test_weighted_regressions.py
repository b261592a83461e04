"""Row weights, class weights and offsets in the logistic and penalised regressions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import statcmp
from statcmp import IRLSLogisticRegression, PenalisedLogisticRegression
from statcmp.data.coding import Columns
from statcmp.errors import InputError
from statcmp.models.folds import Fold, Problem
from statcmp.models.logistic.likelihood import Likelihood
from statcmp.models.logistic.procedure import TrainingRows, fit_together
from statcmp.models.logistic.ridge import Ridge
from statcmp.models.penalised import leave_one_out
from statcmp.models.splines import place_knots
from statcmp.stats.newton import maximise, maximise_stack

NUMBERS = ["age", "crp", "noise"]
MODELS = {
    "logistic": IRLSLogisticRegression(),
    "logistic splines": IRLSLogisticRegression(splines=["age"]),
    "forward": IRLSLogisticRegression(selection="forward"),
    "backward": IRLSLogisticRegression(selection="backward", removal="wald"),
    **{kind: PenalisedLogisticRegression(kind) for kind in ("ridge", "lasso", "splines")},
}
ESTIMATORS = [IRLSLogisticRegression(), PenalisedLogisticRegression(alpha=3)]


def cohort(n_classes=2, n=160):
    """Its weights depend on the outcome and on age, so that they move the fit and the knots."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=NUMBERS).assign(site=rng.choice(list("abc"), n))
    y = pd.qcut(X["age"] ** 2 + X["crp"] + rng.logistic(size=n), n_classes, labels=False).to_numpy()
    return X, y, rng.integers(1, 3, n) + 2 * (y == 0) + (X["age"].to_numpy() > 0)


def problem_of(X, y, **fields):
    columns = Columns.from_frame(X)
    return Problem(columns.encode(X), columns, y, y.max() + 1, **fields)


def assert_weights_act_as_clustered_copies(model, problem, weights):
    rows, copies = np.arange(len(weights)), np.repeat(np.arange(len(weights)), weights)
    cuts = [rows % 4 == 0, rows < 30]
    folds = [Fold(rows[~held], rows[held], seed) for seed, held in enumerate(cuts)]
    repeated = [
        Fold(np.flatnonzero(np.isin(copies, fold.train)), np.searchsorted(copies, fold.test), fold.seed)
        for fold in folds
    ]
    clusters = copies if problem.clusters is None else problem.clusters[copies]
    expected = model.predict_folds(replace(problem.take_rows(copies), clusters=clusters), repeated)
    weighted = model.predict_folds(replace(problem, weights=weights * 1.0), folds)
    for fit, copied, plain in zip(weighted, expected, model.predict_folds(problem, folds), strict=True):
        assert_allclose(fit.probabilities, copied.probabilities, atol=1e-5)
        assert fit.details == copied.details
        assert np.abs(fit.probabilities - plain.probabilities).max() > 0.01
    return weighted


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_a_weighted_row_is_a_cluster_of_its_copies(name, n_classes, grouped):
    X, y, weights = cohort(n_classes)
    if grouped:
        X.loc[::9, "crp"] = X.loc[::11, "site"] = np.nan
    problem = problem_of(X, y, clusters=np.arange(len(y)) // 2 if grouped else None)
    assert_weights_act_as_clustered_copies(MODELS[name], problem, weights)


@pytest.mark.parametrize("kind", ["ridge", "splines"])
def test_inner_folds_obey_weights(kind, monkeypatch):
    monkeypatch.setattr(leave_one_out, "MAX_PRODUCTS", 0)
    X, y, weights = cohort()
    assert_weights_act_as_clustered_copies(MODELS[kind], problem_of(X, y), weights)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_fallback_under_separation_obeys_weights(n_classes):
    X, y, weights = cohort(n_classes)
    problem = problem_of(X.assign(leak=(y == 1) & (X["noise"] > 0)), y)
    fits = assert_weights_act_as_clustered_copies(MODELS["logistic"], problem, weights)
    assert all(fit.details["separated"] == ("leak",) for fit in fits)


def test_large_weights_lend_selection_no_evidence():
    X, y, _ = cohort()
    rows, model = np.arange(len(y)), MODELS["forward"]
    [fit] = model.predict_folds(problem_of(X, y, weights=np.full(len(y), 200.0)), [Fold(rows, rows, 0)])
    assert "noise" not in fit.details["selected"]
    assert "noise" in clone(model).fit(X, y, sample_weight=np.full(len(y), 200)).selected_


@pytest.mark.parametrize("name", ["logistic", "ridge", "lasso", "splines"])
def test_multiple_imputation_obeys_weights(name):
    """The imputations are random, but every weighted fit has the weighted prevalence as its mean risk."""
    X, y, _ = cohort()
    X.loc[::20, "noise"], weights, rows = np.nan, np.where(y, 0.4, 1.6), np.arange(len(y))
    problem = problem_of(X, y, weights=weights, impute="multiple", n_imputations=3)
    [fit] = MODELS[name].predict_folds(problem, [Fold(rows, rows, 0)])
    assert np.average(fit.probabilities[:, 1], weights=weights) == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.5, 1: 4}])
def test_weights_give_scikit_learns_maximum_likelihood(n_classes, class_weight):
    X, y, weights = cohort(n_classes)
    X, weights = X[NUMBERS], weights / weights.mean()
    peer = LogisticRegression(C=np.inf, class_weight=class_weight, solver="newton-cholesky", tol=1e-12)
    model = IRLSLogisticRegression(class_weight=class_weight).fit(X, y, sample_weight=weights)
    assert_allclose(model.predict_proba(X), peer.fit(X, y, weights).predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.5, 1: 4}])
@pytest.mark.parametrize(("kind", "l1_ratio"), [("ridge", 0), ("lasso", 1)])
def test_weights_give_scikit_learns_penalised_fit(kind, l1_ratio, n_classes, class_weight):
    """Indicators are not standardised, so both see the same columns."""
    X, y, weights = cohort(n_classes)
    X, weights = X[NUMBERS] > 0.3, weights / 2.5
    # saga's step size ignores the weights, so it converges only if they are scaled down, and C up.
    peer = LogisticRegression(C=10 / 2, l1_ratio=l1_ratio, solver="saga", tol=1e-9, max_iter=10_000)
    by_class = {"balanced": weights.sum() / n_classes / np.bincount(y, weights), None: np.ones(3)}
    by_row = (np.array([0.5, 4, 1]) if isinstance(class_weight, dict) else by_class[class_weight])[y]
    model = PenalisedLogisticRegression(kind, alpha=2, class_weight=class_weight)
    model.fit(X.astype(str), y, sample_weight=weights)
    expected = peer.set_params(random_state=0).fit(X, y, weights * by_row / 10).predict_proba(X)
    assert_allclose(model.predict_proba(X.astype(str)), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["ridge", "lasso", "splines"])
def test_sample_weights_with_zeros_equal_grouped_copies(kind):
    X, y, weights = cohort()
    weights[::7] = 0
    copies, model = np.repeat(np.arange(len(y)), weights), PenalisedLogisticRegression(kind, random_state=0)
    weighted = clone(model).fit(X, y, sample_weight=weights)
    repeated = model.fit(X.iloc[copies], y[copies], groups=copies)
    assert weighted.chosen_ == repeated.chosen_
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-5)


def test_weights_that_sum_to_one_only_rescale_the_penalty():
    X, y, _ = cohort()
    plain = PenalisedLogisticRegression("splines", alpha=16, bend_alpha=32).fit(X, y)
    model = PenalisedLogisticRegression("splines", alpha=0.1, bend_alpha=0.2)
    assert_allclose(model.fit(X, y, sample_weight=np.full(160, 1 / 160)).coef_, plain.coef_, atol=1e-6)


def test_class_weights_get_a_robust_covariance_that_ignores_their_scale():
    X, y, _ = cohort(n=2000)
    X = X[NUMBERS]
    small, large = (IRLSLogisticRegression(class_weight={0: w, 1: 5 * w}).fit(X, y) for w in (1, 100))
    assert_allclose(small.cov_params_, large.cov_params_, rtol=1e-6)
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), var_weights=1 + 4 * y).fit(cov_type="HC0")
    assert_allclose(small.results_.bse, peer.bse, rtol=0.02)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_fold_balances_the_classes_of_its_own_rows(estimator):
    X, y, _ = cohort()
    train = np.flatnonzero((y == 0) | (np.arange(len(y)) % 3 == 0))
    model = clone(estimator).set_params(class_weight="balanced")
    [fit] = model.predict_folds(problem_of(X, y), [Fold(train, np.arange(len(y)), 0)])
    assert_allclose(fit.probabilities, model.fit(X.iloc[train], y[train]).predict_proba(X), atol=1e-7)
    assert "class weights" in model.describe()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_comparison_reads_class_weights_by_label(estimator):
    X, y, _ = cohort()
    models = {"plain": estimator, "heavy": clone(estimator).set_params(class_weight={"ill": 20})}
    table = X.assign(status=np.where(y, "ill", "well"))
    result = statcmp.compare(table, target="status", positive="ill", models=models, n_jobs=1, progress=False)
    assert result.scores.loc["heavy", "sensitivity"] > 0.95 > result.scores.loc["plain", "sensitivity"]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("class_weight", "sample_weight", "message"),
    [
        ("even", None, "'balanced' or a dict"),
        ({0: -1}, None, "positive weights"),
        ({"ill": 2}, None, "the classes are '0', '1'"),
        (None, [1, 2], "must hold 160 numbers"),
        (None, cohort()[1], "Every weight of class '0' is zero"),
    ],
)
def test_bad_weights_get_one_clear_line(estimator, class_weight, sample_weight, message):
    with pytest.raises(InputError, match=message):
        clone(estimator).set_params(class_weight=class_weight).fit(*cohort()[:2], sample_weight=sample_weight)


def test_weighted_knots_are_those_of_repeated_values():
    X, _, weights = cohort()
    numbers = X[NUMBERS].to_numpy(copy=True)
    numbers[::5, 1] = np.nan
    knots = place_knots(numbers, 4, weights * 1.0)[1]
    expected = np.nanquantile(np.repeat(numbers, weights, axis=0), [0.05, 0.35, 0.65, 0.95], axis=0)
    assert_allclose(knots, expected.T, rtol=5e-3)


@pytest.mark.parametrize("resampled", [False, True])
def test_fitting_folds_together_changes_no_fit(resampled):
    X, y, weights = cohort()
    # Some folds lack this level, and in others it holds one outcome alone.
    X.loc[[*np.flatnonzero(y)[:2], *np.flatnonzero(1 - y)[:1]], "site"] = "east"
    problem, rng = problem_of(X, y, weights=weights / weights.mean()), np.random.default_rng(0)
    folds = [Fold(np.sort(rng.choice(160, 110, resampled)), np.arange(160), 0) for _ in range(40)]
    model = IRLSLogisticRegression(interactions=["age*crp"])
    assert 5 < len(fit_together(model.formula(problem.columns), problem, folds)) < 35
    for fold, fit in zip(folds, model.predict_folds(problem, folds), strict=True):
        alone = TrainingRows(problem, fold.train).predict(model, problem.values, 0)
        assert_allclose(fit.probabilities, alone.probabilities, atol=1e-8)
        assert fit.details == alone.details


def test_an_offset_gives_statsmodels_fit_alone_and_in_a_stack():
    X, y, weights = cohort()
    design, offset = sm.add_constant(X[["age"]].to_numpy()), X["crp"].to_numpy()
    stacked = np.array([weights, weights[::-1]], dtype=float)
    stack = maximise_stack(Likelihood(design, y, 2, stacked, offset=offset), np.zeros((2, 2)), 1e-12)
    for own, beta in zip(stacked, stack.beta, strict=True):
        expected = sm.GLM(y, design, sm.families.Binomial(), offset=offset, freq_weights=own).fit().params
        assert_allclose(beta, expected, atol=1e-7)
        assert_allclose(maximise(Likelihood(design, y, 2, own, offset=offset), np.zeros(2)).beta, expected)


def test_a_ridge_can_shrink_towards_given_coefficients():
    X, y, _ = cohort()
    design, target = sm.add_constant(X[["age", "crp"]].to_numpy()), np.array([0, 2.0, -1.0])

    def loss(beta):
        risks = 1 / (1 + np.exp(-design @ beta))
        return log_loss(y, risks, normalize=False) + 15 * np.square(beta - target)[1:].sum()

    ridge = Ridge(Likelihood(design, y, 2, np.ones(len(y))), np.array([0, 30.0, 30.0]), target)
    assert_allclose(maximise(ridge, np.zeros(3)).beta, minimize(loss, target).x, atol=1e-5)
