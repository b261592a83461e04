"""What `develop` and `validate` share: one model of risk, judged on patients that it did not learn from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.units import Units
from statcmp.errors import InputError
from statcmp.evaluation import curves
from statcmp.evaluation.clinical import BOUNDS, usual_thresholds
from statcmp.evaluation.comparison.parameters import CompareSettings
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.complete_cases import keep_rows
from statcmp.evaluation.designs.base import MIN_UNITS_FOR_VERDICT
from statcmp.evaluation.engine.fitted import Account
from statcmp.evaluation.engine.predictions import DEFAULT_THRESHOLD, Predictions
from statcmp.evaluation.reportable import Reportable
from statcmp.findings import Finding
from statcmp.models.stored.model import FinalModel
from statcmp.models.stored.schema import ModelFile

SCORES = ("auc", "brier", "log_loss")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ValidatedModel(Reportable):
    """The base class of `Development` and `Validation`, which describe its fields."""

    dataset: Dataset
    model: FinalModel
    held_out: Comparison
    complete_cases: Comparison | None
    threshold_rule: str
    findings: tuple[Finding, ...]
    performance: pd.DataFrame

    @property
    def estimates(self) -> pd.DataFrame:
        """The validated part of `performance`: estimate, low and high by metric."""
        return self.performance.rename(columns={"validated": "estimate"})[BOUNDS]

    @property
    def account(self) -> Account:
        [account] = self.held_out.fitted.accounts.values()
        return account

    @property
    def thresholds(self) -> pd.DataFrame | None:
        """Held-out sensitivity, specificity, predictive values and net benefit at several risks."""
        table = self.held_out.thresholds
        return None if table is None else table.droplevel("model")

    @property
    def subgroups(self) -> pd.DataFrame | None:
        table = self.held_out.subgroups
        return None if table is None else table.droplevel("model")

    @property
    def record(self) -> Predictions:
        """The held-out predictions."""
        [record] = curves.records_by_model(self.held_out.predictions).values()
        return record

    @cached_property
    def decision_curve(self) -> pd.DataFrame:
        """Net benefit by threshold: held_out with its low and high, and treat_all."""
        curve = curves.decision_curve(self.record, curves.decision_thresholds(self.record), with_band=True)
        return curve.rename(columns={"net_benefit": "held_out"})


def held_out_performance(comparison: Comparison, model: str | None = None) -> pd.DataFrame:
    """Tabulate the held-out scores and calibration of a model, by default the only one, by metric."""
    model = model or comparison.scores.index[0]
    scores = comparison.intervals.loc[model].loc[list(SCORES)]
    return pd.concat([scores, comparison.calibration.loc[model].droplevel("class")])


def own_threshold(file: ModelFile) -> float | None:
    """Return an existing model's threshold, unless it is the default or decides nothing."""
    return None if file.outcome.threshold in (DEFAULT_THRESHOLD, 0, 1) else file.outcome.threshold


def check_outcome(dataset: Dataset) -> None:
    """Refuse an outcome that is not one event, or that too few patients had or escaped."""
    if not dataset.is_binary:
        raise InputError(
            f"A model of risk is for one event, and {dataset.target!r} has {len(dataset.classes)} "
            "classes. Name the labels that count as the event with `positive`."
        )
    per_class = Units.from_outcome(dataset.y, dataset.clusters).per_class
    if per_class.min() < MIN_UNITS_FOR_VERDICT:
        raise InputError(
            f"Only {per_class.min()} independent cases have the outcome "
            f"{dataset.classes[per_class.argmin()]!r}, and no model can be validated on fewer than "
            f"{MIN_UNITS_FOR_VERDICT}."
        )


def with_thresholds(settings: CompareSettings, dataset: Dataset, threshold: float | None) -> CompareSettings:
    """Set the one threshold, by default the listed risk nearest the prevalence, and list it too.

    At the prevalence a calibrated model has the highest sum of sensitivity and specificity.
    """
    listed = settings.thresholds or usual_thresholds(dataset.prevalence)
    threshold = threshold or min(listed, key=lambda risk: abs(risk - dataset.prevalence))
    return settings.model_copy(update={"threshold": threshold, "thresholds": sorted({*listed, threshold})})


def complete_rows(dataset: Dataset, predictors: Any) -> Dataset:
    """Keep the rows that have all of these predictors."""
    is_complete = dataset.X.filter(list(predictors)).notna().all(axis=1).to_numpy()
    if len(np.unique(dataset.y[is_complete])) < 2:
        raise InputError("No complete row has the event, or every one has.")
    return keep_rows(dataset, is_complete)


def model_findings(held_out: Comparison) -> list[Finding]:
    """Return a comparison's findings but for that on accuracy, which a model of risk is not judged by."""
    return [finding for finding in held_out.findings if finding.code != "few_events_found"]
