"""The default: cross-validation on all rows gives the estimate, and inside disjoint halves its variance."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from statcmp.data.units import Units
from statcmp.evaluation.engine.designs import dealing
from statcmp.evaluation.engine.designs.base import Cite
from statcmp.evaluation.engine.designs.cross_validation import CrossValidation
from statcmp.evaluation.engine.evidence import PairedTest
from statcmp.stats import paired_cv
from statcmp.stats.results import Difference, welch_df

MOST_HALF_FOLDS = 5


def halvings_for(n_units: int) -> int:
    """Fewer halvings cost a little power and no validity, since the degrees of freedom fall with them."""
    return 20 if n_units <= 5_000 else 10


@dataclass(frozen=True)
class SplitHalf(CrossValidation):
    """After the main folds come, for each halving, the `n_half_folds` of its first half and of its second."""

    name: ClassVar[str] = "split_half"
    test: ClassVar[PairedTest] = PairedTest(name, "the split-half t test")
    sees_class_shares: ClassVar[bool] = True

    _: KW_ONLY
    n_halvings: int = 0
    n_half_folds: int = 0
    data_df: float = np.inf  # the degrees of freedom that the table's units can give a variance

    def completed(self, y: np.ndarray, clusters: np.ndarray | None, seed: int) -> Self:
        if (checked := super().completed(y, clusters, seed)).too_few_units:
            return checked
        # A stream of their own keeps the main folds the same whether or not halves follow.
        units, rng = Units.of(y, clusters), np.random.default_rng(seed).spawn(2)[1]
        drawn = [_cut_in_two(units, y, rng) for _ in range(halvings_for(len(units.strata)))]
        cuts = dealing.distinct_deals([cut for cut in drawn if cut is not None])
        halves = [np.flatnonzero(cut == side) for cut in cuts for side in (0, 1)]
        samples = [(rows, Units.among(rows, y, clusters)) for rows in halves]
        deals = dealing.deal_samples(samples, y, min(MOST_HALF_FOLDS, self.n_folds), rng) if samples else []
        if not deals:
            return replace(self, too_few_units=True)
        folds = dealing.folds_of(halves, deals, rng)
        return replace(
            self,
            folds=(*self.folds, *folds),
            n_halvings=len(cuts),
            n_half_folds=len(folds) // len(halves),
            data_df=_data_df(units),
        )

    def shortened(self, most_repeats: int, most_halvings: int = 0) -> Self:
        """Its first repeats and first halvings."""
        short, n_halvings = super().shortened(most_repeats), min(self.n_halvings, most_halvings)
        halves = self.folds[self.n_main :][: 2 * n_halvings * self.n_half_folds]
        return replace(short, folds=short.folds + halves, n_halvings=n_halvings)

    def fold_name(self, position: int) -> str:
        if position < self.n_main:
            return super().fold_name(position)
        half, fold = divmod(position - self.n_main, self.n_half_folds)
        return f"halving {half // 2 + 1}, half {half % 2 + 1}, fold {fold + 1}"

    def runs(self, by_fold: np.ndarray) -> list[np.ndarray]:
        return [by_fold[None, : self.n_main], by_fold[self.n_main :].reshape(-1, self.n_half_folds or 1)]

    def test_pair(self, scores_a: np.ndarray, scores_b: np.ndarray) -> Difference:
        # A tuned model may equal a simpler one on this table and not on the next, so no interval is
        # narrower than what a few rows can do to a score.
        errors = [self.score_with_error(scores).standard_error for scores in (scores_a, scores_b)]
        one_row = np.nan_to_num(errors).mean() / np.sqrt(self.size)
        return replace(self.paired_test(scores_a - scores_b), least=float(one_row))

    def paired_test(self, by_fold: np.ndarray) -> paired_cv.Leaning:
        return paired_cv.leaning(self.score_with_error(by_fold), self._halves(by_fold))

    def _halves(self, by_fold: np.ndarray) -> np.ndarray:
        """Each halving's two means."""
        return self.runs(by_fold)[1].mean(axis=1).reshape(-1, 2)

    def score_with_error(self, by_fold: np.ndarray) -> Difference:
        (main,), in_halves = self.runs(by_fold)
        scale = (
            paired_cv.variance_scale(main.reshape(-1, self.n_folds), in_halves)
            if self.tests_each_row
            else 0.5
        )
        test = paired_cv.split_half(main, self._halves(by_fold), scale=scale, data_df=self.data_df)
        if (self.tests_each_row and self.is_random) or np.isnan(test.standard_error):
            return test
        between_folds = paired_cv.corrected_t(main, test_train_ratio=0)
        if not self.tests_each_row:
            # The halves test every row, so they do not show the luck of testing only some.
            return test.with_more_variance(np.nan_to_num(between_folds.standard_error) ** 2, between_folds.df)
        # Folds that were not dealt at random may differ in kind, which random halves would not show.
        return between_folds if between_folds.high > test.high else test

    def deviations(self, by_fold: np.ndarray) -> np.ndarray | None:
        if not (self.tests_each_row and self.is_random):
            return None
        first, second = self._halves(by_fold).T
        return first - second

    def _describe_test_variance(self, cite: Cite) -> Iterator[str]:
        df = self.paired_test(np.zeros(len(self.folds))).df
        yield (
            f"Variances came from {self.n_halvings} random halvings of the data, with "
            f"{self.n_half_folds}-fold cross-validation inside each half, and were referred to t on "
            f"{df:.1f} degrees of freedom, which allow for the numbers of halvings and of independent "
            f"units. This split-half test modifies Nadeau and Bengio's conservative Z {cite('nadeau')} by "
            "rescaling the variance to the full sample, and by widening a difference's interval towards "
            "the model that gains more from added rows and to at least what a few rows can change; these "
            "steps are statcmp's own, and each rests on simulation, not proof."
        )
        if not self.tests_each_row:
            yield "The variance of the mean over the given splits was added to it."
        elif not self.is_random:
            yield "Where a t test on the given folds gave a wider interval, that one was used."

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"halvings": self.n_halvings, "half_folds": self.n_half_folds}


def _data_df(units: Units) -> float:
    """Welch's degrees of freedom for a contrast of the classes: near the rarest one's count if it is rare."""
    counts = units.per_class
    return float(min(welch_df(1 / counts, counts - 1), len(units.strata) - 1))


def _cut_in_two(units: Units, y: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Each row's half. Class shares vary between the halves as they would between two studies.

    Stratified halves would hide that variation, on which accuracy and the Brier score depend. It is
    limited only so that each half keeps enough of every class for its folds.
    """
    sizes = np.bincount(units.strata)
    fewest = np.minimum(sizes // 2, MOST_HALF_FOLDS)
    taken = rng.multivariate_hypergeometric(sizes, sizes.sum() // 2).clip(fewest, sizes - fewest)
    in_second = np.zeros(len(units.strata), dtype=bool)
    for stratum, count in enumerate(taken):
        in_second[rng.choice(np.flatnonzero(units.strata == stratum), count, replace=False)] = True
    per_class = units.per_class
    in_poorer_half = np.minimum(held := units.has_class[in_second].sum(axis=0), per_class - held)
    if (in_poorer_half >= np.minimum(per_class // 2, MOST_HALF_FOLDS)).all():
        return in_second[units.of_row]
    # Clusters of mixed classes spread a class over several strata, and can leave it short.
    return dealing.deal(units, 2, y, rng)
