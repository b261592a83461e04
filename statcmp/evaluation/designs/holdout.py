"""Models that are fitted once and judged on rows that none of them has seen."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from statcmp import stats
from statcmp.data.units import Units
from statcmp.evaluation.designs import base
from statcmp.evaluation.designs.base import MIN_UNITS_FOR_VERDICT, Cite, Design, Pair, PairedTest, Scoring
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.models.folds import Fold
from statcmp.stats import Difference, Estimate
from statcmp.stats.bootstrap import resample
from statcmp.stats.inputs import units_of
from statcmp.stats.samples import Folds

HELD_OUT_SHARE = 0.3

MCNEMAR = PairedTest("mcnemar", "McNemar's test", ("mcnemar",))
DELONG = PairedTest("delong", "DeLong's test, referred to t", ("delong", "brunner"))
BOOTSTRAP = PairedTest("bootstrap", "a paired bootstrap", ("efron",))
FOR_CLUSTERS = {MCNEMAR: "obuchowski", DELONG: "obuchowski_auc"}


def resamples_for(n_rows: int) -> int:
    """Choose the number of bootstrap resamples. 400 already give a standard error to within 4%."""
    return min(max(20_000_000 // n_rows, 400), 2000)


def units_per_class(y: np.ndarray, clusters: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """Count the independent units among `rows` that hold each class."""
    counts = Units.among(rows, y, clusters).per_class if len(rows) else np.zeros(0, int)
    return np.pad(counts, (0, y.max() + 1 - len(counts)))


@dataclass(frozen=True)
class SavedTestSet(Design):
    """One test set of saved predictions. Its subclasses are the test sets that statcmp fits models for."""

    name: ClassVar[str] = "saved"
    unit: ClassVar[str] = "test rows"
    article: ClassVar[str] = "one"

    @classmethod
    def on(cls, fold: Fold, y: np.ndarray, clusters: np.ndarray | None, **more: Any) -> Self:
        """Make the design from its one fold, and note whether a class has too few units for a verdict."""
        is_small = units_per_class(y, clusters, fold.test).min() < MIN_UNITS_FOR_VERDICT
        return cls((fold,), too_few_units=bool(is_small), **more)

    @property
    def size(self) -> float:
        return len(self.folds[0].test)

    @property
    def phrase(self) -> str:
        return f"{self.article} test set (n = {len(self.folds[0].test):,})"

    def evidence(self, predictions: Predictions, scoring: Scoring) -> OneTestSet:
        return OneTestSet(predictions, scoring, self.too_few_units)

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        yield from ()

    def describe_variances(self, cite: Cite, predictions: Predictions) -> Iterator[str]:
        source = ""
        if predictions.is_binary and any(output.kind != "labels" for output in predictions.models.values()):
            source = f"DeLong's method {cite('delong')} for the AUC and otherwise from "
        source += f"{resamples_for(len(predictions.y)):,} bootstrap resamples {cite('efron')}"
        yield f"The variance of each model's own score came from {source}."
        yield "The tests compare these fitted models, not the methods that made them."


@dataclass(frozen=True)
class External(SavedTestSet):
    """A second table as the test set, for models fitted to all rows of the first."""

    name: ClassVar[str] = "external"
    article: ClassVar[str] = "an external"

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        yield f"All models were fitted once, to all these rows, and assessed on {self.phrase}."


@dataclass(frozen=True)
class Holdout(SavedTestSet):
    """A part of the table as the test set, for models fitted to the rest."""

    name: ClassVar[str] = "holdout"
    article: ClassVar[str] = "a held-out"

    _: KW_ONLY
    chosen: str = "drawn at random within each class"

    @classmethod
    def make(
        cls, y: np.ndarray, clusters: np.ndarray | None, seed: int, folds: int | None, repeats: int | None
    ) -> Self:
        units, rng = Units.from_outcome(y, clusters), np.random.default_rng(seed).spawn(1)[0]
        for _ in range(base.MAX_ATTEMPTS):
            held = units.hold_out(HELD_OUT_SHARE, rng)
            if base.has_every_class(held, 2, y, y.max() + 1):
                fold = Fold(np.flatnonzero(~held), np.flatnonzero(held), int(rng.integers(2**31)))
                return cls.on(fold, y, clusters)
        raise base.cannot_split()

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        yield (
            f"All models were fitted once, to the same {len(self.folds[0].train):,} rows, "
            f"and assessed on {self.phrase}, {self.chosen}."
        )


@dataclass(frozen=True)
class OneTestSet:
    """The evidence of one test set: DeLong's test, McNemar's test or the bootstrap, as suits the metric."""

    predictions: Predictions
    scoring: Scoring = field(default_factory=Scoring)
    too_few_units: bool = False
    n_resamples: int | None = None

    def within(self, keep: np.ndarray) -> OneTestSet:
        return replace(self, predictions=self.predictions.where(keep))

    def test_for(self, metric: str) -> PairedTest:
        test = self._test(metric)
        if not self.predictions.needs_robust_variance or test not in FOR_CLUSTERS:
            return test
        return replace(test, sources=(*test.sources, FOR_CLUSTERS[test]))

    def by_fold(self, model: str, metric: str) -> np.ndarray:
        return self.predictions.models[model].score(self.scoring.metrics[metric], self._rows[model])

    def score(self, model: str, metric: str) -> float:
        return float(self.by_fold(model, metric)[0])

    def estimate(self, model: str, metric: str) -> Estimate:
        score = self.score(model, metric)
        if self.too_few_units or np.isnan(score):
            return Estimate(score)
        if self._test(metric) == DELONG:
            y, risks = self.predictions.y, self.predictions.models[model].values[:, 1]
            return stats.auc_interval(y, risks, **self._sampling(), logit_scale=True, welch=True)
        return self._bootstrap.estimate(model, metric)

    def difference(self, model_a: str, model_b: str, metric: str) -> Difference:
        gap = self.score(model_a, metric) - self.score(model_b, metric)
        if self.too_few_units or np.isnan(gap):
            return Difference.from_t(gap, np.nan, np.nan)
        y, a, b = self.predictions.y, self.predictions.models[model_a], self.predictions.models[model_b]
        if self._test(metric) == BOOTSTRAP:
            return self._bootstrap.difference(model_a, model_b, metric)
        if self._test(metric) == DELONG:
            return stats.delong(y, a.values[:, 1], b.values[:, 1], **self._sampling(), welch=True)
        rows = {"accuracy": y >= 0, "sensitivity": y == 1, "specificity": y == 0}[metric]
        return stats.mcnemar(y[rows], a.labels[rows], b.labels[rows], **self._sampling(rows))

    def deviations(self, pairs: Sequence[Pair], metric: str) -> None:
        return None

    def cochran_q(self) -> stats.paired_labels.CochranQ:
        labels = [output.labels for output in self.predictions.models.values()]
        return stats.cochran_q(self.predictions.y, labels, **self._sampling())

    def _test(self, metric: str) -> PairedTest:
        is_binary = self.predictions.is_binary
        if metric == "accuracy" or (is_binary and metric in ("sensitivity", "specificity")):
            return MCNEMAR
        return DELONG if is_binary and metric == "auc" else BOOTSTRAP

    @cached_property
    def _rows(self) -> dict[str, Folds]:
        stored = self.predictions
        return {
            m: Folds(stored.predicted(m, by_fold=False), self.scoring.threshold, 1) for m in stored.models
        }

    def _sampling(self, rows: np.ndarray | slice = slice(None)) -> dict[str, Any]:
        """Return the clusters and weights of these rows, as keywords for the tests of `stats`."""
        given = {"clusters": self.predictions.clusters, "weights": self.predictions.weights}
        return {name: values[rows] for name, values in given.items() if values is not None}

    @cached_property
    def _bootstrap(self) -> stats.Bootstrap:
        n_rows, scoring = len(self.predictions.y), self.scoring
        wanted = [metric for name, metric in scoring.metrics.items() if self._test(name) != DELONG]
        metrics = {
            name: list(filter(output.gives, wanted)) for name, output in self.predictions.models.items()
        }
        predicted = {name: rows.predicted for name, rows in self._rows.items()}
        units = units_of(self.predictions.clusters, n_rows)
        n_resamples = self.n_resamples or resamples_for(n_rows)
        return resample(predicted, metrics, units, scoring.threshold, n_resamples, scoring.seed)
