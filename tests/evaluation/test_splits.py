import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statcmp import InputError
from statcmp.evaluation.designs import TESTS
from statcmp.evaluation.designs.choice import plan_splits


def outcome(*counts):
    return np.repeat(np.arange(len(counts)), counts)


def halves_of(plan):
    """The rows of each half, in order."""
    return [np.r_[fold.train, fold.test] for fold in plan.folds[plan.n_main :: plan.n_half_folds]]


@pytest.mark.parametrize(
    ("counts", "design"),
    [
        ((50, 50), (10, 10, 20, 5)),
        ((100, 10), (10, 10, 20, 5)),
        ((100, 7), (10, 7, 20, 3)),
        ((100, 30, 6), (10, 6, 20, 3)),
        ((100, 5), (10, 5, 0, 0)),
        ((1000, 1000), (10, 10, 20, 5)),
        ((2500, 2500), (4, 10, 20, 5)),
        ((3000, 3000), (3, 10, 10, 5)),
        ((6000, 6000), (1, 10, 10, 5)),
    ],
)
def test_folds_and_repeats_follow_the_documented_rule(counts, design):
    plan = plan_splits(outcome(*counts), None, test="split_half", seed=0)
    assert (plan.n_repeats, plan.n_folds, plan.n_halvings, plan.n_half_folds) == design
    assert plan.too_few_units == (min(counts) < 6)


@given(st.integers(0, 1000), st.integers(2, 4), st.integers(8, 80), st.sampled_from(TESTS))
def test_every_fold_has_every_class_and_cuts_no_cluster(seed, n_classes, n_clusters, test):
    rng = np.random.default_rng(seed)
    y, clusters = rng.integers(n_classes, size=120), rng.integers(n_clusters, size=120)
    for fold in plan_splits(y, clusters, test=test, seed=seed).folds:
        assert set(y[fold.train]) == set(y[fold.test]) == set(y)
        assert set(clusters[fold.train]).isdisjoint(clusters[fold.test])


@pytest.mark.parametrize("clusters", [None, np.arange(90) % 31])
def test_each_repeat_tests_every_row_once_and_halves_share_no_unit(clusters):
    plan = plan_splits(outcome(60, 30), clusters, test="split_half", seed=0)
    for start in range(0, plan.n_main, plan.n_folds):
        tested = np.concatenate([fold.test for fold in plan.folds[start : start + plan.n_folds]])
        assert sorted(tested) == list(range(90))
    units, halves = np.arange(90) if clusters is None else clusters, halves_of(plan)
    for first, second in zip(halves[::2], halves[1::2], strict=True):
        assert sorted([*first, *second]) == list(range(90))
        assert set(units[first]).isdisjoint(units[second])


def test_events_vary_between_halves_as_between_two_studies():
    y = outcome(340, 60)
    plans = [plan_splits(y, None, test="split_half", seed=seed) for seed in range(15)]
    events = [y[half].sum() for plan in plans for half in halves_of(plan)]
    assert np.var(events) == pytest.approx(200 * 0.15 * 0.85 / 2, rel=0.2)


def test_a_table_has_no_more_degrees_of_freedom_than_its_events_or_sites():
    def data_df(y, clusters=None):
        return plan_splits(y, clusters, test="split_half", seed=0).data_df

    assert data_df(outcome(50, 50)) == pytest.approx(98)
    assert data_df(outcome(1000, 8)) == pytest.approx(7, abs=0.2)
    assert data_df(outcome(200, 200), np.arange(400) % 8) == 7


def test_the_corrected_t_uses_the_same_main_folds_and_no_others():
    default, corrected = (plan_splits(outcome(40, 20), None, test=t, seed=3) for t in TESTS[:2])
    assert [f.test.tolist() for f in default.folds[:100]] == [f.test.tolist() for f in corrected.folds]


@pytest.mark.parametrize("test", TESTS)
def test_a_single_event_cannot_be_split(test):
    with pytest.raises(InputError, match="Too few independent cases"):
        plan_splits(outcome(30, 1), None, test=test, seed=0)
