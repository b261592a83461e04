"""Gradient boosting that chooses the size and the number of its trees."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np

from statcmp.models.folds import Fold, Problem
from statcmp.models.tuned.base import Predicts, TunedOnCodedRows
from statcmp.models.tuned.boosters import booster_for
from statcmp.models.tuned.validation import describe_validation, validation_masks
from statcmp.models.tuned.walk import LEAST_GAIN, LUCK, Ladder, Settings, walk_alone

N_INNER = 3
# Small leaves let a small table be split at all, and the penalty keeps them from overfitting.
SETTINGS = {"learning_rate": 0.2, "min_samples_leaf": 10, "l2_regularization": 1.0}
ROWS_PER_BIN, FEWEST_BINS, MOST_BINS = 8, 32, 255
# On a few thousand rows a tree's cost is the bins that it scans, so beyond this many they grow slowly.
AMPLE_BINS = 128
# Among many predictors, a share of them does as well and is faster. Among few, it would hide interactions.
COLUMN_SHARE, FEW_PREDICTORS = 1 / 3, 24
LEAVES = (2, 4, 8, 16, 32, 64, 128)
# In rounds times the learning rate: how often the loss is read, and when growth ends at the latest.
STAGE, LONGEST = 0.5, 100
PATIENCE = 3  # stages without gain, and more as the best stage grows later
LEAST_STAGE_GAIN = 0.1  # in summed log loss


class TunedBoosting(TunedOnCodedRows):
    """`estimator` is a `HistGradientBoostingClassifier`, of which only the `fixed` settings are read."""

    searched = ("max_leaf_nodes", "max_iter")

    def describe(self) -> str:
        settings = self.stated_settings()
        library = booster_for(settings).library
        parts = [f"{library}'s gradient boosting"]
        if library == "LightGBM":  # it estimates a leaf's rows from their Hessians
            parts.append("which keeps to the smallest leaf size only approximately")
        if "max_features" not in settings:
            parts.append(
                f"drawing {COLUMN_SHARE:.0%} of the columns if there are over {FEW_PREDICTORS} predictors"
            )
        if "max_bins" not in settings:
            parts.append(f"on {FEWEST_BINS} to {MOST_BINS} bins, according to the number of rows")
        return self._describe(", ".join(parts), describe_validation(N_INNER))

    def stated_settings(self) -> Settings:
        return SETTINGS | super().stated_settings()

    def _tune(self, X: np.ndarray, problem: Problem, fold: Fold) -> tuple[Predicts, Settings]:
        self.estimator._validate_params()  # LightGBM would take some wrong values in silence
        settings = (
            _sized_settings(len(X), len(problem.columns.names))
            | self.stated_settings()
            | {"random_state": fold.seed}
        )
        masks = validation_masks(problem, fold, N_INNER)
        booster = booster_for(settings)(X, problem.y[fold.train], masks, settings)
        step = math.ceil(STAGE / settings["learning_rate"])

        @cache
        def trial(leaves: int | None) -> tuple[float, int]:
            """The least loss, and the rounds that reach it."""
            if rounds := settings.get("max_iter"):
                return next(booster.stages({"max_leaf_nodes": leaves}, rounds)), rounds
            loss, n_stages = _best_stage(booster.stages({"max_leaf_nodes": leaves}, step))
            return loss, n_stages * step

        ladder = self._leaves(len(X), problem.n_classes)
        best = walk_alone({"max_leaf_nodes": ladder}, lambda own: trial(*own.values())[0], LUCK)
        best["max_iter"] = trial(best["max_leaf_nodes"])[1]
        return booster.fit(best), {name: best[name] for name in self.free_settings()}

    def _leaves(self, n_rows: int, n_classes: int) -> Ladder:
        if "max_leaf_nodes" in self.fixed:
            return Ladder.fixed(self.estimator.max_leaf_nodes)
        most = 2 ** (self.estimator.max_depth or len(LEAVES))
        # Each class has trees of its own, which learn from that class's few rows.
        likely = math.sqrt(n_rows / (n_classes - 1)) / 5
        return Ladder.near([leaves for leaves in LEAVES if leaves <= most], likely)


def _sized_settings(n_rows: int, n_predictors: int) -> Settings:
    bins = min(n_rows // ROWS_PER_BIN, max(AMPLE_BINS, math.isqrt(4 * n_rows)))
    return {
        "max_bins": min(max(bins, FEWEST_BINS), MOST_BINS),
        "max_features": COLUMN_SHARE if n_predictors > FEW_PREDICTORS else 1.0,
    }


def _best_stage(losses: Iterator[float]) -> tuple[float, int]:
    best, least = 0, math.inf
    for stage, loss in enumerate(islice(losses, round(LONGEST / STAGE)), start=1):
        if loss < least * (1 - LEAST_GAIN) - LEAST_STAGE_GAIN:
            best, least = stage, loss
        elif stage - best >= PATIENCE + best // 5:
            break
    return least, best
