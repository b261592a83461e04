from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics

from statcmp.evaluation import curves
from statcmp.evaluation.curves import MODEL, record_from_probabilities


def record_of(y, risks, weights=None):
    return record_from_probabilities(np.asarray(y), np.column_stack([1 - risks, risks]), weights=weights)


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    risks = rng.beta(2, 4, 300).round(2)
    return (rng.random(300) < risks).astype(int), risks, rng.integers(1, 5, 300)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_area_under_the_roc_curve_is_the_auc(cohort, is_weighted):
    y, risks, counts = cohort
    weights = counts * (1 + 3 * risks) if is_weighted else None
    curve = curves.roc_curve(record_of(y, risks, weights))
    expected = metrics.roc_auc_score(y, risks, sample_weight=weights)
    assert np.trapezoid(curve, curve.index) == pytest.approx(expected, abs=0.002)


def test_precision_is_read_where_each_recall_is_first_reached():
    precision = curves.precision_curve(record_of([1, 0, 1, 0], np.array([0.4, 0.3, 0.2, 0.1])))
    assert precision.iloc[[0, 100, 101, 200]].tolist() == pytest.approx([1, 1, 2 / 3, 2 / 3])


def test_a_perfect_ranking_finds_every_event_at_the_prevalence():
    record = record_of([1, 1] + [0] * 8, np.linspace(0.9, 0.1, 10))
    assert_allclose(curves.gain_curve(record)[:0.31], [0, 0.5, 1, 1])
    assert_allclose(curves.lift_curve(record).iloc[[0, 1, -1]], [5, 5, 1])


@pytest.mark.parametrize(
    "compute",
    [
        lambda record: record.prevalence,
        curves.roc_curve,
        curves.precision_curve,
        curves.gain_curve,
        curves.grouped_calibration,
        curves.decision_thresholds,
        curves.risk_histograms,
        curves.mean_scores,
        lambda record: curves.benefit_of_treating_all(record, 0.2),
        lambda record: curves.confusion_matrix(record, ["no", "yes"]),
    ],
)
def test_a_whole_weight_counts_as_so_many_rows(cohort, compute):
    y, risks, counts = cohort
    repeated = record_of(y.repeat(counts), risks.repeat(counts))
    repeated = replace(repeated, clusters=np.arange(len(y)).repeat(counts))
    assert_allclose(compute(record_of(y, risks, counts.astype(float))), compute(repeated))


def test_sparse_bins_of_a_histogram_are_pooled_or_left_out():
    risks = np.array([0.1, 0.3, 0.3, 0.5, 0.5, 0.5, 0.5, 0.9, 0.9, 0.9, 0.9])
    record, edges = record_of([0] * 8 + [1] * 3, risks), np.linspace(0, 1, 6)
    assert_allclose(curves.risk_histograms(record, edges), [[1.5, 1.5, 4, 0, 0], [0, 0, 0, 0, 3]])
    one_patient = replace(record, clusters=np.arange(11).clip(max=8))
    assert not curves.risk_histograms(one_patient, edges)[1].any()


@given(st.lists(st.tuples(st.integers(0, 1), st.floats(0, 1)), min_size=1, max_size=60))
def test_no_bar_of_a_histogram_stands_for_fewer_than_three_patients(patients):
    y, risks = map(np.array, zip(*patients, strict=True))
    for label, heights in enumerate(curves.risk_histograms(record_of(y, risks))):
        bars = [sum(run) for _, run in groupby(heights)]
        assert all(bar == 0 or bar > 2.999 for bar in bars)
        assert sum(bars) <= (y == label).sum() + 1e-9


def test_the_confusion_matrix_is_scikit_learns_and_counts_a_repeated_row_once(cohort):
    y, risks, counts = cohort
    twice = record_of(np.tile(y, 2), np.tile(risks, 2), np.tile(counts, 2))
    twice = replace(twice, rows=twice.rows % len(y), folds=twice.rows // len(y))
    expected = metrics.confusion_matrix(y, risks >= 0.5, sample_weight=counts)
    assert_allclose(curves.confusion_matrix(twice, ["no", "yes"]), expected)


def test_a_fold_without_events_and_a_model_without_scores_give_no_curve(cohort):
    y, risks, _ = cohort
    longer = record_of(np.append(y, [0, 0]), np.append(risks, [0.9, 0.8]))
    longer = replace(longer, folds=(longer.rows >= len(y)).astype(int))
    pd.testing.assert_series_equal(curves.roc_curve(longer), curves.roc_curve(record_of(y, risks)))
    assert curves.roc_curve(longer.where(longer.folds == 1)) is None
    assert (
        curves.roc_curve(replace(longer, models={MODEL: replace(longer.models[MODEL], kind="labels")}))
        is None
    )


@pytest.mark.parametrize(("n_events", "last"), [(1, 0.2), (10, 0.5), (50, 0.95)])
def test_the_decision_curves_thresholds_follow_the_prevalence(n_events, last):
    record = record_of(np.arange(100) < n_events, np.full(100, 0.5))
    assert_allclose(curves.decision_thresholds(record), np.arange(0, last + 0.005, 0.01))


def test_the_band_of_a_decision_curve_changes_no_estimate():
    record, thresholds = record_of([1, 1, 0, 0] * 5, np.tile([0.9, 0.4, 0.6, 0.1], 5)), np.array([0.2, 0.5])
    plain, banded = (curves.decision_curve(record, thresholds, with_band=band) for band in (False, True))
    assert_allclose(plain, [[(2 - 1 / 4) / 4, (2 - 2 / 4) / 4], [0, 0]])
    pd.testing.assert_frame_equal(banded[plain.columns], plain)
    assert (banded["low"] < plain["net_benefit"]).all()
