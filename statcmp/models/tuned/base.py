"""What the tuned families share: an estimator, the settings that the user fixed, and the choice."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from statcmp.models.base import TableClassifier, TableLike
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.settings import seed_of
from statcmp.models.tuned.walk import Ladder, Settings

ROWS_PER_TASK, MOST_FOLDS = 4_000, 10
IN_WORDS = {
    "max_depth": "the depth",
    "min_samples_leaf": "the smallest leaf size",
    "max_features": "the number of columns tried at a split",
    "max_leaf_nodes": "the number of leaves",
    "max_iter": "the number of trees",
}


class Predicts(Protocol):
    def predict_proba(self, X: np.ndarray) -> np.ndarray: ...


class Tuned(TableClassifier):
    """Chooses those of `searched` that are not `fixed`, then fits `estimator` with them to all the rows."""

    searched: ClassVar[tuple[str, ...]]

    def __init__(self, estimator: Any, fixed: tuple[str, ...] = (), random_state: Any = None) -> None:
        self.estimator = estimator
        self.fixed = fixed
        self.random_state = random_state

    def free_settings(self) -> list[str]:
        """Those that are left to choose."""
        return [name for name in self.searched if name not in self.fixed]

    def _all_rows(self, problem: Problem) -> Fold:
        rows = np.arange(len(problem.y))
        return Fold(rows, rows[:0], seed_of(self.random_state))


class TunedOnCodedRows(Tuned):
    """For a library's estimator, which is fitted fold by fold to the coded columns."""

    def fit(self, X: TableLike, y: Any, groups: ArrayLike | None = None) -> Self:
        """Rows of one group are always left out together."""
        problem = self._learn_problem(X, y, groups)
        self.coding_ = problem.learn_coding()
        design = _with_a_column(self.coding_.transform(problem.values))
        self.model_, self.chosen_ = self._tune(design, problem, self._all_rows(problem))
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        values = self._encode(X)
        return self.model_.predict_proba(_with_a_column(self.coding_.transform(values)))

    def stack_size(self, problem: Problem, n_train: int) -> int:
        return min(max(ROWS_PER_TASK // n_train, 1), MOST_FOLDS)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        fits = []
        for fold in folds:
            coding = problem.learn_coding(fold.train)
            train, test = (
                _with_a_column(coding.transform(problem.values[r])) for r in (fold.train, fold.test)
            )
            model, chosen = self._tune(train, problem, fold)
            fits.append(FoldFit(model.predict_proba(test), {"chosen": chosen}))
        return fits

    def _tune(self, X: np.ndarray, problem: Problem, fold: Fold) -> tuple[Predicts, Settings]:
        """The fitted model and the choice, given the fold's coded training rows."""
        raise NotImplementedError

    def _free_ladders(self, ladders: Mapping[str, Ladder]) -> dict[str, Ladder]:
        return {name: ladder for name, ladder in ladders.items() if name not in self.fixed}

    def stated_settings(self) -> Settings:
        """Those that are the same in every fit, for a report's table."""
        return {name: self.estimator.get_params()[name] for name in self.fixed}

    def _describe(self, family: str, criterion: str) -> str:
        chosen = " and ".join(IN_WORDS[name] for name in self.free_settings())
        return f"{family}, with {chosen} chosen in each training set by {criterion}"


def _with_a_column(design: np.ndarray) -> np.ndarray:
    """Libraries want a column even where no predictor varies."""
    return design if design.shape[1] else np.zeros((len(design), 1))
