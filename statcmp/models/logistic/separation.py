"""Maximum likelihood, or the proof that it has no finite solution.

A margin is the logit of a row's own class minus that of another class. Classes are separated when some
direction lowers no margin and raises one (Albert and Anderson 1984). Newton's iterates nearly always settle
the question, so the linear program is a last resort.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np
lazy from scipy.optimize import linprog

from statcmp.errors import FitError
from statcmp.models.logistic.likelihood import Likelihood, probabilities
from statcmp.stats.newton import CONVERGED, Point, ascend, extrapolate, maximise

STEPS_BEFORE_LINEAR_PROGRAM = 40
TIED = 1e-9  # a margin this small, beside the largest, class_contrasts as zero
NEGLIGIBLE_MOVE = 1e-4  # in log odds; after this Newton step the error is about its square
SMALL_DECREMENT = 1e-6  # below it, a step is examined for convergence or separation
LARGE_MOVE = 0.1  # in log odds; under separation every step moves some margin by 1 or more
CONSTRAINTS_PER_ROUND = 1000
SCREENED_ROWS, MAX_ROWS_UNSCREENED = 500, 4000
# From this size on, the information costs as much as dozens of gradients, and quasi-Newton steps pay.
QUASI_NEWTON_MIN_COEFFICIENTS, QUASI_NEWTON_MIN_WORK = 100, 50_000_000
ROUNDING = 1e-10  # a probability that is lost in the sums of a gradient


@dataclass(frozen=True)
class Supremum:
    """The least upper bound of a log likelihood."""

    value: float
    point: Point  # the maximum, or under separation the last iterate
    direction: np.ndarray | None = None  # under separation, one along which the likelihood always rises


def separating_columns(X: np.ndarray, y: np.ndarray, n_classes: int) -> np.ndarray:
    """Mark the columns in which a threshold separates one class from the rest, ties allowed."""
    suspects = np.ones(X.shape[1], dtype=bool)
    if len(y) > MAX_ROWS_UNSCREENED:
        # A column whose classes overlap in a subsample cannot separate the full data.
        every = len(y) // SCREENED_ROWS
        suspects = _ranges_are_apart(*_ranges(X[::every], y[::every], n_classes))
        X = X[:, suspects]
    lows, highs = _ranges(X, y, n_classes)
    suspects[suspects] = _ranges_are_apart(lows, highs) & (highs.max(axis=0) > lows.min(axis=0))
    return suspects


def _ranges(X: np.ndarray, y: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the minima and the maxima, each as classes by columns."""
    by_class = (X[y == label] for label in range(n_classes))
    return np.stack(
        [(rows.min(0, initial=np.inf), rows.max(0, initial=-np.inf)) for rows in by_class], axis=1
    )


def _ranges_are_apart(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    is_apart, n_classes = np.zeros(lows.shape[1], dtype=bool), len(lows)
    for label in range(1 if n_classes == 2 else n_classes):
        rest = np.arange(n_classes) != label
        is_apart |= (lows[label] >= highs[rest].max(axis=0)) | (highs[label] <= lows[rest].min(axis=0))
    return is_apart


def supremum(likelihood: Likelihood, start: np.ndarray | None = None) -> Supremum:
    """Maximise a likelihood whose columns are independent, watching for separation."""
    zero = np.zeros(likelihood.size)
    last = None
    steps = ascend(likelihood, zero if start is None else start)
    for last, step in islice(steps, STEPS_BEFORE_LINEAR_PROGRAM):
        if likelihood.margins(last.beta).min() > TIED:  # complete separation
            return Supremum(0.0, last, last.beta)
        decrement = last.gradient @ step
        if decrement > SMALL_DECREMENT:
            continue
        moves = likelihood.margins(step)
        largest = np.abs(moves).max()
        has_converged = decrement < CONVERGED and largest < LARGE_MOVE
        if has_converged or (start is not None and largest < NEGLIGIBLE_MOVE):
            best = extrapolate(last, step)
            return Supremum(best.value, best)
        if moves.max() > LARGE_MOVE and moves.min() > -TIED * moves.max():  # quasi-complete separation
            return Supremum(last.value, last, step)
    if start is not None:  # the warm start failed, so start from zero
        return supremum(likelihood)
    if last is None:
        raise FitError("The predictors are too nearly collinear for logistic regression. Remove some.")
    direction = separating_direction(likelihood)
    best = maximise(likelihood, last.beta) if direction is None else last
    return Supremum(best.value, best, direction)


@dataclass(frozen=True)
class _NullInformation:
    """The information of the constant-only model: the Kronecker product of two small matrices."""

    classes: np.ndarray
    columns: np.ndarray

    @cached_property
    def inverse(self) -> _NullInformation:
        return _NullInformation(np.linalg.inv(self.classes), np.linalg.inv(self.columns))

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        return (self.classes @ vector.reshape(len(self.classes), -1) @ self.columns).ravel()

    def solve(self, vector: np.ndarray, free: np.ndarray | None, damping: float) -> np.ndarray:
        assert free is None and not damping
        return self.inverse @ vector


def _evaluate_with(likelihood: Likelihood, hessian: _NullInformation, beta: np.ndarray) -> Point:
    # A closure would refer to itself, and so keep each fold's rows until garbage is next collected.
    nearby = partial(_evaluate_with, likelihood, hessian)
    return Point(beta, *likelihood.value_and_gradient(beta), hessian, nearby)


def supremum_quasi_newton(likelihood: Likelihood, moments: np.ndarray) -> Supremum:
    """Find the `supremum`, by quasi-Newton steps if there are many classes or dense columns.

    The information of the constant-only model, which `moments` (the columns' mean cross products) give,
    is then the approximate Hessian. Newton's method takes over if the classes may be separated.
    """
    is_sparse = likelihood.n_classes == 2 and likelihood.sparse_rows is not None
    if (
        likelihood.size < QUASI_NEWTON_MIN_COEFFICIENTS
        or likelihood.work < QUASI_NEWTON_MIN_WORK
        or is_sparse
    ):
        return supremum(likelihood)
    total = likelihood.weights.sum()
    shares = likelihood.indicators @ likelihood.weights / total
    hessian = _NullInformation(np.diag(shares) - np.outer(shares, shares), total * moments)
    steps = ascend(partial(_evaluate_with, likelihood, hessian), likelihood.null_coefficients())
    start = None
    for point, step in islice(steps, STEPS_BEFORE_LINEAR_PROGRAM):
        decrement = point.gradient @ step
        start = point.beta if decrement < 1 else None  # Newton starts here only if the maximum is near
        if decrement < CONVERGED:
            if not _rules_out_separation(likelihood, point, hessian.inverse.columns):
                break
            best = extrapolate(point, step)
            return Supremum(best.value, best)
    return supremum(likelihood, start)


def _rules_out_separation(likelihood: Likelihood, point: Point, inverse_gram: np.ndarray) -> bool:
    """Return whether the least change to the probabilities that zeroes the gradient leaves them positive.

    The margins along any direction then have a weighted sum of zero, so none rises unless another falls.
    """
    changes = likelihood.X @ (inverse_gram @ point.gradient.reshape(-1, likelihood.width).T)
    changes = np.column_stack([-changes.sum(axis=1), changes])
    return bool((probabilities(likelihood.X, point.beta) > 2 * np.abs(changes) + ROUNDING).all())


def separating_direction(likelihood: Likelihood) -> np.ndarray | None:
    """Solve Konis's (2007) linear program: the largest sum of margins with none negative.

    Only the constraints that a solution breaks are added, so the program stays small on long tables.
    """
    class_contrasts = likelihood.n_classes * np.eye(likelihood.n_classes)[likelihood.y, 1:] - 1
    # The objective, the mean of the margins, is linear in beta.
    total = (class_contrasts.T @ likelihood.X).ravel() / len(class_contrasts)
    active = np.empty(0, dtype=np.intp)
    while True:
        constraints = -_margin_rows(likelihood, active)
        direction = linprog(-total, constraints, np.zeros(len(active)), bounds=(-1, 1)).x
        if direction is None:
            raise FitError("The check for separation failed. Look for extreme values in the predictors.")
        margins = likelihood.margins(direction)
        if margins.max() < 1e-6:
            return None
        margins[active] = 0
        worst = np.argsort(margins)[:CONSTRAINTS_PER_ROUND]
        broken = worst[margins[worst] < -TIED]
        if not len(broken):
            return direction
        active = np.concatenate([active, broken])


def _margin_rows(likelihood: Likelihood, positions: np.ndarray) -> np.ndarray:
    """Return the linear map from coefficients to these entries of `margins`."""
    rows, rivals = np.divmod(positions, likelihood.n_classes - 1)
    observed = likelihood.y[rows]
    classes = np.eye(likelihood.n_classes)[:, 1:]
    contrasts = classes[observed] - classes[rivals + (rivals >= observed)]
    return (contrasts[:, :, None] * likelihood.X[rows, None]).reshape(len(rows), likelihood.size)
