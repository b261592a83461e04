"""The equation: odds ratios, SPSS's coefficient table, the forest plot and the covariance matrix."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statcmp.evaluation.logistic.model_tables import SignificanceTables
from statcmp.evaluation.logistic.result import Associations, column_names
from statcmp.report.document import wording
from statcmp.report.document.blocks import MAX_COLUMNS_SHOWN, Block, Paragraph, Table
from statcmp.report.document.plots import Interval, Scale, interval_figure
from statcmp.report.document.plotting import short_labels

SPSS_NOTE = "SPSS's figures, for the same terms, count every copy as a new patient."
MAX_ROWS_PLOTTED = 40
WIDEST_RATIO = 1000
TEST_FORMATS: dict[str, Any] = {"df": wording.count, "p": wording.pvalue, "SPSS p": wording.pvalue}


def adjusted(analysis: Associations, kind: str) -> str:
    """Prefix the name of a test or interval with what it was adjusted for, if anything."""
    if analysis.is_clustered:
        return f"cluster-adjusted {kind}"
    return f"copy-adjusted {kind}" if analysis.is_adjusted else kind


def ratio(value: float, digits: int = 3) -> str:
    """Format an odds ratio: to `digits` decimals near 1, and an exponent when far from it."""
    if 0 < value < 1e-3 or 1e5 <= value < np.inf:
        return f"{value:.1e}".replace("e-0", "e−").replace("e-", "e−").replace("e+0", "e").replace("e+", "e")
    return (
        wording.fixed(value, digits)
        if 0.1 <= value < 10
        else wording.significant(value, 3 if value > 1 else digits)
    )


def ratio_with_interval(value: float, low: float, high: float, *, digits: int = 3) -> str:
    estimate, lower, upper = (ratio(own, digits) for own in (value, low, high))
    return estimate if np.isnan([low, high]).all() else f"{estimate} ({lower} to {upper})"


def coefficient(value: float) -> str:
    return wording.fixed(value) if 0.01 <= abs(value) < 1000 else wording.significant(value, 2)


EQUATION_FORMATS: dict[str, Callable[[Any], str]] = TEST_FORMATS | {
    "B": coefficient,
    "SE": coefficient,
    "FMI": partial(wording.percent, digits=0),
}


def forest_plot(analysis: Associations) -> list[Block]:
    table = analysis.odds_ratios
    if table.empty or analysis.basis == "none":
        return []
    kind = "Adjusted odds" if len(analysis.terms) > 1 else "Odds"
    caption = f"{kind} ratios with 95% {interval_name(analysis)} intervals."
    if not analysis.dataset.is_binary:
        caption += f" Each outcome is compared with “{analysis.dataset.classes[0]}”."
    if len(table) > MAX_ROWS_PLOTTED:
        caption += f" Shown: the {MAX_ROWS_PLOTTED} of {len(table):,} with the smallest p-values."
        table = table[table["pvalue"].rank(method="first", na_option="bottom") <= MAX_ROWS_PLOTTED]
    figure = interval_figure(
        "odds_ratios",
        caption,
        _odds_ratio_rows(table, has_headings=not analysis.dataset.is_binary),
        Scale("Odds ratio (log scale)", reference=1, is_log=True, cut_at=(1 / WIDEST_RATIO, WIDEST_RATIO)),
        alt="A point and an interval for each odds ratio, on a log scale with a line at 1.",
    )
    return [figure]


def interval_name(analysis: Associations) -> str:
    name = {"wald": "Wald", "profile": "profile-likelihood", "penalised": "penalised profile-likelihood"}
    return adjusted(analysis, name[analysis.basis])


def _odds_ratio_rows(table: pd.DataFrame, *, has_headings: bool) -> Iterator[Interval]:
    ratios = table[["odds_ratio", "low", "high"]].to_numpy()
    labels = map(
        "{}, {}".format, short_labels(table["name"], 28), short_labels(table["comparison"], 36), strict=True
    )
    outcomes = short_labels(table.index.get_level_values("outcome"))
    for label, outcome, (value, low, high) in zip(labels, outcomes, ratios, strict=True):
        text = ratio_with_interval(value, low, high, digits=2)
        yield Interval(label, value, low, high, text, outcome if has_headings else "")


def equation_table(analysis: Associations) -> Table:
    """Return SPSS's "Variables in the Equation"."""
    shown = _equation_cells(analysis, analysis)
    if analysis.spss is not None and "p" in shown:
        shown["SPSS p"] = _equation_cells(analysis, analysis.spss)["p"].to_numpy()
    frame, note = analysis.coefficients.drop(columns="step"), " ".join(_equation_notes(analysis))
    return Table("coefficients", "Variables in the equation.", frame, EQUATION_FORMATS, note, shown)


def spss_equation(analysis: Associations) -> Iterator[Table]:
    """Yield the equation as SPSS would print it, if copies have widened the intervals here."""
    if analysis.spss is not None and analysis.basis != "none":
        shown = _equation_cells(analysis, analysis.spss)
        caption = "The same equation with every copy counted as a new patient, as SPSS does."
        frame, note = analysis.spss.coefficients.drop(columns="step"), "These intervals are too narrow."
        yield Table("coefficients_spss", caption, frame, EQUATION_FORMATS, note, shown)


def _equation_cells(analysis: Associations, tables: SignificanceTables | Associations) -> pd.DataFrame:
    """Lay the equation out: each term's overall test and columns, any aliased columns, and the constant."""
    is_binary, rows = analysis.dataset.is_binary, []
    for outcome in analysis.dataset.classes[1:]:
        by_term = dict(iter(tables.coefficients.loc[outcome].groupby("term", sort=False)))
        for term, own in sorted(by_term.items(), key=lambda pair: not pair[0]):  # SPSS ends with the constant
            place = {"outcome": outcome, "label": analysis.label(term) if term else "Constant"}
            for name in () if term else analysis.solution.aliased:
                rows.append(place | {"label": analysis.label(name), "contrast": "", "ratio": "not estimable"})
            if len(own) > 1 and is_binary:
                rows.append(place | {"contrast": "overall", **tables.terms.loc[term].to_dict()})
            for _, row in own.iterrows():
                cells = row.drop(["df", "pvalue"]) if np.isnan(row["statistic"]) else row
                rows.append(place | {**cells.to_dict(), "ratio": _odds_ratio_cell(row)})
    keys = ["outcome", "label", "contrast", "B", "SE", "statistic", "df", "pvalue", "R", "ratio", "fmi"]
    statistic = "LR χ²" if analysis.basis == "penalised" else "Wald"
    ratios = "Odds ratio" if analysis.basis == "none" else "Odds ratio (95% CI)"
    headings = ["Outcome", "Term", "Comparison", "B", "SE", statistic, "df", "p", "R", ratios, "FMI"]
    shown = pd.DataFrame(rows, columns=keys, dtype=object).set_axis(headings, axis=1)
    shown = shown.where(shown.notna(), None).set_index(["Outcome", "Term", "Comparison"])
    shown = shown.dropna(axis=1, how="all").droplevel("Outcome" if is_binary else [])
    has_comparisons = (shown.index.get_level_values("Comparison") != "").any()
    return shown if has_comparisons else shown.droplevel("Comparison")


def _odds_ratio_cell(row: Any) -> str | None:
    """Format the odds ratio per unit, as SPSS's Exp(B), or per step if that is huge or too near 1."""
    if np.isnan(row.step):
        return None
    largest = np.nanmax(np.abs([row.B, row.B_low, row.B_high]))
    if not ((largest > np.log(1e4) and row.step < 1) or (largest < 0.002 and row.step > 1)):
        return ratio_with_interval(row.odds_ratio, row.low, row.high)
    with np.errstate(over="ignore"):
        stepped = np.exp(row.step * np.array([row.B, row.B_low, row.B_high]))
    return f"per {row.step:,.12g}: {ratio_with_interval(*stepped)}"


def _equation_notes(analysis: Associations) -> Iterator[str]:
    classes = analysis.dataset.classes
    outcome = f"“{classes[1]}”" if len(classes) == 2 else f"each outcome against “{classes[0]}”"
    yield f"B is the change in the log odds of {outcome} per unit, or against the level named second."
    if analysis.basis == "none":
        yield "The estimates are shrunk by a ridge, and support no tests or intervals."
    else:
        yield f"Intervals: {interval_name(analysis)}."
        if analysis.basis == "penalised":
            yield "Tests are penalised likelihood-ratio tests."
        if analysis.n_pooled:
            yield f"Pooled over {analysis.n_pooled} imputations. FMI: fraction of missing information."
        if analysis.is_clustered:
            yield "Tests allow for the clusters; tables/coefficients.csv has each t's degrees of freedom."
        if analysis.spss is not None:
            yield SPSS_NOTE
    if analysis.coefficients.filter(["R"]).notna().any(axis=None):
        yield "R is the partial correlation of SPSS's older output."
    if analysis.coefficients["step"].isna().any():
        yield "A spline's terms have no odds ratios of their own; see the splines' section."
    yield from interaction_note(analysis)


def interaction_note(analysis: Associations) -> Iterator[str]:
    if any(term not in analysis.dataset.X for term in analysis.solution.term_names):
        yield (
            "For a predictor that is in an interaction, these figures hold only where its "
            "partner is 0 or at its reference."
        )


def coefficient_labels(analysis: Associations) -> list[str]:
    """Label each coefficient, with its outcome where there are several."""
    labels, index = analysis.label.columns, analysis.coefficients.index
    if analysis.dataset.is_binary:
        return [labels[name] for _, name in index]
    return [f"{outcome}: {labels[name]}" for outcome, name in index]


def covariance_blocks(analysis: Associations) -> list[Block]:
    if analysis.solution.separated and not analysis.n_pooled:
        return [Paragraph("Under separation the covariance matrix would mislead, so it is withheld.")]
    names, labels = column_names(analysis.coefficients), coefficient_labels(analysis)
    covariance = pd.DataFrame(analysis.covariance, names.rename("coefficient"), names)
    errors = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(errors, errors)
    kind = wording.capitalized(adjusted(analysis, "covariance"))
    return [
        _matrix("covariance", f"{kind} matrix of the estimates.", covariance, labels, wording.significant),
        _matrix("correlation", "Correlation matrix of the estimates.", correlation, labels, wording.fixed),
    ]


def _matrix(name: str, caption: str, frame: pd.DataFrame, labels: list[str], number: Any) -> Table:
    shown = frame.iloc[:MAX_COLUMNS_SHOWN, :MAX_COLUMNS_SHOWN].map(number)
    numbers = [f"({position + 1})" for position in range(len(shown))]
    shown.index = pd.Index(map("{} {}".format, numbers, labels, strict=True), name="Coefficient")
    note = ""
    if len(shown) < len(frame):
        note = f"The first {len(shown)} of {len(frame):,} are shown; see tables/{name}.csv."
    return Table(name, caption, frame, note=note, shown=shown.set_axis(numbers, axis=1))
