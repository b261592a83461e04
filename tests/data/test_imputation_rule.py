import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from statcmp.data.coding import Columns
from statcmp.data.imputation.rule import MAX_TERMS, Rule


def cohort(n=400, seed=0):
    rng = np.random.default_rng(seed)
    age, height = rng.normal(60, 10, n), rng.normal(170, 8, n)
    weight = 0.3 * age + 0.8 * height + rng.normal(0, 5, n)
    grade = pd.cut(age + rng.normal(0, 3, n), [0, 55, 65, 200], labels=["low", "middle", "top"])
    return pd.DataFrame({"age": age, "height": height, "weight": weight, "grade": grade})


def learnt(frame):
    columns = Columns.from_frame(frame)
    values = columns.encode(frame)
    return Rule.learn(values, columns.is_categorical), values


def test_a_number_is_filled_as_by_scikit_learns_ridge():
    frame = cohort().drop(columns="grade")
    frame.loc[:49, "weight"] = np.nan
    rule, values = learnt(frame)
    X = StandardScaler().fit_transform(values[:, :2])
    expected = Ridge(alpha=2).fit(X[50:], values[50:, 2]).predict(X[:50])
    np.testing.assert_allclose(rule.completed(values)[:50, 2], expected)


def test_a_level_is_filled_as_by_scikit_learns_discriminant():
    frame = cohort(2000)[["age", "grade"]]
    frame.loc[:199, "grade"] = np.nan
    rule, values = learnt(frame)
    expected = LinearDiscriminantAnalysis().fit(values[200:, :1], values[200:, 1]).predict(values[:200, :1])
    filled = rule.completed(values)[:200, 1]
    assert set(filled) == {0, 1, 2}
    assert (filled == expected).mean() > 0.99


def test_an_unseen_level_is_a_gap_even_in_a_column_that_had_none():
    frame = cohort()
    frame["grade"] = frame["grade"].cat.add_categories("new")
    rule, _ = learnt(frame)
    unseen, missing = rule.completed(np.array([[80, np.nan, 160, 3], [80, np.nan, 160, np.nan]]))
    assert unseen.tolist() == missing.tolist()
    assert unseen[3] == 2


def test_columns_that_go_missing_together_do_not_lean_on_each_other():
    frame = cohort().assign(twin=lambda table: table["weight"] * 2)
    frame.loc[:99, ["weight", "twin"]] = np.nan
    assert 4 not in learnt(frame)[0].regressions[2].sources


def test_a_rule_stays_short():
    rng = np.random.default_rng(0)
    rule, _ = learnt(pd.DataFrame(rng.normal(size=(200, 30)) + rng.normal(size=(200, 1))))
    assert {len(regression.sources) for regression in rule.regressions} == {MAX_TERMS}


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(6, 60), st.sampled_from([1e-80, 1, 1e80]))
def test_fills_stay_in_range_and_follow_the_units_and_known_cells_stay(seed, n, unit):
    frame = cohort(n, seed).mask(np.random.default_rng(seed).random((n, 4)) < 0.3)
    rule, values = learnt(frame)
    completed, known = rule.completed(values), ~np.isnan(values)
    assert (completed[known] == values[known]).all()
    for regression in rule.regressions:
        cells = completed[:, regression.column]
        assert regression.low - 1e-9 <= cells.min() <= cells.max() <= regression.high + 1e-9
    other, rescaled = learnt(frame.assign(age=frame["age"] * unit))
    assert other.completed(rescaled) / [unit, 1, 1, 1] == pytest.approx(completed, nan_ok=True)
