"""One penalised fit from a warm start. Coefficients are (classes, columns), and column 0 is the constant."""

import warnings

import numpy as np
from numpy.linalg import multi_dot
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from statcmp.models.penalised.design import contrasts

MAX_STEPS, MAX_HALVINGS = 1_000, 30
SMALLEST_WEIGHT = 1e-5


class _Likelihood:
    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        self.X, self.truth = X, (y == np.arange(y.max() + 1)[:, None]).astype(float)

    def loss_and_shares(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        shifted = logits - logits.max(axis=0)
        shares = np.exp(shifted)
        totals = shares.sum(axis=0)
        shares /= totals
        return float(np.log(totals).sum() - np.vdot(self.truth, shifted)), shares


class LargeRidge(_Likelihood):
    """SciPy's L-BFGS, in coordinates where the Hessian is nearly the identity, so that few steps do.

    The first `n_joint` columns are whitened together. The rest, which should be little correlated, are only
    scaled: the cost of whitening grows with the cube of the columns.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, n_joint: int) -> None:
        super().__init__(X, y)
        joint, rest = np.split(X, [n_joint], axis=1)
        self._gram, self._squares = joint.T @ joint, np.einsum("ij,ij->j", rest, rest)
        self._contrasts = contrasts(len(self.truth))

    def solve(self, penalties: np.ndarray, start: np.ndarray, tolerance: float) -> np.ndarray:
        _, shares = self.loss_and_shares(self._by_class(start))
        directions, n_joint = self._contrasts, len(self._gram)
        curvature = max(np.mean((directions**2).T @ shares - (directions.T @ shares) ** 2), SMALLEST_WEIGHT)
        upper = cholesky(curvature * self._gram + np.diag(penalties[:n_joint]))
        scales = np.sqrt(curvature * self._squares + penalties[n_joint:])[:, None]

        def whitened(columns: np.ndarray, trans: str) -> np.ndarray:
            joint = solve_triangular(upper, columns[:n_joint], trans=trans, check_finite=False)
            return np.concatenate([joint, columns[n_joint:] / scales])

        def coefficients_at(offset: np.ndarray) -> np.ndarray:
            return start + directions @ whitened(offset.reshape(len(penalties), -1), "N").T

        def objective(offset: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = coefficients_at(offset)
            loss, shares = self.loss_and_shares(self._by_class(coefficients))
            gradient = multi_dot([directions.T, shares - self.truth, self.X])
            gradient += directions.T @ coefficients * penalties
            return loss + np.sum(penalties * coefficients**2) / 2, whitened(gradient.T, "T").ravel()

        options = {"ftol": tolerance, "gtol": 0, "maxiter": MAX_STEPS}
        origin = np.zeros(len(penalties) * directions.shape[1])
        return coefficients_at(minimize(objective, origin, jac=True, method="L-BFGS-B", options=options).x)

    def _by_class(self, coefficients: np.ndarray) -> np.ndarray:
        return multi_dot([self._contrasts, self._contrasts.T @ coefficients, self.X.T])


class Lasso(_Likelihood):
    """scikit-learn's coordinate descent on each class's weighted least squares in turn, as glmnet does.

    Its `LogisticRegression` would penalise the constant (liblinear) or take far longer (saga).
    """

    def solve(self, penalties: np.ndarray, start: np.ndarray, tolerance: float) -> np.ndarray:
        coefficients = start.copy()
        if len(penalties) == 1:
            return coefficients
        alpha, n_classes = penalties[1], len(coefficients)
        with (
            config_context(skip_parameter_validation=True),
            # A descent that runs out of passes goes on in the next step.
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            before = np.inf
            for _ in range(MAX_STEPS):
                logits = coefficients @ self.X.T
                for label in [1] if n_classes == 2 else range(n_classes):
                    after = self._improve(label, coefficients, logits, alpha, tolerance)
                if n_classes > 2:
                    # A shift of every class changes no probability, and this one has the least penalty.
                    coefficients -= np.median(coefficients, axis=0)
                if before - after <= tolerance * after:
                    break
                before = after
        return coefficients

    def _improve(
        self, label: int, coefficients: np.ndarray, logits: np.ndarray, alpha: float, tolerance: float
    ) -> float:
        """Update one class's coefficients and logits in place, and return the penalised loss."""
        loss, shares = self.loss_and_shares(logits)
        before, old = loss + alpha * np.abs(coefficients[:, 1:]).sum(), coefficients[label].copy()
        weights = np.maximum(shares[label] * (1 - shares[label]), SMALLEST_WEIGHT)
        working = logits[label] + (self.truth[label] - shares[label]) / weights
        step = _weighted_lasso(self.X[:, 1:], working, weights, alpha, old[1:], tolerance) - old
        for _ in range(MAX_HALVINGS):
            coefficients[label] = old + step
            logits[label] = self.X @ coefficients[label]
            after = self.loss_and_shares(logits)[0] + alpha * np.abs(coefficients[:, 1:]).sum()
            if after <= before * (1 + tolerance):
                break
            step /= 2
        return float(after)


def _weighted_lasso(
    X: np.ndarray, target: np.ndarray, weights: np.ndarray, alpha: float, start: np.ndarray, tolerance: float
) -> np.ndarray:
    """The constant and the slopes."""
    from sklearn.linear_model import lasso_path

    shares, roots = weights / weights.sum(), np.sqrt(weights)
    center, mean = shares @ X, shares @ target
    scaled, aim = np.subtract(X, center, order="F"), roots * (target - mean)
    scaled *= roots[:, None]
    tall = len(X) > X.shape[1]
    _, path, _ = lasso_path(
        scaled,
        aim,
        alphas=[alpha / len(X)],
        precompute=scaled.T @ scaled if tall else False,
        Xy=aim @ scaled if tall else None,
        coef_init=start.copy(),
        tol=tolerance * 10,
        check_input=False,
    )
    return np.concatenate([[mean - center @ path[:, 0]], path[:, 0]])
