"""Classification of the fitted cases, and of cases that each fit did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from statcmp.errors import InputError
from statcmp.evaluation.designs.choice import plan_splits
from statcmp.evaluation.engine.fitting import fit_models, problem_of
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.logistic.cases import Cases, Dependence
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.stats.scoring import confusion_counts, predicted_classes, score_folds

MAX_WORK_FOR_REPEATS = 2_000_000_000  # rows times coefficients squared
MAX_PIECES = 20_000
MIN_CLUSTERS_PER_FOLD = 10


@dataclass(frozen=True)
class Classification:
    """`counts` is observed by predicted, per repeat; `scores` holds each metric's mean over folds."""

    counts: pd.DataFrame
    scores: pd.Series

    @classmethod
    def of(
        cls,
        cases: Cases,
        rows: np.ndarray,
        folds: np.ndarray,
        weights: np.ndarray,
        probabilities: np.ndarray,
        threshold: float,
    ) -> Self:
        y, labels = cases.dataset.y[rows], pd.Index(cases.dataset.classes)
        counts = confusion_counts(y, predicted_classes(probabilities, threshold), len(labels), weights)
        n_repeats = weights.sum() / cases.weights.sum()
        scores = score_folds(y, probabilities, folds, threshold=threshold, weights=weights)
        return cls(
            pd.DataFrame(counts / n_repeats, labels.rename("observed"), labels),
            pd.DataFrame(scores).mean(),
        )

    @classmethod
    def apparent(cls, cases: Cases, fitted: np.ndarray, threshold: float) -> Self:
        rows = np.arange(len(fitted))
        return cls.of(cases, rows, np.zeros_like(rows), cases.weights, fitted, threshold)

    @property
    def correct(self) -> pd.Series:
        """The share of each observed class that is classified correctly."""
        return np.diag(self.counts) / self.counts.sum(axis=1)

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.counts) / self.counts.to_numpy().sum())


@dataclass(frozen=True)
class CrossValidation:
    classification: Classification
    n_repeats: int
    n_folds: int
    is_pooled: bool  # scored by repeat, not by fold
    n_separated: int  # fits
    selected: pd.Series  # the share of fits in which each term was selected; empty without selection


def cross_validate(
    model: IRLSLogisticRegression, cases: Cases, *, threshold: float, seed: int, n_jobs: int, progress: bool
) -> CrossValidation | None:
    """Repeat the whole procedure, selection included, in each fold. None if the cases are too few.

    Gaps are filled within the fold and without the outcome, as they would be for a new patient.
    """
    rows, weights = _pieces(cases)
    problem = problem_of(cases.dataset).of_rows(rows)
    if np.isnan(problem.values).any():
        problem = replace(problem, impute="regression")
    repeats = 1 if len(rows) * model.coef_.size**2 > MAX_WORK_FOR_REPEATS else None
    try:
        plan = plan_splits(problem.y, problem.clusters, test="corrected_t", seed=seed, repeats=repeats)
        fits = fit_models(
            {"logistic": _AsAnalysed(model, weights, cases.dependence.of_rows(rows))},
            problem,
            plan,
            n_jobs=n_jobs,
            progress=progress,
        )
    except InputError:
        return None
    tested = Predictions.of_fits(problem.y, plan.folds, fits)
    # Within a fold of few clusters, an AUC would ignore the differences between clusters.
    is_pooled = (
        problem.clusters is not None
        and int(problem.clusters.max()) + 1 < MIN_CLUSTERS_PER_FOLD * plan.n_folds
    )
    classification = Classification.of(
        cases,
        rows[tested.rows],
        tested.folds // plan.n_folds if is_pooled else tested.folds,
        weights[tested.rows],
        tested.models["logistic"].values,
        threshold,
    )
    details = [fit.details for fit in fits["logistic"]]
    selected = pd.Series([fold.get("selected", ()) for fold in details]).explode().value_counts() / len(
        details
    )
    n_separated = sum("separated" in fold for fold in details)
    return CrossValidation(classification, plan.n_repeats, plan.n_folds, is_pooled, n_separated, selected)


def _pieces(cases: Cases) -> tuple[np.ndarray, np.ndarray]:
    """Cut rows of many cases into pieces, so that folds sample cases and not whole populations."""
    size = np.ceil(cases.weights.sum() / MAX_PIECES)
    n_pieces = np.ceil(cases.weights / size).astype(np.intp)
    rows = np.repeat(np.arange(len(n_pieces)), n_pieces)
    weights = np.full(len(rows), size)
    weights[np.cumsum(n_pieces) - 1] = cases.weights - size * (n_pieces - 1)
    return rows, weights


@dataclass(frozen=True)
class _AsAnalysed:
    """Selects in each fold by the tests that the analysis itself uses."""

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
