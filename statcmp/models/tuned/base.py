"""What the self-tuning models share: inner folds, and a local search over grids of settings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from statcmp.data.coding import Coding
from statcmp.data.units import Units
from statcmp.models.base import TableClassifier, TableLike
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.search import inner_folds
from statcmp.models.weights import weights_or_ones

Settings = dict[str, Any]
GridPoint = tuple[int, ...]  # a position in each setting's grid
# A step that lowers the loss by a smaller share than this is not taken.
MIN_RELATIVE_GAIN = 2e-4
# Where the fits themselves are random, a smaller gain in summed log loss than this may well be chance.
MIN_LOSS_GAIN = 0.5
# Once the inner folds have tested this many cases outside the commonest class, another seldom matters.
ENOUGH_CASES = 300
MIN_PROBABILITY = 1e-15
ROWS_PER_TASK, MAX_FOLDS = 4_000, 10
SETTING_NAMES = {
    "max_depth": "the depth",
    "min_samples_leaf": "the smallest leaf size",
    "max_features": "the number of columns tried at a split",
    "max_leaf_nodes": "the number of leaves",
    "max_iter": "the number of trees",
}


@dataclass(frozen=True)
class Grid:
    """One setting's grid: the values that it may take, in order, and the one that is tried first."""

    values: tuple[Any, ...]
    start: Any
    reach: int = 1  # how many neighbours in each direction must fail before the search ends

    @classmethod
    def fixed(cls, value: Any) -> Self:
        return cls((value,), value)

    @classmethod
    def near(cls, values: Sequence[Any], guess: float, reach: int = 1) -> Self:
        """Make a grid of positive values, starting at the one whose ratio to `guess` is nearest 1."""
        return cls(tuple(values), min(values, key=lambda value: abs(np.log(value / guess))), reach)

    @classmethod
    def logarithmic(cls, first: int, last: int, start: float, *, per_decade: int = 2, reach: int = 1) -> Self:
        """Make a logarithmic grid from 10**first to 10**last, to two digits, starting near `start`."""
        powers = np.linspace(first, last, abs(last - first) * per_decade + 1)
        return cls.near([float(f"{10**power:.2g}") for power in powers], start, reach)


class LocalSearch:
    """A hill-climbing search over grids, which moves one setting at a time to a neighbouring value.

    Evaluate the `next` settings and `record` their loss until `next` is None; `best` and `loss` then hold the
    result. A move must lower the loss by more than `min_gain`.
    """

    def __init__(self, grids: Mapping[str, Grid], min_gain: float = 0) -> None:
        self._grids, self._min_gain = grids, min_gain
        self._best = tuple(grid.values.index(grid.start) for grid in grids.values())
        self._next: GridPoint | None = self._best
        self._tried: set[GridPoint] = set()
        self._moves = [(axis, direction) for axis in range(len(grids)) for direction in (1, -1)]
        self.loss = np.inf

    @property
    def next(self) -> Settings | None:
        return None if self._next is None else self._settings(self._next)

    @property
    def best(self) -> Settings:
        return self._settings(self._best)

    def record(self, loss: float) -> None:
        """Record the loss of the `next` settings, and choose what to try after them."""
        tried = self._best if self._next is None else self._next
        self._tried.add(tried)
        if loss < self.loss * (1 - MIN_RELATIVE_GAIN) - self._min_gain:
            step = np.subtract(tried, self._best)
            # The move that has just helped is the likeliest to help again.
            self._moves.sort(key=lambda move: step[move[0]] * move[1] <= 0)
            self._best, self.loss = tried, loss
        self._next = next((point for point in self._neighbours() if point not in self._tried), None)

    def _neighbours(self) -> Iterator[GridPoint]:
        grids = list(self._grids.values())
        for distance in range(1, max(grid.reach for grid in grids) + 1):
            for axis, direction in self._moves:
                index = self._best[axis] + direction * distance
                if distance <= grids[axis].reach and 0 <= index < len(grids[axis].values):
                    yield (*self._best[:axis], index, *self._best[axis + 1 :])

    def _settings(self, point: GridPoint) -> Settings:
        named = zip(self._grids.items(), point, strict=True)
        return {name: grid.values[index] for (name, grid), index in named}


def coordinate_search_batched(
    grids: Sequence[Mapping[str, Grid]],
    losses: Callable[[list[int], list[Settings]], Any],
    min_gain: float = 0,
) -> list[LocalSearch]:
    """Run a local search for each fold, in step, so that their trials can be fitted as one stack.

    `losses` is given the positions of the folds that are still searching, and the settings of each.
    """
    searches = [LocalSearch(own, min_gain) for own in grids]
    while trials := {
        at: settings for at, search in enumerate(searches) if (settings := search.next) is not None
    }:
        for at, loss in zip(trials, losses(list(trials), list(trials.values())), strict=True):
            searches[at].record(float(loss))
    return searches


def search_grids(
    grids: Mapping[str, Grid], loss: Callable[[Settings], float], min_gain: float = 0
) -> Settings:
    """Return the settings at which one local search ends. Where there is no choice, nothing is tried."""
    if not has_choice(grids):
        return LocalSearch(grids).best
    return coordinate_search_batched([grids], lambda _, settings: [loss(settings[0])], min_gain)[0].best


def has_choice(grids: Mapping[str, Grid]) -> bool:
    return any(len(grid.values) > 1 for grid in grids.values())


def validation_folds(problem: Problem, fold: Fold, n_inner: int) -> list[Fold]:
    """Return as many of `n_inner` inner folds as tuning needs: all in a small table, one in a large one.

    A fold that leaves a class nothing to learn from is passed over, so a tiny table may have none.
    """
    per_class = Units.among(fold.train, problem.y, problem.clusters).per_class
    cases_per_fold = max(per_class.sum() - per_class.max(), 1) / n_inner
    usable = [
        inner
        for inner in inner_folds(problem, fold, n_inner)
        if len(inner.test) and np.bincount(problem.y[inner.train], minlength=problem.n_classes).all()
    ]
    return usable[: int(np.ceil(ENOUGH_CASES / cases_per_fold))]


def describe_validation(n_inner: int) -> str:
    return f"log loss in an inner {n_inner}-fold cross-validation (fewer of its folds in large tables)"


def summed_log_loss(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """Return the weighted sum of log losses, without the input checks that slow scikit-learn's."""
    return float(-(weights * np.log(probabilities[np.arange(len(y)), y].clip(MIN_PROBABILITY))).sum())


def validation_masks(problem: Problem, fold: Fold, n_inner: int) -> list[np.ndarray]:
    """Return, for each of `validation_folds`, a mask of the fold's training rows that it holds out."""
    return [np.isin(fold.train, inner.test) for inner in validation_folds(problem, fold, n_inner)]


class ProbabilityModel(Protocol):
    def predict_proba(self, X: np.ndarray) -> np.ndarray: ...


class Tuned(TableClassifier):
    """Base of the models that tune `estimator` over the `searched` settings, except for the `fixed` ones."""

    searched: ClassVar[tuple[str, ...]]

    def __init__(self, estimator: Any, fixed: tuple[str, ...] = (), random_state: Any = None) -> None:
        self.estimator = estimator
        self.fixed = fixed
        self.random_state = random_state

    def free_settings(self) -> list[str]:
        """Return the names of the settings that are left to tune."""
        return [name for name in self.searched if name not in self.fixed]


class TunedOnCodedRows(Tuned):
    """Base of the tuned models whose estimator is another library's, fitted fold by fold to coded columns."""

    def fit(
        self, X: TableLike, y: Any, groups: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Tune by weighted log loss, leaving each group out whole, and then fit to all the rows."""
        problem = self._validate_training_data(X, y, groups, sample_weight)
        fold = self._whole_fold(problem)
        self.coding_, self.model_, self.chosen_ = self._fit_fold(problem, fold)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        values = self._encode(X)
        return self.model_.predict_proba(_design(self.coding_, values))

    def stack_size(self, problem: Problem, n_train: int) -> int:
        return min(max(ROWS_PER_TASK // n_train, 1), MAX_FOLDS)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        fits = []
        for fold in folds:
            coding, model, chosen = self._fit_fold(problem, fold)
            probabilities = model.predict_proba(_design(coding, problem.values[fold.test]))
            fits.append(FoldFit(probabilities, {"chosen": chosen}))
        return fits

    def _fit_fold(self, problem: Problem, fold: Fold) -> tuple[Coding, ProbabilityModel, Settings]:
        weights = weights_or_ones(problem)[fold.train]
        coding = problem.learn_coding(fold.train, weights=weights)
        return coding, *self._tune(_design(coding, problem.values[fold.train]), weights, problem, fold)

    def _tune(
        self, X: np.ndarray, weights: np.ndarray, problem: Problem, fold: Fold
    ) -> tuple[ProbabilityModel, Settings]:
        """Return the fitted model and its chosen settings, given the fold's coded training rows."""
        raise NotImplementedError

    def stated_settings(self) -> Settings:
        """Return the settings that are the same in every fit, for a report's table."""
        return {name: self.estimator.get_params()[name] for name in self.fixed}

    def _describe(self, family: str, criterion: str) -> str:
        chosen = " and ".join(SETTING_NAMES[name] for name in self.free_settings())
        return f"{family}, with {chosen} chosen in each training set by {criterion}"


def _design(coding: Coding, values: np.ndarray) -> np.ndarray:
    """Code rows. Where no predictor varies, give a column of zeros, since the libraries need one."""
    return coding.transform(values) if coding.width else np.zeros((len(values), 1))
