"""The likelihood with a ridge penalty, and its solver for large tables."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
lazy from scipy.optimize import minimize

from statcmp.models.logistic.likelihood import Likelihood, gram, variances
from statcmp.stats.newton import Point

MAX_STEPS = 1_000
MIN_VARIANCE = 1e-5


@dataclass(frozen=True)
class Ridge:
    """The log likelihood less ½ Σ penalty · (β − target)², for one fit or a stack.

    With more than two classes the coefficients are first centred over the classes, so that the reference
    class is not special. That gives the fit of scikit-learn and of glmnet.
    """

    likelihood: Likelihood
    penalties: np.ndarray  # by column
    target: np.ndarray | float = 0.0  # what the coefficients shrink towards; the same for all fits

    @classmethod
    def from_standard_prior(cls, likelihood: Likelihood) -> Self:
        """Put a standard normal prior on all but the constant, as scikit-learn's C = 1 does."""
        return cls(likelihood, np.minimum(np.arange(likelihood.width), 1.0))

    @cached_property
    def centring(self) -> np.ndarray:
        """The matrix A for which bᵀAb is the sum of squares of a column's centred coefficients b."""
        n_classes = self.likelihood.n_classes
        return np.eye(1) if n_classes == 2 else np.eye(n_classes - 1) - 1 / n_classes

    def take(self, fits: np.ndarray) -> Self:
        return replace(self, likelihood=self.likelihood.take(fits), penalties=self.penalties[fits])

    def value_and_residuals(self, beta: np.ndarray) -> tuple[Any, np.ndarray]:
        value, residuals = self.likelihood.value_and_residuals(beta)
        return value - self._penalty(beta)[0], residuals

    def value_and_gradient(self, beta: np.ndarray) -> tuple[Any, np.ndarray]:
        (value, gradient), (penalty, pull) = self.likelihood.value_and_gradient(beta), self._penalty(beta)
        return value - penalty, gradient - pull

    def derivatives(self, beta: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient, information = self.likelihood.derivatives(beta, residuals)
        curvature = np.ascontiguousarray(information)
        blocks = curvature.reshape(*beta.shape[:-1], *2 * (len(self.centring), self.likelihood.width))
        diagonals = np.einsum("...aibi->...abi", blocks)  # a view
        diagonals += self.centring[:, :, None] * self.penalties[..., None, None, :]
        return gradient - self._penalty(beta)[1], curvature

    def __call__(self, beta: np.ndarray) -> Point:
        value, residuals = self.value_and_residuals(beta)
        return Point(beta, value, *self.derivatives(beta, residuals))

    def _penalty(self, beta: np.ndarray) -> tuple[Any, np.ndarray]:
        """Return the penalty and its gradient."""
        distance = beta - self.target
        by_class = distance.reshape(*beta.shape[:-1], len(self.centring), -1)
        gradient = (self.centring @ by_class * self.penalties[..., None, :]).reshape(beta.shape)
        return np.vecdot(distance, gradient) / 2, gradient


class LargeRidge:
    """Fits a ridge to one set of rows by SciPy's L-BFGS, where the Hessian is too dear to form at each step.

    It works in coordinates that whiten the Hessian as it would be if all rows had the same probabilities.
    The first `n_whitened` columns are whitened together. The rest are only scaled, since the cost of
    whitening grows with the cube of the columns.
    """

    def __init__(self, likelihood: Likelihood, n_whitened: int) -> None:
        whitened, scaled = np.hsplit(likelihood.X, [n_whitened])
        self.likelihood, self._gram = likelihood, gram(whitened, likelihood.weights)
        self._squares = np.einsum("ij,ij,i->j", scaled, scaled, likelihood.weights)

    def solve(self, penalties: np.ndarray, start: np.ndarray, tolerance: float) -> np.ndarray:
        """Return the coefficients, once a step gains less than `tolerance` of the objective."""
        ridge, n_whitened = Ridge(self.likelihood, penalties), len(self._gram)
        by_class = np.linalg.inv(np.linalg.cholesky(ridge.centring))
        variance = max(self._mean_variance(start), MIN_VARIANCE)
        upper = cholesky(variance * self._gram + np.diag(penalties[:n_whitened]))
        scales = np.sqrt(variance * self._squares + penalties[n_whitened:])

        def whiten(flat: np.ndarray, trans: str) -> np.ndarray:
            rows = (by_class.T if trans == "N" else by_class) @ flat.reshape(len(by_class), -1)
            rows[:, :n_whitened] = solve_triangular(
                upper, rows[:, :n_whitened].T, trans, check_finite=False
            ).T
            rows[:, n_whitened:] /= scales
            return rows.ravel()

        def loss_and_gradient(move: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = ridge.value_and_gradient(start + whiten(move, "N"))
            return -value, -whiten(gradient, "T")

        options = {"ftol": tolerance, "gtol": 0, "maxiter": MAX_STEPS}
        best = minimize(loss_and_gradient, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options)
        return start + whiten(best.x, "N")

    def _mean_variance(self, beta: np.ndarray) -> float:
        """Return the mean curvature of a row's log likelihood along a logit of length 1."""
        residuals, weights = self.likelihood.residuals(beta), self.likelihood.weights
        if len(residuals) > 1:
            residuals = np.vstack([-residuals.sum(axis=0), residuals])
        return np.average(variances(residuals).sum(axis=0), weights=weights) / (self.likelihood.n_classes - 1)
