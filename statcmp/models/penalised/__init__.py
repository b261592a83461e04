"""Penalised logistic regression: the named models `ridge`, `lasso` and `splines`."""

from statcmp.models.penalised.estimator import PenalisedLogisticRegression

__all__ = ["PenalisedLogisticRegression"]
