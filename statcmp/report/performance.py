"""The tables and figures of performance that all reports share.

They take records of predictions by name (see `evaluation.curves`), so the same blocks show several models,
one model's apparent and held-out predictions, the samples of a partition, or the classes of an outcome.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from statcmp.data.names import MIN_CELL_COUNT
from statcmp.evaluation import curves
from statcmp.evaluation.clinical import BOUNDS, CALIBRATION, ICI, INTERCEPT
from statcmp.evaluation.curves import Records
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.report.document import wording
from statcmp.report.document.blocks import MAX_COLUMNS_SHOWN, Figure, Table
from statcmp.report.document.plots import Plot, legend_on
from statcmp.report.document.plotting import (
    COLORS,
    GREY,
    INK,
    Canvas,
    legend_below,
    line_style,
    panel_height,
    panels,
    reference_line,
    short_labels,
)
from statcmp.stats.metrics import METRICS, Metric

APPARENT = "Apparent"
CALIBRATION_LABELS = CALIBRATION | {INTERCEPT: "Calibration intercept"}
ICI_LABEL = "Integrated calibration index"
CALIBRATION_NOTE = (
    "Ideally the calibration slope and observed/expected events are 1, and the intercept (with the slope "
    "fixed at 1) is 0. A slope below 1 means that risks are too extreme; an intercept below 0, that they are "
    "too high. The integrated calibration index (ICI) is the mean distance of the risks from the smoothed "
    "curve. Chance alone keeps it above 0, so it has no interval."
)
SPARSE_BINS = f"Bins of fewer than {MIN_CELL_COUNT} patients are pooled or left out."
HISTOGRAM_NOTE = f"Beneath is the distribution of the risks in each outcome. {SPARSE_BINS}"
HISTOGRAM_REACH = 0.1  # of the tallest bar under a calibration curve, as a share of the axes' range
MIRRORED = ((1, 1, COLORS[1]), (0, -1, GREY))  # each outcome's label, direction and colour
MAX_CLASSES_DRAWN = 9
MAX_LINES = 12  # that one legend can tell apart
PANELS_ACROSS, TITLES_ACROSS = 5, 60  # the second counts the characters in a row of panels

Lines = dict[str, Any]  # what was drawn, by its name in the legend
CalibrationCurve = Callable[[Predictions], pd.DataFrame]


def metrics_table(
    name: str,
    caption: str,
    frame: pd.DataFrame,
    columns: Mapping[str, pd.DataFrame],
    *,
    note: str = "",
    metrics: Mapping[str, Metric] = METRICS,
) -> Table:
    """Show a row for each metric and a column for each entry of `columns`, and save `frame`.

    An entry has a row for each metric, with its estimate and perhaps its low and high.
    """
    labels = CALIBRATION_LABELS | {ICI: ICI_LABEL} | {key: metric.label for key, metric in metrics.items()}

    def cell(row: pd.Series) -> str:
        estimate, low, high = row
        text = wording.with_interval(estimate, low, high, 2 if row.name in CALIBRATION_LABELS else 3)
        return text.replace(" (", "\n(") if len(columns) > 2 else text

    cells = {heading: own.reindex(columns=BOUNDS).apply(cell, axis=1) for heading, own in columns.items()}
    shown = pd.DataFrame(cells).rename(index=labels).rename_axis("Metric")
    return Table(name, caption, frame, note=note, shown=shown)


def classification_table(
    name: str,
    caption: str,
    records: Records,
    classes: Sequence[str],
    *,
    by: str,
    note: str = "",
    as_in_spss: bool = True,
) -> Table:
    """Show each record's confusion matrix. `by` is the heading of their names.

    SPSS ends each matrix with overall percentages; the clinical layout does not, and puts the event first.
    Where the classes are too many for a page, only the correct predictions are printed.
    """
    order = list(classes if as_in_spss or len(classes) > 2 else classes[::-1])
    matrices = {key: curves.confusion_matrix(own, classes).loc[order, order] for key, own in records.items()}
    counts = pd.concat(matrices, names=[by.lower()])
    if len(classes) >= MAX_COLUMNS_SHOWN:
        correct = {
            key: list(map(wording.count_and_share, np.diag(matrix), matrix.sum(axis=1), strict=True))
            for key, matrix in matrices.items()
        }
        note = f"{note} Shown are the cases classified correctly; tables/{name}.csv has every count.".strip()
        shown = pd.DataFrame(correct, pd.Index(order, name="Observed"))
    else:
        observed = [*order, "Overall percent"] if as_in_spss else order
        shown = pd.DataFrame(
            [row for matrix in matrices.values() for row in _matrix_rows(matrix.to_numpy())[: len(observed)]],
            pd.MultiIndex.from_product([list(matrices), observed], names=[by, "Observed"]),
            pd.MultiIndex.from_tuples([*(("Predicted", label) for label in order), ("", "Percent correct")]),
        )
    return Table(name, caption, counts, note=note, shown=shown)


def _matrix_rows(matrix: np.ndarray) -> list[list[str]]:
    digits = 0 if np.allclose(matrix, matrix.round(), rtol=0) else 1  # means over repeats are not whole
    totals = matrix.sum(axis=1)
    correct = matrix.diagonal() / np.where(totals > 0, totals, np.nan)
    rows = [
        [*(wording.fixed(count, digits) for count in row), wording.percent(share)]
        for row, share in zip(matrix, correct, strict=True)
    ]
    return [*rows, [wording.percent(n / totals.sum()) for n in (*matrix.sum(axis=0), matrix.trace())]]


def with_legend(draw: Callable[[Records, Axes], Lines], records: Records, **legend: Any) -> Plot:
    """Make a plot of its own from `draw_roc` or its like. Keywords go to matplotlib's legend."""
    return Plot(lambda axes: legend_on(axes, draw(records, axes), **legend))


def draw_roc(records: Records, axes: Axes) -> Lines:
    reference_line(axes, [0, 1], [0, 1])
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01), aspect="equal")
    return _draw_curves(curves.roc_curve, records, axes)


def draw_precision(records: Records, axes: Axes) -> Lines:
    reference_line(axes, [0, 1], [next(iter(records.values())).prevalence] * 2)
    axes.set(xlabel="Sensitivity (recall)", ylabel="PPV (precision)")
    axes.set(xlim=(0, 1.01), ylim=(0, 1.01), aspect="equal")
    return _draw_curves(curves.precision_curve, records, axes)


def draw_gain(records: Records, axes: Axes) -> Lines:
    reference_line(axes, [0, 1], [0, 1])
    axes.set(xlabel="Share of cases", ylabel="Gain", xlim=(0, 1), ylim=(0, 1.01), box_aspect=1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _draw_curves(curves.gain_curve, records, axes, marker=".", clip_on=False)


def draw_lift(records: Records, axes: Axes) -> Lines:
    reference_line(axes, [0, 1], [1, 1])
    lines = _draw_curves(curves.lift_curve, records, axes, marker=".", clip_on=False)
    axes.set(xlabel="Share of cases", ylabel="Lift", xlim=(0, 1), ylim=(0, None), box_aspect=1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return lines


def _draw_curves(
    curve: Callable[[Predictions], pd.Series | None], records: Records, axes: Axes, **style: Any
) -> Lines:
    lines = {}
    for position, (name, record) in enumerate(records.items()):
        if (points := curve(record)) is not None:
            [lines[name]] = axes.plot(points.index, points.to_numpy(), **line_style(position), **style)
    return lines


def roc_figure(records: Records, classes: Sequence[str], averaged_over: str = "") -> Figure:
    """Show ROC and precision-recall curves or, with more than two classes, each class's ROC curves."""
    averaged = f", averaged over the {averaged_over}" if averaged_over else ""
    events = sorted(curves.commonest_classes(next(iter(records.values())).y, MAX_CLASSES_DRAWN))

    def draw_binary(canvas: Canvas) -> None:
        left, right = canvas.subplots(1, 2)
        lines = draw_roc(records, left) | draw_precision(records, right)
        legend_below(canvas, list(lines.values()), list(lines))

    def draw_classes(canvas: Canvas) -> None:
        titles = short_labels(classes, 24)
        lines: Lines = {}
        for axes, event in zip(panels(canvas, len(events)), events, strict=True):
            lines |= draw_roc({name: curves.against_rest(own, event) for name, own in records.items()}, axes)
            axes.set_title(titles[event])
        legend_below(canvas, list(lines.values()), list(lines))

    if len(classes) == 2:
        caption = f"ROC and precision-recall curves{averaged}. Grey lines show a model that guesses."
        alt = "ROC curves and precision-recall curves, one line per model."
        return Figure("roc", caption, alt=alt, draw=draw_binary, height=3.6)
    which = "each class" if len(events) == len(classes) else f"the {len(events)} commonest classes"
    caption = f"ROC curves of {which} against the rest{averaged}."
    alt = "One panel of ROC curves per class, one line per model."
    return Figure("roc", caption, alt=alt, draw=draw_classes, height=panel_height(len(events)) + 0.3)


def _with_risks(records: Records) -> dict[int, str]:
    """Return the names of the records that hold risks, by position."""
    return {position: name for position, (name, own) in enumerate(records.items()) if curves.has_risks(own)}


def _best_with_risks(records: Records, ranking: Sequence[str]) -> tuple[dict[int, str], str]:
    """Choose as many records with risks as a legend can hold, and say so if any are left out."""
    every = _with_risks(records)
    best = [name for name in ranking or records if name in every.values()][:MAX_LINES]
    which = f"the {len(best)} best of {len(every)} models" if len(best) < len(every) else ""
    return {position: name for position, name in every.items() if name in best}, which


def calibration_plot(
    records: Records,
    curve: CalibrationCurve = curves.smoothed_calibration,
    *,
    apparent: Predictions | None = None,
    ranking: Sequence[str] = (),
) -> Plot:
    """Plot the records' calibration together. `ranking` lists them best first, in case they are too many.

    The `apparent` predictions add a dashed line without a band. A single record gets its histogram of risks.
    """

    def draw(axes: Axes) -> None:
        names, which = _best_with_risks(records, ranking)
        points = {position: curve(records[name]) for position, name in names.items()}
        limit = _calibration_limit(list(points.values()))
        lines = {names[at]: _draw_calibration(own, at, limit, axes) for at, own in points.items()}
        if apparent is not None:
            own, style = curves.smoothed_calibration(apparent), line_style(len(records))
            [lines[APPARENT]] = axes.plot(own["predicted"], own["observed"], **style)
        if len(names) == 1:
            _draw_risks_beneath(records[names[min(names)]], limit, axes)
        axes.set(xlabel="Predicted risk", ylabel="Observed share")
        legend_on(axes, lines, title=which, loc="upper left")

    return Plot(draw)


def calibration_figure(records: Records, curve: CalibrationCurve = curves.smoothed_calibration) -> Figure:
    """Show each record's smoothed calibration in a panel of its own."""
    names = _with_risks(records)

    def draw(canvas: Canvas) -> None:
        points = {position: curve(records[name]) for position, name in names.items()}
        limit = _calibration_limit(list(points.values()))
        for axes, (position, own) in zip(_titled_panels(canvas, names), points.items(), strict=True):
            _draw_calibration(own, position, limit, axes)
            _draw_risks_beneath(records[names[position]], limit, axes, 5 if len(names) < 3 else 3)
        canvas.supxlabel("Predicted risk")
        canvas.supylabel("Observed share")

    return Figure(
        "calibration",
        "Smoothed calibration curves with pointwise 95% bands. Risks that can be believed follow the "
        f"diagonal. {HISTOGRAM_NOTE}",
        alt="Observed share of events against predicted risk, one panel per model.",
        draw=draw,
        height=1.2 * panel_height(len(names), PANELS_ACROSS),
    )


def _calibration_limit(points: Sequence[pd.DataFrame]) -> float:
    """Return where both axes end. Ending at 1 would leave the curves of rare events in a corner."""
    return min(1.1 * max(own.max().max() for own in points), 1)


def _draw_calibration(points: pd.DataFrame, position: int, limit: float, axes: Axes) -> Line2D:
    reference_line(axes, [0, 1], [0, 1])
    _draw_band(points["predicted"], points, position, axes)
    ends = (-0.02 * limit, 1.02 * limit)
    axes.set(xlim=ends, ylim=ends, aspect="equal")
    color, marker = line_style(position)["color"], "o" if len(points) <= 10 else ""
    return axes.plot(points["predicted"], points["observed"], color=color, marker=marker, markersize=3)[0]


def _draw_risks_beneath(record: Predictions, limit: float, axes: Axes, n_steps: int = 5) -> None:
    """Extend a calibration plot downwards by mirrored histograms of risk, as shares of each outcome."""
    edges, reach = limit * curves.RISK_BINS, HISTOGRAM_REACH * limit
    shares, baseline = curves.risk_shares(record, edges), -1.4 * reach
    for label, sign, color in MIRRORED:
        ends = baseline + sign * reach * shares[label] / (shares.max() or 1)
        axes.stairs(ends, edges, baseline=baseline, fill=True, color=color)
    axes.axhline(baseline, color=GREY, linewidth=0.4)
    ticks = np.asarray(MaxNLocator(n_steps, steps=[1, 2, 5, 10]).tick_values(0, limit))
    ticks = ticks[ticks <= 1.02 * limit]
    labels = [f"{tick:g}" for tick in ticks]
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    axes.set_yticks(baseline + np.array([0.5, -0.6]) * reach, ["Event", "No event"], minor=True)
    axes.tick_params(axis="y", which="minor", length=0, pad=3, labelsize="small")
    axes.set_ylim(baseline - 1.15 * reach, 1.02 * limit)


def _draw_band(x: ArrayLike, table: pd.DataFrame, position: int, axes: Axes) -> None:
    """Shade from the table's low to its high, if it has those columns."""
    if "low" in table:
        color = line_style(position)["color"]
        axes.fill_between(x, table["low"], table["high"], color=color, alpha=0.18, linewidth=0)


def _titled_panels(canvas: Canvas, names: Mapping[int, str]) -> list[Axes]:
    grid = panels(canvas, len(names), PANELS_ACROSS)
    room = TITLES_ACROSS // grid[0].get_gridspec().ncols  # type: ignore[union-attr]
    for axes, title in zip(grid, short_labels(names.values(), min(room, 24)), strict=True):
        axes.set_title(title)
    return grid


def decision_figure(
    name: str, subject: str, records: Records, *, band: str | None = None, ranking: Sequence[str] = ()
) -> Figure:
    """Show the records' decision curves, the one named by `band` with its pointwise 95% band.

    The first record sets the thresholds and the line of treating all. `subject` opens the caption, and
    `ranking` lists the records best first, in case they are too many.
    """
    names, which = _best_with_risks(records, ranking)

    def draw(axes: Axes) -> None:
        thresholds, lines = curves.decision_thresholds(next(iter(records.values()))), {}
        tables = {
            position: curves.decision_curve(records[key], thresholds, with_band=key == band)
            for position, key in names.items()
        }
        for label, (position, table) in zip(short_labels(names.values(), 20), tables.items(), strict=True):
            [lines[label]] = axes.plot(table["net_benefit"], **line_style(position))
            _draw_band(thresholds, table, position, axes)
        [lines["Treat all"]] = axes.plot(tables[min(tables)]["treat_all"], color=GREY, linewidth=0.8)
        lines["Treat none"] = axes.axhline(0, color=INK, linewidth=0.8)
        prevalence = max(table["treat_all"].iloc[0] for table in tables.values())
        axes.set(xlabel="Risk at which one would treat", ylabel="Net benefit")
        axes.set(xlim=(0, thresholds[-1]), ylim=(-0.1 * prevalence, 1.15 * prevalence))
        legend_on(axes, lines, title=which, loc="upper left", bbox_to_anchor=(1.01, 1))

    return Figure(
        name,
        f"{subject}{', with a pointwise 95% band' if band else ''}. A model is useful at the thresholds "
        f"where it lies above treating all and treating none.{f' Shown are {which}.' if which else ''}",
        alt="Net benefit against the treatment threshold, one line per model.",
        draw=Plot(draw),
        height=max(2.7, 1.1 + 0.18 * len(names)),
    )


def draw_risks(
    record: Predictions, classes: Sequence[str], threshold: float, axes: Axes, *, in_percent: bool = False
) -> Lines:
    """Draw histograms of risk, events upwards and the rest downwards, as counts or percentages of each."""
    heights = 100 * curves.risk_shares(record) if in_percent else curves.risk_histograms(record)
    steps = {
        classes[label]: axes.stairs(sign * heights[label], curves.RISK_BINS, fill=True, color=color)
        for label, sign, color in MIRRORED
    }
    if not record.with_own_rule(threshold):
        axes.axvline(threshold, color=INK, linewidth=0.7, linestyle=":")
    axes.set(xlabel="Predicted risk", xlim=(0, 1))
    axes.yaxis.set_major_formatter(lambda height, _: f"{abs(height):,.10g}")
    return steps


def risks_figure(records: Records, classes: Sequence[str], threshold: float) -> Figure:
    """Show each record's histograms of risk in a panel of its own."""
    names = _with_risks(records)

    def draw(canvas: Canvas) -> None:
        for axes, name in zip(_titled_panels(canvas, names), names.values(), strict=True):
            steps = draw_risks(records[name], classes, threshold, axes, in_percent=True)
            axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        canvas.supylabel("% of the class")
        legend_below(canvas, list(steps.values()), list(steps))

    return Figure(
        "risk_distributions",
        f"Predicted risks of those with the event (“{classes[1]}”, upwards) and without it "
        f"(“{classes[0]}”, downwards). A dotted line is the threshold. {SPARSE_BINS}",
        alt="Mirrored histograms of predicted risk by outcome, one panel per model.",
        draw=draw,
        height=panel_height(len(names), PANELS_ACROSS) + 0.3,
    )
