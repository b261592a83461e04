"""A search for a model's settings inside each training fold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from statcmp.data.units import Units
from statcmp.errors import InputError
from statcmp.models.folds import FitsFolds, Fold, FoldFit, Problem, seeded
from statcmp.models.spelling import plain

INNER_FOLDS = 3
MAX_FOLDS_AT_ONCE = 10


class Criterion(Protocol):
    """The loss by which a grid search ranks its candidates."""

    @property
    def label(self) -> str: ...

    def losses(self, problem: Problem, folds: Sequence[Fold], fits: Sequence[FoldFit]) -> np.ndarray:
        """Return one candidate's loss in each fold, weighted by `problem.weights`; NaN where undefined."""


@dataclass(frozen=True)
class GridSearch:
    """A grid search: it fits the candidate with the least loss in an inner cross-validation.

    A tie goes to the first. Each candidate gets the inner folds of many folds in one call, so that
    statcmp's own models can stack them.
    """

    candidates: tuple[FitsFolds, ...]
    settings: tuple[Mapping[str, Any], ...]  # each candidate's values of the searched parameters
    criterion: Criterion
    n_inner: int = INNER_FOLDS
    folds_at_once: int | None = None  # by default, as many as the largest candidate can stack

    def stack_size(self, problem: Problem, n_train: int) -> int:
        sizes = (candidate.stack_size(problem, n_train) for candidate in self.candidates)
        return self.folds_at_once or min(MAX_FOLDS_AT_ONCE, *sizes)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        choices = self.best_indices(problem, folds)
        fits = {}
        for choice in np.unique(choices).tolist():
            positions = np.flatnonzero(choices == choice).tolist()
            best = self.candidates[choice]
            refits = best.predict_folds(problem, seeded(best, [folds[position] for position in positions]))
            for position, fit in zip(positions, refits, strict=True):
                chosen = {**self.candidate_settings(choice), **fit.details.get("chosen", {})}
                fits[position] = replace(fit, details={**fit.details, "chosen": chosen})
        return [fits[position] for position in range(len(folds))]

    def best_indices(self, problem: Problem, folds: Sequence[Fold]) -> np.ndarray:
        """Return the position of each fold's best candidate."""
        if len(self.candidates) == 1:
            return np.zeros(len(folds), dtype=np.intp)
        inner = [inner_fold for fold in folds for inner_fold in inner_folds(problem, fold, self.n_inner)]
        if not all(len(f.test) and len(np.unique(problem.y[f.train])) == problem.n_classes for f in inner):
            raise InputError(
                "A training set has too few cases of a class to tune on. Fix the settings instead."
            )
        losses = np.array(
            [self.criterion.losses(problem, inner, fits) for fits in self._inner_fits(problem, inner)]
        )
        # An inner fold that can score no candidate is passed over. Otherwise a NaN loss counts as infinite.
        is_unscored = np.isnan(losses)
        losses = np.where(is_unscored, np.where(is_unscored.all(axis=0), 0, np.inf), losses)
        return losses.reshape(len(self.candidates), len(folds), self.n_inner).sum(axis=2).argmin(axis=0)

    def candidate_settings(self, choice: int) -> dict[str, Any]:
        """Return the settings of the candidate at position `choice`, or none if it is the only one."""
        if len(self.candidates) == 1:
            return {}
        return {name: plain(value) for name, value in self.settings[choice].items()}

    def _inner_fits(self, problem: Problem, folds: Sequence[Fold]) -> Iterable[list[FoldFit]]:
        """Yield, for each candidate, its fit in each of the inner folds."""
        n_train = max(len(fold.train) for fold in folds)
        for candidate in self.candidates:
            size = candidate.stack_size(problem, n_train)
            stacks = (seeded(candidate, folds[start : start + size]) for start in range(0, len(folds), size))
            yield [fit for stack in stacks for fit in candidate.predict_folds(problem, stack)]

    def describe(self) -> str:
        first = self.candidates[0].describe()
        return first if len(self.candidates) == 1 else f"{first}, {self.describe_search()}"

    def describe_search(self) -> str:
        return (
            f"tuned in each training set over {len(self.candidates)} candidates "
            f"by {self.criterion.label} in an inner {self.n_inner}-fold cross-validation"
        )


def inner_folds(problem: Problem, fold: Fold, n_inner: int = INNER_FOLDS) -> list[Fold]:
    """Split a fold's training rows into stratified folds that keep clusters whole.

    The split depends only on the fold's seed, so all models share it.
    """
    rng, rows = np.random.default_rng(fold.seed).spawn(1)[0], fold.train
    units = Units.among(rows, problem.y, problem.clusters)
    parts, seeds = units.assign_folds(n_inner, rng), rng.integers(2**31, size=n_inner).tolist()
    return [Fold(rows[parts != part], rows[parts == part], seed) for part, seed in enumerate(seeds)]
