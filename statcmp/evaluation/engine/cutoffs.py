"""The threshold that gives a wanted sensitivity, chosen from each fold's training rows alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from statcmp.data.dataset import Dataset
from statcmp.data.units import Units
from statcmp.errors import InputError
from statcmp.evaluation.designs import base
from statcmp.evaluation.engine.predictions import Plan
from statcmp.models.folds import Fold, FoldFit
from statcmp.stats.inputs import row_weights

INNER_FOLDS = 3


@dataclass(frozen=True)
class InnerPlan(Plan):
    """A cross-validation inside the training rows of each of some folds."""

    def fold_name(self, position: int) -> str:
        return f"the search for a threshold in training set {position // self.n_folds + 1}"


def cutoffs_for(
    sensitivity: float,
    folds: Sequence[Fold],
    dataset: Dataset,
    fit: Callable[[Plan], Mapping[str, Sequence[FoldFit]]],
) -> dict[str, np.ndarray]:
    """Return each model's threshold in each fold. `fit` fits the models to a plan over the rows of `dataset`.

    A model's risks for its own training rows are too sure of themselves, so held-out ones are used.
    """
    plan = _inner_plan(folds, dataset)
    weights = np.ones(len(dataset.y)) if dataset.weights is None else dataset.weights
    cutoffs = {}
    for model, fits in fit(plan).items():
        cutoffs[model] = np.empty(len(folds))
        for position in range(len(folds)):
            inner = slice(position * plan.n_folds, (position + 1) * plan.n_folds)
            rows = np.concatenate([fold.test for fold in plan.folds[inner]])
            risks = np.concatenate([own.probabilities[:, 1] for own in fits[inner]])
            is_event = dataset.y[rows] == 1
            cutoffs[model][position] = cutoff(risks[is_event], sensitivity, weights[rows][is_event])
    return cutoffs


def cutoff(event_risks: np.ndarray, sensitivity: float, weights: np.ndarray | None = None) -> float:
    """Return the highest of these risks that a new event reaches with this probability, or else the lowest.

    A new event falls below the k-th lowest of n with probability k / (n + 1). With `weights`, k is the
    total weight of those events, scaled to a mean of 1.

    >>> cutoff(np.arange(1, 20) / 20, 0.9)
    0.1
    >>> cutoff(np.arange(1, 20) / 20, 0.9, weights=np.repeat([1, 4], [10, 9]))
    0.2
    """
    order = np.argsort(event_risks)
    ranks = row_weights(weights, len(order))[order].cumsum()
    rank = int(np.searchsorted(ranks, (1 - sensitivity) * (len(order) + 1) + 1e-9))
    return float(event_risks[order[max(rank, 1) - 1]])


def _inner_plan(folds: Sequence[Fold], dataset: Dataset) -> InnerPlan:
    rng = np.random.default_rng([fold.seed for fold in folds])
    samples = [(fold.train, Units.among(fold.train, dataset.y, dataset.clusters)) for fold in folds]
    partitions = base.partition_samples(samples, dataset.y, INNER_FOLDS, rng)
    if not partitions:
        raise InputError("There are too few events to choose a threshold for a `sensitivity`.")
    inner = base.folds_from_partitions([fold.train for fold in folds], partitions, rng)
    return InnerPlan(tuple(inner), len(folds), len(inner) // len(folds))
