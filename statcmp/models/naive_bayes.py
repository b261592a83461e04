"""Naive Bayes for a design matrix that mixes measurements with indicators."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import BernoulliNB, GaussianNB

from statcmp.models.weights import check_sample_weight


class MixedNaiveBayes(ClassifierMixin, BaseEstimator):
    """Naive Bayes with Bernoulli likelihoods for the columns with two values, and Gaussian ones for the rest.

    Under a Gaussian, a level that one class lacks has no variance, so it would decide every prediction.
    """

    def __init__(self, alpha: float = 1.0, var_smoothing: float = 0.01) -> None:
        self.alpha = alpha
        self.var_smoothing = var_smoothing

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: ArrayLike | None = None) -> Self:
        self.classes_, y = np.unique(y, return_inverse=True)
        weights = check_sample_weight(sample_weight, y, self.classes_)
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        low, high = X.min(axis=0), X.max(axis=0)
        is_binary = ((low == X) | (high == X)).all(axis=0)
        # BernoulliNB binarises at 0, so centre each column between its two values.
        self.center_ = (low + high) / 2
        self.log_prior_ = np.log(np.bincount(y, weights) / weights.sum())
        X = X - self.center_
        self.parts_ = []  # they have flat priors, so that the class prior counts once
        if is_binary.any():
            bernoulli = BernoulliNB(alpha=self.alpha, fit_prior=False)
            self.parts_.append((is_binary, bernoulli.fit(X[:, is_binary], y, weights)))
        if not is_binary.all():
            self.parts_.append((~is_binary, self._fit_gaussian(X[:, ~is_binary], y, weights)))
        return self

    def _fit_gaussian(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> GaussianNB:
        # GaussianNB smooths by a share of the largest variance, which it computes without the weights.
        variances = np.average((X - np.average(X, 0, weights)) ** 2, 0, weights)
        smoothing = self.var_smoothing * variances.max() / X.var(axis=0).max()
        equal_priors = np.full(len(self.classes_), 1 / len(self.classes_))
        return GaussianNB(priors=equal_priors, var_smoothing=smoothing).fit(X, y, weights)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        log_joint = np.tile(self.log_prior_, (len(X), 1))
        for columns, part in self.parts_:
            log_joint += part.predict_joint_log_proba((X - self.center_)[:, columns])
        return softmax(log_joint, axis=1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
