"""Fitting the model again: to further plans, and to predict made-up rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn.linear_model import LogisticRegression

from statcmp.data.dataset import Dataset
from statcmp.evaluation.engine.fitting import fit_specs
from statcmp.evaluation.engine.predictions import Plan
from statcmp.evaluation.engine.specification import ModelSpec
from statcmp.evaluation.enough_rows import parameters_of
from statcmp.models.existing import ExistingModel
from statcmp.models.folds import FoldFit, Problem
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.penalised import PenalisedLogisticRegression
from statcmp.models.splines import MIN_VALUES
from statcmp.models.stored.schema import Regression

OWN_REGRESSIONS = (IRLSLogisticRegression, PenalisedLogisticRegression)
# For effects and importance: each made-up row holds every predictor, so the cost grows with their square.
MAX_PREDICTORS, MAX_CELLS = 100, 4_000_000
LONG_RUN_HINT = "Fewer `repeats` and `resamples` shorten it."


def is_own_regression(spec: ModelSpec) -> bool:
    return spec.inputs != "raw" and all(type(own) in OWN_REGRESSIONS for own in spec.candidates())


def is_regression(spec: ModelSpec) -> bool:
    """Return whether the model is a regression that the bootstrap can validate.

    Its inner splits, if it has any, must be statcmp's, which keep a resample's copies of a row together.
    """
    if isinstance(spec.prebuilt, ExistingModel):
        return isinstance(spec.prebuilt.file.equation, Regression)
    is_plain = spec.inputs != "raw" and all(type(own) is LogisticRegression for own in spec.candidates())
    return is_plain or is_own_regression(spec)


def candidate_parameters(estimator: Any, dataset: Dataset, predictors: tuple[str, ...]) -> int:
    """Count the candidate parameters, with those that selection or a penalty removed.

    A model that is no regression counts as a plain regression on its predictors.
    """
    X = dataset.X[[name for name in predictors if name in dataset.X]]
    if isinstance(estimator, ExistingModel):
        return max(estimator.n_parameters, 1)
    if isinstance(estimator, IRLSLogisticRegression):
        return len(estimator.solution_.design.names) - 1
    if isinstance(estimator, PenalisedLogisticRegression) and estimator.kind == "splines":
        n_nonlinear = int((X.select_dtypes("number").nunique() >= MIN_VALUES).sum())
        return parameters_of(X) + n_nonlinear * (estimator.n_knots - 2)
    return parameters_of(X) + len(predictors) - X.shape[1]


@dataclass(frozen=True)
class Refitter:
    """Fits one model to further plans, with the same workers and cache as its validation."""

    spec: ModelSpec
    n_jobs: int
    cache: str | None
    progress: bool

    def fits(self, plan: Plan, problem: Problem) -> list[FoldFit]:
        """Return the model's fit in each fold of a plan over the rows of `problem`."""
        specs, cache, n_jobs = [replace(self.spec, problem=problem)], self.cache, self.n_jobs
        fits = fit_specs(specs, plan, cache=cache, n_jobs=n_jobs, progress=self.progress, hint=LONG_RUN_HINT)
        return fits[self.spec.name].by_fold


def with_made_up_rows(
    problem: Problem, donors: np.ndarray, numbers: np.ndarray | None = None
) -> tuple[Problem, np.ndarray]:
    """Return the problem with made-up rows added, and their positions.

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
    if problem.weights is not None:
        more["weights"] = np.concatenate([problem.weights, problem.weights[first]])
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
