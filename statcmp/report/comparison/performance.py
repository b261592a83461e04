"""Each model's metrics, curves and confusion matrix, overall and by subgroup."""

from dataclasses import replace

import numpy as np
import pandas as pd

from statcmp.evaluation.comparison.result import Comparison
from statcmp.report.clinical import added_value_blocks, subgroup_blocks, threshold_blocks
from statcmp.report.clinical.cells import classification_rule, stacked_cells
from statcmp.report.comparison.discrimination import curves_figure
from statcmp.report.comparison.names import metric_name
from statcmp.report.comparison.sites import site_score_blocks
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Section, Table
from statcmp.report.document.confusion import confusion_table
from statcmp.stats.confusion import confusion_counts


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
