from dataclasses import replace

import numpy as np
import pytest

from statcmp.data.coding import Columns
from statcmp.models.folds import Fold, Problem
from statcmp.models.nets import DenseClassifier
from statcmp.models.nets.training import Trainer
from statcmp.models.search import GridSearch, inner_folds
from statcmp.studies.sylhet import SquaredError

FOLDS = [Fold(np.arange(start, start + 150), np.arange(200, 240), start) for start in (0, 25, 50)]
GRID = tuple({"alpha": alpha} for alpha in (1e3, 0.1, 300))
SEARCH = GridSearch(tuple(DenseClassifier(8, dtype="float64", **own) for own in GRID), GRID, SquaredError())


@pytest.fixture
def problem():
    values = np.random.default_rng(0).normal(size=(240, 2))
    return Problem(values, Columns.from_numbers(2), (values.prod(axis=1) > 0) * 1, 2, np.arange(240) // 2)


def test_the_search_refits_its_best_candidate_on_all_training_rows(problem):
    expected = SEARCH.candidates[1].predict_folds(problem, FOLDS)
    for fit, best in zip(SEARCH.predict_folds(problem, FOLDS), expected, strict=True):
        assert fit.details["chosen"] == {"alpha": 0.1}
        np.testing.assert_allclose(fit.probabilities, best.probabilities)


def test_the_search_never_sees_a_test_row(problem):
    values, y = problem.values.copy(), problem.y.copy()
    values[201:], y[200:] = 1e3, 1 - y[200:]
    fits = (SEARCH.predict_folds(own, FOLDS) for own in (problem, replace(problem, values=values, y=y)))
    for fit, other in zip(*fits, strict=True):
        np.testing.assert_array_equal(fit.probabilities[0], other.probabilities[0])


def test_a_net_trains_the_inner_folds_of_many_folds_as_one_stack(problem, monkeypatch):
    sizes, train = [], Trainer._train_stack

    def counting(trainer, problem, setups, schedule):
        sizes.append(len(setups))
        return train(trainer, problem, setups, schedule)

    monkeypatch.setattr(Trainer, "_train_stack", counting)
    SEARCH.predict_folds(problem, FOLDS)
    assert sizes == [9, 9, 9, 3]


def test_inner_folds_partition_the_training_rows_and_keep_clusters_whole(problem):
    folds = inner_folds(problem, FOLDS[1])
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(FOLDS[1].train)
    for fold in folds:
        assert sorted([*fold.train, *fold.test]) == list(FOLDS[1].train)
        assert not set(problem.clusters[fold.train]) & set(problem.clusters[fold.test])
