"""Wald, score and likelihood-ratio tests on blocks of coefficients, for independent or dependent rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import pinvh
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import chdtrc, fdtrc

from statcmp.models.logistic.likelihood import Likelihood
from statcmp.models.logistic.sandwich import Sandwich
from statcmp.stats.newton import Point


@dataclass(frozen=True)
class ChiSquare:
    """A test's statistic, degrees of freedom and p-value; NaN where it cannot be had."""

    statistic: float
    df: int
    pvalue: float

    @classmethod
    def of(cls, statistic: float, df: int) -> "ChiSquare":
        statistic = max(float(statistic), 0.0)
        return cls(statistic, df, float(chdtrc(df, statistic)) if df else np.nan)

    @property
    def strength(self) -> tuple[float, float]:
        """Sorts by evidence, also where p-values underflow."""
        return -np.nan_to_num(self.pvalue, nan=1.0), np.nan_to_num(self.statistic) - self.df


def inverse(information: np.ndarray, atol: float = 0.0, rtol: float = 1e-14) -> np.ndarray:
    """The inverse, leaving out directions in which separation has taken all the information."""
    root, failed = dpotrf(information, lower=True)
    if not failed and len(root):
        whitener = dtrtri(root, lower=True)[0]
        whole = whitener.T @ whitener
        # Traces bound the eigenvalues, which take ten times as long to find.
        if whole.trace() * (atol + rtol * information.trace()) < 1:
            return whole
    return pinvh(information, atol=atol, rtol=rtol)


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of estimates and the tests that follow from it, allowing for clusters and copies."""

    likelihood: Likelihood
    beta: np.ndarray
    model_based: np.ndarray  # the inverse information, which takes the rows to be independent
    is_separated: bool = False  # binary outcomes only

    @cached_property
    def covariance(self) -> np.ndarray:
        if self.likelihood.is_independent:
            return self.model_based
        if self.likelihood.clusters is None:
            return self.model_based @ self.likelihood.copied_variance(self.beta) @ self.model_based
        if not self.is_separated:
            return self._sandwich.covariance()
        # Separation leaves residuals too small for a sandwich, so a cluster's rows count as one draw.
        deviations = np.sqrt(self.likelihood.binomial(self.beta)[2])
        scores = self.likelihood.cluster_sums(self.likelihood.weights * deviations)
        influences = self.likelihood.with_copies(scores) @ self.model_based
        return influences.T @ influences

    def degrees_of_freedom(self, contrasts: np.ndarray) -> float:
        """Those of the estimated covariance of some contrasts, given as coefficients by contrasts."""
        if self.likelihood.clusters is None:
            return np.inf
        if self.is_separated:
            return float(self.likelihood.clusters.max())
        return self._sandwich.degrees_of_freedom(contrasts)

    def block_df(self, block: np.ndarray) -> float:
        return self.degrees_of_freedom(np.equal.outer(np.arange(len(self.beta)), block).astype(float))

    def wald_test(self, block: np.ndarray) -> ChiSquare:
        """βᵀC⁻¹β over a block of coefficients."""
        beta, variance = self.beta[block], self.covariance[np.ix_(block, block)]
        if self.likelihood.clusters is not None and np.linalg.matrix_rank(variance, hermitian=True) < len(
            block
        ):
            return ChiSquare(np.nan, len(block), np.nan)
        return referred(float(beta @ inverse(variance) @ beta), len(block), self.block_df(block))

    def design_effect(self, block: np.ndarray) -> float:
        if self.likelihood.is_independent:
            return 1.0
        return design_effect(self.model_based, self.covariance, block)

    @cached_property
    def _sandwich(self) -> Sandwich:
        return Sandwich(self.likelihood, self.beta, self.model_based)


def design_effect(plain: np.ndarray, adjusted: np.ndarray, block: np.ndarray) -> float:
    """Rao and Scott's (1984) mean ratio of adjusted to plain variance over a block, and at least 1."""
    square = np.ix_(block, block)
    return max(float((inverse(plain[square]) @ adjusted[square]).trace()) / len(block), 1.0)


def referred(statistic: float, df: int, cluster_df: float) -> ChiSquare:
    """W with its p-value: by χ², or as Hotelling's T² if its covariance has only `cluster_df`."""
    if np.isinf(cluster_df):
        return ChiSquare.of(statistic, df)
    denominator_df = cluster_df - df + 1
    if not denominator_df > 0:
        return ChiSquare(np.nan, df, np.nan)
    ratio = statistic * denominator_df / (df * cluster_df)
    return ChiSquare(statistic, df, float(fdtrc(df, denominator_df, ratio)))


class ScoreTests:
    """Rao's tests for adding coefficients to a fitted model; with clusters, Boos's (1992) robust form."""

    def __init__(self, likelihood: Likelihood, point: Point, fitted: np.ndarray) -> None:
        """`point` is on all of the likelihood's columns, with zeros outside the positions `fitted`."""
        information = np.asarray(point.curvature)
        projection = inverse(information[np.ix_(fitted, fitted)]) @ information[fitted]
        self._scores = point.gradient - point.gradient[fitted] @ projection
        self._n_clusters = np.inf if likelihood.clusters is None else likelihood.clusters.max() + 1
        self._variance = self._plain_variance = information - information[:, fitted] @ projection
        if likelihood.clusters is not None:
            scores = likelihood.with_copies(likelihood.cluster_scores(point.beta))
            scores -= scores[:, fitted] @ projection
            self._variance = scores.T @ scores
        elif likelihood.copies is not None:
            variance = likelihood.copied_variance(point.beta)
            variance -= variance[:, fitted] @ projection
            self._variance = variance - projection.T @ variance[fitted]

    def __call__(self, block: np.ndarray) -> ChiSquare:
        if not 0 < len(block) < self._n_clusters:
            return ChiSquare(np.nan, len(block), np.nan)
        scores = self._scores[block]
        precision = inverse(self._variance[np.ix_(block, block)], atol=1e-12, rtol=1e-12)
        return ChiSquare.of(scores @ precision @ scores, len(block))

    def design_effect(self, block: np.ndarray) -> float:
        return design_effect(self._plain_variance, self._variance, block)
