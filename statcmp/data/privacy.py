"""Hiding rare levels, which might identify a patient, from everything that is made from a data set.

A rare level gets a neutral name in the `Dataset` itself, so that no table, figure or finding can quote it.
Its code and its place among the levels stay, and with them every number.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress, count

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import MIN_CELL_COUNT, NO, YES, folded
from statcmp.data.reading.levels import as_categorical, match_levels

POOLED = "rare levels"


def hide_rare_levels(dataset: Dataset, weights: np.ndarray | None = None) -> Dataset:
    """Rename each level or outcome label that fewer than three rows, or only one patient, hold.

    Call it again when rows have been left out, or with `weights` if a row stands for several cases.
    """
    hidden, X = {}, dataset.X.copy(deep=False)
    for name in map(str, X.select_dtypes("category")):
        levels = real_levels(dataset, name)
        hidden[name] = _neutral_names(levels, X[name].cat.codes.to_numpy(), dataset, weights)
        if hidden[name] or name in dataset.hidden:
            X[name] = X[name].cat.rename_categories([hidden[name].get(level, level) for level in levels])
    labels, classes = list(dataset.class_of), dataset.classes
    shown = hidden[dataset.target] = _neutral_names(labels, _label_codes(dataset), dataset, weights)
    if shown or dataset.target in dataset.hidden:
        classes = tuple(
            " or ".join(shown.get(label, label) for label in labels if dataset.class_of[label] == code)
            for code in range(len(classes))
        )
    return replace(dataset, X=X, classes=classes, hidden={name: own for name, own in hidden.items() if own})


def pool_rare_levels(dataset: Dataset) -> Dataset:
    """Merge each predictor's hidden levels into one, for the analyses that hand over a model.

    A stored model cannot name them. So it gives the pooled level to any level that it does not know, as
    scikit-learn's `OneHotEncoder` does with its infrequent category.
    """
    hidden, X = dict(dataset.hidden), dataset.X.copy(deep=False)
    for name in hidden.keys() & set(X.columns):
        rare = list(hidden[name].values())
        column = X[name] if POOLED in X[name].cat.categories else X[name].cat.add_categories(POOLED)
        X[name] = column.mask(column.isin(rare), POOLED).cat.remove_categories(rare)
        hidden[name] = dict.fromkeys(hidden[name], POOLED)
    return replace(dataset, X=X, hidden=hidden)


def _label_codes(dataset: Dataset) -> np.ndarray:
    """Return the position in `class_of` of each row's outcome label."""
    labels = list(dataset.class_of)
    if len(labels) <= len(dataset.classes):
        return pd.Index(dataset.class_of.values()).get_indexer(dataset.y)
    column = as_categorical(dataset.table[dataset.target]).cat
    return pd.Index(labels).get_indexer(match_levels(labels, list(column.categories)))[column.codes]


def _neutral_names(
    levels: Sequence[str], codes: np.ndarray, dataset: Dataset, weights: np.ndarray | None
) -> dict[str, str]:
    """Map each rare level to a placeholder such as `rare level 1`."""
    if is_yes_or_no(levels):
        return {}
    slots = codes.astype(np.intp) + 1  # missing cells take slot 0
    is_rare = np.bincount(slots, weights, minlength=len(levels) + 1) < MIN_CELL_COUNT
    if dataset.groups is not None and dataset.clusters is not None and weights is None:
        # Note any one patient for each level. It is that patient's alone if no row has a different one.
        some_patient = np.zeros(len(is_rare), dtype=np.intp)
        some_patient[slots] = dataset.clusters
        is_rare |= np.bincount(slots, dataset.clusters != some_patient[slots], minlength=len(is_rare)) == 0
    taken = set(levels)
    names = (name for number in count(1) if (name := f"rare level {number}") not in taken)
    return {level: next(names) for level in compress(levels, is_rare[1:])}


def is_yes_or_no(levels: Collection[str]) -> bool:
    """Tell whether the levels are yes and no, where hiding one name would hide nothing."""
    return len(levels) <= 2 and {folded(level) for level in levels} <= YES | NO


def real_levels(dataset: Dataset, column: str) -> list[str]:
    """Return a predictor's levels under their real names, which must not be displayed."""
    real = {shown: level for level, shown in dataset.hidden.get(column, {}).items()}
    return [real.get(level, level) for level in dataset.X[column].cat.categories]


def shown_level(dataset: Dataset, column: str, level: str) -> str:
    """Return the name to display for a level or outcome label: its placeholder, if it is rare."""
    return dataset.hidden.get(column, {}).get(level, level)
