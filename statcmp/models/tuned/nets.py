"""Tuning a net's penalty and, where the outcome has little noise, its number of epochs."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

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
    coordinate_search_batched,
    describe_validation,
    summed_log_loss,
    validation_folds,
)
from statcmp.models.weights import weights_or_ones

N_INNER = 3
# Per epoch, so that a penalty means the same in an inner fold with fewer batches.
PENALTIES = (0.03, 0.1, 0.3, 1, 2, 4, 8, 16, 32, 64, 128)
# Multiples of the automatic epochs. Longer training is tried only at a penalty up to WEAK_PENALTY.
EPOCH_MULTIPLES = Grid((1, 3), start=1)
WEAK_PENALTY = 1
# Above WEAK_PENALTY, dividing the epochs and multiplying the rate by this reaches about the same loss.
TRIAL_SPEEDUP = 3


class _Trial(NamedTuple):
    fold: int
    penalty: float
    epoch_multiple: int


class TunedNet(Tuned):
    """A net classifier whose penalty is tuned on inner folds. The trials of all folds train as stacks."""

    searched = ("alpha",)
    estimator: NetClassifier

    def fit(
        self, X: TableLike, y: Any, groups: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Tune by weighted log loss, leaving each group out whole, and then fit to all the rows."""
        problem = self._validate_training_data(X, y, groups, sample_weight)
        fold = self._whole_fold(problem)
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
        longest = EPOCH_MULTIPLES.values[-1]
        return f"{phrase}, which under a weak penalty could also choose {longest} times the epochs"

    def _choose(self, problem: Problem, folds: Sequence[Fold]) -> list[Settings]:
        """Search the penalty at the usual number of epochs, and then both together."""
        schedule_for = make_trainer(self.estimator, problem).schedule_for
        weights = weights_or_ones(problem)
        inner_tasks = [
            [NetTask.from_fold(problem, inner) for inner in validation_folds(problem, fold, N_INNER)]
            for fold in folds
        ]
        cached_losses: dict[_Trial, float] = defaultdict(float)

        def losses(active_folds: list[int], points: list[Settings]) -> list[float]:
            trials = [_Trial(fold, **point) for fold, point in zip(active_folds, points, strict=True)]
            new = [(t, task) for t in trials if t not in cached_losses for task in inner_tasks[t.fold]]
            settings = [self._trial_settings(schedule_for(len(task.fold.train)), t) for t, task in new]
            fits = self._fit_each(problem, [task for _, task in new], settings)
            for (trial, task), fit in zip(new, fits, strict=True):
                held = task.fold.test
                cached_losses[trial] += summed_log_loss(problem.y[held], fit.probabilities, weights[held])
            return [cached_losses[trial] for trial in trials]

        # More columns need a stronger penalty.
        penalties = Grid.near(PENALTIES, max(2 * math.sqrt(len(problem.columns.names)), 4))
        grids = [{"penalty": penalties, "epoch_multiple": Grid.fixed(1)}] * len(folds)
        searches = coordinate_search_batched(grids, losses, MIN_LOSS_GAIN)
        grids = [self._second_grids(search.best["penalty"]) for search in searches]
        searches = coordinate_search_batched(grids, losses, MIN_LOSS_GAIN)
        return [
            self._settings(schedule_for(len(fold.train)), **search.best)
            for fold, search in zip(folds, searches, strict=True)
        ]

    def _second_grids(self, penalty: float) -> dict[str, Grid]:
        multiples = (
            EPOCH_MULTIPLES if penalty <= WEAK_PENALTY and "max_iter" not in self.fixed else Grid.fixed(1)
        )
        return {"epoch_multiple": multiples, "penalty": Grid(PENALTIES, penalty)}

    def _settings(self, schedule: Schedule, penalty: float, epoch_multiple: int) -> Settings:
        """Turn a penalty per epoch and a multiple of the epochs into the classifier's parameters."""
        # Rounded, so that the reported alpha is the one fitted.
        settings: Settings = {"alpha": float(f"{penalty / schedule.n_batches:.2g}")}
        if "max_iter" not in self.fixed:
            settings["max_iter"] = schedule.n_epochs * epoch_multiple
        return settings

    def _trial_settings(self, schedule: Schedule, trial: _Trial) -> Settings:
        settings = self._settings(schedule, trial.penalty, trial.epoch_multiple)
        if trial.penalty > WEAK_PENALTY and not {"max_iter", "learning_rate_init"} & set(self.fixed):
            settings["max_iter"] = math.ceil(settings["max_iter"] / TRIAL_SPEEDUP)
            settings["learning_rate_init"] = self.estimator.learning_rate_init * TRIAL_SPEEDUP
        return settings

    def _fit_each(
        self, problem: Problem, tasks: Sequence[NetTask], settings: Sequence[Settings]
    ) -> list[FoldFit]:
        """Fit each task with its own settings. Those that differ only in `alpha` train together."""
        alike = defaultdict(list)
        for position, setting in enumerate(settings):
            alike[tuple(item for item in setting.items() if item[0] != "alpha")].append(position)
        fits: dict[int, FoldFit] = {}
        for shared, positions in alike.items():
            trainer = make_trainer(clone(self.estimator).set_params(**dict(shared)), problem)
            stack = [tasks[position]._replace(alpha=settings[position]["alpha"]) for position in positions]
            fits.update(zip(positions, trainer.fit_predict(problem, stack), strict=True))
        return [fits[position] for position in range(len(tasks))]
