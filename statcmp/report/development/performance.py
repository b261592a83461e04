"""A final model's performance, calibration and decision curve, its stability and its sample size."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from statcmp.evaluation.development.result import Development
from statcmp.evaluation.development.validation import held_out_risks, mean_optimism
from statcmp.report.clinical import subgroup_blocks, threshold_blocks
from statcmp.report.comparison.performance import site_score_blocks
from statcmp.report.comparison.sentences import MEANINGS
from statcmp.report.development.sentences import (
    LABELS,
    basis,
    cases,
    digits,
    paragraphs,
    resamples,
    validated,
)
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Figure, Paragraph, Section, Table
from statcmp.report.document.curves import draw_calibration, draw_roc, mean_over_folds, roc_curve
from statcmp.report.document.plots import Plot
from statcmp.report.document.plotting import COLORS, GREY, INK, Canvas, line_style, reference_line

APPARENT = line_style(1)
BASES = {
    "anticipated": "anticipated",
    "validated": "the validated one, not one anticipated beforehand",
    "assumed": "15% of the largest possible, as is customary where no higher one is known",
}


def performance_table(study: Development) -> Table:
    table = study.performance
    shown = pd.DataFrame(
        {
            "Apparent": [
                wording.fixed(value, digits(str(name))) for name, value in table["apparent"].items()
            ],
            "Validated (95% interval)": [validated(study, name) for name in table.index],
        },
        pd.Index(table.index.map(LABELS), name="Measure"),
    )
    note = (
        f"Apparent: on the rows that the model was fitted to. Validated: {basis(study)}. "
        f"{MEANINGS['auc']} The Brier score and log loss are errors of the risks: lower is better. "
        "The ideal slope is 1 and the ideal intercept 0; below them, risks are too extreme and too high."
    )
    return Table("performance", "Apparent and validated performance.", table, note=note, shown=shown)


def performance_section(study: Development) -> Section:
    phrase = study.held_out.plan.phrase
    blocks: list[Block] = [
        *paragraphs([[why_this_validation(study)]]),
        Figure(
            "calibration",
            f"ROC and smoothed calibration curves, apparent and on {phrase}, the latter with a pointwise 95% "
            "band. Risks that can be believed follow the diagonal.",
            alt="Left, sensitivity against 1 − specificity. Right, observed share against predicted risk.",
            draw=partial(_draw_both, study),
            height=3.3,
        ),
        Figure(
            "decision_curve",
            f"Decision curve, apparent and on {phrase}, with a pointwise 95% band. The model is useful at "
            "the thresholds where it lies above treating all and treating none.",
            alt="Net benefit against the treatment threshold.",
            draw=Plot(partial(_draw_decisions, study)),
            height=2.7,
        ),
    ]
    return Section("Performance", [*blocks, *site_score_blocks(study.held_out)])


def clinical_section(study: Development) -> Section:
    blocks = [*threshold_blocks(study.held_out), *subgroup_blocks(study.held_out)]
    return Section("Thresholds and subgroups", blocks)


def why_this_validation(study: Development) -> str:
    """For a regression, what the other internal validation gave."""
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


def curve_plots(study: Development) -> dict[str, Plot]:
    return {
        "calibration": Plot(partial(_draw_calibration, study)),
        "roc": Plot(partial(_draw_roc, study)),
        "decision_curve": Plot(partial(_draw_decisions, study), width=6, height=3),
    }


def _draw_both(study: Development, canvas: Canvas) -> None:
    left, right = canvas.subplots(1, 2)
    _draw_roc(study, left)
    _draw_calibration(study, right)


def _draw_roc(study: Development, axes: Axes) -> None:
    y, risk, _ = held_out_risks(study.held_out)
    curves = {1: roc_curve(study.dataset.y == 1, study.risks)}
    if study.held_out.scores["auc"].notna().all():
        curves[0] = mean_over_folds(roc_curve, y == 1, risk, study.held_out.predictions.folds)
    axes.legend(draw_roc(axes, curves), ["Apparent", "Held out"][: len(curves)], loc="lower right")


def _draw_calibration(study: Development, axes: Axes) -> None:
    apparent, held_out = (study.calibration.loc[[curve]] for curve in ("apparent", "held_out"))
    lines = axes.plot(apparent["predicted"], apparent["observed"], **APPARENT)
    lines.append(draw_calibration(axes, held_out, COLORS[0]))
    # Rare events would leave the curves in a corner.
    top = min(1.1 * max(held_out["predicted"].max(), held_out["high"].max()), 1)
    limits = (-0.01 * top, 1.01 * top)
    axes.set(xlabel="Predicted risk", ylabel="Observed share", xlim=limits, ylim=limits)
    axes.legend(lines, ["Apparent", "Held out"], loc="lower right")


def _draw_decisions(study: Development, axes: Axes) -> None:
    curve = study.decision_curve
    prevalence = curve[["apparent", "treat_all"]].iloc[0].max()
    axes.fill_between(curve.index, curve["low"], curve["high"], color=COLORS[0], alpha=0.18, linewidth=0)
    axes.plot(curve["apparent"], label="Apparent", **APPARENT)
    axes.plot(curve["held_out"], label="Held out", color=COLORS[0])
    axes.plot(curve["treat_all"], label="Treat all", color=GREY, linewidth=0.8)
    axes.axhline(0, label="Treat none", color=INK, linewidth=0.8)
    axes.set(xlabel="Risk at which one would treat", ylabel="Net benefit")
    axes.set(xlim=(0, curve.index[-1]), ylim=(-0.1 * prevalence, 1.15 * prevalence))
    axes.legend(loc="upper right")


def stability_section(study: Development) -> Section:
    figure = Figure(
        "instability",
        f"Risks from models fitted to {resamples(study)}, against the final model's, for bins of rows. "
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
    return f"a Cox-Snell R² of {wording.significant(size.needed.cox_snell)} ({BASES[size.basis]})"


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
    frame = pd.Series(counts).rename_axis("Aim").to_frame(wording.capitalized(cases(study)))
    note = (
        f"For {wording.counted(size.parameters, 'candidate parameter')}, a prevalence of "
        f"{wording.percent(study.dataset.y.mean())} and {r_squared(study)}."
    )
    if not study.is_regression:
        note += " The criteria are for a regression on these predictors; a more flexible model needs more."
    return Table("sample_size", "Riley's minimum sample size, beside this table's.", frame, note=note)
