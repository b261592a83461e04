"""The report on a comparison of saved scores."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from statcmp.evaluation.saved.scores import ScoreComparison
from statcmp.report.comparison import verdict_results
from statcmp.report.comparison.answer import answer_section, verdict_figures
from statcmp.report.comparison.manuscript import describe_recommendation, describe_tests
from statcmp.report.comparison.sentences import metric_name
from statcmp.report.comparison.tests import tests_section
from statcmp.report.document import wording
from statcmp.report.document.blocks import (
    Block,
    Citations,
    Figure,
    Heading,
    Paragraph,
    Report,
    Section,
    Table,
)
from statcmp.report.document.plots import Plot, plots_among
from statcmp.report.document.plotting import INK, short_labels
from statcmp.stats.many_tables import Friedman

GAP = "\N{NO-BREAK SPACE}" * 2  # SVG drops ordinary spaces at the ends of a text


def scores_report(result: ScoreComparison) -> Report:
    """Build the sections "answer", "ranks" (for data sets), "data", "tests" and "methods"."""
    source = result.source
    notes = [Paragraph(" ".join(source.notes))] if source and source.notes else []
    sections = {
        "answer": answer_section(result),
        "ranks": Section("Ranks across the data sets", rank_blocks(result)),
        "data": Section("Scores", [*notes, scores_table(result)]),
        "tests": tests_section(result),
        "methods": methods_section(result),
    }
    about = [source.name if source else "", f"{metric_name(result.measure)} on {result.plan.phrase}"]
    heading = Heading(f"Comparison of {len(result.scores)} classifiers", " · ".join(filter(None, about)))
    data = {"name": source.name, "sha256": source.sha256} if source else {}
    results = verdict_results(result) | {"data": data, "friedman": result.friedman}
    return Report(heading, sections, results, call=result.call)


def plots(result: ScoreComparison) -> dict[str, Plot]:
    return plots_among([*verdict_figures(result).values(), *rank_blocks(result)])


def scores_table(result: ScoreComparison) -> Table:
    table, measure = result.table, wording.capitalized(metric_name(result.measure))
    if result.friedman is None:
        return Table("scores", f"{measure} by split.", table, shown=table.rename_axis(["Repeat", "Fold"]))
    return Table("scores", f"{measure} by data set.", table)


def rank_blocks(result: ScoreComparison) -> list[Block]:
    """Report Friedman's test across data sets. Folds get none, since they are not independent."""
    if (test := result.friedman) is None:
        return []
    summary = (
        f"Friedman's test that all the models rank alike gave χ² = {wording.fixed(test.statistic, 2)} on "
        f"{test.df:g} df, {wording.p_equals(test.pvalue)}, with Kendall's W = "
        f"{wording.fixed(test.kendalls_w, 2)}."
    )
    diagram = Figure(
        "critical_difference",
        "Critical-difference diagram. A thick bar joins models whose mean ranks lie within Nemenyi's "
        f"critical difference, CD = {wording.fixed(test.critical_difference, 2)}. The verdicts come from "
        "Wilcoxon's test, and need not agree with the bars.",
        alt=f"Mean ranks of the models, best first: {wording.listed(test.mean_ranks.sort_values().index)}.",
        draw=Plot(partial(_draw_ranks, test)),
        height=1.2 + 0.2 * len(test.mean_ranks),
    )
    return [Paragraph(summary), diagram]


def _draw_ranks(test: Friedman, axes: Axes) -> None:
    """Draw Demšar's critical-difference diagram: a bar joins models that Nemenyi's test does not separate."""
    ranks = test.mean_ranks.sort_values(kind="stable")
    n_models = len(ranks)
    reaches = [int((ranks <= rank + test.critical_difference).sum()) - 1 for rank in ranks]
    bars = [
        (first, last) for first, last in enumerate(reaches) if last > first and last not in reaches[:first]
    ]
    for depth, (first, last) in enumerate(bars, start=1):
        axes.plot(
            [ranks.iloc[first] - 0.03, ranks.iloc[last] + 0.03], [0.5 * depth] * 2, color=INK, linewidth=3
        )
    top = 0.5 * len(bars) + 0.8
    for position, (model, rank) in enumerate(zip(short_labels(ranks.index, 20), ranks, strict=True)):
        is_left = position < n_models / 2
        row, edge = (top + position, 0.8) if is_left else (top + n_models - 1 - position, n_models + 0.2)
        axes.plot([rank, rank, edge], [0, row, row], color=INK, linewidth=0.7)
        axes.text(
            edge,
            row,
            f"{GAP}{model} ({rank:.2f}){GAP}",
            ha="right" if is_left else "left",
            va="center",
        )
    bottom = top + (n_models + 1) // 2
    span = min(test.critical_difference, n_models - 1)
    axes.plot([1, 1 + span], [bottom] * 2, color=INK, linewidth=1, marker="|")
    label = "CD" if span == test.critical_difference else "CD is longer"
    axes.text(1 + span, bottom, GAP + label, va="center")
    axes.set(xlim=(0.8, n_models + 0.2), ylim=(bottom + 0.5, 0), yticks=[], xticks=range(1, n_models + 1))
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.spines["top"].set(visible=True, bounds=(1, n_models))
    axes.xaxis.tick_top()
    axes.set_title("Mean rank (1 is best)", loc="center", fontweight="normal")


def methods_section(result: ScoreComparison) -> Section:
    citations = Citations()
    return citations.methods_section(describe_verdicts(result, citations), _describe_models(result))


def describe_verdicts(result: ScoreComparison, citations: Citations) -> Iterator[str]:
    direction = "higher" if result.measure.higher_is_better else "lower"
    models = wording.listed(result.scores.index, 20)
    yield f"We compared {models} by {metric_name(result.measure)}, where {direction} is better."
    yield from result.plan.describe_splits(citations.cite)
    if result.plan.gives_verdicts:
        yield from describe_tests(result, citations.cite)
    if result.friedman is not None:
        yield (
            f"Friedman's test and Nemenyi's critical difference {citations.cite('demsar')} describe the "
            "ranks but gave no verdict, since their answer for a pair depends on the other models "
            f"{citations.cite('benavoli')}."
        )
    yield "The analysis was done with statcmp."


def _describe_models(result: ScoreComparison) -> Iterator[str]:
    if result.friedman is None:
        yield (
            "The folds' variance for each model's own interval leaves out how the classes' shares would vary "
            "between studies."
        )
    else:
        yield "Each model's own interval was Student's, for its mean over data sets."
    yield from describe_recommendation(result)
