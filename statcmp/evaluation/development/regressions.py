"""Which models are regressions, and how many parameters they were offered."""

from typing import Any

from statcmp.data.dataset import Dataset
from statcmp.evaluation.engine.lineup.entries import Entry
from statcmp.evaluation.enough_rows import parameters_of
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.penalised import PenalisedLogisticRegression
from statcmp.models.penalised.splines import FEWEST_VALUES

OWN_REGRESSIONS = (IRLSLogisticRegression, PenalisedLogisticRegression)


def is_own_regression(entry: Entry) -> bool:
    return entry.inputs != "raw" and all(type(own) in OWN_REGRESSIONS for own in entry.estimators())


def is_regression(entry: Entry) -> bool:
    """Only those whose every inner split is statcmp's, which keeps a resample's copies together."""
    from sklearn.linear_model import LogisticRegression

    is_plain = entry.inputs != "raw" and all(type(own) is LogisticRegression for own in entry.estimators())
    return is_plain or is_own_regression(entry)


def candidate_parameters(estimator: Any, dataset: Dataset, predictors: tuple[str, ...]) -> int:
    """Those that selection or a penalty removed count too. Other models count as a plain regression."""
    X = dataset.X[[name for name in predictors if name in dataset.X]]
    if isinstance(estimator, IRLSLogisticRegression):
        return len(estimator.solution_.design.names) - 1
    if isinstance(estimator, PenalisedLogisticRegression) and estimator.kind == "splines":
        n_bending = int((X.select_dtypes("number").nunique() >= FEWEST_VALUES).sum())
        return parameters_of(X) + n_bending * (estimator.n_knots - 2)
    return parameters_of(X) + len(predictors) - X.shape[1]
