"""The tables of the tests: the one that decides, and those shown beside it."""

import pandas as pd

from statcmp.evaluation.comparison.result import Comparison, Verdicts
from statcmp.report.comparison.answer import first_figure, verdict_figures
from statcmp.report.comparison.sentences import adjustment, digits_for, loss_name, metric_name, verdict_words
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Paragraph, Section, Table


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


def _pair_columns(table: pd.DataFrame, digits: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "First − second": table["model_a"] + " − " + table["model_b"],
            "Difference": [wording.signed(difference, digits) for difference in table["difference"]],
            "Interval": [
                wording.interval(low, high, digits) for low, high in table[["low", "high"]].to_numpy()
            ],
            "p": table["pvalue"].map(wording.pvalue),
        }
        | ({"Adjusted p": table["pvalue_adjusted"].map(wording.pvalue)} if len(table) > 1 else {})
    )


def _verdicts_table(result: Verdicts) -> Table:
    table, digits = result.differences, digits_for(result)
    shown = _pair_columns(table, digits)
    has_ratios = table["ratio"].notna().any()
    if has_ratios:
        ratios = table[["ratio", "ratio_low", "ratio_high"]].to_numpy()
        shown.insert(3, "Ratio", [wording.with_interval(ratio, low, high, 2) for ratio, low, high in ratios])
    shown["Detectable"] = [wording.fixed(size, digits) for size in table["detectable"]]
    shown["The first is"] = verdict_words(table)
    level = f"{100 * table['confidence_level'].iloc[0]:.4g}%"
    notes = [
        "The interval is a 95% interval."
        if len(table) == 1
        else f"The intervals hold together with 95% confidence: by {adjustment(result)}, each is at {level}.",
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
    is_clustered = isinstance(result, Comparison) and result.dataset.clusters is not None
    note = "The exact test, with Tango's score interval."
    if is_clustered:
        note = (
            "Obuchowski's form for clustered rows, with Tango's score interval modified by its design effect."
        )
    return Table("mcnemar", "McNemar's test of accuracy.", table, note=note, shown=shown)
