import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from statcmp.data.units import Units


def clustered(seed):
    rng = np.random.default_rng(seed)
    return (rng.random(200) < 0.2).astype(int), rng.integers(70, size=200), rng


@given(st.integers(0, 1000), st.integers(2, 10))
def test_a_deal_keeps_clusters_whole_and_gives_each_part_both_classes(seed, n_parts):
    y, clusters, rng = clustered(seed)
    parts = pd.Series(Units.from_outcome(y, clusters).assign_folds(n_parts, rng))
    assert (parts.groupby(clusters).nunique() == 1).all()
    assert pd.Series(y).groupby(parts).nunique().tolist() == [2] * n_parts


@given(st.integers(0, 1000))
def test_a_deal_of_rows_is_even_in_size_and_in_class(seed):
    y, _, rng = clustered(seed)
    counts = pd.crosstab(Units.from_outcome(y, None).assign_folds(7, rng), y, margins=True).iloc[:-1]
    assert (counts.max() - counts.min()).max() <= 1


def test_holding_out_takes_its_share_but_never_a_whole_class():
    y = np.repeat([0, 1, 2], [100, 10, 1])
    held = Units.from_outcome(y, None).hold_out(0.7, np.random.default_rng(0))
    assert np.bincount(y, held).tolist() == [70, 7, 0]
