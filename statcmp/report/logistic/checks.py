"""A logistic regression's cases and its checks: classification, curves, collinearity and influence."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from statcmp.evaluation.curves import grouped_calibration
from statcmp.evaluation.logistic.model_tables import MAX_DFBETA_CELLS
from statcmp.evaluation.logistic.result import Associations, LogisticAnalysis
from statcmp.report.baseline import baseline_table
from statcmp.report.data_section import data_section
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Figure, Paragraph, Section, Table
from statcmp.report.document.plots import Plot, legend_on
from statcmp.report.document.vocabulary import Vocabulary
from statcmp.report.performance import (
    APPARENT,
    calibration_plot,
    classification_table,
    draw_risks,
    draw_roc,
    metrics_table,
    with_legend,
)

SHOWN_METRICS = ["auc", "brier", "log_loss"]


def cases_section(analysis: Associations) -> Section:
    dataset = analysis.dataset
    section = data_section(dataset, analysis.findings, baseline=baseline_blocks(analysis))
    blocks = list(section.blocks)
    if analysis.cases.counted_in is not None:
        # The shared table counts rows, and here a row is many cases.
        blocks = [block for block in blocks if getattr(block, "name", "") != "flow"]
        counts = analysis.cases.per_class.astype(int)
        steps = [*dataset.flow, ("Cases in them", counts.sum())]
        steps += [(f"   with outcome “{name}”", n) for name, n in zip(dataset.classes, counts, strict=True)]
        frame = pd.DataFrame(steps, columns=["Step", "n"]).set_index("Step")
        blocks.insert(-1, Table("flow", "Rows and cases.", frame))
    return replace(section, blocks=[*blocks, *_codings(analysis)])


def baseline_blocks(analysis: Associations) -> list[Table]:
    if analysis.baseline.empty:
        return []
    dataset, cases = analysis.dataset, analysis.cases
    caption = f"Characteristics by {dataset.label(analysis.baseline_by)}."
    missing = cases.missing if cases.n_dropped else None
    baseline = analysis.baseline
    if analysis.baseline_by == dataset.target:
        baseline = baseline.rename(
            dict(zip(dataset.classes, Vocabulary(dataset).classes, strict=True)), level="group"
        )
    elif all(name.isdecimal() for name in baseline.index.unique("group").drop("")):
        groups = baseline.index.unique("group").drop("")
        baseline = baseline.rename(
            {n: f"{dataset.label(analysis.baseline_by)}: {n}" for n in groups}, level="group"
        )
    return [baseline_table(baseline, dataset.label, caption, missing_before_exclusion=missing)]


def _codings(analysis: Associations) -> Iterator[Block]:
    """Yield SPSS's "Categorical Variables Codings", with counts by outcome that reveal an empty cell."""
    dataset, design = analysis.dataset, analysis.solution.design
    tables = {}
    for position, reference in design.references.items():
        column = dataset.X.iloc[:, position]
        counts = np.zeros((len(column.cat.categories), len(dataset.classes)), dtype=int)
        known, weights = column.notna().to_numpy(), analysis.cases.weights.astype(int)
        np.add.at(counts, (column.cat.codes[known], dataset.y[known]), weights[known])
        levels = [f"{level} (reference)" if level == reference else level for level in column.cat.categories]
        tables[dataset.label(str(column.name))] = pd.DataFrame(counts, levels, list(dataset.classes))
    if tables:
        frame = pd.concat(tables, names=["Predictor", "Level"])
        note = "Each level but the reference has a 0/1 indicator."
        yield Table("codings", "Categorical variables: cases by level and outcome.", frame, note=note)


def classification_blocks(analysis: LogisticAnalysis) -> Iterator[Block]:
    dataset, folds, results = analysis.dataset, analysis.cross_validation, {APPARENT: analysis.apparent}
    if folds is not None:
        results["Cross-validated"] = folds.classification
    records = {name: result.predictions for name, result in results.items()}
    rule = f"at the cut {analysis.threshold:g}" if dataset.is_binary else "by the most probable class"
    caption, note = f"Classification {rule}.", _classification_note(analysis)
    yield classification_table("classification", caption, records, dataset.classes, by="Figures", note=note)

    scores = pd.DataFrame({name: result.scores for name, result in results.items()})
    columns = {name: scores[name][SHOWN_METRICS].to_frame("estimate") for name in results}
    caption, note = "Discrimination and accuracy of the risks.", ""
    if folds is not None and folds.is_pooled:
        note = "The folds of each repeat were scored together, as each holds few clusters."
    yield metrics_table("performance", caption, scores.T.rename_axis("Figures"), columns, note=note)

    def draw(axes: Axes) -> None:
        steps = draw_risks(records[APPARENT], dataset.classes, analysis.threshold, axes)
        axes.set(ylabel="Cases")
        legend_on(axes, steps, loc="lower right", bbox_to_anchor=(1, 1), ncols=2)

    if dataset.is_binary:
        caption = f"Fitted risks by observed outcome. The line marks the cut, {analysis.threshold:g}."
        alt = "Two histograms of fitted risk, events above the axis and the other cases below it."
        yield Figure("classification_plot", caption, alt=alt, draw=Plot(draw), height=2.5)


def _classification_note(analysis: LogisticAnalysis) -> str:
    note = "Apparent figures, which SPSS prints, come from the fitted cases and flatter the model."
    if (folds := analysis.cross_validation) is None:
        return f"{note} The cases are too few to cross-validate."
    note += f" The others are means over {folds.n_repeats} × {folds.n_folds}-fold cross-validation"
    note += ", with groups and copies kept whole." if analysis.dataset.clusters is not None else "."
    if folds.n_separated:
        note += f" Separation called for a penalty in {folds.n_separated} of the fits."
    return note


def curve_plots(analysis: LogisticAnalysis) -> dict[str, Plot]:
    if not analysis.dataset.is_binary:
        return {}
    record = analysis.apparent.predictions
    return {
        "roc": with_legend(draw_roc, {APPARENT: record}, loc="lower right"),
        "calibration": calibration_plot({"Apparent, by risk group": record}, grouped_calibration),
    }


def diagnostic_blocks(analysis: LogisticAnalysis) -> Iterator[Block]:
    if len(table := analysis.collinearity) > 1:
        shown = table.set_axis(["VIF", "df", "VIF per df"], axis=1)
        shown = shown.rename(index=analysis.label).rename_axis("Term")
        note = "For a term of several columns the VIF is the generalised one; compare its df-th root with 10."
        if (table["df"] == 1).all():
            shown, note = shown[["VIF"]], "A VIF above 10 is a common sign of trouble."
        yield Table("collinearity", "Variance inflation.", table, note=note, shown=shown)
    if not analysis.dataset.is_binary:
        yield Paragraph("Each case's fitted probabilities are in cases.csv.")
        return
    cases, weights = analysis.casewise, analysis.cases.weights
    mean_leverage = np.average(cases["leverage"], weights=weights)
    signs = {
        "Studentized residual beyond ±2": cases["studentized_residual"].abs() > 2,
        "Studentized residual beyond ±3": cases["studentized_residual"].abs() > 3,
        "Leverage over three times the mean": cases["leverage"] > 3 * mean_leverage,
        "Cook's influence above 1": cases["cook"] > 1,
    }
    counts = pd.Series({name: weights @ marked for name, marked in signs.items()})
    frame = pd.DataFrame({"Cases": counts, "Share": counts / weights.sum()}).rename_axis("Sign")
    note = "Each row's residuals, leverage and Cook's influence are in cases.csv"
    if "dfbeta_const" in cases:
        note += ", with its DFBETAs."
    else:
        note += f"; past {MAX_DFBETA_CELLS:,} values, DFBETAs are left out."
    if analysis.is_clustered:
        note += " They describe single rows, not clusters."
    if analysis.n_pooled:
        note += " They are those of the fit to the first imputation."
    formats: dict[str, Any] = {"Cases": wording.count, "Share": wording.percent}
    yield Table("influence", "Outlying and influential cases.", frame, formats, note)
