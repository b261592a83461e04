"""The report on a benchmark, whose blocks are also those of a batch's index."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcmp.evaluation.many_tables.result import AGAINST_REFERENCE, COSTS, NORMALISED, Benchmark
from statcmp.findings import Severity
from statcmp.printout.table import Bold
from statcmp.report import scores
from statcmp.report.comparison.models import cost_table
from statcmp.report.comparison.sentences import describe_verdict
from statcmp.report.comparison.tests import short_pairs_table
from statcmp.report.data_section import data_results, findings_block
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Citations, Heading, Paragraph, Report, Section, Table
from statcmp.report.document.plots import Plot


def benchmark_report(suite: Benchmark) -> Report:
    """Build the sections "answer", "across", "data" and "methods"."""
    sections = {
        "answer": summary(suite),
        "across": Section("Across the data sets", across_blocks(suite)),
        "data": Section("Data sets", [datasets_table(suite)]),
        "methods": methods_section(suite),
    }
    n_datasets, n_models = suite.scores.shape
    title = f"{wording.counted(n_models, 'classifier')} on {wording.counted(n_datasets, 'data set')}"
    heading = Heading(title, wording.listed(suite.scores.columns, 20))
    described = {
        "models": {
            name: text for own in suite.results.values() for name, text in own.fitted.descriptions.items()
        },
        "tables": {name: data_results(own.dataset) for name, own in suite.results.items()},
    }
    return Report(heading, sections, benchmark_results(suite) | described, call=suite.call)


def summary(suite: Benchmark) -> Section:
    warnings = findings_block(suite.findings, Severity.CRITICAL, Severity.WARNING)
    return Section(
        "", [Paragraph(headline(suite), "lead"), _scores_table(suite), _ranking_table(suite), *warnings]
    )


def plots(suite: Benchmark) -> dict[str, Plot]:
    by_kind = scores.plots(suite.across) if suite.across else {}
    return dict(reversed(by_kind.items()))


def benchmark_results(suite: Benchmark) -> dict[str, Any]:
    tables = {
        name: getattr(suite, name) for name in ("scores", "intervals", "ranking", "differences", "findings")
    }
    return {"answer": headline(suite), **tables, "friedman": suite.across and suite.across.friedman}


def headline(suite: Benchmark) -> str:
    if suite.across is None:
        if len({run.file for run in suite.runs}) < 2:
            return "All comparisons are on one data set, so there is no test across data sets."
        if len(suite.scores.columns) < 2:
            return "There is one model, and so no test across data sets."
        return "Too few models and data sets have all their scores, so there is no test across data sets."
    claim = describe_verdict(suite.across)
    return f"Across {suite.across.plan.phrase}: {claim[0].lower()}{claim[1:]}"


def _scores_table(suite: Benchmark) -> Table:
    def cell(name: str, model: str) -> object:
        if (name, model) not in suite.intervals.index:
            return "failed" if (name, model) in suite.failures else "not run"
        row = suite.intervals.loc[name, model]
        text = wording.with_interval(row["estimate"], row["low"], row["high"])
        return Bold(text) if row["unbeaten"] else text

    labels = {name: metric.label for name, metric in suite.metrics.items()}
    is_mixed, names = len(set(labels.values())) > 1, suite.scores.index
    shown = pd.DataFrame(
        {model: [cell(name, model) for name in names] for model in suite.scores}, dtype=object
    )
    shown.index = pd.Index(
        [f"{n} ({labels[n]})" if is_mixed and n in labels else n for n in names], name="Data set"
    )
    caption = f"{'Scores' if is_mixed else next(iter(labels.values()))} on each data set, with 95% intervals."
    note = "Bold, or starred: tested against every other model on that data set, and beaten by none."
    if len(suite.runs) > len(labels):
        note += " Runs on one file were averaged, since they share its rows; a verdict counts if all gave it."
    return Table("scores", caption, suite.intervals.drop(columns=COSTS), note=note, shown=shown)


def _ranking_table(suite: Benchmark) -> Table:
    table = suite.ranking.drop(columns=COSTS)
    columns = {
        "Mean rank": [wording.fixed(rank, 2) for rank in table["mean_rank"]],
        NORMALISED.label: [wording.fixed(score, 2) for score in table["normalised_score"]],
    }
    note = "A normalised score runs from 0, for the worst model on a data set, to 1 for the best."
    if len({run.file for run in suite.runs}) < len(suite.metrics):
        note += " In ranks and scores, data sets from one table count as one."
    if table["wins"].notna().any():
        for name in AGAINST_REFERENCE:
            columns[name.capitalize()] = ["" if np.isnan(n) else wording.count(n) for n in table[name]]
        note += (
            f" Wins and losses are against {suite.reference}, by the own test of each data set on which "
            "both ran; a tie is neither."
        )
    shown = pd.DataFrame(columns, table.index.rename("Model"))
    return Table("ranking", "The models across the data sets.", table, note=note, shown=shown)


def across_blocks(suite: Benchmark) -> list[Block]:
    """Return the verdicts across data sets, the diagram of ranks, and the models' costs."""
    costs = cost_table(suite.ranking[COSTS], "The median over data sets, on one core.")
    if (across := suite.across) is None:
        return costs
    pairs = short_pairs_table(across, len(across.differences))
    pairs = replace(pairs, note=f"{pairs.note} {across.paired_test.note}".strip())
    return [pairs, *scores.rank_blocks(across), *costs]


def datasets_table(suite: Benchmark) -> Table:
    rows: dict[str, dict[str, Any]] = {
        run.name: {"Rows": run.rows, "Splits": run.design} for run in suite.runs
    }
    for name, result in suite.results.items():
        dataset = result.dataset
        sizes = {"Predictors": dataset.X.shape[1], "Classes": len(dataset.classes)}
        rarest = wording.percent(np.bincount(dataset.y).min() / len(dataset.y), 0)
        rows[name] = {"Rows": len(dataset.y), **sizes, "Rarest class": rarest, "Splits": result.plan.phrase}
    return Table("datasets", "The data sets.", pd.DataFrame.from_dict(rows, "index").rename_axis("Data set"))


def methods_section(suite: Benchmark) -> Section:
    citations = Citations()
    across = scores.describe_verdicts(suite.across, citations) if suite.across else ()
    return citations.methods_section(_describe_comparisons(suite, citations), across)


def _describe_comparisons(suite: Benchmark, citations: Citations) -> Iterator[str]:
    results = list(suite.results.values())
    accounts = {name: own.prose for result in results[::-1] for name, own in result.fitted.accounts.items()}
    yield from (f"The model “{name}” was {prose}." for name, prose in accounts.items())
    if results:
        tests = {result.paired_test.title: result.paired_test.sources for result in results}
        cited = (
            f"{title} {citations.cite(*sources)}" if sources else title for title, sources in tests.items()
        )
        yield (
            "On each data set all models shared the same splits, and all preprocessing and tuning used the "
            f"training data alone. All pairs were tested there by {wording.listed(cited, last='or')}, "
            "adjusted for their number."
        )
    if suite.across and suite.across.measure is NORMALISED:
        yield "Since the data sets differ in metric, the test across them was of the normalised scores."
