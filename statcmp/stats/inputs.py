"""Validation of the arrays that the statistical tests take."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from statcmp.errors import InputError
from statcmp.stats.arrays import check_sums, floats


def column(values: ArrayLike, name: str, n_rows: int | None = None) -> np.ndarray:
    """Check that there is one value for each row, and that none is missing."""
    values = np.asarray(values)
    if values.ndim != 1 or not len(values) or n_rows not in (None, len(values)):
        rows = "row" if n_rows is None else f"of the {n_rows:,} rows"
        raise InputError(f"{name} must hold one value for each {rows}, not an array of shape {values.shape}.")
    if pd.isna(values).any():
        raise InputError(f"{name} has missing values. Leave those rows out for every model.")
    return values


def numbers(values: ArrayLike, name: str, n_rows: int) -> np.ndarray:
    return floats(column(values, name, n_rows), name)


def events(y: ArrayLike) -> np.ndarray:
    """Return which rows are events. Other codings are refused, since a wrong guess would reverse a result."""
    y = column(y, "y")
    if not ((y == 0) | (y == 1)).all():
        raise InputError("y must be 0 or 1, or boolean. Say which label is the event, as in y == 'yes'.")
    return y == 1


def risks(probabilities: ArrayLike, n_rows: int) -> np.ndarray:
    """Return the event's probabilities, which are given alone or as the second of two columns."""
    values = np.asarray(probabilities)
    if values.shape[1:] == (2,):
        check_sums(floats(values, "probabilities"))
        values = values[:, 1]
    values = numbers(values, "probabilities", n_rows)
    if values.min() < -1e-6 or values.max() > 1 + 1e-6:
        raise InputError("Probabilities must lie between 0 and 1.")
    return values.clip(0, 1)


def units_of(clusters: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Number each row's independent unit from 0: its cluster, or else the row itself."""
    return np.arange(n_rows) if clusters is None else pd.factorize(column(clusters, "clusters", n_rows))[0]


def positive_weights(weights: ArrayLike, n_rows: int) -> np.ndarray:
    values = numbers(weights, "weights", n_rows)
    if not (np.isfinite(values) & (values > 0)).all():
        raise InputError("weights must be finite and above zero. Leave out any row that has no weight.")
    return values


def row_weights(weights: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Check sampling weights and scale them to a mean of 1. Without any, every row has weight 1."""
    values = np.ones(n_rows) if weights is None else positive_weights(weights, n_rows)
    return values / values.mean()


def robust_units(clusters: ArrayLike | None, weights: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    """Return each row's independent unit if the variance must be cluster-robust, and otherwise None.

    A weighted row is treated as a cluster of its own copies, so weights need that variance too.
    """
    return None if clusters is None and weights is None else units_of(clusters, n_rows)
