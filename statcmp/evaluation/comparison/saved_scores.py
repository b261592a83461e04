"""`compare_scores`: models judged from scores that were computed elsewhere."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from statcmp.data.names import match
from statcmp.data.provenance import Source
from statcmp.evaluation.comparison.criteria import Criteria
from statcmp.evaluation.comparison.judging import weigh
from statcmp.evaluation.comparison.result import Verdicts
from statcmp.evaluation.comparison.verdicts import pairs_of
from statcmp.evaluation.elsewhere.many_datasets import DatasetScores, ManyDatasets
from statcmp.evaluation.elsewhere.score_table import read_scores
from statcmp.evaluation.elsewhere.scored_folds import scored_folds
from statcmp.evaluation.engine.designs.cross_validation import FoldScores
from statcmp.evaluation.parameters.scores import ScoresSettings
from statcmp.evaluation.reportable import analysis
from statcmp.stats.many_tables import Friedman, friedman
from statcmp.stats.metrics import Metric


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ScoreComparison(Verdicts):
    """What `compare_scores` returns: `Verdicts`, with the scores behind them.

    Attributes
    ----------
    table : the scores that were tested, a column per model and a row per split or data set.
    friedman : for data sets, Friedman's test with `mean_ranks` and `critical_difference`; otherwise None.
    """

    presenter = "scores"

    table: pd.DataFrame
    friedman: Friedman | None = None
    source: Source | None = None

    def _source(self) -> Source | None:
        return self.source


@analysis("scores", ScoresSettings)
def compare_scores(scores: Any, *, settings: ScoresSettings) -> ScoreComparison:
    """Compare models from their scores in the same folds, or on the same data sets.

    Fold scores are judged by the corrected resampled t test, and data sets by Wilcoxon's signed ranks.
    Say what the rows are with `folds`, `test_share` or `dataset`, unless the table shows it.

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
    read = read_scores(scores, settings)
    reference = settings.reference
    reference = None if reference is None else match("reference model", reference, list(read.scores))
    if read.is_by_dataset:
        return replace(
            across_datasets(read.scores, read.metric, reference, settings.margin), source=read.source
        )
    design, table = scored_folds(read, settings)
    criteria = _criteria(read.metric, reference, settings.margin)
    by_fold = {(str(model), read.metric.name): column.to_numpy() for model, column in table.items()}
    verdicts = weigh(FoldScores(design, criteria.scoring, by_fold), design, list(table), criteria)
    splits = verdicts.fold_scores.loc[table.columns[0]].index
    return ScoreComparison(**vars(verdicts), table=table.set_axis(splits), source=read.source)


def across_datasets(
    table: pd.DataFrame, measure: Metric, reference: str | None = None, margin: float | None = None
) -> ScoreComparison:
    """Of two or more data sets (rows) and models (columns)."""
    design = ManyDatasets.of(len(table), len(pairs_of(list(table), reference)))
    criteria = _criteria(measure, reference, margin)
    verdicts = weigh(DatasetScores(design, table, measure), design, list(table), criteria)
    table = table.rename_axis(index="Data set", columns=None)
    by_dataset = table.unstack().rename_axis(["model", "dataset"]).to_frame(measure.name)
    test = friedman(table, higher_is_better=measure.higher_is_better)
    return ScoreComparison(**vars(replace(verdicts, fold_scores=by_dataset)), table=table, friedman=test)


def _criteria(measure: Metric, reference: str | None, margin: float | None) -> Criteria:
    return Criteria(measure.name, reference, margin, {measure.name: measure})
