import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statcmp.data.coding import Columns
from statcmp.data.imputation.chained import impute_chained
from statcmp.errors import InputError


def drawn(frame, y, count=5, partners=None):
    columns = Columns.from_frame(frame)
    values = columns.encode(frame)
    return values, np.array(list(impute_chained(values, columns, y, count, 0, partners or {})))


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 1000), st.integers(8, 80), st.sampled_from([1e-80, 1, 1e80]))
def test_gaps_get_observed_values_and_the_rest_stays(seed, n, unit):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"a": rng.normal(size=n) * unit, "b": rng.choice(list("pqrs"), n), "c": rng.poisson(2, n)}
    )
    frame = frame.assign(twin=frame["c"]).mask(rng.random((n, 4)) < 0.3)
    values, versions = drawn(frame, rng.integers(3, size=n), 2, {0: [1], 1: [0]})
    for cells, completed in zip(values.T, versions.T, strict=True):
        known = ~np.isnan(cells)
        assert (completed[known] == cells[known, None]).all()
        assert np.isin(completed, cells[known]).all() or len(set(cells[known])) < 2


def test_levels_are_drawn_in_their_shares_within_each_class():
    rng = np.random.default_rng(0)
    y, shares = np.repeat([0, 1], 3000), np.array([[0.6, 0.1, 0.3], [0.1, 0.7, 0.2]])
    levels = np.concatenate([rng.choice(list("abc"), 3000, p=own) for own in shares])
    is_gap = np.arange(6000) % 2 == 0
    _, versions = drawn(pd.DataFrame({"level": pd.Series(levels).mask(is_gap)}), y, 10)
    for label, expected in enumerate(shares):
        cells = versions[:, is_gap & (y == label), 0].astype(int).ravel()
        np.testing.assert_allclose(np.bincount(cells) / len(cells), expected, atol=0.03)


def test_a_curve_keeps_its_shape_in_each_class():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], 1000)
    x = rng.normal(0, 1 + y)
    is_gap = np.arange(2000) % 2 == 0
    frame = pd.DataFrame({"x": np.where(is_gap, np.nan, x), "other": rng.normal(size=2000)})
    _, versions = drawn(frame, y, partners={0: ()})
    spreads = [versions[:, is_gap & (y == label), 0].std() for label in (0, 1)]
    np.testing.assert_allclose(spreads, [1, 2], rtol=0.1)


def test_too_many_levels_are_refused_by_name():
    frame = pd.DataFrame({"ward": [None, *map(str, range(60))]})
    with pytest.raises(InputError, match="'ward' has missing values and 60 levels"):
        drawn(frame, np.arange(61) % 2)
