"""The default design: cross-validation on all rows, and inside disjoint halves to show how studies vary."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from statcmp.data.units import Units
from statcmp.evaluation.designs import base
from statcmp.evaluation.designs.base import Cite, PairedTest
from statcmp.evaluation.designs.cross_validation import CrossValidation
from statcmp.stats.bootstrap import class_df
from statcmp.stats.metrics import Metric
from statcmp.stats.paired_cv import LossRatio
from statcmp.stats.results import Difference, welch_df

MAX_HALF_FOLDS = 5


def halvings_for(n_units: int) -> int:
    """Choose the number of halvings. Fewer cost a little power and no validity, since the df fall too."""
    return 20 if n_units <= 5_000 else 10


@dataclass(frozen=True)
class SplitHalf(CrossValidation):
    """Repeated cross-validation with further ones inside halves, judged by the split-half t test.

    After the main folds come, for each halving, the `n_half_folds` of its first half and those of its second.
    """

    name: ClassVar[str] = "split_half"
    test: ClassVar[PairedTest] = PairedTest(name, "the split-half t test")

    _: KW_ONLY
    n_halvings: int = 0
    n_half_folds: int = 0
    data_df: float = np.inf  # the degrees of freedom that the table's units can give a variance

    def with_test_folds(self, y: np.ndarray, clusters: np.ndarray | None, seed: int) -> Self:
        if (checked := super().with_test_folds(y, clusters, seed)).too_few_units:
            return checked
        # A stream of their own keeps the main folds the same whether or not halves follow.
        units, rng = Units.from_outcome(y, clusters), np.random.default_rng(seed).spawn(2)[1]
        drawn = [_cut_in_two(units, y, rng) for _ in range(halvings_for(len(units.strata)))]
        cuts = base.distinct_partitions([cut for cut in drawn if cut is not None])
        halves = [np.flatnonzero(cut == side) for cut in cuts for side in (0, 1)]
        samples = [(rows, Units.among(rows, y, clusters)) for rows in halves]
        partitions = (
            base.partition_samples(samples, y, min(MAX_HALF_FOLDS, self.n_folds), rng) if samples else []
        )
        if not partitions:
            return replace(self, too_few_units=True)
        folds = base.folds_from_partitions(halves, partitions, rng)
        return replace(
            self,
            folds=(*self.folds, *folds),
            n_halvings=len(cuts),
            n_half_folds=len(folds) // len(halves),
            data_df=min(class_df(units.per_class), len(units.strata) - 1),
        )

    def first_repeats(self, most_repeats: int, most_halvings: int = 0) -> Self:
        """Keep only the first repeats and the first halvings."""
        short, n_halvings = super().first_repeats(most_repeats), min(self.n_halvings, most_halvings)
        halves = self.folds[self.n_main :][: 2 * n_halvings * self.n_half_folds]
        return replace(short, folds=short.folds + halves, n_halvings=n_halvings)

    def fold_name(self, position: int) -> str:
        if position < self.n_main:
            return super().fold_name(position)
        half, fold = divmod(position - self.n_main, self.n_half_folds)
        return f"halving {half // 2 + 1}, half {half % 2 + 1}, fold {fold + 1}"

    def runs(self, by_fold: np.ndarray) -> list[np.ndarray]:
        return [by_fold[None, : self.n_main], by_fold[self.n_main :].reshape(-1, self.n_half_folds or 1)]

    def test_pair(self, scores_a: np.ndarray, scores_b: np.ndarray, metric: Metric) -> Difference:
        if not metric.has_loss:
            return self.paired_test(scores_a - scores_b)
        a, b = self.on_test_scale(scores_a, metric), self.on_test_scale(scores_b, metric)
        tests = self.paired_test(a), self.paired_test(b), self.paired_test(a - b)
        return LossRatio.from_logs(*tests, self._offset, sign=-1 if metric.higher_is_better else 1)

    def on_test_scale(self, by_fold: np.ndarray, metric: Metric) -> np.ndarray:
        """Take the log of each cross-validation's mean loss, and spread its folds by the delta method.

        The spread of a log ratio hardly depends on the size of the losses, which are larger in the halves.
        """
        if not metric.has_loss:
            return by_fold
        parts = []
        for losses in self.runs(metric.loss(by_fold) + self._offset):
            means = losses.mean(axis=1, keepdims=True)
            parts.append((np.log(means) + losses / means - 1).ravel())
        return np.concatenate(parts)

    @property
    def _offset(self) -> float:
        """Half a row's worth of loss, which is added before taking logs, since a sample can have none."""
        return 0.5 / self.size

    def paired_test(self, by_fold: np.ndarray) -> Difference:
        return self.score_with_error(by_fold, 0.0)

    def score_with_error(self, by_fold: np.ndarray, from_shares: float) -> Difference:
        """Estimate the mean, taking the root mean square of two estimates as its variance.

        The folds' estimate is too small for unstable models, and the halves' too large for stable ones on a
        small table. The root mean square leans to the larger where they disagree.
        """
        in_halves = self.runs(by_fold)[1]
        folds, halves = self.fold_variance(by_fold), np.mean(self._half_gaps(by_fold) ** 2)
        # A model that hardly learns from half the rows varies less there. The folds show by how much.
        excess = max(folds - in_halves.var(axis=1, ddof=1).mean() / self.n_half_folds / 2, 0)
        squares = np.array([halves + excess, folds + from_shares]) ** 2
        from_halves = halves * (halves + excess)
        df = welch_df([from_halves, squares.sum() - from_halves], [self.n_halvings, self.n_distinct - 1])
        return self.mean_with(by_fold, np.sqrt(squares.mean()), min(df, self.data_df))

    def _half_gaps(self, by_fold: np.ndarray) -> np.ndarray:
        """Halve the gap between each halving's two means. For a plain mean it varies as the estimate does."""
        means = self.runs(by_fold)[1].mean(axis=1)
        return (means[::2] - means[1::2]) / 2

    def deviations(self, by_fold: np.ndarray) -> np.ndarray:
        from_halves = self._half_gaps(by_fold) / np.sqrt(self.n_halvings)
        return np.append(
            from_halves, self.about_the_mean(by_fold) * np.sqrt(self.test_train_ratio / self.n_main)
        )

    def describe_test(self, cite: Cite) -> Iterator[str]:
        yield (
            "Each variance was the root mean square of two estimates: one from the spread between folds, and "
            f"one from {self.n_halvings} random halvings of the data, with {self.n_half_folds}-fold "
            f"cross-validation inside each half, after Nadeau and Bengio {cite('nadeau')}. The second was "
            "rescaled to the full sample, and the degrees of freedom were Satterthwaite's. This split-half "
            "test is statcmp's own, and rests on simulation, not proof. It tests a difference as the log of "
            "the ratio of two losses, such as 1 − AUC, unless the metric has no bounds."
        )
        if not self.tests_each_row:
            yield "The variance of the mean over the given splits was added."

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"halvings": self.n_halvings, "half_folds": self.n_half_folds}


def _cut_in_two(units: Units, y: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Assign each row to a half. Class shares vary between the halves as they would between two studies.

    Stratified halves would hide that variation, on which accuracy and the Brier score depend. It is
    limited only so that each half keeps enough of every class for its folds.
    """
    sizes = np.bincount(units.strata)
    fewest = np.minimum(sizes // 2, MAX_HALF_FOLDS)
    taken = rng.multivariate_hypergeometric(sizes, len(units.strata) // 2).clip(fewest, sizes - fewest)
    in_second = np.zeros(len(units.strata), dtype=bool)
    for stratum, count in enumerate(taken):
        in_second[rng.choice(np.flatnonzero(units.strata == stratum), count, replace=False)] = True
    per_class = units.per_class
    in_poorer_half = np.minimum(held := units.has_class[in_second].sum(axis=0), per_class - held)
    if (in_poorer_half >= np.minimum(per_class // 2, MAX_HALF_FOLDS)).all():
        return in_second[units.unit_of_row]
    # Clusters of mixed classes spread a class over several strata, and can leave it short.
    return base.assign_folds(units, 2, y, rng)
