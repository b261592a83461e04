"""What `analyse_logistic` returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.evaluation.logistic.cases import Cases
from statcmp.evaluation.logistic.classification import Classification, CrossValidation
from statcmp.evaluation.logistic.coefficients import Basis
from statcmp.evaluation.logistic.labels import Labels
from statcmp.evaluation.logistic.significance_tables import SignificanceTables
from statcmp.evaluation.reportable import Reportable
from statcmp.findings import Finding
from statcmp.models.logistic import IRLSLogisticRegression


@dataclass(frozen=True, repr=False)
class LogisticAnalysis(Reportable, SignificanceTables):
    """The fitted model and its tables. Tests have the columns statistic, df and pvalue; NaN is withheld."""

    presenter = "logistic"

    cases: Cases
    model: IRLSLogisticRegression
    label: Labels
    basis: Basis  # of the coefficients' tests and intervals
    threshold: float
    spss: SignificanceTables | None  # where copies widen the tests: the same with every row a new case
    summary: pd.Series
    steps: pd.DataFrame
    iterations: pd.DataFrame | None
    collinearity: pd.DataFrame
    apparent: Classification
    cross_validation: CrossValidation | None
    fitted: np.ndarray  # rows by classes
    casewise: pd.DataFrame
    new_cases: pd.DataFrame | None
    findings: tuple[Finding, ...]
    n_pooled: int = 0  # imputed versions behind the equation; all else, with `model`, is the first's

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

    @cached_property
    def odds_ratios(self) -> pd.DataFrame:
        """Each slope's odds ratio over a round step of its predictor, which `comparison` names."""
        slopes = self.coefficients[self.coefficients["term"] != ""]
        with np.errstate(over="ignore"):
            ratios = np.exp(slopes[["B", "B_low", "B_high"]].mul(slopes["step"], axis=0))
        return pd.DataFrame(
            {
                "name": slopes["term"].map(self.label),
                "comparison": list(map(_comparison, slopes["contrast"], slopes["step"])),
                **ratios.set_axis(["odds_ratio", "low", "high"], axis=1),
                "pvalue": slopes["pvalue"],
            }
        )


def _comparison(contrast: str, step: float) -> str:
    per = f"per {step:,.12g}"
    if not contrast:
        return per
    return contrast if step == 1 else f"{contrast}, {per}"


def column_names(coefficients: pd.DataFrame) -> pd.Index:
    """One name per coefficient, with its outcome where there are several."""
    is_binary = len(coefficients.index.unique("outcome")) == 1
    return pd.Index([name if is_binary else f"{outcome}: {name}" for outcome, name in coefficients.index])
