import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statcmp import InputError
from statcmp.stats import random_effects

ESTIMATES = np.array([0.71, 0.78, 0.74, 0.86, 0.69, 0.80])
VARIANCES = [0.0009, 0.0021, 0.0004, 0.0012, 0.003, 0.0007]


@pytest.mark.parametrize(
    ("estimates", "expected"),
    [
        (ESTIMATES, [0.7659115, 0.0248117, 0.7021310, 0.8296921, 0.0491679, 0.6243402, 0.9074829, 0.1816392]),
        (
            0.75 + (ESTIMATES - 0.75) / 5,
            [0.7526318, 0.0122329, 0.7211862, 0.7840775, 0, 0.7211862, 0.7840775, 0.1662708],
        ),
    ],
)
def test_pooling_matches_metafor(estimates, expected):
    """metafor 3.8.1: fit <- rma(y, v, method="REML", test="adhoc"); predict(fit); weights(fit)."""
    pooled = random_effects(estimates, VARIANCES)
    mean = [pooled.difference, pooled.standard_error, pooled.low, pooled.high]
    new_site = [pooled.at_new_site.low, pooled.at_new_site.high]
    assert [*mean, pooled.between_sites, *new_site, pooled.weights[0]] == pytest.approx(expected, abs=2e-7)


@given(st.floats(-5, 5), st.floats(0.01, 100))
def test_pooling_follows_a_change_of_scale(shift, factor):
    plain = random_effects(ESTIMATES, VARIANCES)
    moved = random_effects(shift + factor * ESTIMATES, factor**2 * np.array(VARIANCES))
    assert moved.low == pytest.approx(shift + factor * plain.low, abs=1e-6 * factor)


def test_sites_that_agree_exactly_give_no_interval():
    pooled = random_effects([0.02] * 4, [0] * 4)
    assert pooled.difference == pytest.approx(0.02)
    assert np.isnan([pooled.low, pooled.pvalue]).all()


def test_a_missing_estimate_is_refused():
    with pytest.raises(InputError, match="three or more estimates"):
        random_effects([0.7, 0.8, np.nan], [0.1] * 3)


def test_a_negative_inflation_is_refused():
    with pytest.raises(InputError, match="`inflation` must be above zero"):
        random_effects([0.7, 0.8, 0.9], [0.1] * 3, inflation=-1)
