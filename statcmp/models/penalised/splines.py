"""Restricted cubic splines (Harrell, Regression Modeling Strategies, section 2.4), for many columns at once.

A predictor with k knots has its own line and k - 2 *bends*, which are cubic between the outer knots and
straight beyond them.
"""

import numpy as np

from statcmp.data.ranges import rounded_centiles, rounded_range

MIN_VALUES = 10
OUTER_KNOT_SHARES = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}
# Where the rows cannot tell two bends apart, the variance of their difference is rounding error.
NEGLIGIBLE_VARIANCE = 1e-10


def place_knots(numbers: np.ndarray, n_knots: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns with enough distinct values to bend, and their knots at Harrell's centiles.

    The knots are published with the model, so they are rounded. Where two would meet, as in a column of
    mostly zeros, the distinct values are used, and failing those even steps.
    """
    ordered = np.sort(numbers.T, axis=1)
    bending = np.flatnonzero((np.diff(ordered, axis=1) > 0).sum(axis=1) + 1 >= MIN_VALUES)
    ordered = ordered[bending]
    shares = np.linspace(OUTER_KNOT_SHARES[n_knots], 1 - OUTER_KNOT_SHARES[n_knots], n_knots)
    knots = rounded_centiles(_quantiles(ordered, shares), ordered)
    for column in np.flatnonzero((np.diff(knots, axis=1) <= 0).any(axis=1)):
        distinct = np.unique(ordered[column])[None]
        knots[column] = rounded_centiles(_quantiles(distinct, shares), distinct)
        if (np.diff(knots[column]) <= 0).any():
            knots[column] = np.linspace(*rounded_range(distinct[~np.isnan(distinct)]), n_knots)
    return bending, knots


def _quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Of each sorted row, NaN aside. `np.nanquantile` would take the rows one by one."""
    positions = (np.isfinite(ordered).sum(axis=1, keepdims=True) - 1) * shares
    below = positions.astype(np.intp)
    low, high = (np.take_along_axis(ordered, at, axis=1) for at in (below, below + 1))
    return low + (positions - below) * (high - low)


def bend_terms(numbers: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The terms x', x'', ... of `rms::rcs`, as (columns, bends, rows)."""
    x, knots = numbers.T, knots[:, :, None]
    first, last_but_one, last = knots[:, 0], knots[:, -2], knots[:, -1]
    # Beyond the last knot the cubes cancel, so the straight line there is added by its slope.
    inside, beyond = np.minimum(x, last), np.maximum(x - last, 0)
    tail = _positive_cube(inside - last_but_one) / (last - last_but_one)
    terms = np.empty((len(x), knots.shape[1] - 2, x.shape[1]))
    for bend in range(terms.shape[1]):
        knot = knots[:, bend]
        straight = 3 * (last_but_one - knot) * beyond - tail
        terms[:, bend] = (_positive_cube(inside - knot) + (last - knot) * straight) / (last - first) ** 2
    return terms


def _positive_cube(values: np.ndarray) -> np.ndarray:
    positive = np.maximum(values, 0)
    return positive * positive * positive


def whitening(centred_terms: np.ndarray) -> np.ndarray:
    """For each column, the matrix that makes its terms uncorrelated with variance 1."""
    variances, directions = np.linalg.eigh(centred_terms @ centred_terms.mT / (centred_terms.shape[2] - 1))
    variances = np.maximum(variances, variances[:, -1:] * NEGLIGIBLE_VARIANCE)
    return directions.mT / np.sqrt(variances)[:, :, None]
