"""Gradient boosting that chooses the size and the number of its trees.

On a small table LightGBM grows a tree in a tenth of the time, which is what makes tuning affordable. But
on macOS it needs an OpenMP library from Homebrew, which then clashes with torch's own.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import islice
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from statcmp.models.folds import Fold, Problem
from statcmp.models.tuned.base import (
    LUCK,
    MIN_GAIN,
    Ladder,
    Predicts,
    Settings,
    TunedOnCodedRows,
    describe_validation,
    summed_log_loss,
    validation_masks,
    walk_alone,
)

MIN_ROUNDS = 30
LIGHTGBM_NAMES = {
    "learning_rate": "learning_rate",
    "max_iter": "num_iterations",
    "max_leaf_nodes": "num_leaves",
    "max_depth": "max_depth",
    "min_samples_leaf": "min_data_in_leaf",
    "l2_regularization": "lambda_l2",
    "max_features": "feature_fraction",  # drawn for each tree, where scikit-learn draws for each split
    "max_bins": "max_bin",
    "random_state": "seed",
}
N_INNER = 3
# Small leaves let a small table be split at all, and the penalty keeps them from overfitting.
SETTINGS = {"learning_rate": 0.2, "min_samples_leaf": 10, "l2_regularization": 1.0}
ROWS_PER_BIN, MIN_BINS, MAX_BINS = 8, 32, 255
# On a few thousand rows a tree's cost is the bins that it scans, so beyond this many they grow slowly.
AMPLE_BINS = 128
# Among many predictors, a share of them does as well and is faster. Among few, it would hide interactions.
COLUMN_SHARE, FEW_PREDICTORS = 1 / 3, 24
LEAVES = (2, 4, 8, 16, 32, 64, 128)
# In rounds times the learning rate: how often the loss is read, and when growth ends at the latest.
STAGE, LONGEST = 0.5, 100
PATIENCE = 3  # stages without gain, and more as the best stage grows later
MIN_STAGE_GAIN = 0.1  # in summed log loss


class ScikitLearnBooster:
    """The rows of one fold, and the masks of those that each inner fold holds out."""

    library = "scikit-learn"

    def __init__(self, X: np.ndarray, y: np.ndarray, masks: Sequence[np.ndarray], settings: Settings) -> None:
        self._X, self._y, self._masks, self._settings = X, y, masks, settings

    def stages(self, settings: Settings, step: int) -> Iterator[float]:
        """The summed loss of the held-out rows after every `step` more rounds, without end."""
        X, y, rounds = self._X, self._y, 0
        models = [self._model(settings | {"warm_start": True, "early_stopping": False}) for _ in self._masks]
        while True:
            # Every call of `fit` bins the rows afresh, so the rounds are grown in a few long runs.
            done, rounds = rounds, max(2 * rounds, step * math.ceil(MIN_ROUNDS / step))
            losses = np.zeros((rounds - done) // step)
            for model, held in zip(models, self._masks, strict=True):
                model.set_params(max_iter=rounds).fit(X[~held], y[~held])
                new = islice(model.staged_predict_proba(X[held]), done + step - 1, None, step)
                losses += [summed_log_loss(y[held], probabilities) for probabilities in new]
            yield from losses.tolist()

    def fit(self, settings: Settings) -> Predicts:
        return self._model(settings).fit(self._X, self._y)

    def _model(self, settings: Settings) -> HistGradientBoostingClassifier:
        return HistGradientBoostingClassifier(early_stopping=False).set_params(**self._settings | settings)


class LightGBMBooster:
    """As `ScikitLearnBooster`. The rows are binned once, for every inner fold and candidate."""

    library = "LightGBM"

    def __init__(self, X: np.ndarray, y: np.ndarray, masks: Sequence[np.ndarray], settings: Settings) -> None:
        import lightgbm

        n_classes = int(y.max()) + 1
        outcome = (
            {"objective": "multiclass", "num_class": n_classes} if n_classes > 2 else {"objective": "binary"}
        )
        # Left to choose its layout, LightGBM times both, and its sums could then differ between runs.
        running = {"num_threads": 1, "force_col_wise": True, "feature_pre_filter": False, "verbose": -1}
        self._shared = outcome | running | _translated(settings)
        self._rows = lightgbm.Dataset(X, y, params=self._shared).construct()
        self._parts = [[self._subset(~held), self._subset(held)] for held in masks]

    def stages(self, settings: Settings, step: int) -> Iterator[float]:
        boosters = [self._booster(settings, train).add_valid(held, "held") for train, held in self._parts]
        sizes = [held.num_data() for _, held in self._parts]
        while True:
            for booster in boosters:
                for _ in range(step):
                    booster.update()
            yield sum(
                booster.eval_valid()[0][2] * size for booster, size in zip(boosters, sizes, strict=True)
            )

    def fit(self, settings: Settings) -> Predicts:
        booster = self._booster(settings, self._rows)
        for _ in range(booster.params["num_iterations"]):
            booster.update()
        return _FittedLightGBM(booster.free_dataset())

    def _subset(self, mask: np.ndarray) -> Any:
        return self._rows.subset(np.flatnonzero(mask).tolist()).construct()

    def _booster(self, settings: Settings, rows: Any) -> Any:
        import lightgbm

        return lightgbm.Booster(self._shared | _translated(settings), rows)


class _FittedLightGBM:
    def __init__(self, booster: Any) -> None:
        self.booster = booster

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        shares = self.booster.predict(X, num_threads=1)
        return np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares


def _translated(settings: Settings) -> Settings:
    return {LIGHTGBM_NAMES[name]: value for name, value in settings.items() if value is not None}


def booster_for(settings: Settings) -> type[ScikitLearnBooster | LightGBMBooster]:
    """LightGBM wherever it runs and knows every setting."""
    is_known = settings.keys() <= LIGHTGBM_NAMES.keys() and settings.get("max_leaf_nodes", 2) is not None
    return LightGBMBooster if is_known and _lightgbm_runs() else ScikitLearnBooster


@cache
def _lightgbm_runs() -> bool:
    if sys.platform == "darwin":
        return False
    try:
        import_module("lightgbm")
    except OSError:  # a bare Linux image has no OpenMP library
        return False
    return True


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
            parts.append(f"on {MIN_BINS} to {MAX_BINS} bins, according to the number of rows")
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
        "max_bins": min(max(bins, MIN_BINS), MAX_BINS),
        "max_features": COLUMN_SHARE if n_predictors > FEW_PREDICTORS else 1.0,
    }


def _best_stage(losses: Iterator[float]) -> tuple[float, int]:
    best, least = 0, math.inf
    for stage, loss in enumerate(islice(losses, round(LONGEST / STAGE)), start=1):
        if loss < least * (1 - MIN_GAIN) - MIN_STAGE_GAIN:
            best, least = stage, loss
        elif stage - best >= PATIENCE + best // 5:
            break
    return least, best
