"""Fitting the model again: to further plans, and to predict made-up rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.evaluation.engine.cache.store import FitCache
from statcmp.evaluation.engine.lineup.entrants import Entrant, Record, fit_missing
from statcmp.evaluation.engine.lineup.entries import Entry
from statcmp.evaluation.engine.predictions import Plan
from statcmp.evaluation.enough_rows import parameters_of
from statcmp.models.folds import FoldFit, Problem
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.penalised import PenalisedLogisticRegression
from statcmp.models.splines import MIN_VALUES

OWN_REGRESSIONS = (IRLSLogisticRegression, PenalisedLogisticRegression)
# For effects and importance: each made-up row holds every predictor, so the cost grows with their square.
MAX_PREDICTORS, MAX_CELLS = 100, 4_000_000
CHEAPER = "Fewer `repeats` and `resamples` shorten it."


def is_own_regression(entry: Entry) -> bool:
    return entry.inputs != "raw" and all(type(own) in OWN_REGRESSIONS for own in entry.estimators())


def is_regression(entry: Entry) -> bool:
    """Only those whose every inner split is statcmp's, which keeps a resample's copies together."""
    from sklearn.linear_model import LogisticRegression

    is_plain = entry.inputs != "raw" and all(type(own) is LogisticRegression for own in entry.estimators())
    return is_plain or is_own_regression(entry)


def candidate_parameters(estimator: Any, dataset: Dataset, predictors: tuple[str, ...]) -> int:
    """Those that selection or a penalty removed count too. Other models count as a plain regression."""
    X = dataset.X[[name for name in predictors if name in dataset.X]]
    if isinstance(estimator, IRLSLogisticRegression):
        return len(estimator.solution_.design.names) - 1
    if isinstance(estimator, PenalisedLogisticRegression) and estimator.kind == "splines":
        n_bending = int((X.select_dtypes("number").nunique() >= MIN_VALUES).sum())
        return parameters_of(X) + n_bending * (estimator.n_knots - 2)
    return parameters_of(X) + len(predictors) - X.shape[1]


@dataclass(frozen=True)
class Refitter:
    """The model with its rows, fitted by the workers and through the cache of its validation."""

    entrant: Entrant
    n_jobs: int
    cache: str | None
    progress: bool

    def fits(self, plan: Plan, problem: Problem) -> list[FoldFit]:
        store = None if self.cache is None else FitCache.at(self.cache)
        record = Record(replace(self.entrant, problem=problem), plan, store)
        fit_missing([record], n_jobs=self.n_jobs, progress=self.progress, cheaper=CHEAPER)
        return record.fits


def with_made_up_rows(
    problem: Problem, donors: np.ndarray, numbers: np.ndarray | None = None
) -> tuple[Problem, np.ndarray]:
    """The problem with more rows, and their positions.

    Cell (i, j) is `numbers[i, j]` or, where that is NaN, predictor j of row `donors[i, j]`. Borrowing cells
    serves coded and raw inputs alike. With an external table, the donors are its rows.
    """
    first, width = donors[:, 0], problem.values.shape[1]
    numbers = np.full(donors.shape, np.nan) if numbers is None else numbers
    values = np.take_along_axis(problem.values, donors[:, :width], axis=0)
    np.copyto(values, numbers[:, :width], where=~np.isnan(numbers[:, :width]))
    more: dict[str, Any] = {
        "values": np.concatenate([problem.values, values]),
        "y": np.concatenate([problem.y, problem.y[first]]),
    }
    if problem.clusters is not None:
        more["clusters"] = np.concatenate([problem.clusters, problem.clusters[first]])
    if problem.later_table is not None:
        more["later_table"] = _with_borrowed(problem.later_table, donors - len(problem.table), numbers)
    elif problem.table is not None:
        more["table"] = _with_borrowed(problem.table, donors, numbers)
    return replace(problem, **more), len(problem.y) + np.arange(len(donors))


def _with_borrowed(table: Any, donors: np.ndarray, numbers: np.ndarray) -> Any:
    everyone, is_set = np.vstack([np.indices(table.shape)[0], donors]), ~np.isnan(numbers)
    if isinstance(table, np.ndarray):
        cells = np.take_along_axis(table, everyone, axis=0)
        cells[len(table) :][is_set] = numbers[is_set]
        return cells
    columns = [table.iloc[rows, at].reset_index(drop=True) for at, rows in enumerate(everyone.T)]
    for at in np.flatnonzero(is_set.any(axis=0)):
        rows, column = np.flatnonzero(is_set[:, at]), columns[at]
        column.iloc[len(table) + rows] = pd.Series(numbers[rows, at]).astype(column.dtype).array
    return pd.concat(columns, axis=1).set_axis(table.index[everyone[:, 0]])
