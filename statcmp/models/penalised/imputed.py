"""One equation from a penalised regression's fits to several imputations of its training rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median_low

import numpy as np

from statcmp.models.folds import Fold, Problem
from statcmp.models.penalised.search import Choice

FitStack = Callable[[Problem, Sequence[Fold]], list[Choice]]


def fit_imputed(fit_stack: FitStack, problem: Problem, fold: Fold, *, bends: bool) -> Choice:
    """Each imputation chooses its own penalties. The middle ones are reported."""
    training, n_rows = problem.of_rows(fold.train), len(fold.train)
    curved = problem.columns.numeric.tolist() if bends else []
    versions = list(training.imputations(fold.seed, dict.fromkeys(curved, ())))
    # One long table of all the versions, so that their fits advance as a stack.
    stacked = training.of_rows(np.tile(np.arange(n_rows), len(versions)))
    values = np.concatenate([version.values for version in versions])
    stacked = replace(stacked, values=values, impute="mean", unimputed=stacked.values)
    folds = [Fold(rows, rows[:0], fold.seed) for rows in np.arange(len(values)).reshape(-1, n_rows)]
    choices = fit_stack(stacked, folds)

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
