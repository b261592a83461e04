"""The findings that arise while testing, as the audit's arise from the data."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.errors import quoted
from statcmp.evaluation.comparison.ranking import ALMOST_NO_EVENTS, FLATTERING, finding_few_events
from statcmp.evaluation.comparison.result import Comparison, Verdicts
from statcmp.evaluation.comparison.too_good import too_good_findings
from statcmp.evaluation.comparison.verdicts import NO_VERDICT
from statcmp.evaluation.engine.designs.one_test_set import units_per_class
from statcmp.evaluation.engine.lineup import Fitted
from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD, Predictions
from statcmp.evaluation.enough_rows import few_rows, nagelkerke, parameters_of
from statcmp.findings import Finding, Severity


def verdict_findings(verdicts: Verdicts) -> Iterator[Finding]:
    scores, differences = verdicts.scores[verdicts.metric], verdicts.differences
    if not verdicts.plan.gives_verdicts:
        return
    if lacking := list(scores.index[scores.isna()]):
        yield Finding(
            "metric_unavailable",
            f"{verdicts.measure.label} cannot be had for {quoted(lacking)}, so those models get no verdict.",
            "Choose another `metric`, such as accuracy.",
            Severity.CRITICAL,
        )
    elif (differences["verdict"] == NO_VERDICT).any():
        yield Finding(
            "no_variance",
            "Some differences do not vary over the data, or can be had in too few parts of it. "
            "Their uncertainty cannot be estimated, so they get no verdict.",
            "Choose another `metric`, such as the Brier score.",
        )
    if verdicts.paired_test.false_winners and verdicts.has_verdicts:
        yield Finding(
            "bold_test",
            f"Between equally good but unstable methods, {verdicts.paired_test.title} named a winner in up "
            f"to {verdicts.paired_test.false_winners} simulated tables, where 1 in 20 is intended.",
            "Confirm a winner with the default test of `compare`.",
            Severity.CRITICAL if differences["verdict"].isin(["better", "worse"]).any() else Severity.WARNING,
        )


def prediction_findings(verdicts: Verdicts, dataset: Dataset, predictions: Predictions) -> Iterator[Finding]:
    if verdicts.plan.too_few_units:
        yield _too_few(dataset, predictions)
    else:
        yield from too_good_findings(dataset, verdicts.scores)
    threshold = verdicts.criteria.threshold
    if threshold != DEFAULT_THRESHOLD and (models := predictions.with_own_rule(threshold)):
        yield Finding(
            "threshold_not_applied",
            f"The threshold of {threshold:g} cannot be applied to {quoted(models)}, for lack of predicted "
            "risks, so the models are not classified alike.",
            "Use models that give probabilities, or leave `threshold` as it was.",
            Severity.CRITICAL if verdicts.measure.needs == "labels" else Severity.WARNING,
        )
    if dataset.is_binary and (models := finding_few_events(verdicts.scores)):
        yield Finding(
            "few_events_found",
            f"Almost no events were found by {quoted(models)} (sensitivity under {ALMOST_NO_EVENTS:.0%}), so "
            "accuracy shows little but how rare the event is.",
            "Set `threshold` to the risk at which you would act.",
            Severity.CRITICAL if verdicts.metric in FLATTERING else Severity.WARNING,
        )


def left_out_findings(result: Comparison) -> Iterator[Finding]:
    """What was asked for, and is not in the tables of thresholds and subgroups."""
    criteria = result.criteria
    without_risks = [name for name, own in result.predictions.models.items() if own.kind != "probabilities"]
    if without_risks and (criteria.thresholds or criteria.sensitivity):
        yield Finding(
            "thresholds_left_out",
            f"The table of thresholds leaves out {quoted(without_risks)}, for lack of predicted risks.",
            "Use models that give probabilities.",
        )
    shown = set() if result.subgroups is None else set(result.subgroups["column"])
    if columns := [column for column in criteria.subgroups if column not in shown]:
        yield Finding(
            "subgroups_left_out",
            f"Too few rows were tested to report any subgroup of {quoted(columns)}.",
            "Use cross-validation, which tests every row.",
        )


def few_rows_for(fitted: Fitted, scores: pd.DataFrame, scored: Dataset) -> Iterator[Finding]:
    """Whether the rows learnt from suffice for the model with most predictors, at the best model's R²."""
    if fitted.dataset is not None:
        X = fitted.dataset.X
        parameters = max(parameters_of(X.filter(account.predictors)) for account in fitted.accounts.values())
        yield from few_rows(fitted.dataset, parameters, nagelkerke(scores["log_loss"].min(), scored.y))


def _too_few(dataset: Dataset, predictions: Predictions) -> Finding:
    per_class = np.zeros(len(dataset.classes), dtype=int)
    counts = units_per_class(dataset.y, dataset.clusters, np.unique(predictions.rows))
    per_class[: len(counts)] = counts
    rarest = int(per_class.argmin())
    return Finding(
        "too_few_units",
        f"Class {dataset.classes[rarest]!r} has only {per_class[rarest]} independent "
        f"{'rows' if dataset.clusters is None else 'clusters'} to test on: "
        "too few for a verdict or an interval.",
        "Gather more cases, or merge classes with `positive`.",
        Severity.CRITICAL,
    )
