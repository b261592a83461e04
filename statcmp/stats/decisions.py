"""From a test's result to a decision: equivalence, many comparisons, and what could have been detected."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import nctdtrinc

from statcmp.errors import InputError
from statcmp.stats.arrays import as_pvalues
from statcmp.stats.results import Difference, check_share, critical_t

NORMAL_DF = 100_000  # stands in for infinite degrees of freedom


def equivalence(result: Difference, margin: float) -> float:
    """The p-value of two one-sided tests that the difference lies within ±`margin` (Schuirmann 1987).

    It is below 0.05 exactly when the 90% interval lies inside the margins, and NaN without an interval.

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
    """About how large a true difference must be for a study of this precision to find it.

    It is the standard error times the noncentrality that gives a t test this power, about 2.8 in large
    samples. It does not depend on the difference observed.

    >>> round(detectable_difference(Difference.from_t(0.0, 0.01, np.inf)), 3)
    0.028
    """
    check_share("alpha", alpha)
    check_share("power", power)
    df = min(result.error_df, NORMAL_DF)
    return float(nctdtrinc(df, 1 - power, critical_t(alpha, df))) * result.standard_error


def holm(pvalues: ArrayLike) -> np.ndarray:
    """Holm's (1979) adjusted p-values: the i-th smallest of m is multiplied by m - i + 1, keeping order.

    A NaN stays NaN. That test could not have rejected, so it does not count towards m.

    >>> holm([0.01, 0.04, np.nan, 0.03])
    array([0.03, 0.06,  nan, 0.06])
    """
    pvalues = as_pvalues(pvalues)
    order = np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]
    adjusted = np.full(len(pvalues), np.nan)
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
