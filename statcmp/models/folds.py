"""The interface by which a model fits many folds in one call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from statcmp.data.coding import Coding, Columns, Impute, Indicators, Rescale
from statcmp.data.dataset import Dataset
from statcmp.data.derived import find_linear_dependencies
from statcmp.data.imputation import chained
from statcmp.data.privacy import shown_level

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

    @classmethod
    def from_dataset(cls, dataset: Dataset, external: Dataset | None = None) -> Self:
        """Encode a data set. The rows of an `external` test set are numbered after its own."""
        declared = dataset.codebook.reference_levels
        references = {name: shown_level(dataset, name, level) for name, level in declared.items()}
        columns = Columns.from_frame(dataset.X)
        values, y, clusters, weights = columns.encode(dataset.X), dataset.y, dataset.clusters, dataset.weights
        columns = columns.with_known(references, find_linear_dependencies(values, columns))
        if external is not None:
            values, y = np.concatenate([values, columns.encode(external.X)]), np.concatenate([y, external.y])
            if clusters is not None:
                clusters = np.concatenate([clusters, np.full(len(external.y), -1)])
            if weights is not None or external.weights is not None:
                each = [np.ones(len(d.y)) if d.weights is None else d.weights for d in (dataset, external)]
                weights = np.concatenate(each)
        return cls(values, columns, y, len(dataset.classes), clusters, weights=weights)

    def row_weights(self, rows: np.ndarray | slice) -> np.ndarray | None:
        """Return the weights of some rows, or None if the problem is unweighted."""
        return None if self.weights is None else self.weights[rows]

    @property
    def imputing(self) -> dict[str, Any]:
        """The fields that say how to impute. A typed table carries them in its `attrs` to an estimator."""
        return {"impute": self.impute, "n_imputations": self.n_imputations}

    @property
    def observed(self) -> np.ndarray:
        """The values before any imputation. These place the knots, which all imputations must share."""
        return self.values if self.unimputed is None else self.unimputed

    def is_multiply_imputed(self) -> bool:
        """Return whether a regression on these rows should pool its fits to their `imputations`."""
        return self.impute == "multiple" and bool(np.isnan(self.values).any())

    def imputations(self, seed: int, partners: chained.Partners) -> Iterator[Self]:
        """Yield completed copies of the problem. They use the outcome, so it must hold no test rows."""
        for values in chained.impute_chained(
            self.values, self.columns, self.y, self.n_imputations, seed, partners
        ):
            yield replace(self, values=values, impute="mean", unimputed=self.values)

    def as_given(self, rows: np.ndarray) -> Any:
        """Return raw rows of `table` or of `later_table`. Joining the two would change their types."""
        if self.later_table is not None and rows.min() >= len(self.table):
            return self.later_table.take(rows - len(self.table), axis=0)
        return self.table.take(rows, axis=0)

    def take_rows(self, rows: np.ndarray) -> Self:
        """Return the problem of some rows alone, with their clusters numbered afresh from 0."""
        clusters = None if self.clusters is None else pd.factorize(self.clusters[rows])[0]
        table = None if self.table is None else self.as_given(rows)
        unimputed = None if self.unimputed is None else self.unimputed[rows]
        values, y, weights = self.values[rows], self.y[rows], self.row_weights(rows)
        return replace(
            self, values=values, y=y, weights=weights, clusters=clusters, table=table, unimputed=unimputed
        )

    def take_columns(self, positions: Sequence[int]) -> Self:
        """Return the problem with only the predictors at these positions."""
        return replace(self, values=self.values[:, positions], columns=self.columns.take(positions))

    def learn_coding(
        self,
        rows: np.ndarray | slice = slice(None),
        *,
        indicators: Indicators = "compact",
        rescale: Rescale = "standardized",
        weights: np.ndarray | None = None,
    ) -> Coding:
        """Learn from some rows alone how to impute, scale and code. Every model's coding is made here.

        `weights`, one for each of `rows`, replace the problem's own.
        """
        return Coding.fit(
            self.values[rows],
            self.columns,
            indicators=indicators,
            rescale=rescale,
            weights=self.row_weights(rows) if weights is None else weights,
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
    """What is kept of a model's fit in one fold."""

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
        """Return how many folds of about `n_train` rows to pass at once. It may depend on nothing else."""

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        """Return what `fit` would predict in each fold, given its training rows, their weights and its seed.

        The model itself is left as it is.
        """

    def describe(self) -> str:
        """Return a phrase for a methods paragraph that says exactly what is fitted with these settings."""


def seeded(model: FitsFolds, folds: Sequence[Fold]) -> Sequence[Fold]:
    """Return the folds with the model's own `random_state`, if it has one, in place of their seeds."""
    seed = getattr(model, "random_state", None)
    return [replace(fold, seed=int(seed)) for fold in folds] if isinstance(seed, Integral) else folds


def fits_folds_itself(estimator: Any) -> bool:
    """Return whether `predict_folds` gives what `fit` and `predict` would. A subclass may change those."""
    if not isinstance(estimator, FitsFolds) or getattr(estimator, "threshold", 0.5) != 0.5:
        return False
    kind = type(estimator)
    return kind.__module__.startswith("statcmp.") or "predict_folds" in vars(kind) or not hasattr(kind, "fit")
