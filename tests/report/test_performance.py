import numpy as np
import pandas as pd
import pytest

from statcmp.evaluation.curves import record_from_probabilities
from statcmp.report import performance
from statcmp.report.document.plotting import Canvas, line_style

CLASSES = ("well", "ill")


def cohort(n=2000, prevalence=0.3, weights=None):
    rng = np.random.default_rng(0)
    risks = rng.uniform(0, 2 * prevalence, n)
    y = (rng.random(n) < risks).astype(int)
    return record_from_probabilities(y, np.column_stack([1 - risks, risks]), weights=weights)


def drawn(plot):
    plot.draw(axes := Canvas().subplots())
    return axes


def test_outcomes_and_risks_alone_give_every_figure():
    records = {"Published": cohort()}
    figures = [
        performance.roc_figure(records, CLASSES),
        performance.calibration_figure(records),
        performance.decision_figure("decisions", "Decision curve", records, band="Published"),
        performance.risks_figure(records, CLASSES, 0.5),
    ]
    assert all("Published" in figure.svg for figure in figures)
    assert "pointwise 95% band" in figures[2].caption


@pytest.mark.parametrize(("as_in_spss", "first", "n_rows"), [(True, "well", 3), (False, "ill", 2)])
def test_the_classification_table_adds_up_the_weights(as_in_spss, first, n_rows):
    records = {"Published": cohort(10, weights=np.full(10, 3.0))}
    table = performance.classification_table("t", "", records, CLASSES, by="Model", as_in_spss=as_in_spss)
    assert table.frame.to_numpy().sum() == 30
    assert (table.frame.index[0][1], table.frame.columns[0], len(table.cells())) == (first, first, n_rows)


def test_the_metrics_table_labels_and_rounds_each_metric():
    index = ["auc", "calibration_slope"]
    validated = pd.DataFrame({"estimate": [0.8, 0.9], "low": [0.7, 0.75], "high": [0.85, 1.05]}, index)
    columns = {"Apparent": validated[["estimate"]], "Validated": validated}
    assert performance.metrics_table("t", "", validated, columns).cells().to_dict("index") == {
        "AUC": {"Apparent": "0.800", "Validated": "0.800 (0.700 to 0.850)"},
        "Calibration slope": {"Apparent": "0.90", "Validated": "0.90 (0.75 to 1.05)"},
    }


def test_the_calibration_of_a_rare_event_fills_its_axes():
    axes = drawn(performance.calibration_plot({"Published": cohort(prevalence=0.02)}))
    assert axes.lines[1].get_xdata().max() < axes.get_xlim()[1] == axes.get_ylim()[1] < 0.15


def test_the_histograms_lie_beneath_the_calibration_curve():
    axes = drawn(performance.calibration_plot({"Published": cohort()}))
    events, others = (patch.get_data() for patch in axes.patches)
    assert axes.get_ylim()[0] < others.values.min() < others.baseline < events.values.max() < 0
    assert events.values.argmax() > others.values.argmin()


def test_a_model_keeps_its_colour_when_others_are_left_out():
    records = dict.fromkeys([f"m{number}" for number in range(14)], cohort(50))
    figure = performance.decision_figure("decisions", "Decision curves", records, ranking=list(records)[::-1])
    first = drawn(figure.draw).lines[0]
    assert (first.get_label(), first.get_color()) == ("m2", line_style(2)["color"])
