"""Firth's penalised likelihood, whose maximum is finite even under separation."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.blas import dsymv, dsyrk, dtrmm
from scipy.linalg.lapack import dpotrf, dtrtri

from statcmp.errors import FitError
from statcmp.models.logistic.likelihood import Likelihood, squared_lengths
from statcmp.models.logistic.sparse_design import SparseRows
from statcmp.stats.newton import Curvature, Point, maximise

# The second term of the Hessian is summed over the pairs of at most this many rows.
ROWS_PER_COLUMN_IN_CURVATURE = 4
MAX_ROWS_IN_CURVATURE = 1500
MAX_WORK_FOR_PAIRS = 50_000_000
# A step's length is a row's change in log odds times the root of its leverage.
# Longer steps than this overshoot on rare levels.
MAX_STEP_LENGTH = 3.0
MIN_PIVOT = 1e-100  # of the information's Cholesky factor; below it the leverages overflow


class _InverseInformation(NamedTuple):
    """What Firth's penalty needs of the information I."""

    pivots: np.ndarray  # the diagonal of a Cholesky factor
    forms: np.ndarray  # each row's xᵀI⁻¹x
    root: np.ndarray | None = None  # of I⁻¹


@dataclass(frozen=True)
class Firth:
    """Firth's objective for two classes, log L + ½ log |XᵀWX| (Firth 1993; Heinze and Schemper 2002).

    With hat matrix H, leverages h, v = π(1 − π) and D = diag(1 − 2π), minus the Hessian is

        Xᵀ diag(w·v + h·v) X − ½ XᵀD (diag(h) − H∘H) D X.

    Leaving the second term out, as is usual, can cost hundreds of steps. It is a sum over pairs of rows
    in which those of high leverage dominate, so it is taken over them alone. It vanishes among the rows
    of one rare level, so a large design that is mostly such levels does without it.
    """

    likelihood: Likelihood
    sparse: SparseRows | None = None  # the design, if it is large and mostly rare levels

    @classmethod
    def from_likelihood(cls, likelihood: Likelihood) -> Self:
        return cls(likelihood, likelihood.sparse_rows if likelihood.work > MAX_WORK_FOR_PAIRS else None)

    def maximum(self) -> np.ndarray:
        """Return the coefficients of the maximum that is reached from zero. There may be others."""
        zero = np.zeros(self.likelihood.size)
        if self.sparse is not None:
            with suppress(FitError):
                return maximise(self, zero).beta
        return maximise(Firth(self.likelihood), zero).beta

    def __call__(self, beta: np.ndarray, curvature: Curvature | None = None) -> Point:
        """Evaluate the objective. Reusing the `curvature` of a nearby point spares most of the work."""
        likelihood = self.likelihood
        value, residuals, variances = likelihood.binomial(beta)
        information = likelihood.weights * variances
        if (inverse := self._invert(information)) is None:
            return Point(beta, -np.inf, np.zeros_like(beta), np.empty((0, 0)))
        leverages, skews = information * inverse.forms, 2 * residuals - likelihood.signs  # 1 - 2π
        gradient = (likelihood.weights * residuals + leverages * skews / 2) @ likelihood.rows
        is_concave = True
        if curvature is None:
            curvature = likelihood.gram(information + leverages * variances)
            if inverse.root is not None and skews.any():
                second = _second_term(likelihood.X, inverse.root, information, leverages, skews)
                curvature, is_concave = _subtract_safely(np.asarray(curvature), second)

        def trusted_share(step: np.ndarray) -> float:
            moves = np.sqrt(leverages) * (likelihood.rows @ step)
            return MAX_STEP_LENGTH / max(np.abs(moves).max(), MAX_STEP_LENGTH)

        # A curvature that is kept at a saddle might lead off it to another maximum.
        nearby = partial(self, curvature=curvature) if is_concave else self
        return Point(beta, value + np.log(inverse.pivots).sum(), gradient, curvature, nearby, trusted_share)

    def _invert(self, information: np.ndarray) -> _InverseInformation | None:
        """Invert XᵀWX for these row weights, or return None if it is singular."""
        if self.sparse is not None:
            inverted = self.sparse.gram(information).invert()
            if inverted is None or inverted[0].min() < MIN_PIVOT:
                return None
            return _InverseInformation(inverted[0], np.maximum(self.sparse.quadratic_forms(inverted[1]), 0))
        root, singular = dpotrf(np.asarray(self.likelihood.gram(information)).T, overwrite_a=True)
        if singular or root.diagonal().min() < MIN_PIVOT:
            return None
        whitener = dtrtri(root)[0]
        return _InverseInformation(root.diagonal(), squared_lengths(self.likelihood.X, whitener), whitener)


def _second_term(
    X: np.ndarray, whitener: np.ndarray, information: np.ndarray, leverages: np.ndarray, skews: np.ndarray
) -> np.ndarray:
    """Return ½ XᵀD (diag(h) − H∘H) D X of `Firth`'s formula, over the rows of highest leverage."""
    count = min(ROWS_PER_COLUMN_IN_CURVATURE * X.shape[1] + 32, MAX_ROWS_IN_CURVATURE, len(X))
    top = leverages.argpartition(-count)[-count:]
    rows = X.T.take(top, axis=1)
    pairs = dsyrk(1.0, (whitener.T @ rows * np.sqrt(information[top])).T)  # the upper triangle of H
    pairs *= pairs
    # With U that triangle of H∘H and s its row sums, diag(s) − H∘H is (diag(s) / 2 − U) plus its transpose.
    diagonal = pairs.ravel("F")[:: count + 1]
    diagonal[:] = 0
    diagonal[:] = dsymv(-0.5, pairs, np.ones(count))
    rows *= skews[top]
    half = rows @ dtrmm(-0.5, pairs, rows.T)
    return half + half.T


def _subtract_safely(curvature: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, bool]:
    """Subtract as much of `second` as leaves `curvature` positive definite, and say whether that was all."""
    for share in (1, 0.8, 0.5):
        if not dpotrf(curvature - 1.05 * share * second)[1]:
            return curvature - share * second, share == 1
    return curvature, False
