"""Newton–Raphson with step halving. On the logistic likelihood it is IRLS.

`maximise_stack` advances many small fits together, which spreads Python's overhead over them. `maximise`
takes one fit that needs more: coefficients held fixed, a sparse Hessian, or an approximate one, which it
corrects by L-BFGS (Nocedal 1980).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.linalg.lapack import dposv

from statcmp.errors import FitError

# These three bound the squared Newton decrement, gradient @ step: twice the gain that a step promises.
CONVERGED = 1e-12
CORRECT_HESSIAN_BELOW = 0.1
REUSE_HESSIAN_BELOW = 1e-2
MAX_SECANTS = 10
MAX_STEPS = 500
MAX_STEPS_IN_NOISE = 20
MAX_HALVINGS = 40
DAMPINGS = (0.0, 1e-6, 1e-2)  # added to the curvature of standardised columns
# Nearly collinear columns leave this much rounding error in an objective, and in the decrement.
NOISE = 1e-6
RELATIVE_NOISE = 1e-9


class StructuredMatrix(Protocol):
    """A symmetric matrix whose pattern makes it cheap to multiply by and to solve with."""

    def __matmul__(self, vector: np.ndarray) -> np.ndarray: ...

    def solve(self, vector: np.ndarray, free: np.ndarray | None, damping: float) -> np.ndarray | None: ...


Curvature = np.ndarray | StructuredMatrix


@dataclass(frozen=True)
class Point:
    """A log likelihood, penalised or not, with its derivatives at `beta`."""

    beta: np.ndarray
    value: float
    gradient: np.ndarray
    curvature: Curvature  # minus the Hessian, or a positive definite approximation of that
    # Given only with an approximation: the objective to evaluate near this point, which may reuse it,
    nearby: Objective | None = None
    # and a function that gives the share of a step over which it can be trusted.
    trusted_share: Callable[[np.ndarray], float] | None = None


Objective = Callable[[np.ndarray], Point]


class StackedObjective(Protocol):
    """The objectives of many fits. The first axis of every array is the fit."""

    def value_and_residuals(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def derivatives(self, beta: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, Curvature]:
        """Return the gradients and minus the Hessians, given the residuals at `beta`."""

    def take(self, fits: np.ndarray) -> Self:
        """Return the objectives of these fits alone."""


class StackedMaxima(NamedTuple):
    """Where each fit's last Newton step ended, where it began, and minus the Hessian where it began."""

    beta: np.ndarray
    previous: np.ndarray
    curvature: np.ndarray


def maximise_stack(
    objective: StackedObjective, start: np.ndarray, tolerance: float, max_steps: int = 100, damping: float = 0
) -> StackedMaxima:
    """Maximise many concave objectives at once, each from its own row of `start`.

    A fit ends with the first step that promises to gain less than `tolerance` times the size of its
    objective, so its result does not depend on the other fits. `damping` is added to the diagonal of the
    curvature, so that one singular fit does not fail the rest.
    """
    n_fits, size = start.shape
    maxima = StackedMaxima(start.copy(), start.copy(), np.empty((n_fits, size, size)))
    moving, beta = np.arange(n_fits), start
    value, residuals = objective.value_and_residuals(beta)
    for _ in range(max_steps):
        gradient, curvature = objective.derivatives(beta, residuals)
        damped = np.asarray(curvature) + damping * np.eye(size) if damping else np.asarray(curvature)
        step, before = np.linalg.solve(damped, gradient[..., None])[..., 0], value
        for _ in range(MAX_HALVINGS):
            value, residuals = objective.value_and_residuals(beta + step)
            if not (overshot := value < before - RELATIVE_NOISE * np.abs(before)).any():
                break
            step[overshot] /= 2
        maxima.previous[moving], maxima.curvature[moving] = beta, curvature
        maxima.beta[moving] = beta = beta + step
        going_on = np.flatnonzero(np.vecdot(gradient, step) / 2 > tolerance * np.abs(before))
        if not len(going_on):
            break
        if len(going_on) < len(moving):
            objective = objective.take(going_on)
            moving, beta, value, residuals = (own[going_on] for own in (moving, beta, value, residuals))
    return maxima


def maximise(
    objective: Objective, start: np.ndarray, free: np.ndarray | None = None, tolerance: float = CONVERGED
) -> Point:
    """Find the maximum of an objective that has one, moving only the coefficients `free`."""
    steps_in_noise = 0
    for point, step in islice(ascend(objective, start, free, damp=True), MAX_STEPS):
        decrement = point.gradient @ step
        steps_in_noise += decrement < NOISE
        if decrement < tolerance or steps_in_noise > MAX_STEPS_IN_NOISE:
            return extrapolate(point, step)
    raise FitError("Logistic regression did not converge. Look for nearly identical or extreme predictors.")


class _Secant(NamedTuple):
    """A step and the fall in the gradient over it: the pair (s, y) of L-BFGS, with their product."""

    step: np.ndarray
    fall: np.ndarray
    product: float


def ascend(
    objective: Objective, start: np.ndarray, free: np.ndarray | None = None, *, damp: bool = False
) -> Iterator[tuple[Point, np.ndarray]]:
    """Yield each iterate with its full Newton step, until no step can be taken.

    An overshoot can leave a rare row so certain that the curvature is singular. With `damp` the step is
    then damped, as by Levenberg. That is not the default, since it would hide the drift of separation.
    """
    point = objective(start)
    secants: list[_Secant] = []
    while np.isfinite(point.value):
        for damping in DAMPINGS if damp else DAMPINGS[:1]:
            if (step := _newton_step(point, secants, free, damping)) is not None:
                yield point, step
                nearby = point.nearby if point.gradient @ step < REUSE_HESSIAN_BELOW else None
                if (trial := _line_search(nearby or objective, point, step)) is not None:
                    break
        else:
            return
        if trial.nearby is not None:
            secants = _update_secants(secants, point, trial)
        point = trial


def extrapolate(point: Point, step: np.ndarray) -> Point:
    """Take a last, tiny step by the quadratic approximation, which saves a pass over the rows."""
    value = point.value + point.gradient @ step / 2
    return Point(point.beta + step, value, point.gradient - point.curvature @ step, point.curvature)


def solve_definite(
    matrix: Curvature, vector: np.ndarray, free: np.ndarray | None = None, damping: float = 0.0
) -> np.ndarray | None:
    """Solve (matrix + damping · I) x = vector over the positions `free`, with zeros elsewhere.

    The result is None unless the matrix is positive definite over those positions.
    """
    if not isinstance(matrix, np.ndarray):
        return matrix.solve(vector, free, damping)
    if damping:
        matrix = matrix + damping * np.eye(len(vector))
    if free is None:
        _, solution, failed = dposv(matrix, vector)
    else:
        solution = np.zeros_like(vector)
        _, solution[free], failed = dposv(matrix[np.ix_(free, free)], vector[free])
    return None if failed else solution


def _line_search(objective: Objective, point: Point, step: np.ndarray) -> Point | None:
    """Halve the step until the objective does not fall."""
    if point.trusted_share is not None:
        step = step * point.trusted_share(step)
    for halvings in range(MAX_HALVINGS):
        trial = objective(point.beta + step / 2**halvings)
        if trial.value >= point.value - NOISE - 1e-13 * abs(point.value):
            return trial
    return None


def _update_secants(secants: list[_Secant], previous: Point, point: Point) -> list[_Secant]:
    """Correct a reused Hessian by all recent steps, and a new one by the last step, near the maximum."""
    step, fall = point.beta - previous.beta, previous.gradient - point.gradient
    last = _Secant(step, fall, step.dot(fall))
    if point.curvature is previous.curvature:
        return [*secants, last][-MAX_SECANTS:] if last.product > 0 else secants
    return [last] if 0 < last.product < CORRECT_HESSIAN_BELOW else []


def _newton_step(
    point: Point, secants: list[_Secant], free: np.ndarray | None, damping: float
) -> np.ndarray | None:
    """Compute the step by the two-loop recursion of L-BFGS. Without secants it is Newton's own."""
    gradient, shares = point.gradient, []
    for secant in reversed(secants):
        shares.append(secant.step.dot(gradient) / secant.product)
        gradient = gradient - shares[-1] * secant.fall
    step = solve_definite(point.curvature, gradient, free, damping)
    if step is None or not np.isfinite(step).all():
        return None
    for secant, share in zip(secants, reversed(shares), strict=True):
        step += (share - secant.fall.dot(step) / secant.product) * secant.step
    return step
