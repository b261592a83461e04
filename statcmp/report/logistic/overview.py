"""A logistic analysis in a few lines: the odds ratios, and what must be known to read them."""

from collections.abc import Iterator

import pandas as pd

from statcmp.evaluation.logistic import LogisticAnalysis
from statcmp.findings import Severity
from statcmp.report.data_section import findings_block
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Paragraph, Section, Table
from statcmp.report.logistic.equation import interval_name, ratio

MOST_ROWS_SHOWN = 40


def summary(analysis: LogisticAnalysis) -> Section:
    blocks: list[Block] = [Paragraph(_title(analysis), "lead")]
    blocks += findings_block(analysis.findings, Severity.CRITICAL)
    blocks.append(
        _odds_ratios(analysis) if len(analysis.odds_ratios) else Paragraph("No term entered the model.")
    )
    if remarks := " ".join(_remarks(analysis)):
        blocks.append(Paragraph(remarks))
    return Section("", [*blocks, *findings_block(analysis.findings, Severity.WARNING)])


def _title(analysis: LogisticAnalysis) -> str:
    dataset, counts = analysis.dataset, analysis.cases.per_class
    subject = f"{dataset.label(dataset.target)} in {wording.count(counts.sum())} cases"
    if dataset.is_binary:
        return f"Logistic regression of {subject}, {wording.count(counts[1])} of them “{dataset.classes[1]}”."
    return f"Multinomial logistic regression of {subject}, against “{dataset.classes[0]}”."


def _odds_ratios(analysis: LogisticAnalysis) -> Table:
    effects = analysis.odds_ratios[:MOST_ROWS_SHOWN]
    shown, caption = pd.DataFrame({"Odds ratio": effects["odds_ratio"].map(ratio)}), "Odds ratios."
    if analysis.basis != "none":
        shown["95% CI"] = list(map(_interval, effects["low"], effects["high"]))
        shown["p"] = ["withheld" if pd.isna(p) else wording.pvalue(p) for p in effects["pvalue"]]
        caption = f"Odds ratios, with {interval_name(analysis)} intervals."
    keys = [effects.index.get_level_values("outcome"), effects["name"], effects["comparison"]]
    index = pd.MultiIndex.from_arrays(keys, names=["Outcome", "Term", "Comparison"])
    shown = shown.set_axis(index.droplevel("Outcome") if analysis.dataset.is_binary else index)
    rest = len(analysis.odds_ratios) - len(effects)
    return Table("odds_ratios", caption, shown, note=f"{rest:,} more are in .odds_ratios." if rest else "")


def _interval(low: float, high: float) -> str:
    return "withheld" if pd.isna(low) or pd.isna(high) else f"{ratio(low)} to {ratio(high)}"


def _remarks(analysis: LogisticAnalysis) -> Iterator[str]:
    model = analysis.model
    penalty = {"firth": "Firth's penalised estimates", "ridge": "Estimates with a ridge penalty"}
    if model.method_ in penalty:
        reason = ", because of separation" if model.separated_ else ""
        yield f"{penalty[model.method_]} are shown{reason}."
    if analysis.n_pooled:
        yield f"Estimates are pooled over {analysis.n_pooled} imputations."
    if analysis.is_clustered:
        yield f"Tests and intervals allow for {analysis.cases.dependence.n_groups:,} clusters."
    if analysis.cross_validation is not None:
        yield f"Cross-validated AUC: {wording.fixed(analysis.cross_validation.classification.scores['auc'])}."
