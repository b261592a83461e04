"""A user's estimator predicts in statcmp what it predicts in scikit-learn, on the documented inputs."""

import numpy as np
import pandas as pd
import pytest
import torch
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from skorch import NeuralNetClassifier
from xgboost import XGBClassifier

import statcmp
from statcmp import DenseClassifier, IRLSLogisticRegression, Model, SPSSMLPClassifier

N_ROWS = 120
CODABLE = ["ward", "glucose", "smoker", "visits"]
NUMBERS = ["glucose", "visits"]


def make_table():
    """The event, "bad", sorts first; text comes before numbers; cells are missing."""
    rng = np.random.default_rng(0)
    glucose, ward = rng.normal(size=N_ROWS), rng.choice(["east", "north", "west"], N_ROWS)
    is_bad = rng.random(N_ROWS) < 1 / (1 + np.exp(0.5 - 1.5 * glucose - (ward == "west")))
    words = ["cough", "fever", "pain", "rash", "tired", "dizzy", "well", "sleeps", "eats", "walks"]
    return pd.DataFrame(
        {
            "ward": pd.Series(ward).mask(rng.random(N_ROWS) < 0.15),
            "glucose": pd.Series(100 + 20 * glucose).round(2).mask(rng.random(N_ROWS) < 0.1),
            "note": [f"The patient says {' and '.join(rng.choice(words, 6))} today" for _ in is_bad],
            "smoker": rng.random(N_ROWS) < 0.4,
            "admitted": (np.datetime64("2020-01-01") + rng.integers(900, size=N_ROWS).astype("m8[D]")).astype(
                str
            ),
            "visits": rng.integers(1, 6, N_ROWS),
            "course": np.where(is_bad, "bad", "good"),
        }
    )


class Reshaped(ClassifierMixin, BaseEstimator):
    """Gives its outputs in the shapes that wrappers of other libraries use."""

    def __init__(self, shape="column"):
        self.shape = shape

    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        self.classes_ = self.model_.classes_[:: -1 if self.shape == "reversed" else 1]
        return self

    def predict(self, X):
        return self.model_.predict(X)[:, None].astype(float)

    def predict_proba(self, X):
        both = self.model_.predict_proba(X)
        shapes = {"column": both[:, 1:], "flat": both[:, 1], "list": [both], "reversed": both[:, ::-1]}
        return shapes.get(self.shape, pd.DataFrame(both))


class TwoColumnDecisions(RidgeClassifier):
    def decision_function(self, X):
        decisions = super().decision_function(X)
        return np.column_stack([-decisions, decisions])

    def predict(self, X):
        return self.classes_[self.decision_function(X).argmax(axis=1)]


class FirstRowsOnly(IRLSLogisticRegression):
    def fit(self, X, y):
        return super().fit(X[:40], y[:40])


class Timid(DenseClassifier):
    def predict_proba(self, X):
        return 0.25 + super().predict_proba(X) / 2


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(6, 2)
        torch.nn.init.constant_(self.layer.weight, 0.1)
        torch.nn.init.zeros_(self.layer.bias)

    def forward(self, X):
        return self.layer(X).softmax(dim=1)


def months(dates):
    return pd.to_datetime(dates).dt.month.to_frame()


def on(*transformers):
    return make_pipeline(make_column_transformer(*transformers), LogisticRegression())


def search(estimator, grid, **options):
    return GridSearchCV(estimator, grid, cv=2, **options)


def lgbm(**settings):
    return LGBMClassifier(n_estimators=5, min_child_samples=5, n_jobs=1, verbose=-1, **settings)


TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
MEMBERS = [("linear", LogisticRegression()), ("bayes", GaussianNB())]
FILLED = make_pipeline(SimpleImputer(), StandardScaler())

# name: the estimator, what it is documented to get, and whether its settings name the outcome's labels
ZOO = {
    "svc": (SVC(), "coded", False),
    "ridge": (RidgeClassifier(), "coded", False),
    "ada": (AdaBoostClassifier(n_estimators=3, random_state=0), "coded", False),
    "vote_soft": (VotingClassifier(MEMBERS, voting="soft"), "coded", False),
    "vote_hard": (VotingClassifier(MEMBERS), "coded", False),
    "stack": (StackingClassifier(MEMBERS, cv=2), "coded", False),
    "calibrated": (CalibratedClassifierCV(SVC(), cv=2), "coded", False),
    "threshold": (FixedThresholdClassifier(LogisticRegression(), threshold=0.2), "coded", False),
    "one_vs_rest": (OneVsRestClassifier(LogisticRegression()), "coded", False),
    "output_code": (OutputCodeClassifier(GaussianNB(), code_size=4, random_state=0), "coded", False),
    "elimination": (RFE(LogisticRegression(), n_features_to_select=3), "coded", False),
    "search": (search(LogisticRegression(), {"C": [0.01, 1]}, scoring="f1"), "coded", False),
    **{shape: (Reshaped(shape), "coded", False) for shape in ("column", "flat", "list", "reversed", "frame")},
    "two_decisions": (TwoColumnDecisions(), "coded", False),
    "skorch": (NeuralNetClassifier(Net, max_epochs=3, lr=0.5, train_split=None, verbose=0), "float32", False),
    "weighted": (LogisticRegression(class_weight={"good": 10}), "coded", True),
    "weighted_svc": (SVC(class_weight={"bad": 3}), "coded", True),
    "priors": (LinearDiscriminantAnalysis(priors=[0.9, 0.1]), "coded", True),
    "constant": (DummyClassifier(strategy="constant", constant="bad"), "coded", True),
    "scored_by_label": (
        search(SVC(), {"C": [0.01, 1]}, scoring=make_scorer(f1_score, pos_label="good")),
        "coded",
        True,
    ),
    "forest": (RandomForestClassifier(4, random_state=0), "unfilled", False),
    "bagging": (BaggingClassifier(TREE, 3, random_state=0), "unfilled", False),
    "lightgbm": (lgbm(random_state=0), "unfilled", False),
    "xgboost": (XGBClassifier(n_estimators=3, n_jobs=1, random_state=0), "unfilled", False),
    "searched_lightgbm": (search(lgbm(random_state=0), {"num_leaves": [2, 6]}), "unfilled", False),
    "own_fit": (FirstRowsOnly(), "typed", False),
    "own_predict": (Timid(4, max_iter=5, random_state=0, dtype="float64"), "typed", False),
    "own_threshold": (SPSSMLPClassifier(2, threshold=0.2, random_state=0, dtype="float64"), "typed", False),
    "interactions": (
        search(IRLSLogisticRegression(), {"interactions": [["glucose*smoker"]]}),
        "typed",
        False,
    ),
    "by_dtype": (
        on((OneHotEncoder(handle_unknown="ignore"), make_column_selector("ward", dtype_include="str"))),
        "raw",
        False,
    ),
    "integer_levels": (
        on((OneHotEncoder(), make_column_selector(dtype_include=["int64", bool]))),
        "raw",
        False,
    ),
    "text": (on((TfidfVectorizer(), "note")), "raw", False),
    "dates": (on((FunctionTransformer(months), "admitted")), "raw", False),
    "by_position": (on((FILLED, [1, 5])), "raw", False),
    "resampled": (
        make_resampling_pipeline(
            make_column_transformer((FILLED, NUMBERS)),
            RandomOverSampler(sampling_strategy={"bad": 90}, random_state=0),
            SVC(),
        ),
        "raw",
        True,
    ),
    "categories_by_position": (
        HistGradientBoostingClassifier(categorical_features=[0, 3], max_iter=3, min_samples_leaf=5),
        "raw codable",
        False,
    ),
}


def documented_inputs(form, train, rows):
    if form.startswith("raw"):
        return rows[CODABLE] if form == "raw codable" else rows.drop(columns="course")
    if form == "typed":
        wards, answers = pd.CategoricalDtype(["east", "north", "west"]), pd.CategoricalDtype([False, True])
        return rows[CODABLE].astype({"ward": wards, "smoker": answers, "visits": float})
    ward, numbers = rows["ward"], rows[NUMBERS]
    if form != "unfilled":
        ward, filled = ward.fillna(train["ward"].mode()[0]), numbers.fillna(train[NUMBERS].mean())
        numbers = (filled - train[NUMBERS].mean()) / train[NUMBERS].std()
    wards = [(ward == level).astype(float).mask(ward.isna()) for level in ("east", "north", "west")]
    design = np.column_stack([*wards, numbers["glucose"], rows["smoker"], numbers["visits"]])
    return design.astype("float32" if form == "float32" else float)


@pytest.fixture(scope="module", params=[("frame", 1), ("file", 1), ("frame", 2), ("file", 2)], ids=str)
def compared(request, tmp_path_factory, in_workers):
    source, n_jobs = request.param
    data = table = make_table()
    if source == "file":
        data = tmp_path_factory.mktemp("zoo") / "table.csv"
        table.to_csv(data, index=False)
        table = pd.read_csv(data)
    models = {
        name: Model(estimator, predictors=CODABLE) if form == "raw codable" else estimator
        for name, (estimator, form, _) in ZOO.items()
    }
    options = {"target": "course", "positive": "bad", "reference": "svc", "test": "corrected_t", "folds": 2}
    with in_workers():
        result = statcmp.compare(data, models=models, repeats=1, n_jobs=n_jobs, progress=False, **options)
    return table, result


@pytest.mark.parametrize("name", ZOO)
def test_predictions_are_scikit_learns(compared, name):
    (table, result), (estimator, form, names_labels) = compared, ZOO[name]
    y, event = (table["course"], "bad") if names_labels else ((table["course"] == "bad").astype(int), 1)
    stored = result.predictions
    for position, fold in enumerate(result.plan.folds):
        train, test = table.iloc[fold.train], table.iloc[fold.test]
        fitted = clone(estimator).fit(documented_inputs(form, train, train), y.to_numpy()[fold.train])
        fitted, X = getattr(fitted, "model_", fitted), documented_inputs(form, train, test)
        output = stored.where(stored.folds == position).models[name]
        np.testing.assert_array_equal(output.labels == 1, fitted.predict(X) == event)
        if hasattr(fitted, "predict_proba"):
            risks = fitted.predict_proba(X)[:, list(fitted.classes_).index(event)]
            np.testing.assert_allclose(output.values[:, 1], risks, atol=1e-6)
        elif hasattr(fitted, "decision_function"):
            decisions = fitted.decision_function(X).reshape(len(X), -1)[:, -1] * (-1 if names_labels else 1)
            np.testing.assert_allclose(np.tan(np.pi * (output.values[:, 1] - 0.5)), decisions, atol=1e-6)
        else:
            assert output.kind == "labels"


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(class_weight={"mild": 5}),
        SVC(class_weight={"severe": 3}),
        SVC(),
        lgbm(random_state=0),
    ],
)
def test_three_classes_keep_their_columns_when_their_order_is_not_alphabetical(estimator):
    X, grades = make_table()[NUMBERS].dropna(), ["severe", "mild", "moderate"]
    y = pd.qcut(X["glucose"] + 5 * X["visits"], 3, labels=grades)
    models = {"own": Model(estimator, inputs="raw")}
    result = statcmp.compare(X.assign(y=y), target="y", models=models, test="holdout", n_jobs=1)
    [fold], output, classes = result.plan.folds, result.predictions.models["own"], result.dataset.classes
    fitted, test = clone(estimator).fit(X.iloc[fold.train], y.iloc[fold.train]), X.iloc[fold.test]
    order = [list(fitted.classes_).index(label) for label in classes]
    assert list(classes) == grades
    np.testing.assert_array_equal(np.array(classes)[output.labels], fitted.predict(test))
    if hasattr(fitted, "predict_proba"):
        np.testing.assert_allclose(output.values, fitted.predict_proba(test)[:, order], atol=1e-6)
    else:
        np.testing.assert_allclose(output.decisions, fitted.decision_function(test)[:, order], atol=1e-2)
