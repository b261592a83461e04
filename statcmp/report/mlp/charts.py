"""The perceptron's charts: search path, importance, predicted by observed, ROC, gain and lift."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from statcmp.evaluation.curves import (
    MODEL,
    TENTHS,
    Records,
    against_rest,
    commonest_classes,
    gain_curve,
    mean_scores,
)
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.mlp.analysis import MLPAnalysis
from statcmp.evaluation.mlp.partition import HOLDOUT, TESTING, TRAINING
from statcmp.report.document.blocks import Figure, Table
from statcmp.report.document.plots import Plot, legend_on
from statcmp.report.document.plotting import COLORS, INK, Canvas, legend_below, line_style, short_labels
from statcmp.report.performance import Lines, draw_gain, draw_lift, draw_roc

MAX_CLASSES = 6
MAX_BARS = 30
MAX_LABEL_LENGTH = 50
MIN_IN_A_BOX = 5  # a smaller box would show single patients
CURVES = {"roc": draw_roc, "gain": draw_gain, "lift": draw_lift}


def search_chart(path: pd.DataFrame) -> Figure:
    def draw(axes: Axes) -> None:
        for position, (number, visits) in enumerate(path.groupby("search")):
            # Pruning and growing each lead away from the start, so the order of sizes is the path.
            walk, style = visits.sort_values("hidden_units"), line_style(position)
            axes.plot(walk["hidden_units"], walk["testing_error"], ".", label=f"Search {number}", **style)
        start, chosen = path[path["move"] == "start"], path[path["chosen"]]
        for label, marked, shape, size in ("Start", start, "s", 6), ("Chosen", chosen, "o", 11):
            place = marked["hidden_units"], marked["testing_error"]
            axes.plot(*place, shape, label=label, color=INK, mfc="none", mew=0.8, markersize=size)
        axes.set(xlabel="Hidden units", ylabel="Testing error")
        axes.margins(0.06, 0.08)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend(loc="center left", bbox_to_anchor=(1.01, 0.5))

    alt = "Testing error against hidden units, one line per search, with the lowest point circled."
    caption = "The search for the number of hidden units."
    return Figure("search_path", caption, alt=alt, draw=Plot(draw), height=2.7)


def importance_chart(analysis: MLPAnalysis) -> Figure:
    importance = analysis.importance["normalized"].rename(index=analysis.dataset.label)
    top = importance[:MAX_BARS]

    def draw(axes: Axes) -> None:
        axes.barh(range(len(top)), top, height=0.7)
        axes.set_yticks(range(len(top)), short_labels(top.index, MAX_LABEL_LENGTH))
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_formatter(PercentFormatter())
        axes.set(xlabel="Normalized importance", xlim=(0, 100), ylim=(len(top) - 0.4, -0.6))

    caption, alt = "Normalized importance.", "A bar for each predictor, longest first."
    if len(top) < len(importance):
        caption = f"Normalized importance of the leading {len(top)} of {len(importance):,} predictors."
    return Figure("importance", caption, alt=alt, draw=Plot(draw), height=0.7 + 0.17 * len(top))


def curves_chart(analysis: MLPAnalysis) -> Figure:
    samples = _samples(analysis)

    def draw(canvas: Canvas) -> None:
        grid = canvas.subplots(len(samples), 3, squeeze=False)
        lines: Lines = {}
        for (name, record), panels in zip(samples.items(), grid, strict=True):
            for draw_curves, axes in zip(CURVES.values(), panels, strict=True):
                lines |= draw_curves(_by_class(analysis, record), axes)
            panels[0].set_title(name)
        legend_below(canvas, list(lines.values()), list(lines))

    return Figure(
        "roc_gain_lift",
        "ROC curve, cumulative gain and lift of each class against the rest. With cases sorted by falling "
        "probability, gain is the share of the class found, and lift is gain over the share of cases. "
        f"Grey lines show chance.{_classes_note(analysis)}",
        alt="For each sample, three panels of curves: ROC, cumulative gain and lift.",
        draw=draw,
        height=0.4 + 2.3 * len(samples),
    )


def curve_plots(analysis: MLPAnalysis) -> dict[str, Plot]:
    """Return the curves of the holdout or, without one, of the cases that built the network."""
    sample, record = _samples(analysis).popitem()

    def draw(kind: str, axes: Axes) -> None:
        legend_on(axes, CURVES[kind](_by_class(analysis, record), axes))
        axes.set_title(sample)

    return {kind: Plot(partial(draw, kind)) for kind in CURVES}


def gains_table(analysis: MLPAnalysis) -> Table:
    tenths = [f"{share:.0%}" for share in TENTHS[1:-1]]
    rows = [
        (sample, label, mean_scores(own, "auc").item(), *gains.iloc[1:-1])
        for sample, record in _samples(analysis).items()
        for label, own in _by_class(analysis, record).items()
        if (gains := gain_curve(own)) is not None
    ]
    frame = pd.DataFrame(rows, columns=["Sample", "Class", "AUC", *tenths]).set_index(["Sample", "Class"])
    caption = "Area under each ROC curve, and cumulative gain in the top tenths of cases."
    return Table("auc_and_gain", caption, frame, dict.fromkeys(tenths, "{:.0%}".format))


def predicted_chart(analysis: MLPAnalysis) -> Figure:
    samples, classes = _samples(analysis), _charted_classes(analysis)
    names = [analysis.dataset.classes[label] for label in classes]
    n_rows = 1 if len(classes) == 2 else len(samples)

    def draw(canvas: Canvas) -> None:
        panels = canvas.subplots(n_rows, len(samples) // n_rows, squeeze=False).flat
        for (name, record), axes in zip(samples.items(), panels, strict=True):
            boxes = [_draw_boxes(axes, record, classes, at) for at in range(len(classes))]
            axes.set_xticks(range(len(names)), short_labels(names, min(96 // len(names), 22)))
            axes.set(title=name, xlabel="Observed class", ylabel="Predicted probability", ylim=(-0.02, 1.02))
        legend_below(canvas, boxes, names)

    caption = (
        "Predicted probability of each class (colour) by observed class. Boxes span the quartiles, and "
        f"whiskers the 5th to the 95th percentile. Groups of fewer than {MIN_IN_A_BOX} cases are left out."
        f"{_classes_note(analysis)}"
    )
    alt = "Box plots of each class's predicted probability, grouped by the observed class."
    return Figure("predicted_by_observed", caption, alt=alt, draw=draw, height=0.7 + 2.1 * n_rows)


def _samples(analysis: MLPAnalysis) -> dict[str, Predictions]:
    """Pool the training and testing cases, as SPSS's charts do, and set the holdout beside them."""
    parts = analysis.partition
    pooled = "Training and testing" if len(parts.rows(TESTING)) else "Training"
    samples = {pooled: parts.rows(TRAINING, TESTING), "Holdout": parts.rows(HOLDOUT)}
    return {name: analysis.record.where(rows) for name, rows in samples.items() if len(rows)}


def _charted_classes(analysis: MLPAnalysis) -> list[int]:
    return sorted(commonest_classes(analysis.dataset.y, MAX_CLASSES))


def _by_class(analysis: MLPAnalysis, record: Predictions) -> Records:
    return {analysis.dataset.classes[at]: against_rest(record, at) for at in _charted_classes(analysis)}


def _classes_note(analysis: MLPAnalysis) -> str:
    if len(analysis.dataset.classes) <= MAX_CLASSES:
        return ""
    return f" The {MAX_CLASSES} largest classes are shown."


def _draw_boxes(axes: Axes, record: Predictions, classes: list[int], position: int) -> object:
    """Draw one class's probability within each observed class, and return a box for the legend."""
    probability = record.models[MODEL].values[:, classes[position]]
    groups, width = [probability[record.y == label] for label in classes], 0.7 / len(classes)
    boxes = axes.boxplot(
        [group if len(group) >= MIN_IN_A_BOX else [] for group in groups],
        positions=np.arange(len(classes)) + (position - (len(classes) - 1) / 2) * width,
        widths=0.8 * width,
        whis=(5, 95),
        showfliers=False,
        showcaps=False,
        patch_artist=True,
        manage_ticks=False,
        boxprops={"facecolor": (COLORS[position], 0.4), "edgecolor": COLORS[position]},
        medianprops={"color": COLORS[position], "linewidth": 1.6},
        whiskerprops={"color": COLORS[position]},
    )
    return boxes["boxes"][0]
