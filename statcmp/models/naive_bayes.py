"""Naive Bayes for a design matrix that mixes measurements with indicators."""

from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import BernoulliNB, GaussianNB


class MixedNaiveBayes(ClassifierMixin, BaseEstimator):
    """Bernoulli likelihoods for the columns with two values, and Gaussian ones for the rest.

    A Gaussian gives a level that one class lacks no variance, so one rare row would decide every prediction.
    """

    def __init__(self, alpha: float = 1.0, var_smoothing: float = 0.01) -> None:
        self.alpha = alpha
        self.var_smoothing = var_smoothing

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        low, high = X.min(axis=0), X.max(axis=0)
        is_two_valued = ((low == X) | (high == X)).all(axis=0)
        self.center_ = (low + high) / 2
        self.classes_, counts = np.unique(y, return_counts=True)
        self.log_prior_ = np.log(counts / len(y))
        even = np.full(len(counts), 1 / len(counts))
        parts = (
            (is_two_valued, BernoulliNB(alpha=self.alpha, fit_prior=False)),
            (~is_two_valued, GaussianNB(priors=even, var_smoothing=self.var_smoothing)),
        )
        self.parts_ = [(own, part.fit((X - self.center_)[:, own], y)) for own, part in parts if own.any()]
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        log_joint = np.tile(self.log_prior_, (len(X), 1))
        for own, part in self.parts_:
            log_joint += part.predict_joint_log_proba((X - self.center_)[:, own])
        return softmax(log_joint, axis=1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
