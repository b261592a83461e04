import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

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
