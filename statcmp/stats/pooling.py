"""Pooling the estimates of several sites by random effects."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from statcmp import printout
from statcmp.errors import InputError, require
from statcmp.printout import Printout
from statcmp.stats.arrays import floats
from statcmp.stats.results import ROUNDING_NOISE, Difference


@dataclass(frozen=True, repr=False)
class Pooled(Difference):
    """The mean over sites, as `difference`, with its test and interval."""

    between_sites: float  # τ, the standard deviation of the sites' true values
    weights: tuple[float, ...]  # they add up to 1

    @property
    def at_new_site(self) -> Difference:
        """The value at a new site, whose interval is the prediction interval on K - 1 df, as in metafor."""
        error = sqrt(self.between_sites**2 + self.standard_error**2)
        return Difference.from_t(self.difference, error, self.df)

    def _printout(self) -> Printout:
        new = self.at_new_site
        spread = (
            f"The sites' standard deviation is {printout.number(self.between_sites)}, and the 95% prediction "
            f"interval for a new site {printout.interval(new.low, new.high)}."
        )
        return self._as_row(f"Random-effects mean of {len(self.weights)} sites", spread)


def random_effects(estimates: ArrayLike, variances: ArrayLike, *, inflation: float = 1.0) -> Pooled:
    """Pool K estimates by random effects, with Hartung and Knapp's t interval on K - 1 df.

    A site's weight is 1/(its variance + τ²), with τ² by restricted maximum likelihood. The variance of the
    mean is Σw(y - mean)²/((K - 1) Σw), and never less than 1/Σw [1]_.

    Parameters
    ----------
    estimates, variances : array_like of shape (K,)
        Each of three or more sites' estimate, and its variance within the site.
    inflation : float, default 1
        A factor for the variance of the mean, as when the sites' fits share training rows.

    Returns
    -------
    Pooled
        A `Difference` that holds the mean, and has `between_sites` (τ), `weights` and the prediction interval
        `at_new_site` [2]_.

    References
    ----------
    .. [1] Knapp G, Hartung J. Improved tests for a random effects meta-regression with a single covariate.
       Stat Med 2003;22:2693–710.
    .. [2] Higgins JPT, Thompson SG, Spiegelhalter DJ. A re-evaluation of random-effects meta-analysis. J R
       Stat Soc A 2009;172:137–59.

    Examples
    --------
    >>> pooled = random_effects([0.70, 0.78, 0.74, 0.86], [0.001] * 4)
    >>> round(pooled.difference, 3), round(pooled.between_sites, 3)
    (0.77, 0.061)
    """
    require(inflation > 0, "inflation", inflation, "above zero")
    y, v = floats(estimates, "estimates"), floats(variances, "variances")
    if y.ndim != 1 or y.shape != v.shape or len(y) < 3 or not (np.isfinite(y + v) & (v >= 0)).all():
        raise InputError("Give three or more estimates, each with a variance of zero or more.")
    v = np.maximum(v, ROUNDING_NOISE**3)
    between = _between_sites(y, v)
    w = 1 / (v + between)
    mean = w @ y / w.sum()
    variance = max(w @ (y - mean) ** 2 / (len(y) - 1), 1) / w.sum()
    more = {"between_sites": sqrt(between), "weights": tuple(w / w.sum())}
    return Pooled.from_t(mean, sqrt(inflation * variance), len(y) - 1, **more)


def _between_sites(y: np.ndarray, v: np.ndarray) -> float:
    """Estimate τ², the variance between sites, by restricted maximum likelihood."""

    def deviance(between: float) -> float:
        w = 1 / (v + between)
        return float(np.log(w.sum()) - np.log(w).sum() + w @ (y - w @ y / w.sum()) ** 2)

    if (most := np.ptp(y) ** 2) <= ROUNDING_NOISE**2:
        return 0.0
    best = minimize_scalar(deviance, bounds=(0, most), options={"xatol": 1e-9 * most}).x
    return float(best) if deviance(best) < deviance(0) else 0.0
