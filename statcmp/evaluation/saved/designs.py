"""The designs behind saved results: cross-validation with predictions or scores alone, and many data sets."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from statcmp.data.dataset import Dataset
from statcmp.data.names import as_text, counted
from statcmp.errors import InputError
from statcmp.evaluation.designs.base import Cite, Design, Pair, PairedTest
from statcmp.evaluation.designs.cross_validation import TRAINING_ROWS, CrossValidation
from statcmp.evaluation.designs.holdout import SavedTestSet
from statcmp.evaluation.designs.own_splits import MAX_SPLITS, Unjudged, design_of
from statcmp.evaluation.designs.sites import HELD_OUT_SITE, Sites
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.evaluation.parameters.scores import ScoresSettings
from statcmp.evaluation.saved import conventions as usual
from statcmp.evaluation.saved.score_table import ScoreTable
from statcmp.findings import Finding, Severity
from statcmp.models.folds import Fold
from statcmp.stats.decisions import ALPHA
from statcmp.stats.many_tables import signed_ranks
from statcmp.stats.metrics import Metric
from statcmp.stats.paired_cv import corrected_t
from statcmp.stats.results import Difference, Estimate, on_logit_scale

MIN_ROWS_PER_FOLD = 3
SAVE_FOLDS = "Save the `row` and `fold` of a stratified cross-validation, or let `compare` fit the models."
WILCOXON = PairedTest(
    "wilcoxon",
    "Wilcoxon's signed-rank test",
    ("wilcoxon", "demsar"),
    note="A difference is the typical one over data sets (Hodges and Lehmann's), not that of the means.",
)
OUT_OF_BAG_SHARE = 0.368
LARGEST_TEST_SHARE = 0.55


@dataclass(frozen=True)
class PooledFits(Unjudged):
    """Each "fold" holds every row, so it pools many fits, or refits on one training set."""

    @property
    def phrase(self) -> str:
        return f"{counted(self.n_folds, 'set')} of predictions for the same {self.size:,} rows"

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        yield f"Scores were averaged over {self.phrase}."


@dataclass(frozen=True, kw_only=True)
class PartlyTested(CrossValidation):
    """Random splits of `n_rows`, some of which no split tested."""

    n_rows: int

    @cached_property
    def test_train_ratio(self) -> float:
        n_test = float(np.mean([len(fold.test) for fold in self.folds]))
        return n_test / (self.n_rows - n_test)

    @property
    def size(self) -> float:
        return self.n_rows


def saved_design(dataset: Dataset, saved: Predictions, stated: pd.DataFrame) -> tuple[Design, Predictions]:
    """The design that the saved splits allow, and the predictions of those that count.

    `stated` has a row for each split. Unless it says otherwise, each trained on all the rows that it did
    not test.
    """
    rows, n_splits = np.arange(len(dataset.y)), int(saved.folds[-1]) + 1
    if n_splits == 1:
        return SavedTestSet.on(Fold(rows[:0], rows, 0), dataset.y, dataset.clusters), saved
    if HELD_OUT_SITE in stated and saved.times_tested == 1:
        sites = Sites.on(saved.folds[np.argsort(saved.rows)], dataset.y, dataset.clusters, 0)
        return replace(sites, sites=tuple(map(as_text, stated[HELD_OUT_SITE])), column=HELD_OUT_SITE), saved
    if saved.times_tested == n_splits:
        cause = "Every repeat holds every row, so their spread shows nothing of the luck of the sample."
        return _pooled(rows, n_splits, cause), saved
    if saved.times_tested == 1 and (n_splits * MIN_ROWS_PER_FOLD > len(rows) or n_splits > MAX_SPLITS):
        cause = "The folds are too small to be scored, as in leave-one-out, and were pooled."
        return _pooled(rows, 1, cause), replace(saved, folds=np.zeros_like(rows))
    if n_splits > MAX_SPLITS:
        raise InputError(f"The table holds {n_splits:,} splits. Keep at most {MAX_SPLITS:,}.")
    tests = np.split(saved.rows, np.flatnonzero(np.diff(saved.folds)) + 1)
    splits = [(np.delete(rows, test), test) for test in tests]
    design = design_of(splits, dataset, "the saved table", CrossValidation, 0)
    if TRAINING_ROWS in stated.select_dtypes("number") and isinstance(design, CrossValidation):
        design = _with_training_sizes(design, stated[TRAINING_ROWS].to_numpy(), np.bincount(saved.folds))
    findings = [replace(finding, remedy=SAVE_FOLDS) for finding in design.findings]
    if len(design.folds) < n_splits:
        findings.append(repeated_splits(n_splits - len(design.folds)))
    lines: dict[bytes, np.ndarray] = {}  # those of the first split that tests these rows
    for at, test in enumerate(tests):
        lines.setdefault(test.tobytes(), np.flatnonzero(saved.folds == at))
    kept = [lines[fold.test.tobytes()] for fold in design.folds]
    folds = np.repeat(np.arange(len(kept)), list(map(len, kept)))
    return replace(design, findings=tuple(findings)), replace(saved.where(np.concatenate(kept)), folds=folds)


def _with_training_sizes(design: CrossValidation, n_train: np.ndarray, n_test: np.ndarray) -> Design:
    """The design of splits whose table may lack the rows that none of them tested."""
    sizes = (design.folds, 1, design.n_main)
    traits: dict[str, Any] = {"given_by": design.given_by, "tests_each_row": False}
    if np.ptp(n_train + n_test):
        finding = _no_valid_test("The splits did not train on just the rows that they did not test.")
        return Unjudged(*sizes, **traits, findings=(finding,))
    if not design.gives_verdicts:
        return design
    return PartlyTested(*sizes, **traits, n_rows=int(n_train[0] + n_test[0]))


def _no_valid_test(cause: str) -> Finding:
    message = f"{cause} No test has a known error rate there, so there is no verdict."
    return Finding("no_valid_test", message, SAVE_FOLDS, Severity.CRITICAL)


def _pooled(rows: np.ndarray, n_sets: int, cause: str) -> PooledFits:
    return PooledFits((Fold(rows[:0], rows, 0),) * n_sets, 1, n_sets, findings=(_no_valid_test(cause),))


def repeated_splits(n_splits: int) -> Finding:
    message = f"Left out as copies of earlier splits, so as not to count twice: {counted(n_splits, 'split')}."
    return Finding("repeated_splits", message, "Give each repeat a seed of its own.")


@dataclass(frozen=True)
class ManyDatasets(Design):
    """Its "folds" are the data sets."""

    name: ClassVar[str] = "datasets"
    unit: ClassVar[str] = "data sets"

    @classmethod
    def from_counts(cls, n_datasets: int, n_pairs: int) -> Self:
        # A method that wins on every one of n data sets has p = 2/2^n.
        fewest = math.floor(math.log2(2 * n_pairs / ALPHA)) + 1
        if n_datasets >= fewest:
            return cls((), 1, n_datasets)
        finding = Finding(
            "too_few_datasets",
            f"With {counted(n_pairs, 'pair')} of models, a verdict takes at least {fewest} data sets, and "
            f"there are {n_datasets}: even a win on all of them could be chance.",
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
    plan: ManyDatasets
    scores: pd.DataFrame  # data sets by models
    measure: Metric

    def test_for(self, metric: str) -> PairedTest:
        return WILCOXON

    def by_fold(self, model: str, metric: str) -> np.ndarray:
        return self.scores[model].to_numpy()

    def estimate(self, model: str, metric: str) -> Estimate:
        """The mean, with Student's interval."""
        return on_logit_scale(corrected_t(self.scores[model], test_train_ratio=0), self.measure.range)

    def difference(self, model_a: str, model_b: str, metric: str) -> Difference:
        result = signed_ranks(self.scores[model_a] - self.scores[model_b])
        return result if self.plan.gives_verdicts else Difference.from_t(result.difference, np.nan, np.nan)

    def deviations(self, pairs: Sequence[Pair], metric: str) -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class ScoredFolds(CrossValidation):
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
            f"The scores had been computed elsewhere, on {self.phrase}{share}. The models were taken to have "
            "shared those splits."
        )

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"test_share": self.test_share}


def scored_folds(read: ScoreTable, settings: ScoresSettings) -> tuple[ScoredFolds, pd.DataFrame]:
    """The design, and the scores less any repeat that is a copy of an earlier one."""
    scores, keys = read.scores, read.keys
    if read.design not in (None, usual.K_FOLD):
        raise InputError(
            f"These scores come from {read.design}, and cannot be judged without the rows behind them. "
            "Give that run's predictions.csv to `compare_predictions`."
        )
    evident = keys["fold"].nunique() if read.design and "fold" in keys else _evident_folds(keys)
    if evident and (settings.test_share or settings.folds not in (None, evident)):
        raise InputError(
            f"The table shows {evident} folds in each repeat. Leave out `folds` and `test_share`."
        )
    n_folds, share = evident or settings.folds, settings.test_share
    if n_folds is None and share is None:
        if not usual.labelled(keys, re.compile(r"Bootstrap\d+")):
            raise InputError(
                f"Say what the {len(scores):,} scores of each model are, since the test depends on it: "
                "`folds`, the number in each repeat of a cross-validation; `test_share`, for repeated random "
                "splits; or `dataset`, the column that names separate data sets (or 'rows' if none does)."
            )
        share = OUT_OF_BAG_SHARE
    if share and share > LARGEST_TEST_SHARE:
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
        findings=(repeated_splits(int(is_copy.sum())),) if is_copy.any() else (),
    )
    return design, scores[~is_copy]


def _evident_folds(keys: pd.DataFrame) -> int | None:
    """Ten folds numbered 0 to 9 show nothing: they may be two repeats of five."""
    if not (columns := usual.fold_columns(keys)) or usual.labelled(keys, usual.RANDOM_SPLIT_LABEL):
        return None
    labels = keys[columns[0]].astype(str)
    folds = labels.str.extract(usual.FOLD_LABEL)[0].fillna(labels)
    counts = folds.value_counts()
    if counts.nunique() > 1:
        raise InputError(f"Some folds in {columns[0]!r} have more scores than others. Give whole repeats.")
    if counts.iloc[0] > 1 or (columns[0] in ("Resample", "id") and not folds.equals(labels)):
        return len(counts)
    # Folds that are numbered right through the repeats.
    sizes = [keys[name].value_counts() for name in usual.repeat_columns(keys)]
    return int(sizes[0].iloc[0]) if sizes and sizes[0].nunique() == 1 and sizes[0].iloc[0] > 1 else None
