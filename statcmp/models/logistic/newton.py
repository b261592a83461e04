"""Newton–Raphson with step halving. On the logistic likelihood it is IRLS."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.linalg.lapack import dposv

from statcmp.errors import FitError

# Twice the gain that a step promises, which is its squared length in standard errors.
CONVERGED = 1e-12
MOST_STEPS = 500
MOST_HALVINGS = 40
ROUNDING = 1e-13


@dataclass(frozen=True)
class Point:
    """A log likelihood, penalised or not, with its derivatives at `beta`."""

    beta: np.ndarray
    value: float
    gradient: np.ndarray
    curvature: np.ndarray  # minus the Hessian, or a positive definite stand-in


Objective = Callable[[np.ndarray], Point]


def ascend(
    objective: Objective, start: np.ndarray, free: np.ndarray | None = None
) -> Iterator[tuple[Point, np.ndarray]]:
    """Yield each iterate with its full step, moving only `free`. Ends if no step can be taken."""
    point = objective(start)
    while (step := _step(point, free)) is not None:
        yield point, step
        for halvings in range(MOST_HALVINGS):
            trial = objective(point.beta + step / 2**halvings)
            if trial.value >= point.value - ROUNDING * (1 + abs(point.value)):
                break
        else:
            return
        point = trial


def maximise(
    objective: Objective, start: np.ndarray, free: np.ndarray | None = None, tolerance: float = CONVERGED
) -> Point:
    """The maximum of an objective that has one."""
    for point, step in islice(ascend(objective, start, free), MOST_STEPS):
        if point.gradient @ step < tolerance:
            return extrapolate(point, step)
    raise FitError("Logistic regression did not converge. Look for nearly identical or extreme predictors.")


def extrapolate(point: Point, step: np.ndarray) -> Point:
    """Take a last, tiny step by the quadratic approximation, which saves a pass over the rows."""
    value = point.value + point.gradient @ step / 2
    return Point(point.beta + step, value, point.gradient - point.curvature @ step, point.curvature)


def _step(point: Point, free: np.ndarray | None) -> np.ndarray | None:
    if free is None:
        _, step, failed = dposv(point.curvature, point.gradient)
    else:
        step = np.zeros_like(point.beta)
        _, step[free], failed = dposv(point.curvature[np.ix_(free, free)], point.gradient[free])
    return None if failed or not np.isfinite(step).all() else step
