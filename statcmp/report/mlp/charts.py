"""The perceptron's charts: search path, importance, predicted by observed, ROC, gain and lift."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from statcmp.evaluation.mlp import MLPAnalysis
from statcmp.evaluation.mlp.partition import HOLDOUT, TESTING, TRAINING
from statcmp.report.document.blocks import Figure, Table
from statcmp.report.document.curves import draw_roc, roc_curve
from statcmp.report.document.plots import Plot, legend_on
from statcmp.report.document.plotting import (
    COLORS,
    INK,
    Canvas,
    legend_below,
    line_style,
    reference_line,
    short_labels,
)
from statcmp.stats import auc_interval
from statcmp.stats.samples import Ranking

MAX_CLASSES = 6
MAX_BARS = 30
LONGEST_LABEL = 50
MIN_IN_A_BOX = 5  # a smaller box would show single patients
TENTHS = np.linspace(0, 1, 11)

Pairs = dict[int, tuple[np.ndarray, np.ndarray]]


def search_chart(path: pd.DataFrame) -> Figure:
    def draw(axes: Axes) -> None:
        for position, (number, visits) in enumerate(path.groupby("search")):
            # Pruning and growing each lead away from the start, so the order of sizes is the path.
            walk, style = visits.sort_values("hidden_units"), line_style(position)
            axes.plot(
                "hidden_units", "testing_error", data=walk, marker=".", label=f"Search {number}", **style
            )
        start, chosen = path[path["move"] == "start"], path[path["chosen"]]
        for label, marked, shape, size in ("Start", start, "s", 6), ("Chosen", chosen, "o", 11):
            place = marked["hidden_units"], marked["testing_error"]
            axes.plot(*place, shape, label=label, color=INK, mfc="none", mew=0.8, markersize=size)
        axes.set(xlabel="Hidden units", ylabel="Testing error")
        axes.margins(0.06, 0.08)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend(loc="center left", bbox_to_anchor=(1.01, 0.5))

    alt = "Testing error against hidden units, one line per search, with the lowest point circled."
    return Figure(
        "search_path", "The search for the number of hidden units.", alt=alt, draw=Plot(draw), height=2.7
    )


def importance_chart(analysis: MLPAnalysis) -> Figure:
    importance = analysis.importance["normalized"].rename(index=analysis.dataset.label)
    top = importance[:MAX_BARS]

    def draw(axes: Axes) -> None:
        axes.barh(range(len(top)), top, height=0.7)
        axes.set_yticks(range(len(top)), short_labels(top.index, LONGEST_LABEL))
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_formatter(PercentFormatter())
        axes.set(xlabel="Normalized importance", xlim=(0, 100), ylim=(len(top) - 0.4, -0.6))

    which = (
        f" of the leading {len(top)} of {len(importance):,} predictors" if len(top) < len(importance) else ""
    )
    alt = "A bar for each predictor, longest first."
    return Figure(
        "importance", f"Normalized importance{which}.", alt=alt, draw=Plot(draw), height=0.7 + 0.17 * len(top)
    )


def curves_chart(analysis: MLPAnalysis) -> Figure:
    samples, classes = _samples(analysis), _charted_classes(analysis)

    def draw(canvas: Canvas) -> None:
        grid = canvas.subplots(len(samples), 3, squeeze=False)
        for (name, rows), panels in zip(samples.items(), grid, strict=True):
            for draw_curves, axes in zip(CURVES.values(), panels, strict=True):
                draw_curves(axes, _one_against_rest(analysis, rows, classes))
            panels[0].set_title(name)
        legend_below(canvas, *_key(analysis))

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
    """Those of the holdout, if there is one."""
    sample, rows = _samples(analysis).popitem()

    def draw(kind: str, axes: Axes) -> None:
        pairs, names = _one_against_rest(analysis, rows, _charted_classes(analysis)), _key(analysis)[1]
        CURVES[kind](axes, pairs)
        lines = axes.get_lines()
        legend_on(axes, lines[len(lines) - len(pairs) :], [names[position] for position in pairs])
        axes.set_title(sample)

    return {kind: Plot(partial(draw, kind)) for kind in CURVES}


def _key(analysis: MLPAnalysis) -> tuple[list[Line2D], list[str]]:
    names = [analysis.dataset.classes[label] for label in _charted_classes(analysis)]
    return [Line2D([], [], **line_style(position)) for position in range(len(names))], names


def gains_table(analysis: MLPAnalysis) -> Table:
    classes, tenths = _charted_classes(analysis), [f"{share:.0%}" for share in TENTHS[1:-1]]
    rows = [
        (
            name,
            analysis.dataset.classes[classes[at]],
            auc_interval(*pair).estimate,
            *Ranking.from_scores(*pair).gain_at(TENTHS[1:-1]),
        )
        for name, rows in _samples(analysis).items()
        for at, pair in _one_against_rest(analysis, rows, classes).items()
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
        for (name, rows), axes in zip(samples.items(), panels, strict=True):
            boxes = [_draw_boxes(axes, analysis, rows, classes, at) for at in range(len(classes))]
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


def _samples(analysis: MLPAnalysis) -> dict[str, np.ndarray]:
    """SPSS pools the training and testing cases in its charts; the holdout is set beside them."""
    parts = analysis.partition
    pooled = "Training and testing" if len(parts.rows(TESTING)) else "Training"
    samples = {pooled: parts.rows(TRAINING, TESTING), "Holdout": parts.rows(HOLDOUT)}
    return {name: rows for name, rows in samples.items() if len(rows)}


def _charted_classes(analysis: MLPAnalysis) -> np.ndarray:
    return np.sort(np.argsort(-np.bincount(analysis.dataset.y), kind="stable")[:MAX_CLASSES])


def _classes_note(analysis: MLPAnalysis) -> str:
    if len(analysis.dataset.classes) <= MAX_CLASSES:
        return ""
    return f" The {MAX_CLASSES} largest classes are shown."


def _one_against_rest(analysis: MLPAnalysis, rows: np.ndarray, classes: np.ndarray) -> Pairs:
    """By position among `classes`: membership and probability, if the rows hold members and others."""
    pairs = ((analysis.dataset.y[rows] == label, analysis.probabilities[rows, label]) for label in classes)
    return {position: pair for position, pair in enumerate(pairs) if 0 < pair[0].mean() < 1}


def _draw_roc(axes: Axes, pairs: Pairs) -> None:
    draw_roc(axes, {position: roc_curve(*pair) for position, pair in pairs.items()})


def _draw_gain(axes: Axes, pairs: Pairs) -> None:
    reference_line(axes, [0, 1], [0, 1])
    _draw_by_share(
        axes, TENTHS, {at: Ranking.from_scores(*pair).gain_at(TENTHS) for at, pair in pairs.items()}
    )
    axes.set(ylabel="Gain", ylim=(0, 1.01))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_lift(axes: Axes, pairs: Pairs) -> None:
    shares = TENTHS[1:]
    reference_line(axes, [0, 1], [1, 1])
    _draw_by_share(
        axes, shares, {at: Ranking.from_scores(*pair).gain_at(shares) / shares for at, pair in pairs.items()}
    )
    axes.set(ylabel="Lift", ylim=(0, None))


def _draw_by_share(axes: Axes, shares: np.ndarray, curves: dict[int, np.ndarray]) -> None:
    for position, curve in curves.items():
        axes.plot(shares, curve, marker=".", clip_on=False, **line_style(position))
    axes.set(xlabel="Share of cases", xlim=(0, 1), box_aspect=1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))


CURVES = {"roc": _draw_roc, "gain": _draw_gain, "lift": _draw_lift}


def _draw_boxes(
    axes: Axes, analysis: MLPAnalysis, rows: np.ndarray, classes: np.ndarray, position: int
) -> object:
    """One class's probability within each observed class."""
    y, probability = analysis.dataset.y[rows], analysis.probabilities[rows, classes[position]]
    groups, width = [probability[y == label] for label in classes], 0.7 / len(classes)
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
