"""Each model's metrics, discrimination curves and confusion matrix, overall and by site."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.curves import against_rest, commonest_classes, records_by_model
from statcmp.report.clinical import (
    added_value_blocks,
    classification_rule,
    subgroup_blocks,
    threshold_blocks,
    with_size,
)
from statcmp.report.comparison.sentences import metric_name, pair_in_question
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Figure, Section, Table
from statcmp.report.document.plots import Interval, Plot, Scale, interval_figure
from statcmp.report.document.plotting import COLORS, GREY, INK, short_labels
from statcmp.report.performance import (
    classification_table,
    draw_precision,
    draw_roc,
    metrics_table,
    roc_figure,
    with_legend,
)

MAX_SITES_DRAWN = 40
ROW_COLORS = {"site": COLORS[0], "pooled": INK, "prediction": GREY}
KEY = "Squares grow with a site's weight. The bar is the 95% prediction interval for a new site."


def performance_section(result: Comparison) -> Section:
    blocks: list[Block] = [_scores_table(result)]
    if result.scores["auc"].notna().any():
        averaged_over = result.plan.parts if result.plan.is_cross_validation else ""
        blocks.append(roc_figure(records_by_model(result.predictions), result.dataset.classes, averaged_over))
    blocks += site_score_blocks(result)
    if result.predictions.with_labels:
        blocks.append(_confusion_table(result))
    blocks += [*added_value_blocks(result), *threshold_blocks(result), *subgroup_blocks(result)]
    return Section("Performance", blocks)


def curve_plots(result: Comparison) -> dict[str, Plot]:
    if result.scores["auc"].isna().all():
        return {}
    records = records_by_model(result.predictions)
    plots = {"roc": with_legend(draw_roc, records)}
    if result.dataset.is_binary:
        return plots | {"precision_recall": with_legend(draw_precision, records)}
    for event in commonest_classes(result.predictions.y):
        binary = {name: against_rest(record, event) for name, record in records.items()}
        plots[f"roc:{result.dataset.classes[event]}"] = with_legend(draw_roc, binary)
    return plots


def _scores_table(result: Comparison) -> Table:
    scores, measures = result.scores, result.criteria.metrics
    metrics = list(dict.fromkeys([result.metric, *scores.columns[scores.notna().any()]]))
    in_some_folds = result.fold_scores.isna().groupby("model").any() & scores.notna()
    notes = []
    if lower := [metric_name(measures[name]) for name in metrics if not measures[name].higher_is_better]:
        notes.append(f"Lower is better for {wording.listed(lower)}.")
    if result.predictions.with_labels:
        notes.append(f"Rows were classified {classification_rule(result)}.")
    if not result.dataset.is_binary:
        notes.append("A measure of one class against the rest is the mean over classes.")
    if scores[metrics].isna().any(axis=None):
        notes.append("n/a: the model cannot give this metric.")
    if incomplete := [metric_name(measures[name]) for name in metrics if in_some_folds[name].any()]:
        parts = result.plan.parts.capitalize()
        notes.append(f"{parts} that cannot give {wording.listed(incomplete)} are left out of that mean.")
    if len(scores) > 1:
        notes.append("Overlap of these intervals is no test: the models are paired.")
    columns = {model: result.intervals.loc[model].loc[metrics] for model in scores.index}
    caption = f"Performance on {result.plan.phrase}, with 95% intervals."
    return metrics_table("scores", caption, result.intervals, columns, note=" ".join(notes), metrics=measures)


def _confusion_table(result: Comparison) -> Table:
    stored = result.predictions
    records = {name: own for name, own in records_by_model(stored).items() if name in stored.with_labels}
    note = "Counts are means over the repeats, so each row of the data counts once."
    table = classification_table(
        "confusion",
        f"Confusion matrices, with rows classified {classification_rule(result)}.",
        records,
        result.dataset.classes,
        by="Model",
        note=note if stored.times_tested > 1 else "",
        as_in_spss=False,
    )
    counts = table.frame.rename_axis(["Model", "Observed"])
    saved = pd.concat({"Predicted": counts}, axis=1)
    saved["", "Correct"] = np.concatenate([np.diag(counts.loc[name]) for name in records]) / counts.sum(
        axis=1
    )
    return replace(table, frame=saved)


def site_score_blocks(result: Comparison) -> Iterator[Block]:
    if result.sites is None:
        return
    model, label = result.recommended or result.ranking.index[0], result.measure.label
    caption = f"{label} of {model} at each site, with 95% intervals. {KEY}"
    own = result.sites.loc[model]
    yield _site_forest("sites", caption, own, Scale(label))
    shown = pd.DataFrame(
        {
            name: [text.replace(" (", "\n(") for text in _site_cells(result.sites.loc[name])]
            for name in result.scores.index
        },
        pd.Index(map(with_size, own.index, own["rows"], own["events"], strict=True), name="Site"),
    )
    note = "The last row is a 95% prediction interval."
    if getattr(result.plan, "is_refitted", True):
        note = f"Each site was predicted by models fitted to the others. {note}"
    if own["estimate"].hasnans:
        note += f" A site that cannot give {metric_name(result.measure)} is left out of its pooling."
    yield Table("sites", f"{label} by site, with 95% intervals.", result.sites, note=note, shown=shown)


def site_difference_blocks(result: Comparison) -> Iterator[Block]:
    if result.site_differences is None or not result.has_verdicts:
        return
    a, b = pair_in_question(result)[["model_a", "model_b"]]
    table, metric = result.site_differences, metric_name(result.measure)
    yield _site_forest(
        "site_differences",
        f"{a} − {b} in {metric} at each site, with 95% intervals that are not adjusted for other pairs. "
        f"{KEY}",
        table[table.index.droplevel("site").isin([(a, b)])].droplevel(["model_a", "model_b"]),
        Scale(f"Difference in {metric}", reference=0),
    )
    summaries = table[table["kind"] != "site"]
    shown = pd.Series(_site_cells(summaries), summaries.index).unstack(sort=False).fillna(wording.UNAVAILABLE)
    shown.index = pd.Index([" − ".join(pair) for pair in shown.index], name="First − second")
    yield Table(
        "site_differences",
        f"Differences in {metric}: the mean over sites, and the range to expect at a new one.",
        table,
        note="95% intervals, each on its own. Each pair and model is pooled with its own weights, so a "
        "pooled difference need not equal the difference of the pooled scores.",
        shown=shown.rename_axis(columns=None),
    )


def _site_cells(table: pd.DataFrame) -> list[str]:
    """Format each row's estimate and interval. The prediction for a new site is an interval alone."""
    return [
        wording.interval(low, high) if kind == "prediction" else wording.with_interval(estimate, low, high)
        for kind, estimate, low, high in table[["kind", "estimate", "low", "high"]].to_numpy()
    ]


def _site_forest(name: str, caption: str, table: pd.DataFrame, scale: Scale) -> Figure:
    if (n_sites := table["rows"].count()) > MAX_SITES_DRAWN:
        table = table[~(table["rows"].rank(method="first", ascending=False) > MAX_SITES_DRAWN)]
        caption += f" Shown are the {MAX_SITES_DRAWN} largest of {n_sites} sites."
    labels = short_labels(table.index, 24)
    intervals = [
        Interval(
            label,
            row["estimate"],
            row["low"],
            row["high"],
            text,
            kind="point" if row["kind"] == "site" else row["kind"],
            color=ROW_COLORS[row["kind"]],
            weight=None if np.isnan(row["weight"]) else row["weight"],
        )
        for label, text, row in zip(labels, _site_cells(table), table.to_dict("records"), strict=True)
    ]
    return interval_figure(name, caption, intervals, scale, alt=f"Forest plot of {n_sites} sites. {caption}")
