"""The report on a comparison of saved scores."""

from collections.abc import Iterator

from statcmp.evaluation.comparison.saved_scores import ScoreComparison
from statcmp.report.comparison import verdict_results
from statcmp.report.comparison.answer import answer_section, verdict_figures
from statcmp.report.comparison.manuscript import tests_methods
from statcmp.report.comparison.names import metric_name
from statcmp.report.comparison.overview import summary as summary
from statcmp.report.comparison.tests import tests_section
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Heading, Paragraph, Report, Section, Table
from statcmp.report.document.citations import Citations
from statcmp.report.document.plots import Plot, plots_among
from statcmp.report.scores.ranks import rank_blocks


def scores_report(result: ScoreComparison) -> Report:
    """The sections "answer", "ranks" (for data sets), "data", "tests" and "methods"."""
    source = result.source
    notes = [Paragraph(" ".join(source.notes))] if source and source.notes else []
    sections = {
        "answer": answer_section(result),
        "ranks": Section("Ranks across the data sets", rank_blocks(result)),
        "data": Section("Scores", [*notes, scores_table(result)]),
        "tests": tests_section(result),
        "methods": Section("Methods", methods_blocks(result)),
    }
    about = [source.name if source else "", f"{metric_name(result.measure)} on {result.plan.phrase}"]
    heading = Heading(f"Comparison of {len(result.scores)} classifiers", " · ".join(filter(None, about)))
    data = {"name": source.name, "sha256": source.sha256} if source else {}
    results = verdict_results(result) | {"data": data, "friedman": result.friedman}
    return Report(heading, sections, results, call=result.call)


report = scores_report


def plots(result: ScoreComparison) -> dict[str, Plot]:
    return plots_among([*verdict_figures(result).values(), *rank_blocks(result)])


def scores_table(result: ScoreComparison) -> Table:
    table, measure = result.table, wording.capitalized(metric_name(result.measure))
    if result.friedman is None:
        return Table("scores", f"{measure} by split.", table, shown=table.rename_axis(["Repeat", "Fold"]))
    return Table("scores", f"{measure} by data set.", table)


def methods_blocks(result: ScoreComparison) -> list[Block]:
    citations = Citations()
    return [Paragraph(" ".join(_methods(result, citations))), *citations.blocks()]


def _methods(result: ScoreComparison, citations: Citations) -> Iterator[str]:
    direction = "higher" if result.measure.higher_is_better else "lower"
    models = wording.listed(result.scores.index, 20)
    yield f"We compared {models} by {metric_name(result.measure)}, where {direction} is better."
    yield from result.plan.describe_splits(citations.cite)
    if result.plan.gives_verdicts:
        yield from tests_methods(result, citations.cite)
    if result.friedman is None:
        yield (
            "The folds' variance for each model's own interval leaves out how the classes' shares would vary "
            "between studies."
        )
    else:
        yield (
            "Each model's own interval was Student's, for its mean over data sets. Friedman's test and "
            f"Nemenyi's critical difference {citations.cite('demsar')} describe the ranks but gave no "
            "verdict, since their answer for a pair depends on the other models "
            f"{citations.cite('benavoli')}."
        )
    yield "The analysis was done with statcmp."
