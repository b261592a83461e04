"""Learners so small that a comparison takes milliseconds. Each sees only its own `columns`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from statcmp.models.catalog import NAMED, build
from statcmp.models.folds import FitsFolds, Fold, FoldFit, Problem, fits_folds_itself
lazy from statcmp.models.foreign import ForeignModel

CELLS_PER_STACK = 2_000_000


@dataclass(frozen=True)
class _VectorisedLearner:
    columns: range

    def stack_size(self, problem: Problem, n_train: int) -> int:
        return max(1, CELLS_PER_STACK // len(problem.y))

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        in_training = np.zeros((len(folds), len(problem.y)), dtype=bool)
        for marks, fold in zip(in_training, folds, strict=True):
            marks[fold.train] = True
        sizes = np.array([len(fold.test) for fold in folds])
        rows = np.concatenate([fold.test for fold in folds])
        one_hot = np.eye(problem.n_classes)[problem.y]
        weights = self._class_scores(problem.values[:, self.columns], one_hot, in_training, rows, sizes)
        probabilities = (weights / weights.sum(axis=0)).T
        ends = np.cumsum(sizes).tolist()
        return [FoldFit(probabilities[start:end]) for start, end in zip([0, *ends], ends, strict=False)]

    def _class_scores(
        self, X: np.ndarray, one_hot: np.ndarray, in_training: np.ndarray, rows: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        """Return unnormalised probabilities, classes by test rows. Each fold has `sizes` of the `rows`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Discriminant(_VectorisedLearner):
    """A stable learner: linear discriminant analysis that takes the predictors to be uncorrelated."""

    def describe(self) -> str:
        return "a diagonal linear discriminant"

    def _class_scores(
        self, X: np.ndarray, one_hot: np.ndarray, in_training: np.ndarray, rows: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        marks = in_training.astype(float)
        counts = (marks @ one_hot).T[:, :, None]
        means = np.stack([marks @ (X * is_class[:, None]) for is_class in one_hot.T]) / counts
        variances = (marks @ X**2 - (counts * means**2).sum(axis=0)) / counts.sum(axis=0)
        slopes = means / variances
        intercepts = np.log(counts[:, :, 0]) - (slopes * means).sum(axis=2) / 2
        scores = np.einsum("crp,rp->cr", slopes.repeat(sizes, axis=1), X.take(rows, axis=0))
        scores += intercepts.repeat(sizes, axis=1)
        return np.exp(scores - scores.max(axis=0))


@dataclass(frozen=True)
class Existing(_VectorisedLearner):
    """An existing model, which learns nothing: it has the true log odds for predictors of this `effect`."""

    effect: float

    def describe(self) -> str:
        return "an existing model"

    def _class_scores(
        self, X: np.ndarray, one_hot: np.ndarray, in_training: np.ndarray, rows: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        log_odds = self.effect * (X[rows] - self.effect / 2).sum(axis=1)
        return np.exp([-log_odds / 2, log_odds / 2])


@dataclass(frozen=True)
class Neighbours(_VectorisedLearner):
    """An unstable learner: the vote of the `k` nearest training rows."""

    k: int = 1

    def describe(self) -> str:
        return "the nearest neighbour" if self.k == 1 else f"{self.k} nearest neighbours"

    def _class_scores(
        self, X: np.ndarray, one_hot: np.ndarray, in_training: np.ndarray, rows: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        by_distance = np.argsort((X**2).sum(axis=1) - 2 * X @ X.T, axis=1)
        folds = np.repeat(np.arange(len(sizes)), sizes)
        votes, n_votes = np.zeros((len(rows), one_hot.shape[1])), np.zeros(len(rows))
        waiting = np.arange(len(rows))
        for neighbour_of in by_distance.T:
            neighbours = neighbour_of[rows[waiting]]
            may_vote = in_training[folds[waiting], neighbours]
            votes[waiting[may_vote]] += one_hot[neighbours[may_vote]]
            n_votes[waiting] += may_vote
            waiting = waiting[n_votes[waiting] < self.k]
            if not len(waiting):
                break
        return votes.T


@dataclass(frozen=True)
class _CatalogLearner:
    columns: range
    name: str

    def stack_size(self, problem: Problem, n_train: int) -> int:
        return self._model().stack_size(problem.take_columns(self.columns), n_train)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        return self._model().predict_folds(problem.take_columns(self.columns), folds)

    def describe(self) -> str:
        return self._model().describe()

    def _model(self) -> FitsFolds:
        """Build the model on demand, so that only the scenarios with nets wait for torch to load."""
        raise NotImplementedError


@dataclass(frozen=True)
class NamedLearner(_CatalogLearner):
    """A model as `compare` fits it when it is asked for by name."""

    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def _model(self) -> FitsFolds:
        estimator = build(self.name, self.settings)
        return estimator if fits_folds_itself(estimator) else ForeignModel(estimator, NAMED[self.name].inputs)


@dataclass(frozen=True)
class Net(_CatalogLearner):
    """One of statcmp's own nets, made small, trained briefly and not tuned."""

    hidden_units: int = 8
    epochs: int = 30

    def _model(self) -> FitsFolds:
        settings = {"hidden_layer_sizes": (self.hidden_units,), "max_iter": self.epochs}
        return build(self.name, settings, "float64", tuned=False)
