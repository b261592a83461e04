"""Curves over the range of predicted risks: calibration and net benefit."""

from math import inf
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from statcmp.errors import InputError, require
from statcmp.stats.arrays import check_row_order, floats, weighted_quantiles
from statcmp.stats.calibration import clustered_estimate
from statcmp.stats.inputs import events, risks, row_weights, units_of
from statcmp.stats.results import critical_t
from statcmp.stats.samples import ratio

CURVE_BINS = 500
MAX_DISCRETE_RISKS = 10


def calibration_curve(
    y: ArrayLike,
    probabilities: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    n_points: int = 50,
) -> pd.DataFrame:
    """Smooth the observed share of events against the predicted risk.

    The smoother is local linear regression with tricube weights, as in loess, over the middle 99% of
    the risks. Its span falls from 0.75 to 0.2 as the independent units grow in number. The pointwise 95%
    band is Wilson's interval at each point's effective number of units. A model that gives at most ten
    distinct risks is not smoothed: it gets a point for each.

    Parameters
    ----------
    y : array_like of shape (n_rows,)
        The outcomes: 1 or True for an event, and otherwise 0 or False.
    probabilities : array_like of shape (n_rows,) or (n_rows, 2)
        The event's predicted probability, alone or as the second column.
    clusters : array_like of shape (n_rows,), optional
        Each row's patient, or other independent unit.
    weights : array_like of shape (n_rows,), optional
        Positive sampling weights, whose scale does not matter.
    n_points : int, default 50
        The number of risks at which the curve is evaluated.

    Returns
    -------
    pandas.DataFrame
        The columns predicted, observed, low and high.

    Examples
    --------
    >>> calibration_curve([1, 0, 0, 0, 1, 1, 1, 0], [0.2] * 4 + [0.9] * 4)["observed"].tolist()
    [0.25, 0.75]
    """
    require(isinstance(n_points, Integral) and n_points >= 2, "n_points", n_points, "a count of 2 or more")
    check_row_order(y, probabilities, clusters, weights)
    event = events(y)
    risk = risks(probabilities, len(event))
    units, weights = units_of(clusters, len(event)), row_weights(weights, len(event))
    distinct = np.sort(pd.unique(risk))
    if len(distinct) <= MAX_DISCRETE_RISKS:
        grid, bins = distinct, np.searchsorted(distinct, risk)
        smoother, fitted_at = np.diag(1 / np.bincount(bins, weights)), distinct
    else:
        grid, bins, smoother, fitted_at = _local_linear(risk, weights, units.max() + 1, n_points)
    observed = (smoother @ np.bincount(bins, weights * event)).clip(0, 1)
    inverse_n = _inverse_sizes(smoother, bins, event, weights, observed)
    if clusters is not None:

        def variance(amounts: np.ndarray) -> np.ndarray:
            by_unit = csr_array((weights * amounts, (units, bins)))
            return ((smoother @ (by_unit.T @ by_unit).toarray()) * smoother).sum(axis=1)

        # First take a cluster's rows to be copies, then give credit for the independence that they show.
        as_copies = inverse_n * variance(np.ones(len(risk))) / (smoother**2 @ np.bincount(bins, weights**2))
        residuals = event - np.interp(fitted_at, grid, observed)[bins]
        shown, assumed = variance(residuals).sum(), as_copies @ (observed * (1 - observed))
        inverse_n = np.maximum(as_copies * shown / assumed, inverse_n) if 0 < shown < assumed else as_copies
    low, high = _wilson(observed, 1 / inverse_n)
    return pd.DataFrame({"predicted": grid, "observed": observed, "low": low, "high": high})


def integrated_calibration_index(
    y: ArrayLike,
    probabilities: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> float:
    """Compute the mean absolute difference between the predicted risks and their calibration curve [1]_.

    The curve is `calibration_curve`. Noise in it counts as miscalibration, so even perfect risks get an index
    above 0, the more so in a small sample. A bootstrap interval would never reach 0, and none is given.

    Parameters
    ----------
    y : array_like of shape (n_rows,)
        The outcomes: 1 or True for an event, and otherwise 0 or False.
    probabilities : array_like of shape (n_rows,) or (n_rows, 2)
        The event's predicted probability, alone or as the second column.
    clusters : array_like of shape (n_rows,), optional
        Each row's patient, or other independent unit. Their number sets the smoother's span.
    weights : array_like of shape (n_rows,), optional
        Positive sampling weights, whose scale does not matter.

    Returns
    -------
    float
        The integrated calibration index, on the scale of the risks.

    References
    ----------
    .. [1] Austin PC, Steyerberg EW. The Integrated Calibration Index (ICI) and related metrics for
       quantifying the calibration of logistic regression models. Stat Med 2019;38:4051–65.

    Examples
    --------
    >>> round(integrated_calibration_index([1, 0, 0, 0, 1, 1, 1, 0], [0.2] * 4 + [0.9] * 4), 6)
    0.1
    """
    curve = calibration_curve(y, probabilities, clusters=clusters, weights=weights, n_points=100)
    risk = risks(probabilities, len(events(y)))
    # Beyond the curve's ends, its distance from the diagonal stays as it is there.
    distances = np.interp(risk, curve["predicted"], curve["observed"] - curve["predicted"])
    return float(np.average(np.abs(distances), weights=row_weights(weights, len(risk))))


def _local_linear(
    risk: np.ndarray, weights: np.ndarray, n_units: int, n_points: int
) -> tuple[np.ndarray, ...]:
    """Return the grid, each row's bin, the smoother matrix (points by bins), and the bins' mean risks."""
    first, last = weighted_quantiles(risk, [0.005, 0.995], weights)
    if first == last:
        first, last = risk.min(), risk.max()
    grid, width = np.linspace(first, last, n_points), last - first
    bins = pd.factorize(np.floor((risk - first) / width * CURVE_BINS).clip(-1, CURVE_BINS + 1))[0]
    sizes = np.bincount(bins, weights)
    centres = np.bincount(bins, weights * risk) / sizes
    offsets = (centres - grid[:, None]) / width
    distances = np.abs(offsets)
    nearest = distances.argsort(axis=1)
    span = np.clip(2 * n_units**-0.2, 0.2, 0.75)
    enough = (sizes[nearest].cumsum(axis=1).round(9) >= span * len(risk)).argmax(axis=1)
    radius = np.take_along_axis(distances, nearest, axis=1)[np.arange(n_points), enough]
    kernel = (1 - (distances / np.maximum(1.05 * radius, 0.1)[:, None]).clip(max=1) ** 3) ** 3
    kernel /= (kernel @ sizes)[:, None]
    mean = ((kernel * offsets) @ sizes)[:, None]
    spread = ((kernel * (offsets - mean) ** 2) @ sizes)[:, None]
    # The small ridge makes the line flat where the window holds a single risk.
    return grid, bins, kernel * (1 - mean * (offsets - mean) / (spread + 1e-8)), centres


def _inverse_sizes(
    smoother: np.ndarray, bins: np.ndarray, event: np.ndarray, weights: np.ndarray, observed: np.ndarray
) -> np.ndarray:
    """Return 1/n at each point of the curve, such that independent rows give it the variance p(1 - p)/n.

    Kish's effective sample size would be wrong where weights depend on the outcome, as in a case-control
    study. So each class's typical weight near the point counts by the squared residuals of that class.
    """

    def total(amounts: np.ndarray) -> np.ndarray:
        return smoother**2 @ np.bincount(bins, amounts)

    def typical_weight(rows: np.ndarray) -> np.ndarray:
        nearby = ratio(total(weights**2 * rows), total(weights * rows))
        return np.nan_to_num(nearby, nan=weights[rows].mean() if rows.any() else 1)

    return total(weights) * ((1 - observed) * typical_weight(event) + observed * typical_weight(~event))


def _wilson(share: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    added = critical_t(0.05, inf) ** 2 / n
    centre, reach = share + added / 2, np.sqrt(added * (share * (1 - share) + added / 4))
    return ((centre - reach) / (1 + added)).clip(0, share), ((centre + reach) / (1 + added)).clip(share, 1)


def net_benefit(
    y: ArrayLike, probabilities: ArrayLike, thresholds: ArrayLike, *, weights: ArrayLike | None = None
) -> np.ndarray:
    """Compute the net benefit of treating everyone whose risk is at least a threshold.

    It is (true positives - false positives × t/(1 - t))/n. Risks of 1 give that of treating everyone.

    Parameters
    ----------
    y : array_like of shape (n_rows,)
        The outcomes: 1 or True for an event, and otherwise 0 or False.
    probabilities : array_like of shape (n_rows,) or (n_rows, 2)
        The event's predicted probability, alone or as the second column.
    thresholds : array_like
        The thresholds t, each at least 0 and below 1.
    weights : array_like of shape (n_rows,), optional
        Positive sampling weights, whose scale does not matter.

    Returns
    -------
    numpy.ndarray
        The net benefit at each threshold.

    References
    ----------
    .. [1] Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction models. Med
       Decis Making 2006;26:565–74.

    Examples
    --------
    >>> net_benefit([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.1], [0.2, 0.5])
    array([0.4375, 0.    ])
    """
    check_row_order(y, probabilities, weights)
    event = events(y)
    risk, weights = risks(probabilities, len(event)), row_weights(weights, len(event))
    thresholds = floats(thresholds, "thresholds")
    if not ((thresholds >= 0) & (thresholds < 1)).all():
        raise InputError("thresholds must be at least 0 and below 1.")
    falling = np.argsort(-risk)
    n_treated = np.searchsorted(-risk[falling], -thresholds, side="right")
    true, false = (np.append(0, (weights * rows)[falling].cumsum())[n_treated] for rows in (event, ~event))
    return (true - false * thresholds / (1 - thresholds)) / len(event)


def decision_curve(
    y: ArrayLike,
    probabilities: ArrayLike,
    thresholds: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> pd.DataFrame:
    """Tabulate `net_benefit` with its pointwise 95% band: threshold, net_benefit, low and high.

    Net benefit is a weighted mean over rows, and the band is that mean's cluster-robust t interval.

    >>> decision_curve([1, 1, 0, 0] * 25, [0.9, 0.4, 0.6, 0.1] * 25, [0.2]).round(2).loc[0].tolist()
    [0.2, 0.44, 0.32, 0.55]
    """
    check_row_order(y, probabilities, clusters, weights)
    benefits = net_benefit(y, probabilities, thresholds, weights=weights)
    event = events(y)
    risk, units = risks(probabilities, len(event)), units_of(clusters, len(event))
    shares, rows = row_weights(weights, len(event)) / len(event), []
    for threshold, benefit in zip(floats(thresholds, "thresholds"), benefits, strict=True):
        gains = (risk >= threshold) * np.where(event, 1, -threshold / (1 - threshold))
        band = clustered_estimate(benefit, shares * (gains - benefit), units)
        rows.append((threshold, benefit, band.low, band.high))
    return pd.DataFrame(rows, columns=["threshold", "net_benefit", "low", "high"])
