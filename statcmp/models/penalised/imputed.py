"""One equation from a penalised regression's fits to several imputations of its training rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from statistics import median_low

import numpy as np

from statcmp.data.units import Units
from statcmp.models.folds import Fold, Problem
from statcmp.models.penalised.search import Choice

FitStack = Callable[[Problem, Sequence[Fold]], list[Choice]]

VALUES_AT_ONCE = 2**18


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
