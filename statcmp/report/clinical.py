"""The tables of thresholds, subgroups and added value, for a comparison or for one model."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from statcmp import stats
from statcmp.evaluation.clinical import CALIBRATION, CHOSEN, MIN_SUBGROUP_ROWS
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.curves import benefit_of_treating_all
from statcmp.evaluation.engine.cutoffs import INNER_FOLDS
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Table


def _stacked_cells(intervals: pd.DataFrame) -> pd.Series:
    """Format each estimate above its interval, which lets many columns stand side by side."""
    rows = intervals[["estimate", "low", "high"]].itertuples(index=False)
    return pd.Series([wording.with_interval(*row).replace(" (", "\n(") for row in rows], intervals.index)


def _unstack(cells: pd.Series, level: str) -> pd.DataFrame:
    """Make a column of each value of `level`. Rows and columns keep their order, and gaps stay empty."""
    rows, columns = cells.index.droplevel(level).unique(), cells.index.unique(level)
    table = cells.unstack(level).reindex(index=rows, columns=columns).astype(object)
    return table.where(table.notna(), None).rename_axis(columns=None)


def classification_rule(result: Comparison) -> str:
    """Say how rows got their labels, in a phrase that follows "classified"."""
    own = result.predictions.with_own_rule(result.criteria.threshold)
    if len(own) == len(result.predictions.with_labels):
        return "by each model's own rule"
    threshold = result.criteria.threshold
    rule = f"at a threshold of {threshold:g}" if result.dataset.is_binary else "by highest probability"
    return f"{rule}, or for {wording.listed(own)} by the model's own rule" if own else rule


def threshold_blocks(result: Comparison) -> list[Block]:
    table, criteria = result.thresholds, result.criteria
    if table is None:
        return []
    shown = _unstack(_stacked_cells(table), "metric").rename(columns=lambda name: stats.METRICS[name].label)
    models, rules, risks = (shown.index.get_level_values(level) for level in ("model", "rule", "threshold"))
    is_chosen = rules == CHOSEN
    notes = ["A risk is classed an event from the threshold upwards."]
    if criteria.thresholds:
        benefits = {risk: benefit_of_treating_all(result.predictions, risk) for risk in criteria.thresholds}
        shown["Treat all"] = np.where(is_chosen, "", risks.map(benefits).map(wording.fixed))
        notes.append(
            "Net benefit is the share of true positives, less that of false positives weighted "
            "by the threshold's odds. A model helps where it exceeds both zero and that of treating all."
        )
    if is_chosen.any():
        notes.append(
            f"* Chosen for a sensitivity of {criteria.sensitivity:g}, without the data that tested it."
        )
        if result.plan.is_cross_validation:
            notes.append(
                f"Its median over the {result.plan.parts} is shown, and the intervals cover that one too."
            )
    labels = [
        f"{wording.significant(risk)}*" if chosen else f"{risk:g}"
        for risk, chosen in zip(risks, is_chosen, strict=True)
    ]
    shown.index = pd.MultiIndex.from_arrays([models, labels], names=["Model", "Threshold"])
    caption = f"Classification at each threshold on {result.plan.phrase}, with 95% intervals."
    shown = shown.droplevel("Model") if len(result.scores) == 1 else shown
    return [Table("thresholds", caption, table, note=" ".join(notes), shown=shown)]


def added_value_blocks(result: Comparison) -> list[Block]:
    table, base = result.added_value, result.criteria.reference
    if table is None:
        return []
    measures = [
        stats.METRICS[metric].label + ("" if np.isnan(risk) else f" at {risk:g}")
        for metric, risk in zip(table["metric"], table["threshold"], strict=True)
    ]
    bounds = table[["difference", "low", "high"]].to_numpy()
    cells = [wording.with_interval(gain, low, high, 4) for gain, low, high in bounds]
    index = pd.MultiIndex.from_arrays([table["model"], measures], names=["Model", "Measure"])
    shown = pd.DataFrame({"Difference (95% interval)": cells}, index)
    note = (
        "A gain is a higher AUC or net benefit, and a lower Brier score. These intervals are not adjusted "
        "for their number, so they describe; only the verdict is a test."
    )
    return [Table("added_value", f"Added value: each model less {base}.", table, note=note, shown=shown)]


def subgroup_blocks(result: Comparison) -> list[Block]:
    if result.subgroups is None:
        return []
    by_column = enumerate(result.subgroups.groupby("column", sort=False), start=1)
    return [
        _subgroup_table(result, "subgroups" if number == 1 else f"subgroups_{number}", str(column), table)
        for number, (column, table) in by_column
    ]


def _subgroup_table(result: Comparison, name: str, column: str, table: pd.DataFrame) -> Table:
    label = result.dataset.label(column)
    metrics = {name: metric.label for name, metric in result.criteria.metrics.items()} | CALIBRATION
    levels = map(with_size, table["level"], table["rows"], table["events"], strict=True)
    keys = [list(levels), table.index.get_level_values("model"), table.index.get_level_values("metric")]
    cells = _stacked_cells(table).set_axis(pd.MultiIndex.from_arrays(keys, names=table.index.names))
    cells = cells.rename(metrics, level="metric")
    if len(result.scores) == 1:
        shown = _unstack(cells.droplevel("model"), "metric").rename_axis(label)
    else:
        shown = _unstack(cells, "model").rename_axis([label, "Metric"])
    notes = [
        "Every subgroup is scored by the same fits. These figures describe; they are not tests.",
        f"Fewer than {MIN_SUBGROUP_ROWS} records, or those of one patient, are never shown alone.",
    ]
    if result.dataset.weighting.censoring:
        notes.append("Censoring was estimated within each subgroup, and n counts the known outcomes.")
    if result.criteria.sensitivity and result.thresholds is not None:
        wanted = result.criteria.sensitivity
        notes.append(
            f"Risks were classified at the threshold chosen for an overall sensitivity of {wanted:g}."
        )
    elif result.predictions.with_labels:
        notes.append(f"Risks were classified {classification_rule(result)}.")
    if result.plan.is_cross_validation:
        notes.append(f"Calibration apart, a figure is the mean over the {result.plan.parts} that give it.")
    return Table(
        name, f"Performance by {label}, with 95% intervals.", table, note=" ".join(notes), shown=shown
    )


def with_size(level: str, rows: float, events: float) -> str:
    """Add to the name of a subgroup or site its counts of rows and events, where it has them."""
    if np.isnan(rows):
        return level
    with_events = "" if np.isnan(events) else f", {wording.counted(int(events), 'event')}"
    return f"{level} (n = {rows:,.0f}{with_events})"


def clinical_methods(result: Comparison) -> Iterator[str]:
    """Yield the sentences of the methods that describe these tables."""
    criteria = result.criteria
    if result.thresholds is not None and criteria.thresholds:
        risks = wording.listed((f"{risk:g}" for risk in criteria.thresholds), most=len(criteria.thresholds))
        yield f"Classification and net benefit were also assessed at risks of {risks}."
    if result.thresholds is not None and criteria.sensitivity:
        yield (
            f"A threshold for a sensitivity of {criteria.sensitivity:g} was chosen within each training set, "
            f"by a further cross-validation of up to {INNER_FOLDS} folds, and assessed in held-out data."
        )
    if result.added_value is not None:
        yield (
            f"Added value over {criteria.reference} was described by the paired differences in AUC, Brier "
            "score and net benefit, with unadjusted intervals."
        )
    if result.subgroups is not None:
        columns = wording.listed(map(result.dataset.label, criteria.subgroups), most=len(criteria.subgroups))
        yield f"The same predictions were also scored within the levels of {columns}."
