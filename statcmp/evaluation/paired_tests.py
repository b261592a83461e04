"""The paired cross-validation tests, applied to one value per fold of a plan."""

from typing import Any

import numpy as np

from statcmp.evaluation.splits import Plan
from statcmp.stats import paired_cv


def paired_test(test: str, plan: Plan, by_fold: np.ndarray) -> Any:
    """Test that the mean of `by_fold` is zero. Given one model's scores, the result's interval is theirs."""
    main = by_fold[: plan.n_main]
    if test == "split_half":
        halves = by_fold[plan.n_main :].reshape(plan.n_halvings, 2, plan.n_half_folds).mean(axis=2)
        return paired_cv.split_half(main, halves)
    if test == "corrected_t":
        return paired_cv.corrected_t(main, test_train_ratio=1 / (plan.n_folds - 1))
    five_by_two = paired_cv.five_by_two_t if test == "5x2cv_t" else paired_cv.five_by_two_f
    return five_by_two(main.reshape(5, 2))
