"""The report on a comparison, of learning methods or of saved predictions."""

from dataclasses import replace
from typing import Any

from statcmp.evaluation.comparison.result import Comparison, Verdicts
from statcmp.report.comparison.answer import answer_section, ranking_table, verdict_figures, with_headline
from statcmp.report.comparison.manuscript import methods_section
from statcmp.report.comparison.models import models_section
from statcmp.report.comparison.performance import (
    curve_plots,
    performance_section,
    site_difference_blocks,
    site_score_blocks,
)
from statcmp.report.comparison.risks import risk_plots, risks_section
from statcmp.report.comparison.sentences import headline
from statcmp.report.comparison.tests import short_pairs_table, tests_section
from statcmp.report.data_section import data_results, subtitle, validation_data_section
from statcmp.report.document.blocks import Heading, Report, Section
from statcmp.report.document.plots import Plot, plots_among


def comparison_report(result: Comparison) -> Report:
    """Build the sections "answer", "data", "performance", "risks", "tests", "models" and "methods"."""
    dataset, n_models = result.dataset, len(result.scores)
    outcome = dataset.label(dataset.target)
    title = f"Comparison of {n_models} classifiers"
    if n_models == 1:
        title = f"Performance of {result.scores.index[0]}"
    tests = tests_section(result)
    sections = {
        "answer": answer_section(result),
        "data": validation_data_section(result.dataset, result.development),
        "performance": performance_section(result),
        "risks": risks_section(result),
        "tests": replace(tests, blocks=[*tests.blocks, *site_difference_blocks(result)]),
        "models": models_section(result),
        "methods": methods_section(result),
    }
    cases = {"fold_scores": result.scores_table()} if result.plan.is_cross_validation else {}
    if result.fitted.descriptions:
        cases["predictions"] = result.predictions_table()
    heading = Heading(f"{title} for “{outcome}”", subtitle(dataset))
    return Report(heading, sections, comparison_results(result), cases, call=result.call)


def summary(result: Verdicts) -> Section:
    """Build a comparison's own short display: the answer, the ranking, the pairs and any warnings."""
    pairs = [short_pairs_table(result)] if len(result.differences) else []
    return with_headline(result, [ranking_table(result), *pairs])


def plots(result: Comparison) -> dict[str, Plot]:
    by_site = plots_among([*site_score_blocks(result), *site_difference_blocks(result)])
    return plots_among(verdict_figures(result).values()) | curve_plots(result) | risk_plots(result) | by_site


def verdict_results(result: Verdicts) -> dict[str, Any]:
    """Return the entries of results.json that every kind of comparison has."""
    return {
        "answer": headline(result),
        "metric": result.metric,
        "metric_label": result.measure.label,
        "higher_is_better": result.measure.higher_is_better,
        "test": result.test,
        "criteria": result.criteria.summary(),
        "splits": result.plan.summary(),
        "scores": result.scores,
        "intervals": result.intervals,
        "ranking": result.ranking,
        "best": result.best,
        "recommended": result.recommended,
        "differences": result.differences,
        "other_tests": result.other_tests,
        "findings": result.findings,
    }


def comparison_results(result: Comparison) -> dict[str, Any]:
    return verdict_results(result) | {
        "data": data_results(result.development or result.dataset),
        "external": data_results(result.dataset) if result.development else None,
        "models": result.fitted.descriptions,
        "fit_times": result.fit_times,
        "subgroups": result.subgroups,
        "thresholds": result.thresholds,
        "added_value": result.added_value,
        "sites": result.sites,
        "site_differences": result.site_differences,
    }
