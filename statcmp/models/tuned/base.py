"""What the self-tuning models share: inner folds, and a local search over grids of settings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from statcmp.data.units import Units
from statcmp.models.base import TableClassifier, TableLike, seed_of
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.search import inner_folds

Settings = dict[str, Any]
Rungs = tuple[int, ...]
# A smaller share of the loss is not worth another step.
MIN_GAIN = 2e-4
# In summed log loss. Where fits are themselves noisy, a smaller gain than this is as likely to be luck.
LUCK = 0.5
# Units outside the commonest class. With more, a further inner fold seldom changes the choice.
ENOUGH_CASES = 300
SMALLEST_PROBABILITY = 1e-15
ROWS_PER_TASK, MAX_FOLDS = 4_000, 10
IN_WORDS = {
    "max_depth": "the depth",
    "min_samples_leaf": "the smallest leaf size",
    "max_features": "the number of columns tried at a split",
    "max_leaf_nodes": "the number of leaves",
    "max_iter": "the number of trees",
}


@dataclass(frozen=True)
class Ladder:
    """The values that a setting may take, in order, and the one tried first."""

    values: tuple[Any, ...]
    start: Any
    reach: int = 1  # how many rungs in each direction must fail before the walk ends

    @classmethod
    def fixed(cls, value: Any) -> Self:
        return cls((value,), value)

    @classmethod
    def near(cls, values: Sequence[Any], guess: float, reach: int = 1) -> Self:
        """Positive values, starting at the one whose ratio to `guess` is nearest 1."""
        return cls(tuple(values), min(values, key=lambda value: abs(np.log(value / guess))), reach)

    @classmethod
    def of_powers(cls, first: int, last: int, start: float, *, per_decade: int = 2, reach: int = 1) -> Self:
        """From 10**first to 10**last, to two digits, starting at the rung nearest `start`."""
        powers = np.linspace(first, last, abs(last - first) * per_decade + 1)
        return cls.near([float(f"{10**power:.2g}") for power in powers], start, reach)


class Walk:
    """Holds the settings to try `next`, None once it has ended, and the `best` with their `loss`.

    A step must lower the loss by more than `luck`.
    """

    def __init__(self, ladders: Mapping[str, Ladder], luck: float = 0) -> None:
        self._ladders, self._luck = ladders, luck
        self._best = tuple(ladder.values.index(ladder.start) for ladder in ladders.values())
        self._next: Rungs | None = self._best
        self._tried: set[Rungs] = set()
        self._moves = [(axis, direction) for axis in range(len(ladders)) for direction in (1, -1)]
        self.loss = np.inf

    @property
    def next(self) -> Settings | None:
        return None if self._next is None else self._settings(self._next)

    @property
    def best(self) -> Settings:
        return self._settings(self._best)

    def record(self, loss: float) -> None:
        """Take the loss of the `next` settings."""
        tried = self._best if self._next is None else self._next
        self._tried.add(tried)
        if loss < self.loss * (1 - MIN_GAIN) - self._luck:
            step = np.subtract(tried, self._best)
            # The move that has just helped is the likeliest to help again.
            self._moves.sort(key=lambda move: step[move[0]] * move[1] <= 0)
            self._best, self.loss = tried, loss
        self._next = next((rungs for rungs in self._neighbours() if rungs not in self._tried), None)

    def _neighbours(self) -> Iterator[Rungs]:
        ladders = list(self._ladders.values())
        for distance in range(1, max(ladder.reach for ladder in ladders) + 1):
            for axis, direction in self._moves:
                rung = self._best[axis] + direction * distance
                if distance <= ladders[axis].reach and 0 <= rung < len(ladders[axis].values):
                    yield (*self._best[:axis], rung, *self._best[axis + 1 :])

    def _settings(self, rungs: Rungs) -> Settings:
        named = zip(self._ladders.items(), rungs, strict=True)
        return {name: ladder.values[rung] for (name, ladder), rung in named}


def walk_together(
    ladders: Sequence[Mapping[str, Ladder]],
    losses: Callable[[list[int], list[Settings]], Any],
    luck: float = 0,
) -> list[Walk]:
    """One walk per fold, in step. `losses` gets the folds that still walk, and the settings of each."""
    walks = [Walk(own, luck) for own in ladders]
    while trials := {at: settings for at, walk in enumerate(walks) if (settings := walk.next) is not None}:
        for at, loss in zip(trials, losses(list(trials), list(trials.values())), strict=True):
            walks[at].record(float(loss))
    return walks


def walk_alone(ladders: Mapping[str, Ladder], loss: Callable[[Settings], float], luck: float = 0) -> Settings:
    """The best settings for one fold. Where there is no choice, nothing is tried."""
    if not has_choice(ladders):
        return Walk(ladders).best
    return walk_together([ladders], lambda _, settings: [loss(settings[0])], luck)[0].best


def has_choice(ladders: Mapping[str, Ladder]) -> bool:
    return any(len(ladder.values) > 1 for ladder in ladders.values())


def validation_folds(problem: Problem, fold: Fold, n_inner: int) -> list[Fold]:
    """As many of `n_inner` folds as the choice needs: all in a small table, one in a large table.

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


def summed_log_loss(y: np.ndarray, probabilities: np.ndarray) -> float:
    return float(-np.log(probabilities[np.arange(len(y)), y].clip(SMALLEST_PROBABILITY)).sum())


def validation_masks(problem: Problem, fold: Fold, n_inner: int) -> list[np.ndarray]:
    """For each of `validation_folds`, which of the fold's training rows it holds out."""
    return [np.isin(fold.train, inner.test) for inner in validation_folds(problem, fold, n_inner)]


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
        return min(max(ROWS_PER_TASK // n_train, 1), MAX_FOLDS)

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
