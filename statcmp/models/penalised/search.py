"""The choice of each fold's penalties and the fit at them, also over several imputations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from statistics import median_low

import numpy as np

from statcmp.data.units import Units
from statcmp.models.folds import Fold, Problem
from statcmp.models.logistic.likelihood import Likelihood
from statcmp.models.logistic.ridge import LargeRidge
from statcmp.models.penalised.design import Equation, PenalisedDesign, column_penalties
from statcmp.models.penalised.lasso import Lasso, symmetric_coefficients
from statcmp.models.penalised.leave_one_out import ApproximateLeaveOneOut, is_suitable
from statcmp.models.tuned.base import Grid, Settings, coordinate_search_batched, has_choice, validation_masks

# Shares of the penalised loss that a step may still gain when it is the last.
SEARCH_TOLERANCE, FINAL_TOLERANCE = 1e-5, 1e-10
RIDGE_FOLDS, LASSO_FOLDS = 5, 10
# With more non-linear terms, whitening them together costs more than the steps that it saves.
MAX_WHITENED_NONLINEAR = 600
STRONGEST, WEAKEST = 5, -4  # powers of ten
FIRST_ALPHA, FIRST_NONLINEAR_ALPHA = 10, 32
# The lasso starts at this share of the least penalty that drops every predictor.
FIRST_LASSO_SHARE = 0.15
# In summed log loss: the price of one more parameter in Akaike's criterion. The splines pay it, and so does
# each step of their search: once they separate the rows, ever weaker penalties gain a little by luck.
MIN_SPLINE_GAIN = 1
VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class PenalisedFit:
    """A fold's equation and its penalties, among which `bend_alpha` is only if the equation has splines."""

    equation: Equation
    settings: Settings
    by_inner_folds: bool = False  # where approximate leave-one-out was not suitable


class InnerFolds:
    """Scores and fits penalties as `ApproximateLeaveOneOut` does, but by cross-validation within one fold."""

    def __init__(
        self,
        design: PenalisedDesign,
        solver: Callable[[Likelihood], Lasso | LargeRidge],
        n_inner: int,
        *,
        splines: bool,
    ) -> None:
        self._design, self._solver, self._n_inner = design, solver, n_inner
        self._whole = design.likelihood(splines=splines)
        self._splits: list[tuple[Lasso | LargeRidge, Likelihood]] = []
        self._best, self._best_loss = [self._whole.null_coefficients()], np.inf

    def losses(self, folds: Sequence[int], settings: Sequence[Settings]) -> list[float]:
        if not self._splits:  # made late, since a fixed penalty needs none
            masks = validation_masks(self._design.problem, self._design.fold, self._n_inner)
            self._splits = [(self._solver(self._subset(~held)), self._subset(held)) for held in masks]
            self._best *= max(len(masks), 1)
        penalties, loss, fits = self._penalties(*settings), 0.0, []
        for (solver, held), start in zip(self._splits, self._best, strict=False):
            fits.append(solver.solve(penalties, start, SEARCH_TOLERANCE))
            loss -= held.evaluate(fits[-1].reshape(-1, held.width) @ held.X.T)[0]
        if fits and loss < self._best_loss:
            self._best, self._best_loss = fits, loss
        return [loss]

    def fit(self, folds: Sequence[int], settings: Sequence[Settings]) -> list[np.ndarray]:
        self._splits = []  # their copies of the rows are large
        start = np.mean(self._best, axis=0)
        return [self._solver(self._whole).solve(self._penalties(*settings), start, FINAL_TOLERANCE)]

    def _subset(self, rows: np.ndarray) -> Likelihood:
        whole = self._whole
        return replace(whole, X=whole.X[rows], y=whole.y[rows], weights=whole.weights[rows])

    def _penalties(self, settings: Settings) -> np.ndarray:
        return column_penalties(settings, self._design.widths[0], self._whole.width)


def fit_lasso(design: PenalisedDesign, alpha: float | None) -> PenalisedFit:
    """Fit the lasso to one fold. An `alpha` of None is chosen."""
    n_classes, weights = design.problem.n_classes, design.weights
    indicators = np.eye(n_classes)[design.y]
    null_residuals = (indicators - np.average(indicators, 0, weights)).T * weights
    alpha_max = np.abs(null_residuals @ design.linear.columns).max(initial=1)
    grid = Grid.logarithmic(STRONGEST, WEAKEST, FIRST_LASSO_SHARE * alpha_max, per_decade=5, reach=2)
    grids = {"alpha": grid if alpha is None else Grid.fixed(alpha)}
    scorer = InnerFolds(design, Lasso, LASSO_FOLDS, splines=False)
    settings = (
        coordinate_search_batched([grids], scorer.losses)[0].best if has_choice(grids) else {"alpha": alpha}
    )
    [beta] = scorer.fit([0], [settings])
    return PenalisedFit(design.equation(symmetric_coefficients(beta, n_classes, lasso=True)), settings)


def fit_ridges(
    designs: Sequence[PenalisedDesign], alpha: float | None, bend_alpha: float | None
) -> list[PenalisedFit]:
    """Fit the ridge to each fold. A penalty of None is chosen, in a way that depends on that fold alone."""
    fits = {}
    if stacked := [design for design in designs if is_suitable(design)]:
        found = _search(stacked, partial(ApproximateLeaveOneOut, stacked), alpha, bend_alpha)
        fits = dict(zip(stacked, found, strict=True))
    for design in designs:
        if design not in fits:
            n_linear, n_nonlinear = design.widths
            n_whitened = 1 + n_linear + (n_nonlinear if n_nonlinear <= MAX_WHITENED_NONLINEAR else 0)
            make_scorer = partial(InnerFolds, design, partial(LargeRidge, n_whitened=n_whitened), RIDGE_FOLDS)
            [fit] = _search([design], make_scorer, alpha, bend_alpha)
            fits[design] = replace(fit, by_inner_folds=True)
    return [fits[design] for design in designs]


def _search(
    designs: Sequence[PenalisedDesign],
    make_scorer: Callable[..., ApproximateLeaveOneOut | InnerFolds],
    alpha: float | None,
    bend_alpha: float | None,
) -> list[PenalisedFit]:
    """Tune the linear model first, which is cheap. Keep splines that lower the loss, or were asked for."""
    folds = range(len(designs))
    linear = make_scorer(splines=False)
    straight = coordinate_search_batched([{"alpha": _grid(alpha, FIRST_ALPHA)} for _ in folds], linear.losses)
    winners = [(linear, search.best) for search in straight]
    if any(design.widths[1] for design in designs):
        nonlinear, nonlinear_grid = make_scorer(splines=True), _grid(bend_alpha, FIRST_NONLINEAR_ALPHA)
        grids = [{"bend_alpha": nonlinear_grid, "alpha": _grid(alpha, own.best["alpha"])} for own in straight]
        # Losses are counted in independent units, so that neither copies nor weights pass for evidence.
        per_unit = np.array([design.weights.sum() / len(design.units.strata) for design in designs])
        curved = coordinate_search_batched(
            grids, lambda at, settings: nonlinear.losses(at, settings) / per_unit[at], MIN_SPLINE_GAIN
        )
        for fold, search in enumerate(curved):
            gains = straight[fold].loss / per_unit[fold] - search.loss > MIN_SPLINE_GAIN
            if designs[fold].widths[1] and (gains or bend_alpha is not None):
                winners[fold] = (nonlinear, search.best)
    fits = {}
    for scorer in {scorer for scorer, _ in winners}:
        won = {fold: settings for fold, (winner, settings) in enumerate(winners) if winner is scorer}
        for fold, beta in zip(won, scorer.fit(list(won), list(won.values())), strict=True):
            by_class = symmetric_coefficients(beta, designs[fold].problem.n_classes, lasso=False)
            fits[fold] = PenalisedFit(designs[fold].equation(by_class), won[fold])
    return [fits[fold] for fold in folds]


def _grid(given: float | None, start: float) -> Grid:
    return Grid.logarithmic(STRONGEST, WEAKEST, start) if given is None else Grid.fixed(given)


def fit_imputed(
    fit_stack: Callable[[Problem, Sequence[Fold]], list[PenalisedFit]],
    problem: Problem,
    fold: Fold,
    *,
    splines: bool,
) -> PenalisedFit:
    """Average the fits to a fold's imputations. Each chooses its own penalties; the medians are reported."""
    training = problem.take_rows(fold.train)
    if not training.is_multiply_imputed():
        return fit_stack(problem, [fold])[0]
    # A resample's copies of a row must stay together when penalties are chosen.
    training = replace(training, clusters=Units.among(fold.train, problem.y, problem.clusters).unit_of_row)
    curved = problem.columns.numeric.tolist() if splines else []
    imputations, fits = training.imputations(fold.seed, dict.fromkeys(curved, ())), []
    while batch := list(islice(imputations, max(VALUES_AT_ONCE // training.values.size, 1))):
        fits += fit_stack(*_stack_imputations(batch, fold.seed))

    # Non-linear terms come last, and count as zero in a fit that dropped them.
    equations = [fit.equation for fit in fits]
    widest = max(equations, key=lambda equation: equation.coefficients.shape[1])
    coefficients = np.zeros_like(widest.coefficients)
    for equation in equations:
        coefficients[:, : equation.coefficients.shape[1]] += equation.coefficients / len(equations)
    pooled = replace(
        widest,
        coding=replace(widest.coding, rule=training.learn_coding(weights=training.weights).rule),
        intercept=np.mean([equation.intercept for equation in equations], axis=0),
        coefficients=coefficients,
    )
    names = dict.fromkeys(name for fit in fits for name in fit.settings)
    settings = {name: median_low(f.settings[name] for f in fits if name in f.settings) for name in names}
    return PenalisedFit(pooled, settings, fits[0].by_inner_folds)


def _stack_imputations(imputations: Sequence[Problem], seed: int) -> tuple[Problem, list[Fold]]:
    """Join imputations into one long table with a fold for each, so that their fits advance together."""
    n_rows, values = len(imputations[0].y), np.concatenate([own.values for own in imputations])
    repeated = imputations[0].take_rows(np.tile(np.arange(n_rows), len(imputations)))
    folds = [Fold(rows, rows[:0], seed) for rows in np.arange(len(values)).reshape(-1, n_rows)]
    return replace(repeated, values=values), folds
