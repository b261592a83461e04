import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import statcmp
from statcmp.errors import InputError

QUICK = {"target": "ill", "folds": 3, "repeats": 1, "test": "corrected_t", "n_jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    marker = rng.normal(size=240)
    ill = (2 * marker + rng.logistic(size=240) > 0) * 1
    proxy = marker + rng.normal(0, 0.5, 240)
    return pd.DataFrame(
        {"marker": np.where(rng.random(240) < 0.4, np.nan, marker), "proxy": proxy, "ill": ill}
    )


def test_regression_reaches_every_kind_of_model_its_refit_and_the_cache(table, tmp_path):
    models = {
        **{name: name for name in ("logistic", "splines", "naive_bayes")},
        "coded": LogisticRegression(),
        "takes gaps": DecisionTreeClassifier(max_depth=3),
        "wrapped": CalibratedClassifierCV(statcmp.IRLSLogisticRegression(), cv=2),
    }
    by_mean, by_regression = (
        statcmp.compare(table, models=models, impute=impute, cache=str(tmp_path), **QUICK)
        for impute in ("mean", "regression")
    )
    for name in models:
        first, second = (result.predictions.models[name].values for result in (by_mean, by_regression))
        assert not np.allclose(first, second)
        first, second = (result.refit(name).predict_proba(table) for result in (by_mean, by_regression))
        assert not np.allclose(first, second)


def test_compare_has_no_multiple_imputation(table):
    with pytest.raises(InputError, match="way of imputing"):
        statcmp.compare(table, models=["logistic", "ridge"], impute="multiple", **QUICK)


@pytest.mark.parametrize("model", ["logistic", "splines", "naive_bayes", "tree", LogisticRegression()])
def test_a_huge_value_is_refused_by_its_columns_name(table, model):
    wild = table.assign(proxy=table["proxy"].where(table.index != 7, -1e300))
    with pytest.raises(InputError, match=r"'proxy' holds a value of size 1e\+300"):
        statcmp.compare(wild, models={"model": model, "other": "ridge"}, **QUICK)


def test_a_huge_value_in_an_array_is_refused_by_position():
    with pytest.raises(InputError, match="'x1' holds a value of size"):
        statcmp.PenalisedLogisticRegression().fit([[1, 1], [2, 1e300], [3, 2], [4, 3]], [0, 1, 0, 1])
