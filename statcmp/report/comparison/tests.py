"""The tables of a comparison's paired tests: the one that gives the verdicts, and those shown beside it."""

import pandas as pd

from statcmp.evaluation.comparison.result import Comparison, Verdicts
from statcmp.report.comparison.answer import first_figure, verdict_figures
from statcmp.report.comparison.sentences import (
    adjustment_name,
    digits_for,
    loss_name,
    main_pairs,
    metric_name,
)
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Paragraph, Section, Table

PAIR = "First − second"
MAX_PAIRS_SHOWN = 10


def tests_section(result: Verdicts) -> Section:
    if not len(result.differences):
        return Section("Tests", [])
    figures = verdict_figures(result)
    blocks: list[Block] = [_verdicts_table(result)]
    blocks += [figure for figure in figures.values() if figure is not first_figure(figures)]
    others = result.other_tests
    if "corrected_t" in others:
        blocks.append(_corrected_t_table(result, others["corrected_t"]))
    if "mcnemar" in others:
        blocks.append(_mcnemar_table(result, others["mcnemar"]))
    if "cochran_q" in others:
        statistic, df, pvalue = others["cochran_q"].iloc[0]
        summary = f"Q = {wording.fixed(statistic, 2)} on {df:g} df, {wording.p_equals(pvalue)}"
        blocks.append(Paragraph(f"Cochran's test that all the models are equally accurate: {summary}."))
    return Section("Tests", blocks)


def short_pairs_table(result: Verdicts, max_pairs: int = MAX_PAIRS_SHOWN) -> Table:
    """Tabulate the main pairs with their adjusted p-values, for a result's own display."""
    pairs, n_pairs = main_pairs(result, max_pairs), len(result.differences)
    shown = _pair_columns(pairs, digits_for(result)).iloc[:, :3].rename(columns={"Interval": "95% CI"})
    shown["p"] = pairs["pvalue_adjusted"].map(wording.pvalue)
    shown["The first is"] = _verdict_words(pairs)
    notes = [f"Intervals and p-values allow for the {n_pairs} pairs."] if n_pairs > 1 else []
    if len(pairs) < n_pairs:
        notes.append("All are in .differences.")
    caption = f"Differences in {metric_name(result.measure)}, by {result.paired_test.title}."
    return Table("differences", caption, shown.set_index(PAIR), note=" ".join(notes))


def pair_names(pairs: pd.DataFrame) -> pd.Series:
    return pairs["model_a"] + " − " + pairs["model_b"]


def _pair_columns(pairs: pd.DataFrame, digits: int) -> pd.DataFrame:
    """Format the columns that every table of pairs starts with."""
    columns = {
        PAIR: pair_names(pairs),
        "Difference": [wording.signed(difference, digits) for difference in pairs["difference"]],
        "Interval": [wording.interval(low, high, digits) for low, high in pairs[["low", "high"]].to_numpy()],
        "p": pairs["pvalue"].map(wording.pvalue),
    }
    if len(pairs) > 1:
        columns["Adjusted p"] = pairs["pvalue_adjusted"].map(wording.pvalue)
    return pd.DataFrame(columns)


def _verdict_words(pairs: pd.DataFrame) -> pd.Series:
    """Return each pair's verdict, or "non-inferior" where that is all that was shown."""
    return pairs["verdict"].mask(
        pairs["non_inferior"].fillna(False) & pairs["verdict"].eq("inconclusive"), "non-inferior"
    )


def _verdicts_table(result: Verdicts) -> Table:
    table, digits = result.differences, digits_for(result)
    shown = _pair_columns(table, digits)
    has_ratios = table["ratio"].notna().any()
    if has_ratios:
        ratios = table[["ratio", "ratio_low", "ratio_high"]].to_numpy()
        shown.insert(3, "Ratio", [wording.with_interval(ratio, low, high, 2) for ratio, low, high in ratios])
    shown["Detectable"] = [wording.fixed(size, digits) for size in table["detectable"]]
    shown["The first is"] = _verdict_words(table)
    coverage = "The interval is a 95% interval."
    if len(table) > 1:
        level, method = f"{100 * table['confidence_level'].iloc[0]:.4g}%", adjustment_name(result)
        coverage = f"The intervals hold together with 95% confidence: by {method}, each is at {level}."
    notes = [
        coverage,
        f"Ratio: the first model's {loss_name(result.measure)} over the second's." if has_ratios else "",
        "Detectable: the true difference that these data would find with 80% power.",
        result.paired_test.note,
    ]
    if result.paired_test.false_winners:
        notes.append("In simulations this test rejects a true null more often than the default test does.")
    caption = f"Verdicts on {metric_name(result.measure)}, by {result.paired_test.title}."
    return Table("differences", caption, table, note=" ".join(filter(None, notes)), shown=shown)


def _corrected_t_table(result: Verdicts, table: pd.DataFrame) -> Table:
    shown = _pair_columns(table, digits_for(result))
    is_beside = result.test != "corrected_t"
    if not is_beside:
        shown = shown.iloc[:, :2].copy()
    for outcome in ("better", "equivalent", "worse") if result.criteria.margin else ("better", "worse"):
        shown[f"P({outcome})"] = [wording.fixed(chance, 2) for chance in table[f"probability_{outcome}"]]
    note = (
        "P: the posterior probability, under a flat prior and without adjustment, that the first model is so."
    )
    caption = f"The Bayesian reading of the corrected t test of {metric_name(result.measure)}."
    if is_beside:
        caption = (
            f"The corrected resampled t test of {metric_name(result.measure)}, with its Bayesian reading."
        )
        note += (
            " This customary test is shown for comparison; it is too ready to reject with unstable learners."
        )
    return Table("corrected_t", caption, table, note=note, shown=shown)


def _mcnemar_table(result: Verdicts, table: pd.DataFrame) -> Table:
    shown = _pair_columns(table, 3)
    shown.insert(1, "Only first right", table["only_a_correct"])
    shown.insert(2, "Only second right", table["only_b_correct"])
    is_clustered = isinstance(result, Comparison) and result.predictions.needs_robust_variance
    note = "The exact test, with Tango's score interval."
    if is_clustered:
        note = (
            "Obuchowski's form for clustered rows, with Tango's score interval modified by its design effect."
        )
    return Table("mcnemar", "McNemar's test of accuracy.", table, note=note, shown=shown)
