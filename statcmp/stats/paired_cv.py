"""Tests of two learning methods that were cross-validated on the same splits.

Each takes the differences in score, a - b, split by split. Given one model's scores instead, it gives
that model's own interval. A split without a score (NaN) makes the result NaN: it is never left out.
"""

from dataclasses import dataclass
from math import inf, nan, sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc, fdtri, stdtr

from statcmp.errors import InputError
from statcmp.printout import Printable, Printout
from statcmp.stats.arrays import floats
from statcmp.stats.results import Difference


def corrected_t(
    differences: ArrayLike, *, test_train_ratio: float, n_distinct: int | None = None
) -> Difference:
    """The corrected resampled t test (Nadeau and Bengio 2003; Bouckaert and Frank 2004).

    The mean of J differences with sample variance s² has variance (1/J + n_test/n_train) s², on J - 1
    degrees of freedom. For k-fold cross-validation, however often repeated, the ratio is 1/(k - 1).
    If some splits are the same, as with few groups, J is `n_distinct`.

    >>> differences = [0.05, -0.03, 0.02, 0.04, -0.02, 0, 0.03, -0.01, 0.06, -0.04] * 10
    >>> round(corrected_t(differences, test_train_ratio=1 / 9).pvalue, 4)
    0.3907
    """
    differences = _flat(differences)
    if not test_train_ratio >= 0:
        raise InputError(f"test_train_ratio is test rows over training rows, so not {test_train_ratio}.")
    n = len(differences) if n_distinct is None else n_distinct
    if not 2 <= n <= len(differences):
        raise InputError(f"n_distinct must lie between 2 and the {len(differences)} splits, not {n}.")
    variance = (1 / n + test_train_ratio) * differences.var() * n / (n - 1)
    return Difference.from_t(differences.mean(), sqrt(variance), n - 1)


def split_half(
    differences: ArrayLike, halves: ArrayLike, *, scale: float = 0.5, data_df: float = inf
) -> Difference:
    """A t test whose estimate comes from all rows, and its variance from disjoint halves.

    `differences` are those of repeated cross-validation on all rows. Each of the M rows of `halves`
    holds the mean differences, a and b, of cross-validations inside two disjoint halves of the table.
    They are independent, so mean((a - b)²)/2 estimates the variance at half the sample size, as in
    Nadeau and Bengio's (2003) conservative Z. `scale` times that is taken as the variance at full size, on
    M degrees of freedom; a half is exact for a plain mean. The default test of `compare` combines this
    variance with the one between folds.

    However often a table is halved, it holds only so many patients, events or sites. `data_df` is about
    one less than their number, and lowers the degrees of freedom to 1/(1/M + 1/`data_df`).

    >>> result = split_half([0.02, 0.04], [[0.05, 0.01], [0.00, 0.04], [0.02, 0.06]])
    >>> round(result.difference, 3), round(result.standard_error, 3), result.df
    (0.03, 0.02, 3.0)
    """
    halves = floats(halves, "halves")
    if halves.ndim != 2 or halves.shape[1] != 2 or not halves.size:
        raise InputError(f"halves must have a row for each halving and 2 columns, not shape {halves.shape}.")
    if not (scale > 0 and data_df > 0):
        raise InputError(f"scale and data_df must be above zero, not {scale} and {data_df}.")
    variance = scale * np.mean(np.diff(halves) ** 2) / 2
    df = len(halves) / (1 + len(halves) / data_df)
    return Difference.from_t(_flat(differences).mean(), sqrt(variance), df)


def five_by_two_t(differences: ArrayLike) -> Difference:
    """Dietterich's (1998) 5x2cv t test, for differences of shape (5 replications, 2 folds).

    The first difference is divided by the root of the mean within-replication variance, on 5 degrees
    of freedom. The estimate and its interval therefore belong to that first difference alone.

    >>> round(five_by_two_t([[0.04, 0.02], [0.01, 0.03], [0.02, 0.04], [0.05, 0.03], [0.02, 0]]).pvalue, 3)
    0.037
    """
    differences = _five_by_two(differences)
    return Difference.from_t(differences[0, 0], _within_replications(differences), 5)


@dataclass(frozen=True, repr=False)
class CombinedF(Difference):
    """The 5x2cv F test, on 10 and `df` = 5 degrees of freedom. `standard_error` is one split's.

    The interval holds the differences that the test would not reject. It is NaN if the replications
    disagree so much that the test rejects every value.
    """

    scatter: float  # mean squared distance of the ten differences from their mean

    def pvalue_against(self, value: float) -> float:
        return float(fdtrc(10, 5, ((self.difference - value) ** 2 + self.scatter) / self.standard_error**2))

    def _limits(self, alpha: float) -> tuple[float, float]:
        room = fdtri(10, 5, 1 - alpha) * self.standard_error**2 - self.scatter
        reach = sqrt(room) if room > 0 else nan
        return self.difference - reach, self.difference + reach

    def _printout(self) -> Printout:
        return self._as_row("5x2cv F test, a - b", test={"F(10, 5)": self.statistic})


def five_by_two_f(differences: ArrayLike) -> CombinedF:
    """Alpaydin's (1999) combined 5x2cv F test, for differences of shape (5 replications, 2 folds).

    F is the sum of the ten squared differences over twice the summed within-replication variances.

    >>> round(five_by_two_f([[0.04, 0.02], [0.01, 0.03], [0.02, 0.04], [0.05, 0.03], [0.02, 0]]).pvalue, 3)
    0.058
    """
    differences = _five_by_two(differences)
    scatter = float(differences.var())
    result = CombinedF.from_t(differences.mean(), _within_replications(differences), 5, scatter=scatter)
    if np.isnan(result.standard_error):
        return result
    statistic = float(np.mean(differences**2)) / result.standard_error**2
    return CombinedF(
        result.difference, result.pvalue_against(0), statistic, 5.0, result.standard_error, scatter
    )


@dataclass(frozen=True, repr=False)
class Probabilities(Printable):
    """How probable it is that a is better than b, equivalent to it, or worse."""

    better: float
    equivalent: float
    worse: float

    def _printout(self) -> Printout:
        cells = {name.capitalize(): f"{chance:.3f}" for name, chance in vars(self).items()}
        return Printout.of_row("Posterior probability of how a compares with b", cells)


def probabilities(result: Difference, margin: float = 0.0, *, higher_is_better: bool = True) -> Probabilities:
    """The Bayesian reading of the corrected t test (Corani and Benavoli 2015).

    Under a flat prior the difference follows Student's t around its estimate. Differences within
    `margin` of zero count as equivalent. Without a standard error the probabilities are NaN.

    >>> differences = [0.05, -0.03, 0.02, 0.04, -0.02, 0, 0.03, -0.01, 0.06, -0.04] * 10
    >>> round(probabilities(corrected_t(differences, test_train_ratio=1 / 9)).better, 3)
    0.805
    """
    if not margin >= 0:
        raise InputError(f"margin must be zero or more, not {margin}.")
    gain = result.difference if higher_is_better else -result.difference
    better, not_worse, worse = (
        float(stdtr(result.error_df, distance / result.standard_error))
        for distance in (gain - margin, gain + margin, -gain - margin)
    )
    return Probabilities(better, not_worse - better, worse)


def _differences(given: ArrayLike) -> np.ndarray:
    """In double precision. A spread that is only single precision's rounding counts as none."""
    differences = floats(given, "differences")
    is_single = np.asarray(given).dtype == np.float32
    if is_single and differences.size and np.ptp(differences) <= 2 * np.finfo(np.float32).eps:
        return np.full_like(differences, differences.mean())
    return differences


def _flat(differences: ArrayLike) -> np.ndarray:
    differences = _differences(differences).ravel()
    if len(differences) < 2:
        raise InputError(
            f"A paired test needs the differences of two or more splits, not {len(differences)}."
        )
    return differences


def _five_by_two(differences: ArrayLike) -> np.ndarray:
    differences = _differences(differences)
    if differences.shape != (5, 2):
        raise InputError(f"A 5x2cv test needs differences of shape (5, 2), not {differences.shape}.")
    return differences


def _within_replications(differences: np.ndarray) -> float:
    return sqrt(differences.var(axis=1, ddof=1).mean())
