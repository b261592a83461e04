"""How a logistic regression classifies its own cases, and those held out in cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from statcmp.errors import InputError
from statcmp.evaluation.curves import confusion_matrix, mean_scores, records_by_model
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.evaluation.engine.fitting import fit_models
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.logistic.cases import Cases, Dependence
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.logistic import IRLSLogisticRegression

MAX_WORK_FOR_REPEATS = 2_000_000_000  # rows times coefficients squared
MAX_PIECES = 20_000
MIN_CLUSTERS_PER_FOLD = 10


@dataclass(frozen=True, repr=False)
class Classification:
    """A model's predictions, with their classification table and scores. The weights count cases."""

    predictions: Predictions
    classes: tuple[str, ...]
    threshold: float

    @cached_property
    def counts(self) -> pd.DataFrame:
        """The cases of each observed class by predicted class, as a mean over any repeats."""
        return confusion_matrix(self.predictions, self.classes)

    @cached_property
    def scores(self) -> pd.Series:
        """Each metric's mean over the folds."""
        return mean_scores(self.predictions, threshold=self.threshold)

    @property
    def correct(self) -> pd.Series:
        """The share of each observed class that is classified correctly."""
        return np.diag(self.counts) / self.counts.sum(axis=1)

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.counts) / self.counts.to_numpy().sum())

    def __repr__(self) -> str:
        return f"Classification(accuracy={self.accuracy:.3f}, auc={self.scores['auc']:.3f})"


@dataclass(frozen=True)
class CrossValidatedFit:
    """What came of repeating the analysis in every fold."""

    classification: Classification
    n_repeats: int
    n_folds: int
    is_pooled: bool  # scored by repeat, not by fold
    n_separated: int  # the fits in which the classes were separated
    selected: pd.Series  # the share of fits in which each term was selected; empty without selection


def cross_validate(
    model: IRLSLogisticRegression, cases: Cases, *, threshold: float, seed: int, n_jobs: int, progress: bool
) -> CrossValidatedFit | None:
    """Repeat the whole procedure, selection included, in each fold. None if the cases are too few.

    Gaps are filled within the fold and without the outcome, as they would be for a new patient.
    """
    rows, weights = _pieces(cases)
    problem = Problem.from_dataset(cases.dataset).take_rows(rows)
    if np.isnan(problem.values).any():
        problem = replace(problem, impute="regression")
    repeats = 1 if len(rows) * model.coef_.size**2 > MAX_WORK_FOR_REPEATS else None
    in_folds = _ModelWithCounts(model, weights, cases.dependence.take(rows))
    try:
        plan = plan_splits(problem.y, problem.clusters, test="corrected_t", seed=seed, repeats=repeats)
        fits = fit_models({"logistic": in_folds}, problem, plan, n_jobs=n_jobs, progress=progress)
    except InputError:
        return None
    [record] = records_by_model(Predictions.from_fits(problem.y, plan.folds, fits, threshold)).values()
    # Within a fold of few clusters, an AUC would ignore the differences between clusters.
    n_clusters = np.inf if problem.clusters is None else int(problem.clusters.max()) + 1
    is_pooled = n_clusters < MIN_CLUSTERS_PER_FOLD * plan.n_folds
    folds = record.folds // plan.n_folds if is_pooled else record.folds
    record = replace(record, folds=folds, weights=weights[record.rows])
    details = [fit.details for fit in fits["logistic"]]
    times_selected = pd.Series([fold.get("selected", ()) for fold in details]).explode().value_counts()
    return CrossValidatedFit(
        Classification(record, cases.dataset.classes, threshold),
        plan.n_repeats,
        plan.n_folds,
        is_pooled,
        sum("separated" in fold for fold in details),
        times_selected / len(details),
    )


def _pieces(cases: Cases) -> tuple[np.ndarray, np.ndarray]:
    """Cut rows of many cases into pieces, so that folds sample cases. Return each piece's row and count."""
    size = np.ceil(cases.weights.sum() / MAX_PIECES)
    n_pieces = np.ceil(cases.weights / size).astype(np.intp)
    rows = np.repeat(np.arange(len(n_pieces)), n_pieces)
    weights = np.full(len(rows), size)
    weights[np.cumsum(n_pieces) - 1] = cases.weights - size * (n_pieces - 1)
    return rows, weights


@dataclass(frozen=True)
class _ModelWithCounts:
    """The model with its counts of cases, groups and copies, so that folds select by the analysis's tests."""

    model: IRLSLogisticRegression
    weights: np.ndarray
    dependence: Dependence

    def stack_size(self, problem: Problem, n_train: int) -> int:
        return self.model.stack_size(problem, n_train)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        problem = replace(problem, clusters=self.dependence.groups)
        return self.model.predict_folds(problem, folds, self.weights, self.dependence.copies)

    def describe(self) -> str:
        return self.model.describe()
