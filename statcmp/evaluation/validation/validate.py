"""`validate`: an existing model on a new cohort, as it is and after each kind of update."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.ranges import rounded_mean
from statcmp.data.units import Units
from statcmp.errors import InputError
from statcmp.evaluation import curves
from statcmp.evaluation.clinical import RATIO, SLOPE, calibration_faults
from statcmp.evaluation.comparison.compare import Experiment, prepare_table
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.designs.holdout import SavedTestSet
from statcmp.evaluation.designs.sites import Sites
from statcmp.evaluation.engine.existing import can_be_revised, load_existing
from statcmp.evaluation.reportable import analysis
from statcmp.evaluation.single_model import (
    ValidatedModel,
    check_outcome,
    complete_rows,
    held_out_performance,
    model_findings,
    own_threshold,
    with_thresholds,
)
from statcmp.evaluation.validation.parameters import ValidateSettings
from statcmp.findings import Finding, Severity
from statcmp.models.catalog import Model
from statcmp.models.existing import UPDATES, ExistingModel
from statcmp.models.folds import Fold
from statcmp.models.stored.model import FinalModel
from statcmp.models.stored.schema import ModelFile, Number

AS_IT_IS = "none"
ONE_STANDARD_ERROR = 0.3173  # as a two-sided p-value
WIDTHS = {RATIO: 0.22, SLOPE: 0.3, "auc": 0.1}  # of 95% intervals, as Riley et al. (2024) aim for
MEASURES = {RATIO: "O/E", SLOPE: "the calibration slope", "auc": "the AUC"}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Validation(ValidatedModel):
    """The result of `validate`: how well an existing model did in a new cohort, and which update it needs.

    Parameters
    ----------
    call : Call
        The function and the settings that made this result.
    dataset : Dataset
        The rows that were scored, with the predictors as the model read them.
    model : FinalModel
        The existing model, with the threshold that the report uses.
    held_out : Comparison
        The comparison of this model alone, which gives the tables of thresholds, subgroups and sites.
    complete_cases : Comparison or None
        The same on the complete rows, if the model filled some gaps.
    threshold_rule : {"given", "model", "prevalence"}
        Where the threshold came from.
    findings : tuple of Finding
        What the reader must know, each with `code`, `message` and `remedy`.
    performance : pandas.DataFrame
        A row per metric: estimate, low and high (95%).
    sample_size : pandas.Series
        The independent units needed for a precise O/E, slope and AUC, at the precision seen here.
    updating : Comparison
        The model as it is ("none") and with each update, compared by log loss on held-out rows.
    """

    sample_size: pd.Series
    updating: Comparison

    @cached_property
    def update_intervals(self) -> pd.DataFrame:
        """Estimate, low and high by update and metric. The model as it is needs no held-out rows."""
        updated = {name: held_out_performance(self.updating, name) for name in self.updating.scores.index}
        return pd.concat(updated | {AS_IT_IS: self.performance}, names=["update"])

    @cached_property
    def updates(self) -> pd.DataFrame:
        """Held-out scores and calibration, with a row for the model as it is and for each update."""
        table = self.update_intervals["estimate"].unstack(sort=False)
        return table.rename_axis(columns=None)

    @cached_property
    def recommended_update(self) -> str | None:
        """The least update that suffices: "none", "intercept", "slope" or "revise".

        It suffices if its risks show no fault, and its held-out log loss is within one standard error of the
        lowest. A model that does not beat chance cannot be recalibrated: it needs revision, or None if that
        does not beat chance either.
        """
        compared, losses = self.updating, self.updating.scores["log_loss"]
        if not self.performance["low"]["auc"] > 0.5:
            return "revise" if "revise" in losses and "revise" not in compared.at_chance else None
        best = losses.idxmin()
        pvalues = compared.differences.set_index(["model_a", "model_b"])["pvalue"]
        for update in losses.index[: losses.index.get_loc(best)]:
            faults = calibration_faults(self.update_intervals.loc[update])
            if not faults and not pvalues[update, best] < ONE_STANDARD_ERROR:
                return update
        # Faulty risks need mending even if the cohort is too small for that to pay on held-out rows.
        return "intercept" if best == AS_IT_IS and calibration_faults(self.performance) else best

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """The smoothed curve: predicted, observed, low and high."""
        return curves.smoothed_calibration(self.record, self.held_out.plan)

    @cached_property
    def case_mix(self) -> pd.DataFrame:
        """By predictor, the `typical` value here and what was `missing` or `outside` the model's range.

        `development` is the model's own mean or commonest level, and `low` and `high` are its range.
        """
        [spec] = self.held_out.fitted.specs.values()
        has_rows, rows = self.model.about.rows is not None, {}
        for own, name in zip(self.model.about.predictors, spec.predictors, strict=True):
            column = (self.dataset.cohort.X[name]).dropna()
            row = {"development": own.fill, "missing": len(self.dataset.cohort.y) - len(column)}
            if not isinstance(own, Number):
                row["typical"] = column.mode().iloc[0] if len(column) else None
            else:
                row["typical"] = rounded_mean(column.to_numpy()) if len(column) else None
                if has_rows:
                    row |= {"low": own.range[0], "high": own.range[1]}
                    row["outside"] = int((~column.between(*own.range)).sum())
            rows[name] = row
        columns = ["development", "low", "high", "typical", "outside", "missing"]
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="predictor"), columns)


@analysis("validate", ValidateSettings)
def validate(data: Any, *, settings: ValidateSettings, progress: bool = True) -> Validation:
    """Test an existing model of risk on a new cohort, and tell which update it needs there.

    The model is applied as it is. Each update is a fit, and so is judged on held-out rows.

    Parameters
    ----------
    data : pandas.DataFrame, polars.DataFrame or path
        The cohort, with a row for each patient, or a file that `read_table` reads.
    progress : bool, default True
        Whether to show a progress bar.

    Returns
    -------
    Validation
        The model's `performance`, its `updates` and the `recommended_update`. Its `save` writes the report.

    Raises
    ------
    OpenQuestions
        If a column seems to be recoded, or in other units than the model expects.
    InputError
        If the model or the table cannot be used, or the table seems to be the model's own training table.

    See Also
    --------
    develop : With ``model=Model(existing, update=...)``, it saves the updated model.

    References
    ----------
    .. [1] Riley RD et al. (2024). Evaluation of clinical prediction models (parts 2 and 3). BMJ 384,
       e074820 and e074821.
    .. [2] Steyerberg EW et al. (2004). Validation and updating of predictive logistic regression models.
       Statistics in Medicine 23, 2567-2586.

    Examples
    --------
    >>> from statcmp.data.examples import breast_cancer
    >>> equation = {"intercept": -13, "mean radius": 1}
    >>> check = validate(breast_cancer(), target="diagnosis", model=equation)
    >>> check.recommended_update
    'intercept'
    """
    comparison, file = settings.as_comparison(), load_existing(settings.existing).file
    if settings.target is None and settings.codebook is None and file.rows:
        comparison = comparison.model_copy(update={"target": file.outcome.name})
    dataset = prepare_table(data, comparison)
    check_outcome(dataset)
    own = own_threshold(file)
    comparison = with_thresholds(comparison, dataset, settings.threshold or own)
    experiment = Experiment.from_dataset(data, dataset, comparison)
    held_out, complete = _as_it_is(experiment).run(progress), None
    if dataset.X.isna().any(axis=None):
        with suppress(InputError):  # too few rows are complete
            rows = complete_rows(dataset, dataset.X)
            complete = _as_it_is(Experiment.from_dataset(data, rows, comparison.for_scores())).run(progress)
    performance = held_out_performance(held_out)
    n_units = len(Units.from_outcome(dataset.cohort.y, dataset.cohort.clusters).strata)
    needed = np.ceil(n_units * ((performance["high"] - performance["low"]) / pd.Series(WIDTHS)) ** 2)
    needed = needed[list(WIDTHS)]
    model = held_out.refit("existing").with_threshold(comparison.threshold)
    assert isinstance(model.about, ModelFile)
    return Validation(
        dataset=dataset,
        model=model,
        held_out=held_out,
        complete_cases=complete,
        threshold_rule="given" if settings.threshold else "model" if own else "prevalence",
        findings=(
            *_signs_of_a_slip(performance),
            *model_findings(held_out),
            *_imprecision(needed, n_units, dataset),
        ),
        performance=performance,
        sample_size=needed,
        updating=_with_updates(experiment, model.about).run(progress, ""),
    )


@dataclass(frozen=True)
class Cohort(SavedTestSet):
    """All rows as the test set of a model that was fitted elsewhere."""

    name: ClassVar[str] = "cohort"

    @property
    def phrase(self) -> str:
        return "the whole cohort"


def _as_it_is(experiment: Experiment) -> Experiment:
    """Replace the splits, which only updates need, by a test on all rows or at each site."""
    if isinstance(experiment.plan, Sites):
        return replace(experiment, plan=replace(experiment.plan, is_refitted=False, findings=()))
    dataset, rows = experiment.dataset, np.arange(len(experiment.dataset.y))
    return replace(experiment, plan=Cohort.on(Fold(rows[:0], rows, 0), dataset.y, dataset.clusters))


def _with_updates(experiment: Experiment, file: ModelFile) -> Experiment:
    [spec] = experiment.specs.values()
    updates = [None, *(update for update in UPDATES if update != "revise" or can_be_revised(file))]
    specs = {
        update or AS_IT_IS: replace(
            spec,
            name=update or AS_IT_IS,
            model=Model(FinalModel(file), update=update),
            prebuilt=ExistingModel(file, update),
        )
        for update in updates
    }
    criteria = replace(experiment.criteria, metric="log_loss", thresholds=(), subgroups=())
    return replace(experiment, specs=specs, criteria=criteria)


def _signs_of_a_slip(performance: pd.DataFrame) -> Iterator[Finding]:
    """Report risks that are so wrong that the model was probably entered wrongly."""
    if performance["high"]["auc"] < 0.5:
        remedy = "Check the coefficients' signs, and that `positive` is the event that the model predicts."
        yield Finding(
            "reversed_risks", "The model gives the events the lower risks.", remedy, Severity.CRITICAL
        )
    elif "only 0 or 1" in calibration_faults(performance):
        remedy = "Check the predictors' units, and that the coefficients are log odds, not odds ratios."
        yield Finding("certain_risks", "Every risk is 0 or 1.", remedy, Severity.CRITICAL)


def _imprecision(needed: pd.Series, n_units: int, dataset: Dataset) -> Iterator[Finding]:
    if needed.max() > n_units:
        yield Finding(
            "few_events",
            f"With {dataset.y.sum():,} events, {MEASURES[str(needed.idxmax())]} is imprecise. Riley's "
            f"criteria for a validation would take about {float(f'{needed.max():.2g}'):,.0f} independent "
            f"cases, and this cohort has {n_units:,}.",
            "Read the intervals, not the estimates alone.",
        )
