"""The tables of a logistic model as a whole: tests, summary, selection and iterations."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from statcmp.evaluation.logistic.result import LogisticAnalysis
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Paragraph, Table
from statcmp.report.logistic.equation import (
    SPSS_NOTE,
    TEST_FORMATS,
    adjusted,
    coefficient,
    coefficient_labels,
)
from statcmp.stats.calibration import HosmerLemeshow

TEST_HEADINGS = {
    "statistic": "χ²",
    "df": "df",
    "pvalue": "p",
    "spss_statistic": "SPSS χ²",
    "spss_pvalue": "SPSS p",
}
FILE_NAMES = {"left_out": "not_in_equation", "null_scores": "block_0_scores"}
SUMMARY = {
    "minus_2ll": "−2 log likelihood",
    "cox_snell": "Cox–Snell R²",
    "nagelkerke": "Nagelkerke R²",
    "mcfadden": "McFadden R²",
    "aic": "AIC",
    "bic": "BIC",
}


def _beside_spss(analysis: LogisticAnalysis, table: str, columns: list[str]) -> pd.DataFrame:
    """Return one of the analysis's tables and, if copies widened it, SPSS's `columns` as spss_*."""
    frame: pd.DataFrame = getattr(analysis, table)
    if analysis.spss is None:
        return frame
    theirs = getattr(analysis.spss, table)
    return frame.assign(**{f"spss_{column}": theirs[column].to_numpy() for column in columns})


def _likelihood_ratio_note(analysis: LogisticAnalysis, plain: str) -> str:
    """Say which test replaced the likelihood ratio for dependent rows, or else return `plain`."""
    if analysis.is_clustered:
        return "Cluster-robust score tests: a likelihood ratio would assume independent rows."
    if analysis.is_adjusted:
        return "Likelihood-ratio tests, divided by the design effect of the copies."
    return plain


def _chi_square_table(analysis: LogisticAnalysis, table: str, caption: str, note: str) -> Table:
    """Show the analysis's table of tests that has this name."""
    tests = _beside_spss(analysis, table, ["statistic", "pvalue"])
    shown = tests.rename(index=analysis.label) if tests.index.name == "term" else tests
    shown = shown.filter(TEST_HEADINGS).rename(columns=TEST_HEADINGS)
    note = note if analysis.spss is None else f"{note} {SPSS_NOTE}".strip()
    name, heading = FILE_NAMES.get(table, table), str(tests.index.name).title()
    return Table(name, caption, tests, TEST_FORMATS, note, shown.rename_axis(heading))


def term_tests(analysis: LogisticAnalysis) -> Iterator[Block]:
    if not analysis.dataset.is_binary and analysis.basis != "none" and len(analysis.terms):
        caption = f"{wording.capitalized(adjusted(analysis, 'Wald test'))} of each term, over all outcomes."
        yield _chi_square_table(analysis, "terms", caption, "")
    if analysis.if_removed is None or analysis.if_removed.empty:
        return
    model = analysis.model
    note = "χ² is the rise in −2 log likelihood when the model is refitted without the term."
    if model.selection != "enter" and model.removal == "conditional" and not model.separated_:
        note = "χ² is the rise in −2 log likelihood at the conditional estimates."
    note = _likelihood_ratio_note(analysis, note)
    if model.method_ != "maximum_likelihood":
        note += " These tests use the unpenalised likelihood, and under separation are rough."
    yield _chi_square_table(analysis, "if_removed", "Model if term removed.", note)


def fit_blocks(analysis: LogisticAnalysis) -> Iterator[Block]:
    yield _omnibus_table(analysis)
    yield _summary_table(analysis)
    if analysis.goodness_of_fit is not None:
        note = (
            "A population is a distinct pattern of the terms. There is no p-value with dependent rows, "
            "or if over a fifth of the expected counts are below 5."
        )
        caption = "Goodness of fit over populations."
        yield _chi_square_table(analysis, "goodness_of_fit", caption, note)
    if analysis.hosmer_lemeshow is not None:
        yield _hosmer_lemeshow_table(analysis, analysis.hosmer_lemeshow)


def _omnibus_table(analysis: LogisticAnalysis) -> Table:
    against = {"Step": "the previous step", "Block": "the terms in `keep`", "Model": "the constant alone"}
    note = " ".join(f"{name}: against {against[name]}." for name in analysis.omnibus.index)
    kind = "Penalised likelihood-ratio tests." if analysis.basis == "penalised" else "Likelihood-ratio tests."
    pooled = "A Wald test, pooled over the imputations."
    note += f" {pooled if analysis.n_pooled else _likelihood_ratio_note(analysis, kind)}"
    if analysis.basis == "none" and not analysis.is_clustered:
        note += " They take the unpenalised likelihood at its limit, which the ridge estimates do not reach."
    return _chi_square_table(analysis, "omnibus", "Omnibus tests of model coefficients.", note)


def _summary_table(analysis: LogisticAnalysis) -> Table:
    summary = analysis.summary.to_frame().T
    null_deviance = wording.fixed(analysis.summary["null_minus_2ll"])
    notes = [f"With the constant alone, −2 log likelihood is {null_deviance}."]
    if analysis.model.method_ != "maximum_likelihood":
        notes.append("The figures are those of the ordinary likelihood at the penalised estimates.")
    if analysis.n_pooled:
        notes.append("The figures are those of the fit to the first imputation.")
    if analysis.is_adjusted:
        notes.append("They count every row as independent: read them as descriptions, not as evidence.")
    shown = summary[list(SUMMARY)].rename(columns=SUMMARY)
    return Table("model_summary", "Model summary.", summary, note=" ".join(notes), shown=shown)


def _hosmer_lemeshow_table(analysis: LogisticAnalysis, test: HosmerLemeshow) -> Table:
    if analysis.is_adjusted:
        caption = "Observed and expected cases by group of risk."
        note = "The Hosmer–Lemeshow test assumes independent rows, and is withheld."
        if (theirs := analysis.spss and analysis.spss.hosmer_lemeshow) and not np.isnan(theirs.pvalue):
            note += f" SPSS prints {_format_test(theirs)}."
    elif np.isnan(test.pvalue):
        caption, note = "Observed and expected cases by group of risk.", "The groups are too few for a test."
    else:
        caption = f"Hosmer–Lemeshow test: {_format_test(test)}."
        note = "A small p-value is evidence of misfit; a large one is no proof of fit."
    columns = [(label, kind) for label in analysis.dataset.classes for kind in ("Observed", "Expected")]
    headings = pd.MultiIndex.from_tuples([*columns, ("", "Total")])
    shown = test.groups.iloc[:, [1, 2, 3, 4, 0]].set_axis(headings, axis=1)
    formats = {column: wording.count for column in shown if column[1] != "Expected"}
    return Table("hosmer_lemeshow", caption, test.groups, formats, note, shown.rename_axis("Risk group"))


def _format_test(test: HosmerLemeshow) -> str:
    return f"χ² = {wording.fixed(test.statistic)}, df = {test.df}, {wording.p_equals(test.pvalue)}"


def selection_blocks(analysis: LogisticAnalysis) -> Iterator[Block]:
    if analysis.steps.empty:
        return
    yield _steps_table(analysis)
    if len(analysis.left_out):
        note = f"{_score_name(analysis)} for adding each term to the final model."
        yield _chi_square_table(analysis, "left_out", "Variables not in the equation.", note)
    if (folds := analysis.cross_validation) is not None and len(folds.selected):
        is_final = folds.selected.index.isin(analysis.model.selected_)
        frame = pd.DataFrame({"In the final model": is_final, "Selected in": folds.selected})
        frame, formats = frame.rename_axis("Term"), {"Selected in": wording.percent}
        caption = f"Stability of the selection over {folds.n_repeats * folds.n_folds} cross-validation fits."
        yield Table("selection_stability", caption, frame, formats, shown=frame.rename(index=analysis.label))


def _steps_table(analysis: LogisticAnalysis) -> Table:
    steps = analysis.steps
    headings = TEST_HEADINGS | {
        "minus_2ll": "−2LL",
        "cox_snell": "Cox–Snell",
        "nagelkerke": "Nagelkerke",
        "hosmer_lemeshow_p": "H–L p",
        "correct": "Correct",
    }
    shown = steps.filter(headings).rename(columns=headings).astype(object)
    shown.iloc[0, :3] = None
    shown.insert(0, "Change", (steps["action"] + " " + steps["term"].map(analysis.label)).str.strip())
    note = f"χ² is the test that decided the step. {_step_tests(analysis)} Correct is apparent accuracy."
    if steps["separated"].any():
        note += " Separated models are judged by refitting, at the limit of their likelihood."
    formats: dict[str, Any] = {**TEST_FORMATS, "H–L p": wording.pvalue, "Correct": wording.percent}
    return Table("steps", "Steps of the selection.", steps, formats, note, shown.rename_axis("Step"))


def _step_tests(analysis: LogisticAnalysis) -> str:
    if not analysis.is_adjusted:
        return ""
    removal = "score" if analysis.is_clustered else "likelihood-ratio"
    removal = "Wald" if analysis.model.removal == "wald" else removal
    return (
        f"Entry used the {adjusted(analysis, 'score test')}, and removal the adjusted {removal} test, "
        "so SPSS may select other terms."
    )


def _score_name(analysis: LogisticAnalysis) -> str:
    return wording.capitalized(adjusted(analysis, "score tests"))


def estimation_blocks(analysis: LogisticAnalysis) -> Iterator[Block]:
    if analysis.n_pooled:
        yield Paragraph("The tables that follow are those of the first imputation alone.")
    yield _null_table(analysis)
    if len(analysis.null_scores):
        note = f"{_score_name(analysis)} for adding each term, on its own, to the constant."
        yield _chi_square_table(analysis, "null_scores", "Block 0: variables not in the equation.", note)
    if (history := analysis.iterations) is None:
        yield Paragraph("The iteration history is shown for maximum likelihood fits only.")
        return
    shown = history.set_axis(["−2LL", *coefficient_labels(analysis)], axis=1).rename_axis("Iteration")
    note = (
        "Newton–Raphson from zero, until no coefficient changes by 0.001 or for 20 iterations, as in SPSS. "
        "The other tables use the fully converged estimates."
    )
    formats = dict.fromkeys(shown.columns[1:], coefficient)
    yield Table("iterations", "Iteration history.", history, formats, note, shown)


def _null_table(analysis: LogisticAnalysis) -> Table:
    frame = _beside_spss(analysis, "null_equation", ["SE", "statistic", "pvalue"])
    headings = {"statistic": "Wald", "odds": "Odds", "spss_SE": "SPSS SE", "spss_statistic": "SPSS Wald"}
    shown = frame.rename(columns=TEST_HEADINGS | headings).rename_axis("Outcome")
    counts = analysis.cases.per_class
    note = (
        f"Always predicting “{analysis.dataset.classes[counts.argmax()]}” is right for "
        f"{wording.percent(counts.max() / counts.sum())} of the cases."
    )
    if analysis.is_adjusted:
        note += f" The {adjusted(analysis, 'test')} is shown."
    return Table("block_0", "Block 0: the constant alone.", frame, TEST_FORMATS, note, shown)
