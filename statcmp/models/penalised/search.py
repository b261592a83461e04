"""Choosing each fold's penalties and fitting at them, also over several imputations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from statistics import median_low
from typing import Protocol

import numpy as np

from statcmp.data.units import Units
from statcmp.models.folds import Fold, Problem
from statcmp.models.penalised import leave_one_out
from statcmp.models.penalised.design import (
    Equation,
    PenalisedDesign,
    column_penalties,
    log_probabilities,
    null_coefficients,
)
from statcmp.models.penalised.leave_one_out import LeaveOneOut
from statcmp.models.penalised.solvers import LargeRidge, Lasso
from statcmp.models.tuned.base import Ladder, Settings, has_choice, validation_masks, walk_together

# Shares of the penalised loss that a step may still gain when it is the last.
SEARCH_TOLERANCE, FINAL_TOLERANCE = 1e-5, 1e-10
RIDGE_FOLDS, LASSO_FOLDS = 5, 10
MAX_JOINT_BENDS = 600  # with more, whitening them together costs more than the steps that it saves
STRONGEST, WEAKEST = 5, -4  # powers of ten
FIRST_ALPHA, FIRST_BEND_ALPHA = 10, 32
# The lasso starts at this share of the least penalty that drops every predictor.
FIRST_LASSO_SHARE = 0.15
# In summed log loss: the price of one more parameter in Akaike's criterion. The bends pay it, and so does
# each step of their search: once they separate the rows, ever weaker penalties gain a little by luck.
BENDS_MUST_GAIN = 1
VALUES_AT_ONCE = 2**18


class Solver(Protocol):
    def solve(self, penalties: np.ndarray, start: np.ndarray, tolerance: float) -> np.ndarray: ...


class InnerFolds:
    """Stands in for `LeaveOneOut` on a stack of one fold. Each fit starts from the best so far."""

    def __init__(
        self,
        design: PenalisedDesign,
        solver: Callable[[np.ndarray, np.ndarray], Solver],
        n_inner: int,
        *,
        bends: bool,
    ) -> None:
        self._design, self._solver, self._X = design, solver, design.matrix(bends=bends)
        self._n_inner = n_inner
        self._null = null_coefficients(design.y, design.problem.n_classes, self._X.shape[1])
        self._trials: list[tuple[Solver, np.ndarray, np.ndarray]] = []
        self._best: list[np.ndarray] = []
        self._best_loss = np.inf

    def losses(self, folds: Sequence[int], settings: Sequence[Settings]) -> list[float]:
        if not self._trials:
            self._split()
        penalties, loss, fits = self._penalties(settings), 0.0, []
        for (solver, X, y), start in zip(self._trials, self._best, strict=True):
            fits.append(solver.solve(penalties, start, SEARCH_TOLERANCE))
            loss -= log_probabilities(fits[-1] @ X.T)[y, np.arange(len(y))].sum()
        if loss < self._best_loss:
            self._best, self._best_loss = fits, loss
        return [loss]

    def fit(self, folds: Sequence[int], settings: Sequence[Settings]) -> list[np.ndarray]:
        start = np.mean(self._best, axis=0) if self._best else self._null
        self._trials = []  # their copies of the rows are large
        solver = self._solver(self._X, self._design.y)
        return [solver.solve(self._penalties(settings), start, FINAL_TOLERANCE)]

    def _split(self) -> None:
        problem, fold, y = self._design.problem, self._design.fold, self._design.y
        for held in validation_masks(problem, fold, self._n_inner):
            self._trials.append((self._solver(self._X[~held], y[~held]), self._X[held], y[held]))
        self._best = [self._null] * len(self._trials)

    def _penalties(self, settings: Sequence[Settings]) -> np.ndarray:
        [own] = settings
        return column_penalties(own, self._design.widths[0], self._X.shape[1])


Judge = LeaveOneOut | InnerFolds


@dataclass(frozen=True)
class Choice:
    """`bend_alpha` is among the settings only if the equation bends."""

    equation: Equation
    settings: Settings


def fit_lasso(design: PenalisedDesign, alpha: float | None) -> Choice:
    truth = np.eye(design.problem.n_classes)[design.y]
    dropping_all = np.abs((truth - truth.mean(axis=0)).T @ design.lines.columns).max(initial=1)
    ladder = Ladder.of_powers(STRONGEST, WEAKEST, FIRST_LASSO_SHARE * dropping_all, per_decade=5, reach=2)
    ladders = {"alpha": ladder if alpha is None else Ladder.fixed(alpha)}
    judge = InnerFolds(design, Lasso, LASSO_FOLDS, bends=False)
    settings = walk_together([ladders], judge.losses)[0].best if has_choice(ladders) else {"alpha": alpha}
    return Choice(design.equation(judge.fit([0], [settings])[0]), settings)


def fit_ridges(
    designs: Sequence[PenalisedDesign], alpha: float | None, bend_alpha: float | None
) -> list[Choice]:
    """A penalty of None is chosen. Which way a fold is judged depends on its own rows alone."""
    stacked = [design for design in designs if leave_one_out.suits(design)]
    choices = {}
    if stacked:
        found = _search(stacked, partial(LeaveOneOut, stacked), alpha, bend_alpha)
        choices = dict(zip(stacked, found, strict=True))
    for design in designs:
        if design not in choices:
            judge_of = partial(InnerFolds, design, _large_ridge(design), RIDGE_FOLDS)
            [choices[design]] = _search([design], judge_of, alpha, bend_alpha)
    return [choices[design] for design in designs]


def _large_ridge(design: PenalisedDesign) -> Callable[[np.ndarray, np.ndarray], LargeRidge]:
    n_lines, n_bends = design.widths
    return partial(LargeRidge, n_joint=1 + n_lines + (n_bends if n_bends <= MAX_JOINT_BENDS else 0))


def _search(
    designs: Sequence[PenalisedDesign],
    judge_of: Callable[..., Judge],
    alpha: float | None,
    bend_alpha: float | None,
) -> list[Choice]:
    """First the lines alone, which is cheap. Bends are kept where they lower the loss, or were asked for."""
    folds = range(len(designs))
    straight = judge_of(bends=False)
    lines = walk_together([{"alpha": _ladder(alpha, FIRST_ALPHA)} for _ in folds], straight.losses)
    winners = [(straight, walk.best) for walk in lines]
    if any(design.widths[1] for design in designs):
        curved, bend_ladder = judge_of(bends=True), _ladder(bend_alpha, FIRST_BEND_ALPHA)
        ladders = [{"bend_alpha": bend_ladder, "alpha": _ladder(alpha, walk.best["alpha"])} for walk in lines]
        rows_per_unit = np.array([len(design.y) / len(design.units.strata) for design in designs])
        curves = walk_together(
            ladders, lambda at, settings: curved.losses(at, settings) / rows_per_unit[at], BENDS_MUST_GAIN
        )
        for fold, walk in enumerate(curves):
            gains = lines[fold].loss / rows_per_unit[fold] - walk.loss > BENDS_MUST_GAIN
            if designs[fold].widths[1] and (gains or bend_alpha is not None):
                winners[fold] = (curved, walk.best)
    choices = {}
    for judge in {judge for judge, _ in winners}:
        won = {fold: settings for fold, (winner, settings) in enumerate(winners) if winner is judge}
        for fold, coefficients in zip(won, judge.fit(list(won), list(won.values())), strict=True):
            choices[fold] = Choice(designs[fold].equation(coefficients), won[fold])
    return [choices[fold] for fold in folds]


def _ladder(given: float | None, start: float) -> Ladder:
    return Ladder.of_powers(STRONGEST, WEAKEST, start) if given is None else Ladder.fixed(given)


FitStack = Callable[[Problem, Sequence[Fold]], list[Choice]]


def fit_imputed(fit_stack: FitStack, problem: Problem, fold: Fold, *, bends: bool) -> Choice:
    """Each imputation chooses its own penalties. The middle ones are reported."""
    training = problem.of_rows(fold.train)
    if not training.is_multiply_imputed():
        return fit_stack(problem, [fold])[0]
    # A resample's copies of a row must stay together when penalties are chosen.
    training = replace(training, clusters=Units.among(fold.train, problem.y, problem.clusters).of_row)
    curved = problem.columns.numeric.tolist() if bends else []
    versions, choices = training.imputations(fold.seed, dict.fromkeys(curved, ())), []
    while some := list(islice(versions, max(VALUES_AT_ONCE // training.values.size, 1))):
        choices += fit_stack(*_stacked(some, fold.seed))

    # Bends come last, and a version that dropped them counts as zero.
    equations = [choice.equation for choice in choices]
    widest = max(equations, key=lambda equation: equation.coefficients.shape[1])
    coefficients = np.zeros_like(widest.coefficients)
    for equation in equations:
        coefficients[:, : equation.coefficients.shape[1]] += equation.coefficients / len(equations)
    pooled = replace(
        widest,
        coding=replace(widest.coding, rule=training.learn_coding().rule),
        intercept=np.mean([equation.intercept for equation in equations], axis=0),
        coefficients=coefficients,
    )
    names = dict.fromkeys(name for choice in choices for name in choice.settings)
    settings = {name: median_low(c.settings[name] for c in choices if name in c.settings) for name in names}
    return Choice(pooled, settings)


def _stacked(versions: Sequence[Problem], seed: int) -> tuple[Problem, list[Fold]]:
    """One long table with a fold for each version, so that their fits advance together."""
    n_rows, values = len(versions[0].y), np.concatenate([version.values for version in versions])
    repeated = versions[0].of_rows(np.tile(np.arange(n_rows), len(versions)))
    folds = [Fold(rows, rows[:0], seed) for rows in np.arange(len(values)).reshape(-1, n_rows)]
    return replace(repeated, values=values), folds
