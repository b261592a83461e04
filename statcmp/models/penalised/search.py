"""Choosing each fold's penalties, and fitting at them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from statcmp.models.penalised import leave_one_out
from statcmp.models.penalised.design import Design
from statcmp.models.penalised.equation import Equation
from statcmp.models.penalised.inner_folds import InnerFolds
from statcmp.models.penalised.leave_one_out import LeaveOneOut
from statcmp.models.penalised.solvers import LargeRidge, Lasso
from statcmp.models.tuned.walk import Ladder, Settings, has_choice, walk_together

Judge = LeaveOneOut | InnerFolds

RIDGE_FOLDS, LASSO_FOLDS = 5, 10
MOST_JOINT_BENDS = 600  # with more, whitening them together costs more than the steps that it saves
STRONGEST, WEAKEST = 5, -4  # powers of ten
FIRST_ALPHA, FIRST_BEND_ALPHA = 10, 32
# The lasso starts at this share of the least penalty that drops every predictor.
FIRST_LASSO_SHARE = 0.15
# In summed log loss: the price of one more parameter in Akaike's criterion. The bends pay it, and so does
# each step of their search: once they separate the rows, ever weaker penalties gain a little by luck.
BENDS_MUST_GAIN = 1


@dataclass(frozen=True)
class Choice:
    """`bend_alpha` is among the settings only if the equation bends."""

    equation: Equation
    settings: Settings


def fit_lasso(design: Design, alpha: float | None) -> Choice:
    truth = np.eye(design.problem.n_classes)[design.y]
    dropping_all = np.abs((truth - truth.mean(axis=0)).T @ design.lines.columns).max(initial=1)
    ladder = Ladder.of_powers(STRONGEST, WEAKEST, FIRST_LASSO_SHARE * dropping_all, per_decade=5, reach=2)
    ladders = {"alpha": ladder if alpha is None else Ladder.fixed(alpha)}
    judge = InnerFolds(design, Lasso, LASSO_FOLDS, bends=False)
    settings = walk_together([ladders], judge.losses)[0].best if has_choice(ladders) else {"alpha": alpha}
    return Choice(design.equation(judge.fit([0], [settings])[0]), settings)


def fit_ridges(designs: Sequence[Design], alpha: float | None, bend_alpha: float | None) -> list[Choice]:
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


def _large_ridge(design: Design) -> Callable[[np.ndarray, np.ndarray], LargeRidge]:
    n_lines, n_bends = design.widths
    return partial(LargeRidge, n_joint=1 + n_lines + (n_bends if n_bends <= MOST_JOINT_BENDS else 0))


def _search(
    designs: Sequence[Design], judge_of: Callable[..., Judge], alpha: float | None, bend_alpha: float | None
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
