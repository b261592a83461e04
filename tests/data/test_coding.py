import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from statsmodels.stats.weightstats import DescrStatsW

from statcmp.data.coding import Coding, Columns
from statcmp.data.ranges import rounded_range
from statcmp.errors import InputError

FRAME = pd.DataFrame(
    {
        "age": [30, 40, np.nan, 50, 90],
        "site": ["a", "b", None, "b", "new"],
        "smoker": ["no", "no", "yes", "yes", "no"],
        "constant": [1, 1, 1, 1, 7],
    }
)


def fitted(frame, n_train, **options):
    columns = Columns.from_frame(frame)
    values = columns.encode(frame)
    coding = Coding.fit(values[:n_train], columns, **options)
    return coding, pd.DataFrame(coding.transform(values), columns=coding.names)


@pytest.mark.parametrize(
    ("indicators", "names"),
    [
        ("all", ["age", "site[a]", "site[b]", "smoker[no]", "smoker[yes]"]),
        ("compact", ["age", "site[b]", "smoker[yes]"]),
    ],
)
def test_only_what_varies_in_training_gets_a_column(indicators, names):
    assert fitted(FRAME, 4, indicators=indicators)[0].names == names


def test_reference_coding_drops_the_first_level():
    assert fitted(FRAME[["site"]], 5, indicators="reference")[0].names == ["site[b]", "site[new]"]


def test_gaps_and_unseen_levels_take_the_training_mean_or_commonest_level():
    design = fitted(FRAME, 4)[1]
    assert design["age"].tolist() == [-1, 0, 0, 1, 5]
    assert design["site[b]"].tolist() == [0, 1, 1, 1, 1]


@given(st.integers(0, 1000))
def test_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    numbers = np.where(rng.random((60, 3)) < 0.1, np.nan, rng.normal(size=(60, 3)))
    levels = np.resize(list("abc"), 60)[:, None]
    frame = pd.DataFrame(numbers).assign(level=levels[:, 0])
    filled = SimpleImputer().fit(numbers[:40]).transform(numbers)
    ends = np.transpose([rounded_range(column) for column in filled[:40].T])
    expected = np.c_[
        MinMaxScaler().fit(ends).transform(filled), OneHotEncoder().fit_transform(levels).toarray()
    ]
    np.testing.assert_allclose(fitted(frame, 40, rescale="normalized")[1], expected, atol=1e-12)


def test_an_infinity_is_refused_by_name():
    frame = pd.DataFrame({"dose": [1, np.inf]})
    with pytest.raises(InputError, match="'dose' holds an infinite value"):
        Columns.from_frame(frame).encode(frame)


def weighted_cohort(seed, n=150):
    """Encoded rows with gaps, and whole weights that favour old patients and the rarest site."""
    rng = np.random.default_rng(seed)
    age = rng.normal(60, 10, n)
    frame = pd.DataFrame(
        {
            "age": age,
            "pressure": age + rng.normal(0, 15, n),
            "noise": rng.normal(size=n),
            "grade": pd.cut(age + rng.normal(0, 5, n), [0, 55, 65, 200], labels=["low", "middle", "top"]),
            "site": rng.choice(["a", "b", "c"], n, p=[0.5, 0.3, 0.2]),
        }
    )
    weights = rng.integers(1, 4, n) + 2 * (age > 65) + 8 * (frame["site"] == "c").to_numpy()
    columns = Columns.from_frame(frame)
    return np.where(rng.random(frame.shape) < 0.15, np.nan, columns.encode(frame)), columns, weights


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("impute", ["mean", "regression"])
@pytest.mark.parametrize("rescale", ["standardized", "normalized", "none"])
def test_a_row_of_weight_k_counts_as_k_rows(seed, impute, rescale):
    values, columns, weights = weighted_cohort(seed)
    options = {"impute": impute, "rescale": rescale}
    design = Coding.fit(values, columns, weights=weights, **options).transform(values)
    repeated = Coding.fit(values.repeat(weights, axis=0), columns, **options).transform(values)
    np.testing.assert_allclose(design, repeated, atol=1e-10)
    assert not np.allclose(design, Coding.fit(values, columns, **options).transform(values))


def test_a_weighted_imputation_rule_is_that_of_the_repeated_rows():
    values, columns, weights = weighted_cohort(0)
    weighted = Coding.fit(values, columns, weights=weights, impute="regression").rule
    repeated = Coding.fit(values.repeat(weights, axis=0), columns, impute="regression").rule
    for one, other in zip(weighted.regressions, repeated.regressions, strict=True):
        for name, expected in vars(other).items():
            np.testing.assert_allclose(getattr(one, name), expected, atol=1e-10, err_msg=name)


def test_fractional_weights_give_statsmodels_mean_and_standard_deviation():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(50, 2)), rng.uniform(0.1, 2, 50)
    coding = Coding.fit(values, Columns.from_numbers(2), weights=weights)
    expected = DescrStatsW(values, weights, ddof=1)
    np.testing.assert_allclose([coding.center, coding.scale], [expected.mean, expected.std])


def test_a_column_known_only_in_rows_of_tiny_weight_keeps_a_finite_scale():
    values = np.r_[np.arange(12.0), np.full(12, np.nan)][:, None]
    coding = Coding.fit(values, Columns.from_numbers(1), weights=np.repeat([0.01, 1.99], 12))
    assert np.std(np.arange(12)) <= coding.scale[0] <= 2 * np.std(np.arange(12))


def test_a_heavy_weight_does_not_let_one_patient_show_in_the_rule():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"income": [1e3, *rng.normal(size=59)], "job": ["mayor", *["clerk"] * 59]})
    coding, _ = fitted(frame, 60, weights=np.r_[20, np.ones(59)], impute="regression")
    income, job = coding.rule.regressions
    assert not len(income.sources)
    assert job.intercepts[1] == -np.inf
