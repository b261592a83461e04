from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import statcmp
from statcmp.evaluation.learning_curve import _halve

learning_curve = partial(statcmp.learning_curve, target="y", folds=5, repeats=2, n_jobs=1, progress=False)
MODELS = {"linear": LogisticRegression(), "neighbours": KNeighborsClassifier(15)}


def moons(n=600):
    X, y = make_moons(n, noise=0.3, random_state=0)
    return pd.DataFrame(X, columns=["a", "b"]).assign(y=y)


@pytest.fixture(scope="module")
def curve():
    return learning_curve(moons(), models=MODELS)


def test_each_size_scores_as_scikit_learn_does_on_its_splits(curve):
    table, pipeline = moons(), make_pipeline(StandardScaler(), LogisticRegression())
    for size, folds in _halve(curve.plan, curve.dataset, 0).items():
        splits = [(fold.train, fold.test) for fold in folds]
        expected = cross_val_score(pipeline, table[["a", "b"]], table["y"], cv=splits, scoring="roc_auc")
        assert curve.scores.loc[size, "linear"] == pytest.approx(expected.mean(), abs=1e-3)
    assert curve.scores.index.tolist() == [30, 60, 120, 240, 480]


def test_a_flexible_model_overtakes_and_the_report_says_so(curve, tmp_path):
    assert curve.leaders.iloc[[0, -1]].tolist() == ["linear", "neighbours"]
    assert curve.gains["estimate"].to_dict() == pytest.approx(curve.scores.diff().iloc[-1].to_dict())
    assert "that was linear" in repr(curve)
    assert "figures/learning_curve.svg" in curve.save(tmp_path).files


def test_a_falling_loss_is_a_gain():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 30))
    table = pd.DataFrame(X).add_prefix("x").assign(y=X.sum(axis=1) / 3 + rng.logistic(size=300) > 0)
    found = learning_curve(table, models=LogisticRegression(), metric="log_loss")
    assert found.gains["low"].item() > 0 and repr(found).startswith("More data would probably help")


def test_training_sets_are_nested_and_keep_groups_whole():
    table = moons().assign(patient=np.arange(600) // 4)
    found = learning_curve(table, groups="patient", models="logistic")
    for folds in zip(*_halve(found.plan, found.dataset, 0).values(), strict=True):
        for smaller, larger in pairwise(folds):
            assert set(smaller.train) < set(larger.train) and smaller.test is larger.test
            assert set(np.bincount(smaller.train // 4)) == {0, 4}


def test_a_table_too_small_to_halve_is_refused():
    with pytest.raises(statcmp.InputError, match="rarest class has too few"):
        learning_curve(moons(30), models="logistic")
