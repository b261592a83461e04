"""A net that chooses its penalty, and with little noise its length of training, on inner folds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from statcmp.data.coding import Coding
from statcmp.models.base import TableLike
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.nets.estimator import NetClassifier, Order
from statcmp.models.tuned.base import (
    LUCK,
    Ladder,
    Settings,
    Tuned,
    describe_validation,
    summed_log_loss,
    validation_folds,
    walk_together,
)

N_INNER = 3
# Per epoch, so that a penalty means the same in an inner fold with fewer batches.
PENALTIES = (0.03, 0.1, 0.3, 1, 2, 4, 8, 16, 32, 64, 128)
# Multiples of the automatic epochs. A net that wants a stronger penalty than this has converged.
LENGTHS, WEAK_PENALTY = Ladder((1, 3), start=1), 1
# Above WEAK_PENALTY, a trial divides its epochs and multiplies its rate by this, and ends much the same.
HASTE = 3

CodedFold = tuple[Fold, Coding]


class TunedNet(Tuned):
    """`estimator` is one of the nets. The inner nets of all folds train as stacks."""

    searched = ("alpha",)
    estimator: NetClassifier

    def fit(self, X: TableLike, y: Any, groups: ArrayLike | None = None) -> Self:
        """Rows of one group are always left out together."""
        problem = self._learn_problem(X, y, groups)
        fold = self._all_rows(problem)
        [self.chosen_] = self._choose(problem, [fold])
        self.model_ = clone(self.estimator).set_params(**self.chosen_, random_state=fold.seed)
        self.model_.fit(X, y, groups)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict_proba(X)

    def stack_size(self, problem: Problem, n_train: int) -> int:
        return self.estimator.stack_size(problem, n_train)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        choices = self._choose(problem, folds)
        fits = zip(self._fit_each(problem, _coded(problem, folds), choices), choices, strict=True)
        return [replace(fit, details={**fit.details, "chosen": chosen}) for fit, chosen in fits]

    def describe(self) -> str:
        penalty = f"from {PENALTIES[0]:g} to {PENALTIES[-1]:g} per epoch"
        phrase = (
            f"{self.estimator.describe_with_penalty(penalty)}, with the penalty chosen in each training "
            f"set by {describe_validation(N_INNER)}"
        )
        if "max_iter" in self.fixed:
            return phrase
        return f"{phrase}, which under a weak penalty could also choose {LENGTHS.values[-1]} times the epochs"

    def _choose(self, problem: Problem, folds: Sequence[Fold]) -> list[Settings]:
        inner = [_coded(problem, validation_folds(problem, fold, N_INNER)) for fold in folds]
        known: dict[tuple[int, float, int], float] = {}

        def losses(walking: list[int], trials: list[Settings]) -> list[float]:
            keys = [(at, own["penalty"], own["length"]) for at, own in zip(walking, trials, strict=True)]
            new = [(key, *coded) for key in keys if key not in known for coded in inner[key[0]]]
            settings = [self._trial_settings(fold, penalty, length) for (_, penalty, length), fold, _ in new]
            fits = self._fit_each(problem, [(fold, coding) for _, fold, coding in new], settings)
            for (key, fold, _), fit in zip(new, fits, strict=True):
                known[key] = known.get(key, 0) + summed_log_loss(problem.y[fold.test], fit.probabilities)
            return [known.get(key, 0) for key in keys]

        # More columns want a stronger penalty.
        penalties = Ladder.near(PENALTIES, max(2 * math.sqrt(len(problem.columns.names)), 4))
        walks = walk_together([{"penalty": penalties, "length": Ladder.fixed(1)}] * len(folds), losses, LUCK)
        walks = walk_together([self._second_ladders(walk.best["penalty"]) for walk in walks], losses, LUCK)
        return [self._settings(fold, **walk.best) for fold, walk in zip(folds, walks, strict=True)]

    def _second_ladders(self, penalty: float) -> dict[str, Ladder]:
        lengths = LENGTHS if penalty <= WEAK_PENALTY and "max_iter" not in self.fixed else Ladder.fixed(1)
        return {"length": lengths, "penalty": Ladder(PENALTIES, penalty)}

    def _settings(self, fold: Fold, penalty: float, length: int) -> Settings:
        schedule = self.estimator.schedule(len(fold.train))
        settings: Settings = {"alpha": float(f"{penalty / schedule.n_batches:.2g}")}
        if "max_iter" not in self.fixed:
            settings["max_iter"] = schedule.n_epochs * length
        return settings

    def _trial_settings(self, fold: Fold, penalty: float, length: int) -> Settings:
        settings = self._settings(fold, penalty, length)
        if penalty > WEAK_PENALTY and not {"max_iter", "learning_rate_init"} & set(self.fixed):
            settings["max_iter"] = math.ceil(settings["max_iter"] / HASTE)
            settings["learning_rate_init"] = self.estimator.learning_rate_init * HASTE
        return settings

    def _fit_each(
        self, problem: Problem, folds: Sequence[CodedFold], settings: Sequence[Settings]
    ) -> list[FoldFit]:
        """Each fold with its own settings. Those that differ only in `alpha` train together."""
        alike = defaultdict(list)
        for position, own in enumerate(settings):
            alike[tuple(item for item in own.items() if item[0] != "alpha")].append(position)
        fits: dict[int, FoldFit] = {}
        for shared, positions in alike.items():
            net = clone(self.estimator).set_params(**dict(shared))
            orders = [Order(*folds[at], settings[at]["alpha"]) for at in positions]
            fits.update(zip(positions, net.predict_orders(problem, orders), strict=True))
        return [fits[position] for position in range(len(folds))]


def _coded(problem: Problem, folds: Sequence[Fold]) -> list[CodedFold]:
    return [(fold, problem.learn_coding(fold.train)) for fold in folds]
