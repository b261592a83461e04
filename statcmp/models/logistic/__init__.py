"""Logistic regression: its design, likelihoods, solver, checks, selection and estimator."""

from statcmp.models.logistic.estimator import IRLSLogisticRegression

__all__ = ["IRLSLogisticRegression"]
