from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from statcmp import IRLSLogisticRegression, PenalisedLogisticRegression
from statcmp.data.coding import Columns
from statcmp.models.folds import IMPUTING, Fold, Problem

MODELS = [
    IRLSLogisticRegression(),
    IRLSLogisticRegression(selection="backward", splines=["marker"]),
    PenalisedLogisticRegression("ridge"),
    PenalisedLogisticRegression("lasso"),
    PenalisedLogisticRegression("splines"),
]


def cohort(n_classes=2):
    rng = np.random.default_rng(0)
    age, marker = rng.normal(size=(2, 240))
    y = pd.qcut(age + marker + marker**2 + rng.logistic(size=240), n_classes, labels=False)
    X = pd.DataFrame({"age": age, "marker": marker, "site": pd.Categorical(rng.choice(list("abc"), 240))})
    X = X.mask((rng.random(X.shape) < 0.25) & [False, True, True])
    columns = Columns.from_frame(X)
    return X, Problem(columns.encode(X), columns, y, n_classes, impute="multiple", n_imputations=3)


FOLD = Fold(np.arange(180), np.arange(180, 240), 0)


@pytest.mark.parametrize("model", MODELS)
def test_a_prediction_never_depends_on_its_rows_outcome_or_other_test_rows(model):
    _, problem = cohort()
    y, values = problem.y.copy(), problem.values.copy()
    y[FOLD.test], values[200:] = 1 - y[FOLD.test], np.nan
    first, second, by_rule = (
        model.predict_folds(own, [FOLD])[0].probabilities[:20]
        for own in (problem, replace(problem, y=y, values=values), replace(problem, impute="regression"))
    )
    assert_allclose(first, second)
    assert not np.allclose(first, by_rule)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", [MODELS[0], MODELS[2]])
def test_the_equation_is_the_mean_of_the_imputations(model, n_classes):
    X, problem = cohort(n_classes)
    model = clone(model).set_params(random_state=0)
    fits = [clone(model).fit(own.columns.decode(own.values), own.y) for own in problem.imputations(0, {})]
    X.attrs[IMPUTING] = problem.imputing
    pooled = clone(model).fit(X, problem.y)
    assert_allclose(pooled.coef_, np.mean([fit.coef_ for fit in fits], axis=0), atol=1e-5)
    assert_allclose(pooled.intercept_, np.mean([fit.intercept_ for fit in fits], axis=0), atol=1e-5)


def test_all_imputations_share_the_knots_of_the_observed_values():
    X, problem = cohort()
    X.attrs[IMPUTING] = problem.imputing
    expected = [float(f"{knot:.3g}") for knot in X["marker"].quantile([0.05, 0.35, 0.65, 0.95])]
    for model in (MODELS[1], PenalisedLogisticRegression("splines", bend_alpha=1)):
        assert_allclose(clone(model).fit(X, problem.y).knots_["marker"], expected)
