"""`compare`: learning methods, fitted on shared splits of one table."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.external.cohort import prepare_external
from statcmp.data.names import find, listed
from statcmp.data.parameters import Roles
from statcmp.data.privacy import pool_rare_levels
from statcmp.errors import InputError
from statcmp.evaluation.comparison.criteria import Criteria
from statcmp.evaluation.comparison.judging import judge
from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.designs.choice import choose_design
from statcmp.evaluation.engine.cutoffs import cutoffs_for
from statcmp.evaluation.engine.lineup import Lineup
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.parameters.compare import CompareSettings
from statcmp.evaluation.reportable import analysis


@analysis("compare", CompareSettings)
def compare(data: Any, *, settings: CompareSettings, progress: bool = True) -> Comparison:
    """Tell whether one classifier is really better than another on a table.

    Every model is fitted on the same splits, which keep `groups` and copied rows together.
    All that is learnt, imputing and scaling included, is learnt inside each training fold.

    Parameters
    ----------
    data : a DataFrame, an array, a polars frame, or a file that `read_table` reads.
    progress : whether to show a progress bar.

    Examples
    --------
    >>> from statcmp.data.examples import breast_cancer
    >>> models = ["naive_bayes", "tree"]
    >>> result = compare(breast_cancer(), target="diagnosis", models=models, test="corrected_t")
    >>> result.differences.loc[0, "verdict"]
    'better'
    """
    return compared(data, *prepared(data, settings), settings, progress)


def prepared(data: Any, settings: CompareSettings) -> tuple[Lineup, Dataset]:
    """The models, and the data set that they need."""
    lineup = Lineup.of(settings.models, settings.n_jobs, device=settings.device)
    _check_order(data, settings.cv)
    dataset = lineup.prepare(data, _roles(settings))
    _check_predictors(dataset, settings)
    return lineup, pool_rare_levels(dataset)


def compared(
    data: Any, lineup: Lineup, dataset: Dataset, settings: CompareSettings, progress: bool, **more: Any
) -> Comparison:
    """`more` are further keywords of `Lineup.fit`."""
    external = (
        None if settings.external is None else prepare_external(dataset, settings.external, settings.allow)
    )
    scored = external or dataset
    criteria = Criteria.checked(lineup.names, scored, settings, settings.sensitivity)
    plan = choose_design(dataset, external, settings)
    fit: Any = partial(
        lineup.fit,
        data,
        dataset,
        external=external,
        external_data=settings.external,
        dtype=settings.dtype,
        cache=settings.cache,
        seed=settings.seed,
        progress=progress,
        metric=criteria.metrics[criteria.metric] if criteria.metric else None,
        threshold=settings.threshold,
        impute=settings.impute,
        **more,
    )
    fits, fitted = fit(plan)
    cutoffs = None
    if settings.sensitivity is not None:
        cutoffs = cutoffs_for(settings.sensitivity, plan.folds, dataset, lambda inner: fit(inner)[0])
    y = dataset.y if external is None else np.concatenate([dataset.y, external.y])
    predictions = Predictions.of_fits(y, plan.folds, fits, settings.threshold)
    development = None
    if external is not None:
        predictions, development = replace(predictions, rows=np.arange(len(external.y))), dataset
    return judge(scored, plan, predictions, criteria, development=development, fitted=fitted, cutoffs=cutoffs)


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


def _roles(settings: CompareSettings) -> dict[str, Any]:
    roles = settings.part(Roles) | {"reserved": settings.columns}
    if isinstance(settings.groups, str) and settings.groups == settings.site:
        roles["groups"] = None  # a site that is held out stays whole anyway
    return roles
