"""An estimator that answers a scikit-learn scorer from stored predictions."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from statcmp.stats.samples import Predicted


class NotStored(Exception):
    """A scorer has looked at the predictors."""


class _NoPredictors:
    """Stands in for the predictors, so that a scorer which reads them fails and gives no wrong number."""

    def __getitem__(self, key: Any) -> Any:
        raise NotStored

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        raise NotStored


class StoredEstimator(ClassifierMixin, BaseEstimator):
    rows = _NoPredictors()

    def __init__(self, predicted: Predicted, classes_: np.ndarray) -> None:
        self.predicted, self.classes_ = predicted, classes_

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predicted.labels]

    @available_if(lambda self: self.predicted.has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.predicted.values

    @available_if(lambda self: self.predicted.decisions is not None)
    def decision_function(self, X: Any) -> np.ndarray | None:
        return self.predicted.decisions
