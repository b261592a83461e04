"""Repeated cross-validation with the corrected resampled t test, and 5x2 cross-validation with its tests."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from statcmp.data.units import Units
from statcmp.errors import InputError
from statcmp.evaluation.designs import base
from statcmp.evaluation.designs.base import (
    MAX_ATTEMPTS,
    MIN_UNITS_FOR_VERDICT,
    Cite,
    Design,
    Pair,
    PairedTest,
    Scoring,
)
from statcmp.evaluation.engine.predictions import Predictions
from statcmp.stats import paired_cv
from statcmp.stats.bootstrap import class_df, multinomial_variance, variance_from_class_shares
from statcmp.stats.metrics import Metric
from statcmp.stats.results import Difference, Estimate, on_logit_scale
from statcmp.stats.samples import Folds, mean_of_known, ratio

MAX_FOLDS = 10
MAX_REPEATS = 10
TRAINING_ROWS = "training_rows"  # saved where the folds' test rows do not show it
TOO_HIGH_IN_SMALL_FOLDS = ("average_precision",)
REPEATS = 5


def repeats_for(n_units: int) -> int:
    """Choose the number of repeats. They average out a split's luck, which matters less on large tables."""
    return min(max(20_000 // n_units, 1), MAX_REPEATS)


@dataclass(frozen=True)
class CrossValidation(Design):
    """Repeated k-fold cross-validation, judged by the corrected resampled t test."""

    name: ClassVar[str] = "corrected_t"
    test: ClassVar[PairedTest] = PairedTest(
        name, "the corrected resampled t test", ("nadeau", "bouckaert"), false_winners="1 in 6"
    )
    shows_corrected_t: ClassVar[bool] = True  # with its Bayesian reading

    _: KW_ONLY
    given_by: str = ""  # the user's splitter or column, if statcmp did not make the folds
    tests_each_row: bool = True  # once a repeat

    @classmethod
    def make(
        cls, y: np.ndarray, clusters: np.ndarray | None, seed: int, folds: int | None, repeats: int | None
    ) -> Self:
        """Draw stratified folds. By default their number, and that of the repeats, suit the table's size."""
        units, rows = Units.from_outcome(y, clusters), np.arange(len(y))
        rng = np.random.default_rng(seed).spawn(1)[0]
        samples = [(rows, units)] * (repeats or repeats_for(len(units.strata)))
        partitions = base.partition_samples(samples, y, folds or MAX_FOLDS, rng)
        if not partitions:
            raise base.cannot_split()
        if (n_folds := int(partitions[0].max()) + 1) < (folds or 0):
            raise InputError(
                f"Every fold must hold every class, which allows {n_folds} `folds` here, not {folds}."
            )
        partitions = base.distinct_partitions(partitions)
        main = base.folds_from_partitions([rows] * len(partitions), partitions, rng)
        return cls(tuple(main), len(partitions), n_folds).with_test_folds(y, clusters, seed)

    def with_test_folds(self, y: np.ndarray, clusters: np.ndarray | None, seed: int) -> Self:
        """Finish a design that has its main folds: check the units, and add any folds its test needs."""
        if Units.from_outcome(y, clusters).per_class.min() < MIN_UNITS_FOR_VERDICT:
            return replace(self, too_few_units=True)
        return self

    def first_repeats(self, most_repeats: int, most_halvings: int = 0) -> Self:
        """Keep only the first `most_repeats` repeats."""
        n_repeats = min(self.n_repeats, most_repeats)
        return replace(self, folds=self.folds[: n_repeats * self.n_folds], n_repeats=n_repeats)

    def paired_test(self, by_fold: np.ndarray) -> Difference:
        """Test that the mean of one value for each fold is zero."""
        return self.corrected_t(by_fold)

    def test_pair(self, scores_a: np.ndarray, scores_b: np.ndarray, metric: Metric) -> Difference:
        """Test the difference between two models' scores in the folds."""
        return self.paired_test(scores_a - scores_b)

    def on_test_scale(self, by_fold: np.ndarray, metric: Metric) -> np.ndarray:
        """Transform one model's scores to the scale on which pairs are tested."""
        return by_fold

    def score_with_error(self, by_fold: np.ndarray, from_shares: float) -> Difference:
        """Estimate a model's mean score. `from_shares` is the variance that stratified folds hide."""
        return self.corrected_t(by_fold).with_more_variance(from_shares, np.inf)

    def fold_variance(self, by_fold: np.ndarray) -> float:
        """Return the variance that sampling the table's rows gives a fixed model's mean score."""
        return float(by_fold[: self.n_main].var(ddof=1) * self.test_train_ratio)

    def mean_with(self, by_fold: np.ndarray, variance: float, df: float) -> Difference:
        """Give the mean score this variance, plus that between splits if they leave rows untested."""
        main = by_fold[: self.n_main]
        mean = Difference.from_t(main.mean(), np.sqrt(variance), df)
        if self.tests_each_row or np.isnan(variance):
            return mean
        return mean.with_more_variance(main.var(ddof=1) / self.n_distinct, self.n_distinct - 1)

    def deviations(self, by_fold: np.ndarray) -> np.ndarray | None:
        """Return draws of the error of the mean of `by_fold`, up to a factor."""
        return self.about_the_mean(by_fold)

    def about_the_mean(self, by_fold: np.ndarray) -> np.ndarray:
        return by_fold[: self.n_main] - by_fold[: self.n_main].mean()

    def runs(self, by_fold: np.ndarray) -> list[np.ndarray]:
        """Arrange the folds' values in arrays whose rows are each averaged into one estimate."""
        return [by_fold[None]]

    def corrected_t(self, by_fold: np.ndarray) -> Difference:
        main = by_fold[: self.n_main]
        return paired_cv.corrected_t(main, test_train_ratio=self.test_train_ratio, n_distinct=self.n_distinct)

    @cached_property
    def test_train_ratio(self) -> float:
        main = self.folds[: self.n_main]
        return sum(len(fold.test) for fold in main) / sum(len(fold.train) for fold in main)

    @cached_property
    def n_distinct(self) -> int:
        """The number of main folds whose test sets differ."""
        return len({np.sort(fold.test).tobytes() for fold in self.folds[: self.n_main]})

    def evidence(self, predictions: Predictions, scoring: Scoring) -> CrossValidated:
        return CrossValidated(self, scoring, predictions=predictions)

    @property
    def size(self) -> float:
        return len(self.folds[0].train) + len(self.folds[0].test)

    @property
    def phrase(self) -> str:
        if not self.tests_each_row:
            return f"{self.n_main} splits"
        repeats = f"{self.n_repeats} repeats of " if self.n_repeats > 1 else ""
        return f"{repeats}{self.n_folds}-fold cross-validation"

    def describe_splits(self, cite: Cite) -> Iterator[str]:
        origin = f"given by {self.given_by}" if self.given_by else "stratified by outcome"
        yield f"All models shared {self.phrase}, {origin}, and scores were averaged over folds."
        if self.n_distinct < self.n_main:
            yield f"Only {self.n_distinct} of the {self.n_main} folds differed, and none counted twice."

    def describe_variances(self, cite: Cite, predictions: Predictions) -> Iterator[str]:
        yield from self.describe_test(cite)
        if any(output.kind != "labels" for output in predictions.models.values()):
            yield (
                "Average precision is too high in small folds, so its interval was extended downwards, by "
                "the ratio of its value over all rows to its mean over folds."
            )

    def describe_test(self, cite: Cite) -> Iterator[str]:
        yield (
            f"The variance of each model's own score was the corrected resampled one {cite('nadeau')}, plus "
            "what the sampling of the classes' shares adds."
        )

    def saved_columns(self) -> dict[str, np.ndarray]:
        if self.tests_each_row:
            return {}
        return {TRAINING_ROWS: np.array([len(fold.train) for fold in self.folds])}

    @property
    def is_k_fold(self) -> bool:
        return self.tests_each_row and self.gives_verdicts

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"given_by": self.given_by or None}


@dataclass(frozen=True)
class FoldScores:
    """The evidence of cross-validation, read from each model's scores in the folds."""

    plan: CrossValidation
    scoring: Scoring = field(default_factory=Scoring)
    scores: dict[tuple[str, str], np.ndarray] = field(default_factory=dict, repr=False)  # by model and metric

    def test_for(self, metric: str) -> PairedTest:
        return self.plan.test

    def by_fold(self, model: str, metric: str) -> np.ndarray:
        return self.scores[model, metric]

    def estimate(self, model: str, metric: str) -> Estimate:
        scores = self._filled_scores(model, metric)
        if not self.plan.gives_verdicts or np.isnan(scores[0]):
            return Estimate(float(scores[: self.plan.n_main].mean()))
        return on_logit_scale(self._with_error(scores, model, metric), self.scoring.metrics[metric].range)

    def differences(self, model_a: str, model_b: str, metric: str) -> np.ndarray:
        return self._filled_scores(model_a, metric) - self._filled_scores(model_b, metric)

    def difference(self, model_a: str, model_b: str, metric: str) -> Difference:
        a, b = self._filled_scores(model_a, metric), self._filled_scores(model_b, metric)
        if not self.plan.gives_verdicts:
            return Difference.from_t((a - b)[: self.plan.n_main].mean(), np.nan, np.nan)
        return self.plan.test_pair(a, b, self.scoring.metrics[metric])

    def deviations(self, pairs: Sequence[Pair], metric: str) -> np.ndarray | None:
        if not (pairs and self.plan.gives_verdicts):
            return None
        models, measure = {model for pair in pairs for model in pair}, self.scoring.metrics[metric]
        scaled = {
            model: self.plan.on_test_scale(self._filled_scores(model, metric), measure) for model in models
        }
        columns: list[Any] = [self.plan.deviations(scaled[a] - scaled[b]) for a, b in pairs]
        return None if columns[0] is None else np.column_stack(columns)

    def _with_error(self, scores: np.ndarray, model: str, metric: str) -> Difference:
        return self.plan.score_with_error(scores, 0.0)

    def _filled_scores(self, model: str, metric: str) -> np.ndarray:
        """Give a fold without a score its cross-validation's mean, which leaves that mean as it is.

        A subgroup may lack events in a fold, and a model may predict none there, which leaves no PPV. The
        other folds move out from the mean, so that their spread still gives its variance.
        """
        filled = []
        for scores in self.plan.runs(self.by_fold(model, metric)):
            is_known, means = ~np.isnan(scores), mean_of_known(scores)[:, None]
            spread = means + ratio(np.nan_to_num(scores - means), is_known.mean(axis=1, keepdims=True))
            filled.append(np.where(is_known.all(axis=1, keepdims=True), scores, spread).ravel())
        return np.concatenate(filled)


@dataclass(frozen=True, kw_only=True)
class CrossValidated(FoldScores):
    """The evidence of cross-validation, whose fold scores are computed from predictions on demand."""

    predictions: Predictions

    def within(self, keep: np.ndarray) -> CrossValidated:
        return replace(self, predictions=self.predictions.where(keep), scores={})

    def by_fold(self, model: str, metric: str) -> np.ndarray:
        if (model, metric) not in self.scores:
            output = self.predictions.models[model]
            self.scores[model, metric] = output.score(self.scoring.metrics[metric], self._folds[model])
        return self.scores[model, metric]

    def estimate(self, model: str, metric: str) -> Estimate:
        score = super().estimate(model, metric)
        if metric not in TOO_HIGH_IN_SMALL_FOLDS or np.isnan(score.low):
            return score
        # The mean over folds is what scikit-learn gives, but the interval must hold a large test set's value.
        pooled = Folds(self._each_row_once.predicted(model, by_fold=False), self.scoring.threshold, 1)
        return replace(
            score, low=score.low * min(self.scoring.metrics[metric].compute(pooled)[0] / score.estimate, 1)
        )

    def _with_error(self, scores: np.ndarray, model: str, metric: str) -> Difference:
        measure, per_class = self.scoring.metrics[metric], self._units_per_class
        rows = self._each_row_once.predicted(model, by_fold=False)
        from_shares = variance_from_class_shares(measure, rows, self.scoring.threshold, per_class)
        if self.scoring.for_final_model and measure.needs == "labels":
            # Another study would move the model's risks against the threshold, but this model is now fixed.
            # The folds may agree by chance, so their variance has a floor.
            least = multinomial_variance(measure, rows, self.scoring.threshold, self._each_row_once.units)
            variance = max(self.plan.fold_variance(scores) + from_shares, least)
            score = self.plan.mean_with(scores, variance, self.plan.n_distinct - 1)
        else:
            score = self.plan.score_with_error(scores, from_shares)
        return replace(score, df=min(score.df, class_df(per_class)))

    @cached_property
    def _folds(self) -> dict[str, Folds]:
        stored, n_folds = self.predictions, len(self.plan.folds)
        return {m: Folds(stored.predicted(m), self.scoring.threshold, n_folds) for m in stored.models}

    @cached_property
    def _units_per_class(self) -> np.ndarray:
        return Units.from_outcome(self._each_row_once.y, self._each_row_once.clusters).per_class

    @cached_property
    def _each_row_once(self) -> Predictions:
        in_main = np.flatnonzero(self.predictions.folds < self.plan.n_main)
        return self.predictions.where(
            in_main[np.unique(self.predictions.rows[in_main], return_index=True)[1]]
        )


@dataclass(frozen=True)
class FiveByTwoT(CrossValidation):
    """Five repeats of two-fold cross-validation, judged by Dietterich's t test."""

    name: ClassVar[str] = "5x2cv_t"
    test: ClassVar[PairedTest] = PairedTest(
        name,
        "the 5×2cv t test",
        ("dietterich",),
        "This test, and so the difference shown, uses the first of the ten splits only.",
        false_winners="2 in 5",
    )
    shows_corrected_t: ClassVar[bool] = False

    @classmethod
    def make(
        cls, y: np.ndarray, clusters: np.ndarray | None, seed: int, folds: int | None, repeats: int | None
    ) -> Self:
        design = super().make(y, clusters, seed, 2, REPEATS)
        if design.n_repeats < REPEATS:  # some were the same
            design = super().make(y, clusters, seed, 2, MAX_ATTEMPTS).first_repeats(REPEATS)
        return design if design.n_repeats == REPEATS else replace(design, too_few_units=True)

    def paired_test(self, by_fold: np.ndarray) -> Difference:
        return paired_cv.five_by_two_t(by_fold.reshape(REPEATS, 2))

    def deviations(self, by_fold: np.ndarray) -> None:
        return None


@dataclass(frozen=True)
class FiveByTwoF(FiveByTwoT):
    """Five repeats of two-fold cross-validation, judged by Alpaydin's F test."""

    name: ClassVar[str] = "5x2cv_f"
    test: ClassVar[PairedTest] = PairedTest(name, "the 5×2cv F test", ("alpaydin",), false_winners="2 in 3")

    def paired_test(self, by_fold: np.ndarray) -> Difference:
        return paired_cv.five_by_two_f(by_fold.reshape(REPEATS, 2))
