"""DeLong's variance of the area under the ROC curve, for fitted models on one test set."""

from dataclasses import dataclass
from math import inf, nan, sqrt

import numpy as np
from numpy.typing import ArrayLike

from statcmp.errors import InputError
from statcmp.printout import Printout
from statcmp.stats.arrays import check_row_order
from statcmp.stats.inputs import events, numbers, robust_units, row_weights
from statcmp.stats.results import Difference, Estimate, on_logit_scale, welch_df
from statcmp.stats.samples import Ranking


@dataclass(frozen=True, repr=False)
class DeLong(Difference):
    """DeLong's test. `statistic` is z (`df` is infinite), or t with clusters, weights or `welch`."""

    auc_a: float
    auc_b: float

    def _printout(self) -> Printout:
        areas = f"The AUC of a is {self.auc_a:.3f}, and that of b {self.auc_b:.3f}."
        return self._as_row("DeLong's test of two AUCs, a - b", areas)


def delong(
    y: ArrayLike,
    scores_a: ArrayLike,
    scores_b: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    welch: bool = False,
) -> DeLong:
    """Test whether two fitted models have the same AUC on one test set, by DeLong's method.

    A row's placement is the share of the other class that it is in order with. The variance is that of the
    paired placements' mean among events, plus the same among non-events [1]_. With `clusters` or `weights`,
    weighted placements are summed within each of K independent units [2]_, and t has K - 1 degrees of
    freedom. Pooled cross-validation predictions are not one test set: use a paired-CV test for those.

    Parameters
    ----------
    y : array_like of shape (n_rows,)
        The outcomes: 1 or True for an event, and otherwise 0 or False.
    scores_a, scores_b : array_like of shape (n_rows,)
        Each model's scores, which are higher where an event is more likely.
    clusters : array_like of shape (n_rows,), optional
        Each row's patient, or other independent unit.
    weights : array_like of shape (n_rows,), optional
        Positive sampling weights, whose scale does not matter.
    welch : bool, default False
        Whether to refer the statistic to t, on Welch and Satterthwaite's degrees of freedom for the two
        classes' variances [3]_. With few events, z rejects too often.

    Returns
    -------
    DeLong
        A `Difference`, a - b, that also has `auc_a` and `auc_b`.

    References
    ----------
    .. [1] DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more correlated receiver
       operating characteristic curves: a nonparametric approach. Biometrics 1988;44:837–45.
    .. [2] Obuchowski NA. Nonparametric analysis of clustered ROC curve data. Biometrics 1997;53:567–78.
    .. [3] Brunner E, Munzel U. The nonparametric Behrens-Fisher problem: asymptotic theory and a small-sample
       approximation. Biom J 2000;42:17–25.

    Examples
    --------
    >>> result = delong([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6], [1, 4, 5, 2, 3, 6])
    >>> round(result.difference, 3), round(result.pvalue, 3)
    (0.333, 0.221)
    """
    check_row_order(y, scores_a, scores_b, clusters, weights)
    event = _both_classes(y)
    units, weights = robust_units(clusters, weights, len(event)), row_weights(weights, len(event))
    auc_a, a = _placements(event, numbers(scores_a, "scores_a", len(event)), weights)
    auc_b, b = _placements(event, numbers(scores_b, "scores_b", len(event)), weights)
    error, df = _standard_error(event, (a - b) - (auc_a - auc_b), weights, units, welch)
    return DeLong.from_t(auc_a - auc_b, error, df, auc_a=auc_a, auc_b=auc_b)


def auc_interval(
    y: ArrayLike,
    scores: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    logit_scale: bool = False,
    welch: bool = False,
) -> Estimate:
    """Estimate one model's AUC with DeLong's interval, cut to [0, 1] as in R's pROC.

    That interval misses too often when events are few or the AUC is high; `logit_scale` and `welch` help.
    There is no interval at an AUC of exactly 0 or 1, or with fewer than two units in a class.

    Parameters
    ----------
    y : array_like of shape (n_rows,)
        The outcomes: 1 or True for an event, and otherwise 0 or False.
    scores : array_like of shape (n_rows,)
        The model's scores, which are higher where an event is more likely.
    clusters : array_like of shape (n_rows,), optional
        Each row's patient, or other independent unit.
    weights : array_like of shape (n_rows,), optional
        Positive sampling weights, whose scale does not matter.
    logit_scale : bool, default False
        Whether to make the interval symmetric on the logit scale.
    welch : bool, default False
        Whether to use t on Welch's degrees of freedom, as in `delong`.

    Returns
    -------
    Estimate
        The AUC with its 95% interval.

    References
    ----------
    .. [1] DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more correlated receiver
       operating characteristic curves: a nonparametric approach. Biometrics 1988;44:837–45.

    Examples
    --------
    >>> result = auc_interval([0, 0, 0, 0, 1, 1, 1, 1], [0.1, 0.2, 0.3, 0.6, 0.4, 0.7, 0.8, 0.9])
    >>> result.estimate, round(result.low, 3), result.high
    (0.9375, 0.764, 1.0)
    """
    check_row_order(y, scores, clusters, weights)
    event = _both_classes(y)
    units, weights = robust_units(clusters, weights, len(event)), row_weights(weights, len(event))
    auc, placements = _placements(event, numbers(scores, "scores", len(event)), weights)
    result = Difference.from_t(auc, *_standard_error(event, placements - auc, weights, units, welch))
    if logit_scale:
        return on_logit_scale(result, (0, 1))
    low, high = np.clip(result.interval(), 0, 1).tolist()
    return Estimate(auc, low, high, result.standard_error)


def _both_classes(y: ArrayLike) -> np.ndarray:
    event = events(y)
    if event.all() or not event.any():
        raise InputError("y holds one class only; an AUC needs both events and non-events.")
    return event


def _placements(event: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the AUC and each row's placement, whose mean in either class is the AUC."""
    placements = Ranking.from_scores(event, scores, weights).placements(event)
    return float(np.average(placements[event], weights=weights[event])), placements


def _standard_error(
    event: np.ndarray, centred: np.ndarray, weights: np.ndarray, units: np.ndarray | None, welch: bool
) -> tuple[float, float]:
    """Return the standard error of the mean of `centred` placements, and its degrees of freedom."""
    df = inf if units is None else int(units.max())
    units = np.arange(len(event)) if units is None else units
    n_units = units.max() + 1
    sums, variances, dfs = [], np.zeros(2), np.zeros(2)
    for side, rows in enumerate((event, ~event)):
        n_holding = np.count_nonzero(np.bincount(units[rows]))  # units with a row of this class
        if n_holding < 2:
            return nan, nan
        sums.append(np.bincount(units[rows], (weights * centred)[rows], n_units) / weights[rows].sum())
        variances[side] = n_holding / (n_holding - 1) * sums[side] @ sums[side]
        dfs[side] = n_holding - 1
    variance = variances.sum() + 2 * n_units / (n_units - 1) * sums[0] @ sums[1]
    return sqrt(max(variance, 0)), min(df, welch_df(variances, dfs)) if welch else df
