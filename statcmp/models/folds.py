"""The interface by which a model fits many folds in one call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from statcmp.data.coding import Columns

# What a model gives for a row: "scores" rank rows but are no probabilities.
Output = Literal["probabilities", "scores", "labels"]


@dataclass(frozen=True)
class Problem:
    """Every row of a table, encoded but neither imputed nor scaled."""

    values: np.ndarray
    columns: Columns
    y: np.ndarray  # 0..n_classes-1
    n_classes: int
    clusters: np.ndarray | None = None

    def of_rows(self, rows: np.ndarray) -> "Problem":
        """These rows alone, with their clusters numbered afresh from 0."""
        clusters = None if self.clusters is None else pd.factorize(self.clusters[rows])[0]
        return Problem(self.values[rows], self.columns, self.y[rows], self.n_classes, clusters)


@dataclass(frozen=True)
class Fold:
    """Rows to learn from (they hold every class), rows to predict, and the fit's own seed."""

    train: np.ndarray
    test: np.ndarray
    seed: int


@dataclass(frozen=True)
class FoldFit:
    """What is kept of one fit."""

    probabilities: np.ndarray  # test rows by classes, float64
    # Facts that a report counts over folds, such as "hidden_units" or "separated" (column names).
    details: Mapping[str, int | tuple[str, ...]] = field(default_factory=dict)


@runtime_checkable
class FitsFolds(Protocol):
    """A model that does its own in-fold coding, and fits a stack of folds faster than one by one."""

    def stack_size(self, problem: Problem, n_train: int) -> int:
        """How many folds of about `n_train` rows to pass at once. It may depend on nothing else."""

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        """For each fold, what `fit` on its training rows with its seed would predict. Leaves self as is."""

    def describe(self) -> str:
        """A phrase for a methods paragraph that says exactly what is fitted with these settings."""
