"""`learning_curve`: the models' scores as their training sets grow."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from statcmp.data.dataset import Dataset
from statcmp.data.parameters import WeightedRoles
from statcmp.data.units import Units
from statcmp.errors import InputError
from statcmp.evaluation import parameters as shared
from statcmp.evaluation.clinical import BOUNDS
from statcmp.evaluation.comparison.compare import Experiment, prepare_table
from statcmp.evaluation.comparison.parameters import CompareSettings, Imputing, Models
from statcmp.evaluation.designs.cross_validation import CrossValidation
from statcmp.evaluation.engine.fitting import ModelFits, fit_missing, start_net_workers
from statcmp.evaluation.reportable import Reportable, analysis
from statcmp.findings import Finding
from statcmp.models.catalog import DEFAULT_MODELS, model_files
from statcmp.models.folds import Fold
from statcmp.stats.metrics import Metric

MAX_HALVINGS = 4
MIN_PER_CLASS = 8  # units in a training set, which must allow a model's own inner folds


class LearningCurveSettings(WeightedRoles):
    """The parameters of `learning_curve`."""

    models: Models = Field(list(DEFAULT_MODELS))
    metric: shared.PrimaryMetric = None
    folds: shared.FoldCount = None
    repeats: shared.RepeatCount = None
    impute: Imputing = "mean"
    seed: shared.Seed = 0
    cache: shared.CacheFolder = None
    dtype: shared.Dtype = None
    device: shared.Device = "cpu"
    n_jobs: shared.Jobs = -1

    def model_files(self) -> list[str]:
        return model_files(self.models)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LearningCurve(Reportable):
    """The result of `learning_curve`. Its intervals are pointwise, by the corrected resampled t.

    Parameters
    ----------
    call : Call
        The function and the settings that made this result.
    dataset : Dataset
        The rows analysed.
    plan : CrossValidation
        The splits, whose test sets all sizes share.
    measure : Metric
        The metric of the scores.
    intervals : pandas.DataFrame
        Estimate, low and high (95%) by size, which is the mean number of training rows, and model.
    gains : pandas.DataFrame
        The same by model, of its gain from the last doubling of the training set. A gain is an improvement.
    catching_up : pandas.DataFrame
        The same, of how much each other model gained on the leader in that doubling.
    findings : tuple of Finding
        What the reader must know, each with `code`, `message` and `remedy`.
    """

    dataset: Dataset
    plan: CrossValidation
    measure: Metric
    intervals: pd.DataFrame
    gains: pd.DataFrame
    catching_up: pd.DataFrame
    findings: tuple[Finding, ...]

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each size and a column for each model."""
        return self.intervals["estimate"].unstack(sort=False)

    @property
    def leaders(self) -> pd.Series:
        """The model with the best score at each size."""
        return (self.scores if self.measure.higher_is_better else -self.scores).idxmax(axis="columns")


@analysis("learning_curve", LearningCurveSettings)
def learning_curve(data: Any, *, settings: LearningCurveSettings, progress: bool = True) -> LearningCurve:
    """Tell whether more data would help, and whether another model would then lead.

    Each training set of a repeated cross-validation is halved up to four times, keeping groups whole and the
    classes' shares. The models are fitted and tuned anew at each size, and tested on the same rows.

    Parameters
    ----------
    data : pandas.DataFrame, array, polars.DataFrame or path
        The table, with a row for each case, or a file that `read_table` reads.
    progress : bool, default True
        Whether to show a progress bar.

    Returns
    -------
    LearningCurve
        The `scores` by size and model, their `intervals`, the last doubling's `gains`, and a `plot`.

    Raises
    ------
    InputError
        If a parameter or the table cannot be used, or a class is too rare for the table to be halved.
    FitError
        If a fit fails.

    See Also
    --------
    compare : Test the differences at the table's own size.

    Examples
    --------
    >>> from statcmp.data.examples import breast_cancer
    >>> curve = learning_curve(breast_cancer(), target="diagnosis", models="ridge", repeats=1, n_jobs=1)
    >>> curve.scores.index.tolist()
    [32, 64, 128, 256, 512]
    """
    own: dict[str, Any] = dict(settings) | {"test": CrossValidation.name}
    comparison = CompareSettings.model_construct(**own)
    experiment = Experiment.from_dataset(data, prepare_table(data, comparison), comparison)
    plan, specs = experiment.plan, experiment.specs
    assert isinstance(plan, CrossValidation)
    by_size = _halve(plan, experiment.dataset, settings.seed)
    if settings.cache is None:
        start_net_workers(list(specs.values()), len(plan.folds), settings.n_jobs)
    fits = {
        size: {
            name: ModelFits(spec, replace(plan, folds=folds), settings.cache) for name, spec in specs.items()
        }
        for size, folds in by_size.items()
    }
    every = [model for own in fits.values() for model in own.values()]
    fit_missing(every, n_jobs=settings.n_jobs, progress=progress)
    # Every size is judged by the whole plan, whose test sets it shares.
    results = {size: experiment.judge_fits(own) for size, own in fits.items()}
    *_, half, whole = results.values()
    metric, sign = whole.metric, 1 if whole.measure.higher_is_better else -1
    gains = sign * (whole.fold_scores[metric] - half.fold_scores[metric]).unstack("model", sort=False)
    leader = whole.ranking.index[0]
    intervals = {size: result.intervals.xs(metric, level="metric") for size, result in results.items()}
    return LearningCurve(
        dataset=experiment.dataset,
        plan=plan,
        measure=whole.measure,
        intervals=pd.concat(intervals, names=["size"]),
        gains=_mean_changes(gains, plan),
        catching_up=_mean_changes(gains.drop(columns=leader).sub(gains[leader], axis="index"), plan),
        findings=(*experiment.dataset.findings, *whole.fitted.findings),
    )


def _halve(plan: CrossValidation, dataset: Dataset, seed: int) -> dict[int, tuple[Fold, ...]]:
    """Return the folds at each size, smallest first. Each training set lies within the next."""
    rng, folds, sizes = np.random.default_rng([seed, 1]), plan.folds, [plan.folds]
    for _ in range(MAX_HALVINGS):
        units = (Units.among(fold.train, dataset.y, dataset.clusters) for fold in folds)
        folds = tuple(
            replace(fold, train=fold.train[own.assign_folds(2, rng) == 0])
            for fold, own in zip(folds, units, strict=True)
        )
        counts = [Units.among(fold.train, dataset.y, dataset.clusters).per_class for fold in folds]
        if any(len(own) < len(dataset.classes) or own.min() < MIN_PER_CLASS for own in counts):
            break
        sizes.insert(0, folds)
    if len(sizes) < 2:
        raise InputError(
            f"A learning curve needs {MIN_PER_CLASS} independent cases of each class in half of a training "
            "set, and the rarest class has too few. A group counts as one case."
        )
    return {round(np.mean([len(fold.train) for fold in own])): own for own in sizes}


def _mean_changes(by_fold: pd.DataFrame, plan: CrossValidation) -> pd.DataFrame:
    """Tabulate the mean and interval of each column. A fold without a score counts at that mean."""
    tests = (plan.corrected_t(own.fillna(own.mean()).to_numpy()) for _, own in by_fold.items())
    return pd.DataFrame([(own.difference, own.low, own.high) for own in tests], by_fold.columns, BOUNDS)
