import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import statcmp
from statcmp.data.coding import Columns
from statcmp.errors import InputError
from statcmp.models.folds import Fold, Problem
from statcmp.models.logistic import IRLSLogisticRegression
from statcmp.models.logistic.likelihood import Likelihood
from statcmp.models.logistic.separation import separating_direction
from statcmp.stats.newton import maximise


def two_by_two(*counts):
    """Non-events and events at x = 0, then at x = 1."""
    return pd.DataFrame({"x": np.repeat([0, 0, 1, 1], counts)}), np.repeat([0, 1, 0, 1], counts)


def cohort(n=300, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.normal(50, 10, n), "site": rng.choice(list("abc"), n), "noise": rng.normal(size=n)}
    )
    signal = (X["age"].to_numpy() - 50) / 10 + 1.5 * (X["site"] == "b").to_numpy()
    return X, (np.outer(signal, np.linspace(0, 1, n_classes)) + rng.gumbel(size=(n, n_classes))).argmax(
        axis=1
    )


def fit(X, y, sample_weight=None, groups=None, **settings):
    return IRLSLogisticRegression(**settings).fit(X, y, sample_weight, groups)


def problem_of(X, y):
    columns = Columns.from_frame(X)
    return Problem(columns.encode(X), columns, y, y.max() + 1)


@parametrize_with_checks([IRLSLogisticRegression()])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("no", "yes"), (1, 2)])
def test_a_two_by_two_table_has_its_exact_fit_under_any_labels(labels):
    X, y = two_by_two(15, 5, 5, 15)
    model = fit(X, np.array(labels)[y])
    assert model.params_.to_dict() == pytest.approx({"const": -np.log(3), "x": np.log(9)}, abs=1e-12)
    assert_allclose(model.cov_params_, np.array([[4, -4], [-4, 8]]) / 15, atol=1e-12)


def test_factors_and_interactions_match_statsmodels_formulas():
    X, y = cohort()
    reference = smf.logit("y ~ age * C(site, Treatment('b')) + noise", X.assign(y=y)).fit(disp=0)
    model = fit(X, y, interactions=["site * age"], reference_levels={"site": "b"})
    assert list(model.params_.index[[2, 3, 6]]) == ["site[a]", "site[c]", "age*site[c]"]
    order = [0, 3, 1, 2, 6, 4, 5]
    assert_allclose(model.params_, reference.params.iloc[order], atol=1e-8)
    assert_allclose(model.cov_params_, reference.cov_params().iloc[order, order], atol=1e-8)


@pytest.mark.parametrize(("factor", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e7), (1e90, 0)])
def test_a_columns_units_change_only_its_coefficient(factor, shift):
    X, y = cohort()
    plain, moved = fit(X, y), fit(X.assign(age=X["age"] * factor + shift), y)
    units = np.array([factor, 1, 1, 1])
    assert_allclose(moved.params_.iloc[1:] * units, plain.params_.iloc[1:], rtol=1e-8)
    assert_allclose(
        moved.cov_params_.iloc[1:, 1:] * np.outer(units, units), plain.cov_params_.iloc[1:, 1:], rtol=1e-7
    )


def test_multinomial_matches_statsmodels():
    X, y = cohort(n_classes=3)
    reference = sm.MNLogit(y, sm.add_constant(X[["age", "noise"]])).fit(disp=0)
    model = fit(X[["age", "noise"]], y)
    assert_allclose(model.params_.loc[2], reference.params[1], atol=1e-8)
    assert_allclose(model.cov_params_, reference.cov_params(), atol=1e-8)


@pytest.mark.parametrize(("n_classes", "firth"), [(2, False), (2, True), (3, False)])
def test_frequency_weights_equal_repeated_rows(n_classes, firth):
    X, y = cohort(n_classes=n_classes)
    X.loc[::9, "age"] = np.nan
    weights = np.arange(len(y)) % 4
    rows = np.repeat(np.arange(len(y)), weights)
    weighted, repeated = fit(X, y, weights, firth=firth), fit(X.iloc[rows], y[rows], firth=firth)
    assert_allclose(weighted.params_, repeated.params_, atol=1e-7)
    assert_allclose(weighted.cov_params_, repeated.cov_params_, atol=1e-7)


@pytest.mark.parametrize("weight", [1 / 300, 1e9])
def test_a_common_weight_leaves_the_estimates_alone(weight):
    X, y = cohort()
    assert_allclose(fit(X, y, np.full(len(y), weight)).params_, fit(X, y).params_, atol=1e-9)


def test_aliased_and_constant_columns_are_named_and_dropped():
    X, y = two_by_two(15, 5, 5, 15)
    model = fit(X.assign(copy=3 - 2 * X["x"], flat=7.0), y)
    assert model.aliased_ == ("copy", "flat")
    assert (model.params_["x"], model.cov_params_.loc["x", "x"] ** 0.5) == pytest.approx((2.197225, 0.730297))


def test_quasi_separation_gets_firths_fit_which_adds_a_half_to_each_cell():
    model = fit(*two_by_two(12, 8, 0, 6))
    assert (model.method_, model.separated_) == ("firth", ("x",))
    assert_allclose(model.params_, [np.log(8.5 / 12.5), np.log(6.5 / 0.5 * 12.5 / 8.5)], atol=1e-9)


def test_complete_separation_matches_logistf():
    model = fit(np.arange(1, 11)[:, None], np.arange(10) >= 5)
    assert_allclose(model.params_, [-5.338572631290413, 0.9706495693255296], atol=1e-7)
    assert_allclose(np.diag(model.cov_params_) ** 0.5, [3.3227122780720495, 0.5765408351384497], atol=1e-7)


def test_a_reference_level_with_one_outcome_is_separation():
    X, y = cohort()
    assert fit(X, np.where(X["site"] == "a", 0, y)).separated_ == ("site",)


def test_quasi_separation_by_a_difference_names_both_columns():
    X, y = cohort()
    X["repeat"] = X["age"] + 5 * y * (np.arange(len(y)) < 30)
    assert fit(X, y).separated_ == ("age", "repeat")


def test_an_extreme_value_is_not_separation():
    X, y = cohort()
    X.loc[y.argmax(), "age"] = 1e6
    model = fit(X, y)
    assert model.method_ == "maximum_likelihood"
    assert_allclose(model.params_, fit(X.drop(y.argmax()), np.delete(y, y.argmax())).params_, rtol=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_separation_is_found_exactly_when_no_positive_weights_balance_the_rows(seed):
    rng = np.random.default_rng(seed)
    n, n_classes = rng.integers(8, 30), 2 + seed % 2
    X, y = rng.integers(0, 3, (n, 3)).astype(float), rng.permutation(np.arange(n) % n_classes)
    design, classes = np.column_stack([np.ones(n), X]), np.eye(n_classes)
    pairs = [
        np.kron(classes[own] - rival, row) for row, own in zip(design, y, strict=True) for rival in classes
    ]
    # Stiemke's theorem of the alternative.
    overlaps = linprog(
        np.zeros(len(pairs)), A_eq=np.transpose(pairs), b_eq=np.zeros(4 * n_classes), bounds=(1, None)
    ).success
    assert bool(fit(X, y).separated_) != overlaps
    assert (separating_direction(Likelihood(design, y, n_classes, np.ones(n))) is None) == overlaps


def test_firths_fit_converges_on_nearly_collinear_columns():
    X, y = load_breast_cancer(return_X_y=True)
    rng = np.random.default_rng(0)
    X = np.column_stack([X, X[:, :3] + 3e-4 * X[:, :3].std(axis=0) * rng.normal(size=(len(y), 3))])
    for rows in (rng.permutation(len(y))[:200] for _ in range(20)):
        model = fit(X[rows], y[rows])
        assert model.method_ == "firth"
        assert model.score(X, y) > 0.8


def test_separated_classes_get_scikit_learns_ridge():
    X, y = load_iris(return_X_y=True)
    model = fit(X, y)
    reference = LogisticRegression(tol=1e-12, solver="newton-cg").fit(scale(X), y)
    assert (model.method_, model.separated_) == ("ridge", ("x2", "x3"))
    assert_allclose(model.predict_proba(X), reference.predict_proba(scale(X)), atol=1e-7)


@pytest.mark.parametrize("width", [100, 1600])
def test_more_columns_than_rows_get_the_ridge_on_every_column(width):
    X = np.random.default_rng(0).normal(size=(30, width))
    y = X[:, -1] > 0
    model = fit(X, y)
    assert (model.method_, model.aliased_) == ("ridge", ())
    assert_allclose(
        model.predict_proba(X),
        LogisticRegression(tol=1e-10).fit(scale(X), y).predict_proba(scale(X)),
        atol=1e-3,
    )


@pytest.mark.parametrize("selection", ["forward", "backward"])
@pytest.mark.parametrize("removal", ["wald", "lr", "conditional"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_selection_keeps_the_real_terms_whole(selection, removal, n_classes):
    X, y = cohort(n_classes=n_classes)
    model = fit(X, y, selection=selection, removal=removal, p_enter=0.01, p_remove=0.02)
    assert model.selected_ == ("age", "site")
    assert_allclose(model.params_, fit(X[["age", "site"]], y).params_, atol=1e-9)


def test_kept_terms_survive_selection():
    assert fit(*cohort(), selection="backward", keep=["noise"]).selected_ == ("age", "site", "noise")


def test_wald_selection_keeps_a_separating_term():
    assert fit(*two_by_two(20, 10, 0, 15), selection="backward", removal="wald").selected_ == ("x",)


@pytest.mark.parametrize("selection", ["forward", "backward"])
def test_copies_in_a_group_lend_selection_no_evidence(selection):
    X, y = cohort()
    rows = np.repeat(np.arange(len(y)), 50)
    assert "noise" in fit(X.iloc[rows], y[rows], selection=selection).selected_
    assert "noise" not in fit(X.iloc[rows], y[rows], groups=rows, selection=selection).selected_


@given(st.integers(0, 1000), st.sampled_from([2, 3]), st.sampled_from(["enter", "forward"]))
def test_a_fold_equals_a_fit_on_its_training_rows_alone(seed, n_classes, selection):
    X, y = cohort(60, n_classes, seed)
    X.loc[::7, "age"], X.loc[55, "site"] = np.nan, "unseen"
    model, fold = IRLSLogisticRegression(selection=selection), Fold(np.arange(50), np.arange(50, 60), 0)
    problem = problem_of(X, y)
    values = problem.values.copy()
    values[56:, 0] = 1e6
    (fitted,) = model.predict_folds(replace(problem, values=values, y=np.append(y[:50], y[:10])), [fold])
    assert_allclose(fitted.probabilities[:6], model.fit(X[:50], y[:50]).predict_proba(X[50:56]), atol=1e-6)


def test_details_say_only_what_applies():
    X, y = cohort()
    fold = Fold(np.arange(250), np.arange(250, 300), 0)

    def details(frame, **settings):
        return IRLSLogisticRegression(**settings).predict_folds(problem_of(frame, y), [fold])[0].details

    assert details(X) == {}
    assert details(X.assign(leak=y, twice=2 * X["age"])) == {"separated": ("leak",), "aliased": ("twice",)}
    assert details(X, selection="forward") == {"selected": ("age", "site")}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"selection": "foward"}, "Did you mean 'forward'"),
        ({"interactions": ["age*sight"]}, "Did you mean 'site'"),
        ({"interactions": "age*site"}, "must be a list"),
        ({"keep": ["nois"]}, "Did you mean 'noise'"),
        ({"reference_levels": {"age": 1}}, "no reference level"),
        ({"reference_levels": {"site": "z"}}, "Choose from 'a', 'b', 'c'"),
        ({"p_enter": 0.2}, "at most p_remove"),
        ({"p_enter": "a"}, "between 0 and 1"),
        ({"keep": None}, "a list of names"),
        ({"reference_levels": "white"}, "a dict"),
        ({"firth": "no"}, "True or False"),
    ],
)
def test_bad_settings_get_one_clear_line(settings, message):
    with pytest.raises(InputError, match=message):
        fit(*cohort(), **settings)


def test_torch_is_never_imported():
    code = "import sys, statcmp.evaluation.logistic.analysis; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_maximum_is_reached_from_where_the_curvature_is_singular():
    X = np.column_stack([np.ones(42), np.r_[np.zeros(40), 1, 1]])
    likelihood = Likelihood(X, np.arange(42) % 2, 2, np.ones(42))
    assert_allclose(maximise(likelihood, np.array([0.0, 800.0])).beta, 0, atol=1e-8)


def test_no_fold_of_the_cervical_table_stops_a_comparison(shared):
    path, tests = shared("data/risk_factors_cervical_cancer.csv"), ["Hinselmann", "Schiller", "Citology"]
    unknown = {f"STDs: Time since {which} diagnosis": "blank = missing" for which in ("first", "last")}
    result = statcmp.compare(
        path, target="Biopsy", exclude=tests, substitutions=unknown, models=["logistic"], n_jobs=1
    )
    assert 0.4 < result.scores.loc["logistic", "auc"] < 0.75


def test_a_number_may_be_squared_but_a_category_may_not():
    X = pd.DataFrame({"age": np.arange(40.0), "sex": ["f", "m"] * 20})
    y = [0, 1, 1, 0, 1] * 8
    assert "age*age" in IRLSLogisticRegression(interactions=["age*age"]).fit(X, y).params_
    with pytest.raises(InputError, match="repeats a categorical predictor"):
        IRLSLogisticRegression(interactions=["sex*sex"]).fit(X, y)
