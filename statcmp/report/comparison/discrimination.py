"""The models' ROC and precision-recall curves."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from statcmp.evaluation.comparison.result import Comparison
from statcmp.report.document import curves
from statcmp.report.document.blocks import Figure
from statcmp.report.document.plots import Plot, legend_on
from statcmp.report.document.plotting import (
    Canvas,
    legend_below,
    line_style,
    panel_height,
    panels,
    short_labels,
)

MOST_CLASSES_DRAWN = 9


def _mean_curves(result: Comparison, curve: curves.Curve, event: int) -> dict[int, np.ndarray]:
    stored = result.predictions
    return {
        position: curves.mean_over_folds(curve, stored.y == event, output.values[:, event], stored.folds)
        for position, output in enumerate(stored.models.values())
        if output.kind != "labels"
    }


def _events(result: Comparison) -> list[int]:
    """The classes that were tested, the commonest first."""
    counts = np.bincount(result.predictions.y)
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()


def curves_figure(result: Comparison) -> Figure:
    averaged = f", averaged over the {result.plan.parts}" if result.plan.is_cross_validation else ""
    if result.dataset.is_binary:
        caption = f"ROC and precision-recall curves{averaged}. Grey lines show a model that guesses."
        alt = "ROC curves and precision-recall curves, one line per model."
        return Figure("roc", caption, alt=alt, draw=partial(_draw_binary_curves, result), height=3.6)
    events = sorted(_events(result)[:MOST_CLASSES_DRAWN])
    which = (
        "each class" if len(events) == len(result.dataset.classes) else f"the {len(events)} commonest classes"
    )
    return Figure(
        "roc",
        f"ROC curves of {which} against the rest{averaged}.",
        alt="One panel of ROC curves per class, one line per model.",
        draw=partial(_draw_class_curves, result, events),
        height=panel_height(len(events)) + 0.3,
    )


def curve_plots(result: Comparison) -> dict[str, Plot]:
    if result.scores["auc"].isna().all():
        return {}
    if result.dataset.is_binary:
        return {
            "roc": _with_legend(result, partial(_draw_roc, result, [1])),
            "precision_recall": _with_legend(result, partial(_draw_precision, result)),
        }
    events, classes = _events(result), result.dataset.classes
    kinds = {"roc": events} | {f"roc:{classes[event]}": [event] for event in events}
    return {kind: _with_legend(result, partial(_draw_roc, result, own)) for kind, own in kinds.items()}


def _with_legend(result: Comparison, draw_curves: Callable[[Axes], None]) -> Plot:
    def draw(axes: Axes) -> None:
        draw_curves(axes)
        names = _key(result)[1]
        legend_on(axes, axes.get_lines()[-len(names) :], names)

    return Plot(draw)


def _key(result: Comparison) -> tuple[list[Line2D], list[str]]:
    """A line and a name for each model that has curves."""
    models = enumerate(result.predictions.models.items())
    names = {position: name for position, (name, output) in models if output.kind != "labels"}
    return [Line2D([], [], **line_style(position)) for position in names], list(names.values())


def _draw_roc(result: Comparison, events: list[int], axes: Axes) -> None:
    """Of several classes the mean curve, as the AUC is their mean."""
    by_class = [_mean_curves(result, curves.roc_curve, event) for event in events]
    curves.draw_roc(axes, {at: np.mean([own[at] for own in by_class], axis=0) for at in by_class[0]})


def _draw_precision(result: Comparison, axes: Axes) -> None:
    curves.draw_precision(axes, _mean_curves(result, curves.precision_curve, 1), result.predictions.y.mean())


def _draw_binary_curves(result: Comparison, canvas: Canvas) -> None:
    left, right = canvas.subplots(1, 2)
    _draw_roc(result, [1], left)
    _draw_precision(result, right)
    legend_below(canvas, *_key(result))


def _draw_class_curves(result: Comparison, events: list[int], canvas: Canvas) -> None:
    titles = short_labels(result.dataset.classes, 24)
    for axes, event in zip(panels(canvas, len(events)), events, strict=True):
        _draw_roc(result, [event], axes)
        axes.set_title(titles[event])
    legend_below(canvas, *_key(result))
