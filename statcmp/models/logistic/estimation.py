"""A fit with what its tests need, and the pooling of fits to several imputed versions of a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from statcmp.data.imputation.rule import Rule
from statcmp.models.logistic.likelihood import Likelihood
from statcmp.models.logistic.sandwich import rests_on_one_cluster
from statcmp.models.logistic.selection import Step, Submodels
from statcmp.models.logistic.significance import WaldInference
from statcmp.models.logistic.solution import MAX_COEFFICIENTS, Solution, fit_penalised, solve
from statcmp.slow_imports import loading
from statcmp.stats.imputations import Imputations
from statcmp.stats.newton import maximise

if TYPE_CHECKING:
    from statcmp.models.logistic.statsmodels_fit import StatsmodelsFit


@dataclass(frozen=True)
class Estimation:
    """A solution with the rows and selection steps behind it. `with_covariance` adds what tests need."""

    solution: Solution
    submodels: Submodels
    steps: Sequence[Step]
    model_based: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # the inverse information
    by_statsmodels: StatsmodelsFit | None = None

    def with_covariance(self) -> Self:
        """Add the estimates and covariance to report, which are statsmodels' wherever it has the fit.

        A fit with too many coefficients goes without a covariance.
        """
        if self.model_based.size or len(self.solution.beta) > MAX_COEFFICIENTS:
            return self
        if self.solution.method == "maximum_likelihood":
            with loading():
                from statcmp.models.logistic.statsmodels_fit import fit_by_statsmodels

            # A quasi-Newton fit leaves too few digits of collinear columns to check statsmodels' against.
            maximum = maximise(self.likelihood, self.solution.beta).beta
            if fit := fit_by_statsmodels(self.likelihood, maximum):
                solution = replace(self.solution, beta=fit.beta)
                return replace(self, solution=solution, model_based=fit.covariance, by_statsmodels=fit)
        solution, model_based = self.solution.refine_with_covariance(self.likelihood)
        return replace(self, solution=solution, model_based=model_based)

    def as_independent(self) -> Self:
        """Return the same fit as SPSS sees it, with every row an independent case."""
        likelihood = replace(self.submodels.likelihood, clusters=None, copies=None)
        return replace(self, submodels=replace(self.submodels, likelihood=likelihood))

    def results(self, values: np.ndarray, outcome: pd.Series) -> Any:
        """Return statsmodels' result in the units of the encoded training rows, or None if it has no fit."""
        if self.by_statsmodels is None:
            return None
        solution = self.solution
        X = pd.DataFrame(
            solution.design.raw_columns(values)[:, solution.columns],
            columns=solution.column_names,
            copy=False,
        )
        df = None if self.likelihood.is_independent else self.cluster_df
        return self.by_statsmodels.unstandardise(
            X, outcome, solution.unstandardise(solution.beta), self.raw_covariance, df
        )

    @cached_property
    def likelihood(self) -> Likelihood:
        """The likelihood of the training rows, on the columns that the solution kept."""
        return self.submodels.likelihood.on(self.solution.columns)

    @cached_property
    def uncertainty(self) -> WaldInference:
        """The covariance and tests of the standardised coefficients."""
        is_separated = self.solution.method == "firth" and bool(self.solution.separated)
        return WaldInference(self.likelihood, self.solution.beta, self.model_based, is_separated)

    @cached_property
    def raw_covariance(self) -> np.ndarray:
        """The covariance in the data's own units; NaN for a coefficient that rests on one cluster."""
        own = self.solution.unstandardise(self.solution.unstandardise(self.uncertainty.covariance).T)
        own[self.untestable] = own[:, self.untestable] = np.nan
        return own

    @cached_property
    def cluster_df(self) -> np.ndarray:
        """The degrees of freedom of each coefficient's standard error; infinite without clusters."""
        contrasts = self.solution.unstandardise(np.eye(len(self.solution.beta)))
        contrasts /= np.abs(contrasts).max(axis=1, keepdims=True)
        df = np.array([self.uncertainty.degrees_of_freedom(contrast[:, None]) for contrast in contrasts])
        return np.where(self.untestable, np.nan, df)

    @cached_property
    def untestable(self) -> np.ndarray:
        """A mask of the coefficients that rest on one cluster. It is empty for a fit without a sandwich."""
        if self.solution.separated or self.solution.too_wide:
            return np.zeros(len(self.solution.beta), dtype=bool)
        return rests_on_one_cluster(self.likelihood)

    def block(self, term: int) -> np.ndarray:
        """Return the positions of a term's coefficients in the solution."""
        term_of_column = self.solution.design.term_of_column[self.solution.columns]
        return self.likelihood.positions(np.flatnonzero(term_of_column == term))


def made_alike(fits: Sequence[Estimation], *, firth: bool) -> list[Estimation]:
    """Refit the imputations as one model by one method, so that each coefficient means the same in all."""
    return _by_one_method(_on_common_columns(_on_common_terms(fits, firth), firth))


def _on_common_terms(fits: Sequence[Estimation], firth: bool) -> list[Estimation]:
    """Keep the terms that at least half of the imputations selected (Wood, White and Royston 2008)."""
    votes = Counter(term for fit in fits for term in fit.solution.terms)
    terms = tuple(sorted(term for term, count in votes.items() if 2 * count >= len(fits)))
    return [
        fit
        if fit.solution.terms == terms
        else Estimation(solve(fit.submodels, terms, firth=firth), fit.submodels, fit.steps)
        for fit in fits
    ]


def _on_common_columns(fits: Sequence[Estimation], firth: bool) -> list[Estimation]:
    """Drop a column that is aliased in any imputation: only imputed values tell it from the others."""
    common, alike = reduce(np.intersect1d, [fit.solution.columns for fit in fits]), []
    for fit in fits:
        if len(fit.solution.columns) > len(common):
            submodels = replace(fit.submodels, offered=common)
            fit = Estimation(solve(submodels, fit.solution.terms, firth=firth), submodels, fit.steps)
        alike.append(fit)
    return alike


def _by_one_method(fits: Sequence[Estimation]) -> list[Estimation]:
    """Penalise all fits if one is separated, and let each name every term that separates any of them."""
    names = fits[0].solution.design.formula.names
    separated = tuple(name for name in names if any(name in fit.solution.separated for fit in fits))
    if not separated:
        return list(fits)
    alike = []
    for fit in fits:
        solution = replace(fit.solution, separated=separated)
        if solution.method == "maximum_likelihood":
            beta, method = fit_penalised(fit.likelihood)
            solution = replace(solution, beta=beta, method=method)
        alike.append(Estimation(solution, fit.submodels, fit.steps))
    return alike


def mean_solution(fits: Sequence[Estimation], rule: Rule | None) -> Solution:
    """Average the coefficients of fits of one model, in the data's units. `rule` imputes for new rows."""
    first = fits[0].solution
    mean = np.mean([fit.solution.unstandardise(fit.solution.beta) for fit in fits], axis=0)
    slopes, design = mean.reshape(-1, len(first.columns)), first.design
    beta = slopes * design.scale[first.columns]
    beta[:, 0] += slopes @ design.center[first.columns]
    design = replace(design, coding=replace(design.coding, rule=rule))
    return replace(first, design=design, beta=beta.ravel())


def rubins_rules(fits: Sequence[Estimation]) -> Imputations:
    """Pool fits of one model, each with its covariance, by Rubin's rules in the data's own units."""
    return Imputations(
        np.array([fit.solution.unstandardise(fit.solution.beta) for fit in fits]),
        np.array([fit.raw_covariance for fit in fits]),
    )
