"""Ridge fits of a stack of folds by Newton's method, judged by approximate leave-one-out log loss.

One Newton step from the full fit tells what each unit's logits would be had it been left out (Rad and
Maleki 2020), so no inner fold is fitted. A unit is a row, or all the rows of a cluster.

The first axis is the fold. Smaller folds are padded with rows and columns of zeros, which change nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from statcmp.models.penalised.design import (
    PenalisedDesign,
    column_penalties,
    contrasts,
    log_probabilities,
    null_coefficients,
)
from statcmp.models.tuned.base import Settings

MAX_STEPS, MAX_HALVINGS = 100, 30
# Shares of the penalised loss that a step may still gain when it is the last.
SEARCH_TOLERANCE, FINAL_TOLERANCE = 1e-3, 1e-9
# Among many rare classes, a long step falls short of an exact refit by about this share, and a step of
# HALFWAY logits by half of it. Left so, they would get too weak a penalty.
SHORTFALL, HALFWAY = 0.3, 2
# Beyond these, inner folds are cheaper, or one step is too rough a guess at a fit without the unit.
MAX_PRODUCTS, MAX_VALUES, MAX_ROWS_IN_UNIT, LARGEST_UNIT_SHARE = 1e8, 2**23, 40, 0.2


def suits(design: PenalisedDesign) -> bool:
    n_rows, width, n_logits = len(design.y), 1 + sum(design.widths), design.problem.n_classes - 1
    n_parameters, largest_unit = width * n_logits, np.bincount(design.units.of_row).max()
    return bool(
        (n_rows + n_parameters) * n_parameters**2 <= MAX_PRODUCTS
        and n_rows * n_logits**2 * max(width, largest_unit) <= MAX_VALUES
        and largest_unit <= max(min(MAX_ROWS_IN_UNIT, LARGEST_UNIT_SHARE * n_rows), 1)
    )


class _Rows(NamedTuple):
    X: np.ndarray  # folds, rows, columns; the rows of a unit lie together
    truth: np.ndarray  # folds, classes, rows
    unit_sizes: np.ndarray  # folds, rows; 0 in padding

    def of(self, folds: np.ndarray) -> "_Rows":
        return self if len(folds) == len(self.X) else _Rows(*(array[folds] for array in self))


class _Step(NamedTuple):
    """Where a Newton step ended, and the quadratic that led it there."""

    parameters: np.ndarray  # folds, logits, columns
    hessians: np.ndarray
    curvatures: np.ndarray  # folds, logits, logits, rows


class LeaveOneOut:
    """Each fit starts from its fold's best so far."""

    def __init__(self, designs: Sequence[PenalisedDesign], *, bends: bool) -> None:
        n_classes = designs[0].problem.n_classes
        self._contrasts = contrasts(n_classes)
        widths = np.array([design.widths for design in designs]) * [1, bends]
        self._n_lines, n_bends = widths.max(axis=0)
        self._own_columns = [
            np.r_[: 1 + own_lines, 1 + self._n_lines + np.arange(own_bends)]
            for own_lines, own_bends in widths
        ]
        n_folds, n_rows, width = len(designs), max(len(d.y) for d in designs), 1 + self._n_lines + n_bends
        self._rows = rows = _Rows(
            np.zeros((n_folds, n_rows, width)),
            np.zeros((n_folds, n_classes, n_rows)),
            np.zeros((n_folds, n_rows), dtype=np.intp),
        )
        for fold, design in enumerate(designs):
            units = design.units.of_row
            order = np.argsort(units, kind="stable")
            rows.X[fold][: len(order), self._own_columns[fold]] = design.matrix(bends=bends)[order]
            rows.truth[fold, design.y[order], np.arange(len(order))] = 1
            rows.unit_sizes[fold, : len(order)] = np.bincount(units)[units[order]]
        self._best = self._contrasts.T @ np.array([null_coefficients(d.y, n_classes, width) for d in designs])
        self._best_losses = np.full(n_folds, np.inf)

    def losses(self, folds: Sequence[int], settings: Sequence[Settings]) -> np.ndarray:
        at = np.array(folds)
        rows = self._rows.of(at)
        last = self._solve(rows, self._best[at], settings, SEARCH_TOLERANCE)
        losses = self._left_out_losses(rows, last)
        better = losses < self._best_losses[at]
        self._best[at[better]], self._best_losses[at[better]] = last.parameters[better], losses[better]
        return losses

    def fit(self, folds: Sequence[int], settings: Sequence[Settings]) -> list[np.ndarray]:
        at = np.array(folds)
        last = self._solve(self._rows.of(at), self._best[at], settings, FINAL_TOLERANCE)
        padded = self._contrasts @ last.parameters
        return [own[:, self._own_columns[fold]] for fold, own in zip(folds, padded, strict=True)]

    def _solve(self, rows: _Rows, start: np.ndarray, settings: Sequence[Settings], tolerance: float) -> _Step:
        """Each fold stops by itself, so that its result does not depend on the others."""
        width = start.shape[2]
        penalties = np.array([column_penalties(own, self._n_lines, width) for own in settings])[:, None]
        last, gains = self._step(rows, start, penalties)
        moving = np.arange(len(start))
        for _ in range(MAX_STEPS):
            moving = moving[gains > tolerance]
            if not len(moving):
                break
            step, gains = self._step(rows.of(moving), last.parameters[moving], penalties[moving])
            for whole, part in zip(last, step, strict=True):
                whole[moving] = part
        return last

    def _step(self, rows: _Rows, parameters: np.ndarray, penalties: np.ndarray) -> tuple[_Step, np.ndarray]:
        """One damped step, and the share of each fold's loss that it promised to gain."""
        before, log_shares = self._penalised_loss(rows, parameters, penalties)
        residuals, curvatures = self._derivatives(rows, log_shares)
        gradients = residuals @ rows.X + penalties * parameters
        hessians = _hessians(rows.X, curvatures, penalties)
        steps = np.linalg.solve(hessians, gradients.reshape(len(gradients), -1, 1)).reshape(parameters.shape)
        for _ in range(MAX_HALVINGS):
            after, _ = self._penalised_loss(rows, parameters - steps, penalties)
            overshot = after > before * (1 + FINAL_TOLERANCE)
            if not overshot.any():
                break
            steps[overshot] /= 2
        promised = (steps * gradients).sum(axis=(1, 2)) / 2
        return _Step(parameters - steps, hessians, curvatures), promised / before

    def _penalised_loss(
        self, rows: _Rows, parameters: np.ndarray, penalties: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        log_shares = log_probabilities(self._contrasts @ parameters @ rows.X.mT)
        penalty = (penalties * parameters**2).sum(axis=(1, 2)) / 2
        return penalty - np.einsum("fkn,fkn->f", rows.truth, log_shares), log_shares

    def _derivatives(self, rows: _Rows, log_shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each row's loss by its logits: (folds, logits, rows) and (folds, logits, logits, rows)."""
        shares, directions = np.exp(log_shares), self._contrasts.T
        means = directions @ shares
        squares = (directions[:, None] * directions) @ shares[:, None]
        return means - directions @ rows.truth, squares - means[:, :, None] * means[:, None]

    def _left_out_losses(self, rows: _Rows, last: _Step) -> np.ndarray:
        # The curvatures must be the Hessians' own: a row that is nearly fitted exactly has 1 - GW near 0.
        parameters, hessians, curvatures = last
        n_folds, n_logits, width = parameters.shape
        logits = parameters @ rows.X.mT
        residuals, _ = self._derivatives(rows, log_probabilities(self._contrasts @ logits))
        inverses = np.linalg.inv(hessians)
        by_column = inverses.reshape(n_folds, n_logits, width, -1).swapaxes(1, 2).reshape(n_folds, width, -1)
        influence = (rows.X @ by_column).reshape(n_folds, -1, n_logits, n_logits, width)
        by_row = influence, rows.X, np.moveaxis(curvatures, 3, 1), residuals.mT
        sizes = np.flatnonzero(np.bincount(rows.unit_sizes.ravel())[1:]) + 1
        for size in sizes:
            # If all units are single rows, `...` takes them without a copy. Padding's shifts are zero.
            members = rows.unit_sizes == size if sizes[-1] > 1 else ...
            by_unit = (array[members].reshape(-1, size, *array.shape[2:]) for array in by_row)
            shifts = _lengthened(_shifts(*by_unit).reshape(-1, n_logits))
            logits.mT[members] += shifts.reshape(logits.mT[members].shape)
        return -np.einsum("fkn,fkn->f", rows.truth, log_probabilities(self._contrasts @ logits))


def _hessians(X: np.ndarray, curvatures: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    (n_folds, _, width), n_logits = X.shape, curvatures.shape[1]
    blocks = np.empty((n_folds, n_logits, width, n_logits, width))
    for a in range(n_logits):
        # BLAS takes half the time over a matrix times its own transpose.
        rooted = X * np.sqrt(curvatures[:, a, a, :, None].clip(0))
        blocks[:, a, :, a] = rooted.mT @ rooted
        for b in range(a):
            blocks[:, a, :, b] = blocks[:, b, :, a] = X.mT @ (X * curvatures[:, a, b, :, None])
    hessians = blocks.reshape(n_folds, n_logits * width, -1)
    diagonal = np.arange(n_logits * width)
    hessians[:, diagonal, diagonal] += np.tile(penalties[:, 0], n_logits)
    return hessians


def _shifts(
    influence: np.ndarray, X: np.ndarray, curvatures: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """How the logits of units of one size move when each is left out: (I - GW)⁻¹Gr, with G = XH⁻¹X'."""
    n_units, size, n_logits = residuals.shape
    square = (n_units, size * n_logits, size * n_logits)
    leverage = np.einsum("uiabd,ujd->uiajb", influence, X)
    weighted = np.einsum("uiajb,ujbc->uiajc", leverage, curvatures).reshape(square)
    pull = np.einsum("uiajb,ujb->uia", leverage, residuals).reshape(n_units, -1, 1)
    if size * n_logits == 1:
        return pull / (1 - weighted)
    return np.linalg.solve(np.eye(size * n_logits) - weighted, pull)


def _lengthened(shifts: np.ndarray) -> np.ndarray:
    if shifts.shape[1] == 1:
        return shifts
    lengths = np.linalg.norm(shifts, axis=1, keepdims=True)
    return shifts * (1 + SHORTFALL * lengths / (lengths + HALFWAY))
