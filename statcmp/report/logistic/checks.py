"""Checks on a logistic model: how it classifies, collinearity, and influential cases."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from statcmp.evaluation.logistic import LogisticAnalysis
from statcmp.evaluation.logistic.classification import Classification
from statcmp.evaluation.logistic.diagnostics import MOST_DFBETA_CELLS
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Figure, Paragraph, Table
from statcmp.report.document.confusion import confusion_table
from statcmp.report.document.plots import Plot
from statcmp.report.document.plotting import COLORS, GREY, short_labels
from statcmp.stats import METRICS

SHOWN_METRICS = ("auc", "brier", "log_loss")
BINS = np.linspace(0, 1, 21)


def classification_blocks(analysis: LogisticAnalysis) -> Iterator[Block]:
    results = {"Apparent": analysis.apparent}
    if analysis.cross_validation is not None:
        results["Cross-validated"] = analysis.cross_validation.classification
    yield _classification_table(analysis, results)
    scores = pd.DataFrame({name: result.scores for name, result in results.items()}).T.rename_axis("Figures")
    shown = scores[list(SHOWN_METRICS)].rename(columns=lambda name: METRICS[name].label)
    note = ""
    if analysis.cross_validation is not None and analysis.cross_validation.is_pooled:
        note = "The folds of each repeat were scored together, as each holds few clusters."
    yield Table("performance", "Discrimination and accuracy of the risks.", scores, note=note, shown=shown)
    if analysis.dataset.is_binary:
        yield Figure(
            "classification_plot",
            f"Fitted risks by observed outcome. The line marks the cut, {analysis.threshold:g}.",
            alt="Two histograms of fitted risk, events above the axis and the other cases below it.",
            draw=Plot(partial(_draw_risks, analysis)),
            height=2.5,
        )


def _classification_table(analysis: LogisticAnalysis, results: dict[str, Classification]) -> Table:
    frame = pd.concat({name: result.counts for name, result in results.items()}, names=["figures"])
    rule = (
        f"at the cut {analysis.threshold:g}" if analysis.dataset.is_binary else "by the most probable class"
    )
    return confusion_table(
        "classification", f"Classification {rule}.", frame, by="Figures", note=_note(analysis)
    )


def _note(analysis: LogisticAnalysis) -> str:
    note = "Apparent figures, which SPSS prints, come from the fitted cases and flatter the model."
    if (folds := analysis.cross_validation) is None:
        return f"{note} The cases are too few to cross-validate."
    note += f" The others are means over {folds.n_repeats} × {folds.n_folds}-fold cross-validation"
    note += ", with groups and copies kept whole." if analysis.dataset.clusters is not None else "."
    if folds.n_separated:
        note += f" Separation called for a penalty in {folds.n_separated} of the fits."
    return note


def _draw_risks(analysis: LogisticAnalysis, axes: Axes) -> None:
    bars = []
    for code, side in ((1, 1), (0, -1)):
        rows = analysis.dataset.y == code
        counts = np.histogram(analysis.fitted[rows, 1], BINS, weights=analysis.cases.weights[rows])[0]
        bars.append(axes.bar(BINS[:-1] + 0.025, side * counts, 0.046, color=COLORS[code]))
    axes.axvline(analysis.threshold, color=GREY, linewidth=0.8)
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.yaxis.set_major_formatter(lambda value, _: f"{abs(value):,.10g}")
    axes.set(xlabel="Fitted risk", ylabel="Cases", xlim=(0, 1))
    axes.legend(
        bars, short_labels(analysis.dataset.classes[::-1]), loc="lower right", bbox_to_anchor=(1, 1), ncols=2
    )


def diagnostic_blocks(analysis: LogisticAnalysis) -> Iterator[Block]:
    if len(table := analysis.collinearity) > 1:
        shown = (
            table.rename(index=analysis.label)
            .set_axis(["VIF", "df", "VIF per df"], axis=1)
            .rename_axis("Term")
        )
        note = "For a term of several columns the VIF is the generalised one; compare its df-th root with 10."
        if (table["df"] == 1).all():
            shown, note = shown[["VIF"]], "A VIF above 10 is a common sign of trouble."
        yield Table("collinearity", "Variance inflation.", table, note=note, shown=shown)
    if not analysis.dataset.is_binary:
        yield Paragraph("Each case's fitted probabilities are in cases.csv.")
        return
    cases, weights = analysis.casewise, analysis.cases.weights
    signs = {
        "Studentized residual beyond ±2": cases["studentized_residual"].abs() > 2,
        "Studentized residual beyond ±3": cases["studentized_residual"].abs() > 3,
        "Leverage over three times the mean": cases["leverage"]
        > 3 * np.average(cases["leverage"], weights=weights),
        "Cook's influence above 1": cases["cook"] > 1,
    }
    counts = pd.Series({name: weights @ marked for name, marked in signs.items()})
    frame = pd.DataFrame({"Cases": counts, "Share": counts / weights.sum()}).rename_axis("Sign")
    note = "Each row's residuals, leverage and Cook's influence are in cases.csv"
    has_dfbeta = "dfbeta_const" in cases
    note += (
        ", with its DFBETAs." if has_dfbeta else f"; past {MOST_DFBETA_CELLS:,} values, DFBETAs are left out."
    )
    if analysis.is_clustered:
        note += " They describe single rows, not clusters."
    if analysis.n_pooled:
        note += " They are those of the fit to the first imputation."
    formats: dict[str, Any] = {"Cases": wording.count, "Share": wording.percent}
    yield Table("influence", "Outlying and influential cases.", frame, formats, note)
