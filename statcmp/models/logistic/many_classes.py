"""A start near the maximum for many classes, whose information costs as much as dozens of gradients."""

import numpy as np
from scipy.linalg import solve_triangular

from statcmp.models.logistic.likelihood import Likelihood

FEWEST_CLASSES = 6
LEAST_WORK = 50_000_000
MOST_STEPS = 30
SMALLEST_GRADIENT = 1e-5  # in standard errors of the model without predictors


def near_maximum(likelihood: Likelihood) -> np.ndarray | None:
    """By L-BFGS. None where Newton's method is as cheap, or if it does not settle, as under separation.

    Without predictors the information is the Kronecker product of two small matrices. On the scale where
    that is the identity, a few steps are enough.
    """
    if likelihood.n_classes < FEWEST_CLASSES or likelihood.work < LEAST_WORK:
        return None
    from scipy.optimize import minimize  # seldom needed, and slow to import

    counts = np.bincount(likelihood.y, likelihood.weights)
    shares = counts[1:] / counts.sum()
    classes = _inverse_root(np.diag(shares) - np.outer(shares, shares))
    columns = _inverse_root(np.asarray(likelihood.gram(likelihood.weights)))
    null = np.zeros((len(classes), len(columns)))
    null[:, 0] = np.log(counts[1:] / counts[0])

    def coefficients(whitened: np.ndarray) -> np.ndarray:
        return (null + classes.T @ whitened.reshape(null.shape) @ columns).ravel()

    def loss_and_gradient(whitened: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = likelihood.value_and_gradient(coefficients(whitened))
        return -value, -(classes @ gradient.reshape(null.shape) @ columns.T).ravel()

    options = {"maxiter": MOST_STEPS, "gtol": SMALLEST_GRADIENT, "ftol": 0}
    best = minimize(loss_and_gradient, np.zeros(null.size), jac=True, method="L-BFGS-B", options=options)
    return coefficients(best.x) if np.abs(best.jac).max() < 1 else None


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    return solve_triangular(np.linalg.cholesky(matrix), np.eye(len(matrix)), lower=True)
