"""Apparent beside validated performance: the table, the calibration curve and the decision curve."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from statcmp.evaluation.development.held_out import held_out_risks
from statcmp.evaluation.development.optimism import mean_optimism
from statcmp.evaluation.development.result import Development
from statcmp.report.clinical import subgroup_blocks, threshold_blocks
from statcmp.report.comparison.names import MEANINGS
from statcmp.report.comparison.sites import site_score_blocks
from statcmp.report.development.sentences import (
    LABELS,
    basis,
    digits,
    paragraphs,
    validated,
)
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Figure, Section, Table
from statcmp.report.document.curves import draw_calibration, draw_roc, mean_over_folds, roc_curve
from statcmp.report.document.plots import Plot
from statcmp.report.document.plotting import COLORS, GREY, INK, Canvas, line_style

APPARENT = line_style(1)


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
