"""`compare_scores`: models compared by their scores in folds, or on data sets."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from statcmp.data.names import counted, match, match_all
from statcmp.data.provenance import Source
from statcmp.data.reading import typed_table
from statcmp.errors import InputError
from statcmp.evaluation.comparison.criteria import Criteria
from statcmp.evaluation.comparison.judging import judge_models
from statcmp.evaluation.comparison.result import Verdicts
from statcmp.evaluation.comparison.verdicts import pairs_of
from statcmp.evaluation.designs.base import Cite, Design, Pair, PairedTest
from statcmp.evaluation.designs.cross_validation import CrossValidation, FoldScores
from statcmp.evaluation.reportable import analysis
from statcmp.evaluation.saved.conventions import (
    FOLD_LABEL,
    K_FOLD,
    RANDOM_SPLIT_LABEL,
    duplicate_splits_finding,
    find_columns_by_values,
    find_metric,
    fold_columns,
    repeat_columns,
)
from statcmp.evaluation.saved.own_scores import (
    ScoreTable,
    as_table,
    choose_metric,
    has_halves,
    read_halves,
    read_scores,
)
from statcmp.evaluation.saved.parameters import ScoresSettings
from statcmp.findings import Finding, Severity
from statcmp.stats.decisions import ALPHA
from statcmp.stats.many_tables import Friedman, friedman, signed_ranks
from statcmp.stats.metrics import METRICS, Metric
from statcmp.stats.paired_cv import corrected_t
from statcmp.stats.results import Difference, Estimate, on_logit_scale

WILCOXON = PairedTest(
    "wilcoxon",
    "Wilcoxon's signed-rank test",
    ("wilcoxon", "demsar"),
    note="A difference is the typical one over data sets (Hodges and Lehmann's), not that of the means.",
)
OUT_OF_BAG_SHARE = 0.368  # of the cases, in a bootstrap's test set
MAX_TEST_SHARE = 0.55


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ScoreComparison(Verdicts):
    """The result of `compare_scores`: the verdicts, with the scores behind them.

    Attributes
    ----------
    table : DataFrame
        The scores that were tested, with a column for each model and a row for each split or data set.
    friedman : Friedman or None
        For data sets, Friedman's test, with `mean_ranks` and `critical_difference`.
    """

    table: pd.DataFrame
    friedman: Friedman | None = None
    source: Source | None = None

    def _source(self) -> Source | None:
        return self.source


@analysis("scores", ScoresSettings)
def compare_scores(scores: Any, *, settings: ScoresSettings) -> ScoreComparison:
    """Compare models from their scores in the same folds, or on the same data sets.

    Fold scores are judged by the corrected resampled t test [1]_, and data sets by Wilcoxon's signed-rank
    test [2]_. Say what the rows are with `folds`, `test_share` or `dataset`, unless the table shows it. The
    scores that `compare` saves include those of its split-half test, and so repeat its verdict.

    Parameters
    ----------
    scores : DataFrame, str, path-like or mapping
        A table or its file's path, with a column for each model or one that names the model; or a mapping
        from each model's name to its scores, or to what scikit-learn's ``cross_validate`` returned for it.

    Returns
    -------
    ScoreComparison
        The ranking, the paired tests and the recommended model. Across data sets it holds Friedman's test.

    Raises
    ------
    InputError
        If a score is missing, the models do not share their splits, or the design is not known.

    References
    ----------
    .. [1] Nadeau C, Bengio Y. Inference for the generalization error. Mach Learn 2003;52:239–81.
    .. [2] Demšar J. Statistical comparisons of classifiers over multiple data sets. J Mach Learn Res
       2006;7:1–30.

    Examples
    --------
    >>> scores = {"new": [0.84, 0.80, 0.86, 0.79, 0.83], "old": [0.81, 0.81, 0.80, 0.78, 0.79]}
    >>> result = compare_scores(scores, metric="auc", folds=5)
    >>> result.differences.loc[0, "verdict"], result.best
    ('inconclusive', ['new', 'old'])
    """
    table, source = typed_table(as_table(scores))
    if has_halves(table):
        return _compare_halves(table, source, settings)
    read = read_scores(table, source, settings)
    name, reference = read.metric.name, _match_reference(settings, list(read.scores))
    criteria = Criteria(name, reference, settings.margin, {name: read.metric})
    if read.is_by_dataset:
        return compare_datasets(read.scores, read.metric, criteria, read.source)
    design, table = _design_from_scores(read, settings)
    return _compare_folds(design, pd.concat({name: table}, axis=1), criteria, read.source)


@dataclass(frozen=True)
class ManyDatasets(Design):
    """A comparison across independent data sets, which take the place of folds."""

    name: ClassVar[str] = "datasets"
    unit: ClassVar[str] = "data sets"

    @classmethod
    def from_counts(cls, n_datasets: int, n_pairs: int) -> Self:
        # A method that wins on every one of n data sets has p = 2/2^n.
        min_datasets = math.floor(math.log2(2 * n_pairs / ALPHA)) + 1
        if n_datasets >= min_datasets:
            return cls((), 1, n_datasets)
        finding = Finding(
            "too_few_datasets",
            f"With {counted(n_pairs, 'pair')} of models, a verdict takes at least {min_datasets} "
            f"data sets, and there are {n_datasets}: even a win on all of them could be chance.",
            "Add data sets, or compare fewer models.",
            Severity.CRITICAL,
        )
        return cls((), 1, n_datasets, too_few_units=True, findings=(finding,))

    @property
    def size(self) -> float:
        return self.n_folds

    @property
    def phrase(self) -> str:
        return f"{self.n_folds} data sets"

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        yield (
            f"Each model had one score on each of {self.phrase}, the mean over any splits of it. The data "
            "sets were taken to be independent."
        )


@dataclass(frozen=True)
class DatasetScores:
    """The evidence in one score for each data set and model."""

    plan: ManyDatasets
    scores: pd.DataFrame  # data sets by models
    measure: Metric

    def test_for(self, metric: str) -> PairedTest:
        return WILCOXON

    def by_fold(self, model: str, metric: str) -> np.ndarray:
        return self.scores[model].to_numpy()

    def estimate(self, model: str, metric: str) -> Estimate:
        """Return the mean over the data sets, with Student's interval."""
        return on_logit_scale(corrected_t(self.scores[model], test_train_ratio=0), self.measure.range)

    def difference(self, model_a: str, model_b: str, metric: str) -> Difference:
        result = signed_ranks(self.scores[model_a] - self.scores[model_b])
        return result if self.plan.gives_verdicts else Difference.from_t(result.difference, np.nan, np.nan)

    def deviations(self, pairs: Sequence[Pair], metric: str) -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class ScoredFolds(CrossValidation):
    """A cross-validation, or repeated random splits, of which only the scores are known."""

    test_share: float

    @cached_property
    def test_train_ratio(self) -> float:
        return self.test_share / (1 - self.test_share)

    @cached_property
    def n_distinct(self) -> int:
        return self.n_main

    @property
    def size(self) -> float:
        return np.nan

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        share = "" if self.tests_each_row else f", each testing {self.test_share:.0%} of the cases"
        yield (
            f"The scores had been computed beforehand, on {self.phrase}{share}. The models were taken to "
            "have shared those splits."
        )

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"test_share": self.test_share}


def _design_from_scores(read: ScoreTable, settings: ScoresSettings) -> tuple[ScoredFolds, pd.DataFrame]:
    """Return the design behind scores by split, and the scores less any duplicate repeats."""
    scores, keys = read.scores, read.keys
    if read.design not in (None, K_FOLD):
        raise InputError(
            f"These scores come from {read.design}, and cannot be judged without the rows behind them. "
            "Give that run's predictions.csv to `compare_predictions`."
        )
    evident = keys["fold"].nunique() if read.design and "fold" in keys else _infer_n_folds(keys)
    if evident and (settings.test_share or settings.folds not in (None, evident)):
        raise InputError(
            f"The table shows {evident} folds in each repeat. Leave out `folds` and `test_share`."
        )
    n_folds, share = evident or settings.folds, settings.test_share
    if n_folds is None and share is None:
        if not find_columns_by_values(keys, re.compile(r"Bootstrap\d+")):
            raise InputError(
                f"Say what the {len(scores):,} scores of each model are, since the test depends on it: "
                "`folds`, the number in each repeat of a cross-validation; `test_share`, for repeated random "
                "splits; or `dataset`, the column that names separate data sets (or 'rows' if none does)."
            )
        share = OUT_OF_BAG_SHARE
    if share and share > MAX_TEST_SHARE:
        raise InputError(
            f"A `test_share` of {share:g} leaves less than half of the cases to train on. No test has a "
            "known error rate there."
        )
    if n_folds and len(scores) % n_folds:
        raise InputError(
            f"Each model has {len(scores):,} scores, which are not whole repeats of {n_folds} folds."
        )
    size = n_folds or len(scores)
    repeats = pd.DataFrame(scores.to_numpy().reshape(-1, size * scores.shape[1]))
    is_copy = np.repeat(repeats.duplicated().to_numpy(), size)
    design = ScoredFolds(
        (),
        int(np.sum(~is_copy)) // size,
        size,
        test_share=share or 1 / size,
        tests_each_row=share is None,
        findings=(duplicate_splits_finding(int(is_copy.sum())),) if is_copy.any() else (),
    )
    return design, scores[~is_copy]


def _infer_n_folds(keys: pd.DataFrame) -> int | None:
    """Return the folds per repeat, if the keys show it. Folds 0 to 9 alone may be two repeats of five."""
    if not (columns := fold_columns(keys)) or find_columns_by_values(keys, RANDOM_SPLIT_LABEL):
        return None
    labels = keys[columns[0]].astype(str)
    folds = labels.str.extract(FOLD_LABEL)[0].fillna(labels)
    counts = folds.value_counts()
    if counts.nunique() > 1:
        raise InputError(f"Some folds in {columns[0]!r} have more scores than others. Give whole repeats.")
    if counts.iloc[0] > 1 or (columns[0] in ("Resample", "id") and not folds.equals(labels)):
        return len(counts)
    # Folds that are numbered right through the repeats.
    sizes = [keys[name].value_counts() for name in repeat_columns(keys)]
    return int(sizes[0].iloc[0]) if sizes and sizes[0].nunique() == 1 and sizes[0].iloc[0] > 1 else None


def _compare_halves(table: pd.DataFrame, source: Source, settings: ScoresSettings) -> ScoreComparison:
    """Repeat the verdict of the `compare` run that saved the table, by default in that run's metric."""
    design, decided, scores = read_halves(table)
    if settings.test_share or settings.dataset or settings.folds not in (None, design.n_folds):
        raise InputError(f"The table shows {design.phrase}. Leave out `folds`, `test_share` and `dataset`.")
    names, models = list(scores.columns.unique(0)), list(scores.columns.unique(1))
    name = choose_metric(names, settings.metric or names[0])
    measure = decided if name == decided.name else find_metric(name, settings.higher_is_better)
    metrics = {own: METRICS[own] for own in names if own in METRICS} | {name: measure}
    models = match_all("model", settings.models, models) or models
    is_default = settings.metric is None and name == "auc"
    criteria = Criteria(
        None if is_default else name, _match_reference(settings, models), settings.margin, metrics
    )
    return _compare_folds(design, scores.reindex(columns=models, level=1), criteria, source)


def _compare_folds(
    design: CrossValidation, scores: pd.DataFrame, criteria: Criteria, source: Source
) -> ScoreComparison:
    """Compare models by `scores`, with a row for each fold and a column for each metric and model."""
    models = list(scores.columns.unique(1))
    by_fold = {
        (model, metric): scores[metric][model].to_numpy() for model in models for metric in criteria.metrics
    }
    verdicts = judge_models(FoldScores(design, criteria.scoring, by_fold), design, models, criteria)
    table = verdicts.fold_scores[verdicts.metric].unstack("model")[models].rename_axis(columns=None)
    return ScoreComparison(**vars(verdicts), table=table, source=source)


def _match_reference(settings: ScoresSettings, models: list[str]) -> str | None:
    return None if settings.reference is None else match("reference model", settings.reference, models)


def compare_datasets(
    table: pd.DataFrame, measure: Metric, criteria: Criteria, source: Source | None = None
) -> ScoreComparison:
    """Compare two or more models (columns) across two or more data sets (rows)."""
    design = ManyDatasets.from_counts(len(table), len(pairs_of(list(table), criteria.reference)))
    verdicts = judge_models(DatasetScores(design, table, measure), design, list(table), criteria)
    table = table.rename_axis(index="Data set", columns=None)
    by_dataset = table.unstack().rename_axis(["model", "dataset"]).to_frame(measure.name)
    test = friedman(table, higher_is_better=measure.higher_is_better)
    verdicts = replace(verdicts, fold_scores=by_dataset)
    return ScoreComparison(**vars(verdicts), table=table, friedman=test, source=source)
