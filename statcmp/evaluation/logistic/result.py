"""What `analyse_logistic` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.evaluation.logistic.cases import Cases
from statcmp.evaluation.logistic.classification import Classification, CrossValidatedFit
from statcmp.evaluation.logistic.coefficients import Basis, Inference, Labels
from statcmp.evaluation.logistic.model_tables import SignificanceTables
from statcmp.evaluation.logistic.odds_ratios import OddsRatios
from statcmp.evaluation.logistic.pooled import PooledFits
from statcmp.evaluation.reportable import Reportable
from statcmp.findings import Finding
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.estimation import Estimation, made_alike
from statcmp.models.logistic.solution import Solution, solve


@dataclass(frozen=True, repr=False, kw_only=True)
class Associations(Reportable):
    """What an ordinary and a conditional logistic regression both have: odds ratios, and their tests.

    A table of tests has the columns statistic, df and pvalue. NaN marks a figure that is withheld because
    the fit does not support it.
    """

    cases: Cases
    fits: tuple[Estimation, ...]  # one for each imputed version of the table
    label: Labels
    basis: Basis  # of the coefficients' tests and intervals
    coefficients: pd.DataFrame
    covariance: np.ndarray
    terms: pd.DataFrame
    spline_tests: pd.DataFrame
    joint_tests: pd.DataFrame
    baseline: pd.DataFrame  # Table 1; index: variable, level, group ("" for all cases)
    baseline_by: str  # the column whose levels are its groups
    findings: tuple[Finding, ...]
    # Where copies widen the tests: the same with every row a new case.
    spss: SignificanceTables | None = None
    n_pooled: int = 0  # imputed versions behind the equation; the likelihood and residuals are the first's

    @property
    def dataset(self) -> Dataset:
        return self.cases.dataset

    @property
    def solution(self) -> Solution:
        return self.fits[0].solution

    @property
    def is_clustered(self) -> bool:
        return self.cases.dependence.groups is not None

    @property
    def is_adjusted(self) -> bool:
        """Whether the tests allow for groups or copies, and so differ from those of SPSS."""
        return self.is_clustered or self.spss is not None

    @cached_property
    def odds_ratios(self) -> pd.DataFrame:
        """The odds ratio over a round step of each predictor, and a curve's between some centiles.

        `comparison` names the step, the levels or the two values, and within an interaction the partner's.
        """
        return self._labelled(self._adjusted.table())

    @cached_property
    def crude(self) -> pd.DataFrame:
        """The same for each predictor alone, in the same patients and by the same methods."""
        return self._labelled(
            pd.concat([fit.table() for fit in self._crude_fits.values()] or [self._adjusted.table()[:0]])
        )

    @property
    def crude_penalised(self) -> list[str]:
        """The predictors whose crude fit is penalised, on request or because they separate the outcomes."""
        return [name for name, fit in self._crude_fits.items() if fit.solution.method != "maximum_likelihood"]

    @cached_property
    def spline_contrasts(self) -> pd.DataFrame:
        """Odds ratios at each spline's 10th, 25th, 75th and 90th centiles, against its median."""
        return self._adjusted.along_splines()

    @cached_property
    def spline_curves(self) -> pd.DataFrame:
        """Odds ratios at round steps over the middle 95% of each spline's values, against its median."""
        return self._adjusted.along_splines(as_curves=True)

    @property
    def _adjusted(self) -> OddsRatios:
        return OddsRatios(self.solution, self.coefficients, self.covariance, self.dataset, self.cases.weights)

    @cached_property
    def _crude_fits(self) -> dict[str, OddsRatios]:
        formula = self.solution.design.formula
        fits = {
            formula.names[source]: self._crude_fit(
                [at for at, own in enumerate(formula.terms) if {*own} == {source}]
            )
            for source in range(self.dataset.X.shape[1])
        }
        return {name: fit for name, fit in fits.items() if fit is not None}

    def _crude_fit(self, terms: Sequence[int]) -> OddsRatios | None:
        raise NotImplementedError

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        labelled = table.assign(name=table["term"].map(self.label))
        return labelled[["name", *table.columns.drop("term"), "term"]]


@dataclass(frozen=True, repr=False, kw_only=True)
class LogisticAnalysis(Associations, SignificanceTables):
    """A fitted logistic regression, with SPSS's tables."""

    model: IRLSLogisticRegression
    threshold: float
    summary: pd.Series
    steps: pd.DataFrame
    iterations: pd.DataFrame | None
    collinearity: pd.DataFrame
    apparent: Classification
    cross_validation: CrossValidatedFit | None
    fitted: np.ndarray  # rows by classes
    casewise: pd.DataFrame
    new_cases: pd.DataFrame | None
    complete_fit: Estimation | None = None  # to the complete cases, beside an imputed analysis

    @cached_property
    def complete_cases(self) -> pd.DataFrame | None:
        """After imputation, the same odds ratios from the complete cases, if at least half are complete."""
        if (fit := self.complete_fit) is None:
            return None
        table = Inference(fit, "wald").coefficients(self.dataset, np.nan, progress=False)
        ratios = OddsRatios(fit.solution, table, fit.raw_covariance, self.dataset, self.cases.weights)
        return self._labelled(ratios.table())

    @property
    def is_imputed(self) -> bool:
        """Whether the imputations were drawn here, and not read from the file."""
        return bool(self.dataset.X.isna().any(axis=None))

    def _crude_fit(self, terms: Sequence[int]) -> OddsRatios:
        firth = self.model.firth
        fits = [Estimation(solve(fit.submodels, terms, firth=firth), fit.submodels, ()) for fit in self.fits]
        fits = [fit.with_covariance() for fit in made_alike(fits, firth=firth)]
        inference = Inference(fits[0], self.settings.get("intervals", "wald"), is_pooled=bool(self.n_pooled))
        table, covariance = (
            inference.coefficients(self.dataset, np.nan, progress=False),
            fits[0].raw_covariance,
        )
        if self.n_pooled:
            pooled = PooledFits(fits)
            table, covariance = pooled.coefficients(table), pooled.versions.covariance
        return OddsRatios(fits[0].solution, table, covariance, self.dataset, self.cases.weights)


def column_names(coefficients: pd.DataFrame) -> pd.Index:
    """Name each coefficient, with its outcome where there are several."""
    is_binary = len(coefficients.index.unique("outcome")) == 1
    return pd.Index([name if is_binary else f"{outcome}: {name}" for outcome, name in coefficients.index])
