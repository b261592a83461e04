"""The splines: their tests and knots, odds ratios along them, and their curves."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from statcmp.evaluation.logistic.coefficients import NON_LINEAR
from statcmp.evaluation.logistic.result import Associations
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Figure, Table
from statcmp.report.document.plots import Plot, set_log_ticks
from statcmp.report.document.plotting import GREY, line_style, short_labels
from statcmp.report.logistic.equation import (
    TEST_FORMATS,
    WIDEST_RATIO,
    adjusted,
    interaction_note,
    ratio_with_interval,
)
from statcmp.report.logistic.fit import TEST_HEADINGS


def spline_blocks(analysis: Associations) -> Iterator[Block]:
    if analysis.spline_tests.empty:
        return
    if analysis.basis != "none":
        yield _tests_table(analysis)
    if len(analysis.spline_contrasts):
        yield _contrasts_table(analysis)
    yield from curve_figures(analysis)
    yield _knots_table(analysis)


def linearity(analysis: Associations) -> Iterator[str]:
    """Yield a sentence on non-linearity for each spline that could be tested."""
    tests = analysis.spline_tests["pvalue"].dropna()
    for (term, test), pvalue in zip(tests.index, tests, strict=True):
        if test == NON_LINEAR:
            verdict = "departed" if pvalue < 0.05 else "did not clearly depart"
            label, evidence = analysis.label(term), wording.p_equals(pvalue)
            yield f"The log odds {verdict} from a straight line in {label} ({evidence})."


def test_name(analysis: Associations) -> str:
    return adjusted(analysis, "penalised likelihood-ratio" if analysis.basis == "penalised" else "Wald")


def _tests_table(analysis: Associations) -> Table:
    tests = analysis.spline_tests
    shown = tests.filter(TEST_HEADINGS).rename(columns=TEST_HEADINGS)
    shown = shown.rename(index=analysis.label, level="term").rename_axis(["Term", "Test"])
    note = (
        f"{wording.capitalized(test_name(analysis))} tests. Overall: that the predictor has no association. "
        "Non-linear: that its log odds follow a straight line. Both include its interactions."
    )
    return Table("spline_tests", "Tests of the splines.", tests, TEST_FORMATS, note, shown)


def _contrasts_table(analysis: Associations) -> Table:
    frame = analysis.spline_contrasts
    shown = frame[["value", "reference"]].map("{:,.12g}".format).set_axis(["Value", "Against"], axis=1)
    ratios = map(ratio_with_interval, frame["odds_ratio"], frame["low"], frame["high"], strict=True)
    shown["Odds ratio (95% CI)"] = list(ratios)
    shown = shown.rename(index=analysis.label, level="term").rename_axis(["Outcome", "Term"])
    shown = shown.droplevel("Outcome") if analysis.dataset.is_binary else shown
    centiles = "The 10th, 25th, 75th and 90th centiles against the median."
    note = " ".join([centiles, _intervals(analysis), *interaction_note(analysis)])
    return Table("spline_contrasts", "Odds ratios along the splines.", frame, note=note, shown=shown)


def _intervals(analysis: Associations) -> str:
    if analysis.spline_contrasts["low"].isna().all():
        return "This fit supports no intervals."
    return f"Intervals: 95%, {adjusted(analysis, 'Wald')}."


def _knots_table(analysis: Associations) -> Table:
    design = analysis.solution.design
    knots = {design.formula.names[source]: own for source, own in design.spline_knots.items()}
    frame = pd.DataFrame(knots).T.rename(columns=lambda at: f"Knot {at + 1}")
    formats = dict.fromkeys(frame, partial(wording.significant, figures=5))
    shown = frame.rename(index=analysis.label).rename_axis("Term")
    note = "The non-linear terms are those of R's rms::rcs with these knots."
    return Table("spline_knots", "Knots of the splines.", frame.rename_axis("term"), formats, note, shown)


def curve_figures(analysis: Associations) -> Iterator[Figure]:
    for number, (term, curves) in enumerate(analysis.spline_curves.groupby("term", sort=False), 1):
        label, reference = analysis.label(str(term)), curves["reference"].iloc[0]
        note = interaction_note(analysis) if term in analysis.joint_tests.index else ()
        yield Figure(
            f"spline_{number}",
            f"Odds ratio by {label}, against {reference:,.12g}, over the middle 95% of its values. "
            f"{' '.join([_intervals(analysis), *note])}",
            alt="A curve of odds ratios with a band around it, on a log scale with a line at 1.",
            draw=Plot(partial(_draw_curves, curves, label)),
            height=2.8,
        )


def _draw_curves(curves: pd.DataFrame, label: str, axes: Axes) -> None:
    lines, by_outcome = [], dict(iter(curves.groupby("outcome", sort=False)))
    for position, curve in enumerate(by_outcome.values()):
        x = np.append(curve["value"], curve["reference"].iloc[0])
        ratios = np.vstack([curve[["odds_ratio", "low", "high"]], np.ones(3)])
        ratio, low, high = ratios.clip(1 / WIDEST_RATIO, WIDEST_RATIO)[x.argsort()].T
        style = line_style(position)
        axes.fill_between(np.sort(x), low, high, color=style["color"], alpha=0.15, linewidth=0)
        lines += axes.plot(np.sort(x), ratio, **style)
    axes.axhline(1, color=GREY, linewidth=0.6, zorder=0)
    axes.set(yscale="log", xlabel=short_labels([label], 60)[0], ylabel="Odds ratio (log scale)")
    set_log_ticks(axes.yaxis)
    if len(lines) > 1:
        axes.legend(lines, short_labels(by_outcome))
