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
    """DeLong's test. `statistic` is z (`df` is infinite), or t with clusters or `welch`."""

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
    """The test of DeLong, DeLong and Clarke-Pearson (1988) that two fitted models have the same AUC.

    A row's placement is the share of the other class that it is in order with. The variance is that of
    the paired placements' mean among events, plus the same among non-events. With `clusters`,
    placements are summed within each of K clusters (Obuchowski 1997), and t has K - 1 degrees of
    freedom. Pooled cross-validation predictions are not one test set: use a paired-CV test for those.

    With few events z rejects too often. `welch` takes t instead, on Welch and Satterthwaite's degrees of
    freedom for the two classes' variances, as in Brunner and Munzel's (2000) test.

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
    """One model's AUC with DeLong's interval, cut to [0, 1] as in R's pROC.

    That interval misses too often when events are few or the AUC is high; `logit_scale` and `welch` help.
    There is no interval at an AUC of exactly 0 or 1, or with fewer than two units in a class.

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
