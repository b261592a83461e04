"""An estimator that answers a scikit-learn scorer from stored predictions."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from statcmp.stats.samples import Predicted


class NotStored(Exception):
    """A scorer has looked at the predictors."""


class _NoPredictors:
    """A placeholder for the predictors. A scorer that reads them fails, and so gives no wrong number."""

    def __getitem__(self, key: Any) -> Any:
        raise NotStored

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        raise NotStored


class StoredEstimator(ClassifierMixin, BaseEstimator):
    """A classifier that returns stored predictions, whatever rows it is asked about."""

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
