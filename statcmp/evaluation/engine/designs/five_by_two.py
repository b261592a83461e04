"""Five repeats of 2-fold cross-validation, with Dietterich's t test or Alpaydin's F test."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from statcmp.evaluation.engine.designs.cross_validation import CrossValidation
from statcmp.evaluation.engine.designs.dealing import DEALS_TRIED
from statcmp.evaluation.engine.evidence import PairedTest
from statcmp.stats import paired_cv
from statcmp.stats.results import Difference

REPEATS = 5


@dataclass(frozen=True)
class FiveByTwoT(CrossValidation):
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
    def of(
        cls, y: np.ndarray, clusters: np.ndarray | None, seed: int, folds: int | None, repeats: int | None
    ) -> Self:
        design = super().of(y, clusters, seed, 2, REPEATS)
        if design.n_repeats < REPEATS:  # some were the same
            design = super().of(y, clusters, seed, 2, DEALS_TRIED).shortened(REPEATS)
        return design if design.n_repeats == REPEATS else replace(design, too_few_units=True)

    def paired_test(self, by_fold: np.ndarray) -> Difference:
        return paired_cv.five_by_two_t(by_fold.reshape(REPEATS, 2))

    def deviations(self, by_fold: np.ndarray) -> None:
        return None


@dataclass(frozen=True)
class FiveByTwoF(FiveByTwoT):
    name: ClassVar[str] = "5x2cv_f"
    test: ClassVar[PairedTest] = PairedTest(name, "the 5×2cv F test", ("alpaydin",), false_winners="2 in 3")

    def paired_test(self, by_fold: np.ndarray) -> Difference:
        return paired_cv.five_by_two_f(by_fold.reshape(REPEATS, 2))
