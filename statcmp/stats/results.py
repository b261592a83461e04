"""What the tests return, and intervals for a score that cannot pass a bound."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isinf, isnan, nan
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit, stdtr, stdtrit

from statcmp import printout
from statcmp.errors import InputError
from statcmp.printout import Printable, Printout

# Scores are of order one, so a spread below this comes from floating-point arithmetic, not from the data.
ROUNDING_NOISE = 1e-12
# Next to a bound the logit interval grows without limit. Wilson's interval after a single error
# reaches about this many times as far as the symmetric one, so the logit interval stops there too.
MAX_STRETCH = 2.5


@dataclass(frozen=True, repr=False)
class Estimate(Printable):
    """A quantity with its confidence interval.

    Parameters
    ----------
    estimate : float
        The point estimate.
    low, high : float, default nan
        The limits of the interval, usually at 95%. They are NaN if the data cannot give any.
    standard_error : float, default nan
        The standard error behind the interval.
    """

    estimate: float
    low: float = nan
    high: float = nan
    standard_error: float = nan

    def _printout(self) -> Printout:
        cells = {"Estimate": self.estimate, "Interval": printout.interval(self.low, self.high)}
        return Printout.from_row("Estimate with its confidence interval", cells)


@dataclass(frozen=True, repr=False)
class Difference(Printable):
    """A difference, a - b, with its two-sided test and 95% interval.

    Data that show no variation say nothing about uncertainty: the standard error and the interval are
    then NaN, and `pvalue` is 1 if the difference is zero and NaN if it is not.

    Parameters
    ----------
    difference : float
        The estimate of a - b.
    pvalue : float
        The two-sided p-value of no difference.
    statistic, df : float
        The test statistic and its degrees of freedom, which are infinite for a z test.
    standard_error : float
        The standard error of `difference`.

    Attributes
    ----------
    low, high : float
        The limits of the 95% interval.
    """

    difference: float
    low: float = field(init=False)
    high: float = field(init=False)
    pvalue: float
    statistic: float
    df: float
    standard_error: float

    def __post_init__(self) -> None:
        low, high = self.interval()
        object.__setattr__(self, "low", low)
        object.__setattr__(self, "high", high)

    @classmethod
    def from_t(cls, difference: float, standard_error: float, df: float, **more: Any) -> Self:
        """Make Student's t test of an estimate, or the z test if `df` is infinite.

        Parameters
        ----------
        difference, standard_error, df : float
            The estimate, its standard error, and that error's degrees of freedom.
        **more : dict
            The further fields of a subclass.

        Returns
        -------
        Difference
            The estimate with its test and interval.
        """
        difference, standard_error, df = float(difference), float(standard_error), float(df)
        if standard_error > ROUNDING_NOISE:
            statistic = difference / standard_error
            return cls(difference, two_sided_p(statistic, df), statistic, df, standard_error, **more)
        if abs(difference) <= ROUNDING_NOISE and not isnan(standard_error):
            return cls(0.0, 1.0, 0.0, df, nan, **more)
        return cls(difference, nan, nan, df, nan, **more)

    def with_more_variance(self, variance: float, df: float) -> Difference:
        """Make the t test that also allows for an independent source of variation.

        Parameters
        ----------
        variance, df : float
            The variance to add, and its degrees of freedom.

        Returns
        -------
        Difference
            The same estimate, tested on Welch and Satterthwaite's degrees of freedom.
        """
        variances = [np.nan_to_num(self.standard_error) ** 2, variance]
        return Difference.from_t(self.difference, sum(variances) ** 0.5, welch_df(variances, [self.df, df]))

    @property
    def error_df(self) -> float:
        """The degrees of freedom of the standard error, which are not a chi-square test's `df`."""
        return self.df

    def interval(self, confidence_level: float = 0.95) -> tuple[float, float]:
        """Return the confidence interval of the difference at any level.

        Parameters
        ----------
        confidence_level : float, default 0.95
            The interval's coverage.

        Returns
        -------
        tuple of float
            The lower and the upper limit.
        """
        check_share("confidence_level", confidence_level)
        return (nan, nan) if isnan(self.standard_error) else self._limits(1 - confidence_level)

    def pvalue_against(self, value: float) -> float:
        """Test whether the true difference is `value`, by the test behind the interval.

        Parameters
        ----------
        value : float
            The difference under the null hypothesis.

        Returns
        -------
        float
            The two-sided p-value.
        """
        return two_sided_p((self.difference - value) / self.standard_error, self.df)

    def _limits(self, alpha: float) -> tuple[float, float]:
        reach = critical_t(alpha, self.df) * self.standard_error
        return self.difference - reach, self.difference + reach

    def _printout(self) -> Printout:
        return self._as_row("Test of a difference, a - b")

    def _as_row(self, title: str, *notes: str, test: Mapping[str, float] | None = None) -> Printout:
        """Display the test as one row. `test` names the statistic and its df, unless it is t or z."""
        test = test or ({"z": self.statistic} if isinf(self.df) else {"t": self.statistic, "df": self.df})
        effect = {"Difference": self.difference, "95% CI": printout.interval(self.low, self.high)}
        return Printout.from_row(title, {**effect, **test, "p": printout.pvalue(self.pvalue)}, notes)


def two_sided_p(t: float, df: float) -> float:
    return float(2 * stdtr(df, -abs(t)))


def critical_t(alpha: float, df: float) -> float:
    return float(stdtrit(df, 1 - alpha / 2))


def welch_df(variances: Sequence[float] | np.ndarray, dfs: Sequence[float] | np.ndarray) -> float:
    """Return Welch and Satterthwaite's degrees of freedom for a sum of independent variances."""
    spread = np.sum(np.square(variances) / dfs)
    return float(np.sum(variances) ** 2 / spread if spread > 0 else np.min(dfs))


def check_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value}.")


def on_logit_scale(
    score: Difference, bounds: tuple[float, float], confidence_level: float = 0.95
) -> Estimate:
    """Make a score's interval symmetric on the logit scale of its range; the log scale if it has no top.

    A score that is near its bound by luck also looks too precise, so an interval that is symmetric on
    the raw scale misses too often. A score without a bottom keeps the raw scale.
    """
    value, (least, most) = score.difference, bounds
    sides = np.array(score.interval(confidence_level)) - value
    if np.isinf(least):
        limits = np.minimum(value + sides, most)
    elif np.isinf(most):
        above = max(value - least, ROUNDING_NOISE)
        limits = least + (value - least) * np.exp(np.minimum(sides / above, -np.log(ROUNDING_NOISE)))
    else:
        share = np.clip((value - least) / (most - least), ROUNDING_NOISE, 1 - ROUNDING_NOISE)
        limits = least + (most - least) * expit(logit(share) + sides / (most - least) / share / (1 - share))
    low, high = np.clip(limits, *(value + MAX_STRETCH * sides)).tolist()
    return Estimate(value, low, high, score.standard_error)
