"""The tables that hold tests or intervals, and so depend on whether rows are independent."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statcmp.evaluation.logistic.cases import Cases
from statcmp.evaluation.logistic.coefficients import Inference
from statcmp.evaluation.logistic.model_tables import ModelTables
from statcmp.evaluation.logistic.splines import spline_blocks
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.stats.hosmer_lemeshow import HosmerLemeshow, hosmer_lemeshow


@dataclass(frozen=True)
class SignificanceTables:
    coefficients: pd.DataFrame  # index: outcome, column
    covariance: np.ndarray  # of the coefficients, in their order
    terms: pd.DataFrame
    spline_tests: pd.DataFrame  # index: term, test
    if_removed: pd.DataFrame | None
    omnibus: pd.DataFrame
    null_equation: pd.DataFrame
    null_scores: pd.DataFrame  # of adding each term to the constant
    left_out: pd.DataFrame  # of adding each term that selection left out
    hosmer_lemeshow: HosmerLemeshow | None
    goodness_of_fit: pd.DataFrame | None

    @staticmethod
    def of(
        inference: Inference, cases: Cases, model: IRLSLogisticRegression, fitted: np.ndarray, progress: bool
    ) -> "SignificanceTables":
        estimation, dataset = inference.estimation, cases.dataset
        tables, is_stepwise = ModelTables(estimation), bool(estimation.steps)
        wald_says_all = dataset.is_binary and inference.basis not in ("profile", "none")
        has_removal_tests = not wald_says_all or (is_stepwise and model.removal != "wald")
        fit_test = None
        if dataset.is_binary:
            fit_test = hosmer_lemeshow(dataset.y, fitted[:, 1], weights=cases.weights)
            if not estimation.likelihood.is_independent:
                fit_test = replace(fit_test, pvalue=np.nan)
        return SignificanceTables(
            coefficients=inference.coefficients(dataset, tables.null_deviance, progress),
            covariance=estimation.own_covariance,
            terms=inference.terms(tables.null_deviance),
            spline_tests=inference.tests(spline_blocks(estimation), ["term", "test"]),
            if_removed=tables.if_removed(model.removal if is_stepwise else "lr")
            if has_removal_tests
            else None,
            omnibus=tables.omnibus(inference, set(map(estimation.solution.design.formula.find, model.keep))),
            null_equation=tables.null_equation(dataset.classes),
            null_scores=tables.left_out(tables.null),
            left_out=tables.left_out(tables.final),
            hosmer_lemeshow=fit_test,
            goodness_of_fit=None if cases.counted_in is None else tables.goodness_of_fit(fitted),
        )
