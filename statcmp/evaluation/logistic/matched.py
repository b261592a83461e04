"""Conditional logistic regression of matched sets, fitted by statsmodels."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
lazy from statsmodels.discrete.conditional_models import ConditionalLogit

from statcmp.data.derived import independent_columns
from statcmp.errors import InputError, quoted
from statcmp.evaluation.logistic.cases import Cases, tabulate_baseline
from statcmp.evaluation.logistic.coefficients import Inference, Labels
from statcmp.evaluation.logistic.odds_ratios import OddsRatios
from statcmp.evaluation.logistic.parameters import LogisticSettings
from statcmp.evaluation.logistic.result import Associations
from statcmp.findings import Finding
from statcmp.models.folds import Problem
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.design import DesignMatrix
from statcmp.models.logistic.estimation import Estimation
from statcmp.models.logistic.selection import Submodels
from statcmp.models.logistic.solution import Solution

MAX_SET_SIZE = 200  # statsmodels sums over a set by recursion
MAX_ERROR = 100  # of a standardised coefficient; a larger one means that it has no finite estimate


@dataclass(frozen=True, repr=False, kw_only=True)
class MatchedAnalysis(Associations):
    """A conditional logistic regression. It has no constant, and so gives odds ratios but no risks."""

    matched: str  # the column that names the sets
    sets: np.ndarray  # of each row

    def _crude_fit(self, terms: Sequence[int]) -> OddsRatios | None:
        try:
            fit = _fit(self.fits[0].submodels, terms, self.sets)
        except InputError:
            return None
        return OddsRatios(fit.solution, *_slopes(fit, self.cases), self.dataset, self.cases.weights)


def analyse_matched(
    cases: Cases, model: IRLSLogisticRegression, settings: LogisticSettings
) -> MatchedAnalysis:
    """Fit the terms of `model` within the sets. The cases hold only sets with both outcomes."""
    dataset, problem = cases.dataset, replace(Problem.from_dataset(cases.dataset), clusters=None)
    assert cases.matched is not None
    sets = pd.factorize(dataset.table[cases.matched])[0]
    if (largest := np.bincount(sets).max()) > MAX_SET_SIZE:
        raise InputError(
            f"A set of {cases.matched!r} has {largest:,} members, and the limit is {MAX_SET_SIZE}. With "
            "sets so large, name the column in `categorical` instead of `matched`."
        )
    formula = model.formula(problem.columns)
    fit = _fit(
        Submodels(*DesignMatrix.learn(formula, problem, cases.weights)), range(len(formula.terms)), sets
    )
    inference, label = Inference(fit, "wald"), Labels.from_design(dataset, fit.solution.design)
    (coefficients, covariance), (baseline, baseline_by) = (
        _slopes(fit, cases),
        tabulate_baseline(cases, settings),
    )
    return MatchedAnalysis(
        cases=cases,
        fits=(fit,),
        label=label,
        basis="wald",
        coefficients=coefficients,
        covariance=covariance,
        terms=inference.terms(np.nan).drop(columns="R"),
        spline_tests=inference.spline_tests(),
        joint_tests=inference.joint_tests(),
        baseline=baseline,
        baseline_by=baseline_by,
        findings=(*_unestimable(fit.solution, label), *dataset.findings),
        matched=cases.matched,
        sets=sets,
    )


def _fit(submodels: Submodels, terms: Sequence[int], sets: np.ndarray) -> Estimation:
    """Fit those columns of the terms that vary within sets. The constant's place is held by a zero."""
    design, offered = submodels.design, submodels.design.columns_of(terms)
    X = pd.DataFrame(submodels.likelihood.X[:, offered])
    X = (X - X.groupby(sets).transform("mean")).round(12).to_numpy(copy=True)
    X[:, 0] = 1
    kept = np.sort(independent_columns(X.T @ X / len(X), np.arange(len(offered))))
    if len(kept) < 2:
        raise InputError("No predictor varies within the matched sets, so no odds ratio can be estimated.")
    conditional = ConditionalLogit(submodels.likelihood.y, X[:, kept[1:]], groups=sets)
    errors = np.full(len(kept) - 1, np.inf)
    with warnings.catch_warnings(action="ignore"), suppress(np.linalg.LinAlgError, ValueError):
        fit = conditional.fit(method="newton", maxiter=25, disp=False)
        errors = np.asarray(fit.bse)
    if not (is_finite := errors < MAX_ERROR).all():
        names = [design.names[column] for column in offered[kept[1:]][~is_finite]]
        raise InputError(
            f"Within the sets, the cases are told apart perfectly by {quoted(names)}, alone or together, so "
            "an odds ratio has no finite estimate. Merge rare levels, or choose fewer `predictors`."
        )
    solution = Solution(design, tuple(terms), offered[kept], np.append(0, fit.params), "maximum_likelihood")
    covariance = np.asarray(fit.cov_params())
    return Estimation(solution, submodels, (), np.pad((covariance + covariance.T) / 2, (1, 0)))


def _slopes(fit: Estimation, cases: Cases) -> tuple[pd.DataFrame, np.ndarray]:
    with np.errstate(all="ignore"):  # the constant has no error
        table = Inference(fit, "wald").coefficients(cases.dataset, np.nan, progress=False)
    return table[1:].drop(columns="R"), fit.raw_covariance[1:, 1:]


def _unestimable(solution: Solution, label: Labels) -> Iterator[Finding]:
    if solution.aliased:
        yield Finding(
            "aliased",
            "Constant within every set, or a combination of other columns, and so not estimable: "
            f"{quoted(map(label, solution.aliased))}.",
            "The analysis already allows for whatever the sets were matched on.",
        )
