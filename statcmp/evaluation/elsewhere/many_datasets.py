"""Methods that were scored on several independent data sets."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from statcmp.data.names import counted
from statcmp.evaluation.engine.designs.base import Cite, Design
from statcmp.evaluation.engine.evidence import Pair, PairedTest
from statcmp.findings import Finding, Severity
from statcmp.stats.bounded import on_logit_scale
from statcmp.stats.metrics import Metric
from statcmp.stats.paired_cv import corrected_t
from statcmp.stats.results import Difference, Estimate
from statcmp.stats.signed_ranks import signed_ranks
from statcmp.stats.simultaneous import ALPHA

WILCOXON = PairedTest(
    "wilcoxon",
    "Wilcoxon's signed-rank test",
    ("wilcoxon", "demsar"),
    note="A difference is the typical one over data sets (Hodges and Lehmann's), not that of the means.",
)


@dataclass(frozen=True)
class ManyDatasets(Design):
    """Its "folds" are the data sets."""

    name: ClassVar[str] = "datasets"
    unit: ClassVar[str] = "data sets"

    @classmethod
    def of(cls, n_datasets: int, n_pairs: int) -> Self:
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
