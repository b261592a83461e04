"""Expected values are from R 4.2.2 with glmnet 4.1.6, mgcv 1.8.41 and rms 6.5.0."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from statcmp import PenalisedLogisticRegression
from statcmp.data.coding import Columns
from statcmp.errors import InputError
from statcmp.models.folds import Fold, Problem
from statcmp.models.penalised import leave_one_out, search
from statcmp.models.penalised.design import PenalisedDesign

KINDS = ["ridge", "lasso", "splines"]


def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return X[:, [0, 1, 4, 8]], y


def wine():
    X, y = load_wine(return_X_y=True)
    return X[:, :4], y


def curved():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4500, 5))
    return X, (rng.random(4500) < expit(X[:, 0] ** 2 - np.abs(X[:, 1]) + X[:, 2] - 0.5)) * 1


def ward(n_classes=2):
    """Gaps, a level that only the last row has, a curve, and one to three rows a patient."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, 3)), columns=["age", "bmi", "glucose"])
    risk = X["age"] ** 2 + X["glucose"] + rng.normal(size=150)
    X["site"] = [*rng.choice(["north", "south", "west"], 149), "east"]
    X.loc[::7, "bmi"] = np.nan
    return X, pd.qcut(risk, n_classes, labels=False).to_numpy(), rng.permutation(np.arange(150) * 3 // 5)


def problem_of(X, y, groups=None):
    columns = Columns.from_frame(X)
    return Problem(columns.encode(X), columns, y, y.max() + 1, groups)


@pytest.fixture(params=["newton", "large"])
def either_solver(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(leave_one_out, "MAX_PRODUCTS", 0)


def expected_failures(estimator):
    """A weighted row is left out whole when a penalty is chosen, but its ungrouped copies one by one."""
    reason = "test_weighted_regressions.py compares weights with copies that are kept together"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [PenalisedLogisticRegression(kind) for kind in KINDS], expected_failed_checks=expected_failures
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("table", "kind", "coefficients", "row_100"),
    [
        (cancer, "ridge", [[-0.49062673, -0.16541934, -44.20832, -15.554276]], [0.41788116, 0.58211884]),
        (cancer, "lasso", [[-0.63034305, -0.1309065, -43.970976, -8.6278993]], [0.41949538, 0.58050462]),
        (
            wine,
            "ridge",
            [
                [0.79453941, -0.18648962, 1.3086613, -0.1832399],
                [-0.97925055, -0.25727125, -1.3697937, 0.083866625],
                [0.18471114, 0.44376087, 0.061132409, 0.099373271],
            ],
            [0.13535369, 0.59162132, 0.27302499],
        ),
        (
            wine,
            "lasso",
            [[0.49979076, 0, 0, -0.11208389], [-1.1604468, 0, -0.35401298, 0], [0, 0.46312928, 0, 0]],
            [0.16349795, 0.57004402, 0.26645804],
        ),
    ],
)
def test_a_fixed_penalty_gives_glmnets_fit(table, kind, coefficients, row_100, either_solver):
    """glmnet(scale(x), y, family, alpha = 0 or 1, lambda = 20 / n, standardize = FALSE, thresh = 1e-16),
    its coefficients divided by the columns' SDs."""
    X, y = table()
    model = PenalisedLogisticRegression(kind, alpha=20).fit(X, y)
    np.testing.assert_allclose(model.coef_, coefficients, rtol=1e-3)
    np.testing.assert_allclose(model.predict_proba(X[[99]])[0], row_100, atol=2e-5)
    assert model.chosen_ == {}


def test_unpenalised_splines_have_the_knots_and_coefficients_of_rms():
    """lrm(y ~ rcs(x1, k1) + rcs(x2, k2)), with rms's own four knots rounded to three digits."""
    X, y = cancer()
    model = PenalisedLogisticRegression("splines", alpha=1e-9, bend_alpha=1e-9).fit(X[:, 1:3], y)
    assert model.terms_ == ["x0", "x1", "x0'", "x0''", "x1'", "x1''"]
    np.testing.assert_allclose(model.knots_["x0"], [13.1, 17.3, 20.5, 27.1])  # 13.088, 17.326, 20.544, 27.15
    np.testing.assert_allclose(model.knots_["x1"], [0.075, 0.09, 0.101, 0.119])
    expected = [23.68693, -0.31856537, -180.56247, -0.77223634, 3.3258995, 185.88635, -399.51609]
    np.testing.assert_allclose([*model.intercept_, *model.coef_[0]], expected, rtol=1e-6)


def test_splines_at_fixed_penalties_give_mgcvs_fit(either_solver):
    """L = scale(x); B = for each column, qr.Q(qr(cbind(1, rcs(x[, j], knots[[j]]))))[, 3:4] * sqrt(n - 1)
    gam(y ~ L + B, binomial, paraPen = list(L = list(diag(4), sp = 2), B = list(diag(8), sp = 15)))"""
    X, y = cancer()
    model = PenalisedLogisticRegression("splines", alpha=2, bend_alpha=15).fit(X, y)
    expected = [0.9588453, 0.86652739, 0.42944873, 0.92404271]
    np.testing.assert_allclose(model.predict_proba(X[[19, 40, 99, 299]])[:, 1], expected, atol=2e-5)


@pytest.mark.parametrize(("kind", "in_r"), [("ridge", 0.63438), ("lasso", 0.63211), ("splines", 0.51318)])
def test_chosen_penalties_predict_new_rows_as_well_as_rs(kind, in_r, either_solver):
    """cv.glmnet at lambda.min, and gam(y ~ s(x0) + ... + s(x4), binomial, method = "REML")."""
    X, y = curved()
    model = PenalisedLogisticRegression(kind, random_state=0).fit(X[:500], y[:500])
    assert log_loss(y[500:], model.predict_proba(X[500:])) < 1.03 * in_r


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("grouped", [False, True])
def test_the_approximation_is_near_the_loss_of_really_leaving_each_unit_out(n_classes, grouped):
    X, y, _ = ward(n_classes)
    rng = np.random.default_rng(1)
    X = pd.DataFrame(np.column_stack([X["glucose"], rng.normal(size=(150, 7))]))
    # Copies flatter a fit unless they are left out together.
    rows = rng.permutation(np.repeat(np.arange(40), [1, 2, 3, 2] * 10)) if grouped else np.arange(60)
    X, y, alpha = X.iloc[rows], y[rows], 3.0
    everything = Fold(np.arange(len(y)), np.arange(0), 0)
    design = PenalisedDesign(problem_of(X, y, rows), everything, None, rotate=True)
    [approximate] = leave_one_out.ApproximateLeaveOneOut([design], splines=False).losses(
        [0], [{"alpha": alpha}]
    )
    scaled, peer = scale(X) * np.sqrt(1 - 1 / len(y)), LogisticRegression(C=1 / alpha)
    left_out = cross_val_predict(peer, scaled, y, groups=rows, cv=LeaveOneGroupOut(), method="predict_proba")
    exact = log_loss(y, left_out, normalize=False)
    optimism = exact - log_loss(y, peer.fit(scaled, y).predict_proba(scaled), normalize=False)
    assert abs(approximate - exact) < 0.1 * optimism


def test_with_rare_classes_the_lengthened_step_reaches_the_exact_loss():
    X, y = (part[::29] for part in load_digits(return_X_y=True))  # about six rows in each of ten classes
    X, rows, alpha = pd.DataFrame(X[:, X.std(axis=0) > 0.1][:, :13]), np.arange(len(y)), 0.3
    design = PenalisedDesign(problem_of(X, y, rows), Fold(rows, rows[:0], 0), None, rotate=True)
    [approximate] = leave_one_out.ApproximateLeaveOneOut([design], splines=False).losses(
        [0], [{"alpha": alpha}]
    )
    peer = LogisticRegression(C=1 / alpha, max_iter=1000)
    left_out = cross_val_predict(
        peer, scale(X), y, groups=rows, cv=LeaveOneGroupOut(), method="predict_proba"
    )
    assert approximate == pytest.approx(log_loss(y, left_out, normalize=False), rel=0.04)  # or 13% short


@pytest.mark.parametrize("copies", [5, 50])
@pytest.mark.parametrize("kind", KINDS)
def test_copies_of_noise_are_shrunk_away_when_their_groups_are_known(kind, copies):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), copies)
    X, y, new = rng.normal(size=(80, 20))[groups], groups % 2, rng.normal(size=(200, 20))
    model = PenalisedLogisticRegression(kind, random_state=0)
    knowing, fooled = (model.fit(X, y, given).predict_proba(new)[:, 1].std() for given in (groups, None))
    assert knowing < fooled / 2


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_a_fold_in_a_stack_equals_the_same_fit_alone(kind, n_classes):
    X, y, groups = ward(n_classes)
    rows = np.arange(150)
    cuts = [(0, 120), (30, 150), (3, 84), (0, 17)]
    folds = [Fold(rows[a:b], np.setdiff1d(rows, rows[a:b]), seed) for seed, (a, b) in enumerate(cuts)]
    fits = PenalisedLogisticRegression(kind).predict_folds(problem_of(X, y, groups), folds)
    for fold, fit in zip(folds, fits, strict=True):
        alone = PenalisedLogisticRegression(kind, random_state=fold.seed)
        alone.fit(X.iloc[fold.train], y[fold.train], groups[fold.train])
        np.testing.assert_allclose(fit.probabilities, alone.predict_proba(X.iloc[fold.test]), atol=1e-8)
        assert fit.details["chosen"] == alone.chosen_
        assert ("kept_nothing" in fit.details) == (not alone.coef_.any())


def test_non_linear_terms_that_are_only_scaled_reach_the_fit_of_newtons_method(monkeypatch):
    X, y = load_wine(return_X_y=True)
    model = PenalisedLogisticRegression("splines", alpha=1, bend_alpha=3)
    by_newton = model.fit(X, y).predict_proba(X)
    monkeypatch.setattr(leave_one_out, "MAX_PRODUCTS", 0)
    monkeypatch.setattr(search, "MAX_WHITENED_NONLINEAR", 0)
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X), by_newton, atol=1e-4)


def test_a_table_wider_than_long_gives_scikit_learns_ridge(either_solver):
    rng = np.random.default_rng(0)
    X, y = scale(rng.normal(size=(30, 200))) * np.sqrt(29 / 30), np.arange(30) % 3
    expected = LogisticRegression(C=1 / 5, tol=1e-10).fit(X, y).coef_
    np.testing.assert_allclose(PenalisedLogisticRegression(alpha=5).fit(X, y).coef_, expected, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_wide_noise_is_not_fitted(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1090, 500)), rng.integers(2, size=1090)
    model = PenalisedLogisticRegression(kind, random_state=0).fit(X[:90], y[:90])
    assert log_loss(y[90:], model.predict_proba(X[90:])) < np.log(2) + 0.05


def test_splines_without_curvature_are_the_ridge():
    X, _ = curved()
    X, y = X[:400], np.random.default_rng(1).random(400) < expit(X[:400, 0])
    splines, ridge = (PenalisedLogisticRegression(kind).fit(X, y) for kind in ("splines", "ridge"))
    assert (splines.chosen_["bend_alpha"], splines.knots_) == ("no bends", {})
    np.testing.assert_allclose(splines.coef_, ridge.coef_)


def test_non_linear_terms_that_separate_the_rows_are_not_freed_for_a_trifling_gain():
    rng = np.random.default_rng(0)
    for _ in range(10):
        X = pd.DataFrame(rng.normal(size=(300, 5)))
        y = (X[0] ** 2 - X[1] ** 2 + X[2] > 0).to_numpy() * 1
        chosen = PenalisedLogisticRegression("splines", alpha=0.1).fit(X, y).chosen_["bend_alpha"]
        design = PenalisedDesign(problem_of(X, y), Fold(np.arange(300), np.arange(0), 0), 4, rotate=True)
        scorer = leave_one_out.ApproximateLeaveOneOut([design], splines=True)
        [stronger], [own] = (
            scorer.losses([0], [{"alpha": 0.1, "bend_alpha": chosen * times}]) for times in (10**0.5, 1)
        )
        assert stronger - own > 0.9


def test_the_coefficients_alone_give_the_prediction():
    X, y, _ = ward()
    model = pickle.loads(pickle.dumps(PenalisedLogisticRegression("splines").fit(X, y)))
    patient = {"age": 2.5, "bmi": X["bmi"].mean(), "glucose": -0.3}
    terms = {**patient, "site[west]": 1}
    for name, (*inner, before_last, last) in model.knots_.items():
        for primes, knot in enumerate(inner, start=1):
            own, second, third = (max(patient[name] - at, 0) ** 3 for at in (knot, before_last, last))
            tail = (third * (before_last - knot) - second * (last - knot)) / (last - before_last)
            terms[name + "'" * primes] = (own + tail) / (last - inner[0]) ** 2
    assert "age''" in terms
    by_hand = model.intercept_ + model.coef_ @ [terms.get(term, 0) for term in model.terms_]
    new = pd.DataFrame([{**patient, "bmi": np.nan, "site": "west"}])
    np.testing.assert_allclose(model.decision_function(new), by_hand)


@given(st.sampled_from(KINDS), st.floats(-6, 6), st.floats(-1e3, 1e3))
def test_a_predictors_units_change_no_prediction(kind, power, offset):
    X, y, _ = ward()
    other = X.assign(age=(X["age"] + offset) * 10**power)
    first, second = (
        PenalisedLogisticRegression(kind, alpha=2).fit(t, y).predict_proba(t) for t in (X, other)
    )
    np.testing.assert_allclose(first, second, atol=0.01 if kind == "splines" else 1e-6)  # knots are rounded


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "columns",
    [
        {"constant": np.ones(60)},
        {"separating": np.arange(60.0)},
        {
            "mostly zero": np.r_[np.zeros(48), np.arange(1.0, 13)],
            "twin": np.r_[np.zeros(48), np.arange(1.0, 13)],
        },
        {"outlier": np.r_[np.arange(59.0) % 20, 1e12]},
        {"mostly missing": np.r_[np.full(48, np.nan), np.arange(12.0)]},
    ],
    ids=lambda columns: next(iter(columns)),
)
@pytest.mark.parametrize(
    "y", [np.arange(60) >= 30, np.r_[np.arange(59) // 30, 2]], ids=["even", "lone class"]
)
@pytest.mark.filterwarnings("error")
def test_awkward_tables_do_no_worse_than_the_classes_shares(kind, columns, y, either_solver):
    X = pd.DataFrame(columns)
    probabilities = PenalisedLogisticRegression(kind, random_state=0).fit(X, y).predict_proba(X)
    assert log_loss(y, probabilities) <= log_loss(y, np.tile(np.bincount(y) / 60, (60, 1))) + 1e-6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "rigde"}, "Did you mean 'ridge'"),
        ({"alpha": 0}, "`alpha` must be 'auto' or a positive number, not 0"),
        ({"bend_alpha": 3}, "the ridge has no splines"),
        ({"kind": "splines", "n_knots": 2}, "`n_knots` must be 3 to 7"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        PenalisedLogisticRegression(**settings).fit(*wine())


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_feature_elimination_finds_the_signal_beside_a_constant_column(kind):
    X = np.random.default_rng(0).normal(size=(200, 5))
    X[:, 0], y = 1, X[:, 3] > 0
    assert RFE(PenalisedLogisticRegression(kind), n_features_to_select=1).fit(X, y).support_.argmax() == 3
