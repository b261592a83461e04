"""Maximum likelihood, or the proof that it has no finite solution.

Classes are separated when some direction lowers no row's margin and raises one (Albert and Anderson
1984). Newton's iterates nearly always settle the question, so the linear program is a last resort.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from statcmp.errors import FitError
from statcmp.models.logistic.likelihood import Likelihood
from statcmp.stats.newton import CONVERGED, Point, ascend, extrapolate, maximise

STEPS_BEFORE_LINEAR_PROGRAM = 40
TIED = 1e-9  # a margin this small, beside the largest, counts as zero
NEGLIGIBLE_MOVE = 1e-4  # in log odds; the step leaves about its square
CONSTRAINTS_PER_ROUND = 1000
SCREENED_ROWS, MAX_ROWS_UNSCREENED = 500, 4000


@dataclass(frozen=True)
class Supremum:
    """The least upper bound of a log likelihood."""

    value: float
    point: Point  # the maximum, or under separation the last iterate
    direction: np.ndarray | None = None  # along which the likelihood rises for ever


def separates_alone(X: np.ndarray, y: np.ndarray, n_classes: int) -> np.ndarray:
    """Mark the columns in which a threshold parts one class from the rest, ties allowed."""
    suspects = np.ones(X.shape[1], dtype=bool)
    if len(y) > MAX_ROWS_UNSCREENED:  # classes that overlap in a few rows overlap in all
        every = len(y) // SCREENED_ROWS
        suspects = _are_parted(*_ranges(X[::every], y[::every], n_classes))
        X = X[:, suspects]
    lows, highs = _ranges(X, y, n_classes)
    suspects[suspects] = _are_parted(lows, highs) & (highs.max(axis=0) > lows.min(axis=0))
    return suspects


def _ranges(X: np.ndarray, y: np.ndarray, n_classes: int) -> np.ndarray:
    """The lows and the highs, each classes by columns."""
    by_class = (X[y == label] for label in range(n_classes))
    return np.stack(
        [(rows.min(0, initial=np.inf), rows.max(0, initial=-np.inf)) for rows in by_class], axis=1
    )


def _are_parted(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    parted, n_classes = np.zeros(lows.shape[1], dtype=bool), len(lows)
    for label in range(1 if n_classes == 2 else n_classes):
        rest = np.arange(n_classes) != label
        parted |= (lows[label] >= highs[rest].max(axis=0)) | (highs[label] <= lows[rest].min(axis=0))
    return parted


def supremum(likelihood: Likelihood, start: np.ndarray | None = None) -> Supremum:
    """Maximise a likelihood whose columns are independent, watching for separation."""
    zero = np.zeros(likelihood.size)
    last = None
    steps = ascend(likelihood, zero if start is None else start)
    for last, step in islice(steps, STEPS_BEFORE_LINEAR_PROGRAM):
        if likelihood.margins(last.beta).min() > TIED:
            return Supremum(0.0, last, last.beta)
        gain = last.gradient @ step
        if gain > 1e-6:
            continue
        moves = likelihood.margins(step)
        # Under separation every step moves some margin by 1 or more, however little it gains.
        largest = np.abs(moves).max()
        if (gain < CONVERGED and largest < 0.1) or (start is not None and largest < NEGLIGIBLE_MOVE):
            best = extrapolate(last, step)
            return Supremum(best.value, best)
        if moves.max() > 0.1 and moves.min() > -TIED * moves.max():
            return Supremum(last.value, last, step)
    if start is not None:
        return supremum(likelihood)
    if last is None:
        raise FitError("The predictors are too nearly collinear for logistic regression. Remove some.")
    direction = separating_direction(likelihood)
    best = maximise(likelihood, last.beta) if direction is None else last
    return Supremum(best.value, best, direction)


def separating_direction(likelihood: Likelihood) -> np.ndarray | None:
    """Konis's (2007) linear program: the largest sum of margins with none negative.

    Only the constraints that a solution breaks are added, so the program stays small on long tables.
    """
    from scipy.optimize import linprog  # seldom needed, and slow to import

    counts = likelihood.n_classes * np.eye(likelihood.n_classes)[likelihood.y, 1:] - 1
    total = (counts.T @ likelihood.X).ravel() / len(counts)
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
    """The linear map from coefficients to these entries of `margins`."""
    rows, rivals = np.divmod(positions, likelihood.n_classes - 1)
    own = likelihood.y[rows]
    classes = np.eye(likelihood.n_classes)[:, 1:]
    contrasts = classes[own] - classes[rivals + (rivals >= own)]
    return (contrasts[:, :, None] * likelihood.X[rows, None]).reshape(len(rows), likelihood.size)
