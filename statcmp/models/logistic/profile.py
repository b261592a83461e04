"""Tests and intervals from the profile of a likelihood, penalised or not."""

from contextlib import suppress

import numpy as np

from statcmp.errors import FitError
from statcmp.stats.newton import Objective, Point, maximise, solved

MOST_TRIALS = 60
JUMP = 1e-4  # a bracket this narrow, and still not close, holds a jump between maxima
DISTINCT = 0.01


class Profile:
    """Twice the fall in an objective when some coefficients are held and the rest refitted.

    Held coefficients stay in Firth's penalty, as in Heinze and Schemper (2002). That objective can have
    several maxima: with `restart`, each refit also starts from zero, the higher result counts (which can
    only widen an interval), and `met_higher_maximum` records whether one beat the estimates.
    """

    def __init__(
        self, objective: Objective, beta: np.ndarray, *, restart: bool = False, close: float = 1e-5
    ) -> None:
        """`close` is in standard errors; a last Newton step squares the error that it leaves."""
        self.close = close
        self.objective, self.restart, self.met_higher_maximum = objective, restart, False
        self.best = objective(beta)

    def statistic(self, block: np.ndarray) -> float:
        """The likelihood-ratio statistic for these coefficients being zero."""
        return self._fall(self._held(block, np.zeros(len(block)), self.best))

    def interval(self, position: int, cutoff: float) -> tuple[float, float]:
        """Where the statistic for one coefficient reaches `cutoff`; NaN if that cannot be found."""
        return self._limit(position, cutoff, -1), self._limit(position, cutoff, 1)

    def _error(self, position: int) -> float:
        covariances = solved(self.best.curvature, np.eye(1, len(self.best.beta), position)[0])
        return 1.0 if covariances is None else np.sqrt(covariances[position])

    def _fall(self, point: Point) -> float:
        return max(2 * (self.best.value - point.value), 0.0)

    def _limit(self, position: int, cutoff: float, side: int) -> float:
        """Newton's method on the statistic's root, which is nearly linear, kept inside a bracket."""
        estimate, goal = self.best.beta[position], np.sqrt(cutoff)
        inside, outside, distance = 0.0, np.inf, goal * self._error(position)
        near = self.best
        for _ in range(MOST_TRIALS):
            try:
                near = self._held(np.array([position]), np.array([estimate + side * distance]), near)
            except FitError:
                distance = (inside + distance) / 2
                continue
            root, slope = np.sqrt(self._fall(near)), -side * near.gradient[position]
            inside, outside = (distance, outside) if root < goal else (inside, distance)
            proposal = distance + (goal - root) * root / slope if slope > 0 else np.inf
            if abs(root - goal) < self.close and slope > 0:
                return estimate + side * proposal
            if outside - inside < JUMP * distance:
                return estimate + side * outside
            is_safe = inside < proposal < min(outside, 2 * distance)
            distance = proposal if is_safe else min((inside + outside) / 2, 2 * distance)
        return np.nan

    def _held(self, block: np.ndarray, values: np.ndarray, near: Point) -> Point:
        """The maximum with `block` at `values`, sought from where the quadratic at `near` puts it."""
        free = np.delete(np.arange(len(near.beta)), block)
        start = near.beta.copy()
        start[block] = values
        if (shift := solved(near.curvature, near.curvature @ (near.beta - start), free)) is not None:
            start += shift
        from_zero = np.zeros_like(start)
        from_zero[block] = values
        maxima: list[Point] = []
        for beta in (start, from_zero):
            if self.restart or not maxima:
                with suppress(FitError):
                    maxima.append(maximise(self.objective, beta, free, self.close**2))
        if not maxima:
            raise FitError("The likelihood could not be profiled. Look for extreme predictors.")
        highest = max(maxima, key=lambda point: point.value)
        self.met_higher_maximum |= highest.value > self.best.value + DISTINCT
        return highest
