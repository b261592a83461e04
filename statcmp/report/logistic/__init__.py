"""The logistic regression's report: the answer first, then the tables of SPSS."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcmp.evaluation.logistic import LogisticAnalysis
from statcmp.evaluation.logistic.significance_tables import SignificanceTables
from statcmp.findings import Severity
from statcmp.report.data_section import data_results, data_section, findings_block, subtitle
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Heading, Paragraph, Report, Section, Table
from statcmp.report.document.citations import Citations
from statcmp.report.document.plots import Plot, plots_among
from statcmp.report.logistic import adjustment, checks, equation, fit
from statcmp.report.logistic.overview import summary as summary
from statcmp.report.new_cases import new_cases_section
from statcmp.stats.hosmer_lemeshow import HosmerLemeshow

SIGNIFICANT = 0.05
MOST_TERMS_NAMED = 6


def logistic_report(analysis: LogisticAnalysis) -> Report:
    dataset = analysis.dataset
    coefficients = [
        equation.equation_table(analysis),
        *equation.spss_equation(analysis),
        *fit.term_tests(analysis),
    ]
    estimation = [*equation.covariance_blocks(analysis), *fit.estimation_blocks(analysis)]
    sections = {
        "answer": Section("", list(_answer_blocks(analysis))),
        "equation": Section("The equation", coefficients),
        "selection": Section("Selection", list(fit.selection_blocks(analysis))),
        "fit": Section("Fit", list(fit.fit_blocks(analysis))),
        "classification": Section("Classification", list(checks.classification_blocks(analysis))),
        "diagnostics": Section("Diagnostics", list(checks.diagnostic_blocks(analysis))),
        "estimation": Section("Estimation", estimation),
        "new_cases": new_cases_section(analysis.new_cases),
        "data": _data_section(analysis),
        "methods": _methods_section(analysis),
    }
    cases = {"cases": analysis.casewise}
    if analysis.new_cases is not None:
        cases["new_cases"] = analysis.new_cases
    kind = "Logistic" if dataset.is_binary else "Multinomial logistic"
    heading = Heading(f"{kind} regression of {dataset.label(dataset.target)}", _subtitle(analysis))
    return Report(heading, sections, _results(analysis), cases, call=analysis.call)


report = logistic_report


def plots(analysis: LogisticAnalysis) -> dict[str, Plot]:
    return plots_among([*equation.forest_plot(analysis), *checks.classification_blocks(analysis)])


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
        "clustered": analysis.is_adjusted,
        "spss": analysis.spss and _spss_results(analysis.spss),
        "coefficients": analysis.coefficients.drop(columns="step"),
        "terms": analysis.terms,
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
    yield Paragraph(" ".join([*equation.interaction_note(analysis), *_performance(analysis)]))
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
        return wording.capitalized(
            f"{adjusted}no term was clearly associated with {outcome} (none had p < 0.05)."
        )
    verb = "was" if len(names) == 1 else "were"
    terms = wording.listed(names, MOST_TERMS_NAMED)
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


def _data_section(analysis: LogisticAnalysis) -> Section:
    dataset = analysis.dataset
    section = data_section(dataset, analysis.findings)
    blocks = list(section.blocks)
    if analysis.cases.counted_in is not None:
        # The shared tables count rows, and here a row is many cases.
        blocks = [block for block in blocks if getattr(block, "name", "") not in ("flow", "baseline")]
        counts = analysis.cases.per_class.astype(int)
        steps = [*dataset.flow, ("Cases in them", counts.sum())]
        steps += [(f"   with outcome “{name}”", n) for name, n in zip(dataset.classes, counts, strict=True)]
        blocks.insert(
            -1, Table("flow", "Rows and cases.", pd.DataFrame(steps, columns=["Step", "n"]).set_index("Step"))
        )
    return replace(section, blocks=[*blocks, *_codings(analysis)])


def _codings(analysis: LogisticAnalysis) -> Iterator[Block]:
    """SPSS's "Categorical Variables Codings", with each level's outcomes, which show an empty cell."""
    dataset, design = analysis.dataset, analysis.model.solution_.design
    tables = {}
    for position, reference in design.references.items():
        column = dataset.X.iloc[:, position]
        counts = np.zeros((len(column.cat.categories), len(dataset.classes)), dtype=int)
        np.add.at(counts, (column.cat.codes, dataset.y), analysis.cases.weights.astype(int))
        levels = [f"{level} (reference)" if level == reference else level for level in column.cat.categories]
        tables[dataset.label(str(column.name))] = pd.DataFrame(counts, levels, list(dataset.classes))
    if tables:
        frame = pd.concat(tables, names=["Predictor", "Level"])
        note = "Each level but the reference has a 0/1 indicator."
        yield Table("codings", "Categorical variables: cases by level and outcome.", frame, note=note)


def _methods_section(analysis: LogisticAnalysis) -> Section:
    citations = Citations()
    text = " ".join(_methods(analysis, citations))
    return Section("Methods", [Paragraph(text), *citations.blocks()])


def _methods(analysis: LogisticAnalysis, citations: Citations) -> Iterator[str]:
    dataset, model, folds = analysis.dataset, analysis.model, analysis.cross_validation
    kind = "" if dataset.is_binary else "multinomial "
    n_cases = wording.count(analysis.cases.weights.sum())
    terms = model.describe_terms(analysis.label)
    yield f"We analysed {n_cases} complete cases by {kind}{terms}, using statcmp."
    reason = "Because of separation, estimates" if model.separated_ else "Estimates"
    if model.method_ == "firth":
        yield f"{reason} are by Firth's penalised likelihood {citations.cite('firth', 'heinze')}."
    elif model.method_ == "ridge":
        yield f"{reason} have a ridge penalty: a standard normal prior on the standardised slopes."
    else:
        solver = "" if model.results_ is None else ", in statsmodels"
        yield f"Estimates are by maximum likelihood (iteratively reweighted least squares{solver})."
    if analysis.basis != "none":
        yield f"Odds ratios have 95% {equation.interval_name(analysis)} intervals."
    if analysis.n_pooled:
        yield (
            f"Estimates and tests were pooled over {analysis.n_pooled} imputed versions by Rubin's rules; "
            "fit and performance are those of the first."
        )
    yield from adjustment.methods(analysis, citations)
    if analysis.hosmer_lemeshow is not None and not analysis.is_adjusted:
        yield f"Fit was checked by the Hosmer–Lemeshow test {citations.cite('hosmer')}."
    if folds is not None:
        repeated = "" if model.selection == "enter" else ", repeating the selection in each fold"
        design = f"{folds.n_repeats} × {folds.n_folds}-fold"
        yield f"Performance was estimated by stratified {design} cross-validation{repeated}."
        if dataset.clusters is not None:
            yield "No fold split a cluster or parted copies."
    yield "P-values are two-sided and not adjusted for their number."
