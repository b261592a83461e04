"""Restricted cubic splines (Harrell, Regression Modeling Strategies, section 2.4), for many columns at once.

A predictor with k knots has its linear term and k - 2 non-linear terms, which are cubic between the outer
knots and straight beyond them. Fitting and stored models share this basis, so it needs NumPy alone.
"""

import numpy as np

from statcmp.data.ranges import MIN_FOR_THREE_DIGITS, rounded_centiles, rounded_range

MIN_VALUES = 10
OUTER_KNOT_SHARES = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}


def place_knots(
    numbers: np.ndarray, n_knots: int, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns with enough distinct values for a spline, and their knots at Harrell's centiles.

    The knots are published with the model, so they are rounded. Where two would meet, as in a column of
    mostly zeros, the distinct values are used, and failing those even steps. A row counts `weights` times.
    """
    weights = np.ones(len(numbers)) if weights is None else weights / min(weights.mean(), 1)
    ordered = np.sort(numbers.T, axis=1)
    columns = np.flatnonzero((ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) + 1 >= MIN_VALUES)
    ordered = ordered[columns]
    # Equal weights are in order already, and finding the order takes far longer than sorting.
    in_order = weights[np.argsort(numbers.T[columns], axis=1)] if np.ptp(weights) else weights[None]
    shares = np.linspace(OUTER_KNOT_SHARES[n_knots], 1 - OUTER_KNOT_SHARES[n_knots], n_knots)
    # The rounding depends on how many cases there are, up to this limit.
    extra = np.repeat(numbers, weights.clip(1, MIN_FOR_THREE_DIGITS).astype(np.intp) - 1, axis=0)
    cases = np.hstack([ordered, extra.T[columns]]) if len(extra) else ordered
    knots = rounded_centiles(_quantiles(ordered, in_order, shares), cases)
    for at in np.flatnonzero((np.diff(knots, axis=1) <= 0).any(axis=1)):
        distinct = np.unique(ordered[at][~np.isnan(ordered[at])])
        knots[at] = rounded_centiles(np.quantile(distinct, shares), distinct)
        if (np.diff(knots[at]) <= 0).any():
            knots[at] = np.linspace(*rounded_range(distinct), n_knots)
    return columns, knots


def _quantiles(ordered: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return weighted quantiles of each sorted row, NaN aside, as R's `Hmisc::wtd.quantile` does.

    They are those of the repeated values. NumPy's weighted quantiles do not interpolate.
    """
    counts = np.cumsum(weights, axis=1)
    totals = np.take_along_axis(counts, np.isfinite(ordered).sum(axis=1, keepdims=True) - 1, axis=1)
    positions = np.maximum(totals - 1, 0) * shares
    below = np.floor(positions)
    ranks = np.minimum(np.hstack([below + 1, below + 2]), totals)
    at = (counts[:, None] >= ranks[:, :, None]).argmax(axis=2)
    low, high = np.hsplit(np.take_along_axis(ordered, at, axis=1), 2)
    return low + (positions - below) * (high - low)


def nonlinear_terms(numbers: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the non-linear terms x', x'', ... of R's `rms::rcs`, as (columns, terms, rows)."""
    x, knots = numbers.T, knots[:, :, None]
    first, last_but_one, last = knots[:, 0], knots[:, -2], knots[:, -1]
    # Beyond the last knot the cubes cancel, so the straight line there is added by its slope.
    inside, beyond = np.minimum(x, last), np.maximum(x - last, 0)
    tail = _positive_cube(inside - last_but_one) / (last - last_but_one)
    terms = np.empty((len(x), knots.shape[1] - 2, x.shape[1]))
    for term in range(terms.shape[1]):
        knot = knots[:, term]
        straight = 3 * (last_but_one - knot) * beyond - tail
        terms[:, term] = (_positive_cube(inside - knot) + (last - knot) * straight) / (last - first) ** 2
    return terms


def append_nonlinear_terms(coded: np.ndarray, columns: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the coded columns, followed by the non-linear terms of those at the positions `columns`."""
    if not len(columns):
        return coded
    return np.hstack([coded, nonlinear_terms(coded[:, columns], knots).reshape(-1, len(coded)).T])


def _positive_cube(values: np.ndarray) -> np.ndarray:
    positive = np.maximum(values, 0)
    positive *= positive * positive
    return positive
