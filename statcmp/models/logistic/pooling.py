"""One equation from the fits to several imputed versions of the same rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from statcmp.data.imputation.rule import Rule
from statcmp.models.logistic.estimation import Estimation
from statcmp.models.logistic.solution import Solution, penalised, solve
from statcmp.stats.imputations import Imputations


def made_alike(fits: Sequence[Estimation], *, firth: bool) -> list[Estimation]:
    """The versions' fits of one model by one method, so that each coefficient means the same in all."""
    return _by_one_method(_on_common_columns(_on_common_terms(fits, firth), firth))


def _on_common_terms(fits: Sequence[Estimation], firth: bool) -> list[Estimation]:
    """Those that at least half of the versions selected (Wood, White and Royston 2008)."""
    votes = Counter(term for fit in fits for term in fit.solution.terms)
    terms = tuple(sorted(term for term, count in votes.items() if 2 * count >= len(fits)))
    return [
        fit
        if fit.solution.terms == terms
        else Estimation(solve(fit.submodels, terms, firth=firth), fit.submodels, fit.steps)
        for fit in fits
    ]


def _on_common_columns(fits: Sequence[Estimation], firth: bool) -> list[Estimation]:
    """A column that is redundant in one version is told from the others only by imputed values."""
    common, alike = reduce(np.intersect1d, [fit.solution.columns for fit in fits]), []
    for fit in fits:
        if len(fit.solution.columns) > len(common):
            submodels = replace(fit.submodels, offered=common)
            fit = Estimation(solve(submodels, fit.solution.terms, firth=firth), submodels, fit.steps)
        alike.append(fit)
    return alike


def _by_one_method(fits: Sequence[Estimation]) -> list[Estimation]:
    """If one version is separated, all get its penalty, and all name every term that separates any."""
    names = fits[0].solution.design.formula.names
    separated = tuple(name for name in names if any(name in fit.solution.separated for fit in fits))
    if not separated:
        return list(fits)
    alike = []
    for fit in fits:
        solution = replace(fit.solution, separated=separated)
        if solution.method == "maximum_likelihood":
            beta, method = penalised(fit.likelihood)
            solution = replace(solution, beta=beta, method=method)
        alike.append(Estimation(solution, fit.submodels, fit.steps))
    return alike


def mean_solution(fits: Sequence[Estimation], rule: Rule | None) -> Solution:
    """The mean of like fits' coefficients in the data's own units. `rule` fills the gaps of new rows."""
    first = fits[0].solution
    mean = np.mean([fit.solution.in_own_units(fit.solution.beta) for fit in fits], axis=0)
    slopes, design = mean.reshape(-1, len(first.columns)), first.design
    beta = slopes * design.scale[first.columns]
    beta[:, 0] += slopes @ design.center[first.columns]
    design = replace(design, coding=replace(design.coding, rule=rule))
    return replace(first, design=design, beta=beta.ravel())


def rubins_rules(fits: Sequence[Estimation]) -> Imputations:
    """Of like, finished fits, in the data's own units."""
    return Imputations(
        np.array([fit.solution.in_own_units(fit.solution.beta) for fit in fits]),
        np.array([fit.own_covariance for fit in fits]),
    )
