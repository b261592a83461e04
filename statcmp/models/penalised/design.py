"""A fold's design on the scale of the penalties, and the fitted equation in the predictors' own units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from statcmp.data.coding import Coding
from statcmp.data.units import Units
from statcmp.models.folds import Fold, Problem
from statcmp.models.penalised.splines import bend_terms, place_knots, whitening

VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Equation:
    """The terms are the coded columns, unscaled, and then the bends of each column in `bending`."""

    coding: Coding
    bending: np.ndarray  # positions among the coded columns
    knots: np.ndarray  # a row for each of them
    intercept: np.ndarray  # by class; with two classes, the log odds of the second
    coefficients: np.ndarray  # classes, alike, by terms

    @property
    def terms(self) -> list[str]:
        """The names of the terms. Bends are marked as in R's rms: age', age''."""
        names, bends = self.coding.names, range(1, self.knots.shape[1] - 1)
        return names + [names[column] + "'" * bend for column in self.bending for bend in bends]

    def design(self, values: np.ndarray) -> np.ndarray:
        """The terms of encoded rows."""
        lines = self.coding.transform(values)
        bends = bend_terms(lines[:, self.bending], self.knots)
        return np.hstack([lines, bends.reshape(-1, len(values)).T])

    def logits(self, values: np.ndarray) -> np.ndarray:
        n_blocks = 1 + len(values) * self.coefficients.shape[1] // VALUES_AT_ONCE
        blocks = np.array_split(values, min(n_blocks, len(values)))
        return np.vstack([self.design(block) @ self.coefficients.T for block in blocks]) + self.intercept

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        logits = self.logits(values)
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        return softmax(logits, axis=1)


@dataclass(frozen=True)
class Block:
    """Columns that share a penalty."""

    columns: np.ndarray
    rotation: np.ndarray | None = None

    def narrowed(self) -> "Block":
        """A ridge penalty ignores rotations, so it never needs more columns than there are rows."""
        if self.columns.shape[1] <= len(self.columns):
            return self
        rotation, triangle = np.linalg.qr(self.columns.T)
        return Block(triangle.T, rotation)

    def unrotated(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients if self.rotation is None else coefficients @ self.rotation.T


class PenalisedDesign:
    """A constant, the lines (standardised numbers and 0/1 indicators), and the bends.

    Each predictor's bends have variance 1 and are uncorrelated with each other and with its line, so a
    strong penalty on them leaves the ridge. Coefficients are always (classes, columns); with two classes
    the first row is 0.
    """

    def __init__(self, problem: Problem, fold: Fold, n_knots: int | None, *, narrow: bool) -> None:
        self.problem, self.fold, self.y = problem, fold, problem.y[fold.train]
        self._coding = coding = problem.learn_coding(fold.train, indicators="compact_by_reference")
        values = problem.values[fold.train]
        lines = coding.transform(values)
        self._bending, self._knots = np.empty(0, dtype=np.intp), np.empty((0, 3))
        if n_knots:
            self._bending, self._knots = place_knots(problem.observed[fold.train][:, coding.numeric], n_knots)
        # In the data's units, as in a prediction: far beyond the knots, rounding would tell the two apart.
        terms = bend_terms(coding.filled(values)[:, self._bending], self._knots)
        blocks = Block(lines), Block(self._learn_bends(terms, lines[:, self._bending]))
        self.lines, self.bends = (block.narrowed() if narrow else block for block in blocks)

    @cached_property
    def units(self) -> Units:
        return Units.among(self.fold.train, self.problem.y, self.problem.clusters)

    @property
    def widths(self) -> tuple[int, int]:
        return self.lines.columns.shape[1], self.bends.columns.shape[1]

    def matrix(self, *, bends: bool) -> np.ndarray:
        blocks = [self.lines, self.bends] if bends else [self.lines]
        return np.hstack([np.ones((len(self.y), 1)), *(block.columns for block in blocks)])

    def _learn_bends(self, terms: np.ndarray, standardised: np.ndarray) -> np.ndarray:
        self._means = terms.mean(axis=2)
        terms -= self._means[:, :, None]
        line = standardised.T[:, None, :]
        slopes = terms @ line.mT / (line @ line.mT)
        terms -= slopes * line
        self._slopes, self._mixing = slopes[:, :, 0], whitening(terms)
        return (self._mixing @ terms).reshape(-1, len(standardised)).T

    def equation(self, coefficients: np.ndarray) -> Equation:
        """From coefficients on `matrix`, with or without its bends."""
        coding, bending, knots = self._coding, self._bending, self._knots
        by_class = coefficients[1:] if len(coefficients) == 2 else coefficients
        constant, lines, bends = np.split(by_class.copy(), [1, 1 + self.widths[0]], axis=1)
        intercept, lines = constant[:, 0], self.lines.unrotated(lines)
        if bends.size:
            mixed = self.bends.unrotated(bends).reshape(len(bends), *self._means.shape)
            by_term = np.einsum("kcm,cmt->kct", mixed, self._mixing)
            intercept -= (by_term * self._means).sum(axis=(1, 2))
            lines[:, bending] -= (by_term * self._slopes).sum(axis=2)
            bends = by_term.reshape(len(bends), -1)
        else:
            bending, knots = bending[:0], knots[:0]
        numbers = lines[:, : len(coding.numeric)]
        numbers /= coding.scale
        intercept -= numbers @ coding.center
        # Every level of three or more has an indicator, so that the fit does not depend on the reference.
        for at in len(coding.numeric) + np.flatnonzero(
            np.isin(coding.indicator_slots, coding.columns.reference_slots)
        ):
            intercept += lines[:, at]
            lines[:, coding.sources == coding.sources[at]] -= lines[:, [at]]
        unscaled = replace(coding, center=np.zeros_like(coding.center), scale=np.ones_like(coding.scale))
        return Equation(unscaled, bending, knots, intercept, np.hstack([lines, bends]))


def contrasts(n_classes: int) -> np.ndarray:
    """Orthonormal directions, (classes, classes - 1), that span the logits of every ridge solution."""
    if n_classes == 2:
        return np.array([[0.0], [1.0]])
    return np.linalg.qr(np.eye(n_classes)[:, :-1] - 1 / n_classes)[0]


def null_coefficients(y: np.ndarray, n_classes: int, width: int) -> np.ndarray:
    """Those that predict each class's share."""
    logits = np.log(np.bincount(y, minlength=n_classes))
    coefficients = np.zeros((n_classes, width))
    coefficients[:, 0] = logits - (logits[0] if n_classes == 2 else logits.mean())
    return coefficients


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    """From logits as (..., classes, rows). SciPy's `log_softmax` takes twice as long on small arrays."""
    shifted = logits - logits.max(axis=-2, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-2, keepdims=True))


def column_penalties(settings: dict[str, float], n_lines: int, width: int) -> np.ndarray:
    """The penalty of each column of a design. The constant has none."""
    penalties = np.full(width, float(settings.get("bend_alpha", 0)))
    penalties[0], penalties[1 : 1 + n_lines] = 0, settings["alpha"]
    return penalties
