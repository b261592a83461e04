"""Curves over the range of predicted risks: calibration and net benefit. `clusters` is as in `risk`."""

from math import inf
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from statcmp.errors import InputError, require
from statcmp.stats.arrays import check_row_order, floats
from statcmp.stats.calibration import clustered_estimate
from statcmp.stats.inputs import events, risks, units_of
from statcmp.stats.results import critical_t

CURVE_BINS = 500
MAX_DISCRETE_RISKS = 10


def calibration_curve(
    y: ArrayLike, probabilities: ArrayLike, *, clusters: ArrayLike | None = None, n_points: int = 50
) -> pd.DataFrame:
    """The observed share of events against predicted risk: columns predicted, observed, low and high.

    The smoother is local linear regression with tricube weights, as in loess, over the middle 99% of
    the risks. Its span falls from 0.75 to 0.2 as the independent units grow in number. The pointwise 95%
    band is Wilson's interval at each point's effective number of units. A model that gives at most ten
    distinct risks is not smoothed: it gets a point for each.

    >>> calibration_curve([1, 0, 0, 0, 1, 1, 1, 0], [0.2] * 4 + [0.9] * 4)["observed"].tolist()
    [0.25, 0.75]
    """
    require(isinstance(n_points, Integral) and n_points >= 2, "n_points", n_points, "a count of 2 or more")
    check_row_order(y, probabilities, clusters)
    event = events(y)
    risk = risks(probabilities, len(event))
    units = units_of(clusters, len(event))
    distinct = np.sort(pd.unique(risk))
    if len(distinct) <= MAX_DISCRETE_RISKS:
        grid, bins = distinct, np.searchsorted(distinct, risk)
        smoother, fitted_at = np.diag(1 / np.bincount(bins)), distinct
    else:
        grid, bins, smoother, fitted_at = _local_linear(risk, units.max() + 1, n_points)
    observed = (smoother @ np.bincount(bins, event)).clip(0, 1)

    def variance(amounts: np.ndarray) -> np.ndarray:
        by_unit = csr_array((amounts, (units, bins)))
        return ((smoother @ (by_unit.T @ by_unit).toarray()) * smoother).sum(axis=1)

    # First take a unit's rows to be copies, then give credit for the independence that they show.
    share_per_unit = variance(np.ones(len(risk)))
    if clusters is not None:
        shown = variance(event - np.interp(fitted_at, grid, observed)[bins]).sum()
        assumed = share_per_unit @ (observed * (1 - observed))
        if 0 < shown < assumed:
            share_per_row = smoother**2 @ np.bincount(bins)
            share_per_unit = np.maximum(share_per_unit * shown / assumed, share_per_row)
    low, high = _wilson(observed, 1 / share_per_unit)
    return pd.DataFrame({"predicted": grid, "observed": observed, "low": low, "high": high})


def _local_linear(risk: np.ndarray, n_units: int, n_points: int) -> tuple[np.ndarray, ...]:
    """The grid, each row's bin, the weight of a bin's row at each grid point, and the bins' mean risks."""
    first, last = np.quantile(risk, [0.005, 0.995])
    if first == last:
        first, last = risk.min(), risk.max()
    grid, width = np.linspace(first, last, n_points), last - first
    bins = pd.factorize(np.floor((risk - first) / width * CURVE_BINS).clip(-1, CURVE_BINS + 1))[0]
    sizes = np.bincount(bins)
    centres = np.bincount(bins, risk) / sizes
    offsets = (centres - grid[:, None]) / width
    distances = np.abs(offsets)
    nearest = distances.argsort(axis=1)
    span = np.clip(2 * n_units**-0.2, 0.2, 0.75)
    enough = (sizes[nearest].cumsum(axis=1) >= span * len(risk)).argmax(axis=1)
    radius = np.take_along_axis(distances, nearest, axis=1)[np.arange(n_points), enough]
    kernel = (1 - (distances / np.maximum(1.05 * radius, 0.1)[:, None]).clip(max=1) ** 3) ** 3
    kernel /= (kernel @ sizes)[:, None]
    mean = ((kernel * offsets) @ sizes)[:, None]
    spread = ((kernel * (offsets - mean) ** 2) @ sizes)[:, None]
    # The small ridge makes the line flat where the window holds a single risk.
    return grid, bins, kernel * (1 - mean * (offsets - mean) / (spread + 1e-8)), centres


def _wilson(share: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    added = critical_t(0.05, inf) ** 2 / n
    centre, reach = share + added / 2, np.sqrt(added * (share * (1 - share) + added / 4))
    return ((centre - reach) / (1 + added)).clip(0, share), ((centre + reach) / (1 + added)).clip(share, 1)


def net_benefit(y: ArrayLike, probabilities: ArrayLike, thresholds: ArrayLike) -> np.ndarray:
    """The net benefit of treating those whose risk is at least each threshold t (Vickers and Elkin 2006).

    It is (true positives - false positives × t/(1 - t))/n. Risks of 1 give that of treating everyone.

    >>> net_benefit([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.1], [0.2, 0.5])
    array([0.4375, 0.    ])
    """
    check_row_order(y, probabilities)
    event = events(y)
    risk = risks(probabilities, len(event))
    thresholds = floats(thresholds, "thresholds")
    if not ((thresholds >= 0) & (thresholds < 1)).all():
        raise InputError("thresholds must be at least 0 and below 1.")
    true, false = (rows.sum() - np.searchsorted(np.sort(risk[rows]), thresholds) for rows in (event, ~event))
    return (true - false * thresholds / (1 - thresholds)) / len(event)


def decision_curve(
    y: ArrayLike, probabilities: ArrayLike, thresholds: ArrayLike, *, clusters: ArrayLike | None = None
) -> pd.DataFrame:
    """`net_benefit` with its pointwise 95% band: columns threshold, net_benefit, low and high.

    Net benefit is a mean over rows, and the band is that mean's t interval, cluster-robust with `clusters`.

    >>> decision_curve([1, 1, 0, 0] * 25, [0.9, 0.4, 0.6, 0.1] * 25, [0.2]).round(2).loc[0].tolist()
    [0.2, 0.44, 0.32, 0.55]
    """
    check_row_order(y, probabilities, clusters)
    benefits, thresholds = net_benefit(y, probabilities, thresholds), floats(thresholds, "thresholds")
    event = events(y)
    risk, units = risks(probabilities, len(event)), units_of(clusters, len(event))
    rows = []
    for threshold, benefit in zip(thresholds, benefits, strict=True):
        gains = (risk >= threshold) * np.where(event, 1, -threshold / (1 - threshold))
        band = clustered_estimate(benefit, (gains - benefit) / len(event), units)
        rows.append((threshold, benefit, band.low, band.high))
    return pd.DataFrame(rows, columns=["threshold", "net_benefit", "low", "high"])
