"""Gradient boosting that chooses the size and the number of its trees.

On a small table LightGBM grows a tree in a tenth of scikit-learn's time, which makes tuning affordable. But
on macOS it needs an OpenMP library from Homebrew, which then clashes with torch's own.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import islice
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from statcmp.errors import require
from statcmp.models.base import as_number, is_count
from statcmp.models.folds import Fold, Problem
from statcmp.models.tuned.base import (
    MIN_LOSS_GAIN,
    MIN_RELATIVE_GAIN,
    Grid,
    ProbabilityModel,
    Settings,
    TunedOnCodedRows,
    describe_validation,
    search_grids,
    summed_log_loss,
    validation_masks,
)
from statcmp.models.weights import unless_all_ones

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
# scikit-learn's ranges. LightGBM would take some values outside them in silence.
VALID_RANGES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "learning_rate": ("above 0", lambda x: as_number(x) > 0),
    "max_iter": ("a whole number from 1", is_count),
    "max_leaf_nodes": ("a whole number from 2, or None", lambda x: x is None or is_count(x, 2)),
    "max_depth": ("a whole number from 1, or None", lambda x: x is None or is_count(x)),
    "min_samples_leaf": ("a whole number from 1", is_count),
    "l2_regularization": ("0 or more", lambda x: as_number(x) >= 0),
    "max_features": ("a float above 0 and at most 1.0", lambda x: not is_count(x) and 0 < as_number(x) <= 1),
    "max_bins": ("a whole number from 2 to 255", lambda x: is_count(x, 2) and x <= 255),
}
N_INNER = 3
# Small leaves let a small table be split at all, and the penalty keeps them from overfitting.
DEFAULT_SETTINGS = {"learning_rate": 0.2, "min_samples_leaf": 10, "l2_regularization": 1.0}
ROWS_PER_BIN, MIN_BINS, MAX_BINS = 8, 32, 255
# On a few thousand rows a tree's cost is the bins that it scans, so beyond this many they grow only as 2√n.
AMPLE_BINS = 128
# Among many predictors, a share of them does as well and is faster. Among few, it would hide interactions.
COLUMN_SHARE, FEW_PREDICTORS = 1 / 3, 24
LEAVES = (2, 4, 8, 16, 32, 64, 128)
# The validation loss is checked every ceil(0.5 / learning_rate) rounds, up to 100 / learning_rate.
CHECK_INTERVAL, MAX_CHECKS = 0.5, 200
PATIENCE = 3  # checks without gain, and more the later the best one came
MIN_CHECK_GAIN = 0.1  # in summed log loss


class ScikitLearnBooster:
    """Boosting on one fold's rows by scikit-learn. `masks` mark the rows that each inner fold holds out."""

    library = "scikit-learn"

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        masks: Sequence[np.ndarray],
        settings: Settings,
    ) -> None:
        self._X, self._y, self._weights, self._masks, self._settings = X, y, weights, masks, settings

    def validation_losses(self, settings: Settings, step: int) -> Iterator[float]:
        """Yield the held-out rows' weighted sum of log losses after every `step` more rounds, without end."""
        X, y, weights, rounds = self._X, self._y, self._weights, 0
        models = [self._model(settings | {"warm_start": True, "early_stopping": False}) for _ in self._masks]
        while True:
            # Every call of `fit` bins the rows afresh, so the rounds are grown in a few long runs.
            done, rounds = rounds, max(2 * rounds, step * math.ceil(MIN_ROUNDS / step))
            losses = np.zeros((rounds - done) // step)
            for model, held in zip(models, self._masks, strict=True):
                model.set_params(max_iter=rounds).fit(X[~held], y[~held], unless_all_ones(weights[~held]))
                new = islice(model.staged_predict_proba(X[held]), done + step - 1, None, step)
                losses += [summed_log_loss(y[held], probabilities, weights[held]) for probabilities in new]
            yield from losses.tolist()

    def fit(self, settings: Settings) -> ProbabilityModel:
        return self._model(settings).fit(self._X, self._y, unless_all_ones(self._weights))

    def _model(self, settings: Settings) -> HistGradientBoostingClassifier:
        return HistGradientBoostingClassifier(early_stopping=False).set_params(**self._settings | settings)


class LightGBMBooster:
    """Boosting on one fold's rows by LightGBM, which bins them once for every inner fold and candidate."""

    library = "LightGBM"

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        masks: Sequence[np.ndarray],
        settings: Settings,
    ) -> None:
        import lightgbm

        n_classes = int(y.max()) + 1
        outcome = (
            {"objective": "multiclass", "num_class": n_classes} if n_classes > 2 else {"objective": "binary"}
        )
        # Left to choose its layout, LightGBM times both, and its sums could then differ between runs.
        execution = {"num_threads": 1, "force_col_wise": True, "feature_pre_filter": False, "verbose": -1}
        self._shared = outcome | execution | _lightgbm_parameters(settings)
        self._rows = lightgbm.Dataset(X, y, weight=unless_all_ones(weights), params=self._shared).construct()
        self._parts = [[self._subset(~held), self._subset(held)] for held in masks]
        self._held_weights = [weights[held].sum() for held in masks]

    def validation_losses(self, settings: Settings, step: int) -> Iterator[float]:
        boosters = [self._booster(settings, train).add_valid(held, "held") for train, held in self._parts]
        while True:
            for booster in boosters:
                for _ in range(step):
                    booster.update()
            # Each result is (data name, metric name, value, higher is better).
            mean_losses = (booster.eval_valid()[0][2] for booster in boosters)
            yield sum(mean * total for mean, total in zip(mean_losses, self._held_weights, strict=True))

    def fit(self, settings: Settings) -> ProbabilityModel:
        booster = self._booster(settings, self._rows)
        for _ in range(settings["max_iter"]):
            booster.update()
        return _FittedLightGBM(booster.free_dataset())

    def _subset(self, mask: np.ndarray) -> Any:
        return self._rows.subset(np.flatnonzero(mask).tolist()).construct()

    def _booster(self, settings: Settings, rows: Any) -> Any:
        import lightgbm

        return lightgbm.Booster(self._shared | _lightgbm_parameters(settings), rows)


@dataclass(frozen=True)
class _FittedLightGBM:
    booster: Any

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        probabilities = self.booster.predict(X, num_threads=1)
        return (
            np.column_stack([1 - probabilities, probabilities]) if probabilities.ndim == 1 else probabilities
        )


def _lightgbm_parameters(settings: Settings) -> Settings:
    return {LIGHTGBM_NAMES[name]: value for name, value in settings.items() if value is not None}


def booster_for(settings: Settings) -> type[ScikitLearnBooster | LightGBMBooster]:
    """Return LightGBM's booster wherever it runs and knows every setting, and else scikit-learn's."""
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
    """Gradient boosting whose numbers of leaves and of trees are tuned.

    `estimator` is a `HistGradientBoostingClassifier`, of which only the `fixed` settings are read.
    """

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
        return DEFAULT_SETTINGS | super().stated_settings()

    def _tune(
        self, X: np.ndarray, weights: np.ndarray, problem: Problem, fold: Fold
    ) -> tuple[ProbabilityModel, Settings]:
        total_weight = round(weights.sum())
        settings = _sized_settings(total_weight, len(problem.columns.names)) | self.stated_settings()
        settings["random_state"] = fold.seed
        for name, (expected, is_valid) in VALID_RANGES.items():
            require(name not in settings or is_valid(settings[name]), name, settings.get(name), expected)
        masks = validation_masks(problem, fold, N_INNER)
        booster = booster_for(settings)(X, problem.y[fold.train], weights, masks, settings)
        step = math.ceil(CHECK_INTERVAL / settings["learning_rate"])

        @cache
        def trial(leaves: int | None) -> tuple[float, int]:
            """Return the least validation loss with this many leaves, and the rounds that reach it."""
            if rounds := settings.get("max_iter"):
                return next(booster.validation_losses({"max_leaf_nodes": leaves}, rounds)), rounds
            loss, n_checks = _best_check(booster.validation_losses({"max_leaf_nodes": leaves}, step))
            return loss, n_checks * step

        grid = self._leaf_grid(weights.sum(), problem.n_classes)
        best = search_grids(
            {"max_leaf_nodes": grid}, lambda tried: trial(tried["max_leaf_nodes"])[0], MIN_LOSS_GAIN
        )
        best["max_iter"] = trial(best["max_leaf_nodes"])[1]
        return booster.fit(best), {name: best[name] for name in self.free_settings()}

    def _leaf_grid(self, total_weight: float, n_classes: int) -> Grid:
        if "max_leaf_nodes" in self.fixed:
            return Grid.fixed(self.estimator.max_leaf_nodes)
        max_leaves = 2**self.estimator.max_depth if self.estimator.max_depth else LEAVES[-1]
        # Each class has trees of its own, which learn from that class's few rows.
        initial_leaves = math.sqrt(total_weight / (n_classes - 1)) / 5
        return Grid.near([leaves for leaves in LEAVES if leaves <= max_leaves], initial_leaves)


def _sized_settings(n_rows: int, n_predictors: int) -> Settings:
    """Return the number of bins and the share of columns that suit a table of this size."""
    bins = min(n_rows // ROWS_PER_BIN, max(AMPLE_BINS, math.isqrt(4 * n_rows)))
    return {
        "max_bins": min(max(bins, MIN_BINS), MAX_BINS),
        "max_features": COLUMN_SHARE if n_predictors > FEW_PREDICTORS else 1.0,
    }


def _best_check(losses: Iterator[float]) -> tuple[float, int]:
    """Read losses until they stop falling, and return the least with the number of its check."""
    best, least = 0, math.inf
    for check, loss in enumerate(islice(losses, MAX_CHECKS), start=1):
        if loss < least * (1 - MIN_RELATIVE_GAIN) - MIN_CHECK_GAIN:
            best, least = check, loss
        elif check - best >= PATIENCE + best // 5:
            break
    return least, best
