"""The perceptron's report: the answer first, then the tables of SPSS's Multilayer Perceptron."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcmp.evaluation.mlp.analysis import MLPAnalysis
from statcmp.findings import Severity
from statcmp.models.spss_mlp.fitting import searches_table
from statcmp.report.data_section import (
    data_results,
    data_section,
    findings_block,
    new_cases_section,
    subtitle,
)
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Citations, Heading, Paragraph, Report, Section, Table
from statcmp.report.document.plots import Plot, plots_among
from statcmp.report.mlp import charts, network
from statcmp.report.mlp.network import sensitivity_section
from statcmp.report.performance import classification_table, metrics_table

STOPPING_RULES = {
    "no_decrease": "{steps} with no decrease in error",
    "time": "the time limit was reached",
    "max_steps": "the maximum number of steps was reached",
    "error_change": "the relative change in training error fell below {rules.error_change:g}",
    "error_ratio": "the training error ratio fell below {rules.error_ratio:g}",
    "converged": "no step could lower the training error",
}


def mlp_report(analysis: MLPAnalysis) -> Report:
    dataset = analysis.dataset
    described: list[Block] = [network.information_table(analysis), network.diagram(analysis)]
    sections = {
        "answer": Section("", list(_answer_blocks(analysis))),
        "performance": Section("Performance", list(_performance_blocks(analysis))),
        "importance": Section("Variable importance", list(_importance_blocks(analysis))),
        "network": Section("The network", [*described, *network.weight_tables(analysis)]),
        "search": Section("Choosing the hidden units", list(_search_blocks(analysis))),
        "sensitivity": sensitivity_section(analysis.sensitivity),
        "new_cases": new_cases_section(analysis.new_cases),
        "data": data_section(dataset, analysis.findings),
        "methods": _methods_section(analysis),
    }
    cases = {"predictions": analysis.predictions}
    if analysis.new_cases is not None:
        cases["new_cases"] = analysis.new_cases
    heading = Heading("Multilayer perceptron", subtitle(dataset))
    return Report(heading, sections, _results(analysis), cases, call=analysis.call)


def summary(analysis: MLPAnalysis) -> Section:
    blocks: list[Block] = [Paragraph(_answer(analysis), "lead")]
    blocks += findings_block(analysis.findings, Severity.CRITICAL)
    blocks.append(replace(_summary_table(analysis), note=""))
    if not analysis.model.settings.hidden:
        searches = searches_table(analysis.model.search_path_)
        blocks.append(Table("searches", "The search for the hidden units.", searches))
    return Section("", [*blocks, *findings_block(analysis.findings, Severity.WARNING)])


def plots(analysis: MLPAnalysis) -> dict[str, Plot]:
    figures = [*_search_blocks(analysis), charts.importance_chart(analysis), network.diagram(analysis)]
    varied = sensitivity_section(analysis.sensitivity).blocks
    return plots_among(figures) | charts.curve_plots(analysis) | plots_among(varied)


def _results(analysis: MLPAnalysis) -> dict[str, Any]:
    return {
        "answer": _answer(analysis),
        "data": data_results(analysis.dataset),
        "hidden_units": [layer.shape[1] for layer in analysis.model.weights_[:-1]],
        "stopping_rule": analysis.model.stopping_rule_,
        "case_processing": analysis.case_processing,
        "summary": analysis.summary,
        "holdout": analysis.holdout,
        "importance": analysis.importance,
        "findings": analysis.findings,
    }


def _answer(analysis: MLPAnalysis) -> str:
    sizes = [layer.shape[1] for layer in analysis.model.weights_[:-1]]
    units = f"{' and '.join(map(str, sizes))} hidden unit{'' if sizes == [1] else 's'}"
    sample = analysis.summary.index[-1]
    scores, n = analysis.summary.loc[sample], analysis.case_processing["n"][sample]
    opening = (
        f"A network with {units} classified {wording.percent(1 - scores['incorrect'])} of "
        f"{wording.counted(n, f'{sample.lower()} case')} correctly"
    )
    if analysis.holdout is None:
        return f"{opening}. Those cases helped to build it, so expect less on new ones."
    area, low, high = analysis.holdout.loc["auc"]
    if np.isnan(area):
        return f"{opening}."
    interval = "" if np.isnan(low) else f" (95% CI {wording.interval(low, high)})"
    kind = "an AUC" if analysis.dataset.is_binary else "a mean AUC over the classes"
    return f"{opening}, with {kind} of {wording.fixed(area)}{interval}."


def _answer_blocks(analysis: MLPAnalysis) -> Iterator[Block]:
    yield Paragraph(_answer(analysis), "lead")
    observed = analysis.classification.loc[analysis.summary.index[-1]].sum(axis=1)
    commonest = analysis.classification.loc["Training"].sum(axis=1).idxmax()
    share = wording.percent(observed[commonest] / observed.sum())
    yield Paragraph(f"Always predicting “{commonest}” would be right for {share} of them.")
    yield from findings_block(analysis.findings, Severity.CRITICAL, Severity.WARNING)
    if analysis.holdout is not None:
        yield _holdout_table(analysis, analysis.holdout)


def _holdout_table(analysis: MLPAnalysis, holdout: pd.DataFrame) -> Table:
    if analysis.dataset.is_binary:
        method = f"DeLong's for the AUC, otherwise by the bootstrap; the cut is {analysis.model.threshold:g}."
    else:
        method = "by the bootstrap. All but accuracy are means over classes, each against the rest."
    note = f"Intervals are {method} They describe this network; another seed gives another."
    if holdout["low"].isna().any():
        note += " A figure has none where the cases are too few or show no variation."
    caption = f"Performance in the holdout{', with 95% intervals' if holdout['low'].notna().any() else ''}."
    return metrics_table("holdout", caption, holdout, {"Holdout": holdout}, note=note)


def _performance_blocks(analysis: MLPAnalysis) -> Iterator[Block]:
    yield _case_processing_table(analysis)
    yield _summary_table(analysis)
    classes = analysis.dataset.classes
    table = classification_table("classification", "Classification.", analysis.samples, classes, by="Sample")
    yield replace(table, frame=analysis.classification)  # whole numbers
    yield charts.curves_chart(analysis)
    yield charts.gains_table(analysis)
    yield charts.predicted_chart(analysis)


def _blank_if_missing(frame: pd.DataFrame, column: str) -> pd.DataFrame:
    return frame.assign(**{column: frame[column].astype(object).where(frame[column].notna(), None)})


def _case_processing_table(analysis: MLPAnalysis) -> Table:
    frame = analysis.case_processing
    before = [(step.removeprefix("Left out: "), n) for step, n in analysis.dataset.flow[1:-1]]
    reasons = "; ".join(f"{reason}, {n:,}" for reason, n in (*before, *analysis.partition.exclusions))
    shown = _blank_if_missing(frame, "share").set_axis(["N", "Percent"], axis=1).rename_axis("Sample")
    note = f"Excluded: {reasons}." if reasons else ""
    formats = {"Percent": wording.percent}
    return Table("case_processing", "Case processing summary.", frame, formats, note, shown)


def _summary_table(analysis: MLPAnalysis) -> Table:
    model, settings = analysis.model, analysis.model.settings
    columns = [f"{wording.capitalized(settings.error_function)} error", "Incorrect predictions", "AUC"]
    shown = _blank_if_missing(analysis.summary, "error").set_axis(columns, axis=1).rename_axis("Sample")
    patience = wording.counted(settings.rules.patience, "consecutive step")
    rule = STOPPING_RULES[model.stopping_rule_].format(steps=patience, rules=settings.rules)
    note = (
        f"Stopping rule used: {rule}. The final training, from the best starting network, took "
        f"{wording.counted(model.n_iter_, 'step')}. Errors are sums over cases."
    )
    formats = {"Incorrect predictions": wording.percent}
    return Table("model_summary", "Model summary.", analysis.summary, formats, note, shown)


def _importance_blocks(analysis: MLPAnalysis) -> Iterator[Block]:
    labelled = analysis.importance.rename(index=analysis.dataset.label).rename_axis("Predictor")
    yield Paragraph(
        "Importance is how far a predictor, moved through its levels or its range, shifts the network's "
        "outputs in the training and testing cases. It has no direction and is not an effect. Correlated "
        "predictors share it arbitrarily, and their order can change with the seed."
    )
    yield charts.importance_chart(analysis)
    shown = labelled[: charts.MAX_BARS].set_axis(["Importance", "Normalized importance"], axis=1)
    formats = {"Normalized importance": lambda value: wording.percent(value / 100)}
    note = ""
    if len(shown) < len(labelled):
        note = f"All {len(labelled):,} predictors are in tables/importance.csv."
    yield Table("importance", "Independent variable importance.", analysis.importance, formats, note, shown)


def _search_blocks(analysis: MLPAnalysis) -> Iterator[Block]:
    if analysis.model.settings.hidden:
        return
    path = analysis.model.search_path_
    yield Paragraph(
        f"Each search starts from {wording.counted(path['hidden_units'][0], 'unit')} with random weights. It "
        "removes the weakest unit for as long as the testing error falls, and if the first removal does not "
        f"help, adds units instead. Of {wording.counted(len(path), 'network')} from "
        f"{wording.counted(path['search'].max(), 'search', 'searches')}, the one with the lowest testing "
        "error was kept. Sizes often differ little in error, so the size chosen varies with the seed."
    )
    yield charts.search_chart(path)
    shown = path.assign(chosen=np.where(path["chosen"], "chosen", "")).rename(columns={"chosen": ""})
    shown = shown.rename(columns=lambda name: wording.capitalized(name.replace("_", " "))).set_index("Search")
    note = (
        "Errors are those of the search sample, which has about 1,000 cases at most. The ratio is the "
        "training error over that of always predicting the class shares; 0.1 or less ends the searching."
    )
    yield Table("search_path", "Networks visited.", path, note=note, shown=shown)


def _methods_section(analysis: MLPAnalysis) -> Section:
    citations = Citations()
    return Section("Methods", [Paragraph(" ".join(_methods(analysis, citations))), *citations.blocks()])


def _methods(analysis: MLPAnalysis, citations: Citations) -> Iterator[str]:
    parts, dataset = analysis.partition, analysis.dataset
    how = "at random, stratified by outcome,"
    if parts.column:
        how = f"by the column {dataset.label(parts.column)}"
    samples = wording.listed(f"{name.lower()} (n = {len(rows):,})" for name, rows in parts.present.items())
    yield f"Complete cases were assigned {how} to {samples}."
    if dataset.clusters is not None:
        yield "No patient or set of copied rows spanned two samples."
    yield (
        f"We fitted {analysis.model.settings.describe_network()}, by statcmp's modified reimplementation of "
        f"SPSS's procedure {citations.cite('ibm_mlp')}, some of whose details are unpublished. Starting "
        "weights came from alternated annealing and scaled conjugate gradient training "
        f"{citations.cite('moller')}."
    )
    if "Testing" in parts.present:
        yield "The testing sample selected the network and stopped its training."
    if "Holdout" in parts.present:
        yield "The holdout was used only to measure performance."
