"""The short cuts for many levels and many classes give what the plain solvers give."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import statcmp
from statcmp.data.coding import Columns
from statcmp.models.folds import Fold, Problem
from statcmp.models.logistic.likelihood import Likelihood
from statcmp.models.logistic.separation import separating_columns, supremum_quasi_newton
from statcmp.models.logistic.sparse_design import SparseRows
from statcmp.stats.newton import solve_definite


def wards(n=600, n_levels=110):
    rng = np.random.default_rng(0)
    age, ward = rng.normal(size=n), rng.permutation(np.arange(n) % n_levels)
    ill = (age + rng.logistic(size=n) > 0) * 1
    return pd.DataFrame({"age": age, "ward": [f"ward {number}" for number in ward], "ill": ill})


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 1000))
def test_sparse_products_are_the_dense_ones(seed):
    rng = np.random.default_rng(seed)
    indicators = [np.eye(k)[rng.integers(k, size=400)] for k in (3, 60, 70)]
    X = np.hstack([rng.normal(size=(400, 2)), *indicators, indicators[1] * rng.random((400, 1))])
    X = np.column_stack([np.ones(400), X * rng.uniform(1, 9, X.shape[1])])
    rows, weights, vector = SparseRows.from_dense(X), rng.random(400), rng.normal(size=X.shape[1])
    assert_allclose(rows @ vector, X @ vector)
    assert_allclose(weights @ rows, weights @ X)
    arrow, dense = rows.gram(weights), X.T * weights @ X
    assert len(arrow.diagonal) >= 69
    assert_allclose(np.asarray(arrow), dense, atol=1e-8)
    assert_allclose(arrow @ vector, dense @ vector, atol=1e-8)

    free = np.flatnonzero(rng.random(len(vector)) < 0.9)
    assert_allclose(
        solve_definite(arrow, vector, free, 0.5), solve_definite(dense, vector, free, 0.5), atol=1e-8
    )
    assert solve_definite(rows.gram(-weights), vector) is None


def test_an_arrows_inverse_gives_the_leverages_and_the_determinant():
    rng = np.random.default_rng(0)
    indicators = [np.eye(k)[rng.permutation(900) % k, 1:] for k in (70, 50)]
    X, weights = np.hstack([np.ones((900, 1)), *indicators, rng.normal(size=(900, 2))]), rng.random(900)
    rows, dense = SparseRows.from_dense(X), X.T * weights @ X
    pivots, inverse = rows.gram(weights).invert()
    assert_allclose(2 * np.log(pivots).sum(), np.linalg.slogdet(dense)[1])
    assert_allclose(rows.quadratic_forms(inverse), np.diag(X @ np.linalg.inv(dense) @ X.T))


@pytest.mark.parametrize("n", [600, 3000])
def test_an_analysis_of_many_levels_is_that_of_the_dense_solver(monkeypatch, n):
    """With 600 rows some wards separate the classes; with 3,000 none does."""
    monkeypatch.setattr("statcmp.evaluation.logistic.coefficients.MAX_WORK_FOR_ALL_DIGITS", 0)
    monkeypatch.setattr("statcmp.evaluation.logistic.classification.MAX_WORK_FOR_REPEATS", 0)
    monkeypatch.setattr("statcmp.models.logistic.penalties.MAX_WORK_FOR_PAIRS", 0)
    options = {"target": "ill", "categorical": "ward", "intervals": "profile", "n_jobs": 1, "progress": False}
    quick = statcmp.analyse_logistic(wards(n), **options)
    monkeypatch.setattr("statcmp.models.logistic.sparse_design.MIN_SPARSE_COLUMNS", np.inf)
    plain = statcmp.analyse_logistic(wards(n), **options)
    assert plain.model.method_ == {600: "firth", 3000: "maximum_likelihood"}[n]
    for table in ("coefficients", "terms", "collinearity", "null_scores", "omnibus", "casewise"):
        pd.testing.assert_frame_equal(getattr(quick, table), getattr(plain, table), rtol=2e-3, atol=1e-5)
    assert_allclose(quick.fitted, plain.fitted, atol=1e-7)


def test_firths_fit_of_many_levels_is_the_same_without_its_pairs(monkeypatch):
    X, y = wards().drop(columns="ill"), wards()["ill"]
    plain = statcmp.IRLSLogisticRegression().fit(X, y)
    monkeypatch.setattr("statcmp.models.logistic.penalties.MAX_WORK_FOR_PAIRS", 0)
    assert plain.method_ == "firth"
    assert_allclose(statcmp.IRLSLogisticRegression().fit(X, y).params_, plain.params_, atol=1e-6)


def test_a_term_of_very_many_levels_is_tested_as_a_whole(monkeypatch):
    monkeypatch.setattr("statcmp.evaluation.logistic.coefficients.MAX_WORK_FOR_ALL_DIGITS", 0)
    monkeypatch.setattr("statcmp.evaluation.logistic.classification.MAX_WORK_FOR_REPEATS", 0)
    result = statcmp.analyse_logistic(wards(), target="ill", categorical="ward", n_jobs=1, progress=False)
    has_interval = result.coefficients["low"].notna().groupby(result.coefficients["term"]).any()
    assert has_interval["age"] and not has_interval["ward"]
    assert result.terms["pvalue"].notna().all()
    assert "tested as a whole" in repr(result) and "1 × 10-fold" in str(result.report()["methods"])


@pytest.mark.parametrize("is_separated", [False, True])
def test_many_classes_reach_the_maximum_or_find_separation(monkeypatch, is_separated):
    monkeypatch.setattr("statcmp.models.logistic.separation.QUASI_NEWTON_MIN_WORK", 0)
    monkeypatch.setattr("statcmp.models.logistic.separation.QUASI_NEWTON_MIN_COEFFICIENTS", 0)
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(700, 3)), np.arange(700)
    y = pd.qcut(X[:, 0] + rng.logistic(size=700), 7, labels=False)
    if is_separated:
        y = np.where(X[:, 1] + X[:, 2] > 1.5, 6, np.minimum(y, 5))
    problem = Problem(X, Columns.from_numbers(3), y, 7)
    [fit] = statcmp.IRLSLogisticRegression().predict_folds(problem, [Fold(rows, rows, 0)])
    assert ("separated" in fit.details) == is_separated
    if not is_separated:
        expected = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, y)
        assert_allclose(fit.probabilities, expected.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("is_separated", [False, True])
def test_many_columns_reach_the_maximum_or_find_separation(monkeypatch, is_separated):
    monkeypatch.setattr("statcmp.models.logistic.separation.QUASI_NEWTON_MIN_WORK", 0)
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(900, 110)), np.arange(900)
    y = (X[:, 0] + rng.logistic(size=900) > 0) * 1
    if is_separated:  # in three rows alone, and by no single column
        X[:, 1] = X[:, 2]
        X[np.flatnonzero(y)[:3], 1] += 1
    problem = Problem(X, Columns.from_numbers(110), y, 2)
    [fit] = statcmp.IRLSLogisticRegression().predict_folds(problem, [Fold(rows, rows, 0)])
    assert fit.details.get("separated", ()) == (("x1", "x2") if is_separated else ())
    if not is_separated:
        expected = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, y)
        assert_allclose(fit.probabilities, expected.predict_proba(X), atol=1e-7)


def test_a_long_table_is_screened_for_separation_without_missing_a_rare_level():
    rng = np.random.default_rng(0)
    y, X = rng.integers(2, size=9000), np.zeros((9000, 4))
    y[[1, 2, 3]] = 1, 1, 0
    X[:, 0], X[[1, 2], 1], X[[1, 3], 2] = rng.normal(size=9000), 1, 1
    assert separating_columns(X, y, 2).tolist() == [False, True, False, False]


def test_a_folds_rows_are_freed_without_collecting_garbage():
    rng = np.random.default_rng(0)
    X, y = np.c_[np.ones(5000), rng.normal(size=(5000, 110))], rng.integers(2, size=5000)
    likelihood = Likelihood(X, y, 2, np.ones(5000))
    rows = weakref.ref(likelihood)
    gc.disable()
    try:
        supremum_quasi_newton(likelihood, X.T @ X / 5000)
        del likelihood
        assert rows() is None
    finally:
        gc.enable()
