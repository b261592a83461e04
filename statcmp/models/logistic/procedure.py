"""The estimator's procedure on encoded rows: weight, impute, select and fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from statcmp.errors import InputError
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.logistic.design import DesignMatrix
from statcmp.models.logistic.estimation import Estimation, made_alike, mean_solution
from statcmp.models.logistic.formula import Formula, Knots
from statcmp.models.logistic.selection import Stepwise, Submodels
from statcmp.models.logistic.solution import MAX_COEFFICIENTS, is_too_wide, solve
from statcmp.models.weights import ClassWeight, class_factors, weights_or_ones
from statcmp.stats.newton import maximise_stack
lazy from statcmp.models.logistic.estimator import IRLSLogisticRegression

# The limits of `fit_together`. The last two apply to standardised columns.
MAX_WORK, MAX_STEPS = 2**22, 10
POOLED_TOLERANCE, TOLERANCE = 1e-2, 1e-13
MAX_LAST_STEP = 1e-5
MIN_CURVATURE = 1e-5  # per case, in any direction


class TrainingRows:
    """Rows to fit, with their weights and their dependence.

    `frequencies` count independent cases. The problem's own weights and class weights do not: under them a
    row that is in no cluster becomes one, so that tests and standard errors are robust to the weighting.
    """

    def __init__(
        self,
        problem: Problem,
        rows: np.ndarray,
        frequencies: np.ndarray | None = None,
        copies: np.ndarray | None = None,
        class_weight: ClassWeight = None,
        classes: np.ndarray | None = None,
    ) -> None:
        problem = problem.take_rows(rows)
        counts = np.ones(len(rows)) if frequencies is None else frequencies[rows]
        sampling = weights_or_ones(problem)
        sampling = sampling * class_factors(class_weight, problem.y, counts * sampling, classes)[problem.y]
        clusters = problem.clusters
        if clusters is not None:
            # A cluster that a resample drew twice is two clusters. As one it would inflate the variances.
            draws = pd.Series(rows).groupby(rows).cumcount().to_numpy()
            clusters = pd.factorize(draws * len(rows) + clusters)[0]
        elif (sampling != 1).any():
            clusters = np.arange(len(rows))
        self.problem, self.weights = replace(problem, clusters=clusters), counts * sampling
        self.copies = None if copies is None else copies[rows]  # of each row, outside its cluster

    def estimate(
        self, model: IRLSLogisticRegression, knots: Knots | None = None, imputed: Problem | None = None
    ) -> Estimation:
        """Select the terms and fit them, to the rows as they are or to one imputation of them."""
        formula = replace(model.formula(self.problem.columns), knots=knots)
        keep = tuple({formula.find(name) for name in model.keep})
        design, likelihood = DesignMatrix.learn(formula, imputed or self.problem, self.weights, self.copies)
        submodels = Submodels(design, likelihood)
        if model.selection == "enter":
            return Estimation(solve(submodels, range(len(formula.terms)), firth=model.firth), submodels, ())
        if likelihood.size > MAX_COEFFICIENTS or (
            model.selection == "backward" and is_too_wide(likelihood, likelihood.width)
        ):
            raise InputError(
                f"{likelihood.size:,} coefficients are too many for {model.selection} selection on "
                f"{self.weights.sum():,.0f} cases. Name fewer predictors."
            )
        steps = Stepwise(model.selection, model.removal, model.p_enter, model.p_remove, keep).path(submodels)
        return Estimation(solve(submodels, steps[-1].model.terms, firth=model.firth), submodels, steps)

    def estimate_imputed(self, model: IRLSLogisticRegression, seed: int) -> list[Estimation]:
        """Fit one model by one method to each of the rows' multiple imputations."""
        imputations = self.problem.imputations(seed, model.formula(self.problem.columns).partners)
        return made_alike([self.estimate(model, imputed=own) for own in imputations], firth=model.firth)

    def predict(self, model: IRLSLogisticRegression, values: np.ndarray, seed: int) -> FoldFit:
        """Fit, and return the probabilities of encoded test rows with the facts that a report counts."""
        if self.problem.is_multiply_imputed():
            rule = self.problem.learn_coding(weights=self.weights).rule
            solution = mean_solution(self.estimate_imputed(model, seed), rule)
        else:
            solution = self.estimate(model).solution
        details: dict[str, int | tuple[str, ...]] = {}
        if solution.separated:
            details["separated"] = solution.separated
        if aliased := solution.aliased:
            details["aliased"] = aliased
        if model.selection != "enter":
            details["selected"] = solution.term_names
        if not solution.terms:
            details["kept_nothing"] = True
        if solution.too_wide:
            details["ridge_coefficients"] = len(solution.beta)
        return FoldFit(solution.probabilities(values), details)


def fit_together(
    formula: Formula, problem: Problem, folds: Sequence[Fold], frequencies: np.ndarray | None = None
) -> dict[int, FoldFit]:
    """Fit many folds of two classes at once by maximum likelihood, and return the fits by position.

    Maximum likelihood does not depend on how the columns are scaled. So where nothing else is learnt, all
    folds can share one design, and differ only in how much they weight each row. Fits that need care, as
    under separation or aliasing, are left out.
    """
    n_rows = len(problem.y)
    is_small = n_rows * (1 + problem.columns.most_coded) ** 2 <= MAX_WORK
    if not is_small or problem.n_classes > 2 or formula.splines or np.isnan(problem.values).any():
        return {}
    design, whole = DesignMatrix.learn(formula, problem, np.ones(n_rows))
    has_every_term = len(np.unique(design.term_of_column)) == 1 + len(formula.terms)
    if not (formula.terms and has_every_term) or design.separating or whole.work > MAX_WORK:
        return {}
    weights = np.array([np.bincount(fold.train, minlength=n_rows) for fold in folds], dtype=float)
    for factors in (problem.weights, frequencies):
        weights *= 1 if factors is None else factors
    rows = np.flatnonzero(weights.any(axis=0))
    stack = replace(whole, X=np.asfortranarray(whole.X[rows]), y=whole.y[rows], weights=weights[:, rows])
    least = MIN_CURVATURE * weights.sum(axis=1).mean()
    fit = partial(maximise_stack, max_steps=MAX_STEPS, damping=1e-4 * least)
    # Each fold's maximum is near that of all of them together.
    pooled = replace(stack, weights=stack.weights.mean(axis=0, keepdims=True))
    start = fit(pooled, pooled.null_coefficients(), POOLED_TOLERANCE).beta.repeat(len(folds), axis=0)
    beta, previous, curvature = fit(stack, start, TOLERANCE)
    is_sound = np.abs(beta - previous).max(axis=1) < MAX_LAST_STEP
    is_sound &= np.linalg.eigvalsh(curvature)[:, 0] > least
    risks = {at: expit(whole.X[folds[at].test] @ beta[at]) for at in np.flatnonzero(is_sound).tolist()}
    return {at: FoldFit(np.column_stack([1 - risk, risk])) for at, risk in risks.items()}
