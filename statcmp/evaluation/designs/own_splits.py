"""The user's own splits: a scikit-learn splitter, a list of splits, or a column of fold numbers."""

import copy
import inspect
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import folded, match
from statcmp.errors import InputError, quoted
from statcmp.evaluation.designs import base
from statcmp.evaluation.designs.base import Design, PairedTest
from statcmp.evaluation.designs.cross_validation import CrossValidation
from statcmp.evaluation.designs.holdout import Holdout
from statcmp.findings import Finding, Severity

MAX_SPLITS = 2_000
NEVER_TESTED = ("-1", "train", "training")

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Unjudged(CrossValidation):
    """Splits for which no test has a measured error rate. They give scores alone."""

    name: ClassVar[str] = "unjudged"
    test: ClassVar[PairedTest] = PairedTest("none", "no test")

    @property
    def gives_verdicts(self) -> bool:
        return False


def own_design(dataset: Dataset, cv: Any, kind: type[CrossValidation], seed: int) -> Design:
    """Make a design from the user's `cv`."""
    source, given = _given_splits(dataset, cv, seed)
    splits = list(islice(given, MAX_SPLITS + 1))
    return design_of(splits, dataset, source, kind, seed)


def design_of(
    splits: list[Split], dataset: Dataset, source: str, kind: type[CrossValidation], seed: int
) -> Design:
    """Make the design that these splits allow: a test set, `kind` of cross-validation, or scores alone."""
    _check_splits(splits, dataset, source)
    runs = _partitions(splits, len(dataset.y))
    if runs:
        splits = [split for run in _distinct_runs(runs) for split in run]
    else:
        splits = list({(train.tobytes(), test.tobytes()): (train, test) for train, test in splits}.values())
    folds = tuple(base.folds_with_seeds(splits, np.random.default_rng(seed)))
    if len(folds) == 1:
        return Holdout.on(folds[0], dataset.y, dataset.clusters, chosen=f"chosen by {source}")
    n_folds = len(runs[0]) if runs else len(folds)
    sizes = (folds, len(folds) // n_folds, n_folds)
    traits: dict[str, Any] = {"given_by": source, "tests_each_row": bool(runs)}
    if reason := _why_no_verdict(splits, dataset):
        message = (
            f"The splits of {source} {reason}. No test has a known error rate there, so there is no verdict."
        )
        remedy = (
            "Use `folds`, `time` for an order in time, or `site` for centres. For one test set, give the "
            "other rows the fold “train”."
        )
        return Unjudged(
            *sizes, **traits, findings=(Finding("no_valid_test", message, remedy, Severity.CRITICAL),)
        )
    return kind(*sizes, **traits).with_test_folds(dataset.y, dataset.clusters, seed)


def _given_splits(dataset: Dataset, cv: Any, seed: int) -> tuple[str, Iterator[Split]]:
    """Return a phrase that names the source of the splits, and the splits."""
    if isinstance(cv, str):
        column = match("`cv` column", cv, list(dataset.table))
        return f"the column “{dataset.label(column)}”", _by_column(dataset.table[column])
    if hasattr(cv, "test_fold"):  # a PredefinedSplit
        return type(cv).__name__, _by_position(dataset, cv.split())
    if hasattr(cv, "split"):
        return type(cv).__name__, _by_splitter(dataset, cv, seed)
    if isinstance(cv, Sized) and len(cv) == dataset.flow[0][1] and np.isscalar(next(iter(cv))):  # type: ignore[call-overload]
        return "the given fold numbers", _by_column(pd.Series(np.asarray(cv)[dataset.rows - 1]))
    return "a list of splits", _by_position(dataset, cv)


def _by_column(column: pd.Series) -> Iterator[Split]:
    numbers, labels = pd.factorize(column, sort=True)
    names = [folded(label) for label in labels]
    if (
        len(names) == 2
        and labels.dtype.kind == "O"
        and not any(n in NEVER_TESTED or n[-1].isdigit() for n in names)
    ):
        raise InputError(
            f"`cv` has the two values {quoted(labels)}. If one marks the rows to learn from, rename it "
            "'train'. If they are two folds, number them 1 and 2."
        )
    for number, label in enumerate(labels):
        if folded(label) not in NEVER_TESTED:
            yield np.flatnonzero(numbers != number), np.flatnonzero(numbers == number)


def _by_position(dataset: Dataset, splits: Iterable[Any]) -> Iterator[Split]:
    """Renumber splits of the table as it was given, some of whose rows may have been left out since."""
    n_given = dataset.flow[0][1]
    now_at = np.full(n_given, -1)
    now_at[dataset.rows - 1] = np.arange(len(dataset.rows))
    try:
        for train, test in splits:
            train, test = now_at[np.asarray(train)], now_at[np.asarray(test)]
            yield train[train >= 0], test[test >= 0]
    except TypeError, ValueError, IndexError:
        raise InputError(
            "`cv` must be a splitter, the name of a column of folds, or a list of (training, test) "
            f"positions among the table's {n_given:,} rows."
        ) from None


def _by_splitter(dataset: Dataset, splitter: Any, seed: int) -> Iterator[Split]:
    splitter, name = copy.deepcopy(splitter), type(splitter).__name__
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    groups = {"groups": _groups(dataset)} if _takes_groups(splitter) else {}
    try:
        for train, test in splitter.split(dataset.X, dataset.y, **groups):
            yield np.asarray(train, np.intp), np.asarray(test, np.intp)
    except ValueError as error:
        remedy = " Name the column of groups with `groups`." if groups and dataset.clusters is None else ""
        raise InputError(f"{name} cannot split this table: {' '.join(str(error).split())}{remedy}") from None


def _takes_groups(splitter: Any) -> bool:
    # All of scikit-learn's splitters have the argument, and most warn if they are given it.
    if type(splitter).split.__module__.startswith("sklearn."):
        return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))
    return "groups" in inspect.signature(splitter.split).parameters


def _groups(dataset: Dataset) -> np.ndarray | None:
    """Return the user's own group labels if they name the clusters: a splitter depends on their order."""
    if dataset.groups is not None and dataset.clusters is not None:
        values = dataset.table[dataset.groups]
        if not values.hasnans and values.nunique() == dataset.clusters.max() + 1:
            return np.asarray(values)
    return dataset.clusters


def _check_splits(splits: list[Split], dataset: Dataset, source: str) -> None:
    if not 0 < len(splits) <= MAX_SPLITS:
        count = f"over {MAX_SPLITS:,}" if splits else "no"
        raise InputError(
            f"`cv`: {source} gives {count} splits. Give from 1 to {MAX_SPLITS:,}, or use `folds`."
        )
    for number, (train, test) in enumerate(splits, start=1):
        where = f"Split {number} of {source}"
        if not len(test) or np.isin(test, train).any():
            raise InputError(f"{where} must test on some rows, and on none that it trains on.")
        if absent := set(range(len(dataset.classes))) - set(np.unique(dataset.y[train]).tolist()):
            raise InputError(
                f"{where} has no row of class {dataset.classes[min(absent)]!r} to train on. "
                "Use a stratified splitter, or `folds`."
            )
        if dataset.clusters is not None and np.isin(dataset.clusters[test], dataset.clusters[train]).any():
            raise InputError(f"{where} puts {_related_rows(dataset)}")


def _related_rows(dataset: Dataset) -> str:
    leak = "in both training and test, which would flatter every model"
    remedy = "Use StratifiedGroupKFold, which is given them as groups, or `folds`"
    if dataset.groups is None:
        return f"copies of one row {leak}. {remedy}; or say `copies='apart'` if they are different patients."
    copies = ", or copies of one row," if dataset.n_copies else ""
    return f"rows of one {dataset.groups!r}{copies} {leak}. {remedy}."


def _partitions(splits: list[Split], n_rows: int) -> list[list[Split]]:
    """Group the splits into equal runs that each test every row once; empty if that cannot be done."""
    ends = np.cumsum([len(test) for _, test in splits])
    size = int(np.searchsorted(ends, n_rows)) + 1
    runs = [splits[start : start + size] for start in range(0, len(splits), size)]
    for run in runs:
        tested = np.bincount(np.concatenate([test for _, test in run]), minlength=n_rows)
        if len(run) < size or (tested != 1).any():
            return []
    return runs


def _distinct_runs(runs: list[list[Split]]) -> list[list[Split]]:
    return list({frozenset(np.sort(test).tobytes() for _, test in run): run for run in runs}.values())


def _why_no_verdict(splits: list[Split], dataset: Dataset) -> str:
    """Say why no test is valid for these splits, or return an empty string if one is."""
    n_rows = len(dataset.y)
    if any(len(train) + len(test) != n_rows for train, test in splits):
        return "do not train on just the rows that they do not test"
    shares = [len(train) / n_rows for train, _ in splits]
    if np.mean(shares) < 0.45 or min(shares) < 0.35:  # two folds of whole groups are seldom exact halves
        return "train on less than half of the rows"
    if any(len(np.unique(dataset.y[test])) < len(dataset.classes) for _, test in splits):
        return "include test folds that lack a class"
    return ""
