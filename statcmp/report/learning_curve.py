"""The report on a learning curve."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from statcmp import __version__
from statcmp.evaluation.learning_curve import LearningCurve
from statcmp.findings import Severity
from statcmp.report.comparison.sentences import metric_name
from statcmp.report.data_section import (
    data_results,
    data_section,
    describe_clusters,
    findings_block,
    subtitle,
    weighting_methods,
)
from statcmp.report.document import wording
from statcmp.report.document.blocks import Citations, Figure, Heading, Paragraph, Report, Section, Table
from statcmp.report.document.plots import Plot, legend_on, plots_among
from statcmp.report.document.plotting import line_style
from statcmp.report.document.vocabulary import Vocabulary


def learning_curve_report(curve: LearningCurve) -> Report:
    dataset, citations, (lead, *others) = curve.dataset, Citations(), summary(curve).blocks
    sections = {
        "answer": Section("", [lead, _figure(curve), *others]),
        "data": data_section(dataset, curve.findings),
        "methods": citations.methods_section(_describe_methods(curve, citations)),
    }
    results = {"answer": headline(curve), "data": data_results(dataset), "metric": curve.measure.name}
    tables = {name: getattr(curve, name) for name in ("intervals", "gains", "catching_up", "findings")}
    heading = Heading(f"Learning curves for “{dataset.label(dataset.target)}”", subtitle(dataset))
    return Report(heading, sections, results | tables, call=curve.call)


def summary(curve: LearningCurve) -> Section:
    cells = pd.concat([curve.intervals, pd.concat({"gain": curve.gains}, names=["size"])])
    shown = pd.Series([wording.with_interval(*row) for row in cells.to_numpy()], cells.index)
    shown = shown.unstack(sort=False).rename(lambda size: "Last gain" if size == "gain" else f"{size:,}")
    table = Table(
        "learning_curve",
        f"{curve.measure.label} by the size of the training set, with 95% intervals.",
        cells,
        note="Last gain: the improvement from the last doubling.",
        shown=shown.rename_axis(index=Vocabulary(curve.dataset).units.capitalize(), columns=None),
    )
    warnings = findings_block(curve.findings, Severity.CRITICAL, Severity.WARNING)
    return Section("", [Paragraph(headline(curve), "lead"), table, *warnings])


def plots(curve: LearningCurve) -> dict[str, Plot]:
    return plots_among([_figure(curve)])


def headline(curve: LearningCurve) -> str:
    """Say whether more data would help the leading model, and whether another is closing in."""
    *_, half, whole = curve.scores.index
    leader = curve.leaders[whole]
    gain, low, high = curve.gains.loc[leader]
    change = (
        f"from {half:,} to {Vocabulary(curve.dataset).count(whole)}, the {metric_name(curve.measure)} of "
        f"{leader} gained {wording.with_interval(gain, low, high, label='95% CI ')}"
    )
    opening = "More data would probably help" if low > 0 else "More data were not shown to help"
    return " ".join([f"{opening}: {change}.", *_describe_rivals(curve, leader)])


def _describe_rivals(curve: LearningCurve, leader: str) -> Iterator[str]:
    if curve.catching_up.empty:
        return
    if len(others := curve.leaders[curve.leaders != leader]):
        yield f"It has the best score now, but at {others.index[-1]:,} that was {others.iloc[-1]}."
    else:
        yield "It had the best score at every size."
    gaps = (curve.scores.iloc[-1] - curve.scores.iloc[-1][leader]).abs().drop(leader)
    rivals = curve.catching_up[curve.catching_up["high"] > gaps]
    if len(closing := rivals.index[rivals["estimate"] > gaps[rivals.index]]):
        yield f"At the pace of the last doubling, one more would let {wording.listed(closing)} overtake it."
    elif len(rivals):
        yield (
            f"The data cannot rule out that {wording.listed(rivals.index, last='or')} would overtake it in "
            "one more doubling."
        )
    else:
        yield "No other model is gaining on it fast enough to overtake it in one more doubling."


def _figure(curve: LearningCurve) -> Figure:
    caption = f"Learning curves on {curve.plan.phrase}, with pointwise 95% bands. Each step doubles the size."
    alt = "Each model's score against the size of its training set."
    return Figure("learning_curve", caption, alt=alt, draw=Plot(partial(_draw, curve)), height=3.4)


def _draw(curve: LearningCurve, axes: Axes) -> None:
    sizes, lines = curve.scores.index, {}
    for position, (model, table) in enumerate(curve.intervals.groupby("model", sort=False)):
        style = line_style(position)
        axes.fill_between(sizes, table["low"], table["high"], color=style["color"], alpha=0.12, linewidth=0)
        [lines[str(model)]] = axes.plot(sizes, table["estimate"], marker="o", markersize=3, **style)
    axes.set(xscale="log", ylabel=curve.measure.label)
    axes.set_xlabel(f"{Vocabulary(curve.dataset).units.capitalize()} in the training set")
    axes.set_xticks(sizes, map(wording.count, sizes))
    axes.xaxis.set_minor_locator(NullLocator())
    legend_on(axes, lines, loc="upper left", bbox_to_anchor=(1.01, 1))


def _describe_methods(curve: LearningCurve, citations: Citations) -> Iterator[str]:
    yield from curve.plan.describe_splits(citations.cite)
    yield from describe_clusters(curve.dataset)
    yield from weighting_methods(curve.dataset, citations.cite)
    groups = ", keeping groups whole" if curve.dataset.clusters is not None else ""
    yield (
        f"Each training set was halved at random {wording.counted(len(curve.scores) - 1, 'time')}, "
        f"stratified by outcome{groups}. The models were fitted and tuned anew at each size, and tested on "
        "the same folds."
    )
    yield (
        f"Intervals were those of the corrected resampled t test {citations.cite('nadeau', 'bouckaert')}, "
        "without adjustment. What they suggest of larger samples is an extrapolation."
    )
    yield f"The analysis was done with statcmp {__version__}."
