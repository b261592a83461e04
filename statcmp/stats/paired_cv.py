"""Tests of two learning methods that were cross-validated on the same splits.

Each takes the differences in score, a - b, split by split. Given one model's scores instead, it gives
that model's own interval. A split without a score (NaN) makes the result NaN: it is never left out.
"""

from dataclasses import dataclass
from math import inf, nan, sqrt
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel, fdtrc, fdtri, stdtr

from statcmp.errors import InputError
from statcmp.printout import Printable, Printout
from statcmp.stats.arrays import floats
from statcmp.stats.results import Difference, Estimate, critical_t


def corrected_t(
    differences: ArrayLike, *, test_train_ratio: float, n_distinct: int | None = None
) -> Difference:
    """Compare two cross-validated methods by the corrected resampled t test.

    The mean of J differences with sample variance s² has variance (1/J + n_test/n_train) s², on J - 1 degrees
    of freedom.

    Parameters
    ----------
    differences : array_like
        The difference in score, a - b, in each split.
    test_train_ratio : float
        Test rows over training rows: 1/(k - 1) for k-fold cross-validation, however often repeated.
    n_distinct : int, optional
        J, if some splits are the same, as with few groups. By default all are distinct.

    Returns
    -------
    Difference
        The mean difference, with its test and interval.

    References
    ----------
    .. [1] Nadeau C, Bengio Y. Inference for the generalization error. Mach Learn 2003;52:239–81.
    .. [2] Bouckaert RR, Frank E. Evaluating the replicability of significance tests for comparing learning
       algorithms. Proc PAKDD 2004:3–12.

    Examples
    --------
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
    """Compare two methods by a t test whose variance comes from disjoint halves of the table.

    Two halves' means a and b are independent, so mean((a - b)²)/2 estimates the variance at half the sample
    size, as in the conservative Z test of [1]_. The default test of `compare` combines this variance with the
    one between folds.

    Parameters
    ----------
    differences : array_like
        The difference in score in each split of repeated cross-validation on all rows.
    halves : array_like of shape (M, 2)
        For each halving, the mean differences of cross-validations inside its two halves.
    scale : float, default 0.5
        The variance at full size over that at half size. A half is exact for a plain mean.
    data_df : float, default inf
        About one less than the number of patients, events or sites, which no further halving increases. It
        lowers the degrees of freedom from M to 1/(1/M + 1/`data_df`).

    Returns
    -------
    Difference
        The mean of `differences`, with its test and interval.

    References
    ----------
    .. [1] Nadeau C, Bengio Y. Inference for the generalization error. Mach Learn 2003;52:239–81.

    Examples
    --------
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
    """Compare two methods by Dietterich's 5x2cv t test.

    The first difference is divided by the root of the mean within-replication variance, on 5 degrees
    of freedom. The estimate and its interval therefore belong to that first difference alone.

    Parameters
    ----------
    differences : array_like of shape (5, 2)
        The difference in score, a - b, by replication and fold.

    Returns
    -------
    Difference
        The first difference, with its test and interval.

    References
    ----------
    .. [1] Dietterich TG. Approximate statistical tests for comparing supervised classification learning
       algorithms. Neural Comput 1998;10:1895–923.

    Examples
    --------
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
    """Compare two methods by Alpaydin's combined 5x2cv F test.

    F is the sum of the ten squared differences over twice the summed within-replication variances.

    Parameters
    ----------
    differences : array_like of shape (5, 2)
        The difference in score, a - b, by replication and fold.

    Returns
    -------
    CombinedF
        A `Difference` whose `statistic` is F(10, 5). Its interval is NaN if the test rejects every value.

    References
    ----------
    .. [1] Alpaydin E. Combined 5×2 cv F test for comparing supervised classification learning algorithms.
       Neural Comput 1999;11:1885–92.

    Examples
    --------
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
        return Printout.from_row("Posterior probability of how a compares with b", cells)


def probabilities(result: Difference, margin: float = 0.0, *, higher_is_better: bool = True) -> Probabilities:
    """Compute the posterior probabilities that a is better than b, equivalent to it, or worse.

    Under a flat prior the difference follows Student's t around its estimate.

    Parameters
    ----------
    result : Difference
        The corrected t test of a - b.
    margin : float, default 0
        Differences within this distance of zero count as equivalent.
    higher_is_better : bool, default True
        Whether a positive difference favours a.

    Returns
    -------
    Probabilities
        The probabilities `better`, `equivalent` and `worse`. They are NaN without a standard error.

    References
    ----------
    .. [1] Corani G, Benavoli A. A Bayesian approach for comparing cross-validated algorithms on multiple data
       sets. Mach Learn 2015;100:285–304.

    Examples
    --------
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
    """Convert to double precision. A spread that is only single precision's rounding counts as none."""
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


@dataclass(frozen=True, repr=False)
class LossRatio(Difference):
    """A difference in score that was tested as the log of the ratio of two losses.

    Its intervals are read from the joint confidence ellipse of the losses' logs, at the points that are
    extreme for the ratio and, to first order, for the difference. So they agree with the p-value, and
    allow for doubt about the size of the losses as well as about their ratio.
    """

    logs: np.ndarray  # of a and b, each with `offset` added
    covariance: np.ndarray
    offset: float
    sign: int  # of the change in score as the loss grows

    @classmethod
    def from_logs(cls, a: Difference, b: Difference, ratio: Difference, offset: float, sign: int) -> Self:
        """Combine the estimates of log(loss + `offset`) for a and for b with the test of their difference."""
        logs = np.array([a.difference, b.difference])
        error_a, error_b, error = np.nan_to_num([a.standard_error, b.standard_error, ratio.standard_error])
        # The three errors were estimated apart, and must fit one covariance matrix.
        error_b = np.clip(error_b, abs(error_a - error), error_a + error)
        shared = (error_a**2 + error_b**2 - error**2) / 2
        covariance = np.array([[error_a**2, shared], [shared, error_b**2]])
        # The losses' logarithmic mean turns a log ratio into a difference.
        scale = float(np.exp(b.difference) * exprel(ratio.difference))
        test = (ratio.pvalue, sign * ratio.statistic, ratio.df, scale * ratio.standard_error)
        return cls(sign * scale * ratio.difference + 0.0, *test, logs, covariance, offset, sign)

    def ratio_interval(self, confidence_level: float = 0.95) -> tuple[float, float]:
        """Return the confidence interval of the ratio of a's loss to b's."""
        if np.isnan(self.standard_error):
            return nan, nan
        with np.errstate(divide="ignore"):
            ratios = np.divide(*self._extreme_losses(1 - confidence_level))
        return float(ratios.min()), float(ratios.max())

    def _limits(self, alpha: float) -> tuple[float, float]:
        gaps = self.sign * np.subtract(*self._extreme_losses(alpha))
        return float(gaps.min()), float(gaps.max())

    def _extreme_losses(self, alpha: float) -> np.ndarray:
        """Return the losses of a and b (rows) at the ellipse's centre and at its four extreme points."""
        gradients = np.column_stack([np.ones(2), np.exp(self.logs)]) * [[1], [-1]]
        steps = self.covariance @ gradients
        lengths = np.sqrt(np.sum(steps * gradients, axis=0).clip(np.finfo(float).tiny))
        steps *= critical_t(alpha, self.df) / lengths
        with np.errstate(over="ignore"):
            losses = np.exp(self.logs[:, None] + np.column_stack([np.zeros(2), steps, -steps]))
        # Where both would be zero without the offset, it stays, so that their order is kept.
        return np.where(losses.max(axis=0) > self.offset, (losses - self.offset).clip(0), losses)


def fieller_interval(a: Estimate, b: Estimate, gap: tuple[float, float], t: float) -> tuple[float, float]:
    """Compute Fieller's (1954) interval for the ratio of two paired losses, at the critical value `t`.

    `gap` is the interval of a - b at that level. It supplies their covariance, so the ratio's interval
    holds 1 just when `gap` holds 0. There is no upper limit if b may be zero.

    >>> a, b = Estimate(0.2, standard_error=0.02), Estimate(0.1, standard_error=0.0)
    >>> np.round(fieller_interval(a, b, (0.06, 0.14), t=2), 3).tolist()
    [1.6, 2.4]
    """
    if np.isnan(gap).any():
        return nan, nan
    reach_a, reach_b = t * np.nan_to_num([a.standard_error, b.standard_error])
    clear_a, clear_b = a.estimate**2 - reach_a**2, b.estimate**2 - reach_b**2

    def larger_root(limit: float) -> float:
        shared = (reach_a**2 + reach_b**2 - (a.estimate - b.estimate - limit) ** 2) / 2
        middle = a.estimate * b.estimate - shared
        return float(middle + sqrt(max(middle**2 - clear_a * clear_b, 0)))

    low = clear_a / larger_root(gap[0]) if clear_a > 0 else 0.0
    return float(low), float(larger_root(gap[1]) / clear_b) if clear_b > 0 else inf
