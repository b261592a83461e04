"""The fitted perceptron: its description, diagram and weights, and its sensitivity to its settings."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from statcmp.evaluation.mlp.analysis import MLPAnalysis
from statcmp.evaluation.mlp.sensitivity import SPECIFIED, Sensitivity
from statcmp.report.document import wording
from statcmp.report.document.blocks import MAX_COLUMNS_SHOWN, Block, Figure, Paragraph, Section, Table
from statcmp.report.document.plots import Interval, Plot, Scale, interval_figure
from statcmp.report.document.plotting import COLORS, FAINT, INK, short_labels

MAX_INPUTS_SHOWN = 30
MAX_INPUTS_OF_A_FACTOR = 6
MAX_UNITS_DRAWN = 12
MAX_LABEL_LENGTH = 44
TITLE = "Sensitivity analysis"


def information_table(analysis: MLPAnalysis) -> Table:
    dataset, settings, weights = analysis.dataset, analysis.model.settings, analysis.model.weights_
    used = dataset.X.iloc[:, np.unique(analysis.input_predictors)]
    factors, covariates = (
        wording.listed(map(dataset.label, columns), most=12) or "none"
        for columns in (used.select_dtypes("category"), used.select_dtypes(exclude="category"))
    )
    sizes = " and ".join(str(layer.shape[1]) for layer in weights[:-1])
    rows = {
        ("Input", "Factors"): factors,
        ("Input", "Covariates"): covariates,
        ("Input", "Units"): wording.count(len(weights[0]) - 1),
        ("Input", "Rescaling"): settings.rescale.replace("_", " "),
        ("Hidden", "Layers"): str(len(weights) - 1),
        ("Hidden", "Units"): f"{sizes}, {'as specified' if settings.hidden else 'chosen by testing error'}",
        ("Hidden", "Activation"): settings.activations.hidden,
        ("Output", "Outcome"): dataset.label(dataset.target),
        ("Output", "Units"): str(len(dataset.classes)),
        ("Output", "Activation"): settings.activations.output,
        ("Output", "Error"): settings.error_function,
    }
    frame = pd.Series(rows).rename_axis(["Layer", "Property"]).to_frame("Value")
    note = "Counts of units leave out the bias."
    return Table("network_information", "Network information.", frame, note=note)


def diagram(analysis: MLPAnalysis) -> Figure:
    layers = _shown_layers(analysis, MAX_UNITS_DRAWN)
    return Figure(
        "network",
        f"The network. A line's width shows the size of its weight.{_omissions(analysis, layers)}",
        alt="Columns of input, hidden and output units, joined by lines coloured by the sign of each weight.",
        draw=Plot(partial(_draw_network, layers)),
        height=max(0.9 + 0.18 * len(layers[0]), 0.9 + 0.3 * max(layer.shape[1] + 1 for layer in layers), 2.6),
    )


def weight_tables(analysis: MLPAnalysis) -> Iterator[Table]:
    whole, shown = _named_layers(analysis), _shown_layers(analysis, MAX_COLUMNS_SHOWN)
    for depth, (layer, part) in enumerate(zip(whole, shown, strict=True), 1):
        target = f"hidden layer {depth}" if depth < len(whole) else "the output layer"
        note = ""
        if part.shape != layer.shape:
            note = (
                f"Shown are {len(part) - 1} of {len(layer) - 1:,} inputs and {part.shape[1]} of "
                f"{layer.shape[1]:,} units; see tables/weights_{depth}.csv."
            )
        caption = f"Parameter estimates: weights into {target}."
        yield Table(f"weights_{depth}", caption, layer, note=note, shown=part)


def _named_layers(analysis: MLPAnalysis) -> list[pd.DataFrame]:
    *hidden, output = (layer.rename_axis("From") for layer in analysis.model.weights_)
    return [*hidden, output.set_axis(list(analysis.dataset.classes), axis=1)]


def _shown_layers(analysis: MLPAnalysis, max_units: int) -> list[pd.DataFrame]:
    layers = _named_layers(analysis)
    layers[0] = layers[0].set_axis(pd.Index([layers[0].index[0], *_input_labels(analysis)], name="From"))
    kept = [_leading_inputs(analysis), *(np.arange(min(layer.shape[1], max_units)) for layer in layers)]
    # Row 0 is the bias. A layer's kept columns are the next layer's kept rows.
    return [layer.iloc[[0, *(kept[depth] + 1)], kept[depth + 1]] for depth, layer in enumerate(layers)]


def _input_labels(analysis: MLPAnalysis) -> list[str]:
    labels = map(analysis.dataset.label, analysis.dataset.X.columns[analysis.input_predictors])
    levels = analysis.model.network_.coding.levels
    return [x if level is None else f"{x}[{level}]" for x, level in zip(labels, levels, strict=True)]


def _leading_inputs(analysis: MLPAnalysis) -> np.ndarray:
    """Return the inputs to show, by predictor importance and then summed absolute weight; 6 per factor."""
    sources = analysis.input_predictors
    if len(sources) <= MAX_INPUTS_SHOWN:
        return np.arange(len(sources))
    importance = analysis.importance["importance"].reindex(analysis.dataset.X.columns).to_numpy()
    weight = np.abs(analysis.model.weights_[0].to_numpy()[1:]).sum(axis=1)
    ranked = pd.Series(sources).iloc[np.lexsort((-weight, -importance[sources]))]
    capped = ranked.groupby(ranked).head(MAX_INPUTS_OF_A_FACTOR)
    return np.sort(capped.index[:MAX_INPUTS_SHOWN])


def _omissions(analysis: MLPAnalysis, shown: list[pd.DataFrame]) -> str:
    whole, parts = analysis.model.weights_, []
    if len(shown[0]) < len(whole[0]):
        n_shown, n_inputs = len(shown[0]) - 1, len(whole[0]) - 1
        parts.append(f"{n_shown} of {n_inputs:,} inputs, from the most important predictors")
    if any(layer.shape[1] > MAX_UNITS_DRAWN for layer in whole):
        parts.append(f"the first {MAX_UNITS_DRAWN} units of a wider layer")
    return f" Shown are {', and '.join(parts)}." if parts else ""


def _draw_network(layers: list[pd.DataFrame], axes: Axes) -> None:
    columns = [list(layer.index) for layer in layers] + [list(layers[-1].columns)]
    heights = [(np.arange(len(names)) + 0.5) / len(names) for names in columns]
    for depth, layer in enumerate(layers):
        # The next column's bias, if it has one, comes first and receives nothing.
        _draw_weights(axes, depth, layer.to_numpy(), heights[depth], heights[depth + 1][-layer.shape[1] :])
    for depth, (names, positions) in enumerate(zip(columns, heights, strict=True)):
        _draw_units(axes, depth, names, positions, is_output=depth == len(layers))
    axes.set(xlim=(-0.03, len(layers) + 0.03), ylim=(1, 0))
    axes.set_axis_off()
    lines, names = [Line2D([], [], color=color) for color in COLORS[:2]], ["Weight above 0", "Weight below 0"]
    axes.legend(lines, names, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2)


def _draw_weights(axes: Axes, depth: int, weights: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    strength = np.abs(weights).ravel() / np.abs(weights).max()
    segments = [[(depth, start), (depth + 1, end)] for start in starts for end in ends]
    colors = [(COLORS[int(w < 0)], 0.15 + 0.7 * s) for w, s in zip(weights.flat, strength, strict=True)]
    axes.add_collection(LineCollection(segments, colors=colors, linewidths=0.15 + 1.9 * strength**1.5))


def _draw_units(axes: Axes, depth: int, names: list[str], heights: np.ndarray, *, is_output: bool) -> None:
    if depth and not is_output:
        for position, (name, height) in enumerate(zip(names, heights, strict=True)):
            box = {"boxstyle": "round", "facecolor": "white" if position else FAINT, "linewidth": 0.7}
            axes.text(depth, height, name, ha="center", va="center", fontsize=8, bbox=box)
        return
    axes.plot([depth] * len(names), heights, "o", color=INK, mfc="white", mew=0.7, ms=6, clip_on=False)
    offset, side = ((7, 0), "left") if is_output else ((-7, 0), "right")
    for name, height in zip(short_labels(names, MAX_LABEL_LENGTH), heights, strict=True):
        axes.annotate(name, (depth, height), offset, textcoords="offset points", ha=side, va="center", size=8)


def sensitivity_section(sensitivity: Sensitivity | None) -> Section:
    """Return the section on the sensitivity analysis, which is empty if there was none."""
    if sensitivity is None:
        return Section(TITLE, [])
    variants = sensitivity.variants  # the first row is the network as specified, so it has no change
    blocks: list[Block] = [
        Paragraph(_summary(sensitivity)),
        _differences_figure(variants.iloc[1:]),
        _variants_table(variants),
    ]
    if sensitivity.thresholds is not None:
        frame = sensitivity.thresholds
        shown = frame.rename(columns=wording.capitalized, index="{:g}".format).rename_axis("Threshold")
        caption = "Cross-validated classification at each threshold, for the network as specified."
        formats = dict.fromkeys(shown, wording.percent)
        blocks.append(Table("sensitivity_thresholds", caption, frame, formats, shown=shown))
    return Section(TITLE, blocks)


def _summary(sensitivity: Sensitivity) -> str:
    areas = sensitivity.variants["auc"]
    return (
        f"Settings were altered one at a time. Each network was scored by {sensitivity.n_repeats} × "
        f"{sensitivity.n_folds}-fold cross-validation within {sensitivity.n_rows:,} training and testing "
        "cases; the holdout took no part, and no setting was chosen from these results. The AUC was "
        f"{wording.fixed(areas[SPECIFIED, ''])} as specified, and ranged from "
        f"{wording.interval(areas.min(), areas.max())}."
    )


def _variants_table(variants: pd.DataFrame) -> Table:
    changes = [wording.with_interval(*row) for row in variants[["difference", "low", "high"]].to_numpy()]
    shown = variants[["accuracy", "auc"]].set_axis(["Accuracy", "AUC"], axis=1)
    shown["Change in AUC (95% CI)"] = pd.Series([None, *changes[1:]], shown.index, dtype=object)
    return Table(
        "sensitivity",
        "Cross-validated performance under each setting.",
        variants,
        {"Accuracy": wording.percent},
        "Intervals are by the corrected resampled t test, without adjustment for their number. The best of "
        "many settings owes some of its lead to chance. Iterations are varied without a testing sample, "
        "which would stop the training before any cap.",
        shown.rename_axis(["Setting", "Value"]),
    )


def _differences_figure(variants: pd.DataFrame) -> Figure:
    return interval_figure(
        "sensitivity",
        "Change in cross-validated AUC when one setting is altered, with 95% intervals.",
        [
            Interval(value, row["difference"], row["low"], row["high"], heading=setting)
            for (setting, value), row in zip(variants.index, variants.to_dict("records"), strict=True)
        ],
        Scale("AUC with the setting, minus AUC as specified", reference=0),
        alt="A point and an interval for each altered setting, beside a line at no change.",
    )
