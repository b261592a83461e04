"""Ridge fits of a stack of folds, scored by approximate leave-one-out log loss.

One Newton step from the full fit tells what each unit's logits would be had it been left out (Rad and
Maleki 2020), so no inner fold is fitted. A unit is a row with all of its weight, or the rows of a cluster.

The first axis is the fold. Smaller folds are padded with rows and columns of zeros, which change nothing.
"""

from collections.abc import Sequence

import numpy as np

from statcmp.models.logistic.likelihood import Likelihood, variances
from statcmp.models.logistic.ridge import Ridge
from statcmp.models.penalised.design import PenalisedDesign, column_penalties
from statcmp.models.tuned.base import Settings
from statcmp.stats.newton import StackedMaxima, maximise_stack

# Shares of the penalised loss that a step may still gain when it is the last.
SEARCH_TOLERANCE, FINAL_TOLERANCE = 1e-3, 1e-9
# Among many rare classes, a long step falls short of an exact refit by about this share, and a step of
# HALFWAY logits by half of it. Uncorrected, such classes would get too weak a penalty.
SHORTFALL, HALFWAY = 0.3, 2
# Beyond these, inner folds are cheaper, or one step is too rough a guess at a fit without the unit.
MAX_PRODUCTS, MAX_VALUES, MAX_CASES_IN_UNIT, MAX_UNIT_SHARE = 1e8, 2**23, 40, 0.2


def is_suitable(design: PenalisedDesign) -> bool:
    """Return whether the approximation is both cheap and accurate for this fold."""
    n_rows, width, n_logits = len(design.y), 1 + sum(design.widths), design.problem.n_classes - 1
    size, units = width * n_logits, design.units.unit_of_row
    max_cases = max(min(MAX_CASES_IN_UNIT, MAX_UNIT_SHARE * design.cases.sum()), 1)
    return bool(
        (n_rows + size) * size**2 <= MAX_PRODUCTS
        and n_rows * n_logits**2 * max(width, int(np.bincount(units).max())) <= MAX_VALUES
        and np.bincount(units, design.cases).max() <= max_cases
    )


class ApproximateLeaveOneOut:
    """Scores and fits penalties for a stack of folds. Each fit starts from its fold's best so far."""

    def __init__(self, designs: Sequence[PenalisedDesign], *, splines: bool) -> None:
        widths = np.array([design.widths for design in designs]) * [1, splines]
        self._n_linear, n_nonlinear = widths.max(axis=0)
        self._own_columns = [
            np.r_[: 1 + linear, 1 + self._n_linear + np.arange(nonlinear)] for linear, nonlinear in widths
        ]
        shape = len(designs), max(len(design.y) for design in designs)
        X = np.zeros((shape[0], 1 + self._n_linear + n_nonlinear, shape[1])).mT
        y, weights, self._unit_sizes = np.zeros(shape, np.intp), np.zeros(shape), np.zeros(shape, np.intp)
        for fold, design in enumerate(designs):
            units, rows = design.units.unit_of_row, slice(len(design.y))
            order = np.argsort(units, kind="stable")  # so that the rows of a unit lie together
            X[fold][rows, self._own_columns[fold]] = design.likelihood(splines=splines).X[order]
            y[fold, rows], weights[fold, rows] = design.y[order], design.weights[order]
            self._unit_sizes[fold, rows] = np.bincount(units)[units[order]]
        self._likelihood = Likelihood(X, y, designs[0].problem.n_classes, weights)
        self._best, self._best_losses = self._likelihood.null_coefficients(), np.full(len(designs), np.inf)

    def losses(self, folds: Sequence[int], settings: Sequence[Settings]) -> np.ndarray:
        """Return the summed log loss of each of these folds at its own settings."""
        at = np.array(folds)
        ridge = self._ridge(at, settings)
        maxima = maximise_stack(ridge, self._best[at], SEARCH_TOLERANCE)
        losses = -ridge.likelihood.evaluate(_left_out_logits(ridge, maxima, self._unit_sizes[at]))[0]
        better = losses < self._best_losses[at]
        self._best[at[better]], self._best_losses[at[better]] = maxima.beta[better], losses[better]
        return losses

    def fit(self, folds: Sequence[int], settings: Sequence[Settings]) -> list[np.ndarray]:
        """Return the coefficients of each of these folds at its own settings."""
        at = np.array(folds)
        beta = maximise_stack(self._ridge(at, settings), self._best[at], FINAL_TOLERANCE).beta
        padded = beta.reshape(len(at), -1, self._likelihood.width)
        return [own[:, self._own_columns[fold]].ravel() for fold, own in zip(folds, padded, strict=True)]

    def _ridge(self, folds: np.ndarray, settings: Sequence[Settings]) -> Ridge:
        penalties = [column_penalties(own, self._n_linear, self._likelihood.width) for own in settings]
        return Ridge(self._likelihood.take(folds), np.array(penalties))


def _left_out_logits(ridge: Ridge, maxima: StackedMaxima, unit_sizes: np.ndarray) -> np.ndarray:
    """Approximate each row's logits under the fit that leaves its unit out."""
    likelihood = ridge.likelihood
    logits, X = likelihood.linear_predictor(maxima.beta), likelihood.X
    (n_folds, n_logits, _), width = logits.shape, likelihood.width
    residuals = likelihood.evaluate(logits)[1] * likelihood.weights[:, None]
    # These must be taken where the Hessians were: a row that is nearly fitted exactly has I - GW near 0.
    covariances = _weighted_covariances(likelihood, maxima.previous)
    inverses = np.linalg.inv(maxima.curvature).reshape(n_folds, n_logits, width, -1)
    by_column = inverses.swapaxes(1, 2).reshape(n_folds, width, -1)
    influence = (by_column.mT @ X.mT).mT.reshape(n_folds, -1, n_logits, n_logits, width)
    sizes = np.flatnonzero(np.bincount(unit_sizes.ravel())[1:]) + 1
    for size in sizes:
        # If all units are single rows, `...` takes them without a copy. Padding's shifts are zero.
        members = unit_sizes == size if sizes[-1] > 1 else ...
        by_row = [array[members] for array in (influence, X, covariances, residuals.mT)]
        n_axes = by_row[1].ndim - 1
        by_unit = (own.reshape(*own.shape[: n_axes - 1], -1, size, *own.shape[n_axes:]) for own in by_row)
        shifts = _logit_shifts(*by_unit).reshape(by_row[-1].shape)
        if n_logits > 1:
            lengths = np.sqrt(np.vecdot(shifts, shifts @ ridge.centring))[..., None]
            shifts *= 1 + SHORTFALL * lengths / (lengths + HALFWAY)
        logits.mT[members] -= shifts
    return logits


def _weighted_covariances(likelihood: Likelihood, beta: np.ndarray) -> np.ndarray:
    """Return each row's weight times diag(π) − ππᵀ, as (folds, rows, logits, logits)."""
    residuals = likelihood.residuals(beta)
    shares = likelihood.indicators - residuals
    covariances = -shares[:, :, None] * shares[:, None]
    np.einsum("faan->fan", covariances)[:] = variances(residuals)
    return np.moveaxis(covariances * likelihood.weights[:, None, None], 3, 1)


def _logit_shifts(
    influence: np.ndarray, X: np.ndarray, covariances: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """Return how far the logits of units of one size fall when each is left out.

    That is (I − GW)⁻¹Gr with G = XH⁻¹Xᵀ, where `influence` is XH⁻¹, W the covariances and r the residuals.
    """
    *units, size, n_logits = residuals.shape
    leverage = np.einsum("...iabd,...jd->...iajb", influence, X)
    weighted = np.einsum("...iajb,...jbc->...iajc", leverage, covariances).reshape(
        *units, size * n_logits, -1
    )
    pull = np.einsum("...iajb,...jb->...ia", leverage, residuals).reshape(*units, -1, 1)
    if size * n_logits == 1:
        return pull / (1 - weighted)
    return np.linalg.solve(np.eye(size * n_logits) - weighted, pull)
