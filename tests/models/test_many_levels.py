from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from statcmp.data.coding import Columns
from statcmp.models import stacked
from statcmp.models.catalog import build
from statcmp.models.folds import Fold, Problem
from statcmp.models.threads import single_thread

ROWS = np.arange(400)
# The second fold repeats rows and lacks levels that the first has, so the two differ in width.
FOLDS = [Fold(ROWS[:330], ROWS[330:], 0), Fold(ROWS[150:].repeat(2), ROWS[:150], 1)]
EXACT = {"dtype": "float64", "max_iter": 4}


def wards(n_classes):
    """Two predictors of many levels among small ones, all with gaps."""
    rng = np.random.default_rng(0)
    levels = {"ward": 90, "sex": 2, "surgeon": 50, "stage": 4}
    table = pd.DataFrame({name: rng.integers(count, size=len(ROWS)) for name, count in levels.items()})
    age = rng.normal(size=len(ROWS))
    y = pd.qcut(age + table["ward"] % 2 + rng.normal(size=len(ROWS)), n_classes, labels=False).to_numpy()
    table = table.astype("category").assign(age=age).mask(rng.random((len(ROWS), 5)) < 0.03)
    columns = Columns.from_frame(table)
    return Problem(columns.encode(table), columns, y, n_classes)


@pytest.mark.parametrize("impute", ["mean", "regression"])
def test_the_two_parts_make_up_the_whole_design(impute):
    problem = replace(wards(2), impute=impute)
    codings = [problem.learn_coding(fold.train) for fold in FOLDS]
    for split in stacked.SplitCoding.from_codings(codings, look_up=True):
        assert split.dense.names == ["age", "sex[1]", *(f"stage[{level}]" for level in range(4))]
        design = np.zeros((len(ROWS), split.whole.width))
        design[:, split.dense_columns] = split.dense.transform(problem.values)
        design[ROWS[:, None], split.active_columns(problem.values)] = 1
        np.testing.assert_array_equal(design, split.whole.transform(problem.values))


@pytest.mark.parametrize(
    ("name", "settings", "n_classes"),
    [
        ("dense", EXACT | {"alpha": 1, "batch_size": 100}, 2),
        ("dense", EXACT | {"alpha": 1, "hidden_layer_sizes": (), "early_stopping": True}, 3),
        ("vw", EXACT | {"alpha": 1}, 3),
        ("vb", EXACT | {"alpha": 1, "p": 0}, 2),
        ("mlp", EXACT | {"max_units": 2}, 3),
        ("mlp", EXACT | {"hidden_layer_sizes": (2,), "solver": "mini_batch"}, 2),
    ],
)
def test_looking_weights_up_predicts_what_multiplying_does(name, settings, n_classes, monkeypatch):
    problem, model = wards(n_classes), build(name, settings)
    with single_thread():
        looked_up = model.predict_folds(problem, FOLDS)
        monkeypatch.setattr(stacked, "MANY_LEVELS", 1_000)
        multiplied = model.predict_folds(problem, FOLDS)
    for one, other in zip(looked_up, multiplied, strict=True):
        np.testing.assert_allclose(one.probabilities, other.probabilities, atol=1e-7)
