"""A comparison's first screen: the answer in words, the ranking, and the figures of the verdicts."""

from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from statcmp.evaluation.comparison.result import Comparison, Verdicts
from statcmp.evaluation.enough_rows import null_log_loss
from statcmp.findings import Severity
from statcmp.report.comparison.sentences import (
    MEANINGS,
    adjustment_name,
    default_model,
    describe_details,
    digits_for,
    explain_advice,
    headline,
    main_pairs,
    metric_name,
    model_label,
    risk_faults,
)
from statcmp.report.data_section import findings_block
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Figure, Paragraph, Section, Table, paragraphs
from statcmp.report.document.plots import Interval, Scale, interval_figure
from statcmp.report.document.plotting import COLORS, GREY, short_labels

MAX_MODELS_SHOWN = 20
MAX_PAIRS_PLOTTED = 28
VERDICT_COLORS = {"better": COLORS[0], "worse": COLORS[0], "equivalent": COLORS[2]}


def answer_section(result: Verdicts) -> Section:
    figure = first_figure(verdict_figures(result))
    blocks: list[Block] = [*paragraphs([explain_advice(result)]), ranking_table(result)]
    blocks += [figure] if figure else []
    return with_headline(result, [*blocks, *paragraphs([describe_details(result)])])


def with_headline(result: Verdicts, blocks: Iterable[Block]) -> Section:
    """Put the answer and the findings that may void it above the blocks, and the warnings below."""
    critical = findings_block(result.findings, Severity.CRITICAL)
    warnings = findings_block(result.findings, Severity.WARNING)
    return Section("", [Paragraph(headline(result), "lead"), *critical, *blocks, *warnings])


def verdict_figures(result: Verdicts) -> dict[str, Figure]:
    """Return the figures of the scores and their differences, by name."""
    figures = []
    if len(result.scores) > 1 and result.ranking["low"].notna().any():
        figures.append(_ranking_figure(result))
    if result.differences["low"].notna().any():
        figures.append(_differences_figure(result))
        if len(result.scores) > 2 and result.compares_all_pairs and result.ranking["lead_low"].notna().any():
            figures.append(_against_best_figure(result))
    return {figure.name: figure for figure in figures}


def first_figure(figures: Mapping[str, Figure]) -> Figure | None:
    """Choose which of the `verdict_figures` goes on the first screen."""
    return figures.get("against_best") or figures.get("differences") or figures.get("ranking")


def ranking_table(result: Verdicts) -> Table:
    """Tabulate each model's primary metric, AUC, log loss, calibration faults and standing."""
    ranking, scored = result.ranking, result.scores.columns[result.scores.notna().any()]
    models, faults = ranking.index[:MAX_MODELS_SHOWN], risk_faults(result)
    metrics = list(dict.fromkeys([result.metric, *(name for name in MEANINGS if name in scored)]))
    columns = {
        result.criteria.metrics[metric].label: [
            wording.with_interval(*result.intervals.loc[model, metric]) for model in models
        ]
        for metric in metrics
    }
    if faults:
        in_words = {model: ", ".join(found) or "no fault shown" for model, found in faults.items()}
        columns["Risks"] = [in_words.get(model, "none given") for model in models]
    if result.has_verdicts:
        columns["Standing"] = [_standing(result, row) for _, row in ranking.loc[models].iterrows()]
    notes = [MEANINGS[metric] for metric in metrics if metric in MEANINGS]
    if isinstance(result, Comparison) and "log_loss" in metrics:
        null_loss = null_log_loss(result.predictions.y, result.predictions.weights)
        notes.append(f"Giving every case the same risks would have a log loss of {wording.fixed(null_loss)}.")
    if isinstance(result, Comparison) and not result.dataset.is_binary and "auc" in metrics:
        notes.append("For the AUC, each class in turn counts as the event.")
    if rest := len(ranking) - len(models):
        notes.append(f"{rest:,} more models are in the saved table, and in .ranking.")
    return Table(
        "ranking",
        f"The models on {result.plan.phrase}, with 95% intervals.",
        ranking.assign(beaten_by=ranking["beaten_by"].map(", ".join)),
        note=" ".join(notes),
        shown=pd.DataFrame(columns, pd.Index([model_label(result, model) for model in models], name="Model")),
    )


def _standing(result: Verdicts, row: pd.Series) -> str:
    if row["beaten_by"]:
        return f"beaten by {wording.listed(row['beaten_by'], 2)}"
    if row.name in result.at_chance:
        return "may be guessing"
    return "recommended" if row.name == result.recommended else "unbeaten" if row["unbeaten"] else ""


def _against_best_figure(result: Verdicts) -> Figure:
    ranking, digits, margin = result.ranking[:MAX_MODELS_SHOWN], digits_for(result), result.criteria.margin
    intervals = []
    for label, row in zip(short_labels(ranking.index, 24), ranking.to_dict("records"), strict=True):
        lead, low, high = row["lead"], row["lead_low"], row["lead_high"]
        text = f"{wording.signed(lead, digits)} ({wording.interval(low, high, digits)})"
        color = COLORS[0] if row["unbeaten"] else GREY
        intervals.append(Interval(label, lead, low, high, text, color=color, is_hollow=not row["unbeaten"]))
    caption = (
        f"Each model against the best of the others in {metric_name(result.measure)}, with 95% intervals "
        "that hold together. A model whose interval reaches zero could be the best; a hollow point marks one "
        "that was beaten."
    )
    if margin:
        caption += " Within the shaded margin, no model counts as beaten."
    return interval_figure(
        "against_best",
        f"{caption} {result.paired_test.note}".strip(),
        intervals,
        Scale(
            "← behind the best of the others | ahead →",
            reference=0,
            band=(-margin, margin) if margin else None,
        ),
        alt="Each model's lead: " + "; ".join(f"{row.label} {row.text}" for row in intervals) + ".",
    )


def _ranking_figure(result: Verdicts) -> Figure:
    ranking, intervals = result.ranking, []
    for label, row in zip(short_labels(ranking.index, 24), ranking.to_dict("records"), strict=True):
        is_unbeaten = row["unbeaten"] and result.has_verdicts
        mark = ", unbeaten" if is_unbeaten else ", beaten" if row["beaten_by"] else ""
        bounds = (row["estimate"], row["low"], row["high"])
        text = wording.with_interval(*bounds) + mark
        intervals.append(
            Interval(
                label, *bounds, text, color=COLORS[0] if is_unbeaten else GREY, is_hollow=not is_unbeaten
            )
        )
    direction = "higher" if result.measure.higher_is_better else "lower"
    return interval_figure(
        "ranking",
        f"The models by {metric_name(result.measure)}, with 95% intervals. A filled point marks a model "
        "that no other was shown to beat. Only the pairs decide that, not the overlap of these intervals.",
        intervals,
        Scale(f"{result.measure.label} ({direction} is better)"),
        alt="Ranking of the models: " + "; ".join(f"{row.label} {row.text}" for row in intervals) + ".",
    )


def _differences_figure(result: Verdicts) -> Figure:
    table, shown, margin = result.differences, main_pairs(result, MAX_PAIRS_PLOTTED), result.criteria.margin
    caption = (
        f"Differences in {metric_name(result.measure)}, by {result.paired_test.title}, with 95% intervals"
    )
    caption += f" that hold together, by {adjustment_name(result)}." if len(table) > 1 else "."
    if len(shown) < len(table):
        caption += f" Of the {len(table)} pairs, {len(shown)} with {default_model(result)} are shown."
    if margin:
        caption += " The shaded band is the margin of equivalence."
    caption = f"{caption} {result.paired_test.note}".strip()
    left, right = ("second", "first") if result.measure.higher_is_better else ("first", "second")
    scale = Scale(
        f"← favours the {left} | favours the {right} →",
        reference=0,
        band=(-margin, margin) if margin else None,
        is_symmetric=True,
    )
    alt = f"Interval plot of {wording.counted(len(shown), 'difference')}. {headline(result)}"
    return interval_figure("differences", caption, _difference_rows(result, shown), scale, alt=alt)


def _difference_rows(result: Verdicts, table: pd.DataFrame) -> Iterator[Interval]:
    names = dict(zip(result.scores.index, short_labels(result.scores.index, 18), strict=True))
    for pair in table.to_dict("records"):
        yield Interval(
            f"{names[pair['model_a']]} − {names[pair['model_b']]}",
            pair["difference"],
            pair["low"],
            pair["high"],
            text=f"{wording.signed(pair['difference'], digits_for(result))}, {pair['verdict']}",
            color=VERDICT_COLORS.get(pair["verdict"], GREY),
            is_hollow=pair["verdict"] not in VERDICT_COLORS,
        )
