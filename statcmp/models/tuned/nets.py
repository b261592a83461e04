"""Tuning a net's penalty and, where the outcome has little noise, its number of epochs."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from statcmp.models.base import TableLike
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.nets.estimator import NetClassifier, make_trainer
from statcmp.models.nets.training import NetTask, Schedule
from statcmp.models.tuned.base import (
    MIN_LOSS_GAIN,
    Grid,
    Settings,
    Tuned,
    describe_validation,
    summed_log_loss,
    validation_folds,
    walk_together,
)
from statcmp.models.weights import row_weights

N_INNER = 3
# Per epoch, so that a penalty means the same in an inner fold with fewer batches.
PENALTIES = (0.03, 0.1, 0.3, 1, 2, 4, 8, 16, 32, 64, 128)
# Multiples of the automatic epochs. Longer training is tried only at a penalty up to WEAK_PENALTY.
LENGTHS, WEAK_PENALTY = Grid((1, 3), start=1), 1
# Above WEAK_PENALTY, a trial divides its epochs and multiplies its rate by this, and ends much the same.
TRIAL_SPEEDUP = 3


class TunedNet(Tuned):
    """A net classifier whose penalty is tuned on inner folds. The trials of all folds train as stacks."""

    searched = ("alpha",)
    estimator: NetClassifier

    def fit(
        self, X: TableLike, y: Any, groups: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Tune by weighted log loss, leaving each group out whole, and then fit to all the rows."""
        problem, fold = self._learn_fold(X, y, groups, sample_weight)
        [self.chosen_] = self._choose(problem, [fold])
        self.model_ = clone(self.estimator).set_params(**self.chosen_, random_state=fold.seed)
        self.model_.fit(X, y, groups, sample_weight)
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict_proba(X)

    def stack_size(self, problem: Problem, n_train: int) -> int:
        return self.estimator.stack_size(problem, n_train)

    def predict_folds(self, problem: Problem, folds: Sequence[Fold]) -> list[FoldFit]:
        choices = self._choose(problem, folds)
        tasks = [NetTask.from_fold(problem, fold) for fold in folds]
        fits = zip(self._fit_each(problem, tasks, choices), choices, strict=True)
        return [replace(fit, details={**fit.details, "chosen": chosen}) for fit, chosen in fits]

    def describe(self) -> str:
        penalty = f"from {PENALTIES[0]:g} to {PENALTIES[-1]:g} per epoch"
        phrase = (
            f"{self.estimator.describe(penalty)}, with the penalty chosen in each training "
            f"set by {describe_validation(N_INNER)}"
        )
        if "max_iter" in self.fixed:
            return phrase
        return f"{phrase}, which under a weak penalty could also choose {LENGTHS.values[-1]} times the epochs"

    def _choose(self, problem: Problem, folds: Sequence[Fold]) -> list[Settings]:
        """Search the penalty at the usual number of epochs, and then both together."""
        schedule_for, weights = make_trainer(self.estimator, problem).schedule_for, row_weights(problem)
        inner = [
            [NetTask.from_fold(problem, own) for own in validation_folds(problem, fold, N_INNER)]
            for fold in folds
        ]
        known: dict[tuple[int, float, int], float] = defaultdict(float)  # by fold, penalty and length

        def losses(running: list[int], trials: list[Settings]) -> list[float]:
            keys = [(at, own["penalty"], own["length"]) for at, own in zip(running, trials, strict=True)]
            new = [(key, task) for key in keys if key not in known for task in inner[key[0]]]
            settings = [self._trial_settings(schedule_for(len(t.fold.train)), *key[1:]) for key, t in new]
            fits = self._fit_each(problem, [task for _, task in new], settings)
            for (key, task), fit in zip(new, fits, strict=True):
                held = task.fold.test
                known[key] += summed_log_loss(problem.y[held], fit.probabilities, weights[held])
            return [known[key] for key in keys]

        # More columns need a stronger penalty.
        penalties = Grid.near(PENALTIES, max(2 * math.sqrt(len(problem.columns.names)), 4))
        grids = [{"penalty": penalties, "length": Grid.fixed(1)}] * len(folds)
        searches = walk_together(grids, losses, MIN_LOSS_GAIN)
        grids = [self._second_grids(search.best["penalty"]) for search in searches]
        searches = walk_together(grids, losses, MIN_LOSS_GAIN)
        return [
            self._settings(schedule_for(len(fold.train)), **search.best)
            for fold, search in zip(folds, searches, strict=True)
        ]

    def _second_grids(self, penalty: float) -> dict[str, Grid]:
        lengths = LENGTHS if penalty <= WEAK_PENALTY and "max_iter" not in self.fixed else Grid.fixed(1)
        return {"length": lengths, "penalty": Grid(PENALTIES, penalty)}

    def _settings(self, schedule: Schedule, penalty: float, length: int) -> Settings:
        """Turn a penalty per epoch and a multiple of the epochs into the classifier's parameters."""
        settings: Settings = {"alpha": float(f"{penalty / schedule.n_batches:.2g}")}
        if "max_iter" not in self.fixed:
            settings["max_iter"] = schedule.n_epochs * length
        return settings

    def _trial_settings(self, schedule: Schedule, penalty: float, length: int) -> Settings:
        settings = self._settings(schedule, penalty, length)
        if penalty > WEAK_PENALTY and not {"max_iter", "learning_rate_init"} & set(self.fixed):
            settings["max_iter"] = math.ceil(settings["max_iter"] / TRIAL_SPEEDUP)
            settings["learning_rate_init"] = self.estimator.learning_rate_init * TRIAL_SPEEDUP
        return settings

    def _fit_each(
        self, problem: Problem, tasks: Sequence[NetTask], settings: Sequence[Settings]
    ) -> list[FoldFit]:
        """Fit each task with its own settings. Those that differ only in `alpha` train together."""
        alike = defaultdict(list)
        for position, own in enumerate(settings):
            alike[tuple(item for item in own.items() if item[0] != "alpha")].append(position)
        fits: dict[int, FoldFit] = {}
        for shared, positions in alike.items():
            trainer = make_trainer(clone(self.estimator).set_params(**dict(shared)), problem)
            stack = [tasks[at]._replace(alpha=settings[at]["alpha"]) for at in positions]
            fits.update(zip(positions, trainer.fit_predict(problem, stack), strict=True))
        return [fits[position] for position in range(len(tasks))]
