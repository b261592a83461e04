import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import rankdata
from sklearn.metrics import confusion_matrix, precision_recall_curve, roc_auc_score

from statcmp.stats.samples import Ranking, dense_ranks
from statcmp.stats.scoring import confusion_counts


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10_000))
def test_rankings_and_confusions_with_ties_match_scipy_and_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    is_event, scores, folds = np.arange(40) % 3 == 0, rng.normal(size=40).round(1), rng.integers(0, 3, 40)
    assert np.array_equal(dense_ranks(scores), rankdata(scores, "dense") - 1)
    assert np.array_equal(dense_ranks(scores, folds), rankdata(100 * folds + scores, "dense") - 1)
    ranking = Ranking.from_scores(is_event, scores)
    assert ranking.placements(is_event)[is_event].mean() == pytest.approx(roc_auc_score(is_event, scores))
    precision, recall, _ = precision_recall_curve(is_event, scores)
    first_reached = np.flatnonzero(np.diff(recall) < 0)
    assert ranking.precision_at(recall[first_reached]) == pytest.approx(precision[first_reached])
    predicted = rng.integers(0, 3, 40)
    assert np.array_equal(confusion_counts(folds, predicted, 3), confusion_matrix(folds, predicted))


def test_gain_counts_tied_cases_in_part():
    ranking = Ranking.from_scores(np.array([1, 1, 0, 0, 1]), np.array([0.9, 0.5, 0.5, 0.2, 0.1]))
    np.testing.assert_allclose(3 * ranking.gain_at(np.linspace(0, 1, 6)), [0, 1, 1.5, 2, 2, 3])
