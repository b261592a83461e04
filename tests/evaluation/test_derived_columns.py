"""A column that others determine is not estimable, with gaps or without."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import statcmp
from statcmp.data.coding import Columns
from statcmp.data.derived import fill_from_dependencies, find_linear_dependencies

QUICK = {"target": "y", "n_jobs": 1, "progress": False}
develop = partial(statcmp.develop, folds=2, repeats=1, resamples=20, **QUICK)
logistic = partial(statcmp.analyse_logistic, reference="first", **QUICK)
MULTIPLE = {"impute": "multiple", "n_imputations": 3}
NAMED = "'pulse_pressure' is determined exactly by 'sbp', 'dbp'."


def pressures(share_missing=0.0, n=300):
    rng = np.random.default_rng(0)
    sbp, dbp = rng.normal(135, 17, n).round(), rng.normal(80, 11, n).round()
    y = (0.04 * (sbp - 135) - 0.03 * (dbp - 80) + rng.logistic(size=n) > 0) * 1
    dbp[rng.random(n) < share_missing] = np.nan
    return pd.DataFrame({"sbp": sbp, "dbp": dbp, "pulse_pressure": sbp - dbp, "y": y})


def hospitals(share_missing=0.0, n=300):
    rng = np.random.default_rng(0)
    hospital = pd.Series(rng.choice(list("abcdef"), n))
    region = hospital.map(
        dict(zip("abcdef", ["west", "west", "north", "north", "east", "east"], strict=True))
    )
    table = pd.DataFrame({"region": region, "hospital": hospital}).mask(rng.random((n, 2)) < share_missing)
    return table.assign(age=rng.normal(size=n), y=(rng.logistic(size=n) + (hospital > "c") > 0.5) * 1)


def known(table):
    columns = Columns.from_frame(table)
    values = columns.encode(table)
    return values, columns.with_known(identities=find_linear_dependencies(values, columns))


def messages(result):
    return " ".join(finding.message for finding in result.findings)


def test_an_identity_is_found_where_no_row_is_complete():
    rng = np.random.default_rng(1)
    others = pd.DataFrame(rng.normal(size=(300, 30))).add_prefix("x").mask(rng.random((300, 30)) < 0.4)
    [identity] = known(others.join(pressures(0.3)))[1].identities
    assert identity.weights == pytest.approx(
        {("sbp", None): 1, ("dbp", None): -1, ("pulse_pressure", None): -1}
    )


def test_columns_that_only_seem_tied_in_their_complete_rows_are_not():
    table = pressures()[["sbp"]].assign(smoker=["no", "yes"] * 150, rare=np.arange(300) % 100 == 1)
    table = table.assign(cigarettes=(table["sbp"] % 7).where(table["smoker"] == "yes"))
    table.loc[:2, "troponin"], table.loc[:2, "ferritin"] = [1, 2, 3], [2, 4, 6]
    assert known(table)[1].identities == ()


@pytest.mark.parametrize(("table", "name"), [(pressures(), "dbp"), (hospitals(), "region")])
def test_a_gap_that_an_identity_settles_is_worked_out(table, name):
    values, columns = known(table)
    with_gaps = columns.encode(table.assign(**{name: table[name].mask(table.index % 3 == 0)}))
    assert_allclose(fill_from_dependencies(with_gaps, columns), values)


@pytest.mark.parametrize("settings", [{}, MULTIPLE])
def test_logistic_gives_what_it_would_without_the_derived_column(settings):
    table = pressures(0.3)
    result, without = logistic(table, **settings), logistic(table, exclude="pulse_pressure", **settings)
    assert_allclose(result.coefficients[["B", "SE"]], without.coefficients[["B", "SE"]], rtol=1e-6)
    assert NAMED in messages(result)
    assert "not estimable" in str(result.report()["equation"])


@pytest.mark.parametrize("settings", [{}, MULTIPLE])
def test_logistic_keeps_the_hospitals_and_not_their_regions(settings):
    result = logistic(hospitals(0.1), **settings)
    assert result.model.aliased_ == ("region[north]", "region[west]")
    assert "'region' is determined exactly by 'hospital'." in messages(result)


def test_selection_never_holds_a_column_with_all_its_sources():
    model = {"logistic": {"selection": "forward", "p_enter": 0.98, "p_remove": 0.99}}
    assert len(develop(pressures(0.3), model=model).model.estimator_.selected_) == 2


@pytest.mark.parametrize("model", ["logistic", "splines", "lasso"])
@pytest.mark.parametrize(
    ("share", "settings"), [(0, {}), (0.3, {}), (0.3, {"impute": "regression"}), (0.3, MULTIPLE)]
)
def test_develop_gives_the_derived_column_no_effect(model, share, settings):
    study = develop(pressures(share), model=model, **settings)
    assert study.odds_ratios["odds_ratio"].isna().tolist() == [False, False, True]
    assert set(study.effects.index) == {"sbp", "dbp"}
    assert NAMED in messages(study)
    assert "not estimable" in str(study.report()["results"])


@pytest.mark.parametrize("model", ["logistic", {"ridge": {"alpha": 1e-6}}])
def test_the_sources_odds_ratios_are_those_of_a_model_without_the_derived_column(model):
    table = pressures()
    ratios = develop(table, model=model).odds_ratios.loc[["sbp", "dbp"]]
    b = sm.Logit(table["y"], sm.add_constant(table[["sbp", "dbp"]])).fit(disp=False).params[1:]
    assert_allclose(ratios["odds_ratio"], np.exp(b * (ratios["value"] - ratios["against_value"])), rtol=1e-4)

    table = hospitals()
    ratios = develop(table, model=model).odds_ratios["odds_ratio"]
    design = pd.get_dummies(table[["hospital", "age"]], drop_first=True).astype(float)
    b = sm.Logit(table["y"], sm.add_constant(design)).fit(disp=False).params
    assert_allclose(ratios["hospital"], np.exp(b.filter(like="hospital")), rtol=1e-4)
    assert ratios["region"].isna().all()


@pytest.mark.parametrize("model", ["logistic", "ridge"])
def test_a_level_that_two_columns_share_leaves_their_other_levels_estimable(model):
    table = hospitals().assign(region=np.resize(["east", "north", "west"], 300))
    table.loc[table["hospital"] == "f", "region"] = "zone f"
    study = develop(table, model=model)
    assert study.odds_ratios.query("odds_ratio.isna()")["level"].tolist() == ["zone f", "f"]
    assert "A level of 'region' is determined exactly by 'hospital'." in messages(study)


def test_another_model_shows_no_effect_of_a_column_that_cannot_vary_alone():
    table = pressures().assign(age=np.arange(300) % 50)
    assert set(develop(table, model="naive_bayes").effects.index) == {"age"}
    assert develop(pressures(), model="naive_bayes").report()["effects"]
