"""Each model's metrics, discrimination curves and confusion matrix, overall and by site."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from statcmp.evaluation.comparison.result import Comparison
from statcmp.report.clinical import (
    added_value_blocks,
    classification_rule,
    stacked_cells,
    subgroup_blocks,
    threshold_blocks,
)
from statcmp.report.comparison.sentences import metric_name, pair_in_question
from statcmp.report.document import curves, wording
from statcmp.report.document.blocks import Block, Figure, Section, Table
from statcmp.report.document.curves import confusion_table
from statcmp.report.document.plots import Interval, Plot, Scale, interval_figure, legend_on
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
from statcmp.stats.scoring import confusion_counts

MAX_CLASSES_DRAWN = 9
MAX_SITES_DRAWN = 40
KINDS = {"site": ("point", COLORS[0]), "pooled": ("pooled", INK), "prediction": ("prediction", GREY)}
KEY = "Squares grow with a site's weight. The bar is the 95% prediction interval for a new site."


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
    events = sorted(_events(result)[:MAX_CLASSES_DRAWN])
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


def site_score_blocks(result: Comparison) -> Iterator[Block]:
    if result.sites is None:
        return
    model, label = result.recommended or result.ranking.index[0], result.measure.label
    caption = f"{label} of {model} at each site, with 95% intervals. {KEY}"
    yield _forest("sites", caption, result.sites.loc[model], Scale(label))
    first = result.sites.loc[model]
    shown = pd.DataFrame(
        {
            model: [_text(row).replace(" (", "\n(") for row in _rows(result.sites.loc[model])]
            for model in result.scores.index
        },
        pd.Index(map(_with_size, first.index, first["rows"], first["events"]), name="Site"),
    )
    note = (
        "Each site was predicted by models fitted to the others. The last row is a 95% prediction interval."
    )
    if first["estimate"].hasnans:
        note += f" A site that cannot give {metric_name(result.measure)} is left out of its pooling."
    yield Table("sites", f"{label} by site, with 95% intervals.", result.sites, note=note, shown=shown)


def site_difference_blocks(result: Comparison) -> Iterator[Block]:
    if result.site_differences is None or not result.has_verdicts:
        return
    a, b = pair_in_question(result)[["model_a", "model_b"]]
    table, metric = result.site_differences, metric_name(result.measure)
    yield _forest(
        "site_differences",
        f"{a} − {b} in {metric} at each site, with 95% intervals that are not adjusted for other pairs. "
        f"{KEY}",
        table[table.index.droplevel("site").isin([(a, b)])].droplevel(["model_a", "model_b"]),
        Scale(f"Difference in {metric}", reference=0),
    )
    summaries = table[table["kind"] != "site"]
    shown = (
        pd.Series(map(_text, _rows(summaries)), summaries.index)
        .unstack(sort=False)
        .fillna(wording.UNAVAILABLE)
    )
    shown.index = pd.Index([" − ".join(pair) for pair in shown.index], name="First − second")
    yield Table(
        "site_differences",
        f"Differences in {metric}: the mean over sites, and the range to expect at a new one.",
        table,
        note="95% intervals, each on its own. Each pair and model is pooled with its own weights, so a "
        "pooled difference need not equal the difference of the pooled scores.",
        shown=shown.rename_axis(columns=None),
    )


def _rows(table: pd.DataFrame) -> list[dict]:
    return table.to_dict("records")


def _text(row: dict) -> str:
    if row["kind"] == "prediction":
        return wording.interval(row["low"], row["high"])
    return wording.with_interval(row["estimate"], row["low"], row["high"])


def _with_size(site: str, rows: float, events: float) -> str:
    if np.isnan(rows):
        return site
    counts = [f"n = {rows:,.0f}"] + ([] if np.isnan(events) else [wording.counted(int(events), "event")])
    return f"{site} ({', '.join(counts)})"


def _forest(name: str, caption: str, table: pd.DataFrame, scale: Scale) -> Figure:
    if (n_sites := table["rows"].count()) > MAX_SITES_DRAWN:
        table = table[~(table["rows"].rank(method="first", ascending=False) > MAX_SITES_DRAWN)]
        caption += f" Shown are the {MAX_SITES_DRAWN} largest of {n_sites} sites."
    intervals = [
        Interval(
            label,
            row["estimate"],
            row["low"],
            row["high"],
            text=_text(row),
            kind=KINDS[row["kind"]][0],  # type: ignore[arg-type]
            color=KINDS[row["kind"]][1],
            weight=None if np.isnan(row["weight"]) else row["weight"],
        )
        for label, row in zip(short_labels(table.index, 24), _rows(table), strict=True)
    ]
    return interval_figure(name, caption, intervals, scale, alt=f"Forest plot of {n_sites} sites. {caption}")


def performance_section(result: Comparison) -> Section:
    blocks: list[Block] = [_scores_table(result)]
    if result.scores["auc"].notna().any():
        blocks.append(curves_figure(result))
    blocks += site_score_blocks(result)
    if result.predictions.with_labels:
        blocks.append(_confusion_table(result))
    blocks += [*added_value_blocks(result), *threshold_blocks(result), *subgroup_blocks(result)]
    return Section("Performance", blocks)


def _scores_table(result: Comparison) -> Table:
    models, measures = list(result.scores.index), result.criteria.metrics
    available = result.scores.columns[result.scores.notna().any()]
    metrics = list(dict.fromkeys([result.metric, *available]))
    shown = stacked_cells(result.intervals).unstack("model").loc[metrics, models]
    shown.index = pd.Index([measures[metric].label for metric in metrics], name="Metric")
    notes = []
    if lower := [
        metric_name(measures[metric]) for metric in metrics if not measures[metric].higher_is_better
    ]:
        notes.append(f"Lower is better for {wording.listed(lower)}.")
    if result.predictions.with_labels:
        notes.append(f"Rows were classified {classification_rule(result)}.")
    if not result.dataset.is_binary:
        notes.append("A measure of one class against the rest is the mean over classes.")
    if result.scores[metrics].isna().any(axis=None):
        notes.append("n/a: the model cannot give this metric.")
    in_some_folds = result.fold_scores.isna().groupby("model").any() & result.scores.notna()
    if partial_metrics := [
        metric_name(measures[metric]) for metric in metrics if in_some_folds[metric].any()
    ]:
        parts = result.plan.parts.capitalize()
        notes.append(f"{parts} that cannot give {wording.listed(partial_metrics)} are left out of that mean.")
    if len(models) > 1:
        notes.append("Overlap of these intervals is no test: the models are paired.")
    return Table(
        "scores",
        f"Performance on {result.plan.phrase}, with 95% intervals.",
        result.intervals,
        note=" ".join(notes),
        shown=shown,
    )


def _confusion_table(result: Comparison) -> Table:
    stored, classes, n_repeats = result.predictions, result.dataset.classes, result.predictions.times_tested
    order = np.arange(len(classes))[:: -1 if result.dataset.is_binary else 1]
    names = [classes[position] for position in order]
    matrices = [
        confusion_counts(stored.y, output.labels, len(classes))[np.ix_(order, order)] / n_repeats
        for output in stored.with_labels.values()
    ]
    index = pd.MultiIndex.from_product([list(stored.with_labels), names], names=["Model", "Observed"])
    counts = pd.DataFrame(np.concatenate(matrices), index, names)
    note = "Counts are means over the repeats, so each row of the data counts once."
    caption = f"Confusion matrices, with rows classified {classification_rule(result)}."
    table = confusion_table(
        "confusion", caption, counts, by="Model", note=note if n_repeats > 1 else "", overall=False
    )
    saved = pd.concat({"Predicted": counts}, axis=1)
    saved["", "Correct"] = np.concatenate(list(map(np.diag, matrices))) / counts.sum(axis=1)
    return replace(table, frame=saved)
