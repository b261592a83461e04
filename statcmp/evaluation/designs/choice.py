"""From a user's settings to the design that they ask for."""

from typing import Any

import numpy as np

from statcmp.data.dataset import Dataset
from statcmp.errors import unknown_name
from statcmp.evaluation.comparison.parameters import CompareSettings
from statcmp.evaluation.designs.base import Design
from statcmp.evaluation.designs.cross_validation import CrossValidation, FiveByTwoF, FiveByTwoT
from statcmp.evaluation.designs.holdout import External, Holdout
from statcmp.evaluation.designs.own_splits import own_design
from statcmp.evaluation.designs.sites import Sites
from statcmp.evaluation.designs.split_half import SplitHalf
from statcmp.evaluation.designs.temporal import Temporal
from statcmp.models.folds import Fold

BY_TEST: dict[str, Any] = {
    design.name: design for design in (SplitHalf, CrossValidation, FiveByTwoT, FiveByTwoF, Holdout)
}


def plan_splits(
    y: np.ndarray,
    clusters: np.ndarray | None,
    *,
    test: str,
    seed: int,
    folds: int | None = None,
    repeats: int | None = None,
) -> Any:
    """Make the design of a named test, with stratified splits that keep clusters whole."""
    if test not in BY_TEST:
        raise unknown_name("test", test, BY_TEST)
    return BY_TEST[test].make(y, clusters, seed, folds, repeats)


def choose_design(dataset: Dataset, external: Dataset | None, settings: CompareSettings) -> Design:
    """Make the design that the settings ask for. An external table's rows follow those of `dataset`."""
    test, seed = settings.test or SplitHalf.name, settings.seed
    if external is not None:
        n_training, rows = len(dataset.y), np.arange(len(external.y))
        alone = External.on(Fold(rows[:0], rows, seed), external.y, external.clusters)
        lacks_a_class = len(np.unique(external.y)) < len(external.classes)
        fold = Fold(np.arange(n_training), n_training + rows, seed)
        return External((fold,), too_few_units=alone.too_few_units or lacks_a_class)
    if settings.site is not None:
        return Sites.by_column(dataset, settings.site, seed)
    if settings.time is not None:
        return Temporal.split(dataset, settings.time, settings.split_at, seed)
    if settings.cv is not None:
        return own_design(dataset, settings.cv, BY_TEST[test], seed)
    sizes = {"folds": settings.folds, "repeats": settings.repeats}
    return plan_splits(dataset.y, dataset.clusters, test=test, seed=seed, **sizes)


def parts_judged_apart(dataset: Dataset, settings: CompareSettings) -> dict[str, np.ndarray]:
    """Return the rows of each site or period, by a phrase for it; nothing if the splits are random."""
    if settings.site is not None:
        sites = Sites.by_column(dataset, settings.site, settings.seed)
        return {f"at site {name!r}": fold.test for name, fold in zip(sites.sites, sites.folds, strict=True)}
    if settings.time is not None:
        [fold] = Temporal.split(dataset, settings.time, settings.split_at, settings.seed).folds
        later = np.setdiff1d(np.arange(len(dataset.y)), fold.train)
        return {"of the earlier period": fold.train, "of the later period": later}
    return {}
