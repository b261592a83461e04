"""A nomogram, read off its drawing as a reader would, gives the model's risks."""

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy.special import expit, logit

import statcmp


def labels_by_line(axes):
    names, lines = [label.get_text() for label in axes.get_yticklabels()], {}
    for text in axes.texts:
        x, y = text.get_position()
        lines.setdefault(names[round(y)], {})[text.get_text().replace("−", "-")] = x
    return lines


@pytest.mark.parametrize("model", ["splines", {"logistic": {"splines": ["glucose", "weight"]}}])
def test_the_points_give_the_models_risks(patients, model):
    table = patients(400)
    study = statcmp.develop(
        table, target="ill", model=model, resamples=20, repeats=1, n_jobs=1, progress=False
    )
    lines = labels_by_line(study.plot("nomogram", Figure().subplots()))
    _, totals, risks = (lines.pop(name) for name in ("Points", "Total points", "Risk"))
    rng = np.random.default_rng(0)
    drawn = table[:50].assign(**{name: rng.choice(list(marks), 50) for name, marks in lines.items()})
    total = sum(drawn[name].map(marks) for name, marks in lines.items())
    position = np.polyval(np.polyfit(list(map(float, totals)), list(totals.values()), 1), total)
    log_odds = np.polyval(np.polyfit(list(risks.values()), logit(list(map(float, risks))), 1), position)
    numbers = dict.fromkeys(table.select_dtypes("number").columns.intersection(list(lines)), float)
    np.testing.assert_allclose(expit(log_odds), study.model.risk(drawn.astype(numbers)), atol=1e-6)


def test_a_plot_on_the_users_axes_keeps_its_labels(patients):
    figure, axes = pyplot.subplots()
    statcmp.analyse_logistic(patients(), target="ill", n_jobs=1).plot("odds_ratios", axes)
    assert figure.bbox.count_contains(axes.get_tightbbox().corners()) == 4
    pyplot.close(figure)
