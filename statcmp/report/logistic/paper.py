"""The answer and the Results of an odds-ratio paper, with its table of crude and adjusted odds ratios."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from statcmp.evaluation.logistic.matched import MatchedAnalysis
from statcmp.evaluation.logistic.odds_ratios import RATIOS, is_indicator
from statcmp.evaluation.logistic.result import Associations, LogisticAnalysis
from statcmp.report.data_section import describe_losses
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Section, Table, paragraphs
from statcmp.report.document.paper import see
from statcmp.report.document.vocabulary import Vocabulary
from statcmp.report.logistic import splines
from statcmp.report.logistic.equation import TEST_FORMATS, interval_name, ratio_with_interval
from statcmp.report.logistic.fit import TEST_HEADINGS

SIGNIFICANT = 0.05
MAX_TERMS_NAMED, MAX_RATIOS_QUOTED = 6, 8
CRUDE, ADJUSTED = "Crude OR (95% CI)", "Adjusted OR (95% CI)"
REFERENCE, UNESTIMABLE = "1 (reference)", "not estimable"


def outcome_name(analysis: Associations) -> str:
    dataset = analysis.dataset
    return Vocabulary(dataset).event if dataset.is_binary else dataset.label(dataset.target)


def _pvalues(analysis: Associations) -> pd.Series:
    """Return each term's p-value. A predictor in an interaction is tested with it, and not at zero."""
    pvalues = analysis.terms["pvalue"].copy()
    pvalues.update(analysis.joint_tests["pvalue"])
    return pvalues


def associations(analysis: Associations) -> str:
    """Name the terms that are associated with the outcome."""
    outcome, pvalues = outcome_name(analysis), _pvalues(analysis)
    if pvalues.empty:
        return f"No term entered the model for {outcome}."
    if pvalues.isna().all() or any(finding.code == "several_maxima" for finding in analysis.findings):
        return f"These data cannot show the separate associations of the terms with {outcome}."
    pvalues = pvalues.dropna()
    names = list(map(analysis.label, pvalues[pvalues < SIGNIFICANT].sort_values(kind="stable").index))
    adjusted = count = ""
    if len(pvalues) > 1:
        adjusted, count = "Allowing for the other terms, ", f"; {len(names)} of {len(pvalues)} terms"
    if not names:
        sentence = f"{adjusted}no term was clearly associated with {outcome} (none had p < 0.05)."
        return wording.capitalized(sentence)
    verb = "was" if len(names) == 1 else "were"
    terms = wording.listed(names, MAX_TERMS_NAMED)
    return f"{adjusted}{terms} {verb} associated with {outcome} (p\u00a0<\u00a00.05{count})."


def describe_interactions(analysis: Associations) -> Iterator[str]:
    for name, pvalue in analysis.terms["pvalue"].dropna().items():
        if name not in analysis.dataset.X:
            evidence = "evidence" if pvalue < SIGNIFICANT else "no clear evidence"
            yield (
                f"There was {evidence} for the term {analysis.label(str(name))} ({wording.p_equals(pvalue)})."
            )


def results_section(analysis: Associations, *further: str) -> Section:
    """Build the Results. `further` sentences make a last paragraph."""
    effects = [
        f"{associations(analysis).removesuffix('.')}{see('odds_ratios')}.",
        *_quote_odds_ratios(analysis),
        *describe_interactions(analysis),
        *_describe_joint_tests(analysis),
        *splines.linearity(analysis),
    ]
    return Section("Results", paragraphs([_describe_patients(analysis), effects, further]))


def _describe_patients(analysis: Associations) -> Iterator[str]:
    dataset, cases, words = analysis.dataset, analysis.cases, Vocabulary(analysis.dataset)
    counts = cases.per_class
    sample = words.sample if cases.counted_in is None else words.count(counts.sum())
    outcomes = f"{wording.count_and_share(counts[1], counts.sum())} had the outcome {outcome_name(analysis)}"
    if not dataset.is_binary:
        by_class = (f"“{name}” in {n:,.0f}" for name, n in zip(dataset.classes, counts, strict=True))
        outcomes = f"the outcome was {wording.listed(by_class)}"
    if isinstance(analysis, MatchedAnalysis):
        yield f"We analysed {describe_sets(analysis)}{see('baseline')}."
    else:
        yield f"We analysed {sample}; {outcomes}{see('baseline')}."
    yield from describe_losses(dataset)
    by_count = sorted(cases.missing.items(), key=lambda gap: -gap[1])
    if gaps := wording.listed(f"{analysis.label(name)} ({count:,})" for name, count in by_count if count):
        yield f"Values were missing for {gaps}."
    elif not analysis.n_pooled:
        yield "No predictor had missing values."


def describe_sets(analysis: MatchedAnalysis) -> str:
    """Count the cases, the controls and the matched sets of each make-up."""
    controls, cases = analysis.cases.per_class
    sets = pd.crosstab(analysis.sets, analysis.dataset.y).value_counts()
    kinds = (f"{n:,} of {own[1]}:{own[0]}" for own, n in zip(sets.index, sets, strict=True))
    return (
        f"{cases:,.0f} cases and {controls:,.0f} controls in {sets.sum():,} matched sets "
        f"({wording.listed(kinds, MAX_TERMS_NAMED)})"
    )


def _quote_odds_ratios(analysis: Associations) -> Iterator[str]:
    pvalues, table = _pvalues(analysis), analysis.odds_ratios.dropna(subset="low")
    clear = table[
        table["term"].isin(pvalues.index[pvalues < SIGNIFICANT]) & table["term"].isin(analysis.dataset.X)
    ]
    if analysis.dataset.is_binary and 0 < len(clear) <= MAX_RATIOS_QUOTED:
        quoted = (f"{_cell(row)} for {row['name']} ({row['comparison']})" for row in clear.to_dict("records"))
        kind = "adjusted odds ratio" if len(pvalues) > 1 else "odds ratio"
        yield f"The {kind} (95% CI) was {wording.listed(quoted)}."


def _describe_joint_tests(analysis: Associations) -> Iterator[str]:
    tests = analysis.joint_tests["pvalue"].dropna()
    if quoted := [f"{wording.p_equals(p)} for {analysis.label(str(name))}" for name, p in tests.items()]:
        yield (
            f"Joint tests of a predictor with its products gave {wording.listed(quoted)}{see('joint_tests')}."
        )


def _cell(row: Any) -> str:
    value, low, high = (row[name] for name in RATIOS)
    return UNESTIMABLE if np.isnan(value) else ratio_with_interval(value, low, high, digits=2)


def odds_ratio_blocks(analysis: Associations) -> Iterator[Block]:
    """Yield the table of crude and adjusted odds ratios, and any joint tests."""
    both = {"crude": analysis.crude, "adjusted": analysis.odds_ratios}
    if analysis.crude.empty:
        return
    keys = ["outcome", "term", "comparison"]
    frame = pd.concat(
        {kind: own.reset_index().set_index(keys)[[*RATIOS, "pvalue"]] for kind, own in both.items()},
        names=["model"],
    )
    shown = pd.DataFrame(_rows(analysis, frame), dtype=object).set_index(["Outcome", "Predictor", ""])
    shown = shown.where(shown.notna(), None).dropna(axis="columns", how="all")
    shown = shown.droplevel("Outcome") if analysis.dataset.is_binary else shown
    if analysis.cases.matched is not None:
        shown = shown.rename(columns={"Events/n": "Cases/n"})
    notes = ["OR: odds ratio. Crude and adjusted ORs are from the same patients."]
    if analysis.basis != "none":
        notes.append(f"Intervals are {interval_name(analysis)} intervals.")
    if not analysis.dataset.is_binary:
        notes.append(f"n counts each outcome together with “{analysis.dataset.classes[0]}”.")
    if "Overall p" in shown or "overall" in shown.index.get_level_values(-1):
        notes.append("The overall p tests all of a predictor's coefficients, with any interaction.")
    if penalised := {"firth": "Firth's", "ridge": "a ridge"}.get(analysis.solution.method):
        notes.append(f"Adjusted odds ratios are shrunken by {penalised} penalty.")
    if analysis.crude_penalised:
        notes.append(
            f"The crude ones of {wording.listed(map(analysis.label, analysis.crude_penalised))} are "
            "penalised."
        )
    if len(analysis.joint_tests):
        notes.append("The OR of an interaction is a ratio of odds ratios.")
    caption = f"Crude and adjusted odds ratios of {outcome_name(analysis)}."
    yield Table("odds_ratios", caption, frame, note=" ".join(notes), shown=shown, nested=True)
    if len(tests := analysis.joint_tests) and analysis.basis != "none":
        shown = (
            tests.filter(TEST_HEADINGS)
            .rename(index=analysis.label, columns=TEST_HEADINGS)
            .rename_axis("Predictor")
        )
        note = "Each is the test that a predictor has no association, by itself or in any product."
        yield Table("joint_tests", "Joint tests.", tests, TEST_FORMATS, note, shown)


def _rows(analysis: Associations, ratios: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield each term's rows: its levels with their counts, then its other comparisons."""
    dataset, design, pvalues = analysis.dataset, analysis.solution.design, _pvalues(analysis)
    tests = analysis.joint_tests.combine_first(analysis.terms)
    by_term = dict(iter(ratios.reset_index().groupby(["outcome", "term"], sort=False)))
    for code, outcome in enumerate(dataset.classes[1:], start=1):
        for position, term in enumerate(design.formula.names):
            place, rows = {"Outcome": outcome, "Predictor": analysis.label(term)}, {}
            if position in design.references or is_indicator(dataset, term):
                rows = _level_rows(analysis, position, code)
            for row in by_term.get((outcome, term), pd.DataFrame()).to_dict("records"):
                cells = rows.setdefault(row["comparison"], {"": row["comparison"]})
                cells[CRUDE if row["model"] == "crude" else ADJUSTED] = _cell(row)
                if row["model"] == "adjusted" and not np.isnan(row["pvalue"]):
                    cells["p"] = wording.pvalue(row["pvalue"])
            first = next(iter(rows.values()), {})
            if not any(ADJUSTED in cells for cells in rows.values()):
                rows = {"": {"": "", ADJUSTED: UNESTIMABLE if term in pvalues else "not selected"}} | rows
            elif len(rows) == 1 and term in dataset.X:
                place["Predictor"], first[""] = f"{place['Predictor']}, {first['']}", ""
            elif any("Events/n" in cells and ADJUSTED in cells for cells in rows.values()):
                first[ADJUSTED] = REFERENCE
            if code == 1 and tests["df"].get(term, 0) > 1 and pd.notna(pvalues[term]):
                if dataset.is_binary:
                    rows["overall"] = {"": "overall", "p": wording.pvalue(pvalues[term])}
                else:
                    first["Overall p"] = wording.pvalue(pvalues[term])
            blank = dict.fromkeys(["Events/n", CRUDE, ADJUSTED, "p", "Overall p"])
            yield from (place | blank | cells for cells in rows.values())


def _level_rows(analysis: Associations, source: int, outcome: int) -> dict[str, dict[str, str]]:
    """Start a row for each level, the reference first, under the name of its comparison."""
    column, y, weights = analysis.dataset.X.iloc[:, source], analysis.dataset.y, analysis.cases.weights
    counts = pd.DataFrame({"events": weights * (y == outcome), "n": weights * np.isin(y, [0, outcome])})
    counts = counts.groupby(column, observed=True).sum()
    if (reference := analysis.solution.design.references.get(source)) is None:
        counts, reference = counts.rename("{:g}".format), "0"
    rows = {}
    for level in sorted(counts.index, key=lambda level: level != reference):
        events, n = counts.loc[level]
        rows[f"{level} vs {reference}"] = {"": str(level), "Events/n": f"{events:,.0f}/{n:,.0f}"}
    rows[f"{reference} vs {reference}"][CRUDE] = REFERENCE
    return rows


def complete_case_blocks(analysis: LogisticAnalysis) -> Iterator[Table]:
    """Yield the adjusted odds ratios after imputation beside those in any complete cases."""
    if analysis.complete_cases is None:
        return
    complete = analysis.cases.weights[analysis.dataset.X.notna().all(axis=1)].sum()
    both = {
        f"Imputed (n = {analysis.cases.weights.sum():,.0f})": analysis.odds_ratios,
        f"Complete cases (n = {complete:,.0f})": analysis.complete_cases,
    }
    keys = ["outcome", "name", "comparison"][analysis.dataset.is_binary :]
    tables = {name: own.reset_index().set_index(keys)[RATIOS] for name, own in both.items()}
    shown = pd.concat({name: own.apply(_cell, axis=1) for name, own in tables.items()}, axis=1, sort=False)
    shown = shown.fillna(UNESTIMABLE).rename_axis(["Outcome", "Predictor", ""][-len(keys) :])
    caption = "Adjusted odds ratios (95% CI) after imputation and in complete cases."
    yield Table("complete_cases", caption, pd.concat(tables, names=["analysis"]), shown=shown, nested=True)
