"""Calibration: the slope and intercept, observed over expected events, and the Hosmer–Lemeshow test.

After repeated cross-validation, pass all repeats' predictions with the patient as `clusters`, so that
repeats never count as new patients.
"""

from dataclasses import dataclass
from math import exp, inf, nan
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, expit, logit

from statcmp import printout
from statcmp.errors import FitError, InputError, require
from statcmp.printout import Printable, Printout
from statcmp.stats.arrays import check_row_order, floats
from statcmp.stats.inputs import events, risks, robust_units, row_weights
from statcmp.stats.newton import Point, maximise
from statcmp.stats.results import Difference, Estimate

MIN_RISK = 1e-6  # risks of 0 and 1 have no log odds
MAX_LOG_ODDS = 700  # beyond which the odds overflow
TIED = 1e-12  # relative: equal rows can get risks that differ in the last bit


@dataclass(frozen=True, repr=False)
class Calibration(Printable):
    """Summaries of calibration. Perfect risks have slope 1, intercepts 0 and O/E 1.

    Parameters
    ----------
    slope : Estimate
        The calibration slope. Below 1, the risks are too extreme.
    intercept : Estimate
        The intercept with the slope fixed at 1. Below 0, the risks are too high on the whole.
    intercept_with_slope : Estimate
        The intercept that was fitted together with the slope.
    observed_over_expected : Estimate
        The ratio of observed to expected events. Its standard error is on the log scale.
    """

    slope: Estimate
    intercept: Estimate
    intercept_with_slope: Estimate
    observed_over_expected: Estimate

    def _printout(self) -> Printout:
        parts = {
            "Slope": (self.slope, 1),
            "Intercept": (self.intercept, 0),
            "Observed/expected": (self.observed_over_expected, 1),
        }
        rows = [
            (name, x.estimate, printout.interval(x.low, x.high), ideal) for name, (x, ideal) in parts.items()
        ]
        return Printout("Calibration", pd.DataFrame(rows, columns=["Measure", "Estimate", "95% CI", "Ideal"]))


def calibration(
    y: ArrayLike,
    probabilities: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Calibration:
    """Estimate the calibration slope and intercept, and the ratio of observed to expected events.

    The outcome is regressed on the predicted log odds [1]_. Intervals are Wald's, from sandwich variances if
    there are `clusters` or `weights`. Risks are kept a millionth away from 0 and 1. The slope is NaN if the
    risks are constant or separate the classes, and so are both intercepts if every risk is 0 or 1.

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

    Returns
    -------
    Calibration
        The estimates, each with its 95% interval.

    References
    ----------
    .. [1] Cox DR. Two further applications of a model for binary regression. Biometrika 1958;45:562–5.

    Examples
    --------
    >>> result = calibration([1, 0, 0, 0, 1, 1, 1, 0], [0.25] * 4 + [0.75] * 4)
    >>> round(result.slope.estimate, 6), round(result.observed_over_expected.estimate, 6)
    (1.0, 1.0)
    """
    check_row_order(y, probabilities, clusters, weights)
    event = events(y)
    risk = risks(probabilities, len(event))
    units, weights = robust_units(clusters, weights, len(event)), row_weights(weights, len(event))
    log_odds = _log_odds(risk)
    (intercept_alone,), (line,) = _recalibrations(event, risk[None], weights[None])
    (intercept,) = _with_intervals(intercept_alone, event, log_odds, weights, units)
    intercept_with_slope, slope = _with_intervals(line, event, log_odds, weights, units)
    ratio = _observed_over_expected(event, risk, weights, np.arange(len(risk)) if units is None else units)
    return Calibration(slope, intercept, intercept_with_slope, ratio)


def slopes_and_intercepts(event: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Estimate the calibration slope and intercept in many samples; `risk` and `weights` have a row each."""
    intercepts, lines = _recalibrations(event, risk, weights)
    return lines[:, 1], intercepts[:, 0]


def _log_odds(risk: np.ndarray) -> np.ndarray:
    return logit(risk.clip(MIN_RISK, 1 - MIN_RISK))


def _recalibrations(
    event: np.ndarray, risk: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each sample's intercept at a slope of 1, and its intercept and slope together; NaN if infinite."""
    log_odds, is_drawn = _log_odds(risk), weights > 0

    def overlap(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
        highest = log_odds.max(axis=1, where=is_drawn & lower, initial=-inf)
        return highest - log_odds.min(axis=1, where=is_drawn & upper, initial=inf)

    # A slope is finite only if the classes' risks overlap. The overlap is infinite if a class is absent.
    least_overlap = np.minimum(overlap(event, ~event), overlap(~event, event))
    has_intercept = np.isfinite(least_overlap) & (is_drawn & (risk > 0) & (risk < 1)).any(axis=1)
    has_slope = has_intercept & (least_overlap > 1e-6)
    intercepts, lines = np.full((len(risk), 1), nan), np.full((len(risk), 2), nan)
    for fitted, exists in ((intercepts, has_intercept), (lines, has_slope)):
        if exists.any():
            fitted[exists] = _fit_logistic(event, log_odds[exists], weights[exists], fitted.shape[1])
    return intercepts, lines


def _fit_logistic(event: np.ndarray, log_odds: np.ndarray, weights: np.ndarray, width: int) -> np.ndarray:
    """Fit `width` coefficients to each sample. Samples share none, so all are maximised as one likelihood."""
    n_samples, signs = len(log_odds), np.where(event, 1.0, -1.0)
    powers = [weights * log_odds**power for power in range(2 * width - 1)]
    # The information has a block for each sample, whose cell (i, j) is the moment of power i + j.
    blocks = np.arange(n_samples * width).reshape(n_samples, width)
    power_of_cell = np.add.outer(range(width), range(width))

    def likelihood(beta: np.ndarray) -> Point:
        margins = signs * _linear_predictor(beta.reshape(n_samples, width), log_odds)
        margins = margins.clip(max=MAX_LOG_ODDS)
        errors = 1 / (1 + np.exp(margins))
        value = np.vdot(weights, margins + np.log(errors))
        residuals, variances = signs * errors, errors * (1 - errors)
        gradient = np.column_stack([np.vecdot(power, residuals) for power in powers[:width]])
        moments = np.column_stack([np.vecdot(power, variances) for power in powers])
        information = np.zeros((blocks.size, blocks.size))
        information[blocks[:, :, None], blocks[:, None]] = moments[:, power_of_cell]
        return Point(beta, float(value), gradient.ravel(), information)

    try:
        return maximise(likelihood, np.tile([0.0, 1.0][:width], n_samples)).beta.reshape(n_samples, width)
    except FitError:
        return np.full((n_samples, width), nan)


def _linear_predictor(coefficients: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """Recalibrate log odds. The last axis of `coefficients` holds an intercept, and perhaps a slope."""
    slope = coefficients[..., 1:] if coefficients.shape[-1] == 2 else 1
    return coefficients[..., :1] + slope * log_odds


def _with_intervals(
    coefficients: np.ndarray,
    event: np.ndarray,
    log_odds: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray | None,
) -> list[Estimate]:
    if np.isnan(coefficients).any():
        return [Estimate(nan)] * len(coefficients)
    design = np.vstack([np.ones(len(event)), log_odds])[: len(coefficients)]
    fitted = expit(_linear_predictor(coefficients, log_odds))
    covariance = np.linalg.pinv((design * (weights * fitted * (1 - fitted))) @ design.T, hermitian=True)
    if units is None:
        return [_wald(*pair, inf) for pair in zip(coefficients, np.sqrt(covariance.diagonal()), strict=True)]
    influences = covariance @ (design * (weights * (event - fitted)))
    return [clustered_estimate(*pair, units) for pair in zip(coefficients, influences, strict=True)]


def _observed_over_expected(
    event: np.ndarray, risk: np.ndarray, weights: np.ndarray, units: np.ndarray
) -> Estimate:
    observed, expected = float(weights @ event), float(weights @ risk)
    if not (observed and expected):
        return Estimate(0.0 if expected else nan)
    influence = weights * (event / observed - risk / expected)
    log = clustered_estimate(np.log(observed / expected), influence, units)
    return Estimate(observed / expected, exp(log.low), exp(log.high), log.standard_error)


def clustered_estimate(estimate: float, influence: np.ndarray, units: np.ndarray) -> Estimate:
    """Give an estimate its sandwich interval, from each row's influence on it."""
    by_unit = np.bincount(units, influence)
    if len(by_unit) < 2:
        return Estimate(float(estimate))
    return _wald(estimate, np.sqrt(len(by_unit) * by_unit.var(ddof=1)), len(by_unit) - 1)


def _wald(estimate: float, standard_error: float, df: float) -> Estimate:
    result = Difference.from_t(estimate, standard_error, df)
    return Estimate(float(estimate), result.low, result.high, result.standard_error)


@dataclass(frozen=True, repr=False)
class HosmerLemeshow(Printable):
    """The result of the Hosmer–Lemeshow test.

    Parameters
    ----------
    statistic : float
        The chi-square statistic.
    df : int
        Its degrees of freedom, two fewer than the groups.
    pvalue : float
        A small value shows a lack of fit. It is NaN with fewer than three groups.
    groups : pandas.DataFrame
        A row per group of rising risk: its cases, and its observed and expected events and non-events.
    """

    statistic: float
    df: int
    pvalue: float
    groups: pd.DataFrame

    def _printout(self) -> Printout:
        title = f"Hosmer-Lemeshow test of fit: {printout.chi_square(self.statistic, self.df, self.pvalue)}"
        return Printout(title, self.groups[["cases", "observed_events", "expected_events"]])


def hosmer_lemeshow(
    y: ArrayLike, risk: ArrayLike, *, weights: ArrayLike | None = None, n_groups: int = 10
) -> HosmerLemeshow:
    """Test whether a model's fitted risks match the events, for independent cases.

    χ² = Σ (O − E)² / (E (1 − E / n)) over G groups of rising risk, on G − 2 df; p is NaN if G < 3.
    As in SPSS, groups aim at n / `n_groups` cases, rounded, and the last takes the rest. Tied cases stay
    together, in the group that would hold at least half of them.

    Parameters
    ----------
    y : array_like of shape (n_rows,)
        The outcomes: 1 or True for an event, and otherwise 0 or False.
    risk : array_like of shape (n_rows,)
        The event's fitted probability.
    weights : array_like of shape (n_rows,), optional
        Frequencies: the number of cases that each row stands for. These are not sampling weights.
    n_groups : int, default 10
        The number of groups to aim at.

    Returns
    -------
    HosmerLemeshow
        The test, and the table of groups.

    References
    ----------
    .. [1] Hosmer DW, Lemeshow S. Goodness of fit tests for the multiple logistic regression model. Commun
       Stat Theory Methods 1980;9:1043–69.

    Examples
    --------
    >>> risk = np.repeat([0.1, 0.5, 0.9], 10)
    >>> y = np.repeat([1, 0, 1, 0, 1, 0], [2, 8, 5, 5, 8, 2])
    >>> result = hosmer_lemeshow(y, risk)
    >>> round(result.statistic, 3), result.df
    (2.222, 1)
    """
    require(isinstance(n_groups, Integral) and n_groups >= 3, "n_groups", n_groups, "a count of 3 or more")
    check_row_order(y, risk, weights)
    y, risk = events(y).astype(float), floats(risk, "risk")
    cases = np.ones(y.shape) if weights is None else floats(weights, "weights")
    if not y.shape == risk.shape == cases.shape:
        raise InputError("y, risk and weights must each hold one value for every row.")
    if not ((risk >= 0) & (risk <= 1) & (cases > 0)).all():
        raise InputError("risk must lie between 0 and 1, and weights must be positive.")
    order = np.argsort(risk)
    y, risk, cases = y[order], risk[order], cases[order]
    starts = _group_starts(risk, cases, n_groups)
    per_case = {
        "cases": 1,
        "observed_non_events": 1 - y,
        "expected_non_events": 1 - risk,
        "observed_events": y,
        "expected_events": risk,
    }
    groups = pd.DataFrame(
        {name: np.add.reduceat(cases * values, starts) for name, values in per_case.items()},
        index=pd.RangeIndex(1, len(starts) + 1, name="group"),
    )
    variances = groups["expected_events"] * groups["expected_non_events"] / groups["cases"]
    # A group that is certain and right gives 0/0, which the sum skips.
    statistic = float(((groups["observed_events"] - groups["expected_events"]) ** 2 / variances).sum())
    df = max(len(groups) - 2, 0)
    return HosmerLemeshow(statistic, df, float(chdtrc(df, statistic)) if df else np.nan, groups)


def _group_starts(risk: np.ndarray, cases: np.ndarray, n_groups: int) -> np.ndarray:
    """Return the first row of each group, for rows sorted by risk."""
    # Rows of equal risk form a block, which joins the group that would hold its middle.
    ties = np.flatnonzero(np.diff(risk, prepend=-1) > TIED * risk)
    sizes = np.add.reduceat(cases, ties)
    before, total = np.cumsum(sizes) - sizes, cases.sum()
    target = np.floor(total / n_groups + 0.5)
    firsts = [0]
    while len(firsts) < n_groups:
        fitting = int(np.searchsorted(before + sizes / 2, before[firsts[-1]] + target, side="right"))
        following = max(fitting, firsts[-1] + 1)
        if following == len(ties) or total - before[following] < target / 2:
            break
        firsts.append(following)
    return ties[firsts]
