"""The logistic regression's report: the answer, a paper on its odds ratios, then the tables of SPSS."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from statcmp.evaluation.logistic.matched import MatchedAnalysis
from statcmp.evaluation.logistic.model_tables import SignificanceTables
from statcmp.evaluation.logistic.result import Associations, LogisticAnalysis
from statcmp.findings import Severity
from statcmp.report.data_section import data_results, findings_block, new_cases_section, subtitle, subtitle_of
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Heading, Paragraph, Report, Section, Table
from statcmp.report.document.paper import as_paper, ref, see
from statcmp.report.document.plots import Plot, plots_among
from statcmp.report.document.vocabulary import Vocabulary
from statcmp.report.logistic import checks, equation, fit, paper, splines
from statcmp.report.logistic.equation import interval_name, ratio
from statcmp.report.logistic.methods import methods_section
from statcmp.stats.calibration import HosmerLemeshow

MAX_ROWS_SHOWN = 40


def summary(analysis: Associations) -> Section:
    blocks: list[Block] = [Paragraph(_title(analysis), "lead")]
    blocks += findings_block(analysis.findings, Severity.CRITICAL)
    has_terms = len(analysis.odds_ratios) > 0
    blocks.append(_odds_ratios(analysis) if has_terms else Paragraph("No term entered the model."))
    if remarks := " ".join(_remarks(analysis)):
        blocks.append(Paragraph(remarks))
    return Section("", [*blocks, *findings_block(analysis.findings, Severity.WARNING)])


def _kind(analysis: Associations) -> str:
    if analysis.cases.matched is not None:
        return "Conditional logistic"
    return "Logistic" if analysis.dataset.is_binary else "Multinomial logistic"


def _title(analysis: Associations) -> str:
    dataset, counts = analysis.dataset, analysis.cases.per_class
    subject = f"{dataset.label(dataset.target)} in {Vocabulary(dataset).count(counts.sum())}"
    if dataset.is_binary:
        return (
            f"{_kind(analysis)} regression of {subject}, {wording.count(counts[1])} of them "
            f"“{dataset.classes[1]}”."
        )
    return f"Multinomial logistic regression of {subject}, against “{dataset.classes[0]}”."


def _odds_ratios(analysis: Associations) -> Table:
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


def _remarks(analysis: Associations) -> Iterator[str]:
    if not isinstance(analysis, LogisticAnalysis):
        return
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


def logistic_report(analysis: LogisticAnalysis | MatchedAnalysis) -> Report:
    dataset = analysis.dataset
    equations = [*paper.odds_ratio_blocks(analysis), equation.equation_table(analysis)]
    own: dict[str, Section] = {}
    cases: dict[str, pd.DataFrame] = {}
    if isinstance(analysis, MatchedAnalysis):
        remarks, further = [f"There were {paper.describe_sets(analysis)}."], []
        equations += equation.covariance_blocks(analysis)
    else:
        remarks, further = list(_performance(analysis)), list(_fit_results(analysis))
        equations += [
            *paper.complete_case_blocks(analysis),
            *equation.spss_equation(analysis),
            *fit.term_tests(analysis),
        ]
        own, cases = _spss_sections(analysis), {"cases": analysis.casewise}
        if analysis.new_cases is not None:
            cases["new_cases"] = analysis.new_cases
    sections = {
        "answer": Section("", list(_answer_blocks(analysis, remarks))),
        "methods": methods_section(analysis),
        "results": paper.results_section(analysis, *further),
        "equation": Section("The equation", equations),
        "splines": Section("Splines", list(splines.spline_blocks(analysis))),
        **own,
        "data": checks.cases_section(analysis),
    }
    heading = Heading(f"{_kind(analysis)} regression of {dataset.label(dataset.target)}", _subtitle(analysis))
    report = Report(heading, sections, _results(analysis), cases, call=analysis.call)
    return as_paper(report, ["methods", "results"], ["baseline", "odds_ratios", "spline_1", "spline_2"])


def _spss_sections(analysis: LogisticAnalysis) -> dict[str, Section]:
    estimation = [*equation.covariance_blocks(analysis), *fit.estimation_blocks(analysis)]
    return {
        "selection": Section("Selection", list(fit.selection_blocks(analysis))),
        "fit": Section("Fit", list(fit.fit_blocks(analysis))),
        "classification": Section("Classification", list(checks.classification_blocks(analysis))),
        "diagnostics": Section("Diagnostics", list(checks.diagnostic_blocks(analysis))),
        "estimation": Section("Estimation", estimation),
        "new_cases": new_cases_section(analysis.new_cases),
    }


def _fit_results(analysis: LogisticAnalysis) -> Iterator[str]:
    if analysis.complete_cases is not None:
        yield f"The odds ratios in complete cases are in {ref('complete_cases')}."
    if (folds := analysis.cross_validation) is not None:
        kind = "" if analysis.dataset.is_binary else ", as a mean of each outcome against the rest,"
        auc = wording.fixed(folds.classification.scores["auc"])
        yield f"The cross-validated AUC{kind} was {auc}{see('performance')}."
    if (test := analysis.hosmer_lemeshow) is not None and pd.notna(test.pvalue):
        yield f"The Hosmer–Lemeshow test of fit gave {wording.p_equals(test.pvalue)}{see('hosmer_lemeshow')}."


def plots(analysis: Associations) -> dict[str, Plot]:
    effects = plots_among([*equation.forest_plot(analysis), *splines.curve_figures(analysis)])
    if not isinstance(analysis, LogisticAnalysis):
        return effects
    return effects | plots_among(checks.classification_blocks(analysis)) | checks.curve_plots(analysis)


def _subtitle(analysis: Associations) -> str:
    dataset, counts = analysis.dataset, analysis.cases.per_class
    if analysis.cases.counted_in is None:
        return subtitle(dataset)
    outcome = f"{len(counts)} classes"
    if dataset.is_binary:
        outcome = f"event “{dataset.classes[1]}” in {wording.count_and_share(counts[1], counts.sum())}"
    size = f"{wording.count(counts.sum())} cases, counted in {dataset.label(analysis.cases.counted_in)}"
    return subtitle_of(dataset, size, f"{dataset.label(dataset.target)}, {outcome}")


def _results(analysis: LogisticAnalysis | MatchedAnalysis) -> dict[str, Any]:
    tables = ("terms", "spline_tests", "joint_tests", "odds_ratios", "crude", "findings")
    shared = {
        "answer": paper.associations(analysis),
        "data": data_results(analysis.dataset) | {"cases": int(analysis.cases.weights.sum())},
        "intervals": analysis.basis,
        "incomplete_rows_dropped": analysis.cases.n_dropped,
        "coefficients": analysis.coefficients.drop(columns="step"),
    } | {name: getattr(analysis, name) for name in tables}
    if isinstance(analysis, MatchedAnalysis):
        return shared | {"method": "conditional", "sets": len(set(analysis.sets))}
    folds = analysis.cross_validation
    return shared | {
        "method": analysis.model.method_,
        "pooled_imputations": analysis.n_pooled,
        "complete_cases": analysis.complete_cases,
        "clustered": analysis.is_adjusted,
        "spss": analysis.spss and _spss_results(analysis.spss),
        "summary": analysis.summary,
        "omnibus": analysis.omnibus,
        "hosmer_lemeshow": _test_results(analysis.hosmer_lemeshow),
        "apparent": analysis.apparent.scores,
        "cross_validated": folds and folds.classification.scores,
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


def _answer_blocks(analysis: Associations, remarks: list[str]) -> Iterator[Block]:
    yield Paragraph(paper.associations(analysis), "lead")
    sentences = [*splines.linearity(analysis), *paper.describe_interactions(analysis), *remarks]
    yield Paragraph(" ".join(sentences))
    yield from findings_block(analysis.findings, Severity.CRITICAL)
    yield from equation.forest_plot(analysis)
    yield from findings_block(analysis.findings, Severity.WARNING)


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
    if (test := analysis.hosmer_lemeshow) is not None and test.pvalue < paper.SIGNIFICANT:
        yield f"The Hosmer–Lemeshow test suggests a poor fit ({wording.p_equals(test.pvalue)})."
    if analysis.is_clustered:
        n_groups = analysis.cases.dependence.n_groups
        yield (
            f"Tests and intervals treat the rows as {n_groups:,} independent clusters, and so "
            "differ from those of SPSS, which takes every row for a new patient."
        )
