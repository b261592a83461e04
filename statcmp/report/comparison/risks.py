"""Whether a comparison's predicted risks can be believed and used: calibration, net benefit and spread."""

from functools import partial

import pandas as pd

from statcmp.evaluation.clinical import ICI, INTERCEPT, RATIO, SLOPE
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.curves import Records, has_risks, records_by_model, smoothed_calibration
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Figure, Section, Table
from statcmp.report.document.plots import Plot, plots_among
from statcmp.report.performance import (
    CALIBRATION_NOTE,
    calibration_figure,
    calibration_plot,
    decision_figure,
    risks_figure,
)


def risks_section(result: Comparison) -> Section:
    kinds = {output.kind for output in result.predictions.models.values()}
    blocks: list[Block] = []
    if records := _records_if_risks(result):
        blocks = [
            calibration_figure(records, partial(smoothed_calibration, plan=result.plan)),
            _calibration_table(result),
            _decision_figure(result, records),
            risks_figure(records, result.dataset.classes, result.criteria.threshold),
        ]
    elif "probabilities" in kinds and not result.plan.too_few_units:
        blocks = [_calibration_table(result)]
    return Section("Calibration and clinical use", blocks)


def risk_plots(result: Comparison) -> dict[str, Plot]:
    if not (records := _records_if_risks(result)):
        return {}
    curve = partial(smoothed_calibration, plan=result.plan)
    calibration = calibration_plot(records, curve, ranking=list(result.ranking.index))
    return {"calibration": calibration, **plots_among([_decision_figure(result, records)])}


def _records_if_risks(result: Comparison) -> Records:
    """Return every model's record, or none if no model has risks of an event that can be drawn."""
    records = records_by_model(result.predictions)
    return records if any(map(has_risks, records.values())) and not result.plan.too_few_units else {}


def _decision_figure(result: Comparison, records: Records) -> Figure:
    return decision_figure("decision_curves", "Decision curves", records, ranking=list(result.ranking.index))


def _calibration_table(result: Comparison) -> Table:
    headings = {SLOPE: "Slope", INTERCEPT: "Intercept", RATIO: "Observed/expected", ICI: "ICI"}
    parts = {heading: result.calibration.xs(metric, level="metric") for metric, heading in headings.items()}
    frame = pd.concat(parts, axis=1).rename_axis(["Model", "Class"])
    cells = {
        heading: [
            wording.with_interval(value, low, high, 3 if metric == ICI else 2)
            for value, low, high in frame[heading].to_numpy()
        ]
        for metric, heading in headings.items()
    }
    shown = pd.DataFrame(cells, frame.index)
    return Table(
        "calibration",
        "Calibration, with 95% intervals.",
        frame,
        note=CALIBRATION_NOTE,
        shown=shown.droplevel("Class") if result.dataset.is_binary else shown,
    )
