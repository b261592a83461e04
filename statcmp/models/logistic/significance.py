"""Wald, score, likelihood-ratio and profile-likelihood tests and intervals for blocks of coefficients."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import pinvh
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import chdtrc, fdtrc

from statcmp.errors import FitError
from statcmp.models.logistic.likelihood import Likelihood
from statcmp.models.logistic.sandwich import Sandwich
from statcmp.stats.newton import Objective, Point, maximise, solve_definite

MAX_ITER = 60
MIN_BRACKET_WIDTH = 1e-4  # a bracket this narrow, and still not close, holds a jump between maxima
MIN_RISE = 0.01  # in the objective, for another maximum to count as higher


@dataclass(frozen=True)
class ChiSquare:
    """A test's statistic, degrees of freedom and p-value; NaN where it cannot be had."""

    statistic: float
    df: int
    pvalue: float

    @classmethod
    def from_statistic(cls, statistic: float, df: int) -> ChiSquare:
        statistic = max(float(statistic), 0.0)
        return cls(statistic, df, float(chdtrc(df, statistic)) if df else np.nan)

    @property
    def sort_key(self) -> tuple[float, float]:
        """A key that sorts tests by their evidence, also where p-values underflow."""
        return -np.nan_to_num(self.pvalue, nan=1.0), np.nan_to_num(self.statistic) - self.df


def pseudo_inverse(information: np.ndarray, atol: float = 0.0, rtol: float = 1e-14) -> np.ndarray:
    """Invert an information matrix, or pseudo-invert it if it is singular, as under separation."""
    root, failed = dpotrf(information, lower=True)
    if not failed and len(root):
        whitener = dtrtri(root, lower=True)[0]
        whole = whitener.T @ whitener
        # tr(A)·tr(A⁻¹) bounds the condition number, at a tenth of the cost of the eigenvalues.
        if whole.trace() * (atol + rtol * information.trace()) < 1:
            return whole
    return pinvh(information, atol=atol, rtol=rtol)


@dataclass(frozen=True)
class WaldInference:
    """The covariance of estimates and the tests that follow from it, for clusters and duplicated rows too."""

    likelihood: Likelihood
    beta: np.ndarray
    model_based: np.ndarray  # the inverse information, which takes the rows to be independent
    is_separated: bool = False  # binary outcomes only

    @cached_property
    def covariance(self) -> np.ndarray:
        if self.likelihood.is_independent:
            return self.model_based
        if self.likelihood.clusters is None:
            return self.model_based @ self.likelihood.variance_with_copies(self.beta) @ self.model_based
        if not self.is_separated:
            return self._sandwich.covariance()
        # Separation leaves residuals too small for a sandwich, so a cluster's rows count as one draw.
        _, _, variances = self.likelihood.binomial(self.beta)
        scores = self.likelihood.cluster_sums(self.likelihood.weights * np.sqrt(variances))
        influences = self.likelihood.inflate_for_copies(scores) @ self.model_based
        return influences.T @ influences

    def degrees_of_freedom(self, contrasts: np.ndarray) -> float:
        """Return the degrees of freedom of the covariance of contrasts, which are given as columns."""
        if self.likelihood.clusters is None:
            return np.inf
        if self.is_separated:
            return float(self.likelihood.clusters.max())  # clusters count from 0, so this is their number − 1
        return self._sandwich.degrees_of_freedom(contrasts)

    def block_df(self, block: np.ndarray) -> float:
        return self.degrees_of_freedom(np.equal.outer(np.arange(len(self.beta)), block).astype(float))

    def wald_test(self, block: np.ndarray) -> ChiSquare:
        """Test that a block of coefficients is zero by βᵀC⁻¹β."""
        beta, variance = self.beta[block], self.covariance[np.ix_(block, block)]
        is_clustered = self.likelihood.clusters is not None
        if is_clustered and np.linalg.matrix_rank(variance, hermitian=True) < len(block):
            return ChiSquare(np.nan, len(block), np.nan)
        return wald_test_from_statistic(
            float(beta @ pseudo_inverse(variance) @ beta), len(block), self.block_df(block)
        )

    def design_effect(self, block: np.ndarray) -> float:
        if self.likelihood.is_independent:
            return 1.0
        return design_effect(self.model_based, self.covariance, block)

    @cached_property
    def _sandwich(self) -> Sandwich:
        return Sandwich(self.likelihood, self.beta, self.model_based)


def design_effect(model_based: np.ndarray, adjusted: np.ndarray, block: np.ndarray) -> float:
    """Return Rao and Scott's (1984) mean ratio of adjusted to model-based variance, and at least 1."""
    square = np.ix_(block, block)
    return max(float((pseudo_inverse(model_based[square]) @ adjusted[square]).trace()) / len(block), 1.0)


def wald_test_from_statistic(statistic: float, df: int, cluster_df: float) -> ChiSquare:
    """Refer a Wald statistic to χ², or to Hotelling's T² if its covariance has only `cluster_df`."""
    if np.isinf(cluster_df):
        return ChiSquare.from_statistic(statistic, df)
    denominator_df = cluster_df - df + 1
    if not denominator_df > 0:
        return ChiSquare(np.nan, df, np.nan)
    ratio = statistic * denominator_df / (df * cluster_df)
    return ChiSquare(statistic, df, float(fdtrc(df, denominator_df, ratio)))


class ScoreTests:
    """Rao's tests for adding coefficients to a fitted model; with clusters, Boos's (1992) robust form."""

    def __init__(self, likelihood: Likelihood, point: Point, fitted: np.ndarray) -> None:
        """Prepare the tests. `point` is on all of the likelihood's columns, with zeros outside `fitted`."""
        information = np.asarray(point.curvature)
        projection = pseudo_inverse(information[np.ix_(fitted, fitted)]) @ information[fitted]
        self._scores = point.gradient - point.gradient[fitted] @ projection
        self._n_clusters = np.inf if likelihood.clusters is None else likelihood.clusters.max() + 1
        self._variance = self._model_based = information - information[:, fitted] @ projection
        if likelihood.clusters is not None:
            scores = likelihood.inflate_for_copies(likelihood.cluster_scores(point.beta))
            scores -= scores[:, fitted] @ projection
            self._variance = scores.T @ scores
        elif likelihood.copies is not None:
            variance = likelihood.variance_with_copies(point.beta)
            variance -= variance[:, fitted] @ projection
            self._variance = variance - projection.T @ variance[fitted]

    def __call__(self, block: np.ndarray) -> ChiSquare:
        if not 0 < len(block) < self._n_clusters:
            return ChiSquare(np.nan, len(block), np.nan)
        scores = self._scores[block]
        precision = pseudo_inverse(self._variance[np.ix_(block, block)], atol=1e-12, rtol=1e-12)
        return ChiSquare.from_statistic(scores @ precision @ scores, len(block))

    def design_effect(self, block: np.ndarray) -> float:
        return design_effect(self._model_based, self._variance, block)


class Profile:
    """The profile likelihood: twice the fall in an objective when some coefficients are held fixed.

    Held coefficients stay in Firth's penalty, as in Heinze and Schemper (2002). That objective can have
    several maxima: with `restart`, each refit also starts from zero, the higher result counts (which can
    only widen an interval), and `met_higher_maximum` records whether one beat the estimates.
    """

    def __init__(
        self, objective: Objective, beta: np.ndarray, *, restart: bool = False, tol: float = 1e-5
    ) -> None:
        """Limits are sought to within `tol` standard errors; a last Newton step squares that error."""
        self.tol = tol
        self.objective = objective
        self.restart = restart
        self.met_higher_maximum = False
        self.best = objective(beta)

    def statistic(self, block: np.ndarray) -> float:
        """Return the likelihood-ratio statistic for these coefficients being zero."""
        return self._deviance(self._refit(block, np.zeros(len(block)), self.best))

    def interval(self, position: int, cutoff: float) -> tuple[float, float]:
        """Return the values of one coefficient at which the statistic reaches `cutoff`; NaN if not found."""
        return self._limit(position, cutoff, -1), self._limit(position, cutoff, 1)

    def _standard_error(self, position: int) -> float:
        covariances = solve_definite(self.best.curvature, np.eye(1, len(self.best.beta), position)[0])
        return 1.0 if covariances is None else np.sqrt(covariances[position])

    def _deviance(self, point: Point) -> float:
        return max(2 * (self.best.value - point.value), 0.0)

    def _limit(self, position: int, cutoff: float, side: int) -> float:
        """Find one limit by a bracketed Newton's method on the statistic's nearly linear square root."""
        estimate, goal = self.best.beta[position], np.sqrt(cutoff)
        inside, outside, distance = 0.0, np.inf, goal * self._standard_error(position)
        near = self.best
        for _ in range(MAX_ITER):
            try:
                near = self._refit(np.array([position]), np.array([estimate + side * distance]), near)
            except FitError:
                distance = (inside + distance) / 2
                continue
            root, derivative = np.sqrt(self._deviance(near)), -side * near.gradient[position]
            inside, outside = (distance, outside) if root < goal else (inside, distance)
            proposal = distance + (goal - root) * root / derivative if derivative > 0 else np.inf
            if abs(root - goal) < self.tol and derivative > 0:
                return estimate + side * proposal
            if outside - inside < MIN_BRACKET_WIDTH * distance:
                return estimate + side * outside
            is_safe = inside < proposal < min(outside, 2 * distance)
            distance = np.float64(proposal if is_safe else min((inside + outside) / 2, 2 * distance))
        return np.nan

    def _refit(self, block: np.ndarray, values: np.ndarray, near: Point) -> Point:
        """Maximise with `block` held at `values`, from where the quadratic at `near` puts the maximum."""
        free = np.delete(np.arange(len(near.beta)), block)
        start = near.beta.copy()
        start[block] = values
        if (shift := solve_definite(near.curvature, near.curvature @ (near.beta - start), free)) is not None:
            start += shift
        from_zero = np.zeros_like(start)
        from_zero[block] = values
        maxima: list[Point] = []
        for beta in (start, from_zero):
            if self.restart or not maxima:
                with suppress(FitError):
                    maxima.append(maximise(self.objective, beta, free, self.tol**2))
        if not maxima:
            raise FitError("The likelihood could not be profiled. Look for extreme predictors.")
        highest = max(maxima, key=lambda point: point.value)
        self.met_higher_maximum |= highest.value > self.best.value + MIN_RISE
        return highest
