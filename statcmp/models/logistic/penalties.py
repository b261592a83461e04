"""Penalised likelihoods, whose maximum is finite even under separation."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dtrtri

from statcmp.errors import FitError
from statcmp.models.logistic.likelihood import Likelihood, squared_lengths
from statcmp.models.logistic.sparse_rows import SparseRows
from statcmp.stats.newton import Point, maximise

ROWS_PER_COLUMN_IN_CURVATURE = 4
MOST_ROWS_IN_CURVATURE = 1500
MOST_WORK_FOR_PAIRS = 50_000_000
# A step's length is a row's change in log odds times the root of its leverage.
# Longer steps than this overshoot on rare levels.
LONGEST_MOVE = 3.0
SMALLEST_ROOT = 1e-100  # of the information; below it the leverages overflow


@dataclass(frozen=True)
class Firth:
    """log L + ½ log |XᵀWX| for two classes (Firth 1993; Heinze and Schemper 2002).

    With hat matrix H, leverages h, v = π(1 − π) and D = diag(1 − 2π), minus the Hessian is

        Xᵀ diag(w·v + h·v) X − ½ XᵀD (diag(h) − H∘H) D X.

    Leaving the second term out, as is usual, can cost hundreds of steps. It is a sum over pairs of rows
    in which those of high leverage dominate, so it is taken over them alone. It vanishes among the rows
    of one rare level, so a large design that is mostly such levels does without it.
    """

    likelihood: Likelihood
    levels: SparseRows | None = None  # the design, if it is such a one

    @classmethod
    def of(cls, likelihood: Likelihood) -> Self:
        return cls(likelihood, likelihood.sparse_rows if likelihood.work > MOST_WORK_FOR_PAIRS else None)

    def maximum(self) -> np.ndarray:
        """The one that is reached from zero."""
        zero = np.zeros(self.likelihood.size)
        if self.levels is not None:
            with suppress(FitError):
                return maximise(self, zero).beta
        return maximise(Firth(self.likelihood), zero).beta

    def __call__(self, beta: np.ndarray) -> Point:
        likelihood = self.likelihood
        X, weights = likelihood.X, likelihood.weights
        value, residuals, variances = likelihood.binomial(beta)
        information = weights * variances
        root, singular = dpotrf(likelihood.gram(information).T, overwrite_a=True)
        if singular or root.diagonal().min() < SMALLEST_ROOT:
            return Point(beta, -np.inf, np.zeros_like(beta), np.zeros_like(root))
        if self.levels is None:
            whitener = dtrtri(root)[0]
            leverages = information * squared_lengths(X, whitener)
        else:
            leverages = np.maximum(information * self.levels.quadratic_forms(_inverse(root)), 0)
        tilts = 2 * residuals - likelihood.signs  # 1 - 2π
        gradient = (weights * residuals + leverages * tilts / 2) @ X
        curvature = likelihood.gram(information + leverages * variances)
        if self.levels is None:
            count = min(ROWS_PER_COLUMN_IN_CURVATURE * len(beta) + 32, MOST_ROWS_IN_CURVATURE, len(X))
            top = leverages.argpartition(-count)[-count:]
            rows = X[top]
            whitened = rows @ whitener * np.sqrt(information[top])[:, None]
            curvature = _reduced(curvature, _second_term(rows, whitened, tilts[top]))

        def reach(step: np.ndarray) -> float:
            return LONGEST_MOVE / max(np.abs(np.sqrt(leverages) * (X @ step)).max(), LONGEST_MOVE)

        return Point(beta, value + np.log(root.diagonal()).sum(), gradient, curvature, reach)


def _inverse(root: np.ndarray) -> np.ndarray:
    upper = dpotri(root)[0]
    inverse = upper + upper.T
    np.fill_diagonal(inverse, upper.diagonal())
    return inverse


def _second_term(rows: np.ndarray, whitened: np.ndarray, tilts: np.ndarray) -> np.ndarray:
    pairs, tilted = np.square(whitened @ whitened.T), rows * tilts[:, None]
    return tilted.T @ (pairs.sum(axis=1)[:, None] * tilted - pairs @ tilted) / 2


def _reduced(curvature: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Subtract as much of `second` as leaves a safely positive definite matrix: Firth's is not concave."""
    for share in (1, 0.8, 0.5):
        if not dpotrf(curvature - 1.05 * share * second)[1]:
            return curvature - share * second
    return curvature


@dataclass(frozen=True)
class Ridge:
    """log L − ½ Σβ² over the standardised slopes: a standard normal prior, scikit-learn's C = 1.

    With more than two classes the slopes are centred over the classes, so none is special.
    """

    likelihood: Likelihood

    def __call__(self, beta: np.ndarray) -> Point:
        point = self.likelihood(beta)
        pull = self._pull(beta)
        curvature = point.curvature + np.kron(self._among_classes, np.diag(self._is_slope))
        return Point(beta, point.value - beta @ pull / 2, point.gradient - pull, curvature)

    def loss_and_gradient(self, beta: np.ndarray) -> tuple[float, np.ndarray]:
        """The negated objective, for a minimiser that needs no curvature."""
        value, gradient = self.likelihood.value_and_gradient(beta)
        pull = self._pull(beta)
        return beta @ pull / 2 - value, pull - gradient

    def _pull(self, beta: np.ndarray) -> np.ndarray:
        return (self._among_classes @ beta.reshape(-1, self.likelihood.width) * self._is_slope).ravel()

    @cached_property
    def _is_slope(self) -> np.ndarray:
        return np.minimum(np.arange(self.likelihood.width), 1.0)

    @cached_property
    def _among_classes(self) -> np.ndarray:
        n_classes = self.likelihood.n_classes
        return np.eye(1) if n_classes == 2 else np.eye(n_classes - 1) - 1 / n_classes
