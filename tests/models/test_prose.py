import re
import warnings
from functools import partial

import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, StackingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import RandomizedSearchCV, RepeatedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils import all_estimators

from statcmp.models.spelling import in_words, phrase, settings_of_parts

COLUMNS = make_column_transformer(
    (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), ["age", "weight"]),
    (OneHotEncoder(), make_column_selector(dtype_include="category")),
    remainder="passthrough",
)
MEMBERS = [("nb", GaussianNB()), ("trees", ExtraTreesClassifier(5))]


class FrailtyIndex(BaseEstimator):
    def fit(self, X, y):
        return self


@pytest.mark.parametrize(
    ("estimator", "text"),
    [
        (
            make_pipeline(COLUMNS, SVC()),
            "a pipeline of preprocessing by column (a pipeline of simple imputation, then standardisation "
            "for age and weight; one-hot encoding for selected columns; no change for the rest), then a "
            "support vector machine",
        ),
        (
            CalibratedClassifierCV(RandomizedSearchCV(SVC(), {"C": loguniform(1, 9)})),
            "a support vector machine, tuned by a cross-validated random search, with its probabilities "
            "recalibrated",
        ),
        (VotingClassifier(MEMBERS), "a vote (using Gaussian naive Bayes and an extra trees classifier)"),
        (
            StackingClassifier(MEMBERS, SVC()),
            "a stack of Gaussian naive Bayes and an extra trees classifier, combined by a support vector "
            "machine",
        ),
        (FrailtyIndex(), "a frailty index"),
    ],
)
def test_an_estimator_is_described_in_words(estimator, text):
    assert phrase(estimator) == text


def test_no_estimator_of_scikit_learn_is_described_by_code():
    n_described = 0
    for _, kind in all_estimators(["classifier", "transformer"]):
        with warnings.catch_warnings(action="ignore"):
            try:
                estimator = kind()
            except TypeError:  # it wraps another
                continue
        text = " ".join([phrase(estimator), *(value for *_, value in settings_of_parts(estimator))])
        assert not re.search(r"\w\(|[=\[{<]", text)
        n_described += 1
    assert n_described > 80


def test_the_settings_of_every_part_are_listed_but_for_those_searched():
    pipeline = make_pipeline(COLUMNS, SVC(C=2, gamma=0.5))
    assert list(settings_of_parts(pipeline, without=["svc__C"])) == [
        ("ColumnTransformer", "remainder", "passthrough"),
        ("ColumnTransformer", "columns of pipeline", "age, weight"),
        ("ColumnTransformer", "columns of onehotencoder", "make_column_selector (dtype_include: category)"),
        ("SimpleImputer", "strategy", "median"),
        ("StandardScaler", "all", "default"),
        ("OneHotEncoder", "all", "default"),
        ("SVC", "gamma", "0.5"),
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([(8,), (8, 4)], "(8), (8, 4)"),
        ({0: 1, 1: 2.5}, "0: 1; 1: 2.5"),
        (loguniform(0.1, 10), "loguniform with 0.1, 10"),
        (RepeatedKFold(n_splits=3), "RepeatedKFold (n_splits: 3)"),
        (partial(np.clip, a_min=0), "clip with a_min: 0"),
        (lambda x: x, "an unnamed function"),
        (np.zeros((300, 2)), "300 by 2 values"),
        (list(range(300)), "300 values"),
    ],
)
def test_a_value_is_given_in_words_and_data_are_only_counted(value, text):
    assert in_words(value) == text
