"""`compare`: learning methods, fitted on shared splits of one table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.external.cohort import prepare_external
from statcmp.data.names import find, listed
from statcmp.data.parameters import Roles
from statcmp.data.prepare import prepare
from statcmp.data.privacy import pool_rare_levels
from statcmp.errors import InputError
from statcmp.evaluation.comparison.criteria import Criteria
from statcmp.evaluation.comparison.judging import judge
from statcmp.evaluation.comparison.parameters import CompareSettings
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.designs.base import Design
from statcmp.evaluation.designs.choice import choose_design, parts_judged_apart
from statcmp.evaluation.engine.cutoffs import cutoffs_for
from statcmp.evaluation.engine.existing import (
    RISKS_ROLE,
    existing_among,
    risk_columns,
    undescribed_columns,
    with_scorable_rows,
)
from statcmp.evaluation.engine.fitted import Fitted
from statcmp.evaluation.engine.fitting import ModelFits, fit_specs
from statcmp.evaluation.engine.predictions import Plan, Predictions
from statcmp.evaluation.engine.raw_inputs import GivenTable
from statcmp.evaluation.engine.specification import ModelSpec, choose_inputs, specify_models
from statcmp.evaluation.reportable import analysis
from statcmp.evaluation.weighting import with_weights
from statcmp.models.catalog import parse_models
from statcmp.models.existing import ExistingModel
from statcmp.models.folds import FoldFit
lazy from statcmp.models.devices import storage_of


@analysis("compare", CompareSettings)
def compare(data: Any, *, settings: CompareSettings, progress: bool = True) -> Comparison:
    """Tell whether one classifier is really better than another on a table.

    Every model is fitted on the same splits, which keep `groups` and copied rows together.
    All that is learnt, imputing and scaling included, is learnt inside each training fold.

    Parameters
    ----------
    data : pandas.DataFrame, array, polars.DataFrame or path
        The table, with a row for each case, or a file that `read_table` reads.
    progress : bool, default True
        Whether to show a progress bar.

    Returns
    -------
    Comparison
        The models' `scores`, the `differences` between them with intervals and verdicts, and the
        `recommended` model. Its `save` writes the report, and its `refit` fits a model to all rows.

    Raises
    ------
    InputError
        If a parameter or the table cannot be used as it is. The message says how to mend it.
    FitError
        If a fit fails. The message names the model, the fold and the cause.

    See Also
    --------
    develop : Fit one model to all rows, and validate it.
    compare_predictions : Compare predictions that other tools have made.
    Model : Give one model its own predictors, settings or search.

    Examples
    --------
    >>> from statcmp.data.examples import breast_cancer
    >>> models = ["naive_bayes", "tree"]
    >>> result = compare(breast_cancer(), target="diagnosis", models=models, test="corrected_t")
    >>> result.differences.loc[0, "verdict"]
    'better'
    """
    return Experiment.from_dataset(data, prepare_table(data, settings), settings).run(progress)


def prepare_table(data: Any, settings: CompareSettings) -> Dataset:
    """Check the models, and then read the table into the data set that they need."""
    if settings.device != "cpu":
        storage_of("float32", settings.device)
    models = parse_models(settings.models)
    inputs = {choose_inputs(name, model) for name, model in models.items() if not model.is_existing}
    _check_order(data, settings.cv)
    old = existing_among(models)
    dataset = prepare(data, **_roles(settings, old, are_alone=not inputs), raw="raw" in inputs)
    _check_predictors(dataset, settings)
    dataset = with_scorable_rows(dataset, data, old, settings.allow, are_alone=not inputs)
    return pool_rare_levels(with_weights(dataset, settings, partial(parts_judged_apart, settings=settings)))


@dataclass(frozen=True, eq=False)
class Experiment:
    """A comparison that has been checked and planned, and in which nothing has been fitted yet."""

    dataset: Dataset
    external: Dataset | None
    specs: Mapping[str, ModelSpec]
    plan: Design
    criteria: Criteria
    settings: CompareSettings
    array_width: int | None

    @classmethod
    def from_dataset(
        cls, data: Any, dataset: Dataset, settings: CompareSettings, n_imputations: int = 20
    ) -> Self:
        """Plan the comparison on the data set that `prepare_table` made of `data`."""
        models, external = parse_models(settings.models), None
        if settings.external is not None:
            external = prepare_external(dataset, settings.external, settings.allow)
            external = with_scorable_rows(external, settings.external, existing_among(models), settings.allow)
            external = with_weights(external, settings)
        criteria = Criteria.from_settings(list(models), external or dataset, settings, settings.sensitivity)
        plan = choose_design(dataset, external, settings)
        metric = criteria.metrics[criteria.metric] if criteria.metric else None
        specs = specify_models(
            models, data, dataset, external, settings, metric=metric, n_imputations=n_imputations
        )
        return cls(dataset, external, specs, plan, criteria, settings, GivenTable(data).array_width)

    def run(self, progress: bool, hint: str | None = None) -> Comparison:
        """Fit the models and judge them. A long run gives the `hint`; by default, to use a single split."""
        hint = _holdout_hint(self.plan) if hint is None else hint
        fits, cutoffs = self._fit(self.plan, progress, hint), None

        def fit_inner(plan: Plan) -> dict[str, list[FoldFit]]:
            return {name: own.by_fold for name, own in self._fit(plan, progress, hint).items()}

        if self.settings.sensitivity is not None:
            cutoffs = cutoffs_for(self.settings.sensitivity, self.plan.folds, self.dataset, fit_inner)
        return self.judge_fits(fits, cutoffs)

    def judge_fits(
        self, fits: Mapping[str, ModelFits], cutoffs: Mapping[str, np.ndarray] | None = None
    ) -> Comparison:
        """Turn the finished fits into the result. `cutoffs` are the thresholds for a wanted sensitivity."""
        dataset, external, plan, criteria = self.dataset, self.external, self.plan, self.criteria
        fitted = Fitted.from_fits(fits, dataset, self.settings.seed, self.array_width)
        y = dataset.y if external is None else np.concatenate([dataset.y, external.y])
        by_fold = {name: own.by_fold for name, own in fits.items()}
        predictions = Predictions.from_fits(y, plan.folds, by_fold, self.settings.threshold)
        scored, development = dataset, None
        if external is not None:
            scored, development = external, dataset
            predictions = replace(predictions, rows=np.arange(len(external.y)))
        return judge(
            scored, plan, predictions, criteria, development=development, fitted=fitted, cutoffs=cutoffs
        )

    def _fit(self, plan: Plan, progress: bool, hint: str) -> dict[str, ModelFits]:
        specs, cache, n_jobs = list(self.specs.values()), self.settings.cache, self.settings.n_jobs
        return fit_specs(specs, plan, cache=cache, n_jobs=n_jobs, progress=progress, hint=hint)


def _holdout_hint(plan: Plan) -> str:
    if len(plan.folds) == 1:
        return ""
    return (
        f"With `test` set to holdout, each model is fitted once instead of {len(plan.folds):,} times, "
        "and the intervals are wider."
    )


def _check_order(data: Any, cv: Any) -> None:
    if isinstance(cv, pd.Series) and isinstance(data, pd.DataFrame) and not cv.index.equals(data.index):
        raise InputError(
            "`cv` and the table have different indexes, so their rows may not match. "
            "Align them with `.loc`, or pass `.to_numpy()` if they are in the same order."
        )


def _check_predictors(dataset: Dataset, settings: CompareSettings) -> None:
    own = [find(name, list(dataset.table)) for name in settings.columns]
    for name in listed(settings.predictors):
        if find(name, list(dataset.table)) in own:
            raise InputError(
                f"{name!r} splits the table, so it cannot be among the `predictors`. Leave it out, or add a "
                "copy of it under another name."
            )


def _roles(settings: CompareSettings, old: Mapping[str, ExistingModel], *, are_alone: bool) -> dict[str, Any]:
    risks = {name: RISKS_ROLE for model in old.values() for name in risk_columns(model.file)}
    roles = settings.part(Roles) | {"reserved": risks | settings.columns | settings.weight_columns}
    if isinstance(settings.groups, str) and settings.groups == settings.site:
        roles["groups"] = None  # a site that is held out stays whole anyway
    if are_alone:
        used = [own.name for model in old.values() for own in model.file.predictors]
        if settings.predictors is not None or any(find(name, used) for name in listed(settings.exclude)):
            raise InputError("An existing model has its own predictors. They cannot be chosen or excluded.")
        roles["predictors"] = list(
            {name: 0 for model in old.values() for name in undescribed_columns(model.file)}
        )
    return roles
