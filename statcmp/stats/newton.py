"""Newton–Raphson with step halving. On the logistic likelihood it is IRLS.

Where the curvature is a stand-in, it is mended along the last steps, as by L-BFGS (Nocedal 1980).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.lapack import dposv

from statcmp.errors import FitError

# Twice the gain that a step promises, which is its squared length in standard errors.
CONVERGED = 1e-12
MENDED_BELOW, KEPT_BELOW = 0.1, 1e-2  # the same, of the steps at which a stand-in is mended, and is kept
MAX_SECANTS = 10
MAX_STEPS = 500
MAX_STEPS_IN_NOISE = 20
MAX_HALVINGS = 40
DAMPINGS = (0.0, 1e-6, 1e-2)  # added to the curvature of standardised columns
# Nearly collinear columns leave this much rounding error in an objective, and in the gain.
NOISE = 1e-6


class Structured(Protocol):
    """A symmetric matrix whose pattern makes it cheap to solve with."""

    def __array__(self) -> np.ndarray: ...

    def __matmul__(self, vector: np.ndarray) -> np.ndarray: ...

    def solved(self, vector: np.ndarray, free: np.ndarray | None, damping: float) -> np.ndarray | None: ...


Curvature = np.ndarray | Structured


@dataclass(frozen=True)
class Point:
    """A log likelihood, penalised or not, with its derivatives at `beta`."""

    beta: np.ndarray
    value: float
    gradient: np.ndarray
    curvature: Curvature  # minus the Hessian, or a positive definite stand-in
    # Given with a stand-in: the objective that keeps it, and the share of a step that it can be trusted for.
    nearby: "Objective | None" = None
    reach: Callable[[np.ndarray], float] | None = None


Objective = Callable[[np.ndarray], Point]


class _Secant(NamedTuple):
    step: np.ndarray
    fall: np.ndarray  # in the gradient
    bend: float  # their product


def ascend(
    objective: Objective, start: np.ndarray, free: np.ndarray | None = None, *, persist: bool = False
) -> Iterator[tuple[Point, np.ndarray]]:
    """Yield each iterate with its full step, moving only `free`. Ends if no step can be taken.

    An overshoot can leave a rare row so certain that the curvature is singular. With `persist` the step
    is then damped, as by Levenberg. Not otherwise: damping would hide the drift that shows separation.
    """
    point = objective(start)
    secants: list[_Secant] = []
    while np.isfinite(point.value):
        for damping in DAMPINGS if persist else DAMPINGS[:1]:
            if (step := _step(point, secants, free, damping)) is not None:
                yield point, step
                nearby = point.nearby if point.gradient @ step < KEPT_BELOW else None
                if (trial := _halved(nearby or objective, point, step)) is not None:
                    break
        else:
            return
        if trial.nearby is not None:
            secants = _with_last(secants, point, trial)
        point = trial


def _halved(objective: Objective, point: Point, step: np.ndarray) -> Point | None:
    if point.reach is not None:
        step = step * point.reach(step)
    for halvings in range(MAX_HALVINGS):
        trial = objective(point.beta + step / 2**halvings)
        if trial.value >= point.value - NOISE - 1e-13 * abs(point.value):
            return trial
    return None


def maximise(
    objective: Objective, start: np.ndarray, free: np.ndarray | None = None, tolerance: float = CONVERGED
) -> Point:
    """The maximum of an objective that has one."""
    steps_in_noise = 0
    for point, step in islice(ascend(objective, start, free, persist=True), MAX_STEPS):
        gain = point.gradient @ step
        steps_in_noise += gain < NOISE
        if gain < tolerance or steps_in_noise > MAX_STEPS_IN_NOISE:
            return extrapolate(point, step)
    raise FitError("Logistic regression did not converge. Look for nearly identical or extreme predictors.")


def extrapolate(point: Point, step: np.ndarray) -> Point:
    """Take a last, tiny step by the quadratic approximation, which saves a pass over the rows."""
    value = point.value + point.gradient @ step / 2
    return Point(point.beta + step, value, point.gradient - point.curvature @ step, point.curvature)


def solved(
    curvature: Curvature, vector: np.ndarray, free: np.ndarray | None = None, damping: float = 0.0
) -> np.ndarray | None:
    """C⁻¹v over the coefficients `free`, and zero elsewhere. None unless C is positive definite there."""
    if not isinstance(curvature, np.ndarray):
        return curvature.solved(vector, free, damping)
    if damping:
        curvature = curvature + damping * np.eye(len(vector))
    if free is None:
        _, solution, failed = dposv(curvature, vector)
    else:
        solution = np.zeros_like(vector)
        _, solution[free], failed = dposv(curvature[np.ix_(free, free)], vector[free])
    return None if failed else solution


def _with_last(secants: list[_Secant], previous: Point, point: Point) -> list[_Secant]:
    """A stand-in that is kept learns from every step. A new one does from the last, near the maximum."""
    step, fall = point.beta - previous.beta, previous.gradient - point.gradient
    last = _Secant(step, fall, step.dot(fall))
    if point.curvature is previous.curvature:
        return [*secants, last][-MAX_SECANTS:] if last.bend > 0 else secants
    return [last] if 0 < last.bend < MENDED_BELOW else []


def _step(point: Point, secants: list[_Secant], free: np.ndarray | None, damping: float) -> np.ndarray | None:
    gradient, shares = point.gradient, []
    for secant in reversed(secants):
        shares.append(secant.step.dot(gradient) / secant.bend)
        gradient = gradient - shares[-1] * secant.fall
    if (step := solved(point.curvature, gradient, free, damping)) is None or not np.isfinite(step).all():
        return None
    for secant, share in zip(secants, reversed(shares), strict=True):
        step += (share - secant.fall.dot(step) / secant.bend) * secant.step
    return step
