"""The logistic regression's report: the answer first, then the tables of SPSS."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from statcmp.evaluation.logistic.model_tables import SignificanceTables
from statcmp.evaluation.logistic.result import LogisticAnalysis
from statcmp.findings import Severity
from statcmp.report.data_section import data_results, findings_block, new_cases_section, subtitle
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Heading, Paragraph, Report, Section, Table
from statcmp.report.document.plots import Plot, plots_among
from statcmp.report.logistic import checks, equation, fit, splines
from statcmp.report.logistic.equation import interval_name, ratio
from statcmp.report.logistic.methods import methods_section
from statcmp.stats.calibration import HosmerLemeshow

MAX_ROWS_SHOWN = 40
SIGNIFICANT = 0.05
MAX_TERMS_NAMED = 6


def summary(analysis: LogisticAnalysis) -> Section:
    blocks: list[Block] = [Paragraph(_title(analysis), "lead")]
    blocks += findings_block(analysis.findings, Severity.CRITICAL)
    has_terms = len(analysis.odds_ratios) > 0
    blocks.append(_odds_ratios(analysis) if has_terms else Paragraph("No term entered the model."))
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
    effects = analysis.odds_ratios[:MAX_ROWS_SHOWN]
    shown, caption = pd.DataFrame({"Odds ratio": effects["odds_ratio"].map(ratio)}), "Odds ratios."
    if analysis.basis != "none":
        shown["95% CI"] = list(map(_interval, effects["low"], effects["high"], strict=True))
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


def logistic_report(analysis: LogisticAnalysis) -> Report:
    dataset = analysis.dataset
    equations = [equation.equation_table(analysis), *equation.spss_equation(analysis)]
    estimation = [*equation.covariance_blocks(analysis), *fit.estimation_blocks(analysis)]
    sections = {
        "answer": Section("", list(_answer_blocks(analysis))),
        "equation": Section("The equation", [*equations, *fit.term_tests(analysis)]),
        "splines": Section("Splines", list(splines.spline_blocks(analysis))),
        "selection": Section("Selection", list(fit.selection_blocks(analysis))),
        "fit": Section("Fit", list(fit.fit_blocks(analysis))),
        "classification": Section("Classification", list(checks.classification_blocks(analysis))),
        "diagnostics": Section("Diagnostics", list(checks.diagnostic_blocks(analysis))),
        "estimation": Section("Estimation", estimation),
        "new_cases": new_cases_section(analysis.new_cases),
        "data": checks.cases_section(analysis),
        "methods": methods_section(analysis),
    }
    cases = {"cases": analysis.casewise}
    if analysis.new_cases is not None:
        cases["new_cases"] = analysis.new_cases
    kind = "Logistic" if dataset.is_binary else "Multinomial logistic"
    heading = Heading(f"{kind} regression of {dataset.label(dataset.target)}", _subtitle(analysis))
    return Report(heading, sections, _results(analysis), cases, call=analysis.call)


def plots(analysis: LogisticAnalysis) -> dict[str, Plot]:
    effects = [*equation.forest_plot(analysis), *splines.curve_figures(analysis)]
    return plots_among([*effects, *checks.classification_blocks(analysis)]) | checks.curve_plots(analysis)


def _subtitle(analysis: LogisticAnalysis) -> str:
    dataset, counts = analysis.dataset, analysis.cases.per_class
    if analysis.cases.counted_in is None:
        return subtitle(dataset)
    outcome = f"{len(counts)} classes"
    if dataset.is_binary:
        outcome = f"event “{dataset.classes[1]}” in {wording.count_and_share(counts[1], counts.sum())}"
    size = f"{wording.count(counts.sum())} cases, counted in {dataset.label(analysis.cases.counted_in)}"
    return f"{dataset.source.name} · {size} · outcome {dataset.label(dataset.target)}, {outcome}"


def _results(analysis: LogisticAnalysis) -> dict[str, Any]:
    folds = analysis.cross_validation
    return {
        "answer": _associations(analysis),
        "data": data_results(analysis.dataset) | {"cases": int(analysis.cases.weights.sum())},
        "method": analysis.model.method_,
        "intervals": analysis.basis,
        "pooled_imputations": analysis.n_pooled,
        "incomplete_rows_dropped": analysis.cases.n_dropped,
        "clustered": analysis.is_adjusted,
        "spss": analysis.spss and _spss_results(analysis.spss),
        "coefficients": analysis.coefficients.drop(columns="step"),
        "terms": analysis.terms,
        "spline_tests": analysis.spline_tests,
        "summary": analysis.summary,
        "omnibus": analysis.omnibus,
        "hosmer_lemeshow": _test_results(analysis.hosmer_lemeshow),
        "apparent": analysis.apparent.scores,
        "cross_validated": folds and folds.classification.scores,
        "findings": analysis.findings,
    }


def _spss_results(spss: SignificanceTables) -> dict[str, Any]:
    return {
        "coefficients": spss.coefficients.drop(columns="step"),
        "terms": spss.terms,
        "omnibus": spss.omnibus,
        "hosmer_lemeshow": _test_results(spss.hosmer_lemeshow),
    }


def _test_results(test: HosmerLemeshow | None) -> dict[str, Any] | None:
    return None if test is None else {"statistic": test.statistic, "df": test.df, "pvalue": test.pvalue}


def _answer_blocks(analysis: LogisticAnalysis) -> Iterator[Block]:
    yield Paragraph(_associations(analysis), "lead")
    sentences = [*splines.linearity(analysis), *equation.interaction_note(analysis), *_performance(analysis)]
    yield Paragraph(" ".join(sentences))
    yield from findings_block(analysis.findings, Severity.CRITICAL)
    yield from equation.forest_plot(analysis)
    yield from findings_block(analysis.findings, Severity.WARNING)


def _associations(analysis: LogisticAnalysis) -> str:
    dataset, pvalues = analysis.dataset, analysis.terms["pvalue"]
    outcome = dataset.label(dataset.target)
    if dataset.is_binary:
        outcome += f" “{dataset.classes[1]}”"
    if pvalues.empty:
        return f"No term entered the model for {outcome}."
    if pvalues.isna().all() or any(finding.code == "several_maxima" for finding in analysis.findings):
        return f"These data cannot show the separate associations of the terms with {outcome}."
    clear = pvalues[pvalues < SIGNIFICANT].sort_values(kind="stable").index
    names = list(map(analysis.label, clear))
    adjusted = count = ""
    if len(pvalues) > 1:
        adjusted, count = "Allowing for the other terms, ", f"; {len(names)} of {len(pvalues)} terms"
    if not names:
        sentence = f"{adjusted}no term was clearly associated with {outcome} (none had p < 0.05)."
        return wording.capitalized(sentence)
    verb = "was" if len(names) == 1 else "were"
    terms = wording.listed(names, MAX_TERMS_NAMED)
    return f"{adjusted}{terms} {verb} associated with {outcome} (p\u00a0<\u00a00.05{count})."


def _performance(analysis: LogisticAnalysis) -> Iterator[str]:
    counts, apparent = analysis.cases.per_class, wording.percent(analysis.apparent.accuracy)
    if analysis.cross_validation is None:
        yield f"The model classified {apparent} of its own cases correctly; expect less on new ones."
    else:
        unseen = analysis.cross_validation.classification
        yield (
            f"In cross-validation the model classified {wording.percent(unseen.accuracy)} correctly, with an "
            f"AUC of {wording.fixed(unseen.scores['auc'])}; on its own cases, {apparent}."
        )
    yield f"Always predicting the commonest outcome gives {wording.percent(counts.max() / counts.sum())}."
    if (test := analysis.hosmer_lemeshow) is not None and test.pvalue < SIGNIFICANT:
        yield f"The Hosmer–Lemeshow test suggests a poor fit ({wording.p_equals(test.pvalue)})."
    if analysis.is_clustered:
        n_groups = analysis.cases.dependence.n_groups
        yield (
            f"Tests and intervals treat the rows as {n_groups:,} independent clusters, and so "
            "differ from those of SPSS, which takes every row for a new patient."
        )
