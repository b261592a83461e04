from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

from statcmp import PenalisedLogisticRegression
from statcmp.data.coding import Columns
from statcmp.data.units import Units
from statcmp.evaluation.development.optimism import optimisms
from statcmp.evaluation.development.resampling import Bootstraps, Halves
from statcmp.models.folds import Problem
from statcmp.models.search import inner_folds
from statcmp.stats.risk_curves import decision_curve


def resampled(X, y, n_resamples=10):
    columns = Columns.from_frame(X)
    plan = Bootstraps.draw(Units.from_outcome(y, None), n_resamples, np.arange(len(y)), seed=0)
    return Problem(columns.encode(X), columns, y, 2), plan.folds


def by_hand(y, risk):
    slope = sm.Logit(y, sm.add_constant(logit(risk))).fit(disp=False).params[1]
    intercept = sm.Logit(y, np.ones(len(y)), offset=logit(risk)).fit(disp=False).params[0]
    scores = [score(y, risk) for score in (roc_auc_score, brier_score_loss, log_loss)]
    return np.array([*scores, slope, intercept, y.sum() / risk.sum()])


def test_each_resamples_optimism_is_that_of_scikit_learn_and_statsmodels(patients):
    table = patients()
    y = (table.pop("ill") == "yes").to_numpy(dtype=int)
    problem, folds = resampled(table, y, 4)
    risks = np.array(
        [fit.probabilities[:, 1] for fit in PenalisedLogisticRegression().predict_folds(problem, folds)]
    )
    expected = [
        by_hand(y[f.train], risk[f.train]) - by_hand(y, risk) for f, risk in zip(folds, risks, strict=True)
    ]
    assert optimisms(y, risks, folds).to_numpy() == pytest.approx(np.array(expected), abs=1e-7)


@pytest.mark.parametrize("impute", ["mean", "multiple"])
def test_tuning_in_a_resample_is_not_lured_by_copies(impute):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 40))).add_prefix("x")
    X.iloc[:10, 0] = np.nan
    problem, folds = resampled(X, np.arange(100) % 2)
    problem = replace(problem, impute=impute, n_imputations=2)
    ridge = PenalisedLogisticRegression()
    chosen = [fit.details["chosen"]["alpha"] for fit in ridge.predict_folds(problem, folds)]
    lured = [ridge.fit(X.iloc[fold.train], problem.y[fold.train]).chosen_["alpha"] for fold in folds]
    assert np.median(chosen) > 20 * np.median(lured)
    assert not any(np.isin(inner.test, inner.train).any() for inner in inner_folds(problem, folds[0]))


@given(st.sampled_from([Bootstraps, Halves]), st.integers(6, 30), st.integers(0, 1000))
def test_resamples_keep_clusters_whole_and_every_class(kind, n_events, seed):
    rng = np.random.default_rng(seed)
    clusters = np.repeat(np.arange(60), rng.integers(1, 4, 60))
    y = (clusters < n_events).astype(int)
    plan = kind.draw(Units.from_outcome(y, clusters), 20, np.arange(len(y)), seed)
    assert len(plan.folds) == 20
    for fold in plan.folds:
        counts = pd.Series(np.bincount(fold.train, minlength=len(y))).groupby(clusters)
        assert (counts.nunique() == 1).all()
        assert counts.first().sum() == (60 if kind is Bootstraps else 30)
        assert Units.among(fold.train, y, clusters).per_class.min() >= 3


def test_the_decision_curves_band_is_a_cluster_robust_mean():
    rng = np.random.default_rng(0)
    risk, clusters = rng.random(200), np.arange(200) // 4
    y = rng.random(200) < risk
    gains = (risk >= 0.2) * np.where(y, 1, -0.25)
    fit = sm.OLS(gains, np.ones(200)).fit(cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True)
    found = decision_curve(y, risk, [0.2], clusters=clusters).loc[0]
    assert found.tolist() == pytest.approx([0.2, fit.params[0], *fit.conf_int()[0]])
