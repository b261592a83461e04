"""`compare_scores`: models judged from saved scores, by fold or by data set."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from statcmp.data.names import match, match_all
from statcmp.data.provenance import Source
from statcmp.errors import InputError
from statcmp.evaluation.comparison.criteria import Criteria
from statcmp.evaluation.comparison.judging import weigh
from statcmp.evaluation.comparison.result import Verdicts
from statcmp.evaluation.comparison.verdicts import pairs_of
from statcmp.evaluation.designs.cross_validation import CrossValidation, FoldScores
from statcmp.evaluation.parameters.scores import ScoresSettings
from statcmp.evaluation.reportable import analysis
from statcmp.evaluation.saved.conventions import metric_named, stored_metric
from statcmp.evaluation.saved.designs import DatasetScores, ManyDatasets, scored_folds
from statcmp.evaluation.saved.own_scores import has_halves, read_halves
from statcmp.evaluation.saved.score_table import chosen_metric, given_table, read_scores
from statcmp.stats.many_tables import Friedman, friedman
from statcmp.stats.metrics import METRICS, Metric


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ScoreComparison(Verdicts):
    """What `compare_scores` returns: `Verdicts`, with the scores behind them.

    Attributes
    ----------
    table : the scores that were tested, a column per model and a row per split or data set.
    friedman : for data sets, Friedman's test with `mean_ranks` and `critical_difference`; otherwise None.
    """

    table: pd.DataFrame
    friedman: Friedman | None = None
    source: Source | None = None

    def _source(self) -> Source | None:
        return self.source


@analysis("scores", ScoresSettings)
def compare_scores(scores: Any, *, settings: ScoresSettings) -> ScoreComparison:
    """Compare models from their scores in the same folds, or on the same data sets.

    Fold scores are judged by the corrected resampled t test, and data sets by Wilcoxon's signed ranks.
    Say what the rows are with `folds`, `test_share` or `dataset`, unless the table shows it. The scores
    that `compare` saves include its halves, and repeat its verdict.

    Parameters
    ----------
    scores : a DataFrame or a file's path, with a column for each model or one that names the model; or a
        mapping from each model's name to its scores, or to what `cross_validate` returned for it.

    Examples
    --------
    >>> scores = {"new": [0.84, 0.80, 0.86, 0.79, 0.83], "old": [0.81, 0.81, 0.80, 0.78, 0.79]}
    >>> result = compare_scores(scores, metric="auc", folds=5)
    >>> result.differences.loc[0, "verdict"], result.best
    ('inconclusive', ['new', 'old'])
    """
    table, source = given_table(scores)
    if has_halves(table):
        return _from_halves(table, source, settings)
    read = read_scores(table, source, settings)
    reference = _reference(settings, list(read.scores))
    if read.is_by_dataset:
        return replace(
            across_datasets(read.scores, read.metric, reference, settings.margin), source=read.source
        )
    design, table = scored_folds(read, settings)
    criteria = _criteria(read.metric, reference, settings.margin)
    return _by_fold(design, pd.concat({read.metric.name: table}, axis=1), criteria, source=read.source)


def _from_halves(table: pd.DataFrame, source: Source, settings: ScoresSettings) -> ScoreComparison:
    """The verdict of the `compare` run that saved the table, by default in that run's metric."""
    design, decided, scores = read_halves(table)
    if settings.test_share or settings.dataset or settings.folds not in (None, design.n_folds):
        raise InputError(f"The table shows {design.phrase}. Leave out `folds`, `test_share` and `dataset`.")
    names, models = list(scores.columns.unique(0)), list(scores.columns.unique(1))
    name = chosen_metric(names, settings.metric or names[0])
    measure = decided if name == decided.name else metric_named(name, settings.higher_is_better)
    metrics = {own: METRICS[own] for own in names if own in METRICS} | {name: measure}
    models = match_all("model", settings.models, models) or models
    is_default = settings.metric is None and name == "auc"
    criteria = Criteria(None if is_default else name, _reference(settings, models), settings.margin, metrics)
    return _by_fold(design, scores.reindex(columns=models, level=1), criteria, source)


def _by_fold(
    design: CrossValidation, scores: pd.DataFrame, criteria: Criteria, source: Source
) -> ScoreComparison:
    """`scores` has a row for each of the design's folds, and a column for each metric and model."""
    models = list(scores.columns.unique(1))
    by_fold = {
        (model, metric): scores[metric][model].to_numpy() for model in models for metric in criteria.metrics
    }
    verdicts = weigh(FoldScores(design, criteria.scoring, by_fold), design, models, criteria)
    table = verdicts.fold_scores[verdicts.metric].unstack("model")[models].rename_axis(columns=None)
    return ScoreComparison(**vars(verdicts), table=table, source=source)


def _reference(settings: ScoresSettings, models: list[str]) -> str | None:
    return None if settings.reference is None else match("reference model", settings.reference, models)


def across_datasets(
    table: pd.DataFrame, measure: Metric, reference: str | None = None, margin: float | None = None
) -> ScoreComparison:
    """Of two or more data sets (rows) and models (columns)."""
    design = ManyDatasets.from_counts(len(table), len(pairs_of(list(table), reference)))
    criteria = _criteria(measure, reference, margin)
    verdicts = weigh(DatasetScores(design, table, measure), design, list(table), criteria)
    table = table.rename_axis(index="Data set", columns=None)
    by_dataset = table.unstack().rename_axis(["model", "dataset"]).to_frame(measure.name)
    test = friedman(table, higher_is_better=measure.higher_is_better)
    return ScoreComparison(**vars(replace(verdicts, fold_scores=by_dataset)), table=table, friedman=test)


def _criteria(measure: Metric, reference: str | None, margin: float | None) -> Criteria:
    return Criteria(measure.name, reference, margin, {measure.name: measure})


@dataclass(frozen=True)
class JobResult:
    name: str
    results: Mapping[str, Any]  # its results.json
    link: str = ""
    cause: str = ""  # why it failed


@dataclass(frozen=True)
class AcrossTables:
    metric: str
    scores: pd.DataFrame  # data sets by models
    left_out: tuple[str, ...]  # models that some data set lacks
    n_runs: int
    test: Friedman | None  # None with fewer than two data sets or models
    metric_label: str
    higher_is_better: bool

    def verdicts(self) -> ScoreComparison | None:
        if self.test is None:
            return None
        own = stored_metric(self.metric, self.metric_label, self.higher_is_better)
        return across_datasets(self.scores, METRICS.get(self.metric, own))


def across_tables(jobs: Sequence[JobResult]) -> AcrossTables | None:
    """One score per file and model. Runs on one file share its rows, whatever their seed or outcome."""
    # A run with an external test set was scored on that file.
    runs = [
        {**job.results, "data": job.results.get("external") or job.results["data"]}
        for job in jobs
        # Saved scores have no outcome, and are not of one file's rows.
        if "differences" in job.results and "target" in job.results.get("data", {})
    ]
    if not runs:
        return None
    metric = Counter(run["metric"] for run in runs).most_common(1)[0][0]
    long = pd.DataFrame(
        [
            (
                run["data"]["sha256"],
                str((run["data"]["target"], run["data"]["classes"])),
                row["model"],
                row.get(metric),
            )
            for run in runs
            for row in run["scores"]
        ],
        columns=["file", "outcome", "model", "score"],
    ).astype({"score": float})
    by_outcome = long.groupby(["file", "outcome", "model"], sort=False)["score"].mean().unstack(sort=False)
    complete = by_outcome.dropna(axis="columns")
    scores = complete.groupby("file", sort=False).mean()
    names = {run["data"]["sha256"]: run["data"]["name"] for run in runs}
    uses = Counter(names.values())
    scores.index = pd.Index(
        [names[file] if uses[names[file]] == 1 else f"{names[file]} ({file[:6]})" for file in scores.index],
        name="Data set",
    )
    if metric in METRICS:
        label, higher_is_better = METRICS[metric].label, METRICS[metric].higher_is_better
    else:
        label, higher_is_better = next(
            (run["metric_label"], run["higher_is_better"]) for run in runs if run["metric"] == metric
        )
    test = friedman(scores, higher_is_better=higher_is_better) if min(scores.shape) > 1 else None
    left_out = tuple(by_outcome.columns.difference(complete.columns))
    return AcrossTables(metric, scores, left_out, len(runs), test, label, higher_is_better)
