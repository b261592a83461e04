"""The paired cross-validation tests, applied to one value per fold of a plan."""

import numpy as np
from scipy.special import expit, logit

from statcmp.evaluation.splits import Plan
from statcmp.stats import paired_cv
from statcmp.stats.metrics import METRICS
from statcmp.stats.results import ROUNDING_NOISE, Difference, Estimate

# Next to a bound the logit interval grows without limit. Wilson's interval after a single error
# reaches about this many times as far as the symmetric one, so the logit interval stops there too.
MOST_STRETCH = 2.5


def paired_test(test: str, plan: Plan, by_fold: np.ndarray) -> Difference:
    """Test that the mean of `by_fold` is zero."""
    main = by_fold[: plan.n_main]
    if test == "split_half":
        halves = by_fold[plan.n_main :].reshape(plan.n_halvings, 2, plan.n_half_folds).mean(axis=2)
        return paired_cv.split_half(main, halves, data_df=plan.data_df)
    if test == "corrected_t":
        return paired_cv.corrected_t(main, test_train_ratio=1 / (plan.n_folds - 1))
    five_by_two = paired_cv.five_by_two_t if test == "5x2cv_t" else paired_cv.five_by_two_f
    return five_by_two(main.reshape(5, 2))


def mean_score(plan: Plan, scores: np.ndarray, metric: str) -> Estimate:
    """One model's mean score, with an interval that is symmetric on the logit scale of the metric's range.

    A score near its bound also looks too precise, so an interval symmetric on the raw scale misses often.
    """
    mean = float(scores[: plan.n_main].mean())
    if plan.too_few_units:
        return Estimate(mean)
    # The 5x2cv intervals belong to a test of a difference, not to a mean.
    result = paired_test("split_half" if plan.n_halvings else "corrected_t", plan, scores)
    reach = (result.high - result.low) / 2
    least, most = METRICS[metric].range
    sides = np.array([-reach, reach])
    if np.isinf(most):
        limits = mean * np.exp(np.minimum(sides / max(mean, ROUNDING_NOISE), -np.log(ROUNDING_NOISE)))
    else:
        share = np.clip((mean - least) / (most - least), ROUNDING_NOISE, 1 - ROUNDING_NOISE)
        limits = least + (most - least) * expit(logit(share) + sides / (most - least) / share / (1 - share))
    low, high = np.clip(limits, *(mean + MOST_STRETCH * sides)).tolist()
    return Estimate(mean, low, high, result.standard_error)
