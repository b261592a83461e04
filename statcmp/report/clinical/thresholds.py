"""The table of thresholds, and that of what models add to a base model."""

import numpy as np
import pandas as pd

from statcmp import stats
from statcmp.evaluation.clinical.thresholds import CHOSEN
from statcmp.evaluation.comparison.result import Comparison
from statcmp.report.clinical.cells import spread, stacked_cells
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Table


def threshold_blocks(result: Comparison) -> list[Block]:
    table, criteria = result.thresholds, result.criteria
    if table is None:
        return []
    shown = spread(stacked_cells(table), "metric").rename(columns=lambda name: stats.METRICS[name].label)
    models, rules, risks = (shown.index.get_level_values(level) for level in ("model", "rule", "threshold"))
    is_chosen = rules == CHOSEN
    notes = ["A row is classed an event from the threshold upwards."]
    if criteria.thresholds:
        treating_all = {risk: wording.fixed(_treating_all(result, risk)) for risk in criteria.thresholds}
        shown["Treat all"] = np.where(is_chosen, "", risks.map(treating_all))
        notes.append(
            "Net benefit is the share of rows that are true positives, less that of false positives weighted "
            "by the threshold's odds. A model helps where it exceeds both zero and that of treating all."
        )
    if is_chosen.any():
        notes.append(
            f"* Chosen for a sensitivity of {criteria.sensitivity:g}, without the rows that tested it."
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


def _treating_all(result: Comparison, risk: float) -> float:
    """Averaged over folds as the models' own net benefit is."""
    stored = result.predictions
    everyone = np.ones(len(stored.y))
    by_fold = stats.score_folds(stored.y, everyone, stored.folds, threshold=risk, metrics="net_benefit")
    return float(by_fold["net_benefit"].mean())


def added_value_blocks(result: Comparison) -> list[Block]:
    table, base = result.added_value, result.criteria.reference
    if table is None:
        return []
    measures = [
        stats.METRICS[metric].label + ("" if np.isnan(risk) else f" at {risk:g}")
        for metric, risk in zip(table["metric"], table["threshold"], strict=True)
    ]
    bounds = table[["difference", "low", "high"]].to_numpy()
    shown = pd.DataFrame(
        {
            "Difference (95% interval)": [
                wording.with_interval(gain, low, high, 4) for gain, low, high in bounds
            ]
        },
        pd.MultiIndex.from_arrays([table["model"], measures], names=["Model", "Measure"]),
    )
    note = (
        "A gain is a higher AUC or net benefit, and a lower Brier score. These intervals are not adjusted "
        "for their number, so they describe; only the verdict is a test."
    )
    return [Table("added_value", f"Added value: each model less {base}.", table, note=note, shown=shown)]
