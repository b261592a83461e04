"""One equation from the fits to several imputed versions of the same rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from statcmp.data.imputation.rule import Rule
from statcmp.models.logistic.estimation import Estimation
from statcmp.models.logistic.solution import Solution, solve
from statcmp.stats.imputations import Imputations


def on_common_terms(estimations: Sequence[Estimation], *, firth: bool) -> list[Estimation]:
    """Each version's fit of the terms that at least half of them selected (Wood, White and Royston 2008)."""
    votes = Counter(term for fit in estimations for term in fit.solution.terms)
    terms = tuple(sorted(term for term, count in votes.items() if 2 * count >= len(estimations)))
    return [
        fit
        if fit.solution.terms == terms
        else replace(fit, solution=solve(fit.submodels, terms, firth=firth))
        for fit in estimations
    ]


def mean_solution(estimations: Sequence[Estimation], rule: Rule | None) -> Solution:
    """The mean of the coefficients in the data's own units. `rule` fills the gaps of new rows."""
    solutions = [fit.solution for fit in estimations]
    first = next((solution for solution in solutions if solution.separated), solutions[0])
    n_logits = len(first.beta) // len(first.columns)
    mean = np.zeros((len(first.design.owners), n_logits))
    for solution in solutions:
        mean[solution.columns] += solution.in_own_units(solution.beta).reshape(n_logits, -1).T / len(
            solutions
        )
    columns = np.unique(np.concatenate([solution.columns for solution in solutions]))
    beta = mean[columns] * first.design.scale[columns, None]
    beta[0] += first.design.center[columns] @ mean[columns]
    design = replace(first.design, coding=replace(first.design.coding, rule=rule))
    return replace(first, design=design, columns=columns, beta=beta.T.ravel())


def can_pool_variances(estimations: Sequence[Estimation]) -> bool:
    first = estimations[0].solution
    return all(
        fit.model_based.size
        and not fit.solution.separated
        and np.array_equal(fit.solution.columns, first.columns)
        for fit in estimations
    )


def rubins_rules(estimations: Sequence[Estimation]) -> Imputations:
    """Of finished fits, in the data's own units."""
    return Imputations(
        np.array([fit.solution.in_own_units(fit.solution.beta) for fit in estimations]),
        np.array([fit.own_covariance for fit in estimations]),
    )
