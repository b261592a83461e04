"""What a fitted estimator exposes: statsmodels' result, its summary, and scikit-learn's attributes."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.feature_selection import RFE

from statcmp import IRLSLogisticRegression


def cohort(n=300, n_classes=2):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"age": rng.normal(50, 10, n), "site": rng.choice(list("abc"), n), "crp": rng.normal(size=n)}
    )
    signal = (X["age"].to_numpy() - 50) / 10 + (X["site"] == "b").to_numpy()
    codes = (np.outer(signal, np.linspace(0, 1, n_classes)) + rng.gumbel(size=(n, n_classes))).argmax(axis=1)
    return X, pd.Series(np.array(["alive", "dead", "lost"])[codes], name="status")


def badly_scaled():
    X, y = cohort()
    return pd.DataFrame({"seconds": 1.7e9 + 1000 * X["age"], "moles": 1e-12 * X["crp"]}), y


def test_the_reported_fit_is_statsmodels_irls_from_its_own_start(monkeypatch):
    X, y = cohort()
    starts, irls = [], sm.GLM.fit
    monkeypatch.setattr(
        sm.GLM, "fit", lambda glm, start, **given: starts.append(start) or irls(glm, start, **given)
    )
    model = IRLSLogisticRegression().fit(X, y)
    results = model.results_
    assert (starts, results.method, results.converged) == ([None], "IRLS", True)
    assert results.params.equals(model.params_)
    assert results.cov_params().equals(model.cov_params_)


def test_the_result_behaves_as_one_fitted_to_the_raw_columns():
    X, y = cohort()
    model = IRLSLogisticRegression().fit(X, y)
    raw = sm.add_constant(pd.get_dummies(X, drop_first=True, dtype=float)).iloc[:, [0, 1, 3, 4, 2]]
    ours, theirs = model.results_, sm.GLM(y == "dead", raw, sm.families.Binomial()).fit(tol=1e-13)
    assert list(ours.params.index) == ["const", "age", "site[b]", "site[c]", "crp"]
    for name in ("params", "bse", "pvalues", "aic", "llnull", "df_resid", "resid_deviance"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, err_msg=name)
    assert_allclose(ours.predict(raw), model.predict_proba(X)[:, 1])
    assert_allclose(ours.get_margeff().margeff_se, theirs.get_margeff().margeff_se, rtol=1e-6)
    assert all(word in str(model.summary()) for word in ("status", "IRLS", "site[b]"))


def test_badly_scaled_columns_equal_r():
    """R 4.2: summary(glm(status == "dead" ~ seconds + moles, binomial, epsilon = 1e-14))"""
    results = IRLSLogisticRegression().fit(*badly_scaled()).results_
    assert_allclose(results.params, [-195319.205, 0.000114890493, 8.97065062e10], rtol=1e-7)
    assert_allclose(results.bse, [27564.0205, 1.62136681e-05, 1.31810902e11], rtol=1e-7)
    assert (results.df_model, results.df_resid) == (2, 297)


@pytest.mark.parametrize("weights", [None, np.arange(300) % 3])
def test_more_classes_get_mnlogits_result_with_their_names(weights):
    X, y = cohort(n_classes=3)
    X, rows = X[["age", "crp"]], np.repeat(np.arange(300), 1 if weights is None else weights)
    model = IRLSLogisticRegression().fit(X, y, weights)
    theirs = sm.MNLogit(y[rows], sm.add_constant(X.iloc[rows])).fit(disp=0)
    for name in ("params", "bse", "llf", "llr_pvalue"):
        assert_allclose(getattr(model.results_, name), getattr(theirs, name), rtol=1e-7, err_msg=name)
    assert "status=lost" in str(model.summary())


@pytest.mark.parametrize(
    ("n_classes", "change", "weight", "words"),
    [
        (2, lambda X, y: X.assign(leak=y == "dead"), 1, ["Firth", "separated by 'leak'"]),
        (3, lambda X, y: X.assign(leak=y == "dead"), 1, ["ridge", "lost: age"]),
        (3, lambda X, y: X, 0.5, ["maximum likelihood", "std err"]),
        (3, lambda X, y: X.assign(age=X["age"].mask(X.index == (y == "lost").argmax(), 1e7)), 1, ["maximum"]),
    ],
    ids=["Firth", "ridge", "fractional weights", "overflow"],
)
def test_a_fit_that_statsmodels_lacks_has_no_result_but_a_summary(n_classes, change, weight, words):
    X, y = cohort(n_classes=n_classes)
    model = IRLSLogisticRegression().fit(change(X, y), y, np.full(300, weight))
    assert model.results_ is None
    assert all(word in str(model.summary()) for word in words)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("groups", [None, np.arange(3000) // 10], ids=["rows", "groups"])
def test_a_pickle_holds_no_rows_but_predicts_and_summarises(n_classes, groups):
    X, y = cohort(3000, n_classes)
    X.index = y.index = [f"PATIENT{n}" for n in range(3000)]
    model = IRLSLogisticRegression().fit(X, y, groups=groups)
    assert (
        len(getattr(model.results_, "resid_pearson" if n_classes == 2 else "resid_misclassified")) == 3000
    )  # now cached, too
    stored = pickle.dumps(model)
    assert len(stored) < 15_000 and b"PATIENT" not in stored and X["age"].iloc[0].tobytes() not in stored
    assert len(model.results_.model.exog) == 3000
    loaded = pickle.loads(pickle.dumps(pickle.loads(stored)))
    assert_allclose(loaded.predict_proba(X), model.predict_proba(X))
    assert str(loaded.summary().tables[1]) == str(model.summary().tables[1])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_coef_and_intercept_give_the_decision_function_with_zeros_for_dropped_columns(n_classes):
    X, y = cohort(n_classes=n_classes)
    X = pd.DataFrame({"flat": 7.0, "age": X["age"], "twice": 2 * X["age"], "crp": X["crp"]})
    model = IRLSLogisticRegression().fit(X, y)
    assert model.coef_names_ == tuple(X)
    assert not model.coef_[:, [0, 2]].any()
    decision = model.decision_function(X)
    assert_allclose(decision, np.squeeze(X.to_numpy() @ model.coef_.T + model.intercept_), atol=1e-10)
    risks = model.predict_proba(X)
    assert_allclose(
        *((expit(decision), risks[:, 1]) if n_classes == 2 else (softmax(decision, axis=1), risks))
    )


def test_scikit_learns_feature_selection_can_read_the_coefficients():
    X, y = cohort()
    X = np.column_stack([X["crp"], X["age"] / 10])
    assert RFE(IRLSLogisticRegression(), n_features_to_select=1).fit(X, y).support_.tolist() == [False, True]


def test_folds_are_fitted_without_statsmodels():
    code = (
        "import sys, statcmp, statcmp.data.examples as e;"
        "table = e.breast_cancer().iloc[:, [0, 1, -1]];"
        "statcmp.compare(table, target='diagnosis', models=['logistic'], n_jobs=1);"
        "sys.exit('statsmodels.genmod' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False, capture_output=True).returncode == 0


def test_statsmodels_starts_again_from_the_maximum_if_its_own_start_fails(monkeypatch):
    X, y = cohort()
    expected = IRLSLogisticRegression().fit(X, y).params_
    monkeypatch.setattr(sm.families.Binomial, "starting_mu", lambda _, y: np.abs(1 - 1e-9 - y))
    results = IRLSLogisticRegression().fit(X, y).results_
    assert results.fit_history["iteration"] == 1
    assert_allclose(results.params, expected)


def test_a_fitted_model_shows_its_odds_ratios_and_any_switch_to_firth():
    X, y = pd.DataFrame({"exposed": [0] * 20 + [1] * 20}), [1] * 5 + [0] * 15 + [1] * 15 + [0] * 5
    # Woolf's interval: 9 exp(±1.96 √(2/5 + 2/15)).
    assert repr(IRLSLogisticRegression().fit(X, y)).splitlines()[2].split()[2:6] == [
        "9",
        "2.151",
        "to",
        "37.66",
    ]
    separated = IRLSLogisticRegression().fit(X, [0] * 20 + y[20:])
    assert "separated by 'exposed', so the fit is by Firth" in repr(separated)
    assert "95% CI" not in separated._repr_html_()


def test_each_class_shows_its_own_interval():
    rng = np.random.default_rng(0)
    model = IRLSLogisticRegression().fit(rng.normal(size=(90, 2)), np.arange(90) % 3)
    errors = np.sqrt(np.diag(model.cov_params_))
    lows = np.exp(model.params_ - 1.959964 * errors).drop("const", level=1)
    assert [line.split()[4] for line in repr(model).splitlines()[2:6]] == [f"{low:.4g}" for low in lows]


def test_the_odds_ratios_say_whose_odds_they_are(patients):
    table = patients()
    model = IRLSLogisticRegression().fit(
        table[["glucose"]], table["ill"].map({"yes": "diabetes", "no": "healthy"})
    )
    assert model.coef_[0, 0] < 0 and "those of 'healthy' against 'diabetes'" in repr(model)
