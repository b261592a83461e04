"""Rubin's rules: one estimate, and its tests, from the fits to several imputed versions of a table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, fdtrc


@dataclass(frozen=True)
class PooledTest:
    """A Wald test of some coefficients, pooled over imputations."""

    statistic: float  # Wald's, which is df times F
    df: int
    denominator_df: float
    pvalue: float
    missing_information: float  # the share of the estimates' variance that the gaps cause


@dataclass(frozen=True)
class Imputations:
    """The mean of m estimates, with covariance W + (1 + 1/m) B from within and between them (Rubin 1987).

    >>> versions = Imputations(np.array([[1.0], [2.0], [3.0]]), np.ones((3, 1, 1)))
    >>> versions.estimate.item(), round(versions.covariance.item(), 4)
    (2.0, 2.3333)
    """

    estimates: np.ndarray  # versions by coefficients
    covariances: np.ndarray  # one matrix for each version

    @cached_property
    def estimate(self) -> np.ndarray:
        return self.estimates.mean(axis=0)

    @cached_property
    def covariance(self) -> np.ndarray:
        return self._within + self._added

    def test(self, block: np.ndarray, complete_df: float = np.inf) -> PooledTest:
        """Test that the coefficients `block` are zero: by Rubin's t for one, or D1 (Li et al. 1991) for more.

        `complete_df` are those that the test would have without imputing. They limit the degrees of
        freedom as in mice: by Barnard and Rubin (1999) for one coefficient, and Reiter (2007) for several.
        """
        q, square = len(block), np.ix_(block, block)
        if np.isnan(self._within[square]).any():
            return PooledTest(np.nan, q, np.nan, np.nan, np.nan)
        scale = np.sqrt(self._within[square].diagonal())  # so that the columns' units do not matter
        within, added = (matrix[square] / np.outer(scale, scale) for matrix in (self._within, self._added))
        increase = np.linalg.solve(within, added).trace() / q
        estimate = self.estimate[block] / scale
        statistic = float(estimate @ np.linalg.solve(within, estimate) / (1 + increase))
        df = _denominator_df(increase, q, len(self.estimates), complete_df)
        pvalue = float(chdtrc(q, statistic) if df > 1e9 else fdtrc(q, df, statistic / q))
        return PooledTest(statistic, q, df, pvalue, float((increase + 2 / (df + 3)) / (increase + 1)))

    @cached_property
    def _within(self) -> np.ndarray:
        return self.covariances.mean(axis=0)

    @cached_property
    def _added(self) -> np.ndarray:
        return np.atleast_2d(np.cov(self.estimates, rowvar=False)) * (1 + 1 / len(self.estimates))


def _denominator_df(increase: float, q: int, n_versions: int, complete_df: float) -> float:
    """Return the denominator df of a pooled test whose variance imputing raises by the share `increase`."""
    t, ratio = q * (n_versions - 1), 1 / max(increase, 1e-30)
    adjusted = complete_df * (1 - 2 / (complete_df + 3))
    if q > 1 and t > 4:
        a = increase * t / (t - 2)
        if 4 * (1 + a) < adjusted < np.inf:  # below that, Reiter's formula can even be negative
            return _reiters_df(a, t, adjusted)
        df = 4 + (t - 4) * (1 + (1 - 2 / t) * ratio) ** 2
    else:
        df = t * (1 + 1 / q) * (1 + ratio) ** 2 / 2
    return float(1 / (1 / df + (1 + increase) / adjusted))


def _reiters_df(a: float, t: int, adjusted_df: float) -> float:
    """Return the denominator degrees of freedom of D1 in a finite sample (Reiter 2007)."""
    c1, c2 = adjusted_df - 2 * (1 + a), adjusted_df - 4 * (1 + a)
    terms = c1 / (1 + a) ** 2 + (8 * c1 / c2 + 4) / (1 + a) + 4 / c1 + 16 * c1 / c2**2 + 8 / c2
    return float(4 + c2 / (1 + a**2 * terms / (t - 4)))
