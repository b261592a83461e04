import numpy as np
import pytest
from scipy.stats import sem, t, ttest_1samp

from statcmp.stats import Estimate
from statcmp.stats.paired_cv import fieller_interval


def fieller(a, b):
    means = (Estimate(own.mean(), standard_error=sem(own)) for own in (a, b))
    return fieller_interval(*means, ttest_1samp(a - b, 0).confidence_interval(), t.ppf(0.975, len(a) - 1))


def test_fiellers_limits_are_the_ratios_that_students_test_just_rejects():
    b, noise = np.random.default_rng(0).exponential(size=(2, 50))
    a = b + noise
    assert [ttest_1samp(a - ratio * b, 0).pvalue for ratio in fieller(a, b)] == pytest.approx([0.05, 0.05])


def test_a_loss_that_may_be_zero_leaves_the_ratio_open_at_that_end():
    rare, common = np.eye(50)[0], np.arange(50) % 2.0
    assert fieller(rare, common)[0] == 0 < fieller(rare, common)[1] < 1
    assert 1 < fieller(common, rare)[0] < fieller(common, rare)[1] == np.inf
