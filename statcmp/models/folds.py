"""The interface by which a model fits many folds in one call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from statcmp.data.coding import Coding, Columns, Impute, Indicators, Rescale
from statcmp.data.imputation import chained

# What a model gives for a row: "scores" rank rows but are no probabilities.
Output = Literal["probabilities", "scores", "labels"]
# The key of `Problem.imputing` in a typed table's `attrs`, which survive an estimator's wrappers.
IMPUTING = "statcmp.imputing"
# What a model is given. "coded": filled, scaled and with indicators. "unfilled": with indicators alone.
# "typed": floats and categories by name, which statcmp's estimators code themselves. "raw": as given.
Inputs = Literal["coded", "unfilled", "typed", "raw"]


@dataclass(frozen=True)
class Problem:
    """Every row of a table, encoded but neither imputed nor scaled."""

    values: np.ndarray
    columns: Columns
    y: np.ndarray  # 0..n_classes-1
    n_classes: int
    clusters: np.ndarray | None = None
    # The columns as the user gave them, for a model that takes those: a DataFrame or an array.
    table: Any = None
    later_table: Any = None  # those of an external test set, whose rows come last
    impute: Impute = "mean"
    n_imputations: int = 20  # under "multiple"
    unimputed: np.ndarray | None = None  # `values` with their gaps, where those hold an imputation
    weights: np.ndarray | None = None  # of the rows, as scikit-learn's `sample_weight`; None if all are 1

    @property
    def imputing(self) -> dict[str, Any]:
        """The fields that say how to impute. A typed table carries them in its `attrs` to an estimator."""
        return {"impute": self.impute, "n_imputations": self.n_imputations}

    @property
    def observed(self) -> np.ndarray:
        """Where knots are placed. All imputations must have the same, or their fits could not be pooled."""
        return self.values if self.unimputed is None else self.unimputed

    def is_multiply_imputed(self) -> bool:
        """Whether a regression on these rows should pool its fits to their `imputations`."""
        return self.impute == "multiple" and bool(np.isnan(self.values).any())

    def imputations(self, seed: int, partners: chained.Partners) -> Iterator[Self]:
        """Completed copies, drawn with the help of the outcome. So these must all be training rows."""
        for values in chained.imputations(
            self.values, self.columns, self.y, self.n_imputations, seed, partners
        ):
            yield replace(self, values=values, impute="mean", unimputed=self.values)

    def as_given(self, rows: np.ndarray) -> Any:
        """Rows of one table or the other. Joining the two would change the types of their columns."""
        if self.later_table is not None and rows.min() >= len(self.table):
            return self.later_table.take(rows - len(self.table), axis=0)
        return self.table.take(rows, axis=0)

    def of_rows(self, rows: np.ndarray) -> Self:
        """These rows alone, with their clusters numbered afresh from 0."""
        clusters = None if self.clusters is None else pd.factorize(self.clusters[rows])[0]
        table = None if self.table is None else self.as_given(rows)
        unimputed = None if self.unimputed is None else self.unimputed[rows]
        values, y = self.values[rows], self.y[rows]
        weights = None if self.weights is None else self.weights[rows]
        return replace(
            self, values=values, y=y, weights=weights, clusters=clusters, table=table, unimputed=unimputed
        )

    def of_columns(self, positions: Sequence[int]) -> Self:
        """These encoded predictors alone."""
        return replace(self, values=self.values[:, positions], columns=self.columns.take(positions))

    def learn_coding(
        self,
        rows: np.ndarray | slice = slice(None),
        *,
        indicators: Indicators = "compact",
        rescale: Rescale = "standardized",
        weights: np.ndarray | None = None,
    ) -> Coding:
        """How to impute, scale and code, learnt from these rows alone. Every model's coding is made here."""
        return Coding.fit(
            self.values[rows],
            self.columns,
            indicators=indicators,
            rescale=rescale,
            weights=weights,
            impute=self.impute,
            observed=None if self.unimputed is None else self.unimputed[rows],
        )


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
    # Facts that a report counts over folds, such as "hidden_units", "separated" (column names),
    # "kept_nothing" or "chosen" (each tuned setting's value). They must be plain enough for JSON.
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class LabelledFoldFit(FoldFit):
    """A fit whose own `predict` decides the labels: it may have tuned its threshold."""

    labels: np.ndarray | None = None
    output: Output = "probabilities"
    decisions: np.ndarray | None = None  # of `decision_function`; with two classes, the event's alone


@runtime_checkable
class FitsFolds(Protocol):
    """A model that does its own in-fold coding, and fits a stack of folds faster than one by one."""

    def stack_size(self, problem: Problem, n_train: int) -> int:
        """How many folds of about `n_train` rows to pass at once. It may depend on nothing else."""

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        """For each fold, what `fit` on its training rows with its seed would predict. Leaves self as is."""

    def describe(self) -> str:
        """A phrase for a methods paragraph that says exactly what is fitted with these settings."""


def seeded(model: FitsFolds, folds: Sequence[Fold]) -> Sequence[Fold]:
    """A model's own `random_state` wins over the folds' seeds, as in scikit-learn."""
    seed = getattr(model, "random_state", None)
    return [replace(fold, seed=int(seed)) for fold in folds] if isinstance(seed, Integral) else folds


def fits_folds_itself(estimator: Any) -> bool:
    """Whether `predict_folds` gives what `fit` and `predict` would. A subclass may change those."""
    if not isinstance(estimator, FitsFolds) or getattr(estimator, "threshold", 0.5) != 0.5:
        return False
    kind = type(estimator)
    return kind.__module__.startswith("statcmp.") or "predict_folds" in vars(kind) or not hasattr(kind, "fit")
