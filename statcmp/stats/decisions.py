"""From tests to decisions: equivalence, and p-values and intervals that allow for many comparisons."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import nctdtrinc, stdtr

from statcmp import printout
from statcmp.errors import InputError
from statcmp.printout import Printable, Printout
from statcmp.stats.arrays import as_pvalues, floats
from statcmp.stats.results import ROUNDING_NOISE, Difference, check_share, critical_t

NORMAL_DF = 100_000  # in place of infinite degrees of freedom, which the noncentral t does not take
ALPHA = 0.05
DRAWS = 40_000
MAX_DF_DRAWN = 200
MAX_PAIRS_DRAWN = 120


def equivalence(result: Difference, margin: float) -> float:
    """Test whether a difference lies within ±`margin`, by two one-sided tests.

    Parameters
    ----------
    result : Difference
        The test of a difference, a - b.
    margin : float
        The smallest difference that would matter.

    Returns
    -------
    float
        The p-value. It is below 0.05 exactly when the 90% interval lies inside the margins, and NaN without
        an interval.

    References
    ----------
    .. [1] Schuirmann DJ. A comparison of the two one-sided tests procedure and the power approach for
       assessing the equivalence of average bioavailability. J Pharmacokinet Biopharm 1987;15:657–80.

    Examples
    --------
    >>> round(equivalence(Difference.from_t(0.002, 0.004, 20), margin=0.01), 3)
    0.03
    """
    if not margin > 0:
        raise InputError(f"margin must be above zero, not {margin}.")
    if np.isnan(result.interval(0.9)).any():
        return np.nan
    beyond_upper, beyond_lower = result.pvalue_against(margin) / 2, result.pvalue_against(-margin) / 2
    return max(
        beyond_upper if result.difference < margin else 1 - beyond_upper,
        beyond_lower if result.difference > -margin else 1 - beyond_lower,
    )


def detectable_difference(result: Difference, *, alpha: float = 0.05, power: float = 0.8) -> float:
    """Estimate how large a true difference must be for a study of this precision to find it.

    It is the standard error times the noncentrality that gives a t test this power, about 2.8 in large
    samples. It does not depend on the difference observed.

    Parameters
    ----------
    result : Difference
        The test of a difference, a - b.
    alpha : float, default 0.05
        The level of the two-sided test.
    power : float, default 0.8
        The wanted chance of finding the difference.

    Returns
    -------
    float
        The difference, in the units of `result`.

    Examples
    --------
    >>> round(detectable_difference(Difference.from_t(0.0, 0.01, np.inf)), 3)
    0.028
    """
    check_share("alpha", alpha)
    check_share("power", power)
    df = min(result.error_df, NORMAL_DF)
    return float(nctdtrinc(df, 1 - power, critical_t(alpha, df))) * result.standard_error


def holm(pvalues: ArrayLike) -> np.ndarray:
    """Adjust p-values by Holm's method: the i-th smallest of m is multiplied by m - i + 1, keeping order.

    A NaN stays NaN. That test could not have rejected, so it does not count towards m.

    Parameters
    ----------
    pvalues : array_like of shape (n_tests,)
        The unadjusted p-values.

    Returns
    -------
    numpy.ndarray
        The adjusted p-values, in the order given.

    References
    ----------
    .. [1] Holm S. A simple sequentially rejective multiple test procedure. Scand J Stat 1979;6:65–70.

    Examples
    --------
    >>> holm([0.01, 0.04, np.nan, 0.03])
    array([0.03, 0.06,  nan, 0.06])
    """
    pvalues = as_pvalues(pvalues)
    order = np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]
    adjusted = np.full(len(pvalues), np.nan)
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


@dataclass(frozen=True, repr=False)
class Simultaneous(Printable):
    """P-values adjusted for many tests, and the level at which the tests' intervals hold together.

    Intervals at `confidence_level` all hold in 95% of studies, and exclude 0 where `adjusted` < 0.05.
    """

    method: str
    adjusted: np.ndarray
    confidence_level: float

    def _printout(self) -> Printout:
        tests = pd.RangeIndex(1, len(self.adjusted) + 1, name="Test")
        table = pd.DataFrame({"Adjusted p": list(map(printout.pvalue, self.adjusted))}, tests)
        note = f"Intervals at {self.confidence_level:.2%} hold together with 95% confidence."
        return Printout(f"Adjustment for many tests ({self.method})", table, [note])


def bonferroni(pvalues: ArrayLike) -> Simultaneous:
    """Adjust p-values by Bonferroni's rule: each of m is multiplied by m.

    A NaN stays NaN. That test could not have rejected, so it does not count towards m.

    Parameters
    ----------
    pvalues : array_like of shape (n_tests,)
        The unadjusted p-values.

    Returns
    -------
    Simultaneous
        The `adjusted` p-values, and the `confidence_level` at which the intervals hold together.

    References
    ----------
    .. [1] Dunn OJ. Multiple comparisons among means. J Am Stat Assoc 1961;56:52–64.

    Examples
    --------
    >>> bonferroni([0.01, 0.04, np.nan]).adjusted
    array([0.02, 0.08,  nan])
    """
    pvalues = as_pvalues(pvalues)
    n_tests = max(int(np.sum(~np.isnan(pvalues))), 1)
    return Simultaneous("bonferroni", np.minimum(n_tests * pvalues, 1), 1 - ALPHA / n_tests)


def max_t(pvalues: ArrayLike, deviations: ArrayLike, df: float) -> Simultaneous:
    """Adjust correlated tests by the single-step max-t method, which is never wider than Bonferroni's.

    Each test has a variance of its own, so the simulated reference distribution draws those too. The draws
    are the same in every call.

    Parameters
    ----------
    pvalues : array_like of shape (n_tests,)
        The unadjusted p-values.
    deviations : array_like of shape (n_draws, n_tests)
        Draws of every test's error, such as the gaps between two halves of the table. They give the tests'
        correlations.
    df : float
        The degrees of freedom of each test's variance.

    Returns
    -------
    Simultaneous
        The `adjusted` p-values, and the `confidence_level` at which the intervals hold together.

    References
    ----------
    .. [1] Hothorn T, Bretz F, Westfall P. Simultaneous inference in general parametric models. Biom J
       2008;50:346–63.

    Examples
    --------
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 20))
    >>> family = max_t([0.01, 0.2, 0.5], np.c_[a - b, a - c, b - c], df=17)
    >>> bool(0.02 < family.adjusted[0] < 0.03)
    True
    """
    bound = bonferroni(pvalues)
    pvalues, deviations = floats(pvalues, "pvalues"), floats(deviations, "deviations")
    if deviations.shape[1:] != pvalues.shape:
        raise InputError(f"deviations must have a column for each of the {len(pvalues)} p-values.")
    # A pair that never varies cannot reject.
    varying = deviations[:, ~np.isnan(pvalues) & (np.abs(deviations).max(axis=0) > ROUNDING_NOISE)]
    if len(pvalues) == 1 or not 0 < varying.shape[1] <= MAX_PAIRS_DRAWN or not df >= 1:
        return bound
    df = int(min(df, MAX_DF_DRAWN))
    largest = _largest_statistics(_loadings(varying), df)

    def pvalue_of(statistic: float) -> float:
        return 2 * stdtr(df, -statistic)

    as_small = np.array([bisect_right(largest, pvalue, key=pvalue_of) + 1 for pvalue in pvalues]) / DRAWS
    level = np.clip(1 - pvalue_of(largest[round(ALPHA * DRAWS) - 2]), 1 - ALPHA, bound.confidence_level)
    return Simultaneous("max_t", as_small.clip(pvalues, bound.adjusted), float(level))


def _loadings(deviations: np.ndarray) -> np.ndarray:
    """Return a square root of the pairs' correlation matrix."""
    unit = deviations / np.linalg.norm(deviations, axis=0)
    _, values, vectors = np.linalg.svd(unit, full_matrices=False)
    # Unlike the singular vectors, the symmetric root does not depend on the processor's rounding.
    return vectors.T * values @ vectors


def _largest_statistics(loadings: np.ndarray, df: int) -> np.ndarray:
    """Simulate many studies in which no pair differs, and return each one's largest |t|, in falling order."""
    squares = (loadings @ np.random.default_rng(0).standard_normal((DRAWS + df, len(loadings))).T) ** 2
    # A study's variances come from the `df` draws after its own, which saves drawing them afresh.
    totals = np.cumsum(squares, axis=1)
    with np.errstate(divide="ignore"):  # on 1 df a variance can round to zero, which rightly gives p = 0
        ratios = squares[:, :-df] / (totals[:, df:] - totals[:, :-df])
    return np.sort(np.sqrt(df * ratios.max(axis=0)))[::-1]
