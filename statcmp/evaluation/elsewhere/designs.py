"""The designs of work that was done elsewhere: saved folds, their scores alone, and scores by data set."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import as_text, counted
from statcmp.errors import InputError
from statcmp.evaluation.engine.designs.base import Cite, Design
from statcmp.evaluation.engine.designs.cross_validation import TRAINING_ROWS, CrossValidation
from statcmp.evaluation.engine.designs.one_test_set import Saved
from statcmp.evaluation.engine.designs.own_splits import MOST_SPLITS, Unjudged, design_of
from statcmp.evaluation.engine.designs.sites import HELD_OUT_SITE, Sites
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.findings import Finding, Severity
from statcmp.models.folds import Fold

FEWEST_ROWS_PER_FOLD = 3
SAVE_FOLDS = "Save the `row` and `fold` of a stratified cross-validation, or let `compare` fit the models."


@dataclass(frozen=True)
class PooledFits(Unjudged):
    """Each "fold" holds every row, so it pools many fits, or refits on one training set."""

    @property
    def phrase(self) -> str:
        return f"{counted(self.n_folds, 'set')} of predictions for the same {self.size:,} rows"

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        yield f"Scores were averaged over {self.phrase}."


@dataclass(frozen=True, kw_only=True)
class PartlyTested(CrossValidation):
    """Random splits of `n_rows`, some of which no split tested."""

    n_rows: int

    @cached_property
    def test_train_ratio(self) -> float:
        n_test = float(np.mean([len(fold.test) for fold in self.folds]))
        return n_test / (self.n_rows - n_test)

    @property
    def size(self) -> float:
        return self.n_rows


def saved_design(dataset: Dataset, saved: Predictions, stated: pd.DataFrame) -> tuple[Design, Predictions]:
    """The design that the saved splits allow, and the predictions of those that count.

    `stated` has a row for each split. Unless it says otherwise, each trained on all the rows that it did
    not test.
    """
    rows, n_splits = np.arange(len(dataset.y)), int(saved.folds[-1]) + 1
    if n_splits == 1:
        return Saved.on(Fold(rows[:0], rows, 0), dataset.y, dataset.clusters), saved
    if HELD_OUT_SITE in stated and saved.times_tested == 1:
        sites = Sites.on(saved.folds[np.argsort(saved.rows)], dataset.y, dataset.clusters, 0)
        return replace(sites, sites=tuple(map(as_text, stated[HELD_OUT_SITE])), column=HELD_OUT_SITE), saved
    if saved.times_tested == n_splits:
        cause = "Every repeat holds every row, so their spread shows nothing of the luck of the sample."
        return _pooled(rows, n_splits, cause), saved
    if saved.times_tested == 1 and (n_splits * FEWEST_ROWS_PER_FOLD > len(rows) or n_splits > MOST_SPLITS):
        cause = "The folds are too small to be scored, as in leave-one-out, and were pooled."
        return _pooled(rows, 1, cause), replace(saved, folds=np.zeros_like(rows))
    if n_splits > MOST_SPLITS:
        raise InputError(f"The table holds {n_splits:,} splits. Keep at most {MOST_SPLITS:,}.")
    tests = np.split(saved.rows, np.flatnonzero(np.diff(saved.folds)) + 1)
    splits = [(np.delete(rows, test), test) for test in tests]
    design = design_of(splits, dataset, "the saved table", CrossValidation, 0)
    if TRAINING_ROWS in stated.select_dtypes("number") and isinstance(design, CrossValidation):
        design = _with_training_sizes(design, stated[TRAINING_ROWS].to_numpy(), np.bincount(saved.folds))
    findings = [replace(finding, remedy=SAVE_FOLDS) for finding in design.findings]
    if len(design.folds) < n_splits:
        findings.append(repeated_splits(n_splits - len(design.folds)))
    lines: dict[bytes, np.ndarray] = {}  # those of the first split that tests these rows
    for at, test in enumerate(tests):
        lines.setdefault(test.tobytes(), np.flatnonzero(saved.folds == at))
    kept = [lines[fold.test.tobytes()] for fold in design.folds]
    folds = np.repeat(np.arange(len(kept)), list(map(len, kept)))
    return replace(design, findings=tuple(findings)), replace(saved.where(np.concatenate(kept)), folds=folds)


def _with_training_sizes(design: CrossValidation, n_train: np.ndarray, n_test: np.ndarray) -> Design:
    """The design of splits whose table may lack the rows that none of them tested."""
    sizes = (design.folds, 1, design.n_main)
    traits: dict[str, Any] = {"given_by": design.given_by, "tests_each_row": False}
    if np.ptp(n_train + n_test):
        finding = _no_valid_test("The splits did not train on just the rows that they did not test.")
        return Unjudged(*sizes, **traits, findings=(finding,))
    if not design.gives_verdicts:
        return design
    return PartlyTested(*sizes, **traits, n_rows=int(n_train[0] + n_test[0]))


def _no_valid_test(cause: str) -> Finding:
    message = f"{cause} No test has a known error rate there, so there is no verdict."
    return Finding("no_valid_test", message, SAVE_FOLDS, Severity.CRITICAL)


def _pooled(rows: np.ndarray, n_sets: int, cause: str) -> PooledFits:
    return PooledFits((Fold(rows[:0], rows, 0),) * n_sets, 1, n_sets, findings=(_no_valid_test(cause),))


def repeated_splits(n_splits: int) -> Finding:
    message = f"Left out as copies of earlier splits, so as not to count twice: {counted(n_splits, 'split')}."
    return Finding("repeated_splits", message, "Give each repeat a seed of its own.")
