"""Whether the predicted risks can be believed and used: calibration, net benefit and their spread."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from statcmp import stats
from statcmp.evaluation.clinical import INTERCEPT, RATIO, SLOPE, held_out_curve
from statcmp.evaluation.comparison.result import Comparison
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Figure, Section, Table
from statcmp.report.document.curves import draw_calibration
from statcmp.report.document.plots import Plot, legend_on, plots_among
from statcmp.report.document.plotting import (
    COLORS,
    GREY,
    INK,
    Canvas,
    legend_below,
    line_style,
    panel_height,
    panels,
    short_labels,
)

MAX_LINES = 12  # that one legend can tell apart
TITLES_ACROSS = 60  # characters in a row of panels
BINS = np.linspace(0, 1, 21)

Risks = dict[tuple[int, str], np.ndarray]  # by the model's position and name


def risks_section(result: Comparison) -> Section:
    probabilities, risks = _probabilities(result), _risks(result)
    blocks: list[Block] = []
    if risks:
        blocks.append(_calibration_figure(result, risks))
    if probabilities:
        blocks.append(_calibration_table(result))
    if risks:
        blocks += [_decision_figure(result, risks), _distribution_figure(result, risks)]
    return Section("Calibration and clinical use", blocks)


def risk_plots(result: Comparison) -> dict[str, Plot]:
    if not (risks := _risks(result)):
        return {}

    def draw_together(axes: Axes) -> None:
        best = _best(result, risks)
        lines = [_draw_calibration(result, position, risk, axes) for (position, _), risk in best.items()]
        axes.set(xlabel="Predicted risk", ylabel="Observed share")
        legend_on(axes, lines, [name for _, name in best], title=_which(best, risks))

    return {"calibration": Plot(draw_together), **plots_among([_decision_figure(result, risks)])}


def _probabilities(result: Comparison) -> Risks:
    return {
        (position, name): output.values
        for position, (name, output) in enumerate(result.predictions.models.items())
        if output.kind == "probabilities" and not result.plan.too_few_units
    }


def _risks(result: Comparison) -> Risks:
    """Of the event, if there is one."""
    probabilities = _probabilities(result) if result.dataset.is_binary else {}
    return {key: values[:, 1] for key, values in probabilities.items()}


def _best(result: Comparison, risks: Risks) -> Risks:
    names = {name for _, name in risks}
    best = [name for name in result.ranking.index if name in names][:MAX_LINES]
    return {key: risk for key, risk in risks.items() if key[1] in best}


def _which(shown: Risks, every: Risks) -> str | None:
    """A legend's title, since a plot on its own has no caption."""
    return f"the {len(shown)} best of {len(every)} models" if len(shown) < len(every) else None


def _calibration_table(result: Comparison) -> Table:
    parts = {SLOPE: "Slope", INTERCEPT: "Intercept", RATIO: "Observed/expected"}
    by_part = {name: result.calibration.xs(metric, level="metric") for metric, name in parts.items()}
    frame = pd.concat(by_part, axis=1).rename_axis(["Model", "Class"])
    shown = pd.DataFrame(
        {
            name: [wording.with_interval(mid, low, high, 2) for mid, low, high in frame[name].to_numpy()]
            for name in by_part
        },
        frame.index,
    )
    return Table(
        "calibration",
        "Calibration, with 95% intervals.",
        frame,
        note="Ideal values are 1, 0 and 1. A slope below 1 means that risks are too extreme; an intercept "
        "(with the slope fixed at 1) below 0, that they are too high on the whole.",
        shown=shown.droplevel("Class") if result.dataset.is_binary else shown,
    )


def _titled_panels(canvas: Canvas, risks: Risks) -> list[Axes]:
    grid = panels(canvas, len(risks), across=5)
    room = TITLES_ACROSS // grid[0].get_gridspec().ncols  # type: ignore[union-attr]
    for axes, title in zip(grid, short_labels((name for _, name in risks), min(room, 24)), strict=True):
        axes.set_title(title)
    return grid


def _calibration_figure(result: Comparison, risks: Risks) -> Figure:
    def draw(canvas: Canvas) -> None:
        for axes, ((position, _), risk) in zip(_titled_panels(canvas, risks), risks.items(), strict=True):
            _draw_calibration(result, position, risk, axes)
        canvas.supxlabel("Predicted risk")
        canvas.supylabel("Observed share")

    return Figure(
        "calibration",
        "Smoothed calibration curves with pointwise 95% bands. Risks that "
        "can be believed follow the diagonal.",
        alt="Observed share of events against predicted risk, one panel per model.",
        draw=draw,
        height=panel_height(len(risks), across=5) + 0.3,
    )


def _draw_calibration(result: Comparison, position: int, risk: np.ndarray, axes: Axes) -> Line2D:
    stored = result.predictions
    curve = held_out_curve(result.plan, stored.y, risk, stored.units, stored.weights)
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
    return draw_calibration(axes, curve, line_style(position)["color"])


def _decision_figure(result: Comparison, every: Risks) -> Figure:
    y, risks = result.predictions.y, _best(result, every)
    which = _which(risks, every)
    shown = f" Shown are {which}." if which else ""
    prevalence = y.mean()
    # With rare events, nobody would wait for a high risk before acting.
    thresholds = np.linspace(0, min(max(5 * prevalence, 0.2), 0.95), 96)

    def draw(axes: Axes) -> None:
        lines = [
            axes.plot(thresholds, stats.net_benefit(y, risk, thresholds), **line_style(position))[0]
            for (position, _), risk in risks.items()
        ]
        lines += axes.plot(
            thresholds, stats.net_benefit(y, np.ones(len(y)), thresholds), color=GREY, linewidth=0.8
        )
        lines.append(axes.axhline(0, color=INK, linewidth=0.8))
        axes.set(xlabel="Risk at which one would treat", ylabel="Net benefit")
        axes.set(xlim=(0, thresholds[-1]), ylim=(-0.1 * prevalence, 1.08 * prevalence))
        labels = [*short_labels((name for _, name in risks), 20), "Treat all", "Treat none"]
        legend_on(axes, lines, labels, title=which, loc="upper left", bbox_to_anchor=(1.01, 1))

    return Figure(
        "decision_curves",
        "Decision curves. A model is useful at the thresholds where it lies "
        f"above treating all and treating none.{shown}",
        alt="Net benefit against the treatment threshold, one line per model.",
        draw=Plot(draw),
        height=max(2.7, 1.1 + 0.18 * len(risks)),
    )


def _distribution_figure(result: Comparison, risks: Risks) -> Figure:
    other, event = result.dataset.classes
    return Figure(
        "risk_distributions",
        f"Predicted risks of the rows with the event (“{event}”, upwards) and without it (“{other}”, "
        "downwards). A dotted line is the threshold.",
        alt="Mirrored histograms of predicted risk by outcome, one panel per model.",
        draw=partial(_draw_distributions, result, risks),
        height=panel_height(len(risks), across=5) + 0.3,
    )


def _draw_distributions(result: Comparison, risks: Risks, canvas: Canvas) -> None:
    y, threshold = result.predictions.y, result.criteria.threshold
    own_rules = result.predictions.with_own_rule(threshold)
    for axes, ((_, model), risk) in zip(_titled_panels(canvas, risks), risks.items(), strict=True):
        steps = [
            axes.stairs(
                sign * np.histogram(risk[y == label], BINS)[0] / np.sum(y == label),
                BINS,
                fill=True,
                color=color,
            )
            for label, sign, color in ((1, 100, COLORS[1]), (0, -100, GREY))
        ]
        if model not in own_rules:
            axes.axvline(threshold, color=INK, linewidth=0.7, linestyle=":")
        axes.set(xlabel="Predicted risk", xlim=(0, 1))
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.yaxis.set_major_formatter(lambda share, _: f"{abs(share):g}")
    canvas.supylabel("% of the class")
    legend_below(canvas, steps, result.dataset.classes[::-1])
