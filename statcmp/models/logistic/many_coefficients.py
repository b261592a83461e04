"""Maximum likelihood for many classes or columns, whose information costs as much as dozens of gradients.

Without predictors the information is the Kronecker product of two small matrices. With that as a
stand-in, about twenty quasi-Newton steps reach the maximum.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from statcmp.models.logistic.likelihood import Likelihood, probabilities
from statcmp.models.logistic.separation import Supremum, supremum
from statcmp.stats.newton import CONVERGED, Point, ascend, extrapolate

MIN_COEFFICIENTS = 100
MIN_WORK = 50_000_000
MAX_STEPS = 40
ROUNDING = 1e-10  # a probability that is lost in the sums of a gradient


@dataclass(frozen=True)
class _Kronecker:
    classes: np.ndarray
    columns: np.ndarray

    @cached_property
    def inverse(self) -> "_Kronecker":
        return _Kronecker(np.linalg.inv(self.classes), np.linalg.inv(self.columns))

    def __array__(self) -> np.ndarray:
        return np.kron(self.classes, self.columns)

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        return (self.classes @ vector.reshape(len(self.classes), -1) @ self.columns).ravel()

    def solved(self, vector: np.ndarray, free: np.ndarray | None, damping: float) -> np.ndarray:
        assert free is None and not damping
        return self.inverse @ vector


@dataclass(frozen=True)
class _WithStandIn:
    """A closure would refer to itself, and so keep each fold's rows until garbage is next collected."""

    likelihood: Likelihood
    curvature: _Kronecker

    def __call__(self, beta: np.ndarray) -> Point:
        return Point(beta, *self.likelihood.value_and_gradient(beta), self.curvature, nearby=self)


def quickest_supremum(likelihood: Likelihood, moments: np.ndarray) -> Supremum:
    """Newton's method takes over where it is as cheap, or if the classes may be separated.

    `moments` are the columns' mean cross products.
    """
    has_arrow = likelihood.n_classes == 2 and likelihood.sparse_rows is not None
    if likelihood.size < MIN_COEFFICIENTS or likelihood.work < MIN_WORK or has_arrow:
        return supremum(likelihood)
    counts = np.bincount(likelihood.y, likelihood.weights)
    shares = counts[1:] / counts.sum()
    stand_in = _Kronecker(np.diag(shares) - np.outer(shares, shares), counts.sum() * moments)
    null = np.zeros((len(shares), likelihood.width))
    null[:, 0] = np.log(counts[1:] / counts[0])
    start = None
    for point, step in islice(ascend(_WithStandIn(likelihood, stand_in), null.ravel()), MAX_STEPS):
        gain = point.gradient @ step
        start = point.beta if gain < 1 else None
        if gain < CONVERGED:
            if not _rules_out_separation(likelihood, point, stand_in.inverse.columns):
                break
            best = extrapolate(point, step)
            return Supremum(best.value, best)
    return supremum(likelihood, start)


def _rules_out_separation(likelihood: Likelihood, point: Point, inverse_gram: np.ndarray) -> bool:
    """Whether the least change to the probabilities that makes the gradient zero leaves them all positive.

    The margins along any direction then have a weighted sum of zero, so none rises unless another falls.
    """
    changes = likelihood.X @ (inverse_gram @ point.gradient.reshape(-1, likelihood.width).T)
    changes = np.column_stack([-changes.sum(axis=1), changes])
    return bool((probabilities(likelihood.X, point.beta) > 2 * np.abs(changes) + ROUNDING).all())
