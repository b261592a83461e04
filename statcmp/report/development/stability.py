"""How far the risks depend on the sample, and whether that sample was large enough."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from statcmp.evaluation.development.result import Development
from statcmp.report.development.sentences import cases, resamples
from statcmp.report.document import wording
from statcmp.report.document.blocks import Figure, Paragraph, Section, Table
from statcmp.report.document.plots import Plot
from statcmp.report.document.plotting import COLORS, reference_line

BASES = {
    "anticipated": "anticipated",
    "validated": "the validated one, not one anticipated beforehand",
    "assumed": "15% of the largest possible, as is customary where no higher one is known",
}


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
