"""Checks of users' arrays that need NumPy alone, so that workers can import them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from statcmp.errors import InputError

ROUNDING_PER_CLASS = 0.02  # saved probabilities are often rounded


def floats(values: ArrayLike, name: str) -> np.ndarray:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers.") from None


def as_pvalues(values: ArrayLike) -> np.ndarray:
    pvalues = floats(values, "pvalues")
    if pvalues.ndim != 1 or ((pvalues < 0) | (pvalues > 1)).any():
        raise InputError("pvalues must be a flat list of numbers between 0 and 1.")
    return pvalues


def check_row_order(*columns: object) -> None:
    """Rows are paired by position, so pandas objects must not list the same rows in different orders."""
    found: list[Any] = [getattr(column, "index", None) for column in columns]
    indexes = [index for index in found if hasattr(index, "equals")]
    for position, index in enumerate(indexes):
        for earlier in indexes[:position]:
            if len(index) == len(earlier) and not index.equals(earlier) and set(index) == set(earlier):
                raise InputError(
                    "Two inputs have the same index in different orders. Align them with .loc[y.index], "
                    "or pass .to_numpy() if their rows already match by position."
                )


def check_sums(probabilities: np.ndarray) -> None:
    """`probabilities` is rows by classes."""
    if (np.abs(probabilities.sum(axis=1) - 1) > ROUNDING_PER_CLASS * probabilities.shape[1]).any():
        raise InputError("Each row's probabilities must add up to 1: give one model's, a column per class.")
