"""Performance by subgroup: a table for each column."""

import numpy as np
import pandas as pd

from statcmp.evaluation.clinical.subgroups import CALIBRATION, FEWEST_SUBGROUP_ROWS
from statcmp.evaluation.comparison.result import Comparison
from statcmp.report.clinical.cells import classification_rule, spread, stacked_cells
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Table


def subgroup_blocks(result: Comparison) -> list[Block]:
    if result.subgroups is None:
        return []
    by_column = enumerate(result.subgroups.groupby("column", sort=False), start=1)
    return [
        _table(result, "subgroups" if number == 1 else f"subgroups_{number}", str(column), table)
        for number, (column, table) in by_column
    ]


def _table(result: Comparison, name: str, column: str, table: pd.DataFrame) -> Table:
    label = result.dataset.label(column)
    metrics = {name: metric.label for name, metric in result.criteria.metrics.items()} | CALIBRATION
    levels = map(_level_label, table["level"], table["rows"], table["events"])
    keys = [list(levels), table.index.get_level_values("model"), table.index.get_level_values("metric")]
    cells = stacked_cells(table).set_axis(pd.MultiIndex.from_arrays(keys, names=table.index.names))
    cells = cells.rename(metrics, level="metric")
    if len(result.scores) == 1:
        shown = spread(cells.droplevel("model"), "metric").rename_axis(label)
    else:
        shown = spread(cells, "model").rename_axis([label, "Metric"])
    notes = [
        "Every subgroup is scored by the same fits. These figures describe; they are not tests.",
        f"Fewer than {FEWEST_SUBGROUP_ROWS} rows, or those of one patient, are never shown alone.",
    ]
    if result.criteria.sensitivity and result.thresholds is not None:
        wanted = result.criteria.sensitivity
        notes.append(
            f"Risks were classified at the threshold chosen for an overall sensitivity of {wanted:g}."
        )
    elif result.predictions.with_labels:
        notes.append(f"Rows were classified {classification_rule(result)}.")
    if result.plan.is_cross_validation:
        notes.append(f"Calibration apart, a figure is the mean over the {result.plan.parts} that give it.")
    return Table(
        name, f"Performance by {label}, with 95% intervals.", table, note=" ".join(notes), shown=shown
    )


def _level_label(level: str, rows: float, events: float) -> str:
    with_events = "" if np.isnan(events) else f", {wording.counted(int(events), 'event')}"
    return f"{level} (n = {rows:,.0f}{with_events})"
