"""What `analyse_logistic` returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.evaluation.logistic.cases import Cases
from statcmp.evaluation.logistic.classification import Classification, CrossValidatedFit
from statcmp.evaluation.logistic.coefficients import Basis, Labels, SplineEffects
from statcmp.evaluation.logistic.model_tables import SignificanceTables
from statcmp.evaluation.reportable import Reportable
from statcmp.findings import Finding
from statcmp.models.logistic import IRLSLogisticRegression

RATIOS = ["odds_ratio", "low", "high"]


@dataclass(frozen=True, repr=False)
class LogisticAnalysis(Reportable, SignificanceTables):
    """A fitted logistic regression and its tables.

    A table of tests has the columns statistic, df and pvalue. NaN marks a figure that is withheld because
    the fit does not support it.
    """

    cases: Cases
    model: IRLSLogisticRegression
    label: Labels
    basis: Basis  # of the coefficients' tests and intervals
    threshold: float
    spss: SignificanceTables | None  # where copies widen the tests: the same with every row a new case
    baseline: pd.DataFrame  # Table 1; index: variable, level, group ("" for all cases)
    baseline_by: str  # the column whose levels are its groups
    summary: pd.Series
    steps: pd.DataFrame
    iterations: pd.DataFrame | None
    collinearity: pd.DataFrame
    apparent: Classification
    cross_validation: CrossValidatedFit | None
    fitted: np.ndarray  # rows by classes
    casewise: pd.DataFrame
    new_cases: pd.DataFrame | None
    findings: tuple[Finding, ...]
    n_pooled: int = 0  # imputed versions behind the equation; the likelihood and residuals are the first's

    @property
    def dataset(self) -> Dataset:
        return self.cases.dataset

    @property
    def is_clustered(self) -> bool:
        return self.cases.dependence.groups is not None

    @property
    def is_adjusted(self) -> bool:
        """Whether the tests allow for groups or copies, and so differ from those of SPSS."""
        return self.is_clustered or self.spss is not None

    @property
    def is_imputed(self) -> bool:
        """Whether the imputations were drawn here, and not read from the file."""
        return bool(self.dataset.X.isna().any(axis=None))

    @cached_property
    def odds_ratios(self) -> pd.DataFrame:
        """The odds ratio over a round step of each predictor, and a spline's between some centiles.

        `comparison` names the step, the levels or the two values.
        """
        slopes = self.coefficients[(self.coefficients["term"] != "") & self.coefficients["step"].notna()]
        with np.errstate(over="ignore"):
            ratios = np.exp(slopes[["B", "B_low", "B_high"]].mul(slopes["step"], axis=0))
        table = pd.DataFrame(
            {
                "name": slopes["term"],
                "comparison": list(map(_comparison, slopes["contrast"], slopes["step"], strict=True)),
                **ratios.set_axis(RATIOS, axis=1),
                "pvalue": slopes["pvalue"],
            }
        )
        if len(along := self.spline_contrasts):
            comparisons = list(
                map("{:,.12g} vs {:,.12g}".format, along["value"], along["reference"], strict=True)
            )
            along = along.assign(name=along.index.get_level_values("term"), comparison=comparisons)
            table = pd.concat([table, along[table.columns].rename_axis(table.index.names)])
            outcomes = pd.Index(self.dataset.classes).get_indexer(table.index.get_level_values("outcome"))
            table = table.iloc[np.lexsort([self.terms.index.get_indexer(pd.Index(table["name"])), outcomes])]
        return table.assign(name=table["name"].map(self.label))

    @cached_property
    def spline_contrasts(self) -> pd.DataFrame:
        """Odds ratios at each spline's 10th, 25th, 75th and 90th centiles, against its median."""
        return self._spline_effects.contrasts()

    @cached_property
    def spline_curves(self) -> pd.DataFrame:
        """Odds ratios at round steps over the middle 95% of each spline's values, against its median."""
        return self._spline_effects.curves()

    @property
    def _spline_effects(self) -> SplineEffects:
        return SplineEffects(
            self.model.solution_, self.coefficients, self.covariance, self.dataset.X, self.cases.weights
        )


def _comparison(contrast: str, step: float) -> str:
    per = f"per {step:,.12g}"
    if not contrast:
        return per
    return contrast if step == 1 else f"{contrast}, {per}"


def column_names(coefficients: pd.DataFrame) -> pd.Index:
    """Name each coefficient, with its outcome where there are several."""
    is_binary = len(coefficients.index.unique("outcome")) == 1
    return pd.Index([name if is_binary else f"{outcome}: {name}" for outcome, name in coefficients.index])
