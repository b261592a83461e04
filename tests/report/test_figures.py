from xml.etree import ElementTree

import matplotlib.style
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Text

import statcmp
from statcmp.report.document.blocks import Figure
from statcmp.report.document.plots import Interval, Scale, interval_figure
from statcmp.report.document.plotting import STYLE, WIDTH, short_labels


@pytest.fixture
def forest():
    rows = [
        Interval("North", 0.70, 0.60, 0.80, "0.70", heading="Sites", weight=4),
        Interval("South", 0.80, 0.20, 1.40, "0.80", heading="Sites", weight=1),
        Interval("East", np.nan, np.nan, np.nan, "no events", heading="Sites"),
        Interval("Pooled", 0.72, 0.65, 0.79, kind="pooled"),
        Interval("A new site", np.nan, 0.55, 0.90, kind="prediction"),
    ]
    return interval_figure("sites", "By site.", rows, Scale("AUC", cut_at=(0.5, 1)), alt="A forest plot.")


def test_a_forest_plot_shows_weights_cut_intervals_the_pooled_row_and_the_prediction(forest):
    forest.draw(canvas := Canvas())
    axes = canvas.axes[0]
    labels = [label.get_text() for label in axes.get_yticklabels()]
    assert labels == ["Sites", "North", "South", "East", "Pooled", "A new site"]
    north, south = (line.get_markersize() for line in axes.lines if line.get_marker() == "s")
    assert north**2 == pytest.approx(4 * south**2)
    assert [line.get_xdata()[0] for line in axes.lines if line.get_marker() in "<>"] == [0.5, 1]
    assert set(axes.patches[0].get_xy()[:, 0]) == {0.65, 0.72, 0.79}
    assert list(axes.lines[-1].get_xdata()) == [0.55, 0.90]


def test_a_figure_is_drawn_in_the_format_that_a_writer_asks_for(forest):
    assert "no events" in ElementTree.fromstring(forest.svg).itertext()
    assert forest.image("png").startswith(b"\x89PNG")
    assert forest.image("pdf").startswith(b"%PDF")


def test_shortened_labels_show_where_they_differ():
    labels = [f"random forest of depth {depth} with class weights" for depth in (3, 9)]
    first, second, other = short_labels([*labels, "tree"], 20)
    assert ("3" in first, "9" in second, other) == (True, True, "tree")
    assert len(first) <= 20


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.text("ab \n…[1]", max_size=14), max_size=8), st.integers(4, 12))
def test_shortened_labels_are_equal_only_where_the_labels_are(labels, most):
    shown = short_labels(labels, most)
    assert len(set(shown)) == len(set(labels)) == len(set(zip(labels, shown, strict=True)))


def test_a_users_dark_style_does_not_reach_a_figure():
    def drawn():
        figure = Figure("plain", "", alt="", draw=lambda canvas: canvas.subplots().set_title("x"), height=1)
        return figure.svg, figure.png, figure.image("pdf")

    with matplotlib.style.context("dark_background"):
        in_the_dark = drawn()
    assert in_the_dark == drawn()


@pytest.mark.parametrize("n_models", [3, 7, 12, 14])
def test_every_model_has_a_calibration_panel_whose_title_is_whole_and_its_own(n_models):
    rng = np.random.default_rng(0)
    names = [f"Gradient Boosting With {number} Rounds Of Boosting" for number in range(n_models)]
    table = pd.DataFrame(rng.random((80, n_models)), columns=names).assign(ill=[0, 1] * 40)
    report = statcmp.compare_predictions(table, target="ill", predictions=names).report()
    figure = next(figure for figure in report.blocks(Figure) if figure.name == "calibration")
    with matplotlib.style.context(["default", STYLE]):
        figure.draw(canvas := Canvas(figsize=(WIDTH, figure.height), layout="constrained"))
        canvas.draw_without_rendering()
    titles = [text for text in canvas.findobj(Text) if text.get_text().startswith("Gr")]
    assert len({title.get_text() for title in titles}) == n_models
    boxes = [title.get_window_extent() for title in titles]
    assert all(canvas.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
