"""Row weights reach every fit, search and threshold, and mean what copies of the rows mean."""

from dataclasses import replace

import imblearn.pipeline
import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from lightgbm import LGBMClassifier
from sklearn import clone
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.linear_model import BayesianRidge, LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    GroupKFold,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import statcmp
from statcmp import InputError, Model
from statcmp.data.prepare import prepare
from statcmp.evaluation.comparison import compare as comparing
from statcmp.evaluation.engine.cutoffs import cutoff
from statcmp.evaluation.engine.specification import MetricCriterion
from statcmp.models.base import TableClassifier
from statcmp.models.folds import Fold, FoldFit, Problem
from statcmp.models.foreign.routing import check_takes_weights, fit_with_metadata
from statcmp.stats.metrics import METRICS

NUMBERS = ["glucose", "weight"]
OPTIONS = {"target": "ill", "predictors": NUMBERS, "n_jobs": 1, "progress": False}


def weights_for(X, y):
    """Whole numbers that depend on the outcome and a predictor, so that ignoring them shows."""
    return 1.0 + 3 * (np.asarray(y) == 0) * (X["weight"] > X["weight"].median()).to_numpy()


@pytest.fixture
def weighted(monkeypatch):
    """Give weights to the data set of every analysis."""
    pool = comparing.pool_rare_levels
    monkeypatch.setattr(
        comparing, "pool_rare_levels", lambda own: replace(pool(own), weights=weights_for(own.X, own.y))
    )


def logistic(**settings):
    return LogisticRegression(tol=1e-10, max_iter=1000, **settings)


def scaled(estimator):
    return make_pipeline(SimpleImputer(), StandardScaler(), estimator)


CV, CS = GroupKFold(3, shuffle=True, random_state=0), [0.003, 0.01, 0.03, 0.1, 1]
LOG_LOSS = make_scorer(log_loss, greater_is_better=False, response_method="predict_proba")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        logistic(),
        AdaBoostClassifier(n_estimators=3, random_state=0),
        scaled(logistic(C=0.01)),
        imblearn.pipeline.make_pipeline(StandardScaler(), GaussianNB()),
        make_pipeline(make_column_transformer((StandardScaler(), [0, 1])), logistic(C=0.01)),
        make_pipeline(IterativeImputer(BayesianRidge()), SelectFromModel(logistic()), logistic()),
        GridSearchCV(logistic(), {"C": CS}, cv=CV),
        GridSearchCV(scaled(logistic()), {"logisticregression__C": CS}, cv=CV),
        GridSearchCV(scaled(logistic()), {"logisticregression__C": CS}, cv=CV, scoring="neg_log_loss"),
        GridSearchCV(scaled(logistic()), {"logisticregression": [GaussianNB()]}, cv=CV, scoring=LOG_LOSS),
        scaled(GridSearchCV(logistic(), {"C": CS}, cv=CV, scoring=["f1", "roc_auc"], refit="f1")),
        scaled(LogisticRegressionCV(Cs=CS, cv=CV, scoring="neg_log_loss", tol=1e-10)),
        CalibratedClassifierCV(logistic(), cv=CV),
        CalibratedClassifierCV(scaled(logistic(C=0.01)), cv=CV),
        VotingClassifier([("a", scaled(logistic(C=0.01))), ("b", GaussianNB())], voting="soft"),
        StackingClassifier([("a", scaled(logistic())), ("b", GaussianNB())], logistic(), cv=CV),
        FixedThresholdClassifier(scaled(logistic()), threshold=0.3),
        TunedThresholdClassifierCV(logistic(), cv=CV, scoring="accuracy", thresholds=np.arange(1, 20) / 20),
        OneVsRestClassifier(logistic()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_users_estimator_learns_from_a_weight_what_it_learns_from_copies(patients, estimator):
    table = patients()
    X, y = table[NUMBERS].to_numpy(), (table["ill"] == "yes").to_numpy(int)
    weights, rows = weights_for(table, y), np.arange(len(y))
    copies = rows.repeat(weights.astype(int))
    check_takes_weights(estimator)
    with_weights, with_copies = clone(estimator), clone(estimator)
    fit_with_metadata(with_weights, X, y, None, weights)
    fit_with_metadata(with_copies, X[copies], y[copies], copies, None)
    np.testing.assert_allclose(with_weights.predict_proba(X), with_copies.predict_proba(X), atol=1e-4)
    np.testing.assert_array_equal(with_weights.predict(X), with_copies.predict(X))
    for name, scores in getattr(with_copies, "cv_results_", {}).items():
        if name.startswith("mean_test"):
            np.testing.assert_allclose(with_weights.cv_results_[name], scores, atol=1e-6)


class NeverFitted(GaussianNB):
    def fit(self, X, y, sample_weight=None):
        pytest.fail("a model was fitted before another was refused")


class OwnWrapper(ClassifierMixin, BaseEstimator):
    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y, **ignored):
        return self

    def predict(self, X):
        return np.zeros(len(X))


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (KNeighborsClassifier(), "`fit` of KNeighborsClassifier takes no"),
        (GridSearchCV(scaled(KNeighborsClassifier()), {}), "KNeighborsClassifier"),
        (CalibratedClassifierCV(KNeighborsClassifier()), "KNeighborsClassifier"),
        (BaggingClassifier(KNeighborsClassifier()), "KNeighborsClassifier"),
        (Model(scaled(GaussianNB()), tune={"gaussiannb": [KNeighborsClassifier()]}), "KNeighborsClassifier"),
        (OwnWrapper(GaussianNB()), "OwnWrapper"),
        (imblearn.pipeline.make_pipeline(SMOTE(), GaussianNB()), "SMOTE adds or drops rows"),
        (scaled(AdaBoostClassifier()), "to AdaBoostClassifier inside Pipeline"),
        (GridSearchCV(GaussianNB(), {}, scoring=lambda model, X, y: 0), "`scoring` function"),
    ],
)
def test_a_model_that_cannot_take_weights_is_refused_before_any_fit(patients, weighted, estimator, reason):
    with pytest.raises(InputError, match=f"Model 'own': The rows have weights.*{reason}"):
        statcmp.compare(patients(), models={"first": NeverFitted(), "own": estimator}, **OPTIONS)


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("estimator", [logistic(), LGBMClassifier(n_estimators=5, verbose=-1)])
def test_the_folds_and_the_refit_use_the_weights(patients, weighted, estimator, external):
    table, new = patients(), patients(seed=1)
    design = {"external": new} if external else {"test": "holdout"}
    result = statcmp.compare(table, models={"own": Model(estimator, inputs="raw")}, **design, **OPTIONS)
    X, y, [fold] = table[NUMBERS], table["ill"] == "yes", result.plan.folds
    weights, tested = weights_for(X, y), new[NUMBERS] if external else X.iloc[fold.test]
    in_fold = clone(estimator).fit(X.iloc[fold.train], y[fold.train], sample_weight=weights[fold.train])
    np.testing.assert_allclose(result.predictions.models["own"].values, in_fold.predict_proba(tested))
    on_all_rows = clone(estimator).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(result.refit("own").predict_proba(table), on_all_rows.predict_proba(X))


def test_develop_fits_its_final_model_and_resamples_with_the_weights(patients, weighted):
    table = patients()
    model = Model(logistic(), inputs="raw")
    study = statcmp.develop(table, model=model, repeats=1, resamples=20, sensitivity=0.8, **OPTIONS)
    X, y = table[NUMBERS], table["ill"] == "yes"
    expected = logistic().fit(X, y, sample_weight=weights_for(X, y)).predict_proba(X)[:, 1]
    np.testing.assert_allclose(study.risks, expected)
    np.testing.assert_allclose(study.model.risk(table), expected)


def test_other_weights_reuse_no_cached_fit(patients, tmp_path, request):
    def reused():
        result = statcmp.compare(patients(), models=["logistic"], test="holdout", cache=tmp_path, **OPTIONS)
        return result.fit_times["reused"].item()

    assert [reused(), reused()] == [0, 1]
    request.getfixturevalue("weighted")
    assert [reused(), reused()] == [0, 1]


@pytest.fixture
def dataset(patients):
    table = patients()
    table.loc[::5, "glucose"] = np.nan
    plain = prepare(table, target="ill")
    return replace(plain, weights=weights_for(plain.X, plain.y))


def test_an_external_tables_weights_follow_the_first_tables(dataset):
    unweighted, ones = replace(dataset, weights=None), np.ones(len(dataset.y))
    np.testing.assert_array_equal(
        Problem.from_dataset(dataset, unweighted).weights, [*dataset.weights, *ones]
    )
    np.testing.assert_array_equal(
        Problem.from_dataset(unweighted, dataset).weights, [*ones, *dataset.weights]
    )
    assert Problem.from_dataset(unweighted, unweighted).weights is None


def test_a_missing_number_is_filled_with_the_weighted_mean_of_the_training_rows(dataset):
    rows = np.arange(40, 140)
    copies = dataset.X["glucose"].iloc[rows.repeat(dataset.weights[rows].astype(int))]
    assert Problem.from_dataset(dataset).learn_coding(rows).fill[0] == pytest.approx(copies.mean())


def test_a_search_judges_its_candidates_with_the_weights(dataset):
    rows = np.arange(100, 160)
    risks = np.random.default_rng(0).dirichlet([1, 1], len(rows))
    criterion, fold = MetricCriterion(METRICS["log_loss"], 0.5), Fold(np.arange(100), rows, 0)
    [loss] = criterion.losses(Problem.from_dataset(dataset), [fold], [FoldFit(risks)])
    assert loss == pytest.approx(log_loss(dataset.y[rows], risks, sample_weight=dataset.weights[rows]))


@pytest.mark.parametrize("sensitivity", [0.5, 0.8, 0.9])
def test_the_threshold_for_a_sensitivity_reaches_it_among_weighted_events(sensitivity):
    risks = np.random.default_rng(0).random(400)
    weights = np.where(risks < 0.5, 4.0, 1.0)
    threshold = cutoff(risks, sensitivity, weights)
    assert np.average(risks >= threshold, weights=weights) == pytest.approx(sensitivity, abs=0.01)
    assert cutoff(risks, sensitivity, weights / 7) == threshold


def test_statcmps_estimators_check_their_weights_and_put_them_in_their_problem():
    X, y = pd.DataFrame({"x": [1.0, 2, 3, 4]}), [0, 1, 0, 1]
    assert TableClassifier()._validate_training_data(X, y, sample_weight=[1, 2, 0, 4]).weights.tolist() == [
        1,
        2,
        0,
        4,
    ]
    for weights in ([1, 2], [1, -1, 1, 1], [1, np.nan, 1, 1], [1, 0, 1, 0]):
        with pytest.raises(InputError, match=r"sample_weight|Every weight"):
            TableClassifier()._validate_training_data(X, y, sample_weight=weights)
