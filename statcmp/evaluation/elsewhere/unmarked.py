"""Signs that a table without folds is no single test set: it repeats its patients, or holds training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln, logsumexp

from statcmp.data.roles.kinds import names_patients
from statcmp.data.roles.questions import Question
from statcmp.evaluation.elsewhere.conventions import DATASET, named

FEWEST_PATIENTS = 20  # in a repeat; shorter patterns come from matching by design
FEWEST_IN_A_FOLD = 8
USUAL_FOLDS = (3, 4, 5, 10)
CHANCE = 1e-5  # a pattern likelier than this in independent rows is no sign
SAMPLE = ("set|subset|split|sample|partition|phase|data ?set",)
ANSWERS = (
    "If it is a cross-validation, name its columns with `row`, `fold` and `repeat`. If patients have several "
    "rows, name theirs with `groups`. Otherwise set `fold` to 'none'."
)


def repeated_patients(others: pd.DataFrame, y: np.ndarray) -> Iterator[Question]:
    """At most one question. `others` are the columns with no job."""
    for name, column in others.items():
        sizes = column.value_counts()
        sizes = sizes[sizes > 0].to_numpy()
        if len(sizes) < FEWEST_PATIENTS or sizes.mean() < 1.5:
            continue
        outcomes = pd.Series(y).groupby(column.to_numpy())
        if outcomes.nunique().max() > 1:
            continue
        is_cut_from_it = column.dtype.kind in "fi" and np.count_nonzero(np.diff(outcomes.first())) <= 2
        # A patient's visits are grouped anyway, and an outcome may be a range of a measurement.
        if np.ptp(sizes) and (names_patients(column) or is_cut_from_it):
            continue
        by_chance = logsumexp(np.outer(sizes, np.log(np.bincount(y) / len(y))), axis=1).sum()
        if by_chance < np.log(CHANCE):
            doubt = (
                f"Values of {name!r} recur, each with one outcome, as if patients were in the table again."
            )
            yield Question(str(name), f"{doubt} {ANSWERS}")
            return


def repeated_outcomes(target: str, y: np.ndarray) -> Iterator[Question]:
    """Repeats without a column still show: each has the same class counts, and stratified folds nearly so."""
    sizes = np.arange(2, len(y) + 1)
    even = [
        size for size in sizes[len(y) % sizes == 0].tolist() if not np.ptp(_counts(y, size, 1), axis=0).any()
    ]
    if not even or even[0] < FEWEST_PATIENTS:
        return
    for size in even:
        is_copied = size < len(y) and (y.reshape(-1, size) == y[:size]).all()
        chances = [_log_orders(np.bincount(y[:size])) - _log_orders(np.bincount(y))] if is_copied else []
        chances += [_log_chance(_counts(y, size, n_folds)) for n_folds in (1, *USUAL_FOLDS)]
        if min(chances) < np.log(CHANCE):
            doubt = (
                f"The classes of {target!r} are spread more evenly down the table than chance would have it, "
                "as by the folds and repeats of a cross-validation."
            )
            yield Question(target, f"{doubt} {ANSWERS}")
            return


def _counts(y: np.ndarray, repeat_size: int, n_folds: int) -> np.ndarray:
    """Folds by classes, were the table made of such repeats. Larger folds come first, as in scikit-learn."""
    fold = np.sort(np.arange(repeat_size) % n_folds)
    folds = (np.arange(len(y) // repeat_size)[:, None] * n_folds + fold).ravel()
    n_classes = y.max() + 1
    return np.bincount(folds * n_classes + y, minlength=(folds[-1] + 1) * n_classes).reshape(-1, n_classes)


def _log_chance(counts: np.ndarray) -> float:
    """About how likely shuffled rows are to give every fold each class within one of the others."""
    spread = np.ptp(counts, axis=0)
    if spread.max() > 1 or counts.sum(axis=1).min() < FEWEST_IN_A_FOLD:
        return 0
    n_such_tables = len(counts) * np.log(2) * spread[1:].sum()
    return n_such_tables + _log_orders(counts).sum() - _log_orders(counts.sum(axis=0))


def _log_orders(counts: np.ndarray) -> Any:
    """The log of the number of orders that rows with these class counts can take."""
    return gammaln(counts.sum(axis=-1) + 1) - gammaln(counts + 1).sum(axis=-1)


def marks_training_rows(column: pd.Series) -> bool:
    labels = pd.Series(column.dropna().unique()).astype(str).str.casefold()
    return bool(labels.str.match("train").any() and labels.str.match("test|val|hold").any())


def training_rows(others: pd.DataFrame) -> Iterator[Question]:
    for name in named(others, *SAMPLE):
        if marks_training_rows(others[name]):
            text = (
                f"{name!r} marks some rows as training rows, which flatter a model. Keep only the others, "
                f"or set `subgroup` to {name!r} to see each part."
            )
            yield Question(name, text)


def several_datasets(others: pd.DataFrame) -> Iterator[Question]:
    """Pooled, data sets with different shares of events can reverse a verdict that holds in each."""
    for name in named(others, *DATASET):
        if others[name].nunique() > 1 and not marks_training_rows(others[name]):
            text = (
                f"{name!r} seems to name several data sets, which must not be pooled. Score each one and use "
                f"`compare_scores`; or, if they are parts of one test set, set `subgroup` to {name!r}."
            )
            yield Question(name, text)
