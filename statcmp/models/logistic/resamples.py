"""Maximum likelihood in many bootstrap samples of one table at once.

It does not depend on how the columns are scaled. So where nothing else is learnt, all samples can share
one design, and differ only in how often they count each row.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.logistic.design import DesignMatrix
from statcmp.models.logistic.formula import Formula

MAX_PRODUCTS = 2**22
MAX_STEPS, SETTLED = 12, 1e-7  # on the standardised columns
MIN_CURVATURE = 1e-5  # per row, in any direction


def fit_resamples(formula: Formula, problem: Problem, folds: Sequence[Fold]) -> dict[int, FoldFit]:
    """Fits by position. Those that need care, as under separation or aliasing, are left out."""
    is_resampled = all(np.bincount(fold.train).max() > 1 for fold in folds)
    if not is_resampled or problem.n_classes > 2 or formula.splines or np.isnan(problem.values).any():
        return {}
    design, likelihood = DesignMatrix.learn(formula, problem, np.ones(len(problem.y)))
    has_every_term = len(np.unique(design.owners)) == 1 + len(formula.terms)
    if not has_every_term or likelihood.X.size * likelihood.width > MAX_PRODUCTS:
        return {}
    counts = np.array([np.bincount(fold.train, minlength=len(problem.y)) for fold in folds], dtype=float)
    rows = np.flatnonzero(counts.any(axis=0))
    beta, is_sound = _newton(likelihood.X[rows], problem.y[rows], counts[:, rows])
    risks = {at: expit(likelihood.X[folds[at].test] @ beta[at]) for at in np.flatnonzero(is_sound).tolist()}
    return {at: FoldFit(np.column_stack([1 - risk, risk])) for at, risk in risks.items()}


def as_drawn(problem: Problem, rows: np.ndarray) -> Problem:
    """These rows, with a cluster for each time that one was drawn.

    Copies merged into one cluster would inflate the robust variances, and selection would keep too little.
    """
    training = problem.of_rows(rows)
    if training.clusters is None:
        return training
    draws = pd.Series(rows).groupby(rows).cumcount().to_numpy()
    return replace(training, clusters=pd.factorize(draws * len(rows) + training.clusters)[0])


def _newton(X: np.ndarray, y: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Samples by coefficients, and which of the samples settled at a maximum that is curved all round."""
    width = X.shape[1]
    products = (X[:, :, None] * X[:, None]).reshape(len(X), -1)
    beta = np.zeros((len(counts), width))
    # Too slight to slow a sound fit, this keeps a singular one from failing the rest.
    damping = len(X) * MIN_CURVATURE * 1e-4 * np.eye(width)
    for _ in range(MAX_STEPS):
        risks = expit(beta @ X.T)
        curvatures = ((counts * risks * (1 - risks)) @ products).reshape(-1, width, width)
        steps = np.linalg.solve(curvatures + damping, ((counts * (y - risks)) @ X)[:, :, None])[:, :, 0]
        beta += steps
        if (is_settled := np.abs(steps).max(axis=1) < SETTLED).all():
            break
    return beta, is_settled & (np.linalg.eigvalsh(curvatures)[:, 0] > len(X) * MIN_CURVATURE)
