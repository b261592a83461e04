"""A fold's design on the scale of the penalties, and the fitted equation in the predictors' own units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from statcmp.data.coding import Coding
from statcmp.data.units import Units
from statcmp.models.folds import Fold, Problem
from statcmp.models.logistic.likelihood import Likelihood, chunks
from statcmp.models.splines import append_nonlinear_terms, nonlinear_terms, place_knots
from statcmp.models.weights import ClassWeight, class_factors, weights_or_ones

# Where the rows cannot tell two non-linear terms apart, the variance of their difference is rounding error.
NEGLIGIBLE_VARIANCE = 1e-10


@dataclass(frozen=True)
class Equation:
    """A fitted penalised model. Its terms are the unscaled coded columns, and then the non-linear terms."""

    coding: Coding
    spline_columns: np.ndarray  # positions among the coded columns
    knots: np.ndarray  # a row for each of them
    intercept: np.ndarray  # by class; with two classes, only the log odds of the second
    coefficients: np.ndarray  # the same classes by terms

    @property
    def terms(self) -> list[str]:
        """The names of the terms. Non-linear ones are marked as in R's rms: age', age''."""
        names, primes = self.coding.names, range(1, self.knots.shape[1] - 1)
        return names + [names[column] + "'" * count for column in self.spline_columns for count in primes]

    def design(self, values: np.ndarray) -> np.ndarray:
        """Return the terms of encoded rows."""
        return append_nonlinear_terms(self.coding.transform(values), self.spline_columns, self.knots)

    def logits(self, values: np.ndarray) -> np.ndarray:
        blocks = (values[rows] for rows in chunks(len(values), 1 + self.coefficients.shape[1]))
        return np.vstack([self.design(block) @ self.coefficients.T for block in blocks]) + self.intercept

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        logits = self.logits(values)
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        return softmax(logits, axis=1)


@dataclass(frozen=True)
class PenalisedColumns:
    """Columns that share a penalty, perhaps rotated into fewer."""

    columns: np.ndarray
    rotation: np.ndarray | None = None

    @classmethod
    def from_columns(cls, columns: np.ndarray, *, rotate: bool) -> Self:
        """Rotate wide columns into as many as there are rows, which changes no ridge fit."""
        if not rotate or columns.shape[1] <= len(columns):
            return cls(columns)
        rotation, triangle = np.linalg.qr(columns.T)
        return cls(triangle.T, rotation)

    def unrotate(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients if self.rotation is None else coefficients @ self.rotation.T


class PenalisedDesign:
    """A fold's constant, linear terms (standardised numbers and 0/1 indicators) and non-linear terms.

    Each predictor's non-linear terms have variance 1 and are uncorrelated with each other and with its
    linear term, so a strong penalty on them leaves the ridge.
    """

    def __init__(
        self,
        problem: Problem,
        fold: Fold,
        n_knots: int | None,
        *,
        rotate: bool,
        class_weight: ClassWeight = None,
    ) -> None:
        self.problem, self.fold, self.y = problem, fold, problem.y[fold.train]
        weights = weights_or_ones(problem)[fold.train]
        self.weights = weights * class_factors(class_weight, self.y, weights)[self.y]
        # Weights below 1 on average strengthen the penalty, but are no reason to count fewer cases than rows.
        self.cases = self.weights / min(self.weights.mean(), 1)
        self._coding = coding = problem.learn_coding(
            fold.train, indicators="compact_by_reference", weights=self.cases
        )
        values = problem.values[fold.train]
        linear = coding.transform(values)
        self._spline_columns, self._knots, nonlinear = np.empty(0, np.intp), np.empty((0, 3)), linear[:, :0]
        if n_knots:
            observed = problem.observed[fold.train][:, coding.numeric]
            self._spline_columns, self._knots = place_knots(observed, n_knots, self.cases)
            # In the data's units, as in a prediction: far beyond the knots, rounding would tell them apart.
            terms = nonlinear_terms(coding.filled(values)[:, self._spline_columns], self._knots)
            nonlinear = self._whiten(terms, linear[:, self._spline_columns])
        self.linear = PenalisedColumns.from_columns(linear, rotate=rotate)
        self.nonlinear = PenalisedColumns.from_columns(nonlinear, rotate=rotate)

    @cached_property
    def units(self) -> Units:
        return Units.among(self.fold.train, self.problem.y, self.problem.clusters)

    @property
    def widths(self) -> tuple[int, int]:
        """The numbers of linear and of non-linear columns."""
        return self.linear.columns.shape[1], self.nonlinear.columns.shape[1]

    def likelihood(self, *, splines: bool) -> Likelihood:
        """Return the likelihood of the training rows, with or without the non-linear columns."""
        blocks = [self.linear, self.nonlinear] if splines else [self.linear]
        X = np.hstack([np.ones((len(self.y), 1)), *(block.columns for block in blocks)])
        return Likelihood(X, self.y, self.problem.n_classes, self.weights)

    def _whiten(self, terms: np.ndarray, standardised: np.ndarray) -> np.ndarray:
        """Take the mean and the linear trend out of each predictor's terms, and then decorrelate them."""
        total, linear = self.cases.sum(), standardised.T[:, None, :]
        self._means = terms @ self.cases / total
        terms -= self._means[:, :, None]
        weighted = (linear * self.cases).mT
        slopes = terms @ weighted / (linear @ weighted)
        terms -= slopes * linear
        variances, directions = np.linalg.eigh(terms * self.cases @ terms.mT / (total - 1))
        variances = np.maximum(variances, variances[:, -1:] * NEGLIGIBLE_VARIANCE)
        self._slopes, self._whitening = slopes[:, :, 0], directions.mT / np.sqrt(variances)[:, :, None]
        return (self._whitening @ terms).reshape(-1, len(standardised)).T

    def equation(self, by_class: np.ndarray) -> Equation:
        """Convert coefficients on the columns of `likelihood`, a row per logit, to the data's units."""
        coding, spline_columns, knots = self._coding, self._spline_columns, self._knots
        constant, linear, nonlinear = np.split(by_class.copy(), [1, 1 + self.widths[0]], axis=1)
        intercept, linear = constant[:, 0], self.linear.unrotate(linear)
        if nonlinear.size:
            whitened = self.nonlinear.unrotate(nonlinear).reshape(len(nonlinear), *self._means.shape)
            by_term = np.einsum("kcm,cmt->kct", whitened, self._whitening)
            intercept -= (by_term * self._means).sum(axis=(1, 2))
            linear[:, spline_columns] -= (by_term * self._slopes).sum(axis=2)
            nonlinear = by_term.reshape(len(nonlinear), -1)
        else:
            spline_columns, knots = spline_columns[:0], knots[:0]
        numbers = linear[:, : len(coding.numeric)]
        numbers /= coding.scale
        intercept -= numbers @ coding.center
        # Every level of three or more has an indicator, so that the fit does not depend on the reference.
        is_reference = np.isin(coding.indicator_slots, coding.columns.reference_slots)
        for at in len(coding.numeric) + np.flatnonzero(is_reference):
            intercept += linear[:, at]
            linear[:, coding.sources == coding.sources[at]] -= linear[:, [at]]
        unscaled = replace(coding, center=np.zeros_like(coding.center), scale=np.ones_like(coding.scale))
        return Equation(unscaled, spline_columns, knots, intercept, np.hstack([linear, nonlinear]))


def column_penalties(settings: dict[str, float], n_linear: int, width: int) -> np.ndarray:
    """Return the penalty of each column of a design. The constant has none."""
    penalties = np.full(width, float(settings.get("bend_alpha", 0)))
    penalties[0], penalties[1 : 1 + n_linear] = 0, settings["alpha"]
    return penalties
