"""The lasso, whose penalty has no Hessian and so needs a step other than Newton's."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import lasso_path

from statcmp.models.logistic.likelihood import Likelihood, variances
from statcmp.models.logistic.ridge import MAX_STEPS, MIN_VARIANCE
from statcmp.stats.newton import MAX_HALVINGS


def symmetric_coefficients(beta: np.ndarray, n_classes: int, *, lasso: bool) -> np.ndarray:
    """Give each of three or more classes its own row of coefficients. Two classes keep their one row.

    A shift of every class changes no probability. The least penalty is that of centring on the median for
    the lasso, and on the mean for the ridge.
    """
    by_class = beta.reshape(n_classes - 1, -1)
    if n_classes == 2:
        return by_class.copy()
    by_class = np.concatenate([np.zeros_like(by_class[:1]), by_class])
    return by_class - (np.median(by_class, axis=0) if lasso else by_class.mean(axis=0))


@dataclass(frozen=True)
class Lasso:
    """Fits the lasso as glmnet does: by coordinate descent on each class's weighted least squares in turn.

    scikit-learn's `LogisticRegression` would penalise the constant (liblinear) or take far longer (saga).
    """

    likelihood: Likelihood

    def solve(self, penalties: np.ndarray, start: np.ndarray, tolerance: float) -> np.ndarray:
        """Return the coefficients, once a pass over the classes gains under `tolerance` of the objective."""
        if len(penalties) == 1:
            return start
        beta, before = start, np.inf
        with (
            config_context(skip_parameter_validation=True),
            # A descent that runs out of passes goes on in the next step.
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            for _ in range(MAX_STEPS):
                beta, after = self._sweep(beta, penalties[1], tolerance)
                if before - after <= tolerance * after:
                    break
                before = after
        return beta

    def _sweep(self, beta: np.ndarray, alpha: float, tolerance: float) -> tuple[np.ndarray, float]:
        """Take a step for each class, and return the coefficients with their penalised loss."""
        X, weights = self.likelihood.X, self.likelihood.weights
        by_class = symmetric_coefficients(beta, self.likelihood.n_classes, lasso=True)
        logits = by_class @ X.T
        loss, residuals = self._loss_and_residuals(by_class, logits, alpha)
        for label, old in enumerate(by_class.copy()):
            own = residuals[label - 1] if label or len(by_class) == 1 else -residuals.sum(axis=0)
            variance = np.maximum(variances(own), MIN_VARIANCE)
            working = logits[label] + own / variance
            step = _weighted_lasso(X[:, 1:], working, weights * variance, alpha, old[1:], tolerance) - old
            highest = loss * (1 + tolerance)
            for halvings in range(MAX_HALVINGS):
                by_class[label] = old + step / 2**halvings
                logits[label] = X @ by_class[label]
                loss, residuals = self._loss_and_residuals(by_class, logits, alpha)
                if loss <= highest:
                    break
        return _against_first(by_class).ravel(), loss

    def _loss_and_residuals(
        self, by_class: np.ndarray, logits: np.ndarray, alpha: float
    ) -> tuple[float, np.ndarray]:
        value, residuals = self.likelihood.evaluate(_against_first(logits))
        return alpha * np.abs(by_class[:, 1:]).sum() - value, residuals


def _against_first(by_class: np.ndarray) -> np.ndarray:
    return by_class if len(by_class) == 1 else by_class[1:] - by_class[0]


def _weighted_lasso(
    X: np.ndarray, target: np.ndarray, weights: np.ndarray, alpha: float, start: np.ndarray, tolerance: float
) -> np.ndarray:
    """Return the constant and the slopes of a weighted least-squares lasso."""
    shares, roots = weights / weights.sum(), np.sqrt(weights)
    center, mean = shares @ X, shares @ target
    scaled, centred = np.subtract(X, center, order="F"), roots * (target - mean)
    scaled *= roots[:, None]
    tall = len(X) > X.shape[1]
    _, path, _ = lasso_path(
        scaled,
        centred,
        alphas=[alpha / len(X)],
        precompute=scaled.T @ scaled if tall else False,
        Xy=centred @ scaled if tall else None,
        coef_init=start.copy(),
        tol=tolerance * 10,
        check_input=False,
    )
    return np.concatenate([[mean - center @ path[:, 0]], path[:, 0]])
