"""A comparison in a few lines: the answer, the ranking, the pairs, and what qualifies them."""

import pandas as pd

from statcmp.evaluation.comparison.result import Verdicts
from statcmp.findings import Severity
from statcmp.report.comparison.answer import ranking_table
from statcmp.report.comparison.names import digits_for, metric_name, verdict_words
from statcmp.report.comparison.sentences import headline, model_in_question
from statcmp.report.data_section import findings_block
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Paragraph, Section, Table

MOST_PAIRS_SHOWN = 10


def summary(result: Verdicts) -> Section:
    blocks: list[Block] = [Paragraph(headline(result), "lead")]
    blocks += findings_block(result.findings, Severity.CRITICAL)
    blocks.append(ranking_table(result))
    if len(result.differences):
        blocks.append(_pairs_table(result))
    return Section("", [*blocks, *findings_block(result.findings, Severity.WARNING)])


def _pairs_table(result: Verdicts) -> Table:
    pairs, digits = result.differences, digits_for(result)
    if len(pairs) > MOST_PAIRS_SHOWN:
        is_its = (pairs[["model_a", "model_b"]] == model_in_question(result)).any(axis=1)
        pairs = pairs[is_its].head(MOST_PAIRS_SHOWN)
    is_adjusted = len(result.differences) > 1
    shown = pd.DataFrame(
        {
            "First − second": pairs["model_a"] + " − " + pairs["model_b"],
            "Difference": [wording.signed(gap, digits) for gap in pairs["difference"]],
            "95% CI": [
                wording.interval(low, high, digits) for low, high in pairs[["low", "high"]].to_numpy()
            ],
            "p": pairs["pvalue_adjusted"].map(wording.pvalue),
            "The first is": verdict_words(pairs),
        }
    ).set_index("First − second")
    notes = [f"Intervals and p-values allow for the {len(result.differences)} pairs."] if is_adjusted else []
    if len(pairs) < len(result.differences):
        notes.append("All are in .differences.")
    caption = f"Differences in {metric_name(result.measure)}, by {result.paired_test.title}."
    return Table("differences", caption, shown, note=" ".join(notes))
