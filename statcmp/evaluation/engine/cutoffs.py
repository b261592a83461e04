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
    """Each model's threshold in each fold. `fit` fits the models to a plan over the rows of `dataset`.

    A model's risks for its own training rows are too sure of themselves, so held-out ones are used.
    """
    plan = _inner_plan(folds, dataset)
    weights = np.ones(len(dataset.y)) if dataset.weights is None else dataset.weights
    cutoffs = {}
    for model, fits in fit(plan).items():
        events = [
            np.vstack([one.probabilities[:, 1], weights[fold.test]])[:, dataset.y[fold.test] == 1]
            for one, fold in zip(fits, plan.folds, strict=True)
        ]
        by_fold = (np.hstack(events[at : at + plan.n_folds]) for at in range(0, len(events), plan.n_folds))
        cutoffs[model] = np.array([cutoff(risks, sensitivity, own) for risks, own in by_fold])
    return cutoffs


def cutoff(event_risks: np.ndarray, sensitivity: float, weights: np.ndarray | None = None) -> float:
    """The highest of these risks that a new event reaches with at least this probability, or the lowest.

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
    deals = base.deal_samples(samples, dataset.y, INNER_FOLDS, rng)
    if not deals:
        raise InputError("There are too few events to choose a threshold for a `sensitivity`.")
    inner = base.folds_of([fold.train for fold in folds], deals, rng)
    return InnerPlan(tuple(inner), len(folds), len(inner) // len(folds))
