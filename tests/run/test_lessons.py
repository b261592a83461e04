"""The lessons invite changes, so their figures must stay right when their inputs are changed."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from statcmp.run.templates import notebook_path, read_notebook


def run_lesson(name, changes, monkeypatch):
    """Run a lesson's cells with some of their text replaced, and return their variables."""
    code = "\n".join(
        cell.source for cell in read_notebook(notebook_path(name)).cells if cell.cell_type == "code"
    )
    for old, new in changes.items():
        assert old in code
        code = code.replace(old, new)
    monkeypatch.setattr(plt, "show", lambda: None)
    variables = {}
    exec(code, variables)
    plt.close("all")
    return variables


@pytest.mark.parametrize(("k", "repeats"), [(10, 3), (5, 10), (4, 1)])
def test_the_lesson_on_tests_follows_its_folds_and_repeats(k, repeats, monkeypatch):
    changes = {"200, 10, 10, 400": f"120, {k}, {repeats}, 20", ', "mean concavity"]}': "]}"}
    lesson = run_lesson("learn_tests", changes, monkeypatch)
    differences, pvalues = lesson["differences"], lesson["pvalues"]
    assert lesson["by_hand"] == 1  # the two models are now the same
    assert lesson["claimed"] == pytest.approx(stats.sem(differences, axis=1).mean())
    variance = differences.var(axis=1, ddof=1) * (1 / (k * repeats) + (120 / k) / (120 - 120 / k))
    expected = 2 * stats.t.sf(np.abs(differences.mean(axis=1)) / np.sqrt(variance), k * repeats - 1)
    np.testing.assert_allclose(pvalues[f"corrected t, {repeats} × {k} folds"], expected)
    assert list(pvalues.filter(like="plain"))[-1] == f"plain t, {repeats} × {k} folds"


def test_the_lesson_on_models_takes_more_predictors_and_other_layers(monkeypatch):
    changes = {
        '"mean concavity"]]': '"mean concavity", "mean area"]]',
        "n, m = 3, 2": "n, m = 4, 5",
        "size=(1200, 2)": "size=(300, 2)",
        "max_iter=500": "max_iter=20",
    }
    lesson = run_lesson("learn_models", changes, monkeypatch)
    fit = sm.Logit(lesson["y"], sm.add_constant(lesson["predictors"])).fit(disp=False)
    np.testing.assert_allclose(
        lesson["equation"]["odds ratio"], np.exp(fit.params[1:] * [1, 1, 0.01, 100]), 1e-4
    )
    np.testing.assert_allclose(lesson["vw"](lesson["x"]), lesson["by_hand"])
