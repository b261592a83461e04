"""Penalised likelihoods, whose maximum is finite even under separation."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.blas import dsymv, dsyrk, dtrmm
from scipy.linalg.lapack import dpotrf, dtrtri

from statcmp.errors import FitError
from statcmp.models.logistic.likelihood import Likelihood, squared_lengths
from statcmp.models.logistic.sparse_design import SparseRows
from statcmp.stats.newton import Curvature, Point, maximise

ROWS_PER_COLUMN_IN_CURVATURE = 4
MAX_ROWS_IN_CURVATURE = 1500
MAX_WORK_FOR_PAIRS = 50_000_000
# A step's length is a row's change in log odds times the root of its leverage.
# Longer steps than this overshoot on rare levels.
LONGEST_MOVE = 3.0
SMALLEST_ROOT = 1e-100  # of the information; below it the leverages overflow


class _Inverse(NamedTuple):
    """What Firth's penalty needs of the information I."""

    pivots: np.ndarray  # the diagonal of a Cholesky factor
    forms: np.ndarray  # each row's xᵀI⁻¹x
    root: np.ndarray | None = None  # of I⁻¹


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
    def from_likelihood(cls, likelihood: Likelihood) -> Self:
        return cls(likelihood, likelihood.sparse_rows if likelihood.work > MAX_WORK_FOR_PAIRS else None)

    def maximum(self) -> np.ndarray:
        """The one that is reached from zero."""
        zero = np.zeros(self.likelihood.size)
        if self.levels is not None:
            with suppress(FitError):
                return maximise(self, zero).beta
        return maximise(Firth(self.likelihood), zero).beta

    def __call__(self, beta: np.ndarray, curvature: Curvature | None = None) -> Point:
        """A `curvature` from nearby spares most of the work."""
        likelihood = self.likelihood
        value, residuals, variances = likelihood.binomial(beta)
        information = likelihood.weights * variances
        if (inverse := self._inverse(information)) is None:
            return Point(beta, -np.inf, np.zeros_like(beta), np.empty((0, 0)))
        leverages, tilts = information * inverse.forms, 2 * residuals - likelihood.signs  # 1 - 2π
        gradient = (likelihood.weights * residuals + leverages * tilts / 2) @ likelihood.rows
        is_concave = True
        if curvature is None:
            curvature = likelihood.gram(information + leverages * variances)
            if inverse.root is not None and tilts.any():
                second = _second_term(likelihood.X, inverse.root, information, leverages, tilts)
                curvature, is_concave = _reduced(np.asarray(curvature), second)

        def reach(step: np.ndarray) -> float:
            moves = np.sqrt(leverages) * (likelihood.rows @ step)
            return LONGEST_MOVE / max(np.abs(moves).max(), LONGEST_MOVE)

        # A curvature that is kept at a saddle might lead off it to another maximum.
        nearby = partial(self, curvature=curvature) if is_concave else self
        return Point(beta, value + np.log(inverse.pivots).sum(), gradient, curvature, nearby, reach)

    def _inverse(self, information: np.ndarray) -> _Inverse | None:
        """None if XᵀWX is singular."""
        if self.levels is not None:
            inverted = self.levels.gram(information).inverted()
            if inverted is None or inverted[0].min() < SMALLEST_ROOT:
                return None
            return _Inverse(inverted[0], np.maximum(self.levels.quadratic_forms(inverted[1]), 0))
        root, singular = dpotrf(np.asarray(self.likelihood.gram(information)).T, overwrite_a=True)
        if singular or root.diagonal().min() < SMALLEST_ROOT:
            return None
        whitener = dtrtri(root)[0]
        return _Inverse(root.diagonal(), squared_lengths(self.likelihood.X, whitener), whitener)


def _second_term(
    X: np.ndarray, whitener: np.ndarray, information: np.ndarray, leverages: np.ndarray, tilts: np.ndarray
) -> np.ndarray:
    count = min(ROWS_PER_COLUMN_IN_CURVATURE * X.shape[1] + 32, MAX_ROWS_IN_CURVATURE, len(X))
    top = leverages.argpartition(-count)[-count:]
    rows = X.T.take(top, axis=1)
    pairs = dsyrk(1.0, (whitener.T @ rows * np.sqrt(information[top])).T)  # the upper triangle of H
    pairs *= pairs
    # With U that triangle of H∘H and s its row sums, diag(s) − H∘H is (diag(s) / 2 − U) plus its transpose.
    diagonal = pairs.ravel("F")[:: count + 1]
    diagonal[:] = 0
    diagonal[:] = dsymv(-0.5, pairs, np.ones(count))
    rows *= tilts[top]
    half = rows @ dtrmm(-0.5, pairs, rows.T)
    return half + half.T


def _reduced(curvature: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, bool]:
    """Less as much of `second` as leaves it safely positive definite, and whether that was all of it."""
    for share in (1, 0.8, 0.5):
        if not dpotrf(curvature - 1.05 * share * second)[1]:
            return curvature - share * second, share == 1
    return curvature, False


@dataclass(frozen=True)
class Ridge:
    """log L − ½ Σβ² over the standardised slopes: a standard normal prior, scikit-learn's C = 1.

    With more than two classes the slopes are centred over the classes, so none is special.
    """

    likelihood: Likelihood

    def __call__(self, beta: np.ndarray) -> Point:
        point = self.likelihood(beta)
        pull = self._pull(beta)
        curvature = np.asarray(point.curvature) + np.kron(self._among_classes, np.diag(self._is_slope))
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
