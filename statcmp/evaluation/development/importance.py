"""Permutation importance on held-out rows: how far the AUC falls when one predictor is shuffled."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.development.refitting import MOST_CELLS, Refitter, with_made_up_rows
from statcmp.evaluation.engine.plan import Plan
from statcmp.models.folds import Fold
from statcmp.stats.bootstrap import bootstrap_scores

MOST_ROWS, MOST_SHUFFLES, RESAMPLES = 5_000, 10, 200


def permutation_importance(refitter: Refitter, validation: Comparison, seed: int) -> pd.DataFrame:
    """Estimate, low and high by predictor, the most important first.

    The intervals allow for the sampling of the held-out units, and take the fits as they are.
    """
    problem, names = refitter.entrant.problem, refitter.entrant.predictors
    folds, rng = validation.plan.folds[: validation.plan.n_folds], np.random.default_rng(seed).spawn(4)[3]
    most_rows = min(MOST_CELLS // len(names) ** 2, MOST_ROWS)
    rows, shuffled, fold_of_row = _shuffles(folds, problem.y, most_rows, rng)

    # For each row, its own version and then one with each predictor borrowed.
    is_borrowed = np.eye(len(names) + 1, len(names), k=-1, dtype=bool)
    donors = np.where(is_borrowed, shuffled[:, None, None], rows[:, None, None])
    extended, made_up = with_made_up_rows(problem, donors.reshape(-1, len(names)))
    made_up = made_up.reshape(len(rows), -1)
    asked = tuple(
        replace(folds[at], test=made_up[fold_of_row == at].ravel()) for at in np.unique(fold_of_row)
    )
    fits = refitter.fits(Plan(asked, 1, len(asked)), extended)
    risks = np.concatenate([fit.probabilities[:, 1] for fit in fits]).reshape(made_up.shape)

    clusters, first_scored = validation.dataset.clusters, len(problem.y) - len(validation.dataset.y)
    scores = bootstrap_scores(
        problem.y[rows],
        {str(at): risk for at, risk in enumerate(risks.T)},
        clusters=rows if clusters is None else clusters[rows - first_scored],
        n_resamples=RESAMPLES,
        seed=seed,
        metrics="auc",
    )
    falls = [scores.difference("0", str(at + 1), "auc") for at in range(len(names))]
    table = pd.DataFrame(
        [(fall.difference, fall.low, fall.high) for fall in falls],
        pd.Index(names, name="predictor"),
        ["estimate", "low", "high"],
    )
    return table.sort_values("estimate", ascending=False, kind="stable")


def _shuffles(folds: Sequence[Fold], y: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Held-out rows, the row of the same fold that each borrows from, and that fold."""
    n_shuffles = min(math.ceil(most / sum(len(fold.test) for fold in folds)), MOST_SHUFFLES)
    parts = [
        (fold.test, rng.permutation(fold.test), np.full(len(fold.test), at))
        for at, fold in enumerate(folds)
        for _ in range(n_shuffles)
    ]
    shuffles = np.hstack(parts)
    return shuffles[:, _balanced_sample(y[shuffles[0]], most, rng)]


def _balanced_sample(y: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Sorted positions. The AUC does not depend on the classes' shares, so a rare class is spared."""
    order = rng.permutation(len(y))
    rank_in_class = pd.Series(order).groupby(y[order]).cumcount().to_numpy()
    return np.sort(order[np.argsort(rank_in_class, kind="stable")[:most]])
