"""A decision tree and a random forest that choose their own size."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from statcmp.models.folds import Fold, Problem
from statcmp.models.tuned.base import (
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

LEAF_SIZES = (1, 2, 5, 10, 20, 40, 80, 160, 320, 640)
DEPTHS = (1, 2, 3, 4, 5, 6, 8, 12, 20)
FEATURE_SHARES = (0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0)
TREES, TRIAL_TREES = 200, 30
PRIOR_ROWS = 4
LARGEST_INPUT = 1e30  # in standard deviations: beyond every split, and within the trees' float32


@dataclass(frozen=True)
class SmoothedTrees:
    """A fitted tree or forest whose probabilities are shrunk towards the classes' overall `shares`.

    The shares count as `PRIOR_ROWS` more rows in each leaf of a tree, or as one more tree in a forest.
    Unsmoothed trees give probabilities of 0, and a single such mistake would decide their log loss.
    """

    model: Any
    shares: np.ndarray

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        X = X.clip(-LARGEST_INPUT, LARGEST_INPUT)
        if hasattr(self.model, "tree_"):
            tree, leaves = self.model.tree_, self.model.apply(X)
            votes, shares = tree.weighted_n_node_samples[leaves, None] / PRIOR_ROWS, tree.value[leaves, 0]
        else:
            votes, shares = self.model.n_estimators, self.model.predict_proba(X)
        return (votes * shares + self.shares) / (votes + 1)


class _TunedTrees(TunedOnCodedRows):
    _n_inner: ClassVar[int]
    _settings: ClassVar[Settings]
    _trial_settings: ClassVar[Settings] = {}
    _fit_options: ClassVar[Settings] = {}

    def stated_settings(self) -> Settings:
        return self._settings | super().stated_settings()

    def _grids(self, total_weight: float, width: int) -> dict[str, Grid]:
        raise NotImplementedError

    def _tune(
        self, X: np.ndarray, weights: np.ndarray, problem: Problem, fold: Fold
    ) -> tuple[ProbabilityModel, Settings]:
        y, masks = problem.y[fold.train], validation_masks(problem, fold, self._n_inner)
        own = {name: value for name, value in self._settings.items() if name not in self.fixed}
        # Done once here, since cloning and checking the rows take as long as growing a small tree.
        shared = self.estimator.get_params() | own | {"random_state": fold.seed}
        X = X.astype(np.float32)

        def fit(rows: np.ndarray | slice, settings: Settings) -> SmoothedTrees:
            model = type(self.estimator)(**shared | settings)
            model.fit(X[rows], y[rows], unless_all_ones(weights[rows]), **self._fit_options)
            return SmoothedTrees(model, np.bincount(y[rows], weights[rows]) / weights[rows].sum())

        def loss(settings: Settings) -> float:
            fits = ((fit(~held, settings | self._trial_settings), held) for held in masks)
            return sum(summed_log_loss(y[at], model.predict_proba(X[at]), weights[at]) for model, at in fits)

        grids = self._grids(weights.sum(), X.shape[1])
        chosen = search_grids({name: grids[name] for name in self.free_settings()}, loss)
        return fit(slice(None), chosen), chosen


class TunedTree(_TunedTrees):
    """A `DecisionTreeClassifier` whose depth and smallest leaf size are tuned."""

    searched = ("max_depth", "min_samples_leaf")
    _n_inner = 5
    _settings: ClassVar[Settings] = {"criterion": "log_loss"}
    _fit_options: ClassVar[Settings] = {"check_input": False}

    def describe(self) -> str:
        family = "scikit-learn's CART decision tree, its leaves smoothed"
        return self._describe(family, describe_validation(self._n_inner))

    def _grids(self, total_weight: float, width: int) -> dict[str, Grid]:
        return {
            "max_depth": Grid.near(DEPTHS, np.log2(total_weight) / 3, reach=2),
            "min_samples_leaf": Grid.near(LEAF_SIZES, np.sqrt(total_weight), reach=2),
        }


class TunedForest(_TunedTrees):
    """A `RandomForestClassifier` whose smallest leaf size and number of columns at a split are tuned.

    Out-of-bag error would cut through groups, and small forests on inner folds cost no more.
    """

    searched = ("min_samples_leaf", "max_features")
    _n_inner = 3
    _settings: ClassVar[Settings] = {"n_estimators": TREES}
    _trial_settings: ClassVar[Settings] = {"n_estimators": TRIAL_TREES}

    def describe(self) -> str:
        family = "scikit-learn's random forest, its votes smoothed"
        return self._describe(family, describe_validation(self._n_inner))

    def _grids(self, total_weight: float, width: int) -> dict[str, Grid]:
        counts = sorted({max(round(share * width), 1) for share in FEATURE_SHARES})
        return {
            "min_samples_leaf": Grid(LEAF_SIZES, start=5),
            "max_features": Grid.near(counts, 1.5 * np.sqrt(width)),
        }
