"""The threshold that gives a wanted sensitivity, chosen from each fold's training rows alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import floor

import numpy as np

from statcmp.data.dataset import Dataset
from statcmp.data.units import Units
from statcmp.errors import InputError
from statcmp.evaluation.designs import base
from statcmp.evaluation.engine.predictions import Plan
from statcmp.models.folds import Fold, FoldFit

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
    is_event = [dataset.y[fold.test] == 1 for fold in plan.folds]
    cutoffs = {}
    for model, fits in fit(plan).items():
        risks = [one.probabilities[events, 1] for one, events in zip(fits, is_event, strict=True)]
        by_fold = (risks[start : start + plan.n_folds] for start in range(0, len(risks), plan.n_folds))
        cutoffs[model] = np.array([cutoff(np.concatenate(parts), sensitivity) for parts in by_fold])
    return cutoffs


def cutoff(event_risks: np.ndarray, sensitivity: float) -> float:
    """The highest of these risks that a new event reaches with at least this probability, or the lowest.

    A new event falls below the k-th lowest of n with probability k / (n + 1).

    >>> cutoff(np.arange(1, 20) / 20, 0.9)
    0.1
    """
    rank = floor(round((1 - sensitivity) * (len(event_risks) + 1), 9))
    return float(np.sort(event_risks)[max(rank, 1) - 1])


def _inner_plan(folds: Sequence[Fold], dataset: Dataset) -> InnerPlan:
    rng = np.random.default_rng([fold.seed for fold in folds])
    samples = [(fold.train, Units.among(fold.train, dataset.y, dataset.clusters)) for fold in folds]
    deals = base.deal_samples(samples, dataset.y, INNER_FOLDS, rng)
    if not deals:
        raise InputError("There are too few events to choose a threshold for a `sensitivity`.")
    inner = base.folds_of([fold.train for fold in folds], deals, rng)
    return InnerPlan(tuple(inner), len(folds), len(inner) // len(folds))
