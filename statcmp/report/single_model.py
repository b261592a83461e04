"""What the papers of `develop` and `validate` both say of one model: its faults, thresholds and subgroups."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from statcmp.evaluation.clinical import BOUNDS, CHOSEN, ICI, INTERCEPT, RATIO, SLOPE, calibration_faults
from statcmp.evaluation.curves import MODEL
from statcmp.evaluation.designs.base import Cite
from statcmp.evaluation.single_model import ValidatedModel, held_out_performance
from statcmp.report.clinical import subgroup_blocks, threshold_blocks
from statcmp.report.comparison.sentences import MEANINGS, describe_faults
from statcmp.report.document import wording
from statcmp.report.document.blocks import WORKS, Block, Figure, Section, Table
from statcmp.report.document.paper import see
from statcmp.report.document.plots import Plot
from statcmp.report.document.plotting import Canvas
from statcmp.report.document.vocabulary import Vocabulary
from statcmp.report.performance import CALIBRATION_LABELS, CALIBRATION_NOTE, HISTOGRAM_NOTE, metrics_table
from statcmp.stats.results import ROUNDING_NOISE

MIN_EACH_SIDE = 10  # of a threshold, for a claim of net benefit there
MAX_NAMED = 30  # predictors in a sentence
METRICS_NOTE = (
    f"{MEANINGS['auc']} The Brier score and log loss are errors of the risks: lower is better. "
    f"{CALIBRATION_NOTE}"
)
RATES = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
}
THRESHOLD_RULES = {
    "given": "had been specified",
    "model": "was the model's own",
    "prevalence": "was the listed risk nearest the overall risk, where a calibrated model has the highest "
    "sum of sensitivity and specificity",
}


def estimate(study: ValidatedModel, metric: str, *, names_interval: bool = False) -> str:
    """Format a metric's validated estimate with its interval."""
    value, low, high = study.estimates.loc[metric]
    digits = 2 if metric in CALIBRATION_LABELS else 3
    return wording.with_interval(value, low, high, digits, label="95% CI " if names_interval else "")


def judge_risks(study: ValidatedModel) -> str:
    """Say whether the model beats chance, and whether its risks can be believed."""
    if study.estimates["low"]["auc"] <= 0.5:
        return "It was not shown to do better than chance, so it should not be used."
    if faults := calibration_faults(study.estimates):
        return describe_faults(faults)
    if np.isnan(study.estimates["low"][SLOPE]):
        return ""
    return (
        f"Its risks showed no clear fault: the calibration slope is {estimate(study, SLOPE)}, where 1 is "
        "ideal."
    )


def curves_figure(plots: Mapping[str, Plot], subject: str) -> Figure:
    """Show the plots "roc" and "calibration" side by side."""

    def draw(canvas: Canvas) -> None:
        left, right = canvas.subplots(1, 2)
        plots["roc"].draw(left)
        plots["calibration"].draw(right)

    return Figure(
        "calibration",
        f"ROC and smoothed calibration curves, {subject} with a pointwise 95% band. Risks that can be "
        f"believed follow the diagonal. {HISTOGRAM_NOTE}",
        alt="Left, sensitivity against 1 − specificity. Right, observed share against predicted risk.",
        draw=draw,
        height=3.7,
    )


def clinical_section(study: ValidatedModel) -> Section:
    blocks = [*threshold_blocks(study.held_out), *subgroup_blocks(study.held_out)]
    return Section("Thresholds and subgroups", blocks)


def complete_case_blocks(study: ValidatedModel) -> list[Block]:
    """Set the performance among complete cases beside that with missing values filled, if any were."""
    if study.complete_cases is None:
        return []
    both = {"With missing values filled": study.held_out, "Complete cases": study.complete_cases}
    tables = {name: held_out_performance(own) for name, own in both.items()}
    columns = {f"{name} (n = {len(own.dataset.y):,})": tables[name] for name, own in both.items()}
    caption = f"Performance with and without the {Vocabulary(study.dataset).units} who lacked a predictor."
    note = f"With 95% intervals, on {study.held_out.plan.phrase}."
    frame = pd.concat(tables, names=["analysis"])
    return [metrics_table("complete_cases", caption, frame, columns, note=note)]


def measures_methods(cite: Cite) -> str:
    return (
        "We assessed discrimination by the area under the ROC curve (AUC), overall accuracy by the Brier "
        f"score, and clinical usefulness by net benefit {cite('vickers')}. Calibration was assessed by "
        f"observed over expected events (O/E), the slope and intercept {cite('cox')}, a smoothed curve and "
        f"the integrated calibration index {cite('austin')}."
    )


def interval_methods(cite: Cite) -> str:
    return (
        f"Confidence intervals (CI) were DeLong's {cite('delong')} for the AUC and Wald's for calibration; "
        f"the others used bootstrap standard errors {cite('efron')}."
    )


def threshold_methods(study: ValidatedModel) -> Iterator[str]:
    """Yield the Methods' sentences on the one threshold, and on complete cases."""
    if study.threshold_rule in THRESHOLD_RULES and not np.isnan(threshold := study.model.threshold):
        yield f"The threshold for classification, {threshold:.3g}, {THRESHOLD_RULES[study.threshold_rule]}."
    if study.complete_cases is not None:
        yield f"The validation on {study.held_out.plan.phrase} was repeated in complete cases."


def describe_estimates(study: ValidatedModel) -> str:
    """Give the validated figures, as a clause."""
    return (
        f"the AUC was {estimate(study, 'auc', names_interval=True)} and the Brier score "
        f"{estimate(study, 'brier')}{see('performance')}. O/E was {estimate(study, RATIO)}, the calibration "
        f"slope {estimate(study, SLOPE)}, the intercept {estimate(study, INTERCEPT)} and the integrated "
        f"calibration index {estimate(study, ICI)}{see('calibration')}"
    )


def describe_robustness(study: ValidatedModel) -> Iterator[str]:
    """Yield the Results' sentences on other sites, and on complete cases."""
    if study.held_out.sites is not None:
        low, high = study.held_out.sites[["low", "high"]].iloc[-1]
        yield f"The 95% prediction interval for the AUC at a new site was {wording.interval(low, high)}."
    if (complete := study.complete_cases) is not None:
        auc, (slope, low, high) = held_out_performance(complete).loc[["auc", SLOPE]].to_numpy()
        in_all = wording.fixed(held_out_performance(study.held_out)["estimate"]["auc"])
        yield (
            f"In the {len(complete.dataset.y):,} complete cases, the AUC was {wording.with_interval(*auc)}, "
            f"against {in_all} by the same method in all, and the calibration slope "
            f"{wording.with_interval(slope, low, high, 2)}{see('complete_cases')}."
        )


def describe_clinical_use(study: ValidatedModel) -> Iterator[str]:
    """Yield the Results' sentences on net benefit, the threshold and the subgroups."""
    if study.estimates["low"]["auc"] > 0.5:  # or any gain in net benefit may be luck
        yield _describe_useful_range(study)
    if study.thresholds is None:
        return
    keys, main = study.thresholds.index.droplevel("metric").unique(), study.model.threshold
    rule, threshold = min(keys, key=lambda key: (key[0] != CHOSEN, abs(key[1] - main)))
    value, low, high = (study.thresholds.loc[rule].loc[threshold][bound] for bound in BOUNDS)
    rates = wording.listed(
        f"{label} {wording.with_interval(value[name], low[name], high[name], 2)}"
        for name, label in RATES.items()
        if not np.isnan(value[name])
    )
    if rule == CHOSEN:
        yield (
            f"The final model's threshold for a sensitivity of {study.settings['sensitivity']:g} was "
            f"{main:.3g}."
        )
        yield f"Thresholds chosen in the same way gave {rates}{see('thresholds')}."
    else:
        yield f"A threshold of {threshold:g} gave {rates}{see('thresholds')}."
    yield from _describe_subgroups(study)


def _describe_useful_range(study: ValidatedModel) -> str:
    """Give the longest run of thresholds at which the model beats both treating all and treating none."""
    curve, figure = study.decision_curve, see("decision_curve")
    is_useful = curve["held_out"] > curve["treat_all"].clip(lower=0) + ROUNDING_NOISE
    risks, n = np.sort(study.record.models[MODEL].values[:, 1]), len(study.dataset.y)
    below = n * np.searchsorted(risks, curve.index) / len(risks)
    is_useful &= np.minimum(below, n - below) >= MIN_EACH_SIDE
    if not is_useful.any():
        return f"At no threshold did the net benefit exceed both treating all and treating none{figure}."
    runs = (~is_useful).cumsum()[is_useful]
    longest = runs.index[runs == runs.mode()[0]]
    return (
        "The net benefit exceeded that of treating all and of treating none at thresholds from "
        f"{longest[0]:g} to {longest[-1]:g}, among those up to {curve.index[-1]:g} with at least "
        f"{MIN_EACH_SIDE} {Vocabulary(study.dataset).units} on each side{figure}."
    )


def _describe_subgroups(study: ValidatedModel) -> Iterator[str]:
    if study.subgroups is None:
        return
    for column, table in study.subgroups.xs("auc", level="metric").groupby("column", sort=False):
        rows = table[["level", "estimate", "low", "high"]].dropna(subset="estimate").to_numpy()
        if texts := [f"{wording.with_interval(*bounds)} for “{level}”" for level, *bounds in rows]:
            yield f"By {study.dataset.label(column)}, the AUC was {wording.listed(texts)}."


def shared_results(study: ValidatedModel) -> dict[str, Any]:
    """Return the entries of results.json that both analyses have."""
    complete = study.complete_cases
    return {
        "threshold": study.model.threshold,
        "threshold_rule": study.threshold_rule,
        "performance": study.performance,
        "complete_cases": None if complete is None else held_out_performance(complete),
        "decision_curve": study.decision_curve,
        "thresholds": study.thresholds,
        "subgroups": study.subgroups,
        "sites": study.held_out.sites,
        "findings": study.findings,
    }


def tripod_section(study: ValidatedModel, *, sample_size: str, updating: str = "") -> Section:
    """Point to the sections that answer the items of TRIPOD+AI. The keywords are such sections' titles."""
    by_subgroup = "Thresholds and subgroups" if study.subgroups is not None else ""
    specification = "The model" if study.model.is_storable else ""
    rows = [
        ("1–6", "Aims, data sources, participants", "", "All"),
        ("7", "Data preparation", "Data; Methods", "What was done before the file was read"),
        ("8, 9", "Outcome and predictors", "Data", "Definitions, timing, blinding, choice of candidates"),
        ("10", "Sample size", sample_size, "How the size came about"),
        ("11", "Missing data", "Data; Methods", "Why values were missing"),
        ("12", "Model building, validation", "Methods", "Why this model, and any others tried"),
        ("13", "Class imbalance", "", "Any resampling; statcmp adds none"),
        ("14", "Fairness", by_subgroup, "Which subgroups matter"),
        ("15", "Output and thresholds", "Thresholds and subgroups", "The clinical case for a threshold"),
        ("16", "Development against test data", "Data", "Differences in setting and eligibility"),
        ("17–19", "Ethics, open science, patients' part", "Reproducing this report", "The rest"),
        ("20, 21", "Flow and characteristics", "Data; Results", "Exclusions before the file was made"),
        ("22", "The full model", specification, "Where others can get it"),
        ("23", "Performance with intervals", "Results", ""),
        ("24", "Updating", updating, ""),
        ("25–27", "Meaning, limits, use", "", "All"),
    ]
    frame = pd.DataFrame(rows, columns=["Items", "Subject", "In this report", "Only the author can tell"])
    note = f"A guide for filling in the checklist, not a statement of compliance. {WORKS['tripod']}"
    caption = "Where the items of TRIPOD+AI are answered."
    return Section("Reporting", [Table("tripod", caption, frame.set_index("Items"), note=note)])
