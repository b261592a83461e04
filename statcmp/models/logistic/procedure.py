"""The estimator's procedure on encoded rows: impute, select and fit. It leaves the estimator as it is."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from statcmp.errors import InputError
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.logistic.design import DesignMatrix
from statcmp.models.logistic.estimation import Estimation, made_alike, mean_solution
from statcmp.models.logistic.formula import Knots
from statcmp.models.logistic.resamples import as_drawn
from statcmp.models.logistic.selection import Stepwise, Submodels
from statcmp.models.logistic.solution import MAX_COEFFICIENTS, is_too_wide, solve

if TYPE_CHECKING:
    from statcmp.models.logistic.estimator import IRLSLogisticRegression


@dataclass(frozen=True)
class EncodedSample:
    problem: Problem
    weights: np.ndarray  # the cases that each row stands for
    copies: np.ndarray | None  # of each row, outside its group

    def of_rows(self, rows: np.ndarray) -> "EncodedSample":
        copies = None if self.copies is None else self.copies[rows]
        return EncodedSample(as_drawn(self.problem, rows), self.weights[rows], copies)


def estimate(
    model: "IRLSLogisticRegression", sample: EncodedSample, knots: Knots | None = None
) -> Estimation:
    formula = replace(model.formula(sample.problem.columns), knots=knots)
    keep = tuple({formula.find(name) for name in model.keep})
    submodels = Submodels(*DesignMatrix.learn(formula, sample.problem, sample.weights, sample.copies))
    if model.selection == "enter":
        return Estimation(solve(submodels, range(len(formula.terms)), firth=model.firth), submodels, ())
    likelihood = submodels.likelihood
    if likelihood.size > MAX_COEFFICIENTS or (
        model.selection == "backward" and is_too_wide(likelihood, likelihood.width)
    ):
        raise InputError(
            f"{likelihood.size:,} coefficients are too many for {model.selection} selection on "
            f"{sample.weights.sum():,.0f} cases. Name fewer predictors."
        )
    steps = Stepwise(model.selection, model.removal, model.p_enter, model.p_remove, keep).path(submodels)
    return Estimation(solve(submodels, steps[-1].model.terms, firth=model.firth), submodels, steps)


def estimate_imputed(model: "IRLSLogisticRegression", sample: EncodedSample, seed: int) -> list[Estimation]:
    imputations = sample.problem.imputations(seed, model.formula(sample.problem.columns).partners)
    versions = [estimate(model, replace(sample, problem=version)) for version in imputations]
    return made_alike(versions, firth=model.firth)


def predict_fold(model: "IRLSLogisticRegression", sample: EncodedSample, fold: Fold) -> FoldFit:
    training = sample.of_rows(fold.train)
    if training.problem.is_multiply_imputed():
        solution = mean_solution(
            estimate_imputed(model, training, fold.seed), training.problem.learn_coding().rule
        )
    else:
        solution = estimate(model, training).solution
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
    return FoldFit(solution.probabilities(sample.problem.values[fold.test]), details)
