"""The ratio of two models' losses, such as 1 - AUC, and the test that is made on its logarithm."""

from dataclasses import dataclass
from math import inf, nan, sqrt
from typing import Self

import numpy as np
from scipy.special import exprel

from statcmp.stats.results import Difference, Estimate, critical_t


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
        """The ratios of a's loss to b's that the data are compatible with."""
        if np.isnan(self.standard_error):
            return nan, nan
        with np.errstate(divide="ignore"):
            ratios = np.divide(*self._extreme_losses(1 - confidence_level))
        return float(ratios.min()), float(ratios.max())

    def _limits(self, alpha: float) -> tuple[float, float]:
        gaps = self.sign * np.subtract(*self._extreme_losses(alpha))
        return float(gaps.min()), float(gaps.max())

    def _extreme_losses(self, alpha: float) -> np.ndarray:
        """The losses of a and b (rows) at the ellipse's centre and at its four extreme points."""
        gradients = np.column_stack([np.ones(2), np.exp(self.logs)]) * [[1], [-1]]
        steps = self.covariance @ gradients
        lengths = np.sqrt(np.sum(steps * gradients, axis=0).clip(np.finfo(float).tiny))
        steps *= critical_t(alpha, self.df) / lengths
        with np.errstate(over="ignore"):
            losses = np.exp(self.logs[:, None] + np.column_stack([np.zeros(2), steps, -steps]))
        # Where both would be zero without the offset, it stays, so that their order is kept.
        return np.where(losses.max(axis=0) > self.offset, (losses - self.offset).clip(0), losses)


def fieller_interval(a: Estimate, b: Estimate, gap: tuple[float, float], t: float) -> tuple[float, float]:
    """Fieller's (1954) interval for the ratio of two paired losses, at the critical value `t`.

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
