"""What each predictor does to the risk, and how much the model needs it."""

import math
import textwrap
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, StrMethodFormatter

from statcmp.evaluation.development.effects import MAX_LEVELS
from statcmp.evaluation.development.refitting import MAX_PREDICTORS
from statcmp.evaluation.development.result import Development
from statcmp.report.development.sentences import shrinkage
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Figure, Paragraph, Section, Table
from statcmp.report.document.plots import Interval, Plot, Scale, interval_figure, plots_among
from statcmp.report.document.plotting import COLORS, Canvas, panels, short_labels

MAX_DRAWN, PANELS_PER_ROW = 40, 4
LABEL_WIDTH = 21  # characters under a panel


def effects_section(study: Development) -> Section:
    if study.importance is None:
        text = f"Effects and importance are given for up to {MAX_PREDICTORS} predictors."
        return Section("Predictors", [Paragraph(text)])
    blocks: list[Block] = []
    if effects := _effects_by_predictor(study):
        blocks.append(_effects_figure(study, effects))
    if study.odds_ratios is not None and len(study.odds_ratios):
        blocks.append(_odds_ratio_table(study, study.odds_ratios))
    return Section("Predictors", [*blocks, _importance_figure(study, study.importance)])


def describe_contrast(row: Mapping[Any, Any]) -> str:
    """Say which two values or levels a row of `odds_ratios` compares."""
    if np.isnan(row["value"]):
        return f"“{row['level']}” against “{row['against_level']}”"
    return " against ".join(_format_number(row[name]) for name in ("value", "against_value"))


def _format_number(value: float) -> str:
    return f"{value:.0f}".replace("-", "−") if value.is_integer() else wording.significant(value)


def _typical_values(study: Development) -> str:
    is_declared = study.dataset.codebook.reference_levels.keys() & set(study.account.predictors)
    return (
        "median, or their reference or else commonest level" if is_declared else "median or commonest level"
    )


def _odds_ratio_table(study: Development, table: pd.DataFrame) -> Table:
    rows = table.to_dict("records")
    labels = [table.index.map(study.dataset.label), list(map(describe_contrast, rows))]
    ratios = [
        "not estimable" if np.isnan(ratio) else wording.with_interval(ratio, low, high, 2)
        for ratio, low, high in table[["odds_ratio", "low", "high"]].to_numpy()
    ]
    index = pd.MultiIndex.from_arrays(labels, names=["Predictor", "Comparison"])
    note = (
        "Numbers are compared at their quartiles, where those differ. The other predictors are at their "
        f"{_typical_values(study)}."
    )
    if penalty := shrinkage(study):
        note += f" The odds ratios are shrunken by {penalty}: they serve prediction, and understate effects."
    if penalty or study.selected is not None:
        note += " The ranges show stability, and are no confidence intervals."
    shown = pd.DataFrame({"Odds ratio (95% of bootstrap models)": ratios}, index)
    return Table(
        "odds_ratios",
        f"The final model's {'shrunken ' if penalty else ''}odds ratios.",
        table,
        note=note,
        shown=shown,
    )


def effect_plots(study: Development) -> dict[str, Plot]:
    """Return the plot of importance, and each predictor's curve as the kind "effect of NAME"."""
    if study.importance is None:
        return {}

    def draw_one(name: str, table: pd.DataFrame, axes: Axes) -> None:
        _draw_effect(table, axes, study.is_regression)
        axes.set(xlabel=short_labels([study.dataset.label(name)], 60)[0], ylabel="Predicted risk")

    curves = {
        f"effect of {n}": Plot(partial(draw_one, n, t), height=3)
        for n, t in _effects_by_predictor(study).items()
    }
    return plots_among([_importance_figure(study, study.importance)]) | curves


def _effects_by_predictor(study: Development) -> dict[str, pd.DataFrame]:
    """Split the table of effects by predictor, the most important first."""
    if study.effects is None or study.importance is None:
        return {}
    return {name: study.effects.loc[[name]] for name in study.importance.index if name in study.effects.index}


def _note_on_cut(n_predictors: int) -> str:
    if n_predictors <= MAX_DRAWN:
        return ""
    return f" Shown are the {MAX_DRAWN} most important of {n_predictors}; results.json has all."


def _effects_figure(study: Development, effects: dict[str, pd.DataFrame]) -> Figure:
    names = list(effects)[:MAX_DRAWN]

    def draw(canvas: Canvas) -> None:
        labels = short_labels(map(study.dataset.label, names), 2 * LABEL_WIDTH - 4)
        for axes, name, label in zip(panels(canvas, len(names), PANELS_PER_ROW), names, labels, strict=True):
            _draw_effect(effects[name], axes, study.is_regression)
            axes.set_xlabel(textwrap.fill(label, LABEL_WIDTH))
        canvas.supylabel("Predicted risk")

    if study.is_regression:
        how = (
            f"on the scale of log odds, with the others at their {_typical_values(study)}. Bands hold 95% "
            "of the bootstrap models; they show how the curve varies between samples, not the bias of "
            "selection or of a penalty."
        )
    else:
        how = "averaged over a sample of the data (partial dependence)."
    caption = f"The final model's risk as each predictor varies, {how} These are not causal effects."
    caption += " Numbers span their middle 95%."
    if any(study.dataset.X[name].nunique() > MAX_LEVELS for name in names if _is_categorical(effects[name])):
        caption += f" Of many levels, the {MAX_LEVELS} commonest are shown."
    return Figure(
        "effects",
        caption + _note_on_cut(len(effects)),
        alt="Predicted risk against each predictor, one panel each.",
        draw=draw,
        height=0.3 + 1.75 * math.ceil(len(names) / PANELS_PER_ROW),
    )


def _is_categorical(table: pd.DataFrame) -> bool:
    return bool(table["value"].hasnans)


def _draw_effect(table: pd.DataFrame, axes: Axes, on_logit_scale: bool) -> None:
    color = COLORS[0]
    if on_logit_scale:  # a strong model's risks lie near 0 or 1, where its effects would look flat
        table = table.assign(**table[["risk", "low", "high"]].clip(1e-9, 1 - 1e-9))
        axes.set_yscale("logit")
        axes.yaxis.set(major_formatter=StrMethodFormatter("{x:.10g}"), minor_locator=NullLocator())
    if not _is_categorical(table) and len(table) > 2:
        axes.fill_between(table["value"], table["low"], table["high"], color=color, alpha=0.18, linewidth=0)
        axes.plot(table["value"], table["risk"], color=color)
        axes.locator_params(axis="x", nbins=4)
        return
    levels = table["level"] if _is_categorical(table) else [f"{value:g}" for value in table["value"]]
    positions, labels = np.arange(len(table)), short_labels(levels, 14)
    axes.vlines(positions, table["low"], table["high"], color=color, alpha=0.3, linewidth=4)
    axes.plot(positions, table["risk"], "o", color=color, markersize=4)
    axes.set_xticks(positions, labels)
    if len(labels) * max(map(len, labels)) > LABEL_WIDTH:
        axes.set_xticklabels(labels, rotation=45, ha="right", rotation_mode="anchor", fontsize=7.5)
    axes.set_xlim(-0.6, len(table) - 0.4)


def _importance_figure(study: Development, importance: pd.DataFrame) -> Figure:
    shown = importance.head(MAX_DRAWN)
    intervals = [
        Interval(label, estimate, low, high, wording.with_interval(estimate, low, high))
        for label, (estimate, low, high) in zip(
            short_labels(map(study.dataset.label, shown.index)), shown.to_numpy(), strict=True
        )
    ]
    caption = (
        "Permutation importance in held-out data, with 95% intervals that take the fitted models as "
        f"they are. Correlated predictors share their importance.{_note_on_cut(len(importance))}"
    )
    scale = Scale("Fall in AUC when shuffled", reference=0)
    return interval_figure("importance", caption, intervals, scale, alt="Each predictor's fall in AUC.")
