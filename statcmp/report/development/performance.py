"""A final model's performance, calibration and decision curve, its stability and its sample size."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from statcmp.evaluation.curves import (
    Records,
    smoothed_calibration,
)
from statcmp.evaluation.development.optimism import mean_optimism
from statcmp.evaluation.development.result import Development
from statcmp.report.comparison.performance import site_score_blocks
from statcmp.report.development.sentences import basis, resamples
from statcmp.report.document import wording
from statcmp.report.document.blocks import Figure, Paragraph, Section, Table, paragraphs
from statcmp.report.document.plots import Plot, plots_among
from statcmp.report.document.plotting import COLORS, reference_line
from statcmp.report.document.vocabulary import Vocabulary
from statcmp.report.performance import (
    APPARENT,
    calibration_plot,
    decision_figure,
    draw_roc,
    metrics_table,
    with_legend,
)
from statcmp.report.single_model import METRICS_NOTE, complete_case_blocks, curves_figure

HELD_OUT = "Held out"
R_SQUARED_SOURCES = {
    "anticipated": "anticipated",
    "validated": "the validated one, not one anticipated beforehand",
    "assumed": "15% of the largest possible, as is customary where no higher one is known",
}


def performance_table(study: Development) -> Table:
    table = study.performance
    columns = {
        APPARENT: table["apparent"].to_frame("estimate"),
        "Validated (95% interval)": study.estimates,
    }
    note = f"Apparent: in the data that the model was fitted to. Validated: {basis(study)}. {METRICS_NOTE}"
    if study.validation == "bootstrap":
        note += " Its validated value is from cross-validation."
    return metrics_table("performance", "Apparent and validated performance.", table, columns, note=note)


def performance_section(study: Development) -> Section:
    figure = curves_figure(curve_plots(study), f"apparent and on {study.held_out.plan.phrase}, the latter")
    blocks = [figure, _decision_figure(study), *site_score_blocks(study.held_out)]
    optimism = paragraphs([[why_this_validation(study)]])
    return Section("Performance", [*optimism, *blocks, *complete_case_blocks(study)])


def curve_plots(study: Development) -> dict[str, Plot]:
    records, curve = _records(study), partial(smoothed_calibration, plan=study.held_out.plan)
    return {
        "calibration": calibration_plot({HELD_OUT: records[HELD_OUT]}, curve, apparent=records[APPARENT]),
        "roc": with_legend(draw_roc, records, loc="lower right"),
        **plots_among([_decision_figure(study)]),
    }


def _records(study: Development) -> Records:
    apparent, held_out = study.records
    return {HELD_OUT: held_out, APPARENT: apparent}


def _decision_figure(study: Development) -> Figure:
    subject = f"Decision curve, apparent and on {study.held_out.plan.phrase}"
    return decision_figure("decision_curve", subject, _records(study), band=HELD_OUT)


def why_this_validation(study: Development) -> str:
    """Say what the kind of internal validation that was not used would have given, for a regression."""
    if study.optimism is None:
        return ""
    optimism = mean_optimism(study.optimism)["auc"]
    corrected = wording.fixed(study.performance["apparent"]["auc"] - optimism)
    if study.validation == "bootstrap":
        other = wording.fixed(study.held_out.scores["auc"].iloc[0])
        return (
            f"The optimism of the AUC was {wording.fixed(optimism)}. Cross-validation gave an AUC of {other}."
        )
    if not study.trusts_bootstrap:
        return f"The bootstrap gave an AUC of {corrected}, which is likely to be too high."
    return f"Within the development data, the bootstrap gave an optimism-corrected AUC of {corrected}."


def stability_section(study: Development) -> Section:
    figure = Figure(
        "instability",
        f"Risks from models fitted to {resamples(study)}, against the final model's, for bins of risk. "
        "The narrower the bands, the less a patient's risk depends on who happened to be in the study.",
        alt="Bands of the refitted models' risks against the final model's risk.",
        draw=instability_plot(study),
        height=3.2,
    )
    return Section(
        "Stability and sample size", [Paragraph(instability_text(study)), figure, _size_table(study)]
    )


def instability_text(study: Development) -> str:
    found = study.instability
    return (
        f"Across models refitted to {resamples(study)}, an individual's risk differed from the final model's "
        f"by {wording.fixed(100 * found.mean_absolute_difference, 1)} percentage points on average, and fell "
        f"on the other side of a threshold of {found.threshold:.3g} in "
        f"{wording.percent(found.reclassified)} of instances."
    )


def r_squared(study: Development) -> str:
    size = study.sample_size
    return f"a Cox-Snell R² of {wording.significant(size.needed.cox_snell)} ({R_SQUARED_SOURCES[size.basis]})"


def instability_plot(study: Development) -> Plot:
    return Plot(partial(_draw_instability, study.instability.bands))


def _draw_instability(bands: pd.DataFrame, axes: Axes) -> None:
    top = min(1.05 * bands["high"].max(), 1)
    reference_line(axes, [0, top], [0, top])
    ranges = {"95% of refits": ("low", "high", 0.18), "50%": ("lower_quartile", "upper_quartile", 0.4)}
    for label, (low, high, alpha) in ranges.items():
        axes.fill_between(
            bands["risk"], bands[low], bands[high], color=COLORS[0], alpha=alpha, lw=0, label=label
        )
    axes.set(xlabel="Final model's risk", ylabel="Refitted models' risk", aspect="equal")
    axes.set(xlim=(0, top), ylim=(0, top))
    axes.legend(loc="lower right")


def _size_table(study: Development) -> Table:
    size = study.sample_size
    counts = {
        "To need at most 10% shrinkage": size.needed.for_shrinkage,
        "To keep the optimism of Nagelkerke's R² within 0.05": size.needed.for_optimism,
        "To know the overall risk within 0.05": size.needed.for_overall_risk,
        "Needed: the largest of these": size.needed.rows,
        "At hand": size.units,
    }
    frame = (
        pd.Series(counts).rename_axis("Aim").to_frame(wording.capitalized(Vocabulary(study.dataset).clusters))
    )
    note = (
        f"For {wording.counted(size.parameters, 'candidate parameter')}, a prevalence of "
        f"{wording.percent(study.dataset.y.mean())} and {r_squared(study)}."
    )
    if study.dataset.weights is not None:
        note += " The criteria count those whose outcome is known, without their weights."
    if not study.is_regression:
        note += " The criteria are for a regression on these predictors; a more flexible model needs more."
    return Table("sample_size", "Riley's minimum sample size, beside this table's.", frame, note=note)
