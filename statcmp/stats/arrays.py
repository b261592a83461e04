"""Checks and quantiles of arrays. They need NumPy alone, so that workers can import them."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from statcmp.errors import InputError

ROUNDING_PER_CLASS = 0.02  # saved probabilities are often rounded


def floats(values: ArrayLike, name: str) -> np.ndarray:
    try:
        return np.asarray(values, dtype=float)
    except TypeError, ValueError:
        raise InputError(f"{name} must hold numbers.") from None


def as_pvalues(values: ArrayLike) -> np.ndarray:
    pvalues = floats(values, "pvalues")
    if pvalues.ndim != 1 or ((pvalues < 0) | (pvalues > 1)).any():
        raise InputError("pvalues must be a flat list of numbers between 0 and 1.")
    return pvalues


def check_row_order(*columns: object) -> None:
    """Refuse pandas objects that list the same rows in different orders, since rows pair by position."""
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
    """Check that each row of a rows-by-classes array adds up to 1, but for rounding."""
    if (np.abs(probabilities.sum(axis=1) - 1) > ROUNDING_PER_CLASS * probabilities.shape[1]).any():
        raise InputError("Each row's probabilities must add up to 1: give one model's, a column per class.")


def weighted_quantiles(
    values: np.ndarray,
    shares: Sequence[float] | np.ndarray,
    weights: np.ndarray | None,
    method: Literal["linear", "nearest"] = "linear",
) -> np.ndarray:
    """Compute `np.quantile` as if the lightest value occurred once, and the others in proportion.

    NumPy itself takes weights only for the method "inverted_cdf".

    >>> weighted_quantiles(np.array([1.0, 2.0, 4.0]), [0.5], np.array([0.5, 0.5, 1.0]))
    array([3.])
    """
    if weights is None or np.ptp(weights) == 0:
        return np.quantile(values, shares, method=method)
    order = np.argsort(values)
    ends = np.cumsum(weights[order] / weights.min())
    positions = np.multiply(shares, ends[-1] - 1)
    whole, fraction = np.divmod(positions.round() if method == "nearest" else positions, 1)
    below, above = values[order[np.searchsorted(ends[:-1], [whole + 0.5, whole + 1.5])]]
    return below + fraction * (above - below)
